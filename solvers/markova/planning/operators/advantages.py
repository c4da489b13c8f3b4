"""Advantages r + γPv − v, enclosed so that rounding cannot falsify their bounds."""

from collections.abc import Sequence

import numpy as np

from markova.compiled import kernel
from markova.planning.operators.dynamics import Dynamics
from markova.planning.operators.rows import extremes
from markova.threads import in_parallel
from markova.types import TINY, Floats

# A function of the state as a sum that is never rounded, so that later terms hold digits that the first cannot
Terms = Sequence[Floats]

LOWER, UPPER = 0, 1


def advantages(dynamics: Dynamics, discount: float, values: Floats) -> tuple[Floats, Floats]:
    """The least and the most that each pair's advantage can be.

    They sum differences of values, so their width follows the size of those and not of the values. With no discount,
    a sign that the reward and all the differences agree on is exact, and so is a 0.
    """
    if not np.isfinite(values).all():
        return np.full(len(dynamics.row), -np.inf), np.full(len(dynamics.row), np.inf)
    lowest, highest = extremes(values)
    varies, least, most = lowest != highest, np.empty(len(dynamics.row)), np.empty(len(dynamics.row))
    shared = _shared_changes(dynamics, values) if varies and dynamics.shared else np.empty((0, 3))
    arguments = (dynamics, discount, values, varies, shared, least, most)
    in_parallel(_advantages, dynamics.first_pair, *arguments, work=len(dynamics.successor) + len(dynamics.row))
    return least, most


def advantage_bound(dynamics: Dynamics, terms: Terms, side: int) -> Floats:
    """The LOWER or the UPPER bound on each pair's r + Pv − v, where v is the sum of the terms."""
    for term in terms:
        dynamics = dynamics.with_reward(advantages(dynamics, 1.0, term)[side])
    return dynamics.reward


@kernel(reorders=True, inline=True)
def _changes(dynamics: Dynamics, row: int, values: Floats, origin: float) -> tuple[float, float]:
    """A row's expected rise from `origin`, and its expected fall."""
    rise = fall = 0.0
    for entry in range(dynamics.first_entry[row], dynamics.first_entry[row + 1]):
        term = dynamics.probability[entry] * (values[dynamics.successor[entry]] - origin)
        rise, fall = rise + (term if term > 0 else 0.0), fall - (0.0 if term > 0 else term)
    return rise, fall


@kernel(allocates=True)
def _shared_changes(dynamics: Dynamics, values: Floats) -> Floats:
    """Each row's changes from the value of its likeliest successor, and that value, so that it is read only once."""
    first = dynamics.first_entry
    changes = np.zeros((len(first) - 1, 3))
    for row in range(len(changes)):
        likeliest = 0.0
        for entry in range(first[row], first[row + 1]):
            if dynamics.probability[entry] > likeliest:
                likeliest, changes[row, 2] = dynamics.probability[entry], values[dynamics.successor[entry]]
        changes[row, 0], changes[row, 1] = _changes(dynamics, row, values, changes[row, 2])
    return changes


@kernel()
def _advantages(
    start: int,
    stop: int,
    dynamics: Dynamics,
    discount: float,
    values: Floats,
    varies: bool,
    shared: Floats,
    least: Floats,
    most: Floats,
) -> None:
    for state in range(max(start, 0), stop):
        here = values[state]
        decay = (1 - discount) * here
        for pair in range(dynamics.first_pair[state], dynamics.first_pair[state + 1]):
            row, reward = dynamics.row[pair], dynamics.reward[pair]
            rise = fall = 0.0
            if len(shared):
                step = shared[row, 2] - here
                rise, fall = shared[row, 0] + max(step, 0), shared[row, 1] - min(step, 0)
            elif varies:
                rise, fall = _changes(dynamics, row, values, here)
            advantage = reward + discount * (rise - fall) - decay
            error = dynamics.rounding * (abs(reward) + rise + fall + abs(decay)) + dynamics.slack + TINY
            is_signed = (discount == 1) & ((reward == 0) | (abs(reward) > dynamics.slack))
            floor = min(reward, TINY) if is_signed & (reward >= 0) & (fall == 0) else -np.inf
            ceiling = max(reward, -TINY) if is_signed & (reward <= 0) & (rise == 0) else np.inf
            least[pair], most[pair] = max(advantage - error, floor), min(advantage + error, ceiling)
