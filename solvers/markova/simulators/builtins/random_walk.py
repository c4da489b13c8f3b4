"""A chain with no choice to make, for comparing ways to evaluate."""

import numpy as np
from pydantic import Field

from markova.model import Model, from_table
from markova.options import Options
from markova.simulators.builtins.outcomes import table
from markova.simulators.catalogue import Entry, Probability


class RandomWalk(Options):
    states: int = Field(5, ge=1, le=1_000_000)
    """How many states lie between the two ends."""
    right_probability: Probability = 0.5
    left_reward: float = 0
    """The reward for reaching the left end."""
    right_reward: float = 1
    """The reward for reaching the right end."""


def random_walk(walk: RandomWalk) -> Model:
    state = np.arange(1, walk.states + 1)
    outcomes = table(
        (state, "walk", state - 1, 1 - walk.right_probability, walk.left_reward * (state == 1)),
        (state, "walk", state + 1, walk.right_probability, walk.right_reward * (state == walk.states)),
    )
    return from_table(outcomes, terminal_states=[0, walk.states + 1], start=(walk.states + 1) // 2)


RANDOM_WALK = Entry(
    "random_walk",
    "A walk from the middle of a line to either end (Sutton and Barto 2018, example 6.2).",
    RandomWalk,
    random_walk,
)
