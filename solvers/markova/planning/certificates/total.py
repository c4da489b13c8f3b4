"""The certificate for the expected total reward."""

from math import inf
from typing import NamedTuple

import numpy as np

from markova.planning.certificates.graph import (
    can_reach,
    has_no_loop,
    inner_pairs,
    is_policy,
    leads_to,
    recurrent_classes,
)
from markova.planning.operators.advantages import LOWER, UPPER, Terms, advantage_bound
from markova.planning.operators.chain import chain_of
from markova.planning.operators.dynamics import NONE, Dynamics
from markova.types import EPSILON, Flags, Floats, Integers


class Enclosure(NamedTuple):
    """Functions of the state that are claimed to lie below a policy's values, and above every policy's."""

    lower: Terms
    upper: Terms

    def at(self, states: Integers) -> "Enclosure":
        """The same for other states, each of which takes the value of one of these."""
        distinct = {id(term): term for term in (*self.lower, *self.upper)}
        taken = {key: term.take(states) for key, term in distinct.items()}
        return Enclosure(*([taken[id(term)] for term in terms] for terms in self))


def certify(dynamics: Dynamics, values: Floats, choice: Integers, enclosure: Enclosure) -> tuple[float, float]:
    """Bounds the error of the finite values, and the policy's loss. `infinities_hold` checks the other values.

    If r + Pu ≤ u for every pair, then n steps earn at most u less the expected u of the state reached. A loop with a
    strict inequality loses without limit. In any other u is constant, and it is enough that u ≥ 0 there. The lower
    bound is the same with the signs reversed, for the policy's pairs alone.
    """
    if not is_policy(dynamics, choice):
        return inf, inf
    finite = ~np.isinf(values)
    if finite.all():
        followed = dynamics.following(choice)
    else:
        followed = dynamics.following(np.where(finite, choice, NONE))
        # A pair that risks an infinite loss is never worth taking.
        dynamics = dynamics.restricted(finite[dynamics.state] & ~leads_to(dynamics, values == -inf))
        if leads_to(dynamics, ~finite).any() or leads_to(followed, ~finite).any():
            return inf, inf
    ends = choice == NONE
    if not (_holds(dynamics, ends, enclosure.upper, UPPER) and _holds(followed, ends, enclosure.lower, LOWER)):
        return inf, inf
    above, below = (float(distance(terms, values).max(where=finite, initial=0)) for terms in reversed(enclosure))
    return (max(above, below), (above + below) * (1 + EPSILON)) if above + below < inf else (inf, inf)


def _holds(dynamics: Dynamics, ends: Flags, terms: Terms, side: int) -> bool:
    excess = advantage_bound(dynamics, terms, side)
    highest = excess.max(initial=-inf) if side == UPPER else -excess.min(initial=inf)
    if not highest <= 0 or any(term[ends].any() for term in terms):
        return False
    if highest < 0:
        return True
    total = np.sum(terms, axis=0) * (1 if side == UPPER else -1)
    wrong_sign: Flags = total < 2 * EPSILON * np.abs(terms).sum(axis=0)
    return has_no_loop(dynamics, (excess == 0) & wrong_sign[dynamics.state])


def distance(terms: Terms, values: Floats) -> Floats:
    """At least the distance in each state between the sum of the terms and the values."""
    total = terms[0] - values
    size = abs(total)
    for term in terms[1:]:
        total += term
        size += abs(term)
    apart: Floats = abs(total) + len(terms) * EPSILON * size
    return apart


def infinities_hold(
    dynamics: Dynamics, values: Floats, choice: Integers, component: Integers, potential: Enclosure
) -> bool:
    """Whether the policy earns without limit where the value is ∞, and every policy loses so where it is −∞.

    Adding Ph − h to the rewards changes no loop's mean, so with a suitable potential h their signs show the mean's.
    `component` is claimed to hold every loop among the states that lose.
    """
    gains, loses = values == inf, values == -inf
    if gains.any():
        if not is_policy(dynamics, choice):
            return False
        followed = dynamics.following(np.where(gains, choice, NONE))
        least = np.zeros(len(values))
        least[~followed.terminal] = advantage_bound(followed, potential.lower, LOWER)
        recurrent = recurrent_classes(chain_of(followed, followed.first_choice).matrix()) != NONE
        earns = can_reach(followed, recurrent & (least > 0))
        if leads_to(followed, loses).any() or not (least[recurrent] >= 0).all() or not earns[gains].all():
            return False
    if not loses.any():
        return True
    if (inner := inner_pairs(dynamics, component, loses)) is None:
        return False
    loops = dynamics.restricted(inner)
    most = advantage_bound(loops, potential.upper, UPPER)
    return bool((most <= 0).all()) and has_no_loop(loops, most == 0) and not (loses & dynamics.terminal).any()
