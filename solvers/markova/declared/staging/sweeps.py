"""The sweeps of a staged model. Each computes r + γPv a tile at a time, and keeps one number for each state."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from markova.declared.staging import backups
from markova.declared.staging.axes import offsets_of, strides_of
from markova.declared.staging.chains import ChainLister
from markova.declared.staging.elimination import Expectation
from markova.declared.staging.pairs import Pairs
from markova.declared.staging.rewards import Rewards
from markova.declared.staging.schedule import Schedule
from markova.declared.staging.steps import Meter
from markova.planning.operators.dynamics import NONE
from markova.threads import in_parallel
from markova.types import Flags, Floats, Integers

Result = TypeVar("Result")
_PARTS = 64


class Sweeps:
    """Values have one more item than there are states if outcomes can be terminated, which is what those lead to."""

    def __init__(self, pairs: Pairs, expectation: Expectation, terminal: Flags, meter: Meter) -> None:
        self.pairs, self.terminal, self.roundings = pairs, terminal, expectation.roundings
        states, actions = pairs.state_axes, pairs.action_axes
        self._schedule = schedule = Schedule(expectation, meter, states, actions)
        self.size, self.entries = schedule.work, meter.entries
        self._next_state = pairs.positions(schedule.last_axes, expectation.roots)
        self.lister = ChainLister(pairs, expectation, schedule.last_axes, self._next_state)
        self.may_fail = self._next_state.min() < 0 or any(step.matrix.faulty.any() for step in expectation.steps)
        acting = (
            np.where(terminal[pairs.position], np.int32(NONE), pairs.position) if terminal.any() else pairs.position
        )
        combinations = offsets_of(states, strides_of(states), schedule.extents)
        self._tile = backups.Tile(acting, combinations, schedule.places(states), schedule.places(actions))
        self._first = schedule.shifts(strides_of(states))
        first = schedule.passes[0]
        self._first_step = backups.FirstStep(first.product, *schedule.first_step(states), *schedule.first_step(actions))
        # For one action in each state a tile is little work, so those that read one array are taken together.
        corners, leaders = np.column_stack([self._first, first.first_row, first.base]), schedule.leaders(1)
        self._batches = dict(zip(leaders, np.split(corners, leaders[1:]), strict=True))

    @property
    def policy_size(self) -> int:
        """About the multiplications in a policy's sweep."""
        first, *later = self._schedule.step_work
        return first // self.pairs.n_actions + sum(later) + len(self.terminal)

    @property
    def layout(self) -> tuple[Schedule, backups.Tile, backups.FirstStep, dict[int, Integers], Any]:
        """What `forward` needs to take a policy's sweep in reverse."""
        return self._schedule, self._tile, self._first_step, self._batches, self._next_state

    def maximum(
        self, rewards: Rewards, discount: float, values: Floats, rounding: float = 0.0, slack: float = 0.0
    ) -> tuple[Floats, Integers, float]:
        """Each state's best Q-value and action, and the most by which a chosen action falls short on a tie."""
        after, choice = np.zeros(len(values)), np.full(len(values), NONE)

        def visit(tile: int, expected: Floats, common: float) -> float:
            given = (rewards, expected, common, rounding, slack, np.empty(self.pairs.n_actions))
            return backups.maximise(self._tile, self._first[tile], *given, after, choice)

        return after, choice, max(self._run(discount, values, visit))

    def mean(self, rewards: Rewards, discount: float, values: Floats) -> Floats:
        """Each state's mean Q-value, over the actions that it allows."""
        after = np.zeros(len(values))

        def visit(tile: int, expected: Floats, common: float) -> None:
            q = np.empty(self.pairs.n_actions)
            backups.average(self._tile, self._first[tile], rewards, expected, common, q, after)

        self._run(discount, values, visit)
        return after

    def chosen(self, choice: Integers, reward: Floats, discount: float, values: Floats) -> Floats:
        """The Q-value of each state's chosen action, whose reward is given."""
        after = np.zeros(len(values))

        def visit(tile: int, source: Floats, common: float) -> None:
            backups.follow(self._tile, self._batches[tile], self._first_step, source, choice, reward, common, after)

        self._run(discount, values, visit, level=1, tiles=list(self._batches))
        return after

    def q_values(self, rewards: Rewards, discount: float, values: Floats, states: Integers) -> Floats:
        schedule, axes = self._schedule, self.pairs.state_axes
        tile_of, within = schedule.tile_of(self.pairs.places(states), len(states))
        strides = strides_of(axes, schedule.extents)
        item = sum((within[axis] * strides[axis] for axis in axes), np.zeros(len(states), np.int64))
        q: Floats = rewards.of_state[states, None] + rewards.tables[rewards.rows[:, states]].sum(0)
        order = tile_of.argsort()
        tiles, firsts = np.unique(tile_of[order], return_index=True)
        members = dict(zip(tiles.tolist(), np.split(order, firsts[1:]), strict=False))

        def visit(tile: int, expected: Floats, common: float) -> None:
            places = self._tile.state_places[item[members[tile]], None] + self._tile.action_places
            with np.errstate(invalid="ignore"):
                q[members[tile]] += expected[places] + common

        self._run(discount, values, visit, tiles=list(members))
        q[self.terminal[states]] = np.nan
        return q

    def _run(
        self,
        discount: float,
        values: Floats,
        visit: Callable[[int, Floats, float], Result],
        level: int = 0,
        tiles: Sequence[int] | None = None,
    ) -> list[Result]:
        """The steps leave terminated outcomes out, so they work on the values less that of an ending."""
        ending = values.item(-1) if len(values) > self.pairs.states.count else 0.0
        last = np.empty(len(self._next_state))
        edges = len(last) * np.arange(_PARTS + 1) // _PARTS

        def task(start: int, stop: int) -> None:
            backups.gather(edges.item(start), edges.item(stop), self._next_state, values, ending, discount, last)

        in_parallel(task, np.arange(_PARTS + 1, dtype=np.uint32), work=len(last))
        return self._schedule.run(last, lambda tile, array: visit(tile, array, discount * ending), level, tiles)
