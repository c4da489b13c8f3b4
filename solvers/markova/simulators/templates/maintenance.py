"""When to repair or replace a machine that wears out."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from markova.model.validation import sums_to_one
from markova.planning.solution import Rule
from markova.simulators.catalogue import Probability
from markova.simulators.outcomes import Outcome
from markova.simulators.templates.template import Money, Template, TemplateParameters, bands
from markova.types import Labels

ACTIONS = ("run", "repair", "replace")


class Maintenance(TemplateParameters):
    """Run, repair or replace a machine. A state is its condition or age, from 0 for a new one."""

    name = "maintenance"

    operating_costs: list[Money] = Field(default=[0, 10, 25, 50, 100], min_length=1, max_length=20_000, fail_fast=True)
    """The cost of a period in each condition, from new to worst. Their number is the number of conditions."""
    wear: list[Probability] = Field(default=[0.7, 0.3], min_length=1, max_length=100, fail_fast=True)
    """The probability of getting worse by 0, 1, 2… conditions in a period, down to the worst. Age is [0, 1]."""
    replacement_cost: Money = 200
    """The cost of a new machine, which runs in the same period."""
    failure_probabilities: list[Probability] | None = Field(default=None, max_length=20_000, fail_fast=True)
    """The probability of breaking down during a period, in each condition. The machine is then replaced."""
    failure_cost: Money = 0
    """What a breakdown costs on top of the replacement."""
    repair_cost: Money | None = None
    """Without it, there are no repairs."""
    repair_gain: int = Field(default=1, ge=1, le=20_000)
    """By how many conditions a repair improves the machine, up to new. It runs in the same period."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not sums_to_one(sum(self.wear)):
            raise ValueError(f"The probabilities in wear sum to {sum(self.wear):.10g}, not 1.")
        if self.failure_probabilities is None and self.failure_cost:
            raise ValueError("failure_cost needs failure_probabilities.")
        if self.failure_probabilities is not None and len(self.failure_probabilities) != len(self.operating_costs):
            raise ValueError(f"Give {len(self.operating_costs)} failure_probabilities, one for each operating cost.")
        if self.repair_cost is None and self.repair_gain != 1:
            raise ValueError("repair_gain needs a repair_cost.")
        return self

    def model(self) -> Template:
        operating, wear = np.array(self.operating_costs), np.array(self.wear) / sum(self.wear)
        failure = np.array(self.failure_probabilities or np.zeros_like(operating))
        state, worst = np.arange(len(operating))[:, None], len(operating) - 1
        choices = [
            (state, 0.0),
            ((state - self.repair_gain).clip(0), self.repair_cost),
            (0 * state, self.replacement_cost),
        ]
        outcomes: list[Outcome] = []
        for action, (condition, price) in zip(ACTIONS, choices, strict=True):
            if price is not None:
                cost, fails = price + operating[condition], failure[condition]
                worn, work = (
                    (condition + np.arange(len(wear))).clip(max=worst),
                    (action == "repair", action == "replace"),
                )
                outcomes += [
                    (state, action, worn, (1 - fails) * wear, cost, 0.0, *map(float, work)),
                    (state, action, 0, fails, cost + self.failure_cost + self.replacement_cost, 1.0, *map(float, work)),
                ]
        return Template.of(self, *outcomes, amount="cost", measures=("breakdowns", "repairs", "replacements"), start=0)

    def rule(self, states: Labels, policy: Labels) -> Rule | None:
        runs = bands(states, policy)
        first = {action: condition for condition, action in runs}
        if [action for _, action in runs] != [action for action in ACTIONS if action in first]:
            return None
        steps = [f"{action} from condition {condition}" for condition, action in runs if action != "run"]
        text = f"{', and '.join(steps) or 'never repair or replace a machine that runs'}.".capitalize()
        thresholds = {"repair_from": first.get("repair"), "replace_from": first.get("replace")}
        return {"kind": "control_limit", **thresholds, "text": text}
