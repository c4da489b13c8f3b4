"""Numbers the states or the actions of a table that gives each as several variables."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from markova.errors import Fault, Faults, InvalidInput, Path, quote, quote_some
from markova.model.columns import Columns, by_name, filled, is_filled
from markova.model.labels import encode
from markova.model.layouts import WITH_VARIABLES
from markova.model.records import Spaces
from markova.model.spaces import ListedSpace, Space
from markova.model.variables import Variable
from markova.types import Indices, Labels

_as_json = json.JSONEncoder(ensure_ascii=False).encode
_EXACT_UP_TO = 2**52  # whole numbers that a coordinate holds, with their differences


class Numbered(NamedTuple):
    table: dict[str, Any]  # with positions for its states and actions
    spaces: Spaces


def written(space: Space, positions: ArrayLike) -> Labels:
    """The JSON text of each of these positions, which serves as a label that a message can show."""
    columns, quoted = space.columns_of(space.coordinates(positions)), cache(_as_json)
    fields = ", ".join(f"{_as_json(name).replace('%', '%%')}: %s" for name in columns)
    cells = (map(quoted, column) if column.dtype == object else column.tolist() for column in columns.values())
    return np.array(list(map(f"{{{fields}}}".__mod__, zip(*cells, strict=True))), object)


def written_states(space: Space, states: Iterable[Any], field: str, error: type[InvalidInput]) -> list[Any]:
    """Those labels for a caller's states, each an object or its JSON text."""
    try:
        return list(written(space, space.find(list(map(_parsed, states)), ())))
    except InvalidInput as refusal:
        raise error(*(Fault((field,), fault.detail) for fault in refusal.faults)) from None


def written_columns(space: Space, columns: Any, path: Path) -> list[str | None]:
    """Those labels for a caller's columns, whether or not the space has them. A row of nulls is None."""
    if not isinstance(columns, Mapping) or set(columns) != set(space.headers):
        raise InvalidInput(Fault(path, f"Give a list for each of {quote_some(space.headers)}."))
    cells = [np.array(columns[name], object) for name in space.headers]
    if any(column.ndim != 1 or len(column) != len(cells[0]) for column in cells):
        raise InvalidInput(Fault(path, "The columns must be lists of the same length."))
    as_text = [bool(variable.values and isinstance(variable.values[0], str)) for variable in space.variables]

    def label(row: tuple[Any, ...]) -> str:
        return _as_json(
            dict(zip(space.headers, (str(c) if t else c for c, t in zip(row, as_text, strict=True)), strict=True))
        )

    return [None if row.count(None) == len(row) else label(row) for row in zip(*cells, strict=True)]


def _parsed(state: Any) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(state) if isinstance(state, str) else state
    return state


def numbered(table: dict[str, Any], faults: Faults) -> Numbered | None:
    """Numbers a table whose state or action is a map of columns, a struct or a list of maps. None for any other."""
    given = {name: _variables(table[name]) for name in WITH_VARIABLES if name in table}
    if not (any(given.values()) and given.keys() >= {"state", "action"}):
        return None
    # Beside variables, a plain column is one that is named after it.
    parts = {name: given[name] or {name.removeprefix("next_"): table[name]} for name in given}
    if len({len(column) for variables in parts.values() for column in variables.values()}) > 1:
        faults.add(("transitions",), "The columns of the states' and the actions' variables differ in length.")
    if parts.get("next_state", parts["state"]).keys() != parts["state"].keys():
        faults.add(("transitions",), f"The next_state must have the state's variables, {quote_some(parts['state'])}.")
    for name in parts["state"].keys() & parts["action"].keys():
        faults.add(("transitions",), f"{quote(name)} is a variable of both the state and the action. Rename one.")
    faults.raise_any()
    actions, action = _combine({"action": parts.pop("action")}, faults)
    states, ends = _combine(parts, faults)
    return Numbered(table | action | ends, Spaces(states, actions))


def _variables(column: Any) -> dict[str, Any]:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return dict(zip(column.type.names, column.flatten(), strict=True)) if pa.types.is_struct(column.type) else {}
    if isinstance(column, Sequence) and (first := next((cell for cell in column if cell is not None), None)):
        rows = [cell if isinstance(cell, Mapping) else {} for cell in column] if isinstance(first, Mapping) else []
        return {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    return by_name(column) if isinstance(column, Mapping) or hasattr(column, "columns") else {}


def _combine(ends: dict[str, dict[str, Any]], faults: Faults) -> tuple[Space, dict[str, Any]]:
    """The combinations in the columns that share them, and each row's position."""
    names = list(next(iter(ends.values())))
    columns = {name: Columns({end: ends[end][name] for end in ends}, list(ends), (), faults) for name in names}
    # A log need not tell every next state. The row's own stands in, and is left out again.
    told = _told(columns, faults) if "next_state" in ends else np.True_
    labels, codes = {}, []
    for name, both in columns.items():
        if not told.all():
            cells = {"state": both["state"], "next_state": filled(both["next_state"], both["state"])}
            both = Columns(cells, list(ends), (), faults)
        cells = {end: both.labels(end) for end in ends}
        faults.raise_any()
        labels[name], parts = encode(cells, faults)
        codes.append(np.concatenate(parts))
    faults.raise_any()
    position = np.zeros(len(codes[0]), np.int64)
    for name, code in zip(names, codes, strict=True):
        distinct, (ranks,) = encode({name: position * len(labels[name]) + code}, faults)
        position = ranks.astype(np.int64)
    example = np.empty(len(distinct), np.int64)
    example[position] = np.arange(len(position))
    positions: dict[str, Any] = dict(zip(ends, np.split(position, len(ends)), strict=True))
    if not told.all():
        positions["next_state"] = pa.array(positions["next_state"], mask=~told)
    variables, coordinates = zip(
        *map(_variable, names, labels.values(), (code[example] for code in codes)), strict=True
    )
    return ListedSpace.of(variables, np.array(coordinates, float)), positions


def _variable(name: str, labels: Labels, codes: Indices) -> tuple[Variable, Labels]:
    """The variable with these labels, and the coordinate of each code."""
    if labels.dtype == object:
        return Variable(name, 0, len(labels) - 1, tuple(map(str, labels))), codes
    if labels[0] > -_EXACT_UP_TO and labels[-1] < _EXACT_UP_TO:
        return Variable(name, int(labels[0]), int(labels[-1])), labels[codes]
    return Variable(name, 0, len(labels) - 1, tuple(labels.tolist())), codes


def _told(columns: dict[str, Columns], faults: Faults) -> Any:
    """Which rows have a next state."""
    has = np.array([is_filled(both["next_state"]) for both in columns.values()])

    def describe(row: int) -> Fault:
        lacking = list(columns)[has[:, row].argmin()]
        return Fault(("transitions", row, "next_state"), f"The next_state lacks its {quote(lacking)}. Fill it in.")

    faults.add_where(np.asarray(has.any(0) & ~has.all(0)), describe)
    faults.raise_any()
    return has[0]
