"""Solves a chain's linear system by LU decomposition."""

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dgesv
from scipy.sparse.linalg import splu

from markova.compiled import kernel
from markova.planning.chain import Chain
from markova.types import Floats


def solve_directly(chain: Chain, discount: float, right_side: Floats) -> Floats:
    """Solves (I − γP)x = right_side. The answer is not finite if the matrix is singular."""
    n = len(right_side)
    solution: Floats
    if n * n <= max(40_000, 8 * len(chain.successor)):
        *_, solution, singular = dgesv(_dense_transpose(chain, discount).T, right_side, overwrite_a=True)
        return np.full(n, np.nan) if singular else solution
    moves = sparse.csr_array((chain.probability, chain.successor, chain.first), shape=(n, n))
    matrix = sparse.diags_array(_diagonal(chain, discount)) - discount * (
        sparse.triu(moves, 1) + sparse.tril(moves, -1)
    )
    try:
        # The matrix is diagonally dominant, so pivoting could only spoil the ordering.
        solution = splu(matrix.tocsc(), diag_pivot_thresh=0, options={"SymmetricMode": True}).solve(right_side)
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


@kernel(allocates=True)
def _dense_transpose(chain: Chain, discount: float) -> Floats:
    """(I − γP)ᵀ, whose memory is I − γP in LAPACK's order."""
    diagonal = _diagonal(chain, discount)
    matrix = np.zeros((len(diagonal), len(diagonal)))
    for state in range(len(diagonal)):
        for entry in range(chain.first[state], chain.first[state + 1]):
            matrix[chain.successor[entry], state] -= discount * chain.probability[entry]
        matrix[state, state] = diagonal[state]
    return matrix
