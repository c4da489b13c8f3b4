import numpy as np

from markova.compiled import kernel
from markova.planning.dynamics import Dynamics
from markova.types import Floats, Indices, Integers


@kernel()
def improve_in_order(
    dynamics: Dynamics, discount: float, order: Indices, backwards: bool, values: Floats, choice: Integers
) -> None:
    """A Gauss-Seidel sweep of the optimal operator, in place, with each pair's self-loop solved out."""
    for i in range(len(order)):
        state = order[len(order) - 1 - i if backwards else i]
        best, chosen = -np.inf, choice[state]
        for pair in range(dynamics.first_pair[state], dynamics.first_pair[state + 1]):
            row, leaves, expected = dynamics.row[pair], 0.0, 0.0
            for entry in range(dynamics.first_entry[row], dynamics.first_entry[row + 1]):
                successor = dynamics.successor[entry]
                weight = dynamics.probability[entry] if successor != state else 0.0
                leaves += weight
                expected += weight * values[successor]
            q = (dynamics.reward[pair] + discount * expected) / (1 - discount + discount * leaves)
            if q > best:
                best, chosen = q, np.int64(pair)
        if best > -np.inf:
            values[state], choice[state] = best, chosen
