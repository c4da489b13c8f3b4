"""Sources of experience: a sampler for any model, built-in problems, and Gymnasium's environments."""

from typing import Any

from markova.model import Model
from markova.simulators.builtins import BUILTINS
from markova.simulators.environment import Environment, Grid
from markova.simulators.toy_text import GYMNASIUM

__all__ = ["BUILTINS", "GYMNASIUM", "Environment", "Grid", "builtin", "from_gymnasium"]


def builtin(name: str, /, **parameters: Any) -> Model:
    """One of `BUILTINS`, to solve or to learn."""
    return BUILTINS.build(name, parameters)


def from_gymnasium(name: str, /, **parameters: Any) -> Model:
    """The table of one of the environments in `GYMNASIUM`, with its initial distribution and time limit."""
    return GYMNASIUM.build(name, parameters)
