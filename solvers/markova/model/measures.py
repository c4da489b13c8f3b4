"""Amounts of a step other than its reward."""

from typing import NamedTuple

from markova.types import Floats


class Measure(NamedTuple):
    """Held as a model's reward is, but with the caller's sign."""

    mean: Floats  # for each pair
    by_outcome: Floats | None = None  # None where it is the pair's mean
    slack: float = 0.0  # as `Model.reward_slack`
    rate: Floats | None = None  # for each pair, in continuous time: paid for each unit of time besides
