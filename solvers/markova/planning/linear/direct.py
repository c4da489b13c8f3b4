"""Solves linear systems by elimination, and small models by exact policy iteration."""

from typing import Any, cast

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from markova.compiled import kernel
from markova.planning.linear.factors import MOST_WIDE, WIDE
from markova.planning.operators.chain import Chain, compiled_chain_of
from markova.planning.operators.dynamics import Dynamics
from markova.planning.operators.sparse import compiled_backup
from markova.planning.tuning import TUNING
from markova.types import Floats, Integers

MOST_ROUNDS = 30
ONE: Any = np.uint64(1)


def solve_directly(chain: Chain, discount: float, right_side: Floats) -> Floats:
    """Solves (I − γP)x = right_side. The answer is not finite if the matrix is singular."""
    if len(right_side) <= TUNING.dense_states:
        return eliminate(chain, discount, right_side)
    try:
        return cast(Floats, decompose(chain, discount).solve(right_side))
    except RuntimeError:
        return np.full(len(right_side), np.nan)


def decompose(chain: Chain, discount: float) -> SuperLU:
    """The sparse LU factors of I − γP."""
    n = len(chain.reward)
    moves = sparse.csr_array((chain.probability, chain.successor, chain.first), shape=(n, n)).tocoo()
    leaves, states = moves.row != moves.col, np.arange(n)
    parts = [(-discount * moves.data[leaves], moves.row[leaves], moves.col[leaves])]
    parts.append((_diagonal(chain, discount), states, states))
    # A wide row fills all that is eliminated after it. Stored zeros across and down make the ordering put it last.
    if len(wide := (np.diff(chain.first) > WIDE).nonzero()[0]) <= MOST_WIDE:
        across = np.tile(states, len(wide)), wide.repeat(n)
        parts += [(np.zeros(n * len(wide)), *across), (np.zeros(n * len(wide)), *across[::-1])]
    entries, *places = map(np.concatenate, zip(*parts, strict=True))
    matrix = sparse.csc_array((entries, tuple(places)), shape=(n, n))
    # The matrix is diagonally dominant, so pivoting could only spoil the ordering.
    return splu(matrix, diag_pivot_thresh=0, options={"SymmetricMode": True})


@kernel(allocates=True)
def _diagonal(chain: Chain, discount: float) -> Floats:
    """1 − γp(s | s), from the chance to leave s, which keeps its digits when that is tiny."""
    diagonal = np.empty(len(chain.reward))
    for state in range(len(diagonal)):
        leaves = 0.0 if chain.first[state] < chain.first[state + 1] else 1.0
        for entry in range(chain.first[state], chain.first[state + 1]):
            leaves += chain.probability[entry] if chain.successor[entry] != state else 0.0
        diagonal[state] = 1 - discount + discount * leaves
    return diagonal


@kernel(allocates=True, reorders=True)
def eliminate(chain: Chain, discount: float, right_side: Floats) -> Floats:
    """Gaussian elimination that skips zeros. A pivot is the sum of the chances to move on, so none cancels."""
    n, stops = np.uint64(len(right_side)), np.empty(len(right_side))
    rows, x = np.zeros((len(right_side), len(right_side))), right_side.copy()
    reach = np.zeros(len(right_side), np.uint64)  # where each row's zeros begin
    for i in range(n):
        row, end = rows[i], i + ONE
        for entry in range(chain.first[i], chain.first[i + ONE]):
            row[chain.successor[entry]] -= discount * chain.probability[entry]
            end = max(end, chain.successor[entry] + ONE)
        stops[i] = 1 - discount if chain.first[i] < chain.first[i + ONE] else 1.0
        for k in range(i):
            if row[k]:
                factor, end = row[k] / rows[k, k], max(end, reach[k])
                x[i], stops[i] = x[i] - factor * x[k], stops[i] - factor * stops[k]
                for j in range(k + ONE, reach[k]):
                    row[j] -= factor * rows[k, j]
        moves = 0.0
        for j in range(i + ONE, end):
            moves -= row[j]
        row[i], reach[i] = stops[i] + moves, end
    for back in range(n):
        i = n - ONE - back
        known = 0.0
        for j in range(i + ONE, reach[i]):
            known += rows[i, j] * x[j]
        x[i] = (x[i] - known) / rows[i, i]
    return x


@kernel(allocates=True)
def iterate_exactly(dynamics: Dynamics, discount: float, choice: Integers) -> Floats:
    """Policy iteration from this policy, in one call: on a small model the calls cost more than the work."""
    for _ in range(MOST_ROUNDS):
        chain = compiled_chain_of(dynamics, choice)
        values = eliminate(chain, discount, chain.reward)
        if not np.isfinite(values.sum()):
            return np.zeros(len(values))
        last, choice = choice, compiled_backup(dynamics, discount, values).choice
        changes = 0
        for state in range(len(choice)):
            changes += choice[state] != last[state]
        if not changes:
            break
    return values
