"""Runs a policy on a model many times, to see the spread of what it earns."""

from markova.declared import declare
from markova.simulators.builtins import BUILTINS
from markova.simulators.simulation.options import SimulateOptions
from markova.simulators.simulation.result import Simulation
from markova.simulators.simulation.runner import run, simulate

__all__ = ["SimulateOptions", "Simulation", "run", "simulate", "warm_up"]


def warm_up() -> None:
    """Compiles the kernels of simulation and of the templates, or loads them from the cache."""
    options = SimulateOptions(policy="uniform", episodes=1, max_episode_steps=1)
    for template in ("inventory", "maintenance", "queue"):
        run(BUILTINS.build(template, {}), options)
    run(declare({"state": {"x": {"max": 1}}, "reward": "x"}), options)
