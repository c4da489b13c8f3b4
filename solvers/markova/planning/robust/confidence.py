"""Confidence sets for multinomial probabilities, which hold for all pairs together at any sample size."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from markova.types import Floats, Indices

# From this many outcomes, a limit on the total change is tighter than the intervals for some values.
WIDE_ROW = 4
# Covers the error of the quantile function.
_MARGIN = 1e-11


class ConfidenceSets(NamedTuple):
    low: Floats  # for each outcome
    high: Floats
    radius: Floats  # for each pair, in the L1 norm


def confidence_sets(first_outcome: Indices, count: Floats, confidence: float) -> ConfidenceSets:
    """Clopper-Pearson intervals, and in a wide row also the L1 ball of Weissman et al. (2003).

    By the union bound, the chance of a miss is shared equally among the pairs that have several outcomes, in a wide
    row between its ball and its intervals, and then among the ends of those.
    """
    width = np.diff(first_outcome).astype(np.int64)
    total, is_wide = np.add.reduceat(count, first_outcome[:-1]), width >= WIDE_ROW
    risk = (1 - confidence) / max(int((width > 1).sum()), 1) / (1 + is_wide)
    # Of two outcomes, one is too likely just where the other is too unlikely.
    tail = (risk / np.where(width == 2, 2, 2 * width)).repeat(width)
    rest = total.repeat(width) - count
    low, high = _lower_limits(count, rest, tail), 1 - _lower_limits(rest, count, tail)
    radius = np.sqrt(2 * (width * np.log(2) - np.log(risk)) / total)
    return ConfidenceSets(low, high, np.where(is_wide, radius, 2.0))


def _lower_limits(successes: Floats, failures: Floats, tail: Floats) -> Floats:
    """The chances under which so many successes, or more, are as unlikely as `tail`."""
    # Quantiles are slow, and small counts recur.
    order = np.lexsort((successes, failures, tail))
    cases = np.array([successes, failures, tail])[:, order]
    is_new = np.append(True, (cases[:, 1:] != cases[:, :-1]).any(0))
    successes, failures, tail = cases[:, is_new]
    limits = np.empty(len(order))
    # The quantile is NaN where there are no successes.
    limits[order] = np.nan_to_num(betaincinv(successes, failures + 1, tail) * (1 - _MARGIN))[is_new.cumsum() - 1]
    return limits
