"""What a timed model adds to a simulation."""

import math

import numpy as np

from markova.declared import Declared
from markova.errors import Fault, InvalidInput
from markova.model import Model
from markova.planning.timed import no_horizon
from markova.simulators.simulation.episodes import Players, Records
from markova.simulators.simulation.options import SimulateOptions
from markova.simulators.simulation.result import PerTime, SimulatedMeasure, Simulation, simulated_measure
from markova.simulators.system import System
from markova.simulators.time import drawn_times, time_to_fade
from markova.types import Floats

# By default, a discounted episode goes on until an amount counts this little, or for this many steps.
NEGLIGIBLE, MOST_STEPS = 1e-6, 100_000


def with_default_limits(source: Model | Declared | System, options: SimulateOptions) -> SimulateOptions:
    """Also refuses options that do not suit the model."""
    if isinstance(source, System) or not source.is_timed:
        if options.max_episode_time is not None:
            detail = "max_episode_time needs a model with durations or rates. Use max_episode_steps."
            raise InvalidInput(Fault(("max_episode_time",), detail))
        return options
    if options.stages:
        fault = no_horizon("Give one policy, and a max_episode_time.")
        raise InvalidInput(fault if options.horizon else Fault(("policy_by_stage",), fault.detail))
    if "max_episode_steps" in options.model_fields_set:
        return options
    if options.max_episode_time is not None:
        return options.model_copy(update={"max_episode_steps": None})
    limits = {"max_episode_time": time_to_fade(options.discount, NEGLIGIBLE), "max_episode_steps": MOST_STEPS}
    return options.model_copy(update=limits) if options.discount < 1 else options


def timed_players(players: Players, n_measures: int, options: SimulateOptions, listed_steps: int) -> Players:
    """They discount by themselves, and their last two measures are time and discounted time."""
    most_time = math.inf if options.max_episode_time is None else options.max_episode_time
    simulator = drawn_times(players.simulator, players.measures, n_measures, options.discount, most_time, listed_steps)
    return players._replace(simulator=simulator, measures=simulator.measures)


def add_times(
    simulation: Simulation,
    options: SimulateOptions,
    episodes: Records,
    returns: Floats,
    sums: dict[str, Floats],
    times: Floats,
) -> None:
    simulation.mean_time, simulation.max_episode_time = float(times.mean()), options.max_episode_time
    if options.discount == 1 and 0 < simulation.mean_time < math.inf:
        whole, measures = ratio(returns, times), {name: ratio(each, times) for name, each in sums.items()}
        simulation.per_time = PerTime(whole.value, whole.std_error, measures or None)
    stopped = episodes["cut"] & (episodes["length"] == (simulation.max_episode_steps or 0))
    if options.discount < 1 and (left := float((options.discount**times * stopped).mean())) > 1e-3:
        simulation.warnings = [
            f"Episodes were cut at max_episode_steps while an amount still counted {left:.2g} on average. Allow more."
        ]


def ratio(sums: Floats, times: Floats) -> SimulatedMeasure:
    """All the sums over all the times, with the standard error of the delta method."""
    time = float(np.mean(times))
    value = simulated_measure(sums).value / time
    return SimulatedMeasure(value, simulated_measure(sums - value * times).std_error / time)
