"""Improves a policy in many states that depend on each other, in one sweep."""

import numpy as np

from markova.compiled import kernel, prefetch, to_int
from markova.planning.dynamics import Dynamics
from markova.planning.rows import AHEAD, fetch_row
from markova.types import Floats, Indices, Integers


@kernel()
def improve_in_order(
    dynamics: Dynamics, discount: float, gain: float, order: Indices, values: Floats, choice: Integers
) -> None:
    """A Gauss-Seidel sweep of the optimal operator, in place, with each pair's self-loop solved out.

    Values that lack a common part c change by `gain` = (1 − γ)c in every backup, so that is taken off the rewards.
    """
    last, last_pair = len(order) - 1, len(dynamics.row) - 1
    for i in range(len(order)):
        coming = dynamics.first_pair[order[min(i + 2 * AHEAD, last)]]
        prefetch(dynamics.row, coming)
        prefetch(dynamics.reward, coming)
        prefetch(dynamics.first_entry, coming)
        fetch_row(dynamics, min(to_int(dynamics.first_pair[order[min(i + AHEAD, last)]]), last_pair))

        state, best = order[i], -np.inf
        for pair in range(dynamics.first_pair[state], dynamics.first_pair[state + 1]):
            row, leaves, expected = dynamics.row[pair], 0.0, 0.0
            for entry in range(dynamics.first_entry[row], dynamics.first_entry[row + 1]):
                successor = dynamics.successor[entry]
                weight = dynamics.probability[entry] if successor != state else 0.0
                leaves += weight
                expected += weight * values[successor]
            q = (dynamics.reward[pair] - gain + discount * expected) / (1 - discount + discount * leaves)
            if best < q < np.inf:
                best, choice[state] = q, pair
        if best > -np.inf:
            values[state] = best
