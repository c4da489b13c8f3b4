"""Measures over a horizon, all from one pass forward with the distribution of the state."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.model.groups import offsets
from markova.planning.budget import Budget
from markova.planning.measures.stationary import Amounts, from_start
from markova.planning.operators.dynamics import NONE, Dynamics, renumbered
from markova.planning.operators.rows import AHEAD, fetch_row
from markova.planning.solution import MeasureValue
from markova.planning.solvers import backward_induction
from markova.planning.tuning import TUNING
from markova.types import EPSILON, Floats, Integers

# A state with a smaller chance is passed over, since subnormal numbers are very slow.
NEGLIGIBLE = 1e-290
# At least what that leaves out of a stage's amount
PASSED_OVER = 1e-100
# Chances that change by less than this share are taken to stay, which then counts as rounding.
STEADY = 16 * EPSILON
# The terms that are added up plainly, before their sum is added exactly
BLOCK = 128


class Sums:
    """The expected amounts of the stages so far. No chance is negative, so each has a small relative error."""

    def __init__(self, n_measures: int, horizon: int) -> None:
        self._by_stage, self._sizes = np.full((n_measures, horizon), np.nan), np.zeros((n_measures, horizon))
        self._slack, self._rounding, self.done = np.zeros(n_measures), 0.0, 0

    def add(self, means: Floats, sizes: Floats, slack: Floats, rounding: float) -> None:
        """Some more stages' expected amounts and expected sizes. `rounding` is what one stage adds to a chance's."""
        stages = slice(self.done, self.done + means.shape[1])
        self._by_stage[:, stages], self._sizes[:, stages], self.done = means, sizes, stages.stop
        self._slack, self._rounding = np.maximum(self._slack, slack), max(self._rounding, rounding)

    def values(self, discount: float, largest: Floats | float = 0.0) -> list[MeasureValue]:
        """Each stage that is not done may add an amount of any size up to `largest`. A bound covers each stage too."""
        stage, done = np.arange(self._by_stage.shape[1]), self.done
        weight, share = discount**stage, np.expm1((stage[:done] + 2) * self._rounding) + BLOCK * EPSILON
        errors = self._sizes[:, :done] * share + (self._slack + PASSED_OVER)[:, None]
        bounds = np.maximum((errors * weight[:done]).sum(1), errors.max(1, initial=0))
        if done < len(stage):
            bounds += max(weight[done:].sum(), 1) * largest * (1 + 64 * EPSILON)
        values = (self._by_stage[:, :done] * weight[:done]).sum(1)
        return list(map(MeasureValue, values.tolist(), bounds.tolist(), self._by_stage))


class Stages(NamedTuple):
    """A policy's pairs in some stages."""

    dynamics: Dynamics
    choice: Integers  # [stage][state], or one row for them all
    amounts: Amounts

    @property
    def size(self) -> int:
        return len(self.dynamics.successor) + self.amounts.mean.size + self.choice.size

    def advance(self, chances: Floats, sums: Sums, count: int = 1) -> Floats:
        """Adds so many stages to the sums, and moves the chances on in place."""
        means, sizes = np.empty((2, len(self.amounts.mean), count))
        _propagate(self.dynamics, self.choice, self.amounts.mean, chances, means, sizes)
        sums.add(means, sizes, self.amounts.slack, self.dynamics.rounding + STEADY)
        return chances

    def side_by_side(self) -> "Stages":
        """The first stage alone, with a copy of just its rows, which are then several times quicker to read."""
        choice = self.choice[0]
        pairs, node = choice[choice != NONE], np.arange(len(choice), dtype=np.uint32)
        rows = renumbered(self.dynamics._replace(shared=False), pairs, offsets(choice != NONE), node)
        return Stages(rows, rows.first_choice[None], self.amounts._replace(mean=self.amounts.mean.take(pairs, 1)))


def over_horizon(
    stages: Callable[[range], Stages], start: Floats, discount: float, horizon: int, largest: Floats, budget: Budget
) -> list[MeasureValue]:
    """`largest` is at least the size of each measure in any pair."""
    sums, chances, first = Sums(len(largest), horizon), start.copy(), stages(range(1))
    size = len(start) * (1 + first.dynamics.size // max(len(first.dynamics.row), 1))
    at_once = 1 + TUNING.stage_batch // (size + 100)
    for run, count in _runs(stages, horizon, at_once if size < TUNING.single_stages_from else 1):
        for done in range(0, count, 16 * at_once):
            run.advance(chances, sums, min(16 * at_once, count - done))
            if sums.done < horizon and budget.interrupted():
                return sums.values(discount, largest)

    found = sums.values(discount)
    for at, forward in enumerate(found):
        # The rounding of a pass forward grows with the square of the horizon, and that of a pass backward does not.
        if forward.error_bound > budget.tolerance(abs(forward.value)) and not budget.interrupted():
            chains, final = _chains(stages, at), np.zeros(len(start))
            aside = budget.aside(budget.tolerance)
            answer = backward_induction.follow(chains, size, largest.item(at), discount, horizon, final, aside)
            if (backward := from_start(answer, start)).error_bound < forward.error_bound:
                found[at] = MeasureValue(backward.value, backward.error_bound, forward.by_stage)
    return found


def _runs(stages: Callable[[range], Stages], horizon: int, at_once: int) -> Iterator[tuple[Stages, int]]:
    """Batches of a small model's stages, or else runs of stages that have one policy, with their numbers."""
    batches = (range(first, min(first + at_once, horizon)) for first in range(0, horizon, at_once))
    if at_once > 1:
        yield from ((stages(batch), len(batch)) for batch in batches)
        return
    run, count = stages(next(batches)), 1
    for each in chain(map(stages, batches), [None]):
        if each and each.dynamics is run.dynamics and np.array_equal(each.choice, run.choice):
            count += 1
        else:
            yield run.side_by_side() if count > 2 else run, count
            run, count = each or run, 1


def _chains(stages: Callable[[range], Stages], measure: int) -> Callable[[range], Dynamics]:
    def chains(batch: range) -> Dynamics:
        dynamics, choice, amounts = stages(batch)
        return amounts.as_reward(dynamics, measure).following(choice.ravel())

    return chains


@kernel(inline=True)
def add_exactly(totals: Floats, at: Any, term: float) -> None:
    """To `totals[at, 0]`, and what that rounds away to `totals[at, 1]` (Knuth's two-sum)."""
    before = totals[at, 0]
    totals[at, 0] = rounded = before + term
    taken = rounded - before
    totals[at, 1] += (before - (rounded - taken)) + (term - taken)


@kernel(reorders=True)
def _weighed(chances: Floats, pairs: Integers, amounts: Floats) -> tuple[float, float]:
    mean = size = 0.0
    for state in range(np.uint64(len(chances))):
        if chances[state] > NEGLIGIBLE and pairs[state] != NONE:
            term = chances[state] * amounts[np.uint64(pairs[state])]
            mean, size = mean + term, size + abs(term)
    return mean, size


@kernel(allocates=True)
def _propagate(
    dynamics: Dynamics, choice: Integers, amounts: Floats, chances: Floats, means: Floats, sizes: Floats
) -> None:
    """Moves the chances on by a stage for each column of `means`, or until one policy keeps them as they are."""
    n, arrivals, sums = choice.shape[1], np.zeros((len(chances), 2)), np.empty((len(amounts), 2))
    for stage in range(means.shape[1]):
        pairs, size = choice[stage % len(choice)], np.zeros(len(amounts))
        sums[:] = 0.0
        for first in range(0, n, BLOCK):
            for measure in range(len(amounts)):
                mean, more = _weighed(chances[first:n][:BLOCK], pairs[first:], amounts[measure])
                add_exactly(sums, measure, mean)
                size[measure] += more
        for state in range(n):
            chance, pair = chances[state], np.uint64(pairs[state])
            if chance > NEGLIGIBLE and pairs[state] != NONE:
                fetch_row(dynamics, max(pairs[min(state + AHEAD, n - 1)], 0))
                row = dynamics.row[pair]
                for entry in range(dynamics.first_entry[row], dynamics.first_entry[row + 1]):
                    add_exactly(arrivals, dynamics.successor[entry], chance * dynamics.probability[entry])
        is_steady = len(choice) == 1
        for state in range(n):
            arrived = arrivals[state, 0] + arrivals[state, 1]
            is_steady &= abs(arrived - chances[state]) <= STEADY / 2 * arrived + NEGLIGIBLE
            chances[state], arrivals[state, 0], arrivals[state, 1] = arrived, 0.0, 0.0
        for later in range(stage, means.shape[1] if is_steady else stage + 1):
            for measure in range(len(amounts)):
                means[measure, later], sizes[measure, later] = sums[measure, 0] + sums[measure, 1], size[measure]
        if is_steady:
            return
