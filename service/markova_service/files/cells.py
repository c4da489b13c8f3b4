"""Brings a file's cells to the types that the library reads."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from markova import Fault, InvalidModel
from markova.errors import Faults, quote
from markova_service.problems import check_limit
from markova_service.settings import Settings
from markova_service.tables import EXPECTED, Kind, Layout, check_label_length

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
# Each kind's type, and the text that Arrow reads as one
_PARSED: dict[Kind, tuple[Any, str]] = {
    "number": (pa.float64(), r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"),
    "flag": (pa.bool_(), r"^(true|false|1|0)$"),
}


def plain_columns(columns: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Columns of text, numbers and flags, out of their dictionaries if they fit the limits."""
    faults = Faults(InvalidModel)
    for name, column in columns.items():
        held = _value_type(column)
        is_number = pa.types.is_integer(held) or pa.types.is_floating(held) or pa.types.is_decimal(held)
        if not (is_number or held in (*_TEXT_TYPES, pa.bool_(), pa.null())):
            faults.add((), f"The column '{name}' has the type {quote(str(held))}. Save it as text or as numbers.")
    faults.raise_any()
    return {name: _text(col, settings) if _value_type(col) in _TEXT_TYPES else col for name, col in columns.items()}


def _value_type(column: Any) -> Any:
    return column.type.value_type if pa.types.is_dictionary(column.type) else column.type


def _text(column: Any, settings: Settings) -> Any:
    chunks, size = [], 0
    for chunk in column.chunks:
        is_encoded = pa.types.is_dictionary(chunk.type)
        texts = (chunk.dictionary if is_encoded else chunk).cast(pa.large_string())
        lengths = pc.binary_length(texts)
        if (pc.max(lengths).as_py() or 0) > settings.max_label_length:
            check_label_length(settings, pc.max(pc.utf8_length(texts)).as_py())
        size += pc.sum(lengths.take(chunk.indices) if is_encoded else lengths).as_py() or 0
        check_limit(settings, "max_body_bytes", size, "A column's unpacked size in bytes")
        chunks.append(texts.take(chunk.indices) if is_encoded else texts)
    return pa.chunked_array(chunks, pa.large_string())


def typed_columns(texts: dict[str, Any], layout: Layout) -> dict[str, Any]:
    """Types columns of text. An empty cell becomes null."""
    faults = Faults(InvalidModel)
    columns = {name: _trimmed(column) for name, column in texts.items()}
    for kind in dict.fromkeys(layout.kinds.values()):
        group = {name: column for name, column in columns.items() if layout.kinds[name] == kind}
        if kind in _PARSED:
            columns |= {name: _parsed(name, column, kind, faults) for name, column in group.items()}
        else:
            columns |= _integers_if_all_are(group)
    faults.raise_any()
    return columns


def _trimmed(column: Any) -> Any:
    column = pc.utf8_trim_whitespace(column)
    empty = pc.equal(column, "")
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def _integers_if_all_are(labels: dict[str, Any]) -> dict[str, Any]:
    """A plain integer is written back the same, which 007 and +7 are not."""
    try:
        integers = {name: column.cast(pa.int64()) for name, column in labels.items()}
    except pa.ArrowInvalid:
        return labels
    are_plain = all(integers[name].cast(column.type).equals(column) for name, column in labels.items())
    return integers if are_plain else labels


def _parsed(name: str, column: Any, kind: Kind, faults: Faults) -> Any:
    arrow_type, pattern = _PARSED[kind]
    try:
        return column.cast(arrow_type)
    except pa.ArrowInvalid:
        fits = pc.match_substring_regex(column, pattern, ignore_case=True).fill_null(True)
    faults.add_where(
        ~fits.to_numpy(),
        lambda row: Fault((row,), f"The {name} is {quote(column[row].as_py())}. It must be {EXPECTED[kind]}."),
    )
    return column
