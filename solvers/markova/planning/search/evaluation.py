"""Evaluates policies by the cheapest means that the run shows to work."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from itertools import islice

import numpy as np

from markova.compiled import kernel
from markova.planning.chain import Chain, sweep
from markova.planning.search.direct import solve_directly, widest_front
from markova.planning.search.factors import backward, factorise, forward, precondition
from markova.planning.search.krylov import bicgstab
from markova.planning.search.order import flow_order
from markova.types import Floats, Indices

Multiply = Callable[[Floats, Floats], None]

# Up to this many states, LU decomposition beats everything else.
SMALL = 128
# Sweeps are slow if, after this many, twice as many again would not reach the target.
TRIAL_SWEEPS = 8
# The first policies are often slow where the best is not, so this many are left half evaluated.
PATIENCE = 4
MOST_PLAIN, MOST_PRECONDITIONED = 20, 300
# LU factors are dense across the front of an elimination, so a wider one would take minutes and gigabytes.
WIDEST_FRONT = 3000
# An order is kept until this share of the states have changed their action.
STALE = 0.05


class Means(IntEnum):
    """Each is taken up once the one before has proved too slow."""

    SWEEPS = 0
    KRYLOV = 1
    PRECONDITIONED_KRYLOV = 2
    LU = 3


class Evaluator:
    """Keeps what it has learned about one policy's chain for the next, which is much like it."""

    def __init__(self, n_states: int, discount: float, interrupted: Callable[[], bool], patience: int = PATIENCE):
        self.discount, self.interrupted = discount, interrupted
        self.order: Indices | None = None
        self.work = 0  # entries read
        self.thorough = True  # whether the last evaluation was not left half done
        self._means = Means.LU if n_states <= SMALL else Means.SWEEPS
        self._patience, self._changed = patience, 0.0

    def __call__(self, chain: Chain, values: Floats, target: float, changed: float = 0.0) -> Floats:
        """Values whose residual has a span of `target` or less, where rounding and time allow.

        `changed` is the share of states whose row is not the last chain's.
        """
        self._changed += changed
        self.thorough = True
        after, span = self._sweep(chain, values)
        sweeps = 1
        while span > target and self._means == Means.SWEEPS and not self.interrupted():
            values, last_span = after, span
            after, span = self._sweep(chain, values)
            sweeps += 1
            if sweeps >= TRIAL_SWEEPS and span * min(span / last_span, 1) ** (2 * TRIAL_SWEEPS) > target:
                if self._patience:
                    self._patience, self.thorough = self._patience - 1, False
                    return after
                self._means = Means.KRYLOV

        while span > target and not self.interrupted():
            means, last_span = self._means, span
            correction, solved = self._solve(chain, after, centred(after - values), target / span / 2)
            if np.isfinite(correction.sum()):
                corrected = centred(values + correction)
                if means == Means.LU:
                    return corrected
                corrected_after, corrected_span = self._sweep(chain, corrected)
                if solved or corrected_span < span:
                    values, after, span = corrected, corrected_after, corrected_span
            if not solved:
                self._escalate(chain)
            if self._means == means and not span < last_span / 2:
                break
        return after

    def _sweep(self, chain: Chain, values: Floats) -> tuple[Floats, float]:
        self.work += len(chain.successor)
        return sweep(chain, self.discount, values)

    def _escalate(self, chain: Chain) -> None:
        if self.order is None:
            self._means = Means.PRECONDITIONED_KRYLOV
        elif widest_front(chain, self.order) <= WIDEST_FRONT:
            self._means = Means.LU

    def _solve(self, chain: Chain, values: Floats, residual: Floats, reduction: float) -> tuple[Floats, bool]:
        """Solves (I − γP)x = residual, and says whether that shrank the residual by `reduction`."""
        if self._means == Means.KRYLOV:
            plain = partial(_multiply, chain._replace(reward=np.zeros(len(residual))), self.discount)
            return self._iterate(chain, plain, residual, reduction, MOST_PLAIN)
        if self._means == Means.LU:
            self.work += 20 * len(chain.successor)
            return solve_directly(chain, self.discount, residual), True

        if self.order is None or self._changed > STALE:
            self.order, self._changed = flow_order(chain, values), 0.0
        self.work += 4 * len(chain.successor)
        factors = factorise(chain, self.discount, self.order)
        right_side = residual[self.order] / factors.pivot
        forward(factors, right_side)
        preconditioned = partial(precondition, factors, np.empty(len(residual)))
        solution, solved = self._iterate(chain, preconditioned, right_side, reduction, MOST_PRECONDITIONED)
        backward(factors, solution, right_side)
        solution[self.order] = right_side
        return solution, solved

    def _iterate(self, chain: Chain, multiply: Multiply, b: Floats, reduction: float, most: int) -> tuple[Floats, bool]:
        size, x = float(abs(b).max()), np.zeros(len(b))
        if not 0 < size < np.inf:
            return x, False
        for left in islice(bicgstab(multiply, b / size, x), most):
            self.work += 2 * len(chain.successor)
            if left <= max(reduction, 1e-12) or self.interrupted():
                return x * size, True
        return x * size, False


def _multiply(unrewarded: Chain, discount: float, x: Floats, out: Floats) -> None:
    np.subtract(x, sweep(unrewarded, discount, x)[0], out=out)


def centred(values: Floats) -> Floats:
    """Without a large common part, which changes no choice and only adds rounding."""
    middle = centre(*_extremes(values))
    return values - middle if middle else values


def centre(lowest: float, highest: float) -> float:
    """The middle of a range that is far from 0, else 0. A terminal state's 0 is therefore never moved."""
    return (lowest + highest) / 2 if lowest > highest / 2 > 0 or highest < lowest / 2 < 0 else 0.0


@kernel()
def _extremes(values: Floats) -> tuple[float, float]:
    lowest, highest = np.inf, -np.inf
    for value in values:
        lowest, highest = min(lowest, value), max(highest, value)
    return lowest, highest
