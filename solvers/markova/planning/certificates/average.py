"""The certificate for the long-run average reward."""

from math import inf

import numpy as np

from markova.planning.answer import Answer
from markova.planning.certificates.graph import inner_pairs
from markova.planning.certificates.total import distance
from markova.planning.operators.advantages import LOWER, UPPER, Terms, advantage_bound, advantages
from markova.planning.operators.dynamics import Dynamics
from markova.planning.operators.interface import Backup
from markova.types import EPSILON, Flags, Floats, Integers


def certify_constant(backup: Backup, ends: bool) -> Answer:
    """For any h, the best gain and the greedy policy's lie between min(Th − h) and max(Th − h) (Odoni, 1969).

    A terminal state gains 0, and its Th − h is that too. The bias is still to be found.
    """
    return _between(backup.lowest_change - backup.noise, backup.highest_change + backup.noise, backup, ends)


def _between(low: float, high: float, backup: Backup, ends: bool) -> Answer:
    is_zero = ends or (low <= 0 <= high and abs(low + high) <= 2 * backup.noise)
    gain, h = 0.0 if is_zero else (low + high) / 2, backup.before
    error = max(high - gain, gain - low) + 2 * EPSILON * max(high, -low) if high - low < inf else inf
    loss = 2 * error + backup.shortfall
    values = np.broadcast_to(gain, len(h))  # which takes no memory
    return Answer(values, backup.choice, error, loss, abs(gain), h, h, unverified=True)


def certify_greedy(dynamics: Dynamics, backup: Backup, tolerance: float) -> tuple[Answer, bool]:
    """As `certify_constant` by a plain pass over the pairs, and whether any ties with its state's greedy one."""
    least, most = advantages(dynamics, 1.0, backup.before)
    low, high = float(least.take(backup.choice).min()), float(most.max())
    has_ties = np.count_nonzero(most >= low - tie_window(high - low, tolerance)) > dynamics.n_states
    return _between(low, high, backup._replace(shortfall=0.0), ends=False), bool(has_ties)


def tie_window(width: float, tolerance: float) -> float:
    """Advantages count as tied within this, given the width of the bounds on the gain."""
    return min(1000 * width, tolerance / 10)


def excess(dynamics: Dynamics, gain: Floats, component: Integers, upper: Terms, potential: Terms) -> float:
    """The most by which any policy's gain exceeds `gain`. `component` is claimed to hold every recurrent class."""
    inner = inner_pairs(dynamics, component, np.ones(len(gain), bool))
    return _beyond(
        dynamics, gain, np.ones(len(dynamics.row), bool) if inner is None else inner, upper, potential, UPPER
    )


def deficit(followed: Dynamics, gain: Floats, recurrent: Flags, lower: Terms, potential: Terms) -> float:
    """The most by which the gain of a policy's chain, with these recurrent states, falls short of `gain`."""
    return _beyond(followed, gain, recurrent[~followed.terminal], lower, potential, LOWER)


def _beyond(dynamics: Dynamics, gain: Floats, recurring: Flags, terms: Terms, potential: Terms, side: int) -> float:
    """If Pu ≤ u for every pair, then u is constant on a recurrent class, and no policy can expect u to rise.

    For any potential h, a class gains no more than the most of r + Ph − h among its pairs (Odoni, 1969). So no gain
    exceeds u by more than that does anywhere. The lower side is the same with the signs reversed.
    """
    sign = 1 if side == UPPER else -1
    if not (sign * advantage_bound(dynamics.unrewarded, terms, side) <= 0).all():
        terms = [np.full(len(gain), sign * (sign * gain).max())]
    bound = np.sum(terms, axis=0)
    over = sign * (advantage_bound(dynamics, potential, side) - bound.repeat(np.diff(dynamics.first_pair)))
    most = np.maximum(over.max(where=recurring, initial=0), (-sign * bound).max(where=dynamics.terminal, initial=0))
    rounding = (len(terms) - 1) * EPSILON * sum(float(abs(term).max()) for term in terms)
    beyond = float(most + rounding + distance(terms, gain).max()) * (1 + 4 * EPSILON)
    return beyond if beyond < inf else inf


def largest_mean(followed: Dynamics, recurrent: Flags, values: Floats, potential: Terms) -> float:
    """At least the size of the values' long-run mean in any recurrent class, which for a bias is 0."""
    acts = ~followed.terminal
    negated = followed.with_reward(-values[acts])
    sides = (abs(advantage_bound(negated, potential, side)) for side in (LOWER, UPPER))
    return float(np.maximum(*sides).max(where=recurrent[acts], initial=abs(values[~acts]).max(initial=0)))


def bias_improvement(
    dynamics: Dynamics, conserving: Flags, gain: Floats, bias: Floats, tie: float, component: Integers, potential: Terms
) -> tuple[float, Flags]:
    """By how much the optimality equations for the bias h fail among the pairs that keep the gain, and those that tie.

    No pair may beat h, and no loop of pairs within `tie` of it may have a mean h below 0 (Veinott, 1966).
    """
    counts = np.diff(dynamics.first_pair)
    least, most = advantages(dynamics, 1.0, bias)
    own_gain, zero = gain.repeat(counts), np.zeros(len(gain))
    ties = conserving & (most - own_gain >= -tie)
    tied = dynamics.restricted(ties)
    has_ties = np.diff(tied.first_pair).max(initial=0) > 1
    by_a_loop = excess(tied.with_reward(-bias[tied.state]), zero, component, [zero], potential) if has_ties else 0.0
    return max(float((least - own_gain).max(where=conserving, initial=0)), by_a_loop), ties
