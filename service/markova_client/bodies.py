"""From Python's values to request bodies: JSON, or a table in binary."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json, to_jsonable_python

JSON = "application/json"
ARROW = "application/vnd.apache.arrow.stream"
FILE_TYPES = {
    ".csv": "text/csv",
    ".tsv": "text/csv",
    ".txt": "text/csv",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".parquet": "application/vnd.apache.parquet",
    ".arrows": ARROW,
    ".arrow": ARROW,
    ".feather": ARROW,
}
AMOUNTS = ("reward", "cost", "reward_rate", "cost_rate", "event_reward", "event_cost")
COLUMNS = {"state", "action", "next_state", "probability", "noise_std", "terminated", *AMOUNTS}
COLUMNS |= {"count", "probability_low", "probability_high", "duration", "rate"}
TABLE_FIELDS = ("measures", "measure_rates", "constants", *AMOUNTS)
FILE_FIELDS = ("columns", "ignore_columns", "header", "case_sensitive", "decimal", "charset", "sheet")
# Keyword arguments that belong to the model, and not to what is asked of it
MODEL_FIELDS = ("terminal_states", "terminal_values", "start", "normalize", *TABLE_FIELDS, *FILE_FIELDS)
# From this many rows, binary is the faster.
BINARY_ROWS = 2000
LONGEST_QUERY = 4000

# A model in any of the API's forms, a list of rows, a file's path, or a data frame
ModelLike = Any


@dataclass(frozen=True)
class Body:
    content: bytes
    media_type: str = JSON
    query: dict[str, Any] = field(default_factory=dict)


def as_json(value: Any) -> Body:
    """A JSON body. NaN and infinities are sent as they are, for the service to read or refuse by position."""
    return Body(to_json(value, fallback=_plain))


def model_of(model: ModelLike, options: Mapping[str, Any]) -> tuple[dict[str, Any] | Path, dict[str, Any]]:
    """The model in one of the API's forms or as a file, and the options that go with it."""
    own = {name: options[name] for name in MODEL_FIELDS if name in options}
    if isinstance(model, str | os.PathLike):
        if (path := Path(model)).suffix.lower() != ".json":
            return path, own
        model = from_json(path.read_bytes())
    elif not isinstance(model, Mapping) or "next_state" in model or _is_column(model.get("state")):
        model = {"transitions": model}
    if "constants" in own:
        own["constants"] = {**model.get("constants", {}), **own["constants"]}
    return {**model, **own}, {}


def as_file(model: dict[str, Any] | Path, options: dict[str, Any], known: set[str] = COLUMNS) -> Body | None:
    """The model as a file's body, or None if it is better sent as JSON."""
    if isinstance(model, Path):
        if (media_type := FILE_TYPES.get(model.suffix.lower())) is None:
            raise ValueError(f"The format of {model.name!r} is unknown. Use one of {', '.join(FILE_TYPES)} or .json.")
        return Body(model.read_bytes(), media_type, as_query(options))
    options = {name: value for name, value in model.items() if name != "transitions"}
    if "transitions" not in model or not options.keys() <= set(MODEL_FIELDS):
        return None
    known = known.union(*(options.get(name) or () for name in ("measures", "measure_rates")))
    if len(str(query := as_query(options))) > LONGEST_QUERY or (content := _arrow(model["transitions"], known)) is None:
        return None
    return Body(content, ARROW, query)


def as_query(options: Mapping[str, Any]) -> dict[str, Any]:
    def written(name: str, value: Any) -> Any:
        if name == "columns" and isinstance(value, Mapping):
            return [
                f"{a}:{b}" for a, each in value.items() for b in (each if isinstance(each, list | tuple) else [each])
            ]
        if isinstance(value, Mapping) or (isinstance(value, list) and any(isinstance(item, Mapping) for item in value)):
            return as_json(value).content.decode()
        return value if isinstance(value, str | int | None) else to_jsonable_python(value, fallback=_plain)

    return {name: written(name, value) for name, value in options.items() if value is not None}


def _arrow(table: Any, known: set[str]) -> bytes | None:
    """An Arrow stream of a data frame, or of a large table whose columns are known and each of one type.

    The client may be installed without pyarrow, and then sends a large table as JSON.
    """
    if isinstance(table, list) and len(table) >= BINARY_ROWS and all(isinstance(row, Mapping) for row in table):
        table = {name: [row.get(name) for row in table] for name in set().union(*table)}
    is_large = isinstance(table, Mapping) and table.keys() <= known and len(table.get("state", ())) >= BINARY_ROWS
    if not (_is_frame(table) or (is_large and find_spec("pyarrow"))):
        return None
    import pyarrow as pa  # slow to import, and not needed for small models

    try:
        columns = pa.table(table)
    except (pa.ArrowException, OverflowError):
        return None
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), columns.schema) as writer:
        writer.write_table(columns)
    return bytes(sink.getvalue())


def _is_column(value: Any) -> bool:
    return value is not None and not isinstance(value, Mapping)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "to_pydict"):
        return value.to_pydict()
    if _is_frame(value):
        return {name: [None if cell != cell else cell for cell in value[name].to_list()] for name in value.columns}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
