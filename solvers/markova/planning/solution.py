"""What the planner answers. Values are in the caller's terms: costs, if the model has costs. NaN stands for null."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from markova.types import Floats, Integers

CriterionName = Literal["discounted", "finite_horizon", "total", "average"]
LinearSolver = Literal["sweeps", "bicgstab", "preconditioned_bicgstab", "lu", "elimination"]
Status = Literal["converged", "budget_reached", "precision_limit"]
# Each is an array of labels or, where states have variables, `Records` with a column for each variable.
States = Annotated[Any, "Labels or Records"]
Taken = Annotated[Any, "Labels or Records, of actions"]
Actions = Annotated[Any, "Labels or Records, with None"]
ValuesByStage = Annotated[Floats, "[stage][state]"]
ActionsByStage = Annotated[Any, "[stage][state]"]
OneOrByStage = Annotated[Any, "A number, or Floats with one for each stage"]
Rule = dict[str, Any]


@dataclass
class Trace:
    """The run's progress, thinned evenly if it is long. The last row is the answer's."""

    iteration: list[int]
    error_bound: list[float]
    seconds: list[float]
    linear_solver: list[LinearSolver | None]
    """The last that evaluated a policy for this iteration, if any did."""


@dataclass
class QValues:
    """One row for each state and available action."""

    state: States
    action: Taken
    value: Floats
    """Null where it is undefined: both infinities can follow, or a state in which the policy is null."""


@dataclass
class Iterates:
    """A named method's raw lists after each iteration."""

    values: list[Floats]
    policy: list[Actions] | None
    q_values: list[Floats] | None
    """From methods on Q, in the order of the result's `q_values`."""
    bias: list[Floats] | None = None
    """From policy iteration under the average criterion, where `values` are gains."""
    truncated: bool = False
    """The later iterations were left out, to keep the result small."""


@dataclass
class MeasureValue:
    """A measure under the result's policy and criterion, from `start`, or else from every non-terminal state alike."""

    value: float
    error_bound: float
    by_stage: Floats | None = None
    """With a horizon, each stage's expected amount, undiscounted."""


@dataclass
class PolicyProbabilities:
    """A randomised policy: a row for each action that has a positive chance, in order of stage, state and action."""

    state: States
    action: Taken
    probability: Floats
    stage: Integers | None = None
    """With a horizon, the decision, counted from 0."""


@dataclass
class ConstraintValue:
    """How the result's policy stands to one constraint. With `each_stage`, each figure is a list."""

    measure: str
    value: OneOrByStage
    shadow_price: OneOrByStage
    """What loosening the limit would gain for each unit. At a kink, it lies between the two slopes."""


@dataclass
class Solution:
    status: Status
    """`converged` only when `error_bound` is within `tolerance`, and any `bias` and `occupancy` pass their checks."""
    criterion: CriterionName
    method: str
    states: States
    """Ascending where all are integers, else in order of first appearance. Other lists follow this order. Where states
    have variables there is a column for each, and the first changes slowest."""
    values: Floats
    """With a horizon, those of the first decision. Null where an evaluated policy can reach a null action."""
    tolerance: float
    error_bound: float
    """No finite value is further than this from the exact one, whatever the status."""
    iterations: int
    trace: Trace
    state_count: int | None = None
    """Where states have variables, how many the model has."""
    policy: Actions | None = None
    """The action in each state, or null in a terminal one."""
    policy_probabilities: PolicyProbabilities | None = None
    """Under `constraints`, in place of `policy` and `policy_by_stage`. Every non-terminal state has rows."""
    policy_loss_bound: float | None = None
    """In no state does the policy lose more than this against the optimum."""
    start_value: float | None = None
    """Present when the model has a `start`. Null if that mixes both infinities."""
    nominal_start_value: float | None = None
    """With `uncertainty`, the same policy's `start_value` under the probabilities as given. Without a `start`, both
    are from every non-terminal state alike. Null if the run stopped before this was known."""
    measures: dict[str, MeasureValue] | None = None
    """Present when the model has measures."""
    constraints: list[ConstraintValue] | None = None
    """One for each of the request's `constraints`, in order."""
    bias: Floats | None = None
    """Present under the average criterion."""
    values_by_stage: ValuesByStage | None = None
    """With a horizon, one list for each decision."""
    policy_by_stage: ActionsByStage | None = None
    """With a horizon, one list for each decision."""
    rule: Rule | None = None
    """From a template, where the policy follows a simple rule."""
    rule_by_stage: list[Rule | None] | None = None
    """From a template, with a horizon: each decision's rule, or null. Left out if time ran out."""
    warnings: list[str] | None = None
    """From a template, where a bound that was left at its default shapes the policy, and wherever lists by state
    were left out."""
    q_values: QValues | None = None
    iterates: Iterates | None = None
    action_gaps: Floats | None = None
    """How much worse each state's next best action is. It is infinite where there is no other."""
    occupancy: Floats | None = None
    """The long-run share of time in each state under the policy, from `start` and again after every ending."""
