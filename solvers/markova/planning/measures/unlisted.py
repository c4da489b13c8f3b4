"""A measure of a policy whose transitions are not listed."""

from markova.planning.budget import Budget
from markova.planning.certificates.average import certify_constant
from markova.planning.criteria import CRITERIA
from markova.planning.measures.stationary import AIM, from_start
from markova.planning.methods import AUTO
from markova.planning.methods.method import Task
from markova.planning.operators.interface import Operator
from markova.planning.options import PlanOptions
from markova.planning.solution import MeasureValue
from markova.planning.solvers.relative import relative_backups
from markova.types import Floats


def by_operator(operator: Operator, start: Floats, options: PlanOptions, budget: Budget) -> MeasureValue:
    """The operator is the policy's, with the measure as its reward. Where gains differ, the bound stays wide."""
    tolerance = AIM * budget.tolerance(0.0)
    aside, values = budget.aside(lambda _: tolerance), 0 * start
    if options.average:
        backups = relative_backups(operator, aside, values, lambda _: tolerance)
        answers = (certify_constant(backup, bool(operator.terminal.any())) for backup in backups)
        return from_start(aside.follow(answer._replace(unverified=False) for answer in answers), start)
    task = Task(operator, values, PlanOptions(discount=options.discount), aside)
    return from_start(CRITERIA["discounted"].solve(task, AUTO), start)
