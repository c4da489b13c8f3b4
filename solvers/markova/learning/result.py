"""What a learner answers. Amounts are in the caller's terms, NaN stands for null, and None for what does not apply."""

from dataclasses import dataclass
from typing import Any, Literal

from markova.learning.policy import LearnedPolicy
from markova.planning.solution import Actions, States, Taken
from markova.types import Floats, Integers

FitStatus = Literal["converged", "cycled", "budget_reached", "running", "not_started"]


@dataclass
class Exact:
    """The run, graded against the planner. Where the policy has no action yet, it is taken to pick one at random."""

    value_error: float
    """The largest, over the states that have a value."""
    policy_loss: float
    """The largest against the optimum, over the same states."""
    start_value: float
    """What the policy is truly worth from `start`."""
    optimal_start_value: float
    msve: float | None = None
    """Of an evaluation: the mean squared error under the policy's state distribution."""


@dataclass
class LearningTrace:
    """A row for each hundredth of the budget. Figures that would be costly are null in some rows, but not the last."""

    steps: Floats
    episodes: Floats
    mean_return: Floats
    """Undiscounted, of the episodes that ended or were cut since the previous row."""
    start_value: Floats
    value_error: Floats | None = None
    policy_loss: Floats | None = None
    msve: Floats | None = None


@dataclass
class LearnedQValues:
    """One row for each state and available action."""

    state: States
    action: Taken
    value: Floats
    visits: Integers | None
    """The updates behind each value of a table."""


@dataclass
class Fit:
    """How a batch method's iterations went."""

    status: FitStatus
    """`cycled`: LSPI came back to an earlier policy. The last two are of a run that is not done."""
    iterations: int
    change: Floats
    """The largest change of a value in each."""


@dataclass
class Performance:
    """The final policy, played greedily over fresh episodes."""

    episodes: int
    mean_return: float
    """Undiscounted, but in a timed model discounted by time."""
    std_error: float
    mean_length: float
    cut_share: float


@dataclass
class Runs:
    """Each run's final figures, and the mean trace between the ends of its 95% confidence interval."""

    seed: list[int]
    """Each repeats that run alone."""
    mean_return: Floats
    """Over all its episodes."""
    start_value: Floats
    trace: LearningTrace
    trace_lower: LearningTrace
    trace_upper: LearningTrace
    value_error: Floats | None = None
    policy_loss: Floats | None = None
    msve: Floats | None = None
    performance: Floats | None = None
    """The final policy's mean return."""


@dataclass
class LearnResult:
    """With several runs, every field but `runs` is the first run's."""

    method: str
    start_value: float
    steps: int
    episodes: int
    cut_episodes: int
    seed: int
    config: dict[str, Any]
    """The request with its defaults filled in. A model that was posted as a table or as arrays is left out."""
    trace: LearningTrace
    state_count: int | None = None
    """Where states have variables and are listed, how many the model has."""
    states: States | None = None
    """Absent, like all that is listed by state, where states are continuous or too many."""
    values: Floats | None = None
    """Null in a state with no experience."""
    visits: Integers | None = None
    """The updates behind each state's value in a table."""
    policy: Actions | None = None
    """From methods that find one. Null in a terminal state, and in one with no experience."""
    q_values: LearnedQValues | None = None
    weights: Floats | None = None
    """Of linear values. For Q over the features of states, one block after another, in the order of `actions`."""
    actions: Taken | None = None
    fit: Fit | None = None
    performance: Performance | None = None
    """Of a model that can only be simulated."""
    learned_policy: LearnedPolicy | None = None
    """In place of `policy`, where the states cannot be listed."""
    exact: Exact | None = None
    """Present where the model can be solved cheaply."""
    runs: Runs | None = None
    warnings: list[str] | None = None
    """Reasons to doubt the result, each a sentence. Absent if there are none."""
