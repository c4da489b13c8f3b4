"""Measures with no horizon, on the part of a policy's chain that the start can reach."""

from math import inf, isfinite, nan
from typing import NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.errors import InvalidInput
from markova.model import Model
from markova.model.groups import offsets
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.criteria import CRITERIA
from markova.planning.methods import AUTO
from markova.planning.methods.method import Task
from markova.planning.operators.dynamics import Dynamics, renumbered
from markova.planning.operators.sparse import SparseOperator
from markova.planning.options import PlanOptions
from markova.planning.reductions.reachability import Unresolved
from markova.planning.solution import MeasureValue
from markova.types import EPSILON, Flags, Floats


class Amounts(NamedTuple):
    mean: Floats  # [measure][pair]
    slack: Floats  # for each measure, as `Dynamics.slack`

    def as_reward(self, dynamics: Dynamics, measure: int) -> Dynamics:
        return dynamics._replace(reward=self.mean[measure], slack=self.slack.item(measure))


def in_the_limit(
    model: Model, followed: Dynamics, amounts: Amounts, start: Floats, options: PlanOptions, budget: Budget
) -> list[MeasureValue]:
    """Of dynamics in which no state has a choice."""
    followed, amounts, start = _within(_reachable(followed, start), followed, amounts, start)
    plain = PlanOptions(discount=options.discount, average=options.average)

    def valued(chain: Dynamics) -> MeasureValue:
        aside = budget.aside(lambda _: 0.9 * budget.tolerance(0.0))
        task = Task(SparseOperator(chain, plain.discount_factor), np.zeros(len(start)), plain, aside, model)
        try:
            return from_start(CRITERIA[plain.criterion].solve(task, AUTO), start)
        except Unresolved:
            return MeasureValue(0.0, inf)
        except InvalidInput:  # the total has no limit
            return MeasureValue(nan, 0.0)

    with np.errstate(over="ignore"):
        return [valued(amounts.as_reward(followed, at)) for at in range(len(amounts.mean))]


def from_start(answer: Answer, start: Floats) -> MeasureValue:
    """NaN if the start mixes both infinities."""
    weighted = start[start > 0] * answer.values[: len(start)][start > 0]
    with np.errstate(invalid="ignore"):
        value = float(weighted.sum())
    if not isfinite(value):
        return MeasureValue(value, 0.0) if np.isinf(weighted).any() else MeasureValue(0.0, inf)
    return MeasureValue(value, answer.error_bound + 64 * EPSILON * (float(abs(weighted).sum()) + answer.error_bound))


def _within(kept: Flags, followed: Dynamics, amounts: Amounts, start: Floats) -> tuple[Dynamics, Amounts, Floats]:
    """With only a closed set of states."""
    if kept.all():
        return followed, amounts, start
    acts, node = ~followed.terminal, (kept.cumsum() - 1).clip(0).astype(np.uint32)
    pairs = kept[acts].nonzero()[0]
    inner = renumbered(followed._replace(shared=False), pairs, offsets(acts[kept]), node)
    return inner, amounts._replace(mean=amounts.mean.take(pairs, 1)), start[kept]


@kernel(allocates=True)
def _reachable(followed: Dynamics, start: Floats) -> Flags:
    reached = start > 0
    queue, tail = np.empty(len(start), np.uint32), 0
    for state in range(len(start)):
        if reached[state]:
            queue[tail], tail = state, tail + 1
    for head in range(len(start)):
        if head == tail or tail == len(start):
            break
        for pair in range(followed.first_pair[queue[head]], followed.first_pair[queue[head] + 1]):
            row = followed.row[pair]
            for entry in range(followed.first_entry[row], followed.first_entry[row + 1]):
                target = followed.successor[entry]
                if not reached[target]:
                    reached[target], queue[tail], tail = True, target, tail + 1
    return reached
