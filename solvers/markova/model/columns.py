"""Reads a table, given as rows or columns, into typed columns."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from markova.errors import Fault, Faults, quote, quote_some
from markova.model.labels import LabelColumn, from_floats, is_label, is_numeric
from markova.model.layouts import EXPECTED, NUMBERS, Column
from markova.types import PLAIN, Flags, Floats

# A list of rows, a map of columns, or anything that pyarrow reads as a table, such as a data frame.
Table = Any

PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # as pyarrow names an index that has no name
FRACTION = r"(?P<above>[0-9]{1,18}) ?/ ?(?P<below>[1-9][0-9]{0,17})"
_INFINITIES = {"Infinity": math.inf, "-Infinity": -math.inf}
_SHARING_LABELS = (("state", "next_state"), ("action",), ("episode",))


class Columns:
    """A table's columns. A cell that is missing or of the wrong type adds a fault that names its row."""

    def __init__(self, table: Table, known: Sequence[str], required: Sequence[str], faults: Faults) -> None:
        self._faults = faults
        self._columns = by_name(table)
        lengths = {name: len(column) for name, column in self._columns.items()}
        self.n_rows = max(lengths.values(), default=0)
        if not self.n_rows:
            faults.add(("transitions",), "The transitions are empty. Give at least one row.")
            faults.raise_any()
        if len(set(lengths.values())) > 1:
            faults.add(("transitions",), f"The columns of transitions differ in length: {lengths}.")
        for name in sorted(lengths.keys() - known, key=str):
            faults.add(("transitions",), unknown_column(name, known))
        for name in required:
            if name not in lengths:
                faults.add(("transitions",), f"The transitions need the column '{name}'.")
        faults.raise_any()
        for names in _SHARING_LABELS:
            self._columns |= from_floats({name: self._columns[name] for name in names if name in lengths})

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> Any:
        """The column as it was given."""
        return self._columns[name]

    def check_amounts(self) -> None:
        """Checks that the table has just one of `reward` and `cost`."""
        if "reward" in self and "cost" in self:
            self._faults.add(("transitions",), "Give either a 'reward' or a 'cost' on every row, and not both.")
        elif "reward" not in self and "cost" not in self:
            there = f"The columns are {quote_some(self._columns)}."
            self._faults.add(("transitions",), f"The transitions need the column 'reward' or 'cost'. {there}")

    def read(self, name: str, column: Column) -> Any:
        """A column of labels, numbers or flags, as its declaration says."""
        if column.kind == "flag":
            return self.flags(name)
        if column.kind in NUMBERS:
            return self.numbers(name, column.default, fractions=column.kind == "probability")
        return self.labels(name)

    def labels(self, name: str) -> LabelColumn:
        column = self._typed(name, pa.types.is_integer, pa.types.is_string, pa.types.is_large_string)
        if column is None or column.null_count or column.type == pa.uint64():
            cells = self._checked_cells(name, is_label, EXPECTED["state"])
            return np.array(cells, np.int64) if all(type(cell) is int and is_label(cell) for cell in cells) else cells
        return column.to_numpy().astype(np.int64, copy=False) if pa.types.is_integer(column.type) else column

    def numbers(self, name: str, default: float | None = None, *, fractions: bool = False) -> Floats:
        """A column of numbers. Empty cells take the default, and are faults where there is none."""
        column = self._typed(name, is_numeric)
        if column is None or (column.null_count and default is None):
            cells = self._checked_cells(
                name, lambda c: as_number(c, fractions) is not None, EXPECTED["number"], default
            )
            return np.array([as_number(cell, fractions) or 0 for cell in cells], float)
        column = column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)
        return np.require(column.fill_null(default) if column.null_count else column, float, PLAIN)

    def flags(self, name: str) -> Flags:
        """A column of flags. Empty cells are false."""
        column = self._typed(name, pa.types.is_boolean)
        if column is None:
            return np.array([cell == 1 for cell in self._checked_cells(name, _is_flag, EXPECTED["flag"], False)], bool)
        return np.require(column.fill_null(False), bool, PLAIN)

    def _typed(self, name: str, *kinds: Callable[[Any], bool]) -> Any:
        """The column as an Arrow array, if all of it is of one of these kinds."""
        column = self._columns[name]
        if pa.types.is_boolean not in kinds and _holds_booleans(column):
            return None
        try:
            column = pa.chunked_array([column]) if not isinstance(column, pa.ChunkedArray) else column
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            return None
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_string_view(column.type):
            column = column.cast(pa.large_string())
        return column if any(is_kind(column.type) for is_kind in kinds) else None

    def _checked_cells(self, name: str, fits: Callable[[Any], bool], expected: str, default: Any = None) -> list[Any]:
        column = self._columns[name]
        cells = column.to_pylist() if isinstance(column, pa.Array | pa.ChunkedArray) else column
        cells = [default if cell is None else cell.item() if isinstance(cell, np.generic) else cell for cell in cells]

        def describe(row: int) -> Fault:
            found = "missing" if cells[row] is None else quote(cells[row])
            return Fault(("transitions", row, name), f"The {name} is {found}. It must be {expected}.")

        self._faults.add_each([row for row, cell in enumerate(cells) if not fits(cell)], describe)
        return list(cells)


def unknown_column(name: str, known: Collection[str]) -> str:
    advice = " To have it valued, list it in measures." if "rate" in known else ""
    return f"The column {quote(name)} is unknown. The columns are {quote_some(known, 25)}.{advice}"


def by_name(table: Table) -> dict[str, Any]:
    if isinstance(table, Mapping):
        return {name: column for name, column in table.items() if column is not None}
    if isinstance(table, Sequence):
        return {name: [row.get(name) for row in table] for name in set().union(*table)}
    table = pa.table(table)
    named = zip(table.column_names, table.columns, strict=True)
    return {name: column for name, column in named if not PANDAS_INDEX.fullmatch(name)}


def is_filled(column: Any) -> Flags:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return np.asarray(column.is_valid())
    if isinstance(column, np.ndarray) and column.dtype != object:
        return np.ones(len(column), bool)
    return np.array([cell is not None for cell in column], bool)


def filled(column: Any, others: Any) -> Any:
    if isinstance(column, pa.ChunkedArray) and isinstance(others, pa.ChunkedArray) and column.type == others.type:
        return pc.coalesce(column, others)
    both = (cells.to_pylist() if hasattr(cells, "to_pylist") else cells for cells in (column, others))
    return [other if cell is None else cell for cell, other in zip(*both, strict=True)]


def _holds_booleans(column: Any) -> bool:
    """Whether a list holds booleans, which among Python numbers Arrow would take for 0 and 1."""
    is_typed = isinstance(column, pa.Array | pa.ChunkedArray) or getattr(column, "dtype", object) != np.dtype(object)
    return not is_typed and not {bool, np.bool_}.isdisjoint(map(type, column))


def is_number(cell: object) -> bool:
    return type(cell) is float or (type(cell) is int and cell.bit_length() < 1024)


def as_number(cell: Any, fractions: bool = False) -> float | None:
    """A cell's value, if it is a number, an infinity as JSON spells one or, if allowed, a fraction such as "1/3"."""
    if type(cell) is not str:
        return float(cell) if is_number(cell) else None
    if fractions and (parts := re.fullmatch(FRACTION, cell)):
        return int(parts["above"]) / int(parts["below"])
    return _INFINITIES.get(cell)


def _is_flag(cell: object) -> bool:
    return isinstance(cell, int | float) and cell in (0, 1)
