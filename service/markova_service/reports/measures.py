"""What a report says of a solution's measures, and of the limits on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from markova import Solution
from markova.planning.constraint_options import Constraint
from markova.planning.measures.averaged import Averaging
from markova_service.reports.report_data import ByPeriod, Figure
from markova_service.reports.sampling import MOST_POINTS, period_axis, spread
from markova_service.reports.wording import number, short
from markova_service.reports.worth import Criterion, error_note

MOST_PLOTS = 12
_SHARES = ("fill_rate", "turned_away")  # of the templates


def figures(solution: Solution, criterion: Criterion, model: object) -> list[Figure]:
    listed = []
    for name, measure in (solution.measures or {}).items():
        is_exact = measure.error_bound <= solution.tolerance
        # What lies within its bound of 0 would show as noise.
        value = 0.0 if is_exact and abs(measure.value) <= measure.error_bound else measure.value
        listed.append(figure(name, value, criterion.unit, error_note(measure.error_bound) * (not is_exact), model))
    return listed


def figure(name: str, value: float, unit: str, note: str, model: object) -> Figure:
    return Figure(name=_written(name), value=shown(name, value, model), unit=_unit(name, unit, model), note=note)


def shown(name: str, value: float, model: object) -> float | str:
    if not _is_share(name, model):
        return value
    return "< 0.0001%" if 0 < value < 1e-6 else f"{number(100 * value, 4)}%"


def limits(solution: Solution, constraints: Sequence[Constraint], criterion: Criterion, model: object) -> list[Figure]:
    """A limit on each stage shows the period in which it costs most, or else that in which it is tightest."""
    listed = []
    for asked, met in zip(constraints, solution.constraints or (), strict=False):
        values, prices = np.atleast_1d(met.value), np.atleast_1d(met.shadow_price)
        limit = np.broadcast_to(np.array(asked.limit, float), values.shape)
        room = limit - values if asked.at_most is not None else values - limit
        is_priced = solution.status == "converged" and prices.max() > 0
        at = int(prices.argmax() if is_priced else room.argmin())
        note = "Loosening this limit would gain nothing." * (solution.status == "converged")
        if room[at] < -solution.tolerance:
            note = "This limit is not met."
        elif is_priced:
            per, size = ("percentage point", 0.01) if _is_share(asked.measure, model) else ("unit", 1)
            gain = f"{'save' if criterion.has_costs else 'gain'} {number(size * float(prices[at]), 4)}"
            note = f"Loosening it would {gain} for each {per}, over a small change."
        listed.append(each := figure(asked.measure, float(values[at]), criterion.unit, note, model))
        each.name += f": {asked.side.replace('_', ' ')} {number(shown(asked.measure, float(limit[at]), model))}"
        if asked.each_stage:
            each.unit = f"in period {at + 1:,}, where the limit {'costs most' if is_priced else 'is tightest'}"
    return listed


def by_period(solution: Solution, constraints: Sequence[Constraint]) -> list[ByPeriod]:
    """With a horizon. What is limited in each stage comes first."""

    def series(title: str, note: str, values: Any, limit: Any = None) -> ByPeriod:
        stages = spread(len(values), MOST_POINTS)
        limits = [] if limit is None else np.broadcast_to(limit, len(values))[stages].tolist()
        shown = np.asarray(values)[stages].tolist()
        return ByPeriod(title=title, note=note, periods=period_axis(stages), values=shown, limits=limits)

    listed, limited, expected = [], set(), "What is expected in each period, undiscounted."
    for asked, met in zip(constraints, solution.constraints or (), strict=False):
        if asked.each_stage:
            limited.add(asked.measure)
            name, price = _written(asked.measure), "What loosening one period's limit would gain, for each unit."
            listed.append(series(f"{name} by period", expected, met.value, asked.limit))
            listed.append(series(f"The shadow price of {name} by period", price, met.shadow_price))
    for name, measure in (solution.measures or {}).items():
        if measure.by_stage is not None and len(measure.by_stage) > 1 and name not in limited:
            listed.append(series(f"{_written(name)} by period", expected, measure.by_stage))
    return listed[:MOST_PLOTS]


def _is_share(name: str, model: object) -> bool:
    return isinstance(model, Averaging) and name in _SHARES


def _unit(name: str, usual: str, model: object) -> str:
    return "on average" if isinstance(model, Averaging) and name in model.averaged else usual


def _written(name: str) -> str:
    return short(name.replace("_", " "))
