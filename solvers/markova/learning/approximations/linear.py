"""Values that are linear in features, w·φ(s), with a block of weights for each action."""

from typing import NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.learning.approximations.bases import Encoder, encode
from markova.learning.approximations.pace import Pace
from markova.learning.approximations.row import Row
from markova.learning.approximations.space import Space, tabulate
from markova.learning.approximations.table import FADED
from markova.learning.memory import Memory
from markova.simulators.parts import part, unsigned
from markova.types import Flags, Floats, Indices, Integers

# Far below `FADED`, since features come in any unit
GONE = 1e-30


class Codes(NamedTuple):
    """The features of two points, since a step asks for those of its two states again and again."""

    place: Integers
    active: Integers
    indices: Indices
    values: Floats
    scaled: Floats


@part
class Linear(NamedTuple):
    """The weights are `weights + owed·trace`: see `LinearTraces`."""

    space: Space
    basis: Encoder
    weights: Floats
    trace: Floats  # empty without traces
    owed: Floats
    pace: Pace
    tried: Integers  # the updates of each block
    codes: Codes
    scratch: Floats

    def row(self, state: int) -> Row:
        row = Row(self.scratch, 0, self.space.n_available(state))
        for action in range(row.width):
            row.put(action, self.value(state, action))
        return row

    def outlook(self, state: int) -> float:
        return self.row(state).largest()

    def value(self, state: int, action: int) -> float:
        code, first = self.code(state, action), self.space.output(state, action) * self.basis.size
        codes, owed, total = self.codes, self.owed[0], 0.0
        for position in range(codes.active[code]):
            entry = unsigned(first + codes.indices[code, position])
            weight = self.weights[entry] + owed * self.trace[entry] if owed else self.weights[entry]
            total += weight * codes.values[code, position]
        return total

    def update(self, state: int, action: int, error: float) -> None:
        code, first, codes = self.code(state, action), self.try_block(state, action), self.codes
        change = self.pace.next_step() * error
        for position in range(codes.active[code]):
            self.weights[unsigned(first + codes.indices[code, position])] += change * codes.values[code, position]

    def try_block(self, state: int, action: int) -> int:
        """Counts an update of the pair's block, and gives its first weight."""
        output = self.space.output(state, action)
        self.tried[output] += 1
        return output * self.basis.size

    def code(self, state: int, action: int) -> int:
        """The row of `codes` that holds the pair's features."""
        place, codes = self.space.place(state, action), self.codes
        code = unsigned(place & 1)
        if codes.place[code] != place:
            point = self.space.points[place & self.space.wrap]
            codes.place[code] = place
            codes.active[code] = encode(self.basis, point, codes.scaled, codes.indices[code], codes.values[code])
        return code

    def tabulate(self) -> tuple[Floats, Integers]:
        return tabulate(self, self.tried)

    def over(self, space: Space) -> "Linear":
        return self._replace(space=space, codes=_codes(self.basis), scratch=self.scratch.copy())

    def parameters(self) -> Floats:
        return self.weights + self.owed * self.trace if len(self.trace) else self.weights.copy()


def _codes(basis: Encoder) -> Codes:
    indices, values = (np.zeros((2, basis.most_active), dtype) for dtype in (np.uint32, np.float64))
    return Codes(np.full(2, -1), np.zeros(2, np.int64), indices, values, np.zeros(len(basis.low)))


def linear(space: Space, basis: Encoder, pace: Pace, memory: Memory, name: str, traced: bool = False) -> Linear:
    size = space.n_outputs * basis.size
    return Linear(
        space,
        basis,
        memory.zeros(name, size),
        memory.zeros(f"{name}_trace", size if traced else 0),
        memory.zeros(f"{name}_owed", 1),
        pace,
        memory.zeros(f"{name}_tried", space.n_outputs, np.int64),
        _codes(basis),
        Memory().zeros("scratch", space.n_actions),
    )


@part
class LinearTraces(NamedTuple):
    """A step touches only its own features, however long the trace.

    All traces fade alike, so e is kept as `faded·trace`. All weights then move along `trace`, so the sum of their
    moves is kept as one number, `owed`, and paid only now and then.
    """

    of: Linear
    decay: float  # γλ
    kept: float  # the share of a feature's old trace that a visit keeps: 1 accumulates, 0 replaces
    faded: Floats
    marked: Indices  # the weights with a trace
    is_marked: Flags
    n_marked: Integers

    def credit(self, state: int, action: int, error: float, ratio: float) -> None:
        of, codes = self.of, self.of.codes
        self.faded[0] *= self.decay * ratio
        if not FADED < self.faded[0] < 1 / FADED:
            self.settle()
        code, first = of.code(state, action), of.try_block(state, action)
        owed, scale = of.owed[0], ratio / self.faded[0]
        for position in range(codes.active[code]):
            entry = unsigned(first + codes.indices[code, position])
            change = scale * codes.values[code, position] - (1 - self.kept) * of.trace[entry]
            of.trace[entry] += change
            of.weights[entry] -= owed * change
            if not self.is_marked[entry]:
                self.is_marked[entry], self.marked[self.n_marked[0]] = True, entry
                self.n_marked[0] += 1
        of.owed[0] += of.pace.next_step() * error * self.faded[0]

    def forget(self) -> None:
        self.faded[0] = 0.0
        self.settle()

    def settle(self) -> None:
        of, count = self.of, self.n_marked[0]
        self.n_marked[0] = _pay(of.weights, of.trace, of.owed[0], self.faded[0], self.marked, self.is_marked, count)
        of.owed[0], self.faded[0] = 0.0, 1.0


@kernel()
def _pay(weights: Floats, trace: Floats, owed: float, faded: float, marked: Indices, is_marked: Flags, n: int) -> int:
    """Brings the marked weights and traces up to date, and counts the traces that still matter."""
    left = 0
    for position in range(n):
        entry = marked[position]
        weights[entry] += owed * trace[entry]
        is_marked[entry] = abs(trace[entry]) * faded > GONE
        trace[entry] = trace[entry] * faded if is_marked[entry] else 0.0
        marked[left] = entry
        left += is_marked[entry]
    return left


def linear_traces(of: Linear, decay: float, kept: float, memory: Memory) -> LinearTraces:
    faded, n_marked = memory.zeros("faded", 1), memory.zeros("n_marked", 1, np.int64)
    faded[0] = 1
    marked = memory.zeros("marked", len(of.weights), np.uint32, n_marked.item)
    return LinearTraces(of, decay, kept, faded, marked, memory.zeros("is_marked", len(of.weights), bool), n_marked)
