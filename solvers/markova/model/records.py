"""Lists of states or actions that have variables. They are held as positions in a space, and read as columns."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.errors import Fault, Faults, InvalidInput, Path
from markova.model.spaces import Space
from markova.types import Integers


class Spaces(NamedTuple):
    states: Space
    actions: Space


class Records(Mapping[str, NDArray[Any]]):
    """A column for each variable, built when it is first read. A list's column has two axes.

    With no positions they are the whole space, in order. A position of -1 has None in each column.
    """

    def __init__(self, space: Space, positions: NDArray[Any] | None = None) -> None:
        self.space, self._positions = space, positions
        self.count = space.count if positions is None else len(positions)

    @classmethod
    def of(cls, space: Space, labels: NDArray[Any]) -> "Records":
        """From labels that are positions, or None."""
        if labels.dtype == object:
            labels = np.where(np.equal(labels, np.array(None)), -1, labels).astype(np.int64)
        is_whole = len(labels) == space.count and labels[0] == 0 and (labels[1:] > labels[:-1]).all()
        return cls(space, None if is_whole else labels)

    @classmethod
    def read(cls, space: Space, given: Any, path: Path, count: int = 0) -> "Records":
        """From a caller's columns or list of objects. A row of nothing but nulls is -1, as are `count` of no column."""
        if isinstance(given, Records) and given.space == space:
            return given
        if isinstance(given, list | tuple):
            return cls(space, space.find(given, path))
        if not isinstance(given, Mapping) or not all(map(_is_column, given.values())):
            raise InvalidInput(Fault(path, "Give an object with a list for each variable."))
        if not given and not space.width:
            return cls(space, np.zeros(count, np.int64))
        if not given or not all(map(_has_null, given.values())) or len(set(map(len, given.values()))) > 1:
            return cls(space, space.positions(space.read_columns(given, path)))
        nulls = [np.fromiter((cell is None for cell in each), bool) for each in given.values()]
        # Null rows stand in as the first item, so that a fault names the caller's own row.
        missing, first = np.all(nulls, 0), space.objects(space.coordinates([0]))[0]
        first |= {header: cells[0].as_py() for header, cells in space.flat_columns([0]).items()}
        filled = {
            name: [first.get(name) if null else cell for cell, null in zip(column, missing.tolist(), strict=True)]
            for name, column in given.items()
        }
        return cls(space, np.where(missing, -1, space.positions(space.read_columns(filled, path))))

    @property
    def is_whole(self) -> bool:
        return self._positions is None

    @property
    def positions(self) -> Integers:
        return np.arange(self.count) if self._positions is None else np.asarray(self._positions, np.int64)

    def take(self, rows: NDArray[Any] | list[int]) -> "Records":
        return Records(self.space, np.asarray(rows) if self._positions is None else self._positions.take(rows))

    def rows_of(self, wanted: "Records", path: Path) -> Integers:
        """The row of each wanted state among these, which ascend."""
        positions, faults = wanted.positions, Faults()
        rows = positions if self.is_whole else self.positions.searchsorted(positions).clip(max=self.count - 1)
        faults.add_where(
            (positions < 0) | (self.take(rows).positions != positions),
            lambda row: Fault((*path, row), f"There is no state {wanted.written(row)}."),
        )
        faults.raise_any()
        return rows

    def find(self, objects: Sequence[Any], path: Path) -> Integers:
        """The row of each of a caller's objects among these, which ascend."""
        return self.rows_of(Records(self.space, self.space.find(objects, path)), path)

    def objects(self) -> list[dict[str, Any] | None]:
        """An object for each row, such as {"stock": 3, "transit": [0, 1, 2]}."""
        positions = self.positions
        found = self.space.objects(self.space.coordinates(positions.clip(0)))
        return [None if position < 0 else each for position, each in zip(positions.tolist(), found, strict=True)]

    def flat(self) -> dict[str, Any]:
        """An Arrow array for each coordinate, such as `transit_0`, as a data frame takes them."""
        return self.space.flat_columns(self.positions)

    def written(self, row: int) -> str:
        """One row, for a message."""
        return repr(self.take([row]).objects()[0])[:400]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return (variable.name for variable in self.space.variables)

    def __len__(self) -> int:
        return len(self.space.variables)

    def __repr__(self) -> str:
        return f"Records({self.count:,} rows of {', '.join(self)})"

    @cached_property
    def _columns(self) -> dict[str, NDArray[Any]]:
        return self.space.columns(self.positions)


def _is_column(given: Any) -> bool:
    return hasattr(given, "__len__") and not isinstance(given, str | Mapping)


def _has_null(column: Any) -> bool:
    return getattr(column, "dtype", object) == np.dtype(object) and NoneType in map(type, column)
