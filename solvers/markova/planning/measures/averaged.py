"""Measures that are means over the periods, such as a fill rate, where the others are sums."""

from math import inf

from markova.model import Model
from markova.planning.options import PlanOptions
from markova.planning.solution import Solution


class Averaging:
    """A model that never ends, with some measures whose sum is divided by the discounted number of periods."""

    averaged: tuple[str, ...]


def periods(discount: float, horizon: float | None) -> float:
    """Their discounted number."""
    return (horizon or inf) if discount == 1 else (1 - discount ** (horizon or inf)) / (1 - discount)


def with_means(model: object, options: PlanOptions, solution: Solution) -> Solution:
    """A total has no end of periods, and so no such measure. The reduction of a timed model has taken its means."""
    is_timed = isinstance(model, Model) and model.is_timed
    if isinstance(model, Averaging) and solution.measures and not (options.average or is_timed):
        count = periods(options.discount_factor, options.horizon)
        for name in model.averaged:
            measure = solution.measures[name]
            measure.value, measure.error_bound = measure.value / count, measure.error_bound / count
            if count == inf:
                del solution.measures[name]
    return solution
