"""Passes over the steps in which a state stays as it is, which leaves every total as it was."""

import numpy as np
from scipy import sparse

from markova.model.groups import offsets, owners
from markova.planning.operators.dynamics import Dynamics, copy_rows
from markova.types import EPSILON

# A pair that stays with a smaller chance takes few steps as it is.
SLOW = 0.9


def jumps(dynamics: Dynamics) -> Dynamics:
    """For pairs with no reward. Each one that is slow to leave its state gets the row of where it then goes.

    A total's error bound is its residual over the expected steps, and a uniformised model can stay for millions.
    """
    state, n_rows = dynamics.state, len(dynamics.first_entry) - 1
    moves = sparse.csr_array(
        (dynamics.probability, dynamics.successor, dynamics.first_entry), (n_rows, dynamics.n_states)
    )
    (slow,) = (moves[dynamics.row, state] > SLOW).nonzero()
    if not len(slow):
        return dynamics
    first, successor, probability = copy_rows(dynamics, dynamics.row[slow])
    own = owners(first)
    leaves = successor != state[slow][own]
    own, successor, probability, row = own[leaves], successor[leaves], probability[leaves], dynamics.row.copy()
    leaving, sizes = np.unique(own, return_counts=True)  # a row must not be empty
    row[slow[leaving]] = n_rows + np.arange(len(leaving))
    return dynamics._replace(
        row=row,
        first_entry=offsets(np.append(np.diff(dynamics.first_entry), sizes)),
        successor=np.append(dynamics.successor, successor),
        probability=np.append(dynamics.probability, probability / np.bincount(own, probability)[own]),
        rounding=dynamics.rounding + EPSILON,
    )
