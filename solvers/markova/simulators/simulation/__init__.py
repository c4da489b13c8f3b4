"""Runs a policy on a model many times, to see the spread of what it earns."""

from typing import Any

from markova.model import Model, Policy
from markova.simulators.builtins import BUILTINS
from markova.simulators.simulation.options import SimulateOptions
from markova.simulators.simulation.result import Simulation
from markova.simulators.simulation.runner import run

__all__ = ["SimulateOptions", "Simulation", "run", "simulate", "warm_up"]


def simulate(model: Model, policy: Policy | None = None, **options: Any) -> Simulation:
    """The returns of a policy over sampled episodes. The options are the fields of `SimulateOptions`."""
    return run(model, SimulateOptions(policy=policy, **options))


def warm_up() -> None:
    """Compiles the kernels of simulation and of the templates, or loads them from the cache."""
    simulate(BUILTINS.build("inventory", {}), "uniform", episodes=1, max_episode_steps=1)
