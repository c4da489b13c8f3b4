"""One number for each state or pair, and its eligibility traces."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.compiled import to_int
from markova.learning.approximations.row import Row
from markova.learning.robbins_monro import Estimates, Schedule
from markova.simulators.parts import part, unsigned
from markova.types import Floats, Indices, Integers

# A trace that fades below this is dropped, so a step costs as many updates as there are recent entries.
FADED = 1e-6
MARK = np.dtype([("entry", np.int64), ("trace", np.float64), ("rate", np.float64)])


@part
class Table(NamedTuple):
    first: Indices  # each state's first entry
    estimates: Estimates

    def row(self, state: int) -> Row:
        first = self.entry(state, 0)
        return Row(self.estimates.values, first, self.entry(state + 1, 0) - first)

    def outlook(self, state: int) -> float:
        return self.row(state).largest()

    def entry(self, state: int, action: int) -> int:
        return to_int(self.first[unsigned(state)]) + action

    def value(self, state: int, action: int) -> float:
        return float(self.estimates.values[unsigned(self.entry(state, action))])

    def update(self, state: int, action: int, error: float) -> None:
        self.estimates.nudge(self.entry(state, action), error)

    def tabulate(self) -> tuple[Floats, Integers]:
        return self.estimates.values, self.estimates.counts


def fixed_table(first: Indices, values: Floats) -> Table:
    """One that is only read."""
    return Table(first, Estimates(values, np.empty(0, np.int64), Schedule(0.0, 0.0, 1.0)))


@part
class SoftmaxTable(NamedTuple):
    """A preference for each pair. Their softmax is kept beside them, since it is read more often than it changes."""

    preferences: Table
    probability: Floats

    def chances(self, state: int) -> Row:
        preferences = self.preferences.row(state)
        return Row(self.probability, preferences.first, preferences.width)

    def ascend(self, state: int, action: int, advantage: float) -> None:
        preferences, chances = self.preferences.row(state), self.chances(state)
        # The state's updates are counted at its first pair.
        change = self.preferences.estimates.next_rate(preferences.first) * advantage
        for other in range(preferences.width):
            preferences.put(other, preferences.at(other) + change * ((other == action) - chances.at(other)))
        preferences.softmax(1.0, chances)

    def tabulate(self) -> tuple[Floats, Integers]:
        return self.preferences.tabulate()


@part
class TableTraces(NamedTuple):
    """Each entry keeps the step size of its latest visit."""

    table: Table
    decay: float  # γλ
    kept: float  # the share of an entry's old trace that a visit keeps: 1 accumulates, 0 replaces
    marks: NDArray[Any]
    n_marks: Integers

    def credit(self, state: int, action: int, error: float, ratio: float) -> None:
        if self.decay == 0:
            self.table.update(state, action, ratio * error)
            return
        estimates, visited = self.table.estimates, self.table.entry(state, action)
        old, n_marks = 0.0, 0
        for position in range(self.n_marks[0]):
            mark = self.marks[unsigned(position)]
            entry, trace, rate = mark["entry"], mark["trace"] * self.decay * ratio, mark["rate"]
            if entry == visited:
                old = trace
            elif trace > FADED:
                estimates.values[unsigned(entry)] += rate * error * trace
                self.keep_mark(n_marks, entry, trace, rate)
                n_marks += 1
        trace, rate = self.kept * old + ratio, estimates.next_rate(visited)
        estimates.values[visited] += rate * error * trace
        self.keep_mark(n_marks, visited, trace, rate)
        self.n_marks[0] = n_marks + 1

    def keep_mark(self, position: int, entry: int, trace: float, rate: float) -> None:
        mark = self.marks[unsigned(position)]
        mark["entry"], mark["trace"], mark["rate"] = entry, trace, rate

    def forget(self) -> None:
        self.n_marks[0] = 0
