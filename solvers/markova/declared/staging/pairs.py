"""A declared model's states and actions as axes."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from markova.declared.graph import needed
from markova.declared.model import Declared
from markova.declared.staging.axes import Axis, cells, columns_of, outer_sum
from markova.declared.staging.tuning import TUNING
from markova.types import Floats, Indices, Integers

_AT_ONCE = 2**20
_FAULT = -(2**40)  # in place of a coordinate's part of a code


class Pairs:
    """The combinations of `action_axes` are the actions, in order. Those of `state_axes` include the states."""

    def __init__(self, declared: Declared, stage: int | None) -> None:
        parsed, self.states, self.n_actions = declared.parsed, declared.states, declared.actions.count
        self._leaves = parsed.state
        self.action_axes = [
            *map(Axis.of_leaf, parsed.action),
            Axis((parsed.stage,), np.full((1, 1), float(stage or 0))),
        ]
        self.state_axes = [Axis.of_leaf(leaf) for leaf in parsed.state]
        if self.states.count < TUNING.sparse_states * self.states.combinations:
            read = set(needed([parsed.valid]))
            self.state_axes = [
                self._valid_combinations([axis for axis in self.state_axes if axis.nodes[0] in read]),
                *(axis for axis in self.state_axes if axis.nodes[0] not in read),
            ]
        # For each combination of the state axes, or -1
        self.position = self.positions(self.state_axes, {axis: self._coordinates(axis) for axis in self.state_axes})

    def positions(self, axes: Sequence[Axis], coordinates: Mapping[Any, Mapping[int, Floats]]) -> Any:
        """For each combination of the axes, the state with the coordinates that they give, or -1 if there is none."""
        codes = outer_sum(self._codes(coordinates.get(axis, {}), axis.size if axis else 1) for axis in (None, *axes))
        positions = np.full(len(codes), -1, np.int32)
        for first in range(0, len(codes), _AT_ONCE):
            part = codes[first : first + _AT_ONCE]
            positions[first : first + _AT_ONCE] = np.where(part < 0, -1, self.states.positions_of_codes(part.clip(0)))
        return positions

    def by_state(self, numbers: Indices) -> Indices:
        """From a number for each combination of the state axes."""
        found = np.empty(self.states.count + 1, np.uint32)
        found[self.position] = numbers
        return found[:-1]

    @cached_property
    def _combination(self) -> Indices:
        return self.by_state(np.arange(len(self.position), dtype=np.uint32))

    def places(self, states: Integers) -> dict[Axis, Integers]:
        """The states' positions on the axes."""
        combination = self._combination[states].astype(np.int64)
        places = {}
        for axis in reversed(self.state_axes):
            combination, places[axis] = np.divmod(combination, axis.size)
        return places

    def _coordinates(self, axis: Axis) -> dict[int, Floats]:
        return {self._leaves.index(leaf): row for leaf, row in zip(axis.nodes, axis.values, strict=True)}

    def _codes(self, coordinates: Mapping[int, Floats], size: int) -> Integers:
        lows, strides = self.states.numbering.lows, self.states.strides
        total = sum(((row - lows[at]) * strides[at] for at, row in coordinates.items()), np.zeros(size))
        return np.nan_to_num(total, nan=_FAULT).astype(np.int64)

    def _valid_combinations(self, axes: list[Axis]) -> Axis:
        """The other variables do not matter to `valid`, so they are left at their least."""
        leaves, parts = tuple(axis.nodes[0] for axis in axes), []
        for first in range(0, cells(axes), _AT_ONCE):
            some = Axis(leaves, columns_of(axes, np.arange(first, min(first + _AT_ONCE, cells(axes)))))
            parts.append(some.values[:, self.positions([some], {some: self._coordinates(some)}) >= 0])
        return Axis(leaves, np.ascontiguousarray(np.concatenate(parts, 1)))
