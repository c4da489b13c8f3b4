"""Inexact policy iteration."""

from collections.abc import Callable, Iterator
from math import inf

from markova.planning.backup import Backup, Step
from markova.planning.dynamics import Dynamics
from markova.planning.search.chain import chain_of
from markova.planning.search.evaluation import Evaluator, centred
from markova.types import Floats


def search(
    dynamics: Dynamics,
    discount: float,
    values: Floats,
    enough: Callable[[Step], float],
    interrupted: Callable[[], bool],
) -> Iterator[Step]:
    """Backups of ever better values, without end. `enough` gives the residual span that would satisfy the caller."""
    backup, evaluate = Backup(dynamics, discount), Evaluator(discount, interrupted)
    target = inf
    while True:
        step = backup(values)
        yield step
        # The target always falls, so at worst this becomes exact policy iteration, which ends.
        target = min(0.03 * step.span, 0.8 * target)
        chain = chain_of(dynamics, step.choice)
        values = centred(evaluate(chain, step.after, max(target, enough(step) / 2, step.noise / 8)))
