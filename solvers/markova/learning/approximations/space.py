"""What an approximation knows of the states: a point for each, and their actions."""

from typing import Any, NamedTuple

import numpy as np

from markova.compiled import kernel, to_int
from markova.simulators.parts import part, unsigned
from markova.types import Floats, Indices, Integers

# As `wrap`, keeps every state.
ALL = -1
# How many of a simulator's latest states stand for them all, in a check for divergence
PROBED = 8


@part
class Space(NamedTuple):
    points: Floats  # state n is in row `n & wrap`
    wrap: int
    made: Integers  # how many states there are so far
    n_actions: int
    # As in a model, or empty where every state has every action
    first_pair: Indices
    action: Indices
    by_pair: bool  # whether pairs have the points, and share one output

    def n_available(self, state: int) -> int:
        if len(self.first_pair) == 0:
            return self.n_actions
        return to_int(self.first_pair[unsigned(state + 1)]) - to_int(self.first_pair[unsigned(state)])

    def place(self, state: int, action: int) -> int:
        """Whose point stands for the pair."""
        return to_int(self.first_pair[unsigned(state)]) + action if self.by_pair else to_int(state)

    def output(self, state: int, action: int) -> int:
        """Which block of weights, output of a network or forest gives the pair's value."""
        if self.by_pair or len(self.first_pair) == 0:
            return 0 if self.by_pair else to_int(action)
        return to_int(self.action[unsigned(self.first_pair[unsigned(state)] + action)])

    @property
    def n_outputs(self) -> int:
        return 1 if self.by_pair else self.n_actions

    @property
    def states(self) -> range:
        made = int(self.made[0])
        return range(made) if self.wrap == ALL else range(max(0, made - PROBED), made)

    @property
    def first_entry(self) -> Indices:
        """Where each of `states` starts in a list of all their pairs."""
        if len(self.first_pair):
            return self.first_pair
        return np.arange(0, (len(self.states) + 1) * self.n_actions, self.n_actions, dtype=np.uint32)

    @property
    def outputs(self) -> Indices:
        """The output of each pair in that list."""
        if len(self.first_pair):
            return np.zeros_like(self.action) if self.by_pair else self.action
        return np.tile(np.arange(self.n_actions, dtype=np.uint32), len(self.states))


def space_of(points: Floats, n_actions: int) -> Space:
    """These states, each with every action."""
    nothing = np.empty(0, np.uint32)
    return Space(points, ALL, np.array([len(points)]), n_actions, nothing, nothing, False)


def tabulate(approximation: Any, tried: Integers) -> tuple[Floats, Integers]:
    """The value of each pair of the approximation's space, and the experience behind its output."""
    space: Space = approximation.space
    outputs = space.outputs
    values = np.empty(len(outputs))
    _fill(approximation, space.states.start, space.states.stop, values)
    return values, tried[outputs]


@kernel()
def _fill(approximation: Any, start: int, stop: int, values: Floats) -> None:
    filled = 0
    for state in range(start, stop):
        row = approximation.row(state)
        for action in range(row.width):
            values[filled + action] = row.at(action)
        filled += row.width


@kernel(allocates=True)
def best_pairs(first_pair: Indices, scores: Floats) -> Integers:
    """Each state's first pair of the highest score, leaving out NaNs, or -1."""
    pairs = np.empty(len(first_pair) - 1, np.int64)
    for state in range(len(pairs)):
        pairs[state], best = -1, -np.inf
        for pair in range(first_pair[state], first_pair[state + 1]):
            if scores[pair] > best:
                pairs[state], best = pair, scores[pair]
    return pairs
