"""What can be asked of a simulation."""

from typing import Any, Literal

from pydantic import Field, model_validator

from markova.errors import Faults, Path
from markova.options import CheckedOptions, PolicyOption, RuleOption, ValuesOrFormulaOption
from markova.policy_columns import split_stages
from markova.simulators.catalogue import Probability

NEEDS_POLICY = "Give the policy to simulate, as one of policy, policy_rule and policy_by_stage."


class SimulateOptions(CheckedOptions):
    policy: PolicyOption | None = None
    """`uniform`, or a map from state to an action or to a map of action probabilities, or columns such as a result's
    `policy_probabilities`. Where states have variables, `uniform` or columns."""
    policy_rule: RuleOption | None = None
    """In place of `policy`: each action variable as a formula of the state. For a table or a template, `action` as a
    formula of `state`."""
    policy_by_stage: list[PolicyOption] | None = Field(default=None, min_length=1)
    """One policy for each decision of a horizon, in place of `policy`. An episode ends after the last."""
    horizon: int | None = Field(default=None, ge=1, le=10**15)
    """The number of decisions, after which an episode ends. The default is the length of `policy_by_stage`."""
    final_values: ValuesOrFormulaOption | None = None
    """What each state is worth after the last decision, perhaps as a formula. States left out are worth 0."""
    episodes: int = Field(default=1000, ge=1, le=10_000_000)
    max_episode_steps: int | None = Field(default=None, ge=1, le=10**15)
    """Cuts an episode; null never does. Left out, it is the horizon, else a Gymnasium
    environment's time limit, else 1,000. A timed model has none with `max_episode_time`, and 100,000
    with a discount."""
    max_episode_time: float | None = Field(default=None, gt=0)
    """Cuts an episode of a timed model at this time. With a discount below 1 and neither limit, it is when
    an amount counts a millionth."""
    discount: float = Field(default=1, ge=0, le=1)
    seed: int | None = Field(default=None, ge=0, lt=2**64)
    """Decides the episodes, on any number of cores. If absent, one is drawn and reported."""
    quantiles: list[Probability] = Field(default=[0.05, 0.25, 0.5, 0.75, 0.95], max_length=1001)
    """The probabilities at which to report the returns."""
    include: list[Literal["steps"]] = Field(default=[])
    """`steps` adds the steps themselves, from the first episode on."""
    max_listed_steps: int = Field(default=100_000, ge=1, le=1_000_000)
    """The most rows in `steps`."""
    max_seconds: float | None = Field(default=None, gt=0)
    """Stops after about this long, with the episodes that are complete."""

    _split_stages = model_validator(mode="before")(split_stages)

    @property
    def stages(self) -> int:
        """The horizon, or 0."""
        return self.horizon or len(self.policy_by_stage or [])

    @property
    def policies(self) -> dict[Path, Any]:
        """The policy, or each stage's, by where it is written."""
        if self.policy is not None:
            return {("policy",): self.policy}
        return {("policy_by_stage", at): policy for at, policy in enumerate(self.policy_by_stage or [])}

    def _find_conflicts(self, faults: Faults) -> None:
        if sum(given is not None for given in (self.policy, self.policy_rule, self.policy_by_stage)) > 1:
            faults.add(("policy",), NEEDS_POLICY)
        if self.policy_by_stage and self.stages != len(self.policy_by_stage):
            faults.add(("policy_by_stage",), f"Give one policy for each of the horizon's {self.stages} stages.")
        if self.final_values is not None and not self.stages:
            faults.add(("final_values",), "final_values needs a horizon, or policy_by_stage.")
        if "max_listed_steps" in self.model_fields_set and "steps" not in self.include:
            faults.add(("max_listed_steps",), "max_listed_steps needs 'steps' in include.")
