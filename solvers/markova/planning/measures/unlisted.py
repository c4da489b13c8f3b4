"""A measure of a policy whose transitions are not listed."""

from markova.planning.budget import Budget
from markova.planning.criteria import CRITERIA
from markova.planning.criteria.constant_gain import gain_alone
from markova.planning.measures.stationary import AIM, from_start, zeroed
from markova.planning.methods import AUTO
from markova.planning.methods.method import Task
from markova.planning.operators.interface import Operator
from markova.planning.options import PlanOptions
from markova.planning.solution import MeasureValue
from markova.types import Floats


def by_operator(operator: Operator, start: Floats, options: PlanOptions, budget: Budget) -> MeasureValue:
    """The operator is the policy's, with the measure as its reward. Where gains differ, the bound stays wide."""
    aside, values = budget.aside(lambda size: AIM * budget.tolerance(size)), 0 * start
    if options.average:
        best = gain_alone(operator, aside, values)
    else:
        best = CRITERIA["discounted"].solve(Task(operator, values, PlanOptions(discount=options.discount), aside), AUTO)
    return zeroed(from_start(best, start), budget)
