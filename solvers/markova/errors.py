"""Errors that say where the input is wrong and how to mend it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from markova.types import Flags, Floats

Path = tuple[str | int, ...]

LISTED_FAULTS = 20


@dataclass(frozen=True)
class Fault:
    """One mistake. `path` starts at the argument's name; in a table it is ("transitions", row, column)."""

    path: Path
    detail: str


class MarkovaError(Exception):
    """The base of the library's errors."""


class InvalidInput(MarkovaError, ValueError):
    """Holds the first few `faults`, and the `count` of them all."""

    def __init__(self, *faults: Fault, count: int = 0) -> None:
        super().__init__(*faults)
        self.faults = faults
        self.count = count or len(faults)

    def __str__(self) -> str:
        lines = [f"{'/'.join(map(str, fault.path))}: {fault.detail}" for fault in self.faults]
        unlisted = self.count - len(self.faults)
        return "\n".join([*lines, f"and {unlisted} more"] if unlisted else lines)


class InvalidModel(InvalidInput):
    """The fault is in the model, not in what was asked of it."""


class InvalidLog(InvalidInput):
    """The fault is in the log."""


class Infeasible(InvalidInput):
    """No policy meets the constraints. Each fault says how near one can come."""

    missed: Floats  # by how much the nearest policy misses each limit, stage by stage where there are stages


@contextmanager
def in_the_model() -> Iterator[None]:
    """Gives a fault in a model that is already built the path that it has in a request."""
    try:
        yield
    except InvalidModel as error:
        if error.faults[0].path[:1] == ("model",):
            raise
        faults = (Fault(("model", *fault.path), fault.detail) for fault in error.faults)
        raise type(error)(*faults, count=error.count) from None


class Faults:
    """Gathers faults, so that the caller can mend them in one go."""

    def __init__(self, error: type[InvalidInput] = InvalidInput) -> None:
        self._error = error
        self._listed: list[Fault] = []
        self._count = 0

    def add(self, path: Path, detail: str) -> None:
        self.add_each([Fault(path, detail)], lambda fault: fault)

    def add_each(self, culprits: Sequence[Any], describe: Callable[[Any], Fault]) -> None:
        """Counts every culprit, and describes only as many as get listed."""
        self._listed += map(describe, culprits[: LISTED_FAULTS - len(self._listed)])
        self._count += len(culprits)

    def add_where(self, wrong: Flags, describe: Callable[[int], Fault]) -> None:
        positions: Any = wrong.ravel().nonzero()[0]
        if len(positions):
            self.add_each(positions, lambda position: describe(int(position)))

    def raise_any(self) -> None:
        if self._count:
            raise self._error(*self._listed, count=self._count)


def quote(value: object, width: int = 80) -> str:
    """A caller's value as it appears in a message."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= width else text[: width - 1] + "…"


def quote_some(values: Iterable[object], most: int = 10) -> str:
    shown = [quote(value) for value in islice(values, most + 1)]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "…"])
