"""The search of `auto`: inexact policy iteration, and what takes over where it fails."""

from collections.abc import Generator, Iterator
from math import inf, isqrt

import numpy as np

from markova.planning.budget import Budget
from markova.planning.linear.evaluation import Evaluator, centred
from markova.planning.operators.dynamics import NONE, ending_by_chance
from markova.planning.operators.interface import Backup, Operator
from markova.planning.solvers.multichain import evaluations
from markova.planning.solvers.policy_iteration import Enough, policy_iteration
from markova.planning.tuning import TUNING
from markova.types import Floats, Integers


def search(
    operator: Operator,
    budget: Budget,
    values: Floats,
    enough: Enough,
    proper: Integers | None = None,
    evaluate: Evaluator | None = None,
) -> Iterator[Backup]:
    """Backups of ever better values, until rounding allows no better. The last is the best.

    A policy that takes astronomically long to end has values that are noise, from which inexact policy iteration may
    never recover. Then it starts again after value iteration, and if that fails too, exact policy iteration follows.
    """
    evaluate = evaluate or Evaluator(operator.discount, budget, operator.terminal)

    def attempt(values: Floats) -> Iterator[Backup]:
        return _until_blown_up(policy_iteration(operator, evaluate, values, enough, proper))

    def has_failed(best: Backup) -> bool:
        """Values that are far too high can have a residual as small as their rounding, but not far below the first."""
        return not best.span <= min(TUNING.settled * best.noise, TUNING.real_progress * first.span)

    yield (first := next(backups := attempt(values)))
    best = yield from _with_best(backups, first)
    if first.span > TUNING.settled * first.noise and has_failed(best):
        swept = yield from _value_iteration(operator, first)
        best = yield from _with_best(attempt(centred(swept.after)), min(best, swept, key=_residual))
        if has_failed(best):
            best = yield from _with_best(_exact_policy_iteration(operator, budget, swept.choice), best)
    yield best


def exact_search(operator: Operator, budget: Budget) -> Iterator[Backup]:
    """Slower than `search`, but it never takes values that are too high for settled because some policy keeps them."""
    yield (first := operator(np.zeros(operator.n_states)))
    swept = yield from _value_iteration(operator, first)
    yield from _exact_policy_iteration(operator, budget, swept.choice)


def _residual(backup: Backup) -> float:
    return backup.span + backup.noise


def _with_best(backups: Iterator[Backup], best: Backup) -> Generator[Backup, None, Backup]:
    for backup in backups:
        yield backup
        best = min(backup, best, key=_residual) if _residual(backup) < inf else best
    return best


def _until_blown_up(backups: Iterator[Backup]) -> Iterator[Backup]:
    least, left = inf, inf
    for backup in backups:
        yield backup
        if backup.span < least:
            least, left = backup.span, inf
        elif not backup.span <= TUNING.blow_up * least:
            left = min(left, TUNING.blow_up_grace)
        if not (left := left - 1):
            return


def _value_iteration(operator: Operator, first: Backup) -> Generator[Backup, None, Backup]:
    """Sweeps for about as long as values take to cross a grid, after which the greedy policy ends soon."""
    backup = first
    for _ in range(TUNING.sweeps_to_a_side * (10 + isqrt(operator.n_states))):
        yield (backup := operator(centred(backup.after)))
        if backup.span <= TUNING.real_progress * first.span / 10:
            break
    return backup


def _exact_policy_iteration(operator: Operator, budget: Budget, choice: Integers) -> Iterator[Backup]:
    if (rows := operator.rows) is None:
        return
    if operator.discount < 1:
        rows, choice = ending_by_chance(rows, 1 - operator.discount), np.append(choice, NONE)
    for found in evaluations(rows, choice, budget):
        yield operator(centred(found.bias[: operator.n_states]))
