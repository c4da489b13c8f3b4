"""Partial policy iteration for the opponent, between whose moves the plain solver does the work."""

from collections.abc import Iterator
from math import inf, isfinite

from markova.planning.budget import Budget
from markova.planning.linear.evaluation import centred
from markova.planning.methods.method import Task
from markova.planning.operators.interface import Backup
from markova.planning.operators.sparse import SparseOperator
from markova.planning.robust.operator import RobustOperator
from markova.planning.solvers.search import search
from markova.planning.solvers.stall import Stall
from markova.planning.tuning import TUNING
from markova.types import Floats


def backups(task: Task) -> Iterator[Backup]:
    """Each backup moves the opponent. The MDP that this leaves is then solved, ever more closely.

    Solved exactly, that is the iteration of Hoffman and Karp (1966), whose values fall to the robust ones. It is
    enough that the errors shrink geometrically (Ho, Petrik and Wiesemann, 2021). With a fixed number of sweeps, or
    with both sides moving at once, it could cycle.
    """
    operator, values, budget = task.operator, task.values, task.budget
    assert isinstance(operator, RobustOperator)
    stalled, target = Stall(TUNING.longest_idle), inf
    enough = (1 - operator.discount) * budget.tolerance(0.0)
    while True:
        yield (backup := operator(values))
        # The residual rises and falls while the opponent still gains, so only one near rounding counts as stalled.
        if stalled(backup.span, backup.noise, TUNING.settled / 10):
            return
        target = min(TUNING.residual_share * backup.span, TUNING.share_after_setback * target)
        plain = SparseOperator(operator.fixed(), operator.discount)
        values = _solved(
            plain, budget, centred(backup.after), max(target, min(enough, backup.span / 2), backup.noise / 32)
        )


def _solved(operator: SparseOperator, budget: Budget, values: Floats, target: float) -> Floats:
    """Values whose residual has a span of `target` or less, if rounding and time allow."""
    least = inf
    for backup in search(operator, budget, values, lambda _: target):
        if backup.span < least and isfinite(backup.after.sum()):
            least, values = backup.span, backup.after
        if least <= target or budget.interrupted():
            break
    return centred(values)
