"""Estimates where a policy spends its time, by a short simulation whose cost does not grow with the model."""

from typing import Any, NamedTuple, Self

import numpy as np

from markova.compiled import kernel, to_int
from markova.declared import Declared, stepping
from markova.model import Model
from markova.planning.operators.dynamics import Dynamics, dynamics_of
from markova.planning.reductions.time import holding_times
from markova.simulators.declared.dynamics import DeclaredDynamics, checked, position_at
from markova.simulators.declared.system import DeclaredSystem
from markova.simulators.parts import part
from markova.simulators.randomness import Generator, seed_word
from markova.types import Flags, Floats, Indices, Integers

STEPS, EPISODE_STEPS = 50_000, 500
# The operations of a declared model's formulas, over all the steps
MOST_WORK = 100_000_000
# In place of an action: none, any available one alike, or a draw among the entries from `MIXED - code` on
NO_ACTION, UNIFORM, MIXED = -1, -2, -3
ENDED = -1


@part
class ActionTable(NamedTuple):
    """A policy of any form. An action is its position in the space of actions, or else among the model's labels."""

    row: Integers  # of each stage. A stationary policy has one.
    codes: Integers  # [row][state]
    # The entries of the states in which the action is drawn
    actions: Integers = np.zeros(0, np.int64)
    chances: Floats = np.zeros(0)
    is_last: Flags = np.zeros(0, bool)

    def action_at(self, stage: int, state: int, random: Generator) -> int:
        code = self.codes[self.row[min(stage, len(self.row) - 1)], state]
        if code > MIXED:
            return to_int(code)
        entry, share = MIXED - code, random.uniform()
        while not self.is_last[entry] and share >= self.chances[entry]:
            entry, share = entry + 1, share - self.chances[entry]
        return to_int(self.actions[entry])

    @classmethod
    def of_entries(cls, shape: tuple[int, int], slot: Integers, actions: Integers, chances: Floats) -> Self:
        """From the chance of each action in each slot, which is `stage * n_states + state`."""
        order = np.flatnonzero(chances > 0)
        order = order[np.lexsort((-chances[order], slot[order]))]
        slot, actions, chances = slot[order], actions[order].astype(np.int64), chances[order]
        is_first, is_last = np.diff(slot, prepend=-1) > 0, np.diff(slot, append=-1) != 0
        codes = np.full(shape, NO_ACTION)
        codes.ravel()[slot[is_first]] = np.where(is_last, actions, MIXED - np.arange(len(slot)))[is_first]
        return cls(np.arange(shape[0]), codes, actions, chances, is_last)


class Visits(NamedTuple):
    """Simulated steps, and the share of the time that each took."""

    stage: Integers
    state: Integers
    action: Integers
    share: Floats


def visits(model: Model | Declared, policy: ActionTable, horizon: int | None = None) -> Visits:
    """Episodes from `start`, cut at the horizon or after `EPISODE_STEPS`, and where the policy has no action.

    The seed is fixed. Raises `InvalidInput` if a formula fails.
    """
    starts = _starts(model)
    if isinstance(model, Model):
        numbers = model.actions if model.spaces else np.arange(len(model.actions))
        times = holding_times(model) if model.is_timed else np.zeros(0)
        if model.exit_rate is not None:
            times = np.where(model.exit_rate > 0, times, np.inf)
        listed = ListedWalker(model.derived(dynamics_of), model.action, numbers.astype(np.int64), times, starts)
        return _visits(listed, policy, STEPS, horizon)
    system = DeclaredSystem.of(model)
    dynamics: Any = system.dynamics()
    point, allowed = np.zeros(model.states.width), np.zeros(model.actions.count, np.int64)
    timing = dynamics.model.results[1 + len(model.parsed.measures) :][: len(model.parsed.timing)]
    walker = DeclaredWalker(dynamics, point, allowed, timing, starts, model.states.coordinates(starts))
    with system.explaining():
        return _visits(walker, policy, min(STEPS, MOST_WORK // (system.step_work + 1)), horizon)


def _starts(model: Model | Declared) -> Integers:
    """The first states of the episodes, in turn. It is empty if every start is terminal."""
    start = model.start
    if isinstance(start, tuple):
        states, chances = start[0].astype(np.int64), start[1] * ~model.terminal[start[0]]
    else:
        states = np.flatnonzero(~model.terminal)
        chances = np.ones(len(states)) if start is None else start[states]
    if not chances.any():
        return np.zeros(0, np.int64)
    # Multiples of the golden ratio cover a distribution more evenly than draws do.
    shares, cumulative = (0.5 + np.arange(4096) * (5**0.5 - 1) / 2) % 1, chances.cumsum()
    return np.asarray(states[cumulative.searchsorted(shares * cumulative[-1], "right")], np.int64)


def _visits(walker: Any, policy: ActionTable, steps: int, horizon: int | None) -> Visits:
    length = horizon or EPISODE_STEPS
    steps = max(steps // length, 1) * length if len(walker.starts) else 0
    every = Visits(np.empty(steps, np.int64), np.empty(steps, np.int64), np.empty(steps, np.int64), np.empty(steps))
    _walk(walker, policy, Generator(seed_word(0)), length, every)
    taken = every.action >= 0
    time = every.share[taken]
    # A state that is never left takes all the time, but the others keep their order.
    time[np.isinf(time)] = 1e12 * time[np.isfinite(time)].max(initial=1)
    return Visits(every.stage[taken], every.state[taken], every.action[taken], time / time.sum())


@kernel()
def _walk(walker: Any, policy: ActionTable, random: Generator, length: int, steps: Visits) -> None:
    state, stage, episode = ENDED, 0, 0
    for step in range(len(steps.state)):
        if state == ENDED or stage == length:
            state, stage, episode = walker.begin_at(episode % len(walker.starts)), 0, episode + 1
        steps.stage[step], steps.state[step] = stage, state
        action = policy.action_at(stage, state, random)
        steps.action[step], steps.share[step], state = walker.walk_on(state, action, random)
        stage += 1


@part
class ListedWalker(NamedTuple):
    """Reads a pair's row as it is. A sampler's tables would take as long to build as a solve."""

    dynamics: Dynamics
    action: Indices  # of each pair
    numbers: Integers  # of each of the model's actions, in an `ActionTable`
    mean_time: Floats  # of each pair, or empty where all take 1
    starts: Integers

    def begin_at(self, start: int) -> int:
        return to_int(self.starts[start])

    def walk_on(self, state: int, action: int, random: Generator) -> tuple[int, float, int]:
        """The action that is taken, its time, and the next state."""
        rows = self.dynamics
        pair, stop = to_int(rows.first_pair[state]), to_int(rows.first_pair[state + 1])
        if action == UNIFORM:
            pair += random.below(stop - pair)
        else:
            while pair < stop and self.numbers[self.action[pair]] != action:
                pair += 1
        if pair == stop:
            return NO_ACTION, 0.0, ENDED
        entry, share = to_int(rows.first_entry[rows.row[pair]]), random.uniform()
        while entry + 1 < rows.first_entry[rows.row[pair] + 1] and share >= rows.probability[entry]:
            entry, share = entry + 1, share - rows.probability[entry]
        following = to_int(rows.successor[entry])
        is_terminal = rows.first_pair[following] == rows.first_pair[following + 1]
        time = self.mean_time[pair] if len(self.mean_time) else 1.0
        return self.numbers[self.action[pair]], time, ENDED if is_terminal else following


@part
class DeclaredWalker(NamedTuple):
    dynamics: DeclaredDynamics
    point: Floats
    allowed: Integers
    timing: Floats  # of the latest step: nothing, its duration, or its exit rate and more
    starts: Integers
    start_points: Floats

    def begin_at(self, start: int) -> int:
        self.dynamics.stage[0] = 0
        for axis in range(len(self.point)):
            self.point[axis] = self.start_points[axis, start]
        return to_int(self.starts[start])

    def walk_on(self, state: int, action: int, random: Generator) -> tuple[int, float, int]:
        dynamics, taken = self.dynamics, to_int(action)
        if action == NO_ACTION:
            return NO_ACTION, 0.0, ENDED
        if action == UNIFORM:
            count = checked(stepping.allowed_actions(dynamics.model, self.point, dynamics.stage[0], self.allowed))
            taken = self.allowed[random.below(count)]
        _, ended, _ = dynamics.transition(self.point, taken, self.point, random)
        time = self.timing[0] if len(self.timing) == 1 else 1 / self.timing[0] if len(self.timing) else 1.0
        return taken, time, ENDED if ended else position_at(dynamics.numbers, self.point)
