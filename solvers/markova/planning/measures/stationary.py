"""Measures with no horizon, on the part of a policy's chain that the start can reach.

Values are proposed for all measures at once, and then by the planner's linear solvers. Whatever those cannot certify,
such as an infinite total or gains that differ, is left to the criterion itself.
"""

from math import inf, isfinite, nan
from typing import NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.errors import InvalidInput
from markova.model import Model
from markova.model.groups import offsets
from markova.planning.answer import Answer
from markova.planning.budget import Budget, default_tolerance
from markova.planning.certificates.average import certify_constant
from markova.planning.certificates.discounted import certify
from markova.planning.certificates.graph import recurrent_classes
from markova.planning.criteria import CRITERIA
from markova.planning.linear.evaluation import Evaluator, centred
from markova.planning.measures.small import MOST_MEASURES, valued_exactly
from markova.planning.measures.sweeps import propose
from markova.planning.methods import AUTO
from markova.planning.methods.method import Task
from markova.planning.operators.chain import chain_of
from markova.planning.operators.dynamics import NONE, Dynamics, renumbered
from markova.planning.operators.interface import Backup
from markova.planning.operators.sparse import SparseOperator, compiled_backup
from markova.planning.options import PlanOptions
from markova.planning.reductions.reachability import Unresolved
from markova.planning.solution import MeasureValue
from markova.planning.tuning import TUNING
from markova.types import EPSILON, Flags, Floats

# The share of the tolerance that is aimed at, which leaves room for rounding
AIM = 0.9
# Gains are sought under a discount of 1 less this.
LEAK = 1e-10
MOST_CORRECTIONS = 3


class Amounts(NamedTuple):
    mean: Floats  # [measure][pair]
    slack: Floats  # for each measure, as `Dynamics.slack`

    def as_reward(self, dynamics: Dynamics, measure: int) -> Dynamics:
        return dynamics._replace(reward=self.mean[measure], slack=self.slack.item(measure))


class Process(NamedTuple):
    """Dynamics in which no state has a choice, with their measures and their start."""

    dynamics: Dynamics
    amounts: Amounts
    start: Floats

    def within(self, kept: Flags) -> "Process":
        """With only a closed set of states."""
        if kept.all():
            return self
        acts, node = ~self.dynamics.terminal, (kept.cumsum() - 1).clip(0).astype(np.uint32)
        pairs = kept[acts].nonzero()[0]
        inner = renumbered(self.dynamics._replace(shared=False), pairs, offsets(acts[kept]), node)
        return Process(inner, self.amounts._replace(mean=self.amounts.mean.take(pairs, 1)), self.start[kept])

    def ending_in(self, states: Flags) -> "Process":
        """With these states terminal."""
        pairs = ~states[~self.dynamics.terminal]
        amounts = self.amounts._replace(mean=self.amounts.mean.compress(pairs, 1))
        return Process(self.dynamics.restricted(pairs), amounts, self.start)


def in_the_limit(process: Process, options: PlanOptions, budget: Budget, model: Model | None) -> list[MeasureValue]:
    """The total needs the model."""
    if not process.start.any():
        return [MeasureValue(0.0, 0.0) for _ in process.amounts.mean]
    (dynamics, amounts, start), discount = process, options.discount_factor
    reached = reachable(dynamics, start)
    if discount < 1 and len(start) <= TUNING.dense_states and len(amounts.mean) <= MOST_MEASURES:
        found = valued_exactly(dynamics, *amounts, start, reached, discount).tolist()
        # One that is not finite fails this too.
        if all(2 * bound <= budget.tolerance(max(0.0, abs(value) - bound)) for value, bound in found):
            return [zeroed(MeasureValue(*each), budget) for each in found]
    process = process.within(reached)
    with np.errstate(over="ignore", invalid="ignore"):  # a proposal may overflow, and then fails its certificate
        valuation = _Valuation(process, options, budget)
        # The graph takes longer than a few sweeps, so it is asked only once they have failed.
        if valuation.unsettled and options.discount_factor == 1 and not budget.interrupted():
            valuation = valuation.without_loops()
        valuation.evaluate()
        for measure in valuation.unsettled:
            valuation.solve(measure, model)
    return [zeroed(each, budget) for each in valuation.found]


def zeroed(found: MeasureValue, budget: Budget) -> MeasureValue:
    """A value that cannot be told from 0 is given as 0, if both the tolerance and its default have room."""
    bound, room = (found.error_bound + abs(found.value)) * (1 + EPSILON), min(budget.tolerance(0), default_tolerance(0))
    return MeasureValue(0.0, bound) if abs(found.value) <= found.error_bound and bound <= room else found


class _Valuation:
    def __init__(self, process: Process, options: PlanOptions, budget: Budget) -> None:
        self._process, self._options, self._budget = process, options, budget
        self._discount, dynamics, count = options.discount_factor, process.dynamics, len(process.amounts.mean)
        self._terminal, self._is_total = dynamics.terminal, self._discount == 1 and not options.average
        self._chain, self._may_evaluate = chain_of(dynamics, dynamics.first_choice), True
        # A total's error is its residual over the steps until the end, which are one more measure.
        rewards = np.zeros((count + self._is_total, len(self._terminal)))
        rewards[:count, ~self._terminal], rewards[count:] = process.amounts.mean, ~self._terminal
        targets = np.append(np.full(count, self._target(budget.tolerance(0.0), 100)), [0.5] * self._is_total)
        self._values = propose(self._chain, rewards, self._discount, targets, budget.interrupted)
        self._steps = self._steps_from(self._backup(count)) if self._is_total else inf
        self.found = [self._certified(self._backup(measure)) for measure in range(count)]

    @property
    def unsettled(self) -> list[int]:
        return [at for at, each in enumerate(self.found) if not each.error_bound <= self._tolerance(at)]

    def without_loops(self) -> "_Valuation":
        """One recurrent class decides a gain alone, and classes that earn nothing end a total."""
        process, label = self._process, recurrent_classes(self._chain.matrix())
        recurrent = label != NONE
        if self._is_total:
            self._may_evaluate = not process.amounts.mean[:, recurrent[~self._terminal]].any()
            smaller = self._may_evaluate and (recurrent > self._terminal).any() and process.ending_in(recurrent)
        else:
            self._may_evaluate, start = not label.max(), recurrent * (process.start.sum() / recurrent.sum())
            smaller = self._may_evaluate and not recurrent.all() and process._replace(start=start).within(recurrent)
        return _Valuation(smaller, self._options, self._budget) if smaller else self

    def evaluate(self) -> None:
        """One evaluator serves them all, with one preconditioner."""
        if not (self._may_evaluate and (unsettled := self.unsettled)):
            return
        leaks = self._options.average and not self._terminal.any()
        evaluator = Evaluator(self._discount - LEAK * leaks, self._budget, self._terminal).for_one_slow_chain(
            self._chain
        )
        if self._is_total and self._steps == inf:
            self._steps = self._steps_from(self._corrected(evaluator, len(self.found), 0.5))
        for measure in unsettled if not self._is_total or self._steps < inf else ():
            target = self._target(self._tolerance(measure), self._steps)
            self._keep(measure, self._certified(self._corrected(evaluator, measure, target)))

    def solve(self, measure: int, model: Model | None) -> None:
        options = PlanOptions(discount=self._options.discount, average=self._options.average)
        operator = SparseOperator(self._dynamics(measure), self._discount)
        values = self._values[measure] if self._discount < 1 else np.zeros(operator.n_states)
        task = Task(operator, values, options, self._budget.aside(lambda _: AIM * self._tolerance(measure)), model)
        try:
            self._keep(measure, from_start(CRITERIA[options.criterion].solve(task, AUTO), self._process.start))
        except Unresolved:
            pass
        except InvalidInput:  # the total has no limit
            self.found[measure] = MeasureValue(nan, 0.0)

    def _keep(self, measure: int, found: MeasureValue) -> None:
        self.found[measure] = min(self.found[measure], found, key=lambda each: each.error_bound)

    def _tolerance(self, measure: int) -> float:
        """Half of it for a value that may be 0, so that there is room to give it as that."""
        found = self.found[measure]
        least = abs(found.value) - found.error_bound
        return self._budget.tolerance(max(0.0, least)) / (2 if found.value and least <= 0 else 1)

    def _target(self, tolerance: float, steps: float) -> float:
        """The span of a residual that is small enough."""
        if self._is_total:
            return AIM * tolerance / max(steps, 1)
        return 2 * AIM * tolerance * (1 - self._discount or 1)

    def _dynamics(self, measure: int) -> Dynamics:
        dynamics, amounts, _ = self._process
        if measure == len(amounts.mean):
            return dynamics.with_reward(np.ones(len(dynamics.row)))
        return amounts.as_reward(dynamics, measure)

    def _backup(self, measure: int) -> Backup:
        dynamics, chain, acts = self._dynamics(measure), self._chain, ~self._terminal
        side_by_side = acts.nonzero()[0].astype(np.uint32), chain.first, chain.successor, chain.probability
        rows = Dynamics(dynamics.first_pair, dynamics.reward, *side_by_side, dynamics.rounding, dynamics.slack, False)
        return compiled_backup(rows, self._discount, self._values[measure])

    def _corrected(self, evaluator: Evaluator, measure: int, target: float) -> Backup:
        backup = self._backup(measure)
        for _ in range(MOST_CORRECTIONS):
            if not backup.span > max(target, backup.noise) or self._budget.interrupted():
                break
            residual = centred(backup.after - backup.before)
            correction = evaluator(self._chain._replace(reward=residual), residual, max(target, backup.noise) / 2)
            if np.isfinite(values := centred(backup.before + centred(correction.values))).all():
                self._values[measure] = values
            backup = self._backup(measure)
        return backup

    def _steps_from(self, backup: Backup) -> float:
        """At least the expected steps from the start: any w with w − Pw ≥ 1 is that."""
        fall = 1 - backup.highest_change - backup.noise
        return float((self._process.start * backup.before).sum()) / fall * (1 + 1e-9) if fall > 0.1 else inf

    def _certified(self, backup: Backup) -> MeasureValue:
        if self._options.average:
            answer = certify_constant(backup, bool(self._terminal.any()))
        elif self._is_total:
            residual = max(backup.highest_change, -backup.lowest_change) + backup.noise
            answer = Answer(backup.before, backup.choice, residual * self._steps, inf, backup.size, backup.before)
        else:
            answer = certify(backup, self._discount, self._terminal.nonzero()[0])
        return from_start(answer, self._process.start) if answer.error_bound < inf else MeasureValue(0.0, inf)


def from_start(answer: Answer, start: Floats) -> MeasureValue:
    """NaN if the start mixes both infinities."""
    weighted = start[start > 0] * answer.values[: len(start)][start > 0]
    with np.errstate(invalid="ignore"):
        value = float(weighted.sum())
    if not isfinite(value):
        return MeasureValue(value, 0.0) if np.isinf(weighted).any() else MeasureValue(0.0, inf)
    return MeasureValue(value, answer.error_bound + 64 * EPSILON * (float(abs(weighted).sum()) + answer.error_bound))


@kernel(allocates=True)
def reachable(followed: Dynamics, start: Floats) -> Flags:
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
