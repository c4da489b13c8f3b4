"""The fields that come with a file, as query parameters."""

import re
from contextlib import suppress
from typing import Any, get_origin

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel
from starlette.datastructures import QueryParams

from markova.errors import Faults
from markova_service import json
from markova_service.errors import ServiceError
from markova_service.files import FileOptions
from markova_service.schemas.models import TableOptions
from markova_service.settings import Settings

_JSON = re.compile(r'\{|\[\s*[{"]')


class FileQuery(FileOptions, TableOptions):
    """What JSON would give inside `model`, and how to read the file."""


def fields_of(query: str, schema: type[BaseModel], settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of `FileQuery`, and the rest. A list is repeated or has commas, and a map is JSON text."""
    parameters, known, faults = QueryParams(query), schema.model_fields | FileQuery.model_fields, Faults()
    for_file: dict[str, Any] = {}
    for_request: dict[str, Any] = {}
    for name in parameters:
        texts = parameters.getlist(name)
        value: Any = texts[0] if name in FileOptions.model_fields else _json_or_text(texts[0], settings)
        if name in ("model", "log") and ("model" in known or "log" in known):
            faults.add((name,), f"The file is the {'model' if 'model' in known else 'log'}. Leave this parameter out.")
        elif name == "terminal_states":
            value = [state for text in texts for state in _objects_or_text(text, settings)]
        elif name in ("at", "constraints"):
            each = [_json_or_text(text, settings) for text in texts]
            value = [state for given in each for state in (given if isinstance(given, list) else [given])]
        elif name in ("final_values", "initial_values") and len(texts) == 1:
            with suppress(ValueError):  # or it is a formula, or a map
                value = float(texts[0])
        elif name in known and get_origin(known[name].annotation) is list:
            value = [item.strip() for text in texts for item in text.split(",")]
        elif len(texts) > 1:
            faults.add((name,), f"{name} is given {len(texts)} times. Give it once.")
        (for_file if name in FileQuery.model_fields else for_request)[name] = value
    faults.raise_any()
    return for_file, for_request


def split_states(given: list[Any], columns: dict[str, Any]) -> list[Any]:
    """Splits a query's states at their commas, unless the whole text names one, as in `(3,4)`."""
    names = [columns[name] for name in ("state", "next_state") if name in columns]
    has_variables = any(pa.types.is_struct(column.type) for column in names)
    names = [column for column in names if column.type == pa.large_string()]

    def is_one(text: Any) -> bool:
        if has_variables or not isinstance(text, str) or "," not in text:
            return True
        return text in columns or any(pc.index(column, text).as_py() >= 0 for column in names)

    return [state for text in given for state in ([text] if is_one(text) else map(str.strip, text.split(",")))]


def _objects_or_text(text: str, settings: Settings) -> list[str]:
    """The JSON text of each state in a list of objects. Any other text is left as it is."""
    given = _json_or_text(text, settings) if text.startswith("[{") else text
    return [msgspec.json.encode(state).decode() for state in given] if isinstance(given, list) else [text]


def _json_or_text(text: str, settings: Settings) -> Any:
    try:
        return json.parse(bytearray(text.encode()), settings) if _JSON.match(text) else text
    except ServiceError:
        return text  # a label may start with a bracket too
