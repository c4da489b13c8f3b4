"""Writes a result. Infinities become strings, NaN becomes null, and fields that are None are left out."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import is_dataclass
from types import NoneType
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from markova import Records
from markova_service.errors import check_limit
from markova_service.settings import Settings

PIECE_ITEMS = 4096
RECORD_ROWS = 2**15

_SCALARS = {int, float, str}
_INFINITIES = {math.inf: "Infinity", -math.inf: "-Infinity"}
_encode = msgspec.json.Encoder(enc_hook=np.generic.item).encode


def write(result: Any, settings: Settings, poll: Callable[[], object] | None = None) -> bytes:
    """JSON for dataclasses, numpy arrays, lists of either, and plain values. `poll` raises to stop it."""
    written: list[bytes] = []
    size = 0
    for piece in _pieces(result):
        if poll and len(piece) > PIECE_ITEMS:
            poll()
        written.append(piece)
        if (size := size + len(piece)) > settings.max_result_bytes:
            check_limit(settings, "max_result_bytes", size, "The result's size in bytes")
    return b"".join(written)


def with_field(written: bytes, name: str, value: Any) -> bytes:
    """A JSON object that has been written, with one more field."""
    return b"".join([memoryview(written)[:-1], b",", _encode({name: value})[1:]])


def _pieces(value: Any) -> Iterator[bytes]:
    if type(value) in _SCALARS:
        yield _dump(value)
    elif isinstance(value, Records):
        yield from _object((name, _column(value, name)) for name in value)
    elif isinstance(value, dict) and any(map(_has_parts, value.values())):
        yield from _object((name, _pieces(item)) for name, item in value.items())
    elif isinstance(value, np.ndarray) and value.size <= PIECE_ITEMS:
        yield _dump_array(value)
    elif isinstance(value, np.ndarray) and (step := PIECE_ITEMS // (value.size // len(value))):
        yield from _slices(value, step, np.array_equal, _dump_array)
    elif isinstance(value, np.ndarray | list) and len(value) and _has_parts(value[0]):
        written: list[bytes] | None = None
        for position, item in enumerate(value):
            yield b"," if position else b"["
            # Stages that are alike share their records.
            written = written if position and item is value[position - 1] and written else None
            if written is None and _has_records(item) and position + 1 < len(value) and item is value[position + 1]:
                written = list(_pieces(item))
            yield from written or _pieces(item)
        yield b"]"
    elif isinstance(value, list) and value:
        step = PIECE_ITEMS // (len(value[0]) + 1) + 1 if isinstance(value[0], dict) else PIECE_ITEMS
        yield from _slices(value, step, operator.eq, _dump)
    elif is_dataclass(value):
        fields = {name: field for name, field in vars(value).items() if field is not None}
        is_flat = _SCALARS.issuperset(map(type, fields.values()))
        yield from [_dump(fields)] if is_flat else _object((name, _pieces(field)) for name, field in fields.items())
    else:
        yield _dump(value)


def _object(fields: Iterable[tuple[str, Iterator[bytes]]]) -> Iterator[bytes]:
    yield b"{"
    for position, (name, pieces) in enumerate(fields):
        yield b"%b%b:" % (b"," if position else b"", _encode(name))
        yield from pieces
    yield b"}"


def _column(records: Records, name: str) -> Iterator[bytes]:
    """One variable, some rows at a time, so that millions of them are never spelled out at once."""
    yield b"["
    for first in range(0, records.count, RECORD_ROWS):
        rows = (
            records
            if records.count <= RECORD_ROWS
            else records.take(np.arange(first, min(first + RECORD_ROWS, records.count)))
        )
        yield (b"," if first else b"") + _encode(rows[name].tolist())[1:-1]
    yield b"]"


def _has_records(value: Any) -> bool:
    """Whether it is records, a policy's columns, or a list of either."""
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first.get("state") if type(first) is dict else first, Records)


def _slices(items: Any, step: int, equal: Callable[[Any, Any], bool], dump: Callable[[Any], bytes]) -> Iterator[bytes]:
    """A long list in slices. One that repeats the last, as a long horizon's do, is written and held once."""
    last, written = items[:step], None
    yield dump(last)[:-1]
    for first in range(step, len(items), step):
        if not (equal(piece := items[first : first + step], last) and written):
            last, written = piece, b"," + dump(piece)[1:-1]
        yield written
    yield b"]"


def _has_parts(value: Any) -> bool:
    if type(value) is dict:  # as a randomised policy has for each state
        return isinstance(value.get("state"), Records)
    return type(value) not in _SCALARS and (isinstance(value, np.ndarray) or is_dataclass(value) or _has_records(value))


def _dump_array(array: NDArray[Any]) -> bytes:
    listed = array.tolist()
    return _encode(_spelled(listed) if array.dtype.kind == "f" and np.isinf(array).any() else listed)


def _dump(value: Any) -> bytes:
    # An infinity is rare, and cheapest to rule out once it would have been written as null.
    written = _encode(value)
    return _encode(_spelled(value)) if b"null" in written and _has_infinity(value) else written


def _has_infinity(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else None
    if items is None:
        return isinstance(value, float) and math.isinf(value)
    return not {int, str, NoneType}.issuperset(map(type, items)) and any(map(_has_infinity, items))


def _spelled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spelled(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelled, value))
    return _INFINITIES.get(value, value) if isinstance(value, float) else value
