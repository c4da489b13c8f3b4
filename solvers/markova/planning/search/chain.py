"""A deterministic policy's Markov chain, and the plain ways to evaluate it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dgesv
from scipy.sparse.linalg import splu

from markova.compiled import kernel, to_int
from markova.planning.backup import dot
from markova.planning.dynamics import NONE, Dynamics
from markova.threads import in_parallel
from markova.types import Floats, Indices, Integers


class Chain(NamedTuple):
    """A reward and a row for each state. A terminal state's row is empty."""

    reward: Floats
    first: Indices
    successor: Indices
    probability: Floats


def chain_of(dynamics: Dynamics, choice: Integers) -> Chain:
    """Copies the chosen rows, since sweeps over them are much faster once they lie side by side."""
    chain = _allocate(dynamics, choice)
    in_parallel(_copy_rows, chain.first, dynamics, choice, chain)
    return chain


def sweep(chain: Chain, discount: float, values: Floats) -> tuple[Floats, float]:
    """r + γPv, and the span of its change from v."""
    after = np.empty(len(values))
    parts = in_parallel(_sweep, chain.first, chain, discount, values, after)
    fall, gain = parts[0] if len(parts) == 1 else map(max, *parts)
    return after, fall + gain


def is_small(chain: Chain) -> bool:
    return len(chain.reward) <= 128


def solve_directly(chain: Chain, discount: float, reward: Floats) -> Floats:
    """Solves (I − γP)v = reward by LU decomposition. The answer is not finite if the matrix is singular."""
    n = len(reward)
    solution: Floats
    if n * n <= max(40_000, 8 * len(chain.successor)):
        *_, solution, singular = dgesv(_dense_transpose(chain, discount).T, reward, overwrite_a=True)
        return np.full(n, np.nan) if singular else solution
    transitions = sparse.csr_array((chain.probability, chain.successor, chain.first), shape=(n, n))
    try:
        # The matrix is diagonally dominant, so pivoting could only spoil the ordering.
        factors = splu(
            (sparse.eye_array(n, format="csr") - discount * transitions).T,
            permc_spec="COLAMD",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
    except RuntimeError:
        return np.full(n, np.nan)
    solution = factors.solve(reward, trans="T")
    return solution


@kernel(allocates=True)
def _allocate(dynamics: Dynamics, choice: Integers) -> Chain:
    reward, first = np.zeros(len(choice)), np.zeros(len(choice) + 1, np.uint32)
    size = 0
    for state in range(len(choice)):
        if choice[state] != NONE:
            row = dynamics.row[choice[state]]
            reward[state] = dynamics.reward[choice[state]]
            size += to_int(dynamics.first_entry[row + 1] - dynamics.first_entry[row])
        first[state + 1] = size
    return Chain(reward, first, np.empty(size, np.uint32), np.empty(size))


@kernel()
def _copy_rows(start: int, stop: int, dynamics: Dynamics, choice: Integers, chain: Chain) -> None:
    for state in range(start, stop):
        if choice[state] != NONE:
            source, target = dynamics.first_entry[dynamics.row[choice[state]]], chain.first[state]
            for offset in range(chain.first[state + 1] - target):
                chain.successor[target + offset] = dynamics.successor[source + offset]
                chain.probability[target + offset] = dynamics.probability[source + offset]


@kernel()
def _sweep(start: int, stop: int, chain: Chain, discount: float, values: Floats, after: Floats) -> tuple[float, float]:
    fall = gain = -np.inf
    for state in range(start, stop):
        expected = dot(chain.successor, chain.probability, chain.first[state], chain.first[state + 1], values)
        after[state] = chain.reward[state] + discount * expected
        fall, gain = max(fall, values[state] - after[state]), max(gain, after[state] - values[state])
    return fall, gain


@kernel(allocates=True)
def _dense_transpose(chain: Chain, discount: float) -> Floats:
    """(I − γP)ᵀ, whose memory is I − γP in LAPACK's order."""
    n = len(chain.reward)
    matrix = np.zeros((n, n))
    for state in range(n):
        matrix[state, state] = 1.0
        for entry in range(chain.first[state], chain.first[state + 1]):
            matrix[chain.successor[entry], state] -= discount * chain.probability[entry]
    return matrix
