"""Turns a point into features."""

import math
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markova.compiled import kernel
from markova.learning.approximations.options import Basis, Features, Fourier, RadialBasis, Tiles
from markova.types import Floats, Indices

GIVEN, TILES, RADIAL, FOURIER, POLYNOMIAL = range(5)
# A direction in which the features vary this much less than in another is taken as redundant.
REDUNDANT = 1e-11


class Encoder(NamedTuple):
    """Its kind is a branch, not a class, so that it costs no compilation of the loop."""

    kind: int
    size: int
    # A point is first taken to (point − low)·scale.
    low: Floats
    scale: Floats
    terms: Floats  # a row for each tiling's shift, bump's centre, wave's frequencies or product's degrees
    tiles: int

    @property
    def most_active(self) -> int:
        return len(self.terms) if self.kind == TILES else self.size


def encoder(given: Features | Basis, dimensions: int) -> Encoder:
    if isinstance(given, Features):
        return Encoder(GIVEN, dimensions, np.zeros(dimensions), np.ones(dimensions), np.empty((0, dimensions)), 0)
    low = np.array(given.low, float)
    span = np.array(given.high, float) - low
    scale, tiles = 1 / span, 0
    terms: Any
    if isinstance(given, Tiles):
        # Shifts in the ratios 1 : 3 : 5 … keep the tilings off the diagonal (Miller and Glanz 1996).
        kind, tiles, count = TILES, given.tiles or 0, given.tilings or 0
        terms = np.outer(np.arange(count), 2 * np.arange(dimensions) + 1) % count / count
    elif isinstance(given, RadialBasis):
        spacing = span / ((given.centers or 0) - 1)
        kind, scale = RADIAL, np.ones(dimensions) / (given.width or spacing)
        terms = _grid(given.centers or 0, dimensions) * spacing * scale
    elif isinstance(given, Fourier):
        kind, terms = FOURIER, math.pi * _grid((given.order or 0) + 1, dimensions)
    else:
        factors = combinations_with_replacement(range(dimensions + 1), given.degree or 0)
        kind, terms = POLYNOMIAL, [np.bincount(np.array(axes, int), minlength=dimensions + 1)[1:] for axes in factors]
    return Encoder(kind, given.size(dimensions), low, scale, np.array(terms, float, order="C"), tiles)


def _grid(count: int, dimensions: int) -> Floats:
    return np.indices((count,) * dimensions, float).reshape(dimensions, -1).T


@kernel()
def encode(basis: Encoder, point: Floats, scaled: Floats, indices: Indices, values: Floats) -> int:
    """Writes the features that may not be 0, and counts them. Except with tiles and given ones, the first is 1."""
    terms, dimensions, count = basis.terms, len(point), 0
    if basis.kind == GIVEN:
        for axis in range(dimensions):
            if point[axis]:
                indices[count], values[count] = axis, point[axis]
                count += 1
        return count
    for axis in range(dimensions):
        x = (point[axis] - basis.low[axis]) * basis.scale[axis]
        scaled[axis] = x if basis.kind == RADIAL else min(x, 1 - 1e-12) if x > 0 else 0.0
    if basis.kind == TILES:
        for tiling in range(len(terms)):
            tile = tiling
            for axis in range(dimensions):
                tile = tile * (basis.tiles + 1) + int(scaled[axis] * basis.tiles + terms[tiling, axis])
            indices[tiling], values[tiling] = tile, 1.0
        return len(terms)
    if basis.kind == RADIAL:
        indices[0], values[0], count = 0, 1.0, 1
    for term in range(len(terms)):
        total = 1.0 if basis.kind == POLYNOMIAL else 0.0
        for axis in range(dimensions):
            if basis.kind == RADIAL:
                total += (scaled[axis] - terms[term, axis]) * (scaled[axis] - terms[term, axis])
            elif basis.kind == FOURIER:
                total += scaled[axis] * terms[term, axis]
            else:
                total *= _legendre(int(terms[term, axis]), 2 * scaled[axis] - 1)
        indices[count] = count
        values[count] = (
            math.exp(-total / 2) if basis.kind == RADIAL else math.cos(total) if basis.kind == FOURIER else total
        )
        count += 1
    return count


@kernel(inline=True)
def _legendre(degree: int, x: float) -> float:
    before, value = 0.0, 1.0
    for n in range(degree):
        before, value = value, ((2 * n + 1) * x * value - n * before) / (n + 1)
    return value


def feature_matrix(basis: Encoder, points: Floats) -> Any:
    """A row for each point, sparse for tiles."""
    if basis.kind == GIVEN:
        return points
    indices, values = (np.empty((len(points), basis.most_active), dtype) for dtype in (np.uint32, np.float64))
    _encode_all(basis, points, np.empty(points.shape[1]), indices, values)
    if basis.kind != TILES:
        return values
    starts = np.arange(len(points) + 1) * basis.most_active
    return sparse.csr_array((values.ravel(), indices.ravel(), starts), shape=(len(points), basis.size))


@kernel()
def _encode_all(basis: Encoder, points: Floats, scaled: Floats, indices: Indices, values: Floats) -> None:
    for row in range(len(points)):
        encode(basis, points[row], scaled, indices[row], values[row])


def whitening(features: Floats) -> Floats:
    """The matrix that makes the columns orthonormal, whatever their units, and takes redundant directions to 0."""
    units = abs(features).max(axis=0)
    units[units == 0] = 1
    _, spreads, axes = np.linalg.svd(np.linalg.qr(features / units, mode="r"), full_matrices=False)
    kept = spreads > REDUNDANT * spreads[0]
    # Of all such matrices the symmetric one changes the features least: one-hot vectors stay as they are.
    whitened: Floats = (axes[kept].T / spreads[kept]) @ axes[kept] / units[:, None]
    return whitened
