"""What can be asked of the planner."""

from typing import Literal

from pydantic import Field

from markova.errors import Faults
from markova.options import CheckedOptions, PolicyOption, StateValuesOption

Criterion = Literal["discounted", "finite_horizon", "total", "average"]
SolveMethod = Literal[
    "auto",
    "value_iteration",
    "q_iteration",
    "policy_iteration",
    "q_policy_iteration",
    "modified_policy_iteration",
    "backward_induction",
]
EvaluateMethod = Literal["auto", "linear_system", "iteration"]
Extra = Literal["q_values", "iterates", "action_gaps", "occupancy"]

APPLIES_TO: dict[str, tuple[Criterion, ...]] = {
    "auto": ("discounted", "finite_horizon", "total", "average"),
    "value_iteration": ("discounted", "total"),
    "q_iteration": ("discounted", "total"),
    "policy_iteration": ("discounted",),
    "q_policy_iteration": ("discounted",),
    "modified_policy_iteration": ("discounted",),
    "backward_induction": ("finite_horizon",),
    "linear_system": ("discounted", "total"),
    "iteration": ("discounted", "finite_horizon", "total"),
}


class PlanOptions(CheckedOptions):
    """What solving and evaluating share."""

    discount: float | None = Field(None, ge=0, le=1)
    """Below 1, values are expected discounted sums. At 1 with no horizon, they are expected totals."""
    horizon: int | None = Field(None, ge=1)
    """The number of decisions. The discount then defaults to 1."""
    average: bool = False
    """Values are long-run rewards per step."""
    final_values: StateValuesOption | None = None
    """What each state is worth after the last decision of a horizon. States left out are worth 0."""
    method: str = "auto"
    tolerance: float | None = Field(None, gt=0)
    """The absolute error allowed. The default is 1e-6, or 1e-9 of the largest finite value if that is more."""
    max_iterations: int | None = Field(None, ge=1)
    """Stops the run after this many iterations, with the best answer so far."""
    max_seconds: float | None = Field(None, gt=0)
    """Stops the run after about this long, with the best answer so far."""
    initial_values: StateValuesOption | None = None
    """The values to start from. States left out start from 0."""
    include: list[Extra] = Field([], fail_fast=True)
    """Extra fields for the result. `iterates` needs a named method."""

    @property
    def criterion(self) -> Criterion:
        if self.average:
            return "average"
        if self.horizon is not None:
            return "finite_horizon"
        return "total" if self.discount == 1 else "discounted"

    @property
    def discount_factor(self) -> float:
        return 1.0 if self.discount is None else self.discount

    def _find_conflicts(self, faults: Faults) -> None:
        criterion = self.criterion
        if self.discount is None and criterion == "discounted":
            faults.add(("discount",), "Say how rewards add up: give a discount, a horizon, or average: true.")
        if self.average and (self.discount is not None or self.horizon is not None):
            faults.add(("average",), "The long-run average takes neither a discount nor a horizon.")
        if self.final_values is not None and self.horizon is None:
            faults.add(("final_values",), "final_values needs a horizon.")
        if criterion not in APPLIES_TO[self.method]:
            faults.add(("method",), f"{self.method} does not apply to the {criterion} criterion. Use auto.")
        if self.initial_values is not None and self.horizon is not None:
            faults.add(("initial_values",), "A horizon is solved backwards from its end. Use final_values.")
        if self.initial_values is not None and (self.method == "linear_system" or self.average):
            faults.add(("initial_values",), "initial_values applies neither to linear_system nor to the average.")
        if "occupancy" in self.include and self.horizon is not None:
            faults.add(("include",), "occupancy is a long-run share, so it does not apply to a horizon.")
        if "iterates" in self.include and self.horizon is not None:
            faults.add(("include",), "With a horizon the iterates are values_by_stage, which is always returned.")
        elif "iterates" in self.include and self.method == "auto":
            faults.add(("include",), "iterates shows a textbook method's steps. Name a method other than auto.")


class SolveOptions(PlanOptions):
    method: SolveMethod = "auto"
    """`auto` is the fastest. The others follow the textbook step for step."""
    initial_policy: PolicyOption | None = None
    """The policy to start from, for `auto` and the policy iterations."""
    evaluation_sweeps: int | None = Field(None, ge=0, le=100_000)
    """How often `modified_policy_iteration` applies a policy's operator after each improvement. The default is 20."""

    def _find_conflicts(self, faults: Faults) -> None:
        super()._find_conflicts(faults)
        if self.initial_policy is not None:
            if self.criterion != "discounted" or self.method in ("value_iteration", "q_iteration"):
                detail = "initial_policy applies to auto and the policy iterations, with a discount below 1."
                faults.add(("initial_policy",), detail)
            elif self.initial_values is not None and self.method != "modified_policy_iteration":
                faults.add(("initial_policy",), "Start from either initial_policy or initial_values, not both.")
        if self.evaluation_sweeps is not None and self.method != "modified_policy_iteration":
            faults.add(("evaluation_sweeps",), "evaluation_sweeps applies to modified_policy_iteration only.")


class EvaluateOptions(PlanOptions):
    method: EvaluateMethod = "auto"
    """`auto` is the fastest. The others follow the textbook step for step."""
    policy: PolicyOption | None = None
    """`uniform`, or a map from state to an action or to a map of action probabilities."""
    policy_by_stage: list[PolicyOption] | None = None
    """With a horizon, one policy for each decision, in place of `policy`."""

    def _find_conflicts(self, faults: Faults) -> None:
        super()._find_conflicts(faults)
        if "action_gaps" in self.include:
            faults.add(("include",), "action_gaps compares with the best action, so it needs a solve. Use q_values.")
        if (self.policy is None) == (self.policy_by_stage is None):
            faults.add(("policy",), "Give the policy to evaluate, as either policy or policy_by_stage.")
        if self.policy_by_stage is not None and len(self.policy_by_stage) != self.horizon:
            detail = f"Give a horizon, and one policy for each of its decisions. There are {len(self.policy_by_stage)}."
            faults.add(("policy_by_stage",), detail)
