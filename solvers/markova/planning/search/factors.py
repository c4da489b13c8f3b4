"""An incomplete factorisation of I − γP, which keeps the matrix's own entries and changes only its diagonal."""

from typing import NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.planning.chain import Chain
from markova.planning.rows import dot
from markova.types import Floats, Indices

# The share of what elimination would add elsewhere in a row that goes on its diagonal (Gustafsson, 1978). All of it
# would be exact for smooth errors, but leaves pivots near 0.
RELAXATION = 0.8


class Triangle(NamedTuple):
    first: Indices
    column: Indices
    weight: Floats


class Factors(NamedTuple):
    """I − γP in a given order, with each row divided by its pivot: A = (I − L) + (I − U) + diag(excess)."""

    pivot: Floats
    excess: Floats
    lower: Triangle
    upper: Triangle


@kernel(allocates=True)
def factorise(chain: Chain, discount: float, order: Indices) -> Factors:
    n, size = len(order), len(chain.successor)
    position = np.empty(n, np.uint32)
    for i in range(n):
        position[order[i]] = i
    lower = Triangle(np.zeros(n + 1, np.uint32), np.empty(size, np.uint32), np.empty(size))
    upper = Triangle(np.zeros(n + 1, np.uint32), np.empty(size, np.uint32), np.empty(size))
    pivot, excess, ahead = np.empty(n), np.empty(n), np.empty(n)
    n_lower = n_upper = 0
    for i in range(n):
        begin, end = chain.first[order[i]], chain.first[order[i] + 1]
        behind = forward = returns = 0.0
        for entry in range(begin, end):
            j, moves = position[chain.successor[entry]], discount * chain.probability[entry]
            if j < i:
                lower.column[n_lower], lower.weight[n_lower] = j, moves
                n_lower, behind, returns = n_lower + 1, behind + moves, returns + moves * ahead[j]
            elif j > i:
                upper.column[n_upper], upper.weight[n_upper] = j, moves
                n_upper, forward = n_upper + 1, forward + moves
        lower.first[i + 1], upper.first[i + 1] = n_lower, n_upper
        diagonal = 1 - discount + behind + forward if begin < end else 1.0
        pivot[i] = diagonal - RELAXATION * returns
        scale = 1 / pivot[i]
        excess[i], ahead[i] = diagonal * scale - 2, forward * scale
        for entry in range(lower.first[i], lower.first[i + 1]):
            lower.weight[entry] *= scale
        for entry in range(upper.first[i], upper.first[i + 1]):
            upper.weight[entry] *= scale
    return Factors(pivot, excess, lower, upper)


@kernel(inline=True)
def _row_times(triangle: Triangle, i: int, x: Floats) -> float:
    return dot(triangle.column, triangle.weight, triangle.first[i], triangle.first[i + 1], x)


@kernel()
def forward(factors: Factors, x: Floats) -> None:
    """x ← (I − L)⁻¹x."""
    for i in range(len(x)):
        x[i] += _row_times(factors.lower, i, x)


@kernel()
def backward(factors: Factors, x: Floats, out: Floats) -> None:
    """out ← (I − U)⁻¹x."""
    for i in range(len(x) - 1, -1, -1):
        out[i] = x[i] + _row_times(factors.upper, i, out)


@kernel()
def precondition(factors: Factors, scratch: Floats, x: Floats, out: Floats) -> None:
    """out ← (I − L)⁻¹A(I − U)⁻¹x, in one pass over the entries (Eisenstat, 1981)."""
    backward(factors, x, scratch)
    for i in range(len(x)):
        out[i] = x[i] + factors.excess[i] * scratch[i] + _row_times(factors.lower, i, out)
    for i in range(len(x)):
        out[i] += scratch[i]
