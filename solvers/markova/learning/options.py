"""What can be asked of a learner."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import ConfigDict, Field

from markova.errors import Faults
from markova.learning.approximations.options import ApproximationOption, NeuralNetwork, Trees
from markova.learning.exploration import Exploration
from markova.learning.methods import METHODS
from markova.learning.robbins_monro import StepSize
from markova.options import CheckedOptions, PolicyOption, StateValuesOption

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[tuple(METHODS)]

MOST_STEPS = 10**15


class LearnOptions(CheckedOptions):
    """An option that is null takes its default, except `max_episode_steps`."""

    model_config = ConfigDict(serialize_by_alias=True)

    discount: float = Field(ge=0, le=1)
    method: MethodName = "q_learning"
    """`monte_carlo`, `td`, `lstd` and `lstd_q` evaluate `policy`. The others find one."""
    steps: int | None = Field(None, ge=1, le=MOST_STEPS)
    """The budget, in steps."""
    episodes: int | None = Field(None, ge=1, le=MOST_STEPS)
    """The budget, in episodes. Those that are cut count."""
    max_episode_steps: int | None = Field(None, ge=1, le=MOST_STEPS)
    """Cuts an episode and restarts it; null never does. Left out, it is a Gymnasium environment's time limit, else
    1,000, and for `monte_carlo` long enough for the discount."""
    policy: PolicyOption | None = None
    """The policy to evaluate: `uniform`, or a map from state to an action or to a map of action probabilities."""
    visits: Literal["first", "every", "start"] | None = None
    """Which of an episode's visits to a state `monte_carlo` uses. The default is `first`, or `every` with an
    approximation."""
    step_size: StepSize | None = None
    """N counts the updates of the state or pair, or of a whole approximation. The default suits the method."""
    actor_step_size: StepSize | None = None
    """The step size of the policy in `actor_critic` and `reinforce`, whose `step_size` is that of the values."""
    exploration: Exploration | None = None
    """How methods that learn Q pick actions."""
    behavior_policy: PolicyOption | None = None
    """A fixed policy to act by, in place of `exploration`. SARSA then evaluates it, and `td` learns off-policy."""
    lambda_: float | None = Field(None, ge=0, le=1, alias="lambda")
    """The decay of eligibility traces in `td` and `sarsa`. The default is 0, or 0.9 for `sarsa` on continuous
    states."""
    traces: Literal["accumulating", "replacing"] | None = None
    """Whether a visit adds 1 to a trace, which is the default, or sets it to 1."""
    initial_values: StateValuesOption | None = None
    """The first estimates, of each state and all its actions. States left out start from 0."""
    approximation: ApproximationOption | None = None
    """How values are held. Absent for a table."""
    max_iterations: int | None = Field(None, ge=1, le=1_000_000)
    """Of `lspi` and `fitted_q`."""
    test_episodes: int | None = Field(None, ge=2, le=100_000)
    """On a model that can only be simulated: the fresh episodes that the final policy plays. The default is 100."""
    seed: int | None = Field(None, ge=0, lt=2**64)
    """Decides the run. If absent, one is drawn and reported."""
    runs: int = Field(1, ge=1, le=1000)
    """Independent repeats."""

    def _find_conflicts(self, faults: Faults) -> None:
        if (self.steps is None) == (self.episodes is None):
            faults.add(("steps",), "Give the budget as either steps or episodes.")
        if METHODS[self.method].evaluates and self.policy is None:
            faults.add(("policy",), f"{self.method} evaluates a policy. Give one, such as 'uniform'.")
        for field, declared in LearnOptions.model_fields.items():
            takers = [method.name for method in METHODS.values() if field in method.takes]
            if takers and self.method not in takers and getattr(self, field) is not None:
                name = declared.alias or field
                faults.add((name,), f"{name} does not apply to {self.method}, only to {', '.join(takers)}.")
        if self.exploration is not None and self.behavior_policy is not None:
            faults.add(("behavior_policy",), "Act by either exploration or behavior_policy, not both.")
        if self.traces is not None and not self.lambda_:
            faults.add(("traces",), "traces needs a lambda above 0.")
        if self.test_episodes is not None and METHODS[self.method].evaluates:
            faults.add(("test_episodes",), f"{self.method} finds no policy to test.")
        self._find_misfits(faults)

    def _find_misfits(self, faults: Faults) -> None:
        """What does not go with the approximation."""
        method, given = METHODS[self.method], self.approximation
        is_network = isinstance(given, NeuralNetwork)
        if isinstance(given, Trees) and (method.solves or not method.batch):
            faults.add(("approximation", "kind"), "Trees are grown from a whole batch, so only fitted_q takes them.")
        if is_network and method.solves:
            faults.add(("approximation", "kind"), f"{self.method} needs linear values. For a network, use fitted_q.")
        if is_network and self.lambda_:
            faults.add(("lambda",), "Traces need a table or a linear approximation.")
        if method.batch and self.step_size is not None and not is_network:
            faults.add(("step_size",), f"{self.method} fits all its steps at once, and takes no step_size.")
        for field in ("step_size", "actor_step_size"):
            step = getattr(self, field) or StepSize(constant=1)
            if step.decay_to is not None and (given is None or method.batch):
                faults.add((field, "decay_to"), "decay_to needs an approximation that learns step by step.")
            if step.normalized and (given is None or is_network):
                faults.add((field, "normalized"), "normalized needs a linear approximation.")

    def as_config(self) -> dict[str, Any]:
        """The options that were set, as plain data that reads back the same. Leaves out a subclass's fields."""
        config = self.model_dump(include=set(LearnOptions.model_fields), exclude_none=True)
        if "max_episode_steps" in self.model_fields_set:
            config["max_episode_steps"] = self.max_episode_steps
        return config
