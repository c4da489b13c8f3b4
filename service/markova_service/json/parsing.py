"""Parses a body. Long arrays of a model's bulk are left for `bulk` to read piece by piece."""

import codecs
import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from markova.errors import quote
from markova_service.errors import PlacedFault, ServiceError, check_limit
from markova_service.json.outline import MAX_DEPTH, PIECE_BYTES, count_keys, find_cuts
from markova_service.settings import Settings

BULK_FIELDS = frozenset({"transitions", "probabilities", "rewards", "costs", "durations"})
_HOLDERS = ("requests", "model", "log", -1)  # the keys of what has such fields, and a list's item


def parse(body: bytearray, settings: Settings) -> Any:
    """Parses JSON to plain values, except that under one of `BULK_FIELDS` a long array is a `LongArray`."""
    document = _Document(body, settings)
    begin = len(codecs.BOM_UTF8) * body.startswith(codecs.BOM_UTF8)
    value, child = document.load(begin, len(body), b"", b"")
    return value if child is None else document.container(child, bulk=False)


@dataclass(frozen=True)
class LongArray:
    document: "_Document"
    opening: int


def pieces(array: list[Any] | LongArray) -> Iterator[list[Any]]:
    """An array's items in runs. One that is itself long comes alone."""
    if isinstance(array, list):
        yield array
        return
    for items, child in array.document.pieces(array.opening):
        if child is None:
            yield items
        else:
            yield from filter(None, (items[:-1], [array.document.container(child, bulk=True)]))


class _Document:
    def __init__(self, body: bytearray, settings: Settings) -> None:
        self._body, self._settings = body, settings
        self._option_bytes = 0
        cuts, depth = find_cuts(np.frombuffer(body, np.uint8))
        if depth > MAX_DEPTH:
            raise ServiceError("malformed-body", f"The JSON is nested more than {MAX_DEPTH} deep.")
        if depth and len(body) > PIECE_BYTES:
            raise ServiceError(
                "malformed-body", "The JSON ends before its brackets and quotes are all closed. Was it cut short?"
            )
        self._ends: dict[int, list[int]] = {}
        for opening, end in cuts.tolist():
            self._ends.setdefault(opening, []).append(end)
        self._openings = sorted(self._ends)

    def container(self, opening: int, bulk: bool, may_have_bulk: bool = True) -> Any:
        """The long array or object that opens here. A caller's own names, such as constants, are never bulk."""
        is_array = self._body[opening] == ord("[")
        if is_array and bulk:
            return LongArray(self, opening)
        whole: Any = [] if is_array else {}
        for piece, child in self.pieces(opening, kept=True):
            if child is not None:
                last = -1 if is_array else next(reversed(piece))
                piece[last] = self.container(
                    child, bulk or (may_have_bulk and last in BULK_FIELDS), may_have_bulk and last in _HOLDERS
                )
            if is_array:
                whole += piece
            elif repeated := [key for key in piece if key in whole]:
                raise _repeated(repeated[0])
            else:
                whole |= piece
        return whole

    def pieces(self, opening: int, kept: bool = False) -> Iterator[tuple[Any, int | None]]:
        ends = self._ends[opening]
        before, after = (b"[", b"]") if self._body[opening] == ord("[") else (b"{", b"}")
        if self._body[ends[-1]] != after[0]:
            raise self._syntax_error(f"Expecting {after.decode()!r}", ends[-1])
        for cut, end in pairwise([opening, *ends]):
            piece, child = self.load(cut + 1, end, before, after)
            if not piece and len(ends) > 1:
                raise self._syntax_error("Expecting value", end)
            if kept:
                self._option_bytes += (child or end) - cut
                check_limit(
                    self._settings, "max_option_bytes", self._option_bytes, "The JSON outside its tables and arrays"
                )
            yield piece, child

    def load(self, begin: int, end: int, before: bytes, after: bytes) -> tuple[Any, int | None]:
        """Parses a stretch of the body between brackets. A long item is read as null, and its opening is returned."""
        following = bisect_left(self._openings, begin)
        child = next((opening for opening in self._openings[following : following + 1] if opening < end), None)
        body = memoryview(self._body)
        resume = end if child is None else self._ends[child][-1] + 1
        head: list[Any] = [before, body[begin:end]] if child is None else [before, body[begin:child], b" null "]
        try:
            return _loads(b"".join([*head, body[resume:end], after])), child
        except json.JSONDecodeError as error:
            at, head_size = len(error.doc[: error.pos].encode()), sum(map(len, head))
            position = begin + at - len(before) if at < head_size else resume + at - head_size
            raise self._syntax_error(error.msg.removesuffix(" at"), position) from None
        except UnicodeError:
            raise ServiceError(
                "malformed-body", "The JSON is not valid UTF-8, or escapes half of a surrogate pair."
            ) from None
        except ValueError:
            raise ServiceError("malformed-body", "The JSON holds an integer with thousands of digits.") from None

    def _syntax_error(self, complaint: str, position: int) -> ServiceError:
        line = self._body.count(b"\n", 0, position) + 1
        column = position - self._body.rfind(b"\n", 0, position)
        return ServiceError(
            "malformed-body",
            PlacedFault(f"The body is not valid JSON: {complaint} at line {line}, column {column}.", {"line": line}),
        )


def _loads(text: bytes) -> Any:
    """Parses with msgspec, and with the slower standard parser what msgspec refuses or may have misread."""
    try:
        value = msgspec.json.decode(text)
        # Where as many keys were kept as were written, none was repeated.
        kept = _keys_kept(value)
        if b"{" not in text or kept == text.count(b":") or kept == count_keys(np.frombuffer(text, np.uint8)):
            return value
    except (msgspec.DecodeError, ValueError):
        pass
    # This lets NaN and 1e999 through, so that validation can refuse them by position.
    value = json.loads(text.decode(), object_pairs_hook=_without_repeats)
    if b"\\u" in text:
        json.dumps(value, ensure_ascii=False).encode()  # raises on a lone surrogate
    return value


def _keys_kept(value: Any) -> int:
    """A lower bound on a value's keys. It looks no deeper than rows, and not into lists of numbers."""
    if type(value) is dict:
        return len(value) + sum([_keys_kept(item) for item in value.values() if type(item) in (dict, list)])
    if type(value) is list and value and type(value[0]) is dict:
        return sum(map(len, value)) if set(map(type, value)) == {dict} else 0
    return 0


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(whole := dict(pairs)) < len(pairs):
        raise _repeated(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return whole


def _repeated(key: str) -> ServiceError:
    return ServiceError("malformed-body", f"The key {quote(key)} is given twice in one object. Give it once.")
