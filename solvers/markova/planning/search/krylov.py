"""Evaluates a slowly mixing chain: BiCGSTAB (van der Vorst, 1992), preconditioned by an incomplete factorisation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.planning.search.chain import Chain
from markova.types import Floats, Indices

RELAXATION = 0.9
STATS = [0]


class Factors(NamedTuple):
    """I − γP in a given order, each row divided by its pivot: (I − L) + (I − U) + diag(excess)."""

    pivot: Floats
    excess: Floats
    first_lower: Indices
    first_upper: Indices
    lower_column: Indices
    upper_column: Indices
    lower: Floats
    upper: Floats


def solve_iteratively(
    chain: Chain,
    discount: float,
    order: Indices,
    right_side: Floats,
    target: float,
    most: int,
    interrupted: Callable[[], bool],
) -> tuple[Floats, bool]:
    """Solves (I − γP)x = right_side until no residual is above `target`, and says whether it got there."""
    factors = _factorise(chain, discount, order, RELAXATION)
    size = np.abs(right_side).max()
    vectors = np.zeros((8, len(order)))
    _begin(factors, right_side[order] / size, vectors)
    scalars = np.ones(3)
    burst = 1 + 1_000_000 // len(chain.successor)
    residual = np.inf
    for _ in range(0, most, burst):
        residual, its = _iterate(factors, vectors, scalars, target / size, burst)
        STATS[0] += its
        if not residual > target / size or interrupted():
            break
    solution = np.empty(len(order))
    _substitute_back(factors, vectors[0], vectors[1])
    solution[order] = vectors[1] * size
    return solution, residual <= target / size


@kernel(allocates=True)
def _factorise(chain: Chain, discount: float, order: Indices, relaxation: float) -> Factors:
    n, size = len(order), len(chain.successor)
    position = np.empty(n, np.uint32)
    for i in range(n):
        position[order[i]] = i
    f = Factors(
        np.empty(n), np.empty(n), np.zeros(n + 1, np.uint32), np.zeros(n + 1, np.uint32),
        np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size), np.empty(size),
    )  # fmt: skip
    ahead = np.empty(n)  # the sum of each row of U
    n_lower = n_upper = 0
    for i in range(n):
        state = order[i]
        leaves = returns = forward = 0.0
        for entry in range(chain.first[state], chain.first[state + 1]):
            j, weight = position[chain.successor[entry]], discount * chain.probability[entry]
            if j < i:
                f.lower_column[n_lower], f.lower[n_lower] = j, weight
                n_lower += 1
                leaves += weight
                returns += weight * ahead[j]
            elif j > i:
                f.upper_column[n_upper], f.upper[n_upper] = j, weight
                n_upper += 1
                forward += weight
        diagonal = 1 - discount + leaves + forward if chain.first[state] < chain.first[state + 1] else 1.0
        pivot = diagonal - relaxation * returns
        for entry in range(f.first_lower[i], n_lower):
            f.lower[entry] /= pivot
        for entry in range(f.first_upper[i], n_upper):
            f.upper[entry] /= pivot
        f.pivot[i], f.excess[i], ahead[i] = pivot, diagonal / pivot - 2, forward / pivot
        f.first_lower[i + 1], f.first_upper[i + 1] = n_lower, n_upper
    return f


@kernel(inline=True)
def _lower_dot(f: Factors, i: int, x: Floats) -> float:
    total = 0.0
    for entry in range(f.first_lower[i], f.first_lower[i + 1]):
        total += f.lower[entry] * x[f.lower_column[entry]]
    return total


@kernel()
def _substitute_back(f: Factors, x: Floats, solution: Floats) -> None:
    """Solves (I − U)solution = x."""
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for entry in range(f.first_upper[i], f.first_upper[i + 1]):
            total += f.upper[entry] * solution[f.upper_column[entry]]
        solution[i] = total


@kernel()
def _apply(f: Factors, x: Floats, result: Floats, back: Floats, forth: Floats) -> None:
    """(I − L)⁻¹ A (I − U)⁻¹ x, in one pass over the matrix (Eisenstat, 1981)."""
    _substitute_back(f, x, back)
    for i in range(len(x)):
        forth[i] = x[i] + f.excess[i] * back[i] + _lower_dot(f, i, forth)
        result[i] = back[i] + forth[i]


@kernel()
def _begin(f: Factors, right_side: Floats, vectors: Floats) -> None:
    residual, shadow = vectors[1], vectors[2]
    for i in range(len(right_side)):
        residual[i] = shadow[i] = right_side[i] / f.pivot[i] + _lower_dot(f, i, residual)


@kernel(reorders=True)
def _inner(x: Floats, y: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@kernel()
def _true_residual(f: Factors, r: Floats) -> float:
    largest = 0.0
    for i in range(len(r)):
        largest = max(largest, abs(f.pivot[i] * (r[i] - _lower_dot(f, i, r))))
    return largest


@kernel()
def _iterate(f: Factors, vectors: Floats, scalars: Floats, target: float, count: int) -> tuple[float, int]:
    x, r, shadow, p, v, t, back, forth = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
        vectors[5],
        vectors[6],
        vectors[7],
    )
    rho, alpha, omega = scalars[0], scalars[1], scalars[2]
    residual = np.inf
    its = 0
    for _ in range(count):
        its += 1
        last_rho, rho = rho, _inner(shadow, r)
        beta = rho / last_rho * alpha / omega
        for i in range(len(x)):
            p[i] = r[i] + beta * (p[i] - omega * v[i])
        _apply(f, p, v, back, forth)
        alpha = rho / _inner(shadow, v)
        for i in range(len(x)):
            r[i] -= alpha * v[i]
        _apply(f, r, t, back, forth)
        omega = _inner(t, r) / (_inner(t, t) + 1e-300)
        if not np.isfinite(omega):
            return np.nan, its
        for i in range(len(x)):
            x[i] += alpha * p[i] + omega * r[i]
            r[i] -= omega * t[i]
        residual = _true_residual(f, r)
        if residual <= target:
            break
    scalars[0], scalars[1], scalars[2] = rho, alpha, omega
    return residual, its
