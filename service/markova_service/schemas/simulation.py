"""A request to simulate. The result describes what `json.write` makes of a `Simulation`."""

from typing import Literal

from markova.options import LabelOption, Options
from markova.simulators.simulation import SimulateOptions
from markova_service.schemas.models import ModelRequest
from markova_service.schemas.naming import NamesPolicy
from markova_service.schemas.planning import Number


class SimulateRequest(NamesPolicy, SimulateOptions, ModelRequest):
    """A model and a policy."""


class Quantiles(Options):
    """Each value is the least return that at least this share of the episodes did not exceed."""

    probability: list[float]
    value: list[float]


class SimulatedSteps(Options):
    """The columns of a log, with `reward` or `cost` as in the model."""

    episode: list[int]
    time: list[int]
    state: list[LabelOption] | list[list[float]]
    action: list[LabelOption]
    reward: list[float] | None = None
    cost: list[float] | None = None
    next_state: list[LabelOption] | list[list[float]]
    terminated: list[bool]
    truncated: list[bool]


class SimulateResult(Options):
    status: Literal["completed", "budget_reached"]
    episodes: int
    """Those that the figures rest on: fewer than were asked for if time ran out."""
    mean_return: float
    """The mean discounted sum of an episode's rewards, or of its costs."""
    std_error: Number
    """Of `mean_return`. It is infinite after a single episode."""
    std_return: Number
    """The standard deviation of the returns."""
    quantiles: Quantiles
    mean_length: float
    cut_share: float
    """The share of the episodes that were cut at `max_episode_steps`, whose returns lack what would have followed."""
    max_episode_steps: int | None = None
    seed: int
    warnings: list[str] | None = None
    """From a template, what the simulation does not show."""
    steps: SimulatedSteps | None = None
    steps_left_out: int | None = None
    """How many steps `max_listed_steps` kept out of `steps`."""
