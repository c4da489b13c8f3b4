"""A policy's expected discounted visits x = s + γxP, by the cheapest linear solver that the run shows to work."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from math import inf

import numpy as np

from markova.compiled import kernel
from markova.planning.chains.elimination import Elimination
from markova.planning.linear.direct import decompose
from markova.planning.linear.factors import Triangle, backward, factorise, forward, precondition
from markova.planning.linear.krylov import bicgstab
from markova.planning.linear.order import flow_order
from markova.planning.operators.chain import Chain
from markova.planning.tuning import TUNING
from markova.types import EPSILON, Floats

# The residual that is sought, in total, as a share of the start. A value then errs by this share of the largest.
RESIDUAL = 1e-12
# A solver that leaves more than this share of a residual gives way to the next.
SLOW = 1e-6

# From a residual and the share of it that may be left, to a correction
Solve = Callable[[Floats, float], Floats]


class Visits:
    """With no discount, the chains must end. A terminal state's visits are its arrivals."""

    def __init__(self, discount: float, interrupted: Callable[[], bool]) -> None:
        self._discount, self._interrupted, self._level = discount, interrupted, 0

    def __call__(self, chain: Chain, start: Floats, visits: Floats) -> Floats:
        """From a guess. A state that neither it nor the start can reach gets exactly 0."""
        self._level = max(self._level, int(chain.size <= TUNING.short_row * len(start)))
        left = self._residual(chain, start, visits)
        for level in range(self._level, 3):
            # One hard policy does not make the next hard enough for a factorisation.
            solve, self._level = None, min(level, 1)
            while (size := float(abs(left).sum())) > (aim := RESIDUAL + 4 * EPSILON * float(abs(visits).sum())):
                if self._interrupted():
                    break
                solve = solve or (self._plain, self._preconditioned, self._direct)[level](chain, visits)
                with np.errstate(all="ignore"):
                    latest = visits + size * solve(left / size, aim / size / 2)
                    after = float(abs(residual := self._residual(chain, start, latest)).sum())
                if after < size or (level == 2 and after < inf):
                    visits, left = latest, residual
                if not after <= max(SLOW * size, 100 * aim) or after > size / 2:
                    break
            if abs(left).sum() <= 100 * aim or self._interrupted():
                break
        return visits.clip(0)

    def _residual(self, chain: Chain, start: Floats, visits: Floats) -> Floats:
        _multiply(chain, self._discount, visits, out := np.empty(len(start)))
        return start - out

    def _plain(self, chain: Chain, _: Floats) -> Solve:
        return partial(self._iterate, partial(_multiply, chain, self._discount), TUNING.plain_krylov_iterations)

    def _preconditioned(self, chain: Chain, visits: Floats) -> Solve:
        own = factorise(chain, self._discount, flow_order(chain, visits))
        factors = own._replace(pivot=np.ones(len(visits)), lower=_transposed(own.upper), upper=_transposed(own.lower))
        multiply, pivot = partial(precondition, factors, np.empty(len(visits))), np.empty(len(visits))
        most = min(2 * (TUNING.plain_krylov_iterations + own.front), TUNING.most_krylov_iterations)
        pivot[own.order], self._front = own.pivot, own.front
        return lambda b, share: backward(factors, self._iterate(multiply, most, forward(factors, b), share)) / pivot

    def _direct(self, chain: Chain, visits: Floats) -> Solve:
        if self._front > TUNING.widest_front:
            return self._preconditioned(chain, visits)
        if self._discount == 1:
            factors = Elimination(chain)
            return lambda b, _: factors.visits(b)
        lu = decompose(chain, self._discount)
        return lambda b, _: lu.solve(b, "T")

    def _iterate(self, multiply: Callable[[Floats, Floats], None], most: int, b: Floats, share: float) -> Floats:
        x = np.zeros(len(b))
        for left in islice(bicgstab(multiply, b, x), most):
            if not left > max(share, TUNING.krylov_floor) or self._interrupted():
                break
        return x


@kernel()
def _multiply(chain: Chain, discount: float, x: Floats, out: Floats) -> None:
    """out ← x(I − γP)."""
    for state in range(len(x)):
        out[state] = x[state]
    for state in range(len(x)):
        leaving = discount * x[state]
        if leaving:
            for entry in range(chain.first[state], chain.first[state + 1]):
                out[chain.successor[entry]] -= leaving * chain.probability[entry]


@kernel(allocates=True)
def _transposed(triangle: Triangle) -> Triangle:
    n, size = len(triangle.first) - 1, triangle.first[-1]
    first, column, weight = np.zeros(n + 2, np.uint32), np.empty(size, np.uint32), np.empty(size)
    for entry in range(size):
        first[triangle.column[entry] + 2] += 1
    for row in range(2, n + 2):
        first[row] += first[row - 1]
    for row in range(n):
        for entry in range(triangle.first[row], triangle.first[row + 1]):
            place = first[triangle.column[entry] + 1]
            column[place], weight[place] = row, triangle.weight[entry]
            first[triangle.column[entry] + 1] += 1
    return Triangle(first[:-1], column, weight)
