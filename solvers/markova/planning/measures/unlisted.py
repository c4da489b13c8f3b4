"""A measure of a policy whose transitions are not listed."""

from markova.planning.budget import Budget
from markova.planning.certificates.average import certify_constant
from markova.planning.criteria import CRITERIA
from markova.planning.measures.stationary import AIM, from_start, zeroed
from markova.planning.methods import AUTO
from markova.planning.methods.method import Task
from markova.planning.operators.interface import Operator
from markova.planning.options import PlanOptions
from markova.planning.solution import MeasureValue
from markova.planning.solvers.relative import relative_backups
from markova.types import Floats


def by_operator(operator: Operator, start: Floats, options: PlanOptions, budget: Budget) -> MeasureValue:
    """The operator is the policy's, with the measure as its reward. Where gains differ, the bound stays wide."""
    aside, values = budget.aside(lambda size: AIM * budget.tolerance(size)), 0 * start
    if options.average:
        backups = relative_backups(operator, aside, values, lambda _: aside.tolerance(0.0))
        answers = (certify_constant(backup, bool(operator.terminal.any())) for backup in backups)
        best = aside.follow(answer._replace(unverified=False) for answer in answers)
    else:
        best = CRITERIA["discounted"].solve(Task(operator, values, PlanOptions(discount=options.discount), aside), AUTO)
    return zeroed(from_start(best, start), budget)
