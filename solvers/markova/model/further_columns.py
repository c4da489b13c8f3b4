"""Checks the columns that give measures, time and the doubt about probabilities, and makes a model's fields of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from markova.errors import Faults, InvalidModel
from markova.model.groups import owners
from markova.model.layouts import INTERVAL
from markova.model.mdp import ImpossibleOutcomes
from markova.model.means import weighted_means
from markova.model.measures import Measure
from markova.model.unchecked import SUM_TOLERANCE, UncheckedModel, outcome_fault
from markova.types import Flags, Floats


def check(draft: UncheckedModel, faults: Faults) -> None:
    by_time = {name: cells for name, cells in draft.columns.items() if name.endswith("_rate")} | {**draft.measure_rates}
    for name, cells in {**draft.measures, **by_time}.items():
        _require(draft, name, cells, np.isfinite(cells), "a finite number", faults)
    for name, cells in by_time.items():
        same = cells == cells[draft.first_outcome[:-1]].repeat(np.diff(draft.first_outcome))
        wanted = "the same on all of their rows, since it is paid for each unit of time until any event"
        _require(draft, name, cells, same | np.isnan(cells), wanted, faults)
    if (duration := draft.columns.get("duration")) is not None:
        fits = ((duration > 0) & (duration < np.inf)) | (draft.probability == 0)
        _require(draft, "duration", duration, fits, "finite and above 0", faults)


def _require(draft: UncheckedModel, name: str, cells: Floats, fits: Any, wanted: str, faults: Faults) -> None:
    faults.add_where(~fits, lambda i: outcome_fault(draft, name, i, f"the {name} is {cells[i]}: it must be {wanted}"))


def staying(draft: UncheckedModel, stays: Flags) -> UncheckedModel:
    """Gives each of these pairs, whose rates are all 0, one outcome that changes nothing and pays nothing."""
    row = np.zeros(len(draft.next_state), bool)
    row[draft.first_outcome[:-1][stays]] = True
    next_state = draft.next_state.copy()
    next_state[row] = owners(draft.first_pair)[stays]
    return replace(
        draft,
        next_state=next_state,
        probability=np.where(row, 1.0, draft.probability),
        amount=np.where(row, 0.0, draft.amount),
        noise_std=None if draft.noise_std is None else np.where(row, 0.0, draft.noise_std),
        terminated=None if draft.terminated is None else draft.terminated & ~row,
        measures={name: np.where(row, 0.0, cells) for name, cells in draft.measures.items()},
    )


def with_intervals(draft: UncheckedModel) -> UncheckedModel:
    """Checks that each interval holds its probability, and widens one that misses it only by rounding.

    An end that is NaN was left empty, and is the probability itself.
    """
    if INTERVAL[0] not in draft.columns:
        return draft
    faults, chance, margin = Faults(InvalidModel), draft.probability, 2 * SUM_TOLERANCE
    low, high = (draft.columns[name] for name in INTERVAL)
    _require(draft, INTERVAL[0], low, ~((low < 0) | (low > chance + margin)), "from 0 to the probability", faults)
    _require(draft, INTERVAL[1], high, ~((high > 1) | (high < chance - margin)), "from the probability to 1", faults)
    faults.raise_any()
    ends = dict(zip(INTERVAL, (np.fmin(low, chance), np.fmax(high, chance)), strict=True))
    return replace(draft, columns={**draft.columns, **ends})


def impossible_outcomes(draft: UncheckedModel) -> ImpossibleOutcomes | None:
    """The rows of probability 0. A zero that a sparse matrix happens to store is no row."""
    if draft.amount_per_pair or draft.weight == "rate":
        return None
    rows = (draft.probability == 0).nonzero()[0]
    reward = 0.0 - draft.amount[rows] if draft.minimise else draft.amount[rows]
    return ImpossibleOutcomes(
        pair=owners(draft.first_outcome)[rows],
        next_state=draft.next_state[rows],
        reward=reward if draft.infinite is None else np.where(draft.infinite[rows], -np.inf, reward),
        terminated=np.zeros(len(rows), bool) if draft.terminated is None else draft.terminated[rows],
        probability_high=draft.columns[INTERVAL[1]][rows] if INTERVAL[1] in draft.columns else np.zeros(len(rows)),
        measures={name: cells[rows] for name, cells in draft.measures.items()},
    )


def fields(draft: UncheckedModel) -> dict[str, Any]:
    """The fields of `Model` for a checked draft whose outcomes are all possible."""
    first, found, measures = draft.first_outcome, dict[str, Any](draft.columns), {}
    for name, cells in draft.measures.items():
        mean, slack = weighted_means(first, draft.probability, cells)
        measures[name] = Measure(mean, cells, slack)
    for name, cells in draft.measure_rates.items():
        measures[name] = Measure(np.zeros(len(draft.action)), rate=cells[first[:-1]])
    if draft.weight == "rate":
        paid = found.pop("cost_rate" if draft.minimise else "reward_rate")[first[:-1]]
        found["reward_rate"] = 0.0 - paid if draft.minimise else paid
    return found | {"measures": measures}
