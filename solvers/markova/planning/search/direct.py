"""Solves linear systems by elimination, and small models by exact policy iteration."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from markova.compiled import kernel
from markova.planning.backup import greedy_choice
from markova.planning.chain import Chain, compiled_chain_of
from markova.planning.dynamics import Dynamics
from markova.types import Floats, Integers

# Up to this many states, dense elimination beats everything else.
SMALL = 128
MOST_ROUNDS = 30
ONE: Any = np.uint64(1)


def solve_directly(chain: Chain, discount: float, right_side: Floats) -> Floats:
    """Solves (I − γP)x = right_side. The answer is not finite if the matrix is singular."""
    n = len(right_side)
    if n <= SMALL:
        return _eliminate(chain, discount, right_side)
    moves = sparse.csr_array((chain.probability, chain.successor, chain.first), shape=(n, n))
    matrix = sparse.diags_array(_diagonal(chain, discount)) - discount * (
        sparse.triu(moves, 1) + sparse.tril(moves, -1)
    )
    try:
        # The matrix is diagonally dominant, so pivoting could only spoil the ordering.
        solution: Floats = splu(matrix.tocsc(), diag_pivot_thresh=0, options={"SymmetricMode": True}).solve(right_side)
    except RuntimeError:
        return np.full(n, np.nan)
    return solution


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
def _eliminate(chain: Chain, discount: float, right_side: Floats) -> Floats:
    """Gaussian elimination, which skips zeros and, the matrix being diagonally dominant, needs no pivoting."""
    n, diagonal = np.uint64(len(right_side)), _diagonal(chain, discount)
    rows, x = np.zeros((len(right_side), len(right_side))), right_side.copy()
    reach = np.zeros(len(right_side), np.uint64)  # where each row's zeros begin
    for i in range(n):
        row, end = rows[i], i + ONE
        for entry in range(chain.first[i], chain.first[i + ONE]):
            row[chain.successor[entry]] -= discount * chain.probability[entry]
            end = max(end, chain.successor[entry] + ONE)
        row[i] = diagonal[i]
        for k in range(i):
            if row[k]:
                factor, end = row[k] / rows[k, k], max(end, reach[k])
                x[i] -= factor * x[k]
                for j in range(k + ONE, reach[k]):
                    row[j] -= factor * rows[k, j]
        reach[i] = end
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
        values = _eliminate(chain, discount, chain.reward)
        if not np.isfinite(values.sum()):
            return np.zeros(len(values))
        last, choice = choice, greedy_choice(dynamics, discount, values, choice)
        changes = 0
        for state in range(len(choice)):
            changes += choice[state] != last[state]
        if not changes:
            break
    return values
