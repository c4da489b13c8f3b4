"""Confidence sets for multinomial probabilities, which hold for all pairs together at any sample size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from markova.planning.reductions.reachability import Unresolved
from markova.types import Floats, Indices

# From this many outcomes, a limit on the total change is tighter than the intervals for some values.
WIDE_ROW = 4
# Covers the error of the quantile function.
_MARGIN = 1e-11
# From this many successes and failures, a quantile is slow, and one trial is a small part of an interval's width.
MANY = 1000
ROWS_AT_ONCE = 2**16


class ConfidenceSets(NamedTuple):
    low: Floats  # for each outcome
    high: Floats
    radius: Floats  # for each pair, in the L1 norm


def confidence_sets(
    first_outcome: Indices, count: Floats, confidence: float, interrupted: Callable[[], bool]
) -> ConfidenceSets:
    """Clopper-Pearson intervals, and in a wide row also the L1 ball of Weissman et al. (2003).

    By the union bound, the chance of a miss is shared equally among the pairs that have several outcomes, in a wide
    row between its ball and its intervals, and then among the ends of those. Raises `Unresolved` once `interrupted()`.
    """
    width = np.diff(first_outcome).astype(np.int64)
    total, is_wide = np.add.reduceat(count, first_outcome[:-1]), width >= WIDE_ROW
    risk = (1 - confidence) / max(int((width > 1).sum()), 1) / (1 + is_wide)
    # Of two outcomes, one is too likely just where the other is too unlikely.
    tail = (risk / np.where(width == 2, 2, 2 * width)).repeat(width)
    rest = total.repeat(width) - count
    low, high = np.empty((2, len(count)))
    for first in range(0, len(count), ROWS_AT_ONCE):
        if first and interrupted():
            raise Unresolved
        at = slice(first, first + ROWS_AT_ONCE)
        low[at] = _lower_limits(count[at], rest[at], tail[at])
        high[at] = 1 - _lower_limits(rest[at], count[at], tail[at])
    radius = np.sqrt(2 * (width * np.log(2) - np.log(risk)) / total)
    return ConfidenceSets(low, high, np.where(is_wide, radius, 2.0))


def _lower_limits(successes: Floats, failures: Floats, tail: Floats) -> Floats:
    """The chances under which so many successes, or more, are as unlikely as `tail`."""
    limits, many = np.empty(len(tail)), np.minimum(successes, failures) >= MANY
    for rows, method in ((many, _by_divergence), (~many, _by_quantile)):
        if rows.any():
            limits[rows] = method(successes[rows], failures[rows], tail[rows]) * (1 - _MARGIN)
    return limits


def _by_divergence(successes: Floats, failures: Floats, tail: Floats) -> Floats:
    """Between the exact limit and that for one success fewer (Zubkov and Serov, 2013).

    Of n trials, k or more succeed with a chance of at most Φ(−√(2n D)), where D is the Kullback-Leibler divergence
    of (k − 1)/n from the chance of one. D is convex, so each of Newton's steps ends on the safe side.
    """
    trials = successes + failures
    seen, unseen = (successes - 1) / trials, (failures + 1) / trials
    wanted = np.minimum(ndtri(tail), -0.01) ** 2 / (2 * trials)  # D has no slope at 0
    gap: Floats = np.sqrt(2 * wanted * seen * unseen)
    for _ in range(3):
        divergence = -seen * np.log1p(-gap / seen) - unseen * np.log1p(gap / unseen)
        gap -= (divergence - wanted) * (seen - gap) * (unseen + gap) / gap
    return seen - gap


def _by_quantile(successes: Floats, failures: Floats, tail: Floats) -> Floats:
    # Quantiles are slow, and small counts recur.
    order = np.lexsort((successes, failures, tail))
    cases = np.array([successes, failures, tail])[:, order]
    is_new = np.append(True, (cases[:, 1:] != cases[:, :-1]).any(0))
    successes, failures, tail = cases[:, is_new]
    limits = np.empty(len(order))
    # The quantile is NaN where there are no successes.
    limits[order] = np.nan_to_num(betaincinv(successes, failures + 1, tail))[is_new.cumsum() - 1]
    return limits
