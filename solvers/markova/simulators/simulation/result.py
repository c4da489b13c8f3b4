"""What a simulation answers. Returns are in the caller's terms: costs, if the model has costs."""

from dataclasses import dataclass
from typing import Literal

from markova.types import Flags, Floats, Integers, Labels


@dataclass
class Quantiles:
    """Each value is the least return that at least this share of the episodes did not exceed."""

    probability: list[float]
    value: Floats


@dataclass
class Steps:
    """The columns of a log."""

    episode: Integers
    time: Integers
    state: Labels
    action: Labels
    reward: Floats | None
    cost: Floats | None
    next_state: Labels
    terminated: Flags
    truncated: Flags


@dataclass
class Simulation:
    status: Literal["completed", "budget_reached"]
    episodes: int  # those that the figures rest on
    mean_return: float
    std_error: float  # of the mean; infinite after a single episode
    std_return: float
    quantiles: Quantiles
    mean_length: float
    cut_share: float
    max_episode_steps: int | None
    seed: int
    warnings: list[str] | None = None
    steps: Steps | None = None
    steps_left_out: int | None = None
