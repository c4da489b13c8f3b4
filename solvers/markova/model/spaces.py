"""States or actions that have variables, in each form that they take."""

import base64
import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from markova.errors import Fault, Faults, InvalidInput, Path, quote, quote_some
from markova.model.numbering import Numbering, fill_codes, fill_coordinates, fill_positions, numbering
from markova.model.variables import Variable
from markova.types import PLAIN, Floats, Integers

MOST_CODES = 2**31 - 1


class Space:
    """The combinations of some variables, or those whose bit is set in `valid`, with the first changing slowest.

    Coordinates are an array with a row for each coordinate and a column for each state or action. They exist in any
    space. Codes and positions (see `Numbering`) exist where it is `finite`.
    """

    def __init__(self, variables: Iterable[Variable], valid: bytes = b"") -> None:
        self.variables, self._valid = tuple(variables), valid
        self._axes = [variable for variable in self.variables for _ in range(variable.width)]
        self.width = len(self._axes)
        self.continuous = any(variable.continuous for variable in self._axes)
        # Infinite if continuous, or past what a float holds
        self.combinations = math.prod(math.inf if v.continuous else float(v.high - v.low + 1) for v in self._axes)
        self.finite = self.combinations <= MOST_CODES

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and (self.variables, self._valid) == (other.variables, other._valid)

    def __hash__(self) -> int:
        return hash(self.variables)

    @property
    def written_size(self) -> str:
        """The number of combinations, for a message."""
        return f"{self.combinations:.4g}" if self.combinations < math.inf else "over 1e308"

    def description(self) -> dict[str, Any]:
        """Plain JSON, from which `from_description` rebuilds the space."""
        variables = [asdict(v) | {"values": v.values and list(v.values)} for v in self.variables]
        return {"variables": variables, "valid": base64.b64encode(zlib.compress(self._valid)).decode()}

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Space":
        variables = [Variable(**v | {"values": v["values"] and tuple(v["values"])}) for v in description["variables"]]
        kind = ListedSpace if description.get("listed") else Space
        return kind(variables, zlib.decompress(base64.b64decode(description["valid"])))

    @cached_property
    def numbering(self) -> Numbering:
        if not self.finite:
            raise ValueError("The space has too many combinations to number.")
        radices = np.array([v.high - v.low + 1 for v in self._axes], np.int64)
        return numbering(np.array([v.low for v in self._axes], float), radices, self._valid)

    @cached_property
    def count(self) -> int:
        """How many are valid."""
        words = self.numbering.words
        return int(np.bitwise_count(words).sum() if len(words) else self.combinations)

    @property
    def kept_bytes(self) -> int:
        """About the memory that it takes, once it is numbered."""
        return 3 * len(self._valid) + 100 * sum(len(variable.values or ()) for variable in self.variables)

    @cached_property
    def strides(self) -> Integers:
        """What a step in each coordinate adds to the code."""
        radices = self.numbering.radices
        return np.array(radices[::-1].cumprod()[::-1] // radices, np.int64)

    def codes(self, positions: ArrayLike) -> Integers:
        wanted = _indices(positions, self.count)
        fill_codes(self.numbering, wanted, codes := np.empty_like(wanted))
        return codes

    def positions_of_codes(self, codes: ArrayLike) -> Integers:
        """-1 for one that is not valid."""
        wanted = _indices(codes, self.combinations)
        fill_positions(self.numbering, wanted, positions := np.empty_like(wanted))
        return positions

    def coordinates(self, positions: ArrayLike) -> Floats:
        codes = self.codes(positions)
        fill_coordinates(self.numbering, codes, coordinates := np.empty((self.width, len(codes))))
        return coordinates

    def positions(self, coordinates: Floats) -> Integers:
        """-1 for one that is not valid."""
        digits = (coordinates - self.numbering.lows[:, None]).astype(np.int64)
        return self.positions_of_codes(self.strides @ digits)

    def objects(self, coordinates: Floats) -> list[dict[str, Any]]:
        """Such as {"stock": 3, "transit": [0, 1, 2]}."""
        columns = {name: column.tolist() for name, column in self.columns_of(coordinates).items()}
        return [{name: column[row] for name, column in columns.items()} for row in range(coordinates.shape[1])]

    def columns(self, positions: ArrayLike) -> dict[str, NDArray[Any]]:
        """A column for each variable, with two axes for a list. A position of -1 gives None."""
        wanted = np.asarray(positions, np.int64)
        columns, missing = self.columns_of(self.coordinates(wanted.clip(0))), wanted < 0
        if missing.any():
            for name, column in columns.items():
                columns[name] = np.fromiter(column.tolist(), object, len(wanted))
                columns[name][missing] = None
        return columns

    def flat_columns(self, positions: ArrayLike) -> dict[str, Any]:
        """An Arrow array for each coordinate, such as `transit_0`. A position of -1 gives null."""
        wanted = np.asarray(positions, np.int64)
        rows = zip(self.headers, self._axes, self.coordinates(wanted.clip(0)), strict=True)
        cells = ((header, _values(variable, row)) for header, variable, row in rows)
        return {name: pa.array(each, pa.string() if each.dtype == object else None, wanted < 0) for name, each in cells}

    @property
    def headers(self) -> list[str]:
        return [header for variable in self.variables for header in variable.headers]

    def find(self, objects: Sequence[Any], path: Path) -> Integers:
        """The positions of a caller's objects."""
        return self.positions(self.read(objects, path))

    def read(self, objects: Sequence[Any], path: Path) -> Floats:
        """The coordinates of a caller's objects. A fault's path is (*path, row, variable)."""
        columns = self._as_columns(objects, path)
        return self._read(columns, len(objects), lambda name, row: (*path, row, name), lambda row: (*path, row))

    def _as_columns(self, objects: Sequence[Any], path: Path) -> dict[str, list[Any]]:
        faults, names = Faults(), [variable.name for variable in self.variables]
        if _all_have(objects, dict, len(names)):
            with suppress(KeyError):
                return {name: list(map(itemgetter(name), objects)) for name in names}
        for row, given in enumerate(objects):
            if not isinstance(given, Mapping):
                faults.add((*path, row), f"Give an object with a value for each of {quote_some(names)}.")
            else:
                self._check_names(given, (*path, row), faults)
        faults.raise_any()
        return {name: [given.get(name, []) for given in objects] for name in names}

    def read_columns(self, columns: Mapping[str, Any], path: Path) -> Floats:
        """The coordinates from a column for each variable, or else for each coordinate, such as `transit_0`."""
        faults, named = Faults(), dict(columns)
        if len(counts := {len(column) for column in named.values()}) > 1:
            raise InvalidInput(Fault(path, "The columns must all have the same length."))
        count = max(counts, default=0)
        for v in self.variables:
            if v.size is not None and v.name not in named and all(header in named for header in v.headers):
                parts = [np.asarray(named.pop(header), object if v.values else None) for header in v.headers]
                named[v.name] = np.stack(parts, 1) if parts else np.empty((count, 0))
        self._check_names(named, path, faults)
        faults.raise_any()
        return self._read(named, count, lambda name, row: (*path, name, row), lambda _: path)

    def _check_names(self, given: Mapping[str, Any], path: Path, faults: Faults) -> None:
        names = [variable.name for variable in self.variables]
        for name in given:
            if name not in names:
                faults.add((*path, name), f"There is no variable {quote(name)}. The variables are {quote_some(names)}.")
        for variable in self.variables:
            if variable.width and variable.name not in given:
                faults.add(path, f"Give a value for {quote(variable.name)} too.")

    def _read(
        self, columns: Mapping[str, Any], count: int, cell: Callable[[str, int], Path], whole: Callable[[int], Path]
    ) -> Floats:
        faults, blocks = Faults(), [np.empty((0, count))]
        for variable in self.variables:
            blocks.append(_read_variable(variable, columns[variable.name], cell, faults))
        faults.raise_any()
        coordinates = np.concatenate(blocks)
        if self._valid:
            faults.add_where(
                self.positions(coordinates) < 0,
                lambda row: Fault(whole(row), f"{self.written(coordinates[:, row])} is not a valid state."),
            )
        faults.raise_any()
        return coordinates

    def written(self, coordinates: ArrayLike) -> str:
        """One state or action, for a message."""
        return quote(self.objects(np.asarray(coordinates, float)[:, None])[0], 400)

    def columns_of(self, coordinates: Floats) -> dict[str, NDArray[Any]]:
        columns, first = {}, 0
        for variable in self.variables:
            block = _values(variable, coordinates[first : first + variable.width])
            columns[variable.name] = block[0] if variable.size is None else np.ascontiguousarray(block.T)
            first += variable.width
        return columns


class ListedSpace(Space):
    """The combinations that occur in a table, which may be few among very many. It has positions, and no codes.

    `valid` has a row for each: how far its coordinates are above their least. Big-endian rows sort as bytes do.
    """

    @classmethod
    def of(cls, variables: Sequence[Variable], coordinates: Floats) -> "ListedSpace":
        """From distinct combinations, in order."""
        return cls(variables, cls(variables)._keys(coordinates).tobytes())

    @property
    def written_size(self) -> str:
        """The number of combinations, for a message."""
        return f"{self.combinations:.4g}" if self.combinations < math.inf else "over 1e308"

    def description(self) -> dict[str, Any]:
        return super().description() | {"listed": True}

    @cached_property
    def count(self) -> int:
        return len(self._valid) // (8 * self.width)

    def coordinates(self, positions: ArrayLike) -> Floats:
        rows = np.frombuffer(self._valid, ">u8").reshape(-1, self.width)
        return np.asarray(rows[_indices(positions, self.count)].T + self._lows)

    def positions(self, coordinates: Floats) -> Integers:
        wanted = self._keys(coordinates)
        listed = np.frombuffer(self._valid, wanted.dtype)
        found = listed.searchsorted(wanted).clip(max=self.count - 1)
        return np.where(listed[found] == wanted, found, -1)

    @property
    def _lows(self) -> Floats:
        return np.array([[variable.low] for variable in self.variables], float)

    def _keys(self, coordinates: Floats) -> NDArray[np.bytes_]:
        return np.ascontiguousarray((coordinates - self._lows).T, ">u8").view(f"S{8 * self.width}").ravel()

    def _read(
        self, columns: Mapping[str, Any], count: int, cell: Callable[[str, int], Path], whole: Callable[[int], Path]
    ) -> Floats:
        # A table's label such as 0.5 is text, which a caller may give as the number.
        texts = {
            v.name: [str(given) if type(given) in (int, float) else given for given in columns[v.name]]
            for v in self.variables
            if v.values and isinstance(v.values[0], str) and set(map(type, columns[v.name])) != {str}
        }
        return super()._read({**columns, **texts}, count, cell, whole)


def _indices(given: ArrayLike, count: float) -> Integers:
    indices = np.require(given, np.int64, PLAIN)
    if len(indices) and not 0 <= indices.min() <= indices.max() < count:
        raise IndexError(f"The space has only {count:.0f} items.")
    return indices


def _values(variable: Variable, coordinates: Floats) -> NDArray[Any]:
    if variable.continuous:
        return coordinates
    whole = coordinates.astype(np.int64)
    if variable.values is None:
        return whole
    return np.array(variable.values, object if isinstance(variable.values[0], str) else None)[whole]


def _all_have(items: Any, kind: type, length: int) -> bool:
    return set(map(type, items)) == {kind} and set(map(len, items)) == {length}


def _coordinates(variable: Variable, cells: Any) -> Floats:
    """NaN for a cell that is not a number, or not one of the variable's values."""
    codes = {value: at for at, value in enumerate(variable.values or ())}
    with suppress(KeyError, TypeError, OverflowError):
        if codes:
            return np.fromiter(map(codes.__getitem__, cells), float, len(cells))
        if {int, float}.issuperset(map(type, cells)) and (abs(numbers := np.array(cells, float)) < 1e308).all():
            return numbers

    def coordinate(given: Any) -> float:
        if codes:
            return codes.get(given, math.nan) if isinstance(given, str | int | float | np.generic) else math.nan
        return float(given) if isinstance(given, int | float | np.number) and -1e308 < given < 1e308 else math.nan

    return np.array(list(map(coordinate, cells)), float)


def _items(column: Any, size: int) -> list[Any]:
    """The items of a list's column, end to end. They are None where a cell is not a list of that size."""
    if not _all_have(column, list, size):
        column = [
            cell if isinstance(cell, list | tuple | np.ndarray) and len(cell) == size else [None] * size
            for cell in column
        ]
    return list(chain.from_iterable(column))


def _read_variable(variable: Variable, column: Any, cell: Callable[[str, int], Path], faults: Faults) -> Floats:
    column = column if isinstance(column, list | tuple) else np.asarray(column)
    shape = (len(column),) if variable.size is None else (len(column), variable.size)
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf" and column.shape == shape and not variable.values:
        found = np.array(column, float)
    else:
        found = _coordinates(variable, column if variable.size is None else _items(column, variable.size))
    found = found.reshape(len(column), variable.width)
    fits = (variable.low <= found) & (found <= variable.high) & (variable.continuous | (found == np.floor(found)))
    needs = variable.domain if variable.size is None else f"a list of {variable.size}, each {variable.domain}"
    faults.add_where(
        ~fits.all(1),
        lambda row: Fault(cell(variable.name, row), f"{variable.name} is {quote(column[row])}, and must be {needs}."),
    )
    return found.T
