"""Lists one policy's transitions from the steps, for the linear solvers that need its rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from markova.declared.staging.axes import Axis, strides_of
from markova.declared.staging.elimination import Expectation
from markova.declared.staging.pairs import Pairs
from markova.declared.staging.tuning import TUNING
from markova.planning.operators.chain import Chain
from markova.types import Floats, Integers

_PATHS_AT_ONCE = 2**18


class ChainLister:
    def __init__(self, pairs: Pairs, expectation: Expectation, last_axes: list[Axis], next_state: Any) -> None:
        self._pairs, self._steps, self._last_axes, self._next_state = pairs, expectation.steps, last_axes, next_state
        # The most ways from one pair through the steps
        widths = [max(int(np.diff(step.matrix.first).max()), 1) for step in self._steps]
        self.paths, self._ways_meet = math.prod(widths), max(widths[:-1], default=1) > 1
        self.pays = self.paths <= min(TUNING.listed_row, TUNING.listed_entries / pairs.states.count)

    def chain(self, choice: Integers, reward: Floats) -> Chain:
        moves = self.rows(choice, np.arange(len(choice)))
        return Chain(reward, moves.indptr.astype(np.uint32), moves.indices.astype(np.uint32), moves.data)

    def rows(self, choice: Integers, states: Integers) -> sparse.csr_array:
        """Those of some states."""
        n, batch, blocks = len(choice), max(_PATHS_AT_ONCE // self.paths, 1), []
        for some in np.split(states, range(batch, len(states), batch)):
            (own,) = (choice[some] >= 0).nonzero()
            pair, state, chance = self._outcomes(self._places(choice, some[own]), len(own))
            first = np.bincount(own, np.bincount(pair, minlength=len(own)), len(some)).cumsum().astype(np.int32)
            block = sparse.csr_array((chance, state, np.append(np.int32(0), first)), (len(some), n))
            if n > self._pairs.states.count:
                ending = (1 - np.bincount(pair, chance, len(own))).clip(0)
                block += sparse.csr_array((ending, (own, np.full(len(own), n - 1))), block.shape)
            if self._ways_meet:
                block.sum_duplicates()
            blocks.append(block)
        moves = sparse.vstack(blocks, "csr")
        moves.eliminate_zeros()
        return moves

    def width(self, choice: Integers, states: Integers) -> float:
        """The mean number of ways through the steps, from these states."""
        acting = states[choice[states] >= 0]
        return len(self._outcomes(self._places(choice, acting), len(acting))[0]) / len(states)

    def _places(self, choice: Integers, states: Integers) -> dict[Axis, Any]:
        actions = strides_of(self._pairs.action_axes).items()
        return self._pairs.places(states) | {axis: choice[states] // stride % axis.size for axis, stride in actions}

    def _outcomes(self, places: dict[Axis, Any], count: int) -> tuple[Integers, Any, Floats]:
        """The pair, next state and chance of each way through the steps, from pairs at these places on the axes."""
        pair, chance = np.arange(count), np.ones(count)
        for step in self._steps:
            row, first = _combination(places, step.before, len(pair)), step.matrix.first
            sizes = (first[row + 1] - first[row]).astype(np.int64)
            entry = (first[row] - (sizes.cumsum() - sizes)).repeat(sizes) + np.arange(sizes.sum())
            pair, chance = pair.repeat(sizes), chance.repeat(sizes) * step.matrix.chance[entry]
            outcome = step.matrix.outcome[entry]
            places = {axis: place for axis, place in places.items() if axis not in step.before}
            arrived = dict(zip(step.after, step.positions, strict=True))
            if step is not self._steps[-1]:
                places = {axis: place.repeat(sizes) for axis, place in places.items()}
                places |= {axis: position[outcome] for axis, position in arrived.items()}
        # The last step has the most ways, so its axes are added up before they are repeated.
        carried = _combination(places, self._last_axes, len(sizes)).repeat(sizes)
        own = _combination(arrived, self._last_axes, max(map(len, step.positions), default=1))
        return pair, self._next_state[carried + own[outcome]], chance


def _combination(places: Mapping[Axis, Any], axes: list[Axis], count: int) -> Integers:
    parts = (places[axis] * np.int64(stride) for axis, stride in strides_of(axes).items() if axis in places)
    return sum(parts, np.zeros(count, np.int64))
