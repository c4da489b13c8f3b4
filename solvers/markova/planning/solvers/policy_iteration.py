"""Inexact policy iteration."""

from collections.abc import Callable, Iterator
from math import inf
from typing import cast

import numpy as np

from markova.planning.linear.direct import iterate_exactly
from markova.planning.linear.evaluation import Evaluation, Evaluator, centred
from markova.planning.linear.order import flow_order, stranded
from markova.planning.operators.chain import Chain
from markova.planning.operators.interface import Backup, Operator
from markova.planning.solvers.gauss_seidel import improve_in_order
from markova.planning.solvers.stall import Stall
from markova.planning.tuning import TUNING
from markova.types import Floats, Indices, Integers

# The span of a residual that the caller needs, given the latest backup
Enough = Callable[[Backup], float]


def policy_iteration(
    operator: Operator, evaluate: Evaluator, values: Floats, enough: Enough, proper: Integers | None = None
) -> Iterator[Backup]:
    """Backups between ever closer evaluations of the greedy policy, until the residual stalls.

    With no discount, a policy that never ends has no values. Give a `proper` one, which ends, if there are such
    policies: it is followed wherever an improvement would loop.
    """
    discount, rows = operator.discount, operator.rows
    stalled, improve = Stall(TUNING.longest_idle), _GaussSeidel(operator)
    share, last_span, policy, last = TUNING.residual_share, inf, proper, Evaluation(values, True, 0, None)
    has_choices = rows is None or len(rows.row) > rows.n_states
    partial_left = TUNING.partial_evaluations if has_choices and evaluate.discount < 1 else 0
    if rows is not None and rows.n_states <= TUNING.dense_states and evaluate.discount < 1:
        yield (backup := operator(values))
        values = centred(iterate_exactly(rows, evaluate.discount, backup.choice))
    while True:
        yield (backup := operator(values))
        values, choice = backup.after, backup.choice
        changed = float(has_choices) if policy is None else np.count_nonzero(choice != policy) / len(choice)
        lifetime = TUNING.blow_up if discount == 1 else 1 / (1 - discount)
        if stalled(backup.span, backup.noise, lifetime if changed or not last.is_complete else inf):
            return
        improve.record(last, is_slow=bool(changed) and last.is_complete and backup.span > last_span / 2)
        if changed:
            values, choice = improve(backup, policy)
        followed = operator.policy(choice)
        if proper is not None and isinstance(followed, Chain) and (looping := stranded(followed)).any():
            followed = operator.policy(choice := np.where(looping, proper if policy is None else policy, choice))

        # Rough values can make policies cycle, so each setback moves this towards exact policy iteration.
        share *= 1 if backup.span < last_span else TUNING.share_after_setback
        last_span, policy = backup.span, choice
        target = max(
            min(share, changed if last.is_complete else 1) * backup.span, enough(backup) / 2, backup.noise / 32
        )
        last = evaluate(followed, values, target, may_stop=partial_left > 0)
        values, partial_left = centred(last.values), partial_left - (not last.is_complete)


class _GaussSeidel:
    """A backup moves values one step, and a sweep all the way. Sweeps may take as long as the evaluations have."""

    def __init__(self, operator: Operator) -> None:
        self._operator, self._work, self._slow = operator, 0, 0
        self._order: Indices | None = None

    def record(self, evaluation: Evaluation, is_slow: bool) -> None:
        self._work, self._slow = self._work + evaluation.work, self._slow + 1 if is_slow else 0
        self._order = self._order if evaluation.order is None else evaluation.order

    def __call__(self, backup: Backup, policy: Integers | None) -> tuple[Floats, Integers]:
        """The backup's values and choice, improved if a sweep is due."""
        operator, is_slow = self._operator, self._slow >= TUNING.slow_improvements
        if operator.rows is None or not (is_slow or self._work >= 2 * operator.size):
            return backup.after, backup.choice
        if is_slow and self._order is None and operator.n_states > TUNING.dense_states:
            self._order = flow_order(cast(Chain, operator.policy(backup.choice)), backup.after)
        if self._order is None:
            return backup.after, backup.choice
        self._work, values, choice = 0, backup.after.copy(), backup.choice.copy()
        gain = 0.0 if operator.terminal.any() else operator.discount * _usual_change(backup, policy)
        for order in (self._order[::-1].copy(), self._order):
            improve_in_order(operator.rows, operator.discount, gain, order, values, choice)
        return values, choice


def _usual_change(backup: Backup, policy: Integers | None) -> float:
    """The change Tv − v where the policy has not improved, which is due to the common part that v lacks."""
    kept = backup.choice == policy
    return float((backup.after - backup.before).mean(where=kept)) if kept.any() else backup.lowest_change
