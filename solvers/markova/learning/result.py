"""What a learner answers. Amounts are in the caller's terms, and NaN stands for null."""

from dataclasses import dataclass
from typing import Any

from markova.learning.policy import LearnedPolicy
from markova.types import Floats, Integers, Labels


@dataclass
class Exact:
    """The run, graded against the planner, over the states that have a value."""

    value_error: float  # the largest
    policy_loss: float  # the largest against the optimum, or NaN if the policy can reach a state without an action
    msve: float | None = None  # of an evaluation: the mean squared error under the policy's state distribution


@dataclass
class LearningTrace:
    """A row for each hundredth of the budget. The last row is the result's.

    On a large model, the columns from `start_value` on are NaN in some or all of the other rows. The grades are None
    where the result has none.
    """

    steps: Integers | Floats
    episodes: Integers | Floats
    mean_return: Floats  # undiscounted, of the episodes that ended or were cut since the previous row
    start_value: Floats
    value_error: Floats | None = None
    policy_loss: Floats | None = None
    msve: Floats | None = None


@dataclass
class LearnedQValues:
    """One row for each pair."""

    state: Labels
    action: Labels
    value: Floats
    visits: Integers | None  # None with an approximation


@dataclass
class Fit:
    """How a batch method's iterations went."""

    # converged; cycled, if LSPI came back to an earlier policy; or budget_reached, at max_iterations. In a run that
    # is not done, it may be not_started or running.
    status: str
    iterations: int
    change: Floats  # the largest change of a value in each


@dataclass
class Performance:
    """The final policy, played greedily over fresh episodes."""

    episodes: int
    mean_return: float  # undiscounted
    std_error: float
    mean_length: float
    cut_share: float


@dataclass
class Runs:
    """Each run's final figures, and the mean trace between the ends of its 95% confidence interval."""

    seed: list[int]  # which repeats that run alone
    mean_return: Floats  # over all its episodes
    start_value: Floats
    trace: LearningTrace
    trace_lower: LearningTrace
    trace_upper: LearningTrace
    value_error: Floats | None = None
    policy_loss: Floats | None = None
    msve: Floats | None = None
    performance: Floats | None = None  # the final policy's mean return


@dataclass
class LearnResult:
    """With several runs, every field but `runs` is the first run's. A field that does not apply is None."""

    method: str
    start_value: float
    steps: int
    episodes: int
    cut_episodes: int
    seed: int
    config: dict[str, Any]
    trace: LearningTrace
    states: Labels | None = None  # where they can be listed
    values: Floats | None = None  # NaN in a state with no experience
    visits: Integers | None = None  # the updates behind each state's value in a table
    policy: Labels | None = None  # None in a terminal state, and in one with no experience
    q_values: LearnedQValues | None = None
    weights: Floats | None = None  # of linear values: for Q over the features of states, a block for each of `actions`
    actions: Labels | None = None
    fit: Fit | None = None
    performance: Performance | None = None
    learned_policy: LearnedPolicy | None = None  # in place of `policy`, where the states cannot be listed
    exact: Exact | None = None
    runs: Runs | None = None
