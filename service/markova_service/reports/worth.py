"""What a policy is worth, and in what unit."""

from typing import NamedTuple

import numpy as np

from markova import LearnResult, Model, Solution
from markova.declared import Declared
from markova_service.reports.report_data import Figure
from markova_service.reports.wording import bound, counted, number


class Criterion(NamedTuple):
    """How a model's amounts add up."""

    has_costs: bool
    discount: float | None = None
    horizon: int | None = None
    average: bool = False
    is_timed: bool = False

    @property
    def noun(self) -> str:
        return "cost" if self.has_costs else "reward"

    @property
    def name(self) -> str:
        return f"{'Average' if self.average else 'Expected'} {self.noun}"

    @property
    def period(self) -> str:
        return "unit of time" if self.is_timed else "period"

    @property
    def unit(self) -> str:
        if self.average:
            return f"per {self.period}, in the long run"
        span = f"in total over {counted(self.horizon, 'period')}" if self.horizon else "in total"
        if self.discount is None or self.discount == 1:
            return span if self.horizon else "in total until the end, undiscounted"
        return f"{span}, discounted by {number(self.discount, 12)} per {self.period}"


def of_solution(solution: Solution, criterion: Criterion, model: Model | Declared, is_worst_case: bool) -> list[Figure]:
    values = solution.values[~model.terminal] if not model.terminal.all() else solution.values
    known, value, notes = values[~np.isnan(values)], solution.start_value, []
    if model.start is None and len(known):
        low, high = float(known.min()), float(known.max())
        with np.errstate(invalid="ignore"):
            value = float(known.mean()) if value is None else value
        if number(low) != number(high):
            where = "all starting states" if len(known) == len(values) else "the starting states that have a value"
            notes.append(f"The mean over {where}, which range from {number(low)} to {number(high)}.")
    elif not criterion.average:
        notes.append("From the start.")
    if value is None:
        return []
    if np.isinf(value):
        notes.append("It has no limit, since the process can go on for ever.")
    elif solution.status != "converged" or solution.error_bound > 1e-4 * abs(value) > 0:
        notes.append(error_note(solution.error_bound))
    name = f"{criterion.name} in the worst case" if is_worst_case else criterion.name
    notes += ["The probabilities are taken to be as bad as the uncertainty allows."] * is_worst_case
    figures = [Figure(name=name, value=value, unit=criterion.unit, note=" ".join(notes))]
    if (nominal := solution.nominal_start_value) is not None and not np.isnan(nominal):
        note = "The same policy, if the probabilities are as given. Shares of time and measures assume so too."
        figures.append(Figure(name=f"{criterion.name} as estimated", value=nominal, unit=criterion.unit, note=note))
    return figures


def error_note(error_bound: float) -> str:
    return f"It may be off by up to {bound(error_bound)}." if np.isfinite(error_bound) else "It may be far off."


def of_learner(result: LearnResult, criterion: Criterion) -> list[Figure]:
    """What was checked comes before what the learner believes."""
    exact, tested, runs, figures = result.exact, result.performance, result.runs, []
    if exact and not np.isnan(exact.start_value):
        note = f"From the start, worked out exactly{' for the first run' * bool(runs)}."
        note += " It has no limit, since the policy can go on for ever." * bool(np.isinf(exact.start_value))
        figures.append(Figure(name=criterion.name, value=exact.start_value, unit=criterion.unit, note=note))
    if exact and not np.isnan(exact.optimal_start_value):
        figures.append(Figure(name="Best possible", value=exact.optimal_start_value, unit="under the optimal policy"))
    if tested:
        several = runs and runs.performance is not None
        note = f"Over {counted(tested.episodes, 'test episode')}"
        note += " of each run." if several else f", with a standard error of {number(tested.std_error, 2)}."
        value = float(np.mean(runs.performance)) if runs and runs.performance is not None else tested.mean_return
        figures.append(
            Figure(name=f"Tested {criterion.noun}", value=value, unit="per episode, undiscounted", note=note)
        )
    if not np.isnan(estimate := float(np.mean(runs.start_value)) if runs else result.start_value):
        note = f"The mean of {len(runs.seed):,} runs." if runs else "From the start."
        figures.append(Figure(name="Learner's own estimate", value=estimate, unit=criterion.unit, note=note))
    return figures
