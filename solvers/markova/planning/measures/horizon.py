"""Measures over a horizon, all from one pass forward with the distribution of the state."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.planning.budget import Budget
from markova.planning.measures.stationary import Amounts, from_start
from markova.planning.operators.dynamics import NONE, Dynamics
from markova.planning.solution import MeasureValue
from markova.planning.solvers import backward_induction
from markova.planning.tuning import TUNING
from markova.types import EPSILON, Floats, Integers

# A state with a smaller chance is passed over, since subnormal numbers are very slow.
NEGLIGIBLE = 1e-200


class Stages(NamedTuple):
    """A policy's pairs in some stages."""

    dynamics: Dynamics
    choice: Integers  # [stage][state], or one row for them all
    amounts: Amounts


class Sums:
    """The expected amounts of the stages so far. No chance is negative, so each has a small relative error."""

    def __init__(self, n_measures: int, horizon: int, discount: float) -> None:
        self.by_stage, self._sizes = np.full((n_measures, horizon), np.nan), np.zeros((n_measures, horizon))
        self._discount, self._slack, self._rounding, self.done = discount, np.zeros(n_measures), 0.0, 0

    def add(self, means: Floats, sizes: Floats, slack: Floats, rounding: float) -> None:
        """Some more stages' expected amounts and expected sizes. `rounding` is what one stage adds to a chance's."""
        stages = slice(self.done, self.done + means.shape[1])
        self.by_stage[:, stages], self._sizes[:, stages], self.done = means, sizes, stages.stop
        self._slack, self._rounding = np.maximum(self._slack, slack), max(self._rounding, rounding)

    def values(self, largest: Floats) -> list[MeasureValue]:
        """The stages that are not done may each add an amount of any size up to `largest`."""
        stage, done = np.arange(self.by_stage.shape[1]), self.done
        weight = self._discount**stage
        share = np.expm1((stage[:done] + 2) * self._rounding) + 64 * EPSILON
        errors = self._sizes[:, :done] * share + (self._slack + 1e30 * NEGLIGIBLE * np.minimum(largest, 1e100))[:, None]
        bounds = np.maximum((errors * weight[:done]).sum(1), errors.max(1, initial=0))
        if done < len(stage):
            bounds += max(weight[done:].sum(), 1) * (largest + self._slack) * (1 + 64 * EPSILON)
        values = (self.by_stage[:, :done] * weight[:done]).sum(1)
        return list(map(MeasureValue, values.tolist(), bounds.tolist(), self.by_stage))


def over_horizon(
    stages: Callable[[range], Stages], start: Floats, discount: float, horizon: int, every: Amounts, budget: Budget
) -> list[MeasureValue]:
    """`every` has the amounts of all the model's pairs."""
    sums, chances, largest = Sums(len(every.mean), horizon, discount), start.copy(), abs(every.mean).max(1, initial=0)
    size = TUNING.stage_batch
    while sums.done < horizon and not (sums.done and budget.interrupted()):
        batch = range(sums.done, min(sums.done + 1 + TUNING.stage_batch // (size + 100), horizon))
        dynamics, choice, amounts = stages(batch)
        means, sizes = np.empty((2, len(largest), len(batch)))
        _propagate(dynamics, choice, amounts.mean, chances, means, sizes)
        sums.add(means, sizes, amounts.slack, dynamics.rounding)
        size = len(start) * (1 + dynamics.size // max(len(dynamics.row), 1))

    found = sums.values(largest + every.slack)
    for at, forward in enumerate(found):
        # The rounding of a pass forward grows with the square of the horizon, and that of a pass backward does not.
        if forward.error_bound > budget.tolerance(abs(forward.value)) and not budget.interrupted():
            chains, final = _chains(stages, at), np.zeros(len(start))
            aside = budget.aside(budget.tolerance)
            answer = backward_induction.follow(chains, size, largest.item(at), discount, horizon, final, aside)
            if (backward := from_start(answer, start)).error_bound < forward.error_bound:
                found[at] = MeasureValue(backward.value, backward.error_bound, forward.by_stage)
    return found


def _chains(stages: Callable[[range], Stages], measure: int) -> Callable[[range], Dynamics]:
    def chains(batch: range) -> Dynamics:
        dynamics, choice, amounts = stages(batch)
        return amounts.as_reward(dynamics, measure).following(choice.ravel())

    return chains


@kernel(inline=True)
def _add(totals: Floats, at: int, term: float) -> None:
    """To `totals[at, 0]`, and what that rounds away to `totals[at, 1]` (Knuth's two-sum)."""
    before = totals[at, 0]
    totals[at, 0] = rounded = before + term
    taken = rounded - before
    totals[at, 1] += (before - (rounded - taken)) + (term - taken)


@kernel(allocates=True)
def _propagate(
    dynamics: Dynamics, choice: Integers, amounts: Floats, chances: Floats, means: Floats, sizes: Floats
) -> None:
    """Moves the chances on by a stage for each column of `means`."""
    arrivals, sums = np.zeros((len(chances), 2)), np.empty((len(amounts), 2))
    for stage in range(means.shape[1]):
        pairs = choice[stage % len(choice)]
        sums[:], sizes[:, stage] = 0.0, 0.0
        for state in range(len(chances)):
            chance, pair = chances[state], np.uint64(pairs[state])
            if chance > NEGLIGIBLE and pairs[state] != NONE:
                for measure in range(len(amounts)):
                    _add(sums, measure, chance * amounts[measure, pair])
                    sizes[measure, stage] += chance * abs(amounts[measure, pair])
                row = dynamics.row[pair]
                for entry in range(dynamics.first_entry[row], dynamics.first_entry[row + 1]):
                    _add(arrivals, dynamics.successor[entry], chance * dynamics.probability[entry])
        for measure in range(len(amounts)):
            means[measure, stage] = sums[measure, 0] + sums[measure, 1]
        for state in range(len(chances)):
            chances[state] = arrivals[state, 0] + arrivals[state, 1]
            arrivals[state, 0] = arrivals[state, 1] = 0.0
