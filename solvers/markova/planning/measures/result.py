"""Measures as a solution holds them."""

from math import isfinite, isnan

from markova.errors import quote
from markova.planning.budget import Budget
from markova.planning.solution import MeasureValue, Solution


def attach(solution: Solution, measures: dict[str, MeasureValue], budget: Budget) -> None:
    """Also lowers the status if a bound is too wide. A default tolerance grows for a large measure that needs it."""
    solution.measures = measures
    for name, measure in measures.items():
        if isnan(measure.value):
            warning = f"The measure {quote(name)} has no total, since its gains and losses both go on for ever."
            solution.warnings = [*(solution.warnings or ()), f"{warning} Use a discount below 1, or average: true."]
        if measure.error_bound <= solution.tolerance:
            continue
        if isfinite(measure.value) and measure.error_bound <= (wider := budget.tolerance(abs(measure.value))):
            solution.tolerance = wider
        elif solution.status == "converged":
            solution.status = "budget_reached" if budget.interrupted() else "precision_limit"
