"""Measures that are means over the periods, such as a fill rate, where the others are sums."""

from math import inf

from markova.model import Model
from markova.planning.options import PlanOptions
from markova.planning.reductions.time import discounted_time
from markova.planning.solution import Solution


class Averaging:
    """A model that never ends, with some measures whose sum is divided by the discounted number of periods."""

    averaged: tuple[str, ...]


def periods(discount: float, horizon: float | None) -> float:
    """Their discounted number."""
    return (horizon or inf) if discount == 1 else (1 - discount ** (horizon or inf)) / (1 - discount)


def with_means(model: object, options: PlanOptions, solution: Solution) -> Solution:
    """A total has no end of periods, and so no such measure."""
    if isinstance(model, Averaging) and solution.measures and not options.average:
        count = periods(options.discount_factor, options.horizon)
        if isinstance(model, Model) and model.is_timed:
            count = discounted_time(options.discount_factor)
        for name in model.averaged:
            measure = solution.measures[name]
            if 0 < count < inf:
                measure.value, measure.error_bound = measure.value / count, measure.error_bound / count
            else:
                del solution.measures[name]
        solution.measures = solution.measures or None
    return solution
