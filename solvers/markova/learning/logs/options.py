"""What can be asked of a log."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from markova.errors import Faults
from markova.learning.methods import METHODS
from markova.learning.options import LearnOptions

MODEL_BASED = "model_based"
# These evaluate the policy that produced the log.
FOLLOWERS = tuple(name for name, method in METHODS.items() if not method.ranks_actions)
_OF_SIMULATORS = ("steps", "episodes", "max_episode_steps", "exploration", "behavior_policy", "test_episodes")
_OF_MODEL_BASED = ("discount", "method", "policy", "seed", "resamples")

if TYPE_CHECKING:
    LogMethodName = str
else:
    LogMethodName = Literal[(MODEL_BASED, *METHODS)]


class LogOptions(LearnOptions):
    """The options that steer a simulator do not apply."""

    method: LogMethodName = MODEL_BASED
    """`monte_carlo`, `td` and `lstd` evaluate the policy that produced the log. `lstd_q` evaluates `policy`, as
    `model_based` does if given one. The others find one, except `actor_critic` and `reinforce`, which need to act."""
    passes: int | None = Field(None, ge=1, le=1_000_000)
    """How often an incremental method goes through the log. The default is 1."""
    resamples: int | None = Field(None, ge=0, le=100_000)
    """Behind the intervals of `model_based`, which 0 leaves out. The default is 200, or down to 30 on a large model."""

    def _find_conflicts(self, faults: Faults) -> None:
        given = {name for name in LogOptions.model_fields if getattr(self, name) is not None}
        given -= {"runs"} if self.runs == 1 else set()
        for name in _OF_SIMULATORS:
            if name in given:
                advice = " To go through it more than once, give passes." if name in ("steps", "episodes") else ""
                faults.add((name,), f"{name} applies to a simulator, and a log's steps are already taken.{advice}")
        if self.method == MODEL_BASED:
            for field in sorted(given.difference(_OF_SIMULATORS, _OF_MODEL_BASED)):
                name = field.removesuffix("_")
                faults.add((name,), f"{name} does not apply to {MODEL_BASED}. Leave it out, or give another method.")
            if 0 < (self.resamples or 0) < 10:
                faults.add(("resamples",), "An interval needs at least 10 resamples. 0 leaves the intervals out.")
            return
        method = METHODS[self.method]
        if "actor_step_size" in method.takes:
            detail = f"{self.method} learns from its own actions, so it needs a model. Use {MODEL_BASED} or fitted_q."
            faults.add(("method",), detail)
        if self.method in FOLLOWERS and self.policy is not None:
            detail = f"On a log, {self.method} evaluates the policy that produced it. For another, use {MODEL_BASED}."
            faults.add(("policy",), detail)
        if self.passes is not None and method.batch:
            faults.add(("passes",), f"{self.method} fits all the steps at once, and takes no passes.")
        if self.resamples is not None:
            faults.add(("resamples",), f"resamples does not apply to {self.method}, only to {MODEL_BASED}.")
        self.as_simulation(1)._find_conflicts(faults)

    def as_simulation(self, n_steps: int) -> LearnOptions:
        """The same request of a simulator that replays so many steps. Its task knows the real policies."""
        method = METHODS[self.method]
        fields: dict[str, Any] = {name: getattr(self, name) for name in LearnOptions.model_fields}
        fields |= dict.fromkeys(_OF_SIMULATORS) | {"steps": n_steps * (self.passes or 1)}
        fields |= {"policy": "uniform"} if self.method in FOLLOWERS else {}
        fields |= {"behavior_policy": "uniform"} if "exploration" in method.takes else {}
        return LearnOptions.model_construct(**fields)

    def config_after(self, simulation: LearnOptions) -> dict[str, Any]:
        """These options, with the defaults that were filled in for `as_simulation`."""
        config = {name: value for name, value in simulation.as_config().items() if name not in _OF_SIMULATORS}
        if self.method in FOLLOWERS:
            del config["policy"]
        return config if METHODS[self.method].batch else config | {"passes": self.passes or 1}
