"""What a simulation answers. Returns are in the caller's terms: costs, if the model has costs."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model import Model
from markova.model import Records as Columns
from markova.planning.solution import Taken
from markova.simulators.declared.dynamics import DeclaredSimulator
from markova.simulators.declared.system import DeclaredSystem
from markova.simulators.sampling import Simulator
from markova.simulators.simulation.episodes import Records
from markova.simulators.simulation.options import SimulateOptions
from markova.simulators.system import BufferedSimulator, System, listed_model
from markova.simulators.time import DrawnTimes
from markova.types import Flags, Floats, Integers

States = Annotated[Any, "labels, points, or a column for each variable"]
Spread = Annotated[float, "or infinity"]


@dataclass
class Quantiles:
    """Each value is the least return that at least this share of the episodes did not exceed."""

    probability: list[float]
    value: Floats


@dataclass
class SimulatedSteps:
    """The columns of a log, with `reward` or `cost` as in the model."""

    episode: Integers
    time: Integers
    state: States
    action: Taken
    reward: Floats | None
    cost: Floats | None
    next_state: States
    terminated: Flags
    truncated: Flags
    duration: Floats | None = None
    """In a timed model. A step's amount includes what its rate paid meanwhile."""


@dataclass
class SimulatedMeasure:
    """The mean of an episode's discounted sum."""

    value: float
    std_error: Spread


@dataclass
class PerTime:
    """The sum of all the episodes' rewards, or costs, over the sum of their times."""

    value: float
    std_error: Spread
    measures: dict[str, SimulatedMeasure] | None = None
    """The same for each measure."""


@dataclass
class Simulation:
    """The returns of the episodes, summarised."""

    status: Literal["completed", "budget_reached"]
    episodes: int
    """Those that the figures rest on: fewer than were asked for if time ran out."""
    mean_return: float
    """The mean discounted sum of an episode's rewards, or of its costs."""
    std_error: Spread
    """Of `mean_return`. It is infinite after a single episode."""
    std_return: Spread
    """The standard deviation of the returns."""
    quantiles: Quantiles
    mean_length: float
    cut_share: float
    """The share of the episodes that were cut at a limit, whose returns lack what would have followed."""
    max_episode_steps: int | None
    seed: int
    measures: dict[str, SimulatedMeasure] | None = None
    """Present when the model has measures."""
    mean_time: Spread | None = None
    """In a timed model, of an episode."""
    max_episode_time: float | None = None
    per_time: PerTime | None = None
    """In a timed model with no discount, unless an episode stays for ever."""
    warnings: list[str] | None = None
    """Anything that the figures do not show."""
    steps: SimulatedSteps | None = None
    steps_left_out: int | None = None
    """How many steps `max_listed_steps`, or the time limit, kept out of `steps`."""


def summarise(
    problem: Model | System, options: SimulateOptions, episodes: Records, most_steps: int | None, seed: int
) -> Simulation:
    returns, count = np.sort(problem.signed(episodes["total"])), len(episodes)
    mean, spread = _mean_and_spread(returns)
    ranks = np.ceil(np.multiply(options.quantiles, count)).astype(np.int64).clip(1)
    return Simulation(
        status="completed" if count == options.episodes else "budget_reached",
        episodes=count,
        mean_return=mean,
        std_error=spread / math.sqrt(count),
        std_return=spread,
        quantiles=Quantiles(options.quantiles, returns[ranks - 1]),
        mean_length=float(episodes["length"].mean()),
        cut_share=float(episodes["cut"].mean()),
        max_episode_steps=most_steps,
        seed=seed,
    )


def simulated_measure(sums: Floats) -> SimulatedMeasure:
    mean, spread = _mean_and_spread(sums)
    return SimulatedMeasure(mean, spread / math.sqrt(len(sums)))


def _mean_and_spread(sums: Floats) -> tuple[float, float]:
    if not math.isfinite(largest := float(abs(sums).max())):
        raise InvalidInput(Fault(("model",), "The returns overflow float64. Use a larger unit."))
    # A power of two changes no digit, and keeps sums and squares from overflowing.
    unit = math.ldexp(0.5, math.frexp(largest)[1])
    scaled = sums / unit
    return unit * float(scaled.mean()), unit * float(scaled.std(ddof=1)) if len(sums) > 1 else math.inf


def listed_steps(problem: Model | System, simulator: Simulator, steps: Records) -> SimulatedSteps:
    """The steps as a log's columns, with the labels or the points of their states and actions."""
    state: Any
    action: Any
    next_state: Any
    duration = None
    if isinstance(simulator, DrawnTimes):
        duration, simulator = simulator.durations[: len(steps)], simulator.simulator
    if isinstance(simulator, BufferedSimulator | DeclaredSimulator):
        state, next_state = (
            simulator.buffer.points[steps[end] & simulator.buffer.wrap] for end in ("state", "next_state")
        )
        if isinstance(problem, DeclaredSystem):
            state, next_state = (problem.declared.states.columns_of(points.T) for points in (state, next_state))
            action = Columns(problem.declared.actions, steps["action"])
        else:
            action = np.array(problem.actions, object)[steps["action"]]
    else:
        model = listed_model(problem)
        assert model is not None
        state, next_state = model.states[steps["state"]], model.states[steps["next_state"]]
        action = model.action_labels(model.first_pair[steps["state"]] + steps["action"])
        if spaces := model.spaces:
            state, next_state = Columns(spaces.states, state), Columns(spaces.states, next_state)
            action = Columns(spaces.actions, action)
    amounts = problem.signed(steps["reward"])
    return SimulatedSteps(
        episode=steps["episode"],
        time=steps["time"],
        state=state,
        action=action,
        reward=None if problem.minimise else amounts,
        cost=amounts if problem.minimise else None,
        next_state=next_state,
        terminated=steps["terminated"],
        truncated=steps["truncated"],
        duration=duration,
    )
