"""Products of the transition rows with a vector of values."""

from typing import Any

import numpy as np

from markova.compiled import kernel, prefetch, to_int
from markova.model.groups import group_maxima
from markova.planning.operators.dynamics import Dynamics
from markova.threads import in_parallel
from markova.types import Floats, Indices

# How many rows ahead to prefetch
AHEAD = 12


def expectations(dynamics: Dynamics, values: Floats, expected: Floats) -> Floats:
    """Fills `expected` with Pv, one number for each row."""
    in_parallel(fill_expectations, dynamics.first_entry, dynamics, values, expected)
    return expected


def pair_expectations(dynamics: Dynamics, values: Floats) -> Floats:
    """Pv, one number for each pair."""
    return expectations(dynamics, values, np.empty(len(dynamics.first_entry) - 1))[dynamics.row]


def q_from(dynamics: Dynamics, discount: float, values: Floats) -> Floats:
    """Q = r + γPv."""
    return dynamics.reward + discount * pair_expectations(dynamics, values)


def maxima(dynamics: Dynamics, per_pair: Floats) -> Floats:
    """The largest of each state's numbers, and 0 for a terminal state."""
    return group_maxima(dynamics.first_pair, per_pair)


@kernel(reorders=True, inline=True)
def dot(successor: Indices, probability: Floats, begin: int, end: int, values: Floats) -> float:
    total = 0.0
    for entry in range(begin, end):
        total += probability[entry] * values[successor[entry]]
    return total


@kernel(reorders=True)
def _wide_dot(successor: Indices, probability: Floats, begin: int, end: int, values: Floats) -> float:
    """For successors that ascend. If they are consecutive, as in a band, they need not be read."""
    if begin == end or successor[end - 1] - successor[begin] != end - 1 - begin:
        return dot(successor, probability, begin, end, values)
    total, band, chances = 0.0, values[successor[begin] :], probability[begin:end]
    for i in range(len(chances)):
        total += chances[i] * band[i]
    return total


@kernel(inline=True)
def row_product(rows: Any, begin: int, end: int, values: Floats) -> float:
    """`dot` for the entries of a model or a chain."""
    if rows.ascending:
        return _wide_dot(rows.successor, rows.probability, begin, end, values)
    return dot(rows.successor, rows.probability, begin, end, values)


@kernel(inline=True)
def expectation(dynamics: Dynamics, row: int, values: Floats) -> float:
    return row_product(dynamics, dynamics.first_entry[row], dynamics.first_entry[row + 1], values)


@kernel(inline=True)
def fetch_row(dynamics: Dynamics, pair: int) -> None:
    """Asks for a pair's row some time before it is read: rows picked here and there are never in the cache."""
    entry = to_int(dynamics.first_entry[dynamics.row[pair]])
    prefetch(dynamics.successor, entry)
    prefetch(dynamics.probability, entry)
    prefetch(dynamics.probability, entry + 8)


@kernel()
def fill_expectations(start: int, stop: int, dynamics: Dynamics, values: Floats, expected: Floats) -> None:
    for row in range(max(start, 0), stop):
        expected[row] = expectation(dynamics, row, values)


@kernel()
def extremes(values: Floats) -> tuple[float, float]:
    lowest, highest = np.inf, -np.inf
    for value in values:
        lowest, highest = min(lowest, value), max(highest, value)
    return lowest, highest
