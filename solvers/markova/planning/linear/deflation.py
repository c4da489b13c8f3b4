"""Where no state is terminal, a common part of the values is free, so a residual matters only up to a constant.

Leaving that constant out of a linear system removes its eigenvalue of 1 − γ, which is by far the smallest.
"""

from markova.compiled import kernel
from markova.types import Floats


@kernel(reorders=True)
def deflate(residual: Floats, constant: Floats) -> None:
    """Takes from a residual its projection on `constant`, the unit vector that stands for a constant one."""
    along = 0.0
    for i in range(len(residual)):
        along += residual[i] * constant[i]
    for i in range(len(residual)):
        residual[i] -= along * constant[i]
