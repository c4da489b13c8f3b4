"""Evaluates policies by the cheapest means that the run shows to work."""

from collections.abc import Callable

import numpy as np

from markova.planning.search.chain import Chain, is_small, solve_directly, sweep
from markova.planning.search.krylov import solve_iteratively
from markova.planning.search.order import flow_order
from markova.types import Floats, Indices

# Sweeps go on while each shrinks the residual at least this much.
SLOW = 0.85


class Evaluator:
    """Plain sweeps until they turn out slow, then BiCGSTAB, and LU where that fails. Small chains go straight to LU."""

    def __init__(self, discount: float, interrupted: Callable[[], bool]) -> None:
        self._discount, self._interrupted = discount, interrupted
        self.order: Indices | None = None

    def __call__(self, chain: Chain, values: Floats, target: float) -> Floats:
        """Values whose residual has a span of `target` or less, where rounding and time allow."""
        after, span = sweep(chain, self._discount, values)
        sweeps = 1
        while span > target and self.order is None and not is_small(chain) and not self._interrupted():
            values, last_span = after, span
            after, span = sweep(chain, self._discount, values)
            sweeps += 1
            if sweeps > 3 and span > SLOW * last_span:
                break
        if span <= target or self._interrupted():
            return after
        residual = centred(after - values)
        if is_small(chain):
            correction = solve_directly(chain, self._discount, residual)
        else:
            self.order = flow_order(chain, after)
            correction, _ = solve_iteratively(
                chain, self._discount, self.order, residual, target / 2, 300, self._interrupted
            )
        return values + correction if np.isfinite(correction.sum()) else after


def centred(values: Floats) -> Floats:
    """Without a large common part, which changes no choice and only adds rounding."""
    return values - centre(values.min(), values.max())


def centre(lowest: float, highest: float) -> float:
    """The middle of a range that is far from 0, else 0. A terminal state's 0 is therefore never moved."""
    return (lowest + highest) / 2 if max(lowest, -highest) > highest - lowest else 0.0
