"""Betting on coin flips until ruin or the goal."""

import numpy as np
from pydantic import Field

from markova.model import Model, from_table
from markova.options import Options
from markova.simulators.builtins.outcomes import table
from markova.simulators.catalogue import Entry, Probability


class Gambler(Options):
    goal: int = Field(100, ge=2, le=3000)
    """The capital at which the gambler has won, for a reward of 1."""
    win_probability: Probability = 0.4


def gambler(game: Gambler) -> Model:
    amount = np.arange(game.goal)
    capital, stake = ((amount > 0) & (amount <= np.minimum(amount, game.goal - amount)[:, None])).nonzero()
    outcomes = table(
        (capital, stake, capital + stake, game.win_probability, 1.0 * (capital + stake == game.goal)),
        (capital, stake, capital - stake, 1 - game.win_probability, 0),
    )
    return from_table(outcomes, terminal_states=[0, game.goal])


GAMBLER = Entry(
    "gambler",
    "Choose stakes so as to reach a goal before ruin (Sutton and Barto 2018, example 4.3).",
    Gambler,
    gambler,
)
