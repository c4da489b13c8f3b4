"""Works out what each of a table's columns stands for, and refuses columns that do not go together."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from markova.errors import Faults, InvalidModel, quote, quote_some
from markova.model.layouts import AMOUNTS, INTERVAL, STEP_AMOUNTS, TIMED_AMOUNTS, TRANSITION_COLUMNS, WEIGHTS

MOST_MEASURES = 100
# Columns with a meaning of their own that can be measures as well
_MEASURABLE = {
    "measures": ("reward", "cost", "event_reward", "event_cost", "duration"),
    "measure_rates": ("reward_rate", "cost_rate"),
}


class Roles(NamedTuple):
    weight: str  # one of `WEIGHTS`
    objective: str  # "reward" or "cost"

    @property
    def amount(self) -> str:
        """The column of what an outcome pays."""
        return f"event_{self.objective}" if self.weight == "rate" else self.objective


def check_measures(measures: Sequence[str], measure_rates: Sequence[str]) -> None:
    faults, times = Faults(InvalidModel), Counter([*measures, *measure_rates])
    for field, names in (("measures", measures), ("measure_rates", measure_rates)):
        if isinstance(names, str) or len(names) > MOST_MEASURES:
            faults.add((field,), f"Give a list of up to {MOST_MEASURES} columns.")
            continue
        for at, name in enumerate(names):
            if not isinstance(name, str) or not name.strip() or len(name) > 100:
                faults.add((field, at), "A measure's name is a text of 1 to 100 characters.")
            elif name in TRANSITION_COLUMNS and name not in _MEASURABLE[field]:
                faults.add((field, at), f"The column {quote(name)} has a meaning of its own. Use another name.")
            elif times.pop(name, 1) > 1:
                faults.add((field, at), f"The measure {quote(name)} is listed twice. List it once.")
    faults.raise_any()


def roles_of(
    names: Collection[str],
    measures: Sequence[str],
    measure_rates: Sequence[str],
    formulas: Collection[str],
    is_matrix: bool,
) -> Roles:
    """`formulas` names the amounts that the caller gave as formulas, in place of columns."""
    faults = Faults(InvalidModel)

    def refuse(detail: str) -> None:
        faults.add(("transitions",), detail)

    for field, listed in (("measures", measures), ("measure_rates", measure_rates)):
        for at, name in enumerate(listed):
            if name not in names:
                faults.add((field, at), f"There is no column {quote(name)}. The columns are {quote_some(names, 20)}.")
    amounts = [name for name in AMOUNTS if name in names]
    # A cost that is listed as a measure is only that, if something else gives the objective.
    if (unlisted := [name for name in amounts if name not in STEP_AMOUNTS or name not in measures]) or formulas:
        amounts = unlisted
    for name in formulas:
        if name in amounts:
            faults.add((name,), f"The table has a column '{name}' too. Give the column or the formula.")
    amounts = [name for name in AMOUNTS if name in amounts or name in formulas]

    weights = [name for name in WEIGHTS if name in names]
    if is_matrix:
        for name in (*weights, *(name for name in INTERVAL if name in names)):
            refuse(f"The states' columns give the probabilities. Leave out the column '{name}'.")
    elif len(weights) > 1:
        refuse(f"The columns {quote_some(weights)} each say how likely an outcome is. Keep one.")
    elif any(name in names for name in INTERVAL) and not (weights and all(name in names for name in INTERVAL)):
        refuse("Intervals need the columns 'probability_low' and 'probability_high', and 'probability' or 'count'.")
    faults.raise_any()

    if "rate" in weights:
        for name in (name for name in STEP_AMOUNTS if name in amounts):
            refuse(
                f"Beside 'rate', a '{name}' is ambiguous. Call it '{name}_rate' if it is paid for each unit of time, "
                f"or 'event_{name}' if it is paid each time that the event happens."
            )
        for name in (name for name in ("duration", *INTERVAL) if name in names):
            refuse(f"With 'rate', the rates give the times and the probabilities. Leave out the column '{name}'.")
    else:
        advice = "applies only to a table with the column 'rate'. Give what is paid for each step"
        for name in (name for name in TIMED_AMOUNTS if name in amounts):
            refuse(f"'{name}' {advice} as '{_objective(name)}'.")
        if measure_rates:
            faults.add(("measure_rates",), f"This {advice} in measures.")
    faults.raise_any()

    objectives = set(map(_objective, amounts))
    if not objectives:
        wanted = (
            "'cost_rate', 'event_cost', 'reward_rate' or 'event_reward'" if "rate" in weights else "'reward' or 'cost'"
        )
        refuse(f"The transitions need the column {wanted}. The columns are {quote_some(names)}.")
    elif len(objectives) > 1 and "rate" in weights:
        refuse(f"{quote_some(amounts)} mix rewards and costs. Give one kind: a reward is a negative cost.")
    elif len(objectives) > 1:
        refuse("Give either a 'reward' or a 'cost' on every row, and not both. The other can be listed in measures.")
    faults.raise_any()
    return Roles(weights[0] if weights else "probability", objectives.pop())


def _objective(amount: str) -> str:
    return "cost" if "cost" in amount else "reward"
