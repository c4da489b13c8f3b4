"""A request to learn, and its result, which describes what a job makes of a `markova.LearnResult`."""

from typing import Any, Literal

from markova.errors import Faults
from markova.learning import LearnOptions
from markova.learning.methods import METHODS
from markova.options import LabelOption, Options
from markova_service.schemas.models import ModelRequest
from markova_service.schemas.naming import NamesPolicy, Saved, SavesPolicy
from markova_service.schemas.planning import Action, Number

Figure = Number | None


class LearnRequest(SavesPolicy, NamesPolicy, LearnOptions, ModelRequest):
    """A model to sample, a `discount`, and a budget of `steps` or `episodes`."""

    def _find_conflicts(self, faults: Faults) -> None:
        if self.policy_name is None and self.save_as is not None and METHODS[self.method].evaluates:
            faults.add(("save_as",), f"{self.method} evaluates a policy and finds none, so there is none to save.")
        super()._find_conflicts(faults)


class Exact(Options):
    """The run, graded against the planner, over the states that have a value."""

    value_error: Figure
    """The largest."""
    policy_loss: Figure
    """The largest against the optimum. Null if the policy can reach a state that has no action."""
    msve: Figure = None
    """Of an evaluation: the mean squared error under the policy's state distribution."""


class LearningTrace(Options):
    """A row for each hundredth of the budget. Grades that would be costly are null in all but the last."""

    steps: list[Figure]
    episodes: list[Figure]
    mean_return: list[Figure]
    """Undiscounted, of the episodes that ended since the previous row."""
    start_value: list[Figure]
    value_error: list[Figure] | None = None
    policy_loss: list[Figure] | None = None
    msve: list[Figure] | None = None


class LearnedQValues(Options):
    """One row for each state and available action."""

    state: list[LabelOption]
    action: list[LabelOption]
    value: list[Figure]
    visits: list[int] | None = None
    """The updates behind each value of a table."""


class Fit(Options):
    """How a batch method's iterations went."""

    status: Literal["converged", "cycled", "budget_reached", "running", "not_started"]
    """`cycled`: LSPI came back to an earlier policy. The last two are of a cancelled job."""
    iterations: int
    change: list[Figure]
    """The largest change of a value in each."""


class Performance(Options):
    """The final policy, played greedily over fresh episodes."""

    episodes: int
    mean_return: Figure
    """Undiscounted."""
    std_error: Figure
    mean_length: float
    cut_share: float


class Runs(Options):
    """Each run's final figures, and the mean trace between the ends of its 95% confidence interval."""

    seed: list[int]
    """Each repeats that run alone."""
    mean_return: list[Figure]
    start_value: list[Figure]
    trace: LearningTrace
    trace_lower: LearningTrace
    trace_upper: LearningTrace
    value_error: list[Figure] | None = None
    policy_loss: list[Figure] | None = None
    msve: list[Figure] | None = None
    performance: list[Figure] | None = None
    """The final policy's mean return."""


class LearnResult(Options):
    """With several runs, every field but `runs` is the first run's."""

    method: str
    states: list[LabelOption] | None = None
    """Absent, like all that is listed by state, where states are continuous or too many."""
    values: list[Figure] | None = None
    """Null in a state with no experience."""
    start_value: Figure
    visits: list[int] | None = None
    """The updates behind each state's value in a table."""
    steps: int
    episodes: int
    cut_episodes: int
    seed: int
    config: dict[str, Any]
    """The request with its defaults filled in. A model that was posted as a table or as arrays is left out."""
    trace: LearningTrace
    policy: list[Action] | None = None
    """From methods that find one. Null in a terminal state, and in one with no experience."""
    q_values: LearnedQValues | None = None
    weights: list[Figure] | None = None
    """Of linear values. For Q over the features of states, one block after another, in the order of `actions`."""
    actions: list[LabelOption] | None = None
    fit: Fit | None = None
    performance: Performance | None = None
    """Of a model that can only be simulated."""
    exact: Exact | None = None
    """Present where the service can solve the model cheaply."""
    runs: Runs | None = None
    saved: Saved | None = None
    """Present if `save_as` was given and the job succeeded."""
