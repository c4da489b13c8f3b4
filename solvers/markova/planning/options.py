"""What can be asked of the planner."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, create_model, model_validator

from markova.errors import Faults
from markova.options import CheckedOptions, PolicyOption, RuleOption, StateOption, ValuesOrFormulaOption
from markova.planning.budget import Budget, default_tolerance
from markova.planning.constraint_options import Constraint, find_constraint_conflicts
from markova.planning.criteria import CRITERIA
from markova.planning.methods import AUTO, EVALUATORS, METHODS, SOLVERS
from markova.planning.methods.method import PlanningMethod
from markova.planning.solution import CriterionName
from markova.planning.uncertainty import Uncertainty
from markova.policy_columns import split_stages
from markova.signatures import OrDict

Extra = Literal["q_values", "iterates", "action_gaps", "occupancy"]

NEEDS_A_POLICY = "Give the policy to evaluate, as one of policy, policy_by_stage and policy_rule."

_ROBUST_METHODS = ("auto", "value_iteration", "iteration", "backward_induction")
_OWNERS = {name: method for method in METHODS.values() if method.options for name in method.options.model_fields}


class PlanOptions(CheckedOptions):
    """What solving and evaluating share."""

    is_solving: ClassVar[bool] = False
    has_measures: ClassVar[bool] = True  # whether the result is to have the model's
    has_bias: ClassVar[bool] = True  # under the average criterion. If not, any relative values may stand for it.

    discount: float | None = Field(default=None, ge=0, le=1)
    """Below 1, values are expected discounted sums. At 1 with no horizon, they are expected totals. In a
    timed model, an amount at time t counts the discount to the power t."""
    horizon: int | None = Field(default=None, ge=1)
    """The number of decisions. The discount then defaults to 1."""
    average: bool = False
    """Values are long-run rewards per step, or in a timed model per unit of time."""
    final_values: ValuesOrFormulaOption | None = None
    """What each state is worth after a horizon's last decision: a number, a formula of the state, or a map, in which
    states that are left out are worth 0."""
    uncertainty: OrDict[Uncertainty] | None = None
    """Asks for the worst case of a table or arrays, where an opponent picks each pair's probabilities from a set."""
    method: str = "auto"
    tolerance: float | None = Field(default=None, gt=0)
    """The absolute error allowed. The default is 1e-6, or 1e-9 of the largest finite value if that is more. A measure
    is then sought to 1e-6, or 1e-9 of its own size."""
    max_iterations: int | None = Field(default=None, ge=1)
    """Stops the run after this many iterations, with the best answer so far."""
    max_seconds: float | None = Field(default=None, gt=0)
    """Stops the run after about this long, with the best answer so far."""
    initial_values: ValuesOrFormulaOption | None = None
    """The values to start from, written as `final_values` are. States left out start from 0."""
    include: list[Extra] = Field(default_factory=list, fail_fast=True)
    """Extra fields for the result. `iterates` needs a named method."""
    at: list[StateOption] | None = Field(default=None, min_length=1)
    """The states that the result lists, in this order. Its bounds still cover every state."""

    @property
    def criterion(self) -> CriterionName:
        return next(name for name, criterion in CRITERIA.items() if criterion.is_asked(self))

    @property
    def discount_factor(self) -> float:
        return 1.0 if self.discount is None else self.discount

    def budget(self, should_stop: Callable[[], bool] | None = None) -> Budget:
        """A fresh one, whose time starts now."""
        return Budget(
            lambda size: self.tolerance or default_tolerance(size), self.max_iterations, self.max_seconds, should_stop
        )

    def _find_conflicts(self, faults: Faults) -> None:
        criterion, method = self.criterion, METHODS[self.method]
        if self.discount is None and criterion == "discounted":
            faults.add(("discount",), "Say how rewards add up: give a discount, a horizon, or average: true.")
        if self.average and (self.discount is not None or self.horizon is not None):
            faults.add(("average",), "The long-run average takes neither a discount nor a horizon.")
        if self.final_values is not None and self.horizon is None:
            faults.add(("final_values",), "final_values needs a horizon.")
        if criterion not in method.backups:
            faults.add(("method",), f"{self.method} does not apply to the {criterion} criterion. Use auto.")
        if self.initial_values is not None and self.horizon is not None:
            faults.add(("initial_values",), "A horizon is solved backwards from its end. Use final_values.")
        if self.initial_values is not None and (
            (self.average and method is AUTO) or "values" not in method.starts_from
        ):
            subject = "the average with auto" if method is AUTO else self.method
            faults.add(("initial_values",), f"initial_values does not apply to {subject}. Leave it out.")
        for name, owner in _OWNERS.items():
            if owner is not method and vars(self).get(name) is not None:
                faults.add((name,), f"{name} applies to {owner.name} only.")
        if "occupancy" in self.include and self.horizon is not None:
            faults.add(("include",), "occupancy is a long-run share, so it does not apply to a horizon.")
        if "iterates" in self.include and self.horizon is not None:
            faults.add(("include",), "With a horizon the iterates are values_by_stage, which is always returned.")
        elif "iterates" in self.include and method is AUTO:
            faults.add(("include",), "iterates shows a textbook method's steps. Name a method other than auto.")
        if self.uncertainty:
            self._find_conflicts_with_uncertainty(faults)

    def _find_conflicts_with_uncertainty(self, faults: Faults) -> None:
        if self.criterion in ("average", "total"):
            faults.add(("uncertainty",), "uncertainty needs a discount below 1, or a horizon.")
        if self.method not in _ROBUST_METHODS:
            faults.add(("method",), f"{self.method} does not apply with uncertainty. Use auto.")
        if "occupancy" in self.include:
            faults.add(("include",), "occupancy does not apply with uncertainty. Evaluate the policy without it.")
        for name in ("constraints", "initial_policy"):
            if vars(self).get(name):
                faults.add((name,), f"uncertainty cannot be combined with {name}. Leave one of them out.")


def _name_of(methods: Sequence[PlanningMethod]) -> Any:
    listed = "\n".join(f"- `{method.name}`: {method.summary}" for method in methods)
    return Annotated[
        Literal[*(method.name for method in methods)], Field(description=f"How to go about it.\n\n{listed}")
    ]


def _with_options_of(methods: Sequence[PlanningMethod]) -> Any:
    own = [method.options for method in methods if method.options]
    return create_model("WithOwnOptions", __base__=(*own, PlanOptions))


# The methods bring their names and their own options, which a type checker cannot follow.
if TYPE_CHECKING:
    from markova.planning.methods.modified_policy_iteration import Sweeps

    class ForSolvers(Sweeps, PlanOptions): ...

    SolveMethod = str
    EvaluateMethod = str
    ForEvaluators = PlanOptions
else:
    SolveMethod, EvaluateMethod = _name_of(SOLVERS), _name_of(EVALUATORS)
    ForSolvers, ForEvaluators = _with_options_of(SOLVERS), _with_options_of(EVALUATORS)


class SolveOptions(ForSolvers):
    is_solving = True

    method: SolveMethod = "auto"
    initial_policy: PolicyOption | None = None
    """The policy to start from, for the policy iterations, and for `auto` with a discount below 1."""
    constraints: list[OrDict[Constraint]] | None = Field(default=None, min_length=1, fail_fast=True)
    """Limits on the model's measures. The result is then the best randomised policy from the start that meets them."""

    def _find_conflicts(self, faults: Faults) -> None:
        super()._find_conflicts(faults)
        if self.constraints:
            find_constraint_conflicts(self, faults)
        elif self.initial_policy is not None:
            starts_from = METHODS[self.method].starts_from
            if "policy" not in starts_from or (self.method == AUTO.name and self.criterion != "discounted"):
                detail = "initial_policy applies to the policy iterations, and to auto with a discount below 1."
                faults.add(("initial_policy",), detail)
            elif self.initial_values is not None and "both" not in starts_from:
                faults.add(("initial_policy",), "Start from either initial_policy or initial_values, not both.")


class EvaluateOptions(ForEvaluators):
    method: EvaluateMethod = "auto"
    policy: PolicyOption | None = None
    """`uniform`, or a map from state to an action or to a map of action probabilities, or columns such as a result's
    `policy_probabilities`. Where states have variables, `uniform` or columns."""
    policy_rule: RuleOption | None = None
    """In place of `policy`, each action variable as a formula of the state. For a table or a template, `action` as a
    formula of `state`."""
    policy_by_stage: list[PolicyOption] | None = None
    """With a horizon, one policy for each decision, in place of `policy`."""

    _split_stages = model_validator(mode="before")(split_stages)

    def _find_conflicts(self, faults: Faults) -> None:
        super()._find_conflicts(faults)
        if "action_gaps" in self.include:
            faults.add(("include",), "action_gaps compares with the best action, so it needs a solve. Use q_values.")
        if sum(each is not None for each in (self.policy, self.policy_by_stage, self.policy_rule)) > 1:
            faults.add(("policy",), NEEDS_A_POLICY)
        if self.policy_by_stage is not None and len(self.policy_by_stage) != self.horizon:
            detail = f"Give a horizon, and one policy for each of its decisions. There are {len(self.policy_by_stage)}."
            faults.add(("policy_by_stage",), detail)
