"""Readies a linear approximation to learn: the scale of its steps, and its first weights."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import lsqr

from markova.learning.approximations.bases import RADIAL, TILES, Encoder, feature_matrix, whitening
from markova.learning.approximations.linear import Linear
from markova.learning.approximations.space import Space
from markova.types import Floats

# More features than this are only scaled, one by one.
MOST_WHITENED = 1000


class Conditioned(NamedTuple):
    """Vectors in which one step size suits every direction: uncorrelated, and the longest of length 1."""

    points: Floats
    to_given: Floats  # takes their weights to those of the caller's vectors: a matrix, or a factor for each

    def given_weights(self, blocks: Floats) -> Floats:
        return blocks @ self.to_given.T if self.to_given.ndim == 2 else blocks * self.to_given


def conditioned(points: Floats) -> Conditioned:
    if points.shape[1] <= MOST_WHITENED:
        to_given = whitening(points)
        points = points @ to_given
        points[abs(points) < 1e-14] = 0  # rounding, which would make sparse vectors dense
    else:
        to_given = 1 / np.maximum(abs(points).max(axis=0), 1e-100)
        points = points * to_given
    longest = np.linalg.norm(points, axis=1).max() or 1.0
    return Conditioned(points / longest, to_given / longest)


def largest_square(basis: Encoder) -> float:
    """About the most that φ·φ reaches."""
    if basis.kind == TILES:
        return float(basis.most_active)
    # Bumps overlap most in the middle. Waves and polynomials all reach ±1 in a corner.
    peak = basis.low + basis.terms.mean(axis=0) / basis.scale if basis.kind == RADIAL else basis.low
    return float((feature_matrix(basis, np.array([peak])) ** 2).sum())


def start_from(linear: Linear, values: Floats | float, space: Space) -> None:
    """Sets the weights that come nearest to a value for each state, or to one for all."""
    basis, blocks = linear.basis, linear.weights.reshape(space.n_outputs, -1)
    if isinstance(values, float):
        blocks[:, : basis.size if basis.kind == TILES else 1] = values / (
            basis.most_active if basis.kind == TILES else 1
        )
        return
    features, values = (
        feature_matrix(basis, space.points),
        values.repeat(np.diff(space.first_pair)) if space.by_pair else values,
    )
    if basis.kind == TILES or basis.size > MOST_WHITENED:
        blocks[:] = lsqr(features, values, atol=1e-12, btol=1e-12)[0]
    else:
        to_given = whitening(features)
        blocks[:] = to_given @ ((features @ to_given).T @ values)
