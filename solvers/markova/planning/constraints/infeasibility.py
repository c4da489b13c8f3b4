"""Says how near a policy can come to limits that none meets."""

import numpy as np

from markova.errors import Fault, Infeasible, quote
from markova.planning.constraints.problem import Problem
from markova.planning.operators.dynamics import NONE
from markova.types import Floats


def infeasible(problem: Problem, missed: Floats, *, is_nearest: bool, best: float | None = None) -> Infeasible:
    """`missed` is by how much the nearest mixture misses each limit. No policy within them is worth over `best`."""
    limits, model = problem.limits, problem.model
    subject = "No policy"
    if best is not None:
        worth = f"cost is below {-best:.3g}" if model.minimise else f"reward is above {best:.3g}"
        subject = f"No policy whose total {worth}"
    meets = "meets this limit" if len(limits.most) == 1 else "meets all the limits together"
    nearest = "The nearest" if is_nearest else "The nearest that was found"

    def fault(at: int) -> Fault:
        constraint, own = problem.constraints[at], np.where(limits.constraint == at, missed, 0)
        worst, others = own.argmax(), np.count_nonzero(own) - 1
        limit, reached = (limits.signed(usage)[worst] for usage in (limits.most, limits.most + own))
        where = "" if limits.stage[worst] == NONE else f" in stage {limits.stage[worst]}"
        has, asked = f"{quote(constraint.measure)} at {reached:.10g}{where}", f"{constraint.side} is {limit:.10g}"
        more = f", and misses in {others:,} more of the stages." if others else "."
        return Fault(
            ("constraints", at, constraint.side), f"{subject} {meets}. {nearest} has {has}, where {asked}{more}"
        )

    error = Infeasible(*map(fault, np.unique(limits.constraint[missed > 0]).tolist()))
    error.missed = missed
    return error
