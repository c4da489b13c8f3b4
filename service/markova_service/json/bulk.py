"""Reads tables and dense arrays out of parsed JSON. Types and shapes are checked here, and numbers by the library."""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from operator import iadd, itemgetter
from typing import Any, NoReturn, cast

import msgspec
import numpy as np
import pyarrow as pa

from markova import Fault, InvalidModel
from markova.errors import Faults, Path, quote
from markova.model.columns import as_number, is_number, unknown_column
from markova.model.labels import is_label
from markova.model.layouts import EXPECTED, NUMBERS, ColumnKind
from markova.types import Floats
from markova_service.errors import check_limit
from markova_service.json.parsing import LongArray, pieces
from markova_service.layouts import Layout, check_label_length, check_rows
from markova_service.settings import Settings

_ARRAYS = (list, LongArray)
_PACKING: dict[type, tuple[Any, str]] = {int: (list[int], "q"), float: (list[float], "d")}
_MISFIT = (msgspec.ValidationError, struct.error, OverflowError, TypeError, pa.ArrowException)


def describe(value: Any) -> str:
    """A JSON value as it appears in a message."""
    if isinstance(value, (*_ARRAYS, dict)):
        return "an object" if isinstance(value, dict) else "a list"
    return msgspec.json.encode(value).decode() if isinstance(value, bool | None) else quote(value)


def read_table(given: Any, layout: Layout, settings: Settings) -> dict[str, Any]:
    """Reads a table of rows or of columns into columns. A null or absent cell stays empty."""
    if not isinstance(given, (*_ARRAYS, dict)):
        _refuse((), f"The transitions are {describe(given)}. Give a list of rows, or an object of columns.")
    faults = Faults(InvalidModel)
    by_column, n_known, layout = isinstance(given, dict), len(layout.kinds), _with_next_states(given, layout)
    width = max(len(layout.kinds) - n_known, 1)  # the outcomes that a row stands for
    runs: dict[str, list[Any]] = {}
    read_runs: Any = _column_runs if by_column else _row_runs
    for name, first, cells in read_runs(given, layout, faults):
        check_rows(settings, (first + len(cells)) * width)
        kind = layout.kinds[name]
        run = _typed(cells, kind, settings)
        if run is None:
            _add_wrong_cells(faults, name, kind, first, cells, by_column)
        else:
            # A column that earlier rows left out starts with empty cells.
            runs.setdefault(name, [pa.nulls(first)] if first else []).append(run)
    faults.raise_any()
    return {name: _joined(parts) for name, parts in runs.items()}


def _with_next_states(table: Any, layout: Layout) -> Layout:
    """The layout with a column for each state that the first row names, for a model without `next_state`."""
    row = table if isinstance(table, dict) else _first(table)
    if "next_state" not in layout.required or type(row) is not dict or "next_state" in row:
        return layout
    names = [name for name, cell in row.items() if (top := _first(cell)) is None or _FITS["probability"](top)]
    kinds: dict[str, ColumnKind] = {**dict.fromkeys(names, "probability"), **layout.kinds}
    return replace(layout, kinds=kinds)


def _first(value: Any) -> Any:
    """The first item of an array, or any other value itself."""
    return next(iter(next(pieces(value), ())), None) if isinstance(value, _ARRAYS) else value


Runs = Iterator[tuple[str, int, list[Any]]]  # a column's name, a first row, and the cells from there on


def _column_runs(columns: dict[str, Any], layout: Layout, faults: Faults) -> Runs:
    for name, column in columns.items():
        if name not in layout.kinds:
            faults.add((name,), unknown_column(name, layout.kinds))
        elif isinstance(column, _ARRAYS):
            first = 0
            for cells in pieces(column):
                yield name, first, cells
                first += len(cells)
        elif column is not None:
            faults.add(
                (name,), f"The column '{name}' is {describe(column)}. It must be a list, with a cell for each row."
            )


def _row_runs(table: list[Any] | LongArray, layout: Layout, faults: Faults) -> Runs:
    first = 0
    seen = list(layout.required)
    for rows in pieces(table):
        if columns := _in_full(rows, seen):
            yield from ((name, first, cells) for name, cells in columns.items())
            first += len(rows)
            continue
        if set(map(type, rows)) - {dict}:
            faults.add_each(
                [(at, row) for at, row in enumerate(rows, first) if type(row) is not dict],
                lambda found: Fault(found[:1], f"The row is {describe(found[1])}. It must be an object."),
            )
            rows = [row if type(row) is dict else {} for row in rows]
        names = set().union(*rows)
        if not names <= layout.kinds.keys():
            faults.add_each(
                [(at, name) for at, row in enumerate(rows, first) for name in row if name not in layout.kinds],
                lambda path: Fault(path, unknown_column(path[1], layout.kinds)),
            )
        seen = [name for name in layout.kinds if name in seen or name in names]
        yield from ((name, first, [row.get(name) for row in rows]) for name in seen)
        first += len(rows)


def _in_full(rows: list[Any], names: list[str]) -> dict[str, list[Any]] | None:
    """The columns of rows that all have just these names, as most do, with no step in Python for each."""
    with suppress(KeyError, TypeError):
        if sum(map(len, rows)) == len(rows) * len(names):
            return {name: list(map(itemgetter(name), rows)) for name in names}
    return None


_FITS: dict[ColumnKind, Callable[[Any], bool]] = {
    "state": is_label,
    "observation": lambda cell: is_label(cell) or (type(cell) is list and all(map(is_number, cell))),
    "action": is_label,
    "episode": is_label,
    "time": lambda cell: type(cell) is str or is_number(cell),
    "number": lambda cell: as_number(cell) is not None,
    "probability": lambda cell: as_number(cell, fractions=True) is not None,
    "flag": lambda cell: isinstance(cell, int) and cell in (0, 1),
}


def _typed(cells: list[Any], kind: ColumnKind, settings: Settings) -> Any:
    """The cells as an Arrow array, as a list where no one type holds them, or None where some do not fit."""
    if cells and cells[-1] is None and cells.count(None) == len(cells):
        return pa.nulls(len(cells))
    # The usual columns need no look at each cell in Python.
    with suppress(*_MISFIT):
        if kind == "flag":
            return pa.array(msgspec.convert(cells, list[bool | None]), pa.bool_())
        if kind in NUMBERS or (kind == "time" and cells and type(cells[0]) is not str):
            return pa.array(_packed(cells, float))
        if kind == "observation" and cells and type(cells[0]) is list:
            return pa.array(msgspec.convert(cells, list[list[float] | None]), pa.list_(pa.float64()))
        if not cells or type(cells[0]) is int:
            return pa.array(_packed(cells, int))
        texts = pa.array(cells, pa.large_string())
        check_label_length(settings, max(map(len, cells)))
        return texts
    if not all(cell is None or _FITS[kind](cell) for cell in cells):
        return None
    if kind in NUMBERS:
        return pa.array([as_number(cell, fractions=True) for cell in cells], pa.float64())
    check_label_length(settings, max((len(cell) for cell in cells if type(cell) is str), default=0))
    return cells


def _packed(cells: list[Any], number: type) -> Any:
    """The cells as an array, or raises one of `_MISFIT`. numpy alone is slower, and takes true and "1" for numbers."""
    strict, code = _PACKING[number]
    return np.frombuffer(bytearray(struct.Struct(f"{len(cells)}{code}").pack(*msgspec.convert(cells, strict))), code)


def _add_wrong_cells(
    faults: Faults, name: str, kind: ColumnKind, first: int, cells: list[Any], by_column: bool
) -> None:
    def fault(row: int) -> Fault:
        detail = f"The {name} is {describe(cells[row - first])}. It must be {EXPECTED[kind]}."
        return Fault((name, row) if by_column else (row, name), detail)

    faults.add_each([row for row, cell in enumerate(cells, first) if cell is not None and not _FITS[kind](cell)], fault)


def _joined(runs: list[Any]) -> Any:
    """One column, or None where every cell is null."""
    types = {list if isinstance(run, list) else run.type for run in runs} - {pa.null()}
    if not types:
        return None
    if len(types) > 1 or list in types:
        return [cell for run in runs for cell in (run if isinstance(run, list) else run.to_pylist())]
    (only,) = types
    return pa.chunked_array([run if run.type == only else run.cast(only) for run in runs])


def read_array(given: Any, settings: Settings, path: Path = ()) -> Floats:
    """Reads nested lists of numbers into an array. Nulls are masked, over NaN."""
    if not isinstance(given, _ARRAYS):
        _refuse(path, f"This is {describe(given)}. It must be nested lists of numbers.")
    blocks: list[Floats] = []
    first = size = 0
    for items in pieces(given):
        if items and isinstance(items[0], LongArray):
            block = read_array(items[0], settings, (*path, first))[np.newaxis]
        else:
            block = _block(items, path, first)
        if blocks and block.shape[1:] != blocks[0].shape[1:]:
            _refuse((*path, first), f"This has the shape {block.shape[1:]}, but those before it {blocks[0].shape[1:]}.")
        blocks.append(block)
        first, size = first + len(block), size + block.size
        check_limit(settings, "max_transitions", size, "The count of numbers in an array")
    if len(blocks) == 1:
        return blocks[0]
    module: Any = np.ma if any(map(np.ma.isMaskedArray, blocks)) else np
    return cast(Floats, module.concatenate(blocks))


def _block(items: list[Any], path: Path, first: int) -> Floats:
    """The items as an array, flattened one level at a time. The first item at each level sets the shape."""
    shape, cells = [len(items)], items

    def refuse_unless(fits: Callable[[Any], bool], expected: str) -> None:
        def fault(at: int) -> Fault:
            outer, *inner = map(int, np.unravel_index(at, shape))
            found = f"a list of {len(cells[at])}" if type(cells[at]) is list else describe(cells[at])
            return Fault((*path, first + outer, *inner), f"This is {found}. It must be {expected}.")

        faults = Faults(InvalidModel)
        faults.add_each([at for at, cell in enumerate(cells) if not fits(cell)], fault)
        faults.raise_any()

    while cells and type(cells[0]) is list:
        width = len(cells[0])
        if set(map(type, cells)) != {list} or set(map(len, cells)) != {width}:
            refuse_unless(partial(_is_list_of, width), f"a list of {width}, as the first is")
        shape.append(width)
        cells = reduce(iadd, cells, [])
    with suppress(*_MISFIT):
        return cast(Floats, _packed(cells, float).reshape(shape))
    refuse_unless(lambda cell: cell is None or as_number(cell) is not None, "a number")
    nulls = [cell is None for cell in cells]
    return np.ma.masked_array(np.array(cells, float), nulls).reshape(shape)


def _is_list_of(width: int, cell: Any) -> bool:
    return type(cell) is list and len(cell) == width


def _refuse(path: Path, detail: str) -> NoReturn:
    raise InvalidModel(Fault(path, detail))
