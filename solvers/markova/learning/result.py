"""What a learner answers. Amounts are in the caller's terms, and NaN stands for null."""

from dataclasses import dataclass
from typing import Any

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
    visits: Integers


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


@dataclass
class LearnResult:
    """With several runs, every field but `runs` is the first run's. A field that does not apply is None."""

    method: str
    states: Labels
    values: Floats  # NaN in a state with no experience
    start_value: float
    visits: Integers  # the updates behind each state's value
    steps: int
    episodes: int
    cut_episodes: int
    seed: int
    config: dict[str, Any]
    trace: LearningTrace
    policy: Labels | None = None  # None in a terminal state, and in one with no experience
    q_values: LearnedQValues | None = None
    exact: Exact | None = None
    runs: Runs | None = None
