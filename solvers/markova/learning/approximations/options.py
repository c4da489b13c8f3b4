"""What can be asked of an approximation. `filled` gives one its defaults, once the states' range is known."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag

from markova.options import Options

Number = Annotated[float, Field(ge=-1e100, le=1e100)]
Vector = Annotated[list[Number], Field(min_length=1)]
Vectors = Annotated[
    Annotated[Vector, Tag("[single]")] | Annotated[dict[Any, Vector], Tag("[map]")],
    Discriminator(lambda given: "[map]" if isinstance(given, dict) else "[single]"),
]


class Features(Options):
    """Values are linear in vectors of your own."""

    kind: Literal["features"]
    vectors: dict[Any, Vectors]
    """A vector for each state, or a map from each of its actions to one. Terminal states may be left out."""


class OverPoints(Options):
    vectors: dict[Any, Vector] | None = None
    """On a finite model, each state's coordinates. The default is a grid's row and column, or an integer label."""

    def filled(self, low: list[float], high: list[float], room: int) -> Self:
        """`room` is how many features the defaults should keep within."""
        defaults = {"low": low, "high": high} if isinstance(self, Scaled) else {}
        defaults |= self._defaults(len(low), room)
        return self.model_copy(update={name: value for name, value in defaults.items() if getattr(self, name) is None})

    def _defaults(self, dimensions: int, room: int) -> dict[str, Any]:
        return {}


class Scaled(OverPoints):
    low: Vector | None = None
    """The least of each of a state's numbers. The default is the states' own range."""
    high: Vector | None = None
    """The greatest of each."""


def _most(dimensions: int, room: float, least: int, most: int) -> int:
    """How many to each dimension a grid can have."""
    return max(least, min(most, int(room ** (1 / dimensions) + 1e-9)))


class Tiles(Scaled):
    """Overlapping grids, each shifted a little. A state has a feature of 1 for its tile in each."""

    kind: Literal["tiles"]
    tilings: int | None = Field(None, ge=1, le=1024)
    """The number of grids: by default 16, or 8 for least squares."""
    tiles: int | None = Field(None, ge=1, le=1_000_000)
    """How many span each dimension: by default 8, or as many as fit."""

    def _defaults(self, dimensions: int, room: int) -> dict[str, Any]:
        tilings = self.tilings or (16 if room > 10_000 else 8)
        return {"tilings": tilings, "tiles": _most(dimensions, room / tilings, 2, 9) - 1}

    def size(self, dimensions: int) -> int:
        return int((self.tilings or 0) * ((self.tiles or 0) + 1) ** dimensions)


class RadialBasis(Scaled):
    """A constant, and a Gaussian bump at each point of a grid that reaches from `low` to `high`."""

    kind: Literal["rbf"]
    centers: int | None = Field(None, ge=2, le=10_000)
    """How many span each dimension: by default 7, or as many as keep the grid within 100."""
    width: Annotated[float, Field(ge=1e-100)] | None = None
    """The bumps' standard deviation, in the state's units. The default is the spacing of each dimension's centers."""

    def _defaults(self, dimensions: int, room: int) -> dict[str, Any]:
        return {"centers": _most(dimensions, min(room, 100), 2, 7)}

    def size(self, dimensions: int) -> int:
        return int(1 + (self.centers or 0) ** dimensions)


class Fourier(Scaled):
    """cos(π c·x) for each vector c of whole numbers up to `order`, with x scaled from 0 to 1."""

    kind: Literal["fourier"]
    order: int | None = Field(None, ge=1, le=10_000)
    """By default 5, or as much as keeps the features within 256."""

    def _defaults(self, dimensions: int, room: int) -> dict[str, Any]:
        return {"order": _most(dimensions, min(room, 256), 2, 6) - 1}

    def size(self, dimensions: int) -> int:
        return int(((self.order or 0) + 1) ** dimensions)


class Polynomial(Scaled):
    """Products of Legendre polynomials in x scaled from −1 to 1. They span all polynomials up to `degree`."""

    kind: Literal["polynomial"]
    degree: int | None = Field(None, ge=0, le=50)
    """By default 6, or as much as keeps the features within 100."""

    def _defaults(self, dimensions: int, room: int) -> dict[str, Any]:
        fitting = (degree for degree in range(7) if math.comb(dimensions + degree, degree) <= min(room, 100))
        return {"degree": max([1, *fitting])}

    def size(self, dimensions: int) -> int:
        return math.comb(dimensions + (self.degree or 0), dimensions)


class NeuralNetwork(Scaled):
    """Layers of rectified linear units with an output for each action, trained by Adam."""

    kind: Literal["network"]
    hidden: list[Annotated[int, Field(ge=1, le=1024)]] = Field([64, 64], max_length=4)
    """The width of each hidden layer."""
    batch_size: int = Field(64, ge=1, le=4096)
    """The updates that make one step of Adam."""
    replay_size: int = Field(50_000, ge=1, le=2_000_000)
    """How many of the latest steps Q-learning draws its updates from."""
    replays: int = Field(16, ge=1, le=1024)
    """How many it draws after each step."""
    target_period: int = Field(100, ge=1, le=10**9)
    """The steps of Adam between copies to Q-learning's target network."""


class Trees(OverPoints):
    """For each action, a forest of extremely randomised trees (Geurts, Ernst and Wehenkel 2006)."""

    kind: Literal["trees"]
    trees: int = Field(50, ge=1, le=1000)
    leaf_size: int | None = Field(None, ge=1, le=10**9)
    """The fewest samples in a leaf: by default 2, or 1 on a finite model, where a sample is a pair's mean."""


Basis = Tiles | RadialBasis | Fourier | Polynomial
Specification = Features | Basis | NeuralNetwork | Trees
ApproximationOption = Annotated[
    Specification,
    Discriminator(
        "kind",
        custom_error_type="unknown_kind",
        custom_error_message="Its kind must be features, tiles, rbf, fourier, polynomial, network or trees",
    ),
]
