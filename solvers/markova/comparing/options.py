"""What can be asked of a comparison."""

from copy import copy
from math import prod
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, create_model, model_validator

from markova.declared.declaration import Constant
from markova.errors import Faults, InvalidInput, quote
from markova.limits import LIMITS
from markova.options import CheckedOptions, PolicyOption, RuleOption
from markova.planning import SolveOptions
from markova.policies import ListedPolicy
from markova.policy_columns import split_stages
from markova.signatures import OrDict

OPTIMAL, BASELINE = "optimal", "baseline"
POLICY_FIELDS = ("policy", "policy_rule", "policy_by_stage")
# The options of a solve that a comparison has too
SHARED = ("discount", "horizon", "average", "final_values", "uncertainty", "constraints", "tolerance", "max_seconds")


def _as_list(given: Any) -> Any:
    return given.tolist() if hasattr(given, "tolist") else list(given) if isinstance(given, range | tuple) else given


Candidates = Annotated[list[Constant], Field(min_length=1), BeforeValidator(_as_list)]


def _written_out(given: Any) -> Any:
    if isinstance(given, dict) and isinstance(policy := given.get("policy"), ListedPolicy):
        return given | {"policy": None} | policy.as_options()
    return split_stages(given)


class ComparedPolicy(CheckedOptions):
    """A policy, as evaluate takes it."""

    policy: PolicyOption | None = None
    policy_rule: RuleOption | None = None
    policy_by_stage: list[PolicyOption] | None = None
    tune: dict[str, Candidates] = Field(default_factory=dict)
    """Candidates for names that the rule uses. In each scenario, the best combination that can be followed is kept."""

    _write_out = model_validator(mode="before")(_written_out)

    def _find_conflicts(self, faults: Faults) -> None:
        if sum(getattr(self, field) is not None for field in POLICY_FIELDS) != 1:
            faults.add((), "Give the policy, as one of policy, policy_rule and policy_by_stage.")
        elif self.tune and self.policy_rule is None:
            faults.add(("tune",), "tune lists candidates for the names in a policy_rule, and there is none.")


if TYPE_CHECKING:
    _Criterion = SolveOptions
else:
    _fields = {name: copy(SolveOptions.model_fields[name]) for name in SHARED}
    _Criterion = create_model(
        "_Criterion", __base__=CheckedOptions, **{n: (f.annotation, f) for n, f in _fields.items()}
    )


class CompareOptions(_Criterion):
    policies: dict[str, OrDict[ComparedPolicy]] = Field(default_factory=dict)
    """The policies to set beside the optimal one, by the names that their rows get."""
    scenarios: dict[str, Candidates] = Field(default_factory=dict)
    """Values for constants, or for a template's parameters. Every combination is run."""

    def of_a_solve(self) -> SolveOptions:
        return SolveOptions.model_validate({name: getattr(self, name) for name in SHARED})

    def _find_conflicts(self, faults: Faults) -> None:
        try:
            self.of_a_solve()
        except ValidationError as error:
            conflicts: InvalidInput = error.errors()[0]["ctx"]["error"]
            faults.add_each(conflicts.faults, lambda fault: fault)
        for name, given in self.policies.items():
            if name == OPTIMAL or (name == BASELINE and self.scenarios) or not 0 < len(name) <= 200:
                detail = f"{quote(name)} cannot name a policy. Use 1 to 200 characters"
                faults.add(
                    ("policies", name), f"{detail}, and neither {OPTIMAL} nor {BASELINE}, which have their own rows."
                )
            if given.policy_by_stage is not None and len(given.policy_by_stage) != self.horizon:
                detail = (
                    f"Give a horizon, and one policy for each of its decisions. There are {len(given.policy_by_stage)}."
                )
                faults.add(("policies", name, "policy_by_stage"), detail)
        each = 1 + bool(self.scenarios) + sum(prod(map(len, given.tune.values())) for given in self.policies.values())
        if (count := prod(map(len, self.scenarios.values()))) * each > LIMITS.compared_runs:
            detail = f"{count:,} scenarios of {each:,} policies, with every combination in tune, are over the limit of"
            advice = "Give fewer values, or narrow them down in two rounds."
            faults.add(
                ("scenarios" if count > each else "policies",), f"{detail} {LIMITS.compared_runs:,} runs. {advice}"
            )
