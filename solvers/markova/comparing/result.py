"""What a comparison answers. Values are in the caller's terms: costs, if the model has costs."""

from dataclasses import dataclass
from typing import Any, Literal

from markova.errors import InvalidInput
from markova.planning.solution import CriterionName, MeasureValue, Rule, Status

Settings = dict[str, Any]


@dataclass
class ComparisonRow:
    """One policy in one scenario."""

    scenario: Settings
    policy: str
    """`optimal`, or `baseline`, which is optimal for the model as given, or a name in `policies`."""
    status: Status | None = None
    """As of a solve. A row that was not reached in time has `budget_reached`, and no figures."""
    start_value: float | None = None
    """From `start`, or else from every non-terminal state alike."""
    error_bound: float | None = None
    loss: float | None = None
    """How much worse `start_value` is than the optimal one, within both rows' bounds. It is never negative."""
    suboptimal_state_count: int | None = None
    """The states in which its action is worse than the best by more than the tolerance, at any stage. A mix of actions
    counts by its mean. Absent with constraints, and unless both rows have converged."""
    measures: dict[str, MeasureValue] | None = None
    tuned: Settings | None = None
    """The best of the candidates in `tune`."""
    rule: Rule | None = None
    """Of a template's optimal policy, where that follows a simple rule."""
    nominal_start_value: float | None = None
    """With `uncertainty`, the value under the probabilities as given."""
    meets_constraints: bool | None = None
    """With `constraints`. A policy that does not has no `loss`."""
    problem: InvalidInput | None = None
    """In place of figures: why the policy cannot be followed, or the scenario cannot be solved."""


@dataclass
class Comparison:
    status: Status
    """`converged` only when every row without a `problem` has."""
    criterion: CriterionName
    objective: Literal["reward", "cost"]
    rows: list[ComparisonRow]
    """By scenario, with the last name in `scenarios` changing fastest. In each, `optimal` comes first."""
    warnings: list[str] | None = None
