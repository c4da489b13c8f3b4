"""Demand in whole units per period, as an analyst gives it and as probabilities."""

import math
from typing import Annotated, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator
from scipy import special

from markova.model.validation import sums_to_one
from markova.options import Options
from markova.simulators.catalogue import Probability
from markova.types import Floats, Integers

MOST_UNITS = 1_000_000
# A named distribution's tails are dropped where they hold less than this, which is near the rounding of a sum.
TAIL = 1e-15

Units = Annotated[int, Field(ge=0, le=MOST_UNITS)]

_TAKES = {
    "poisson": ("mean",),
    "negative_binomial": ("mean", "std"),
    "normal": ("mean", "std"),
    "uniform": ("low", "high"),
    "table": ("probabilities",),
}


class DiscreteDistribution(NamedTuple):
    """A distribution of whole numbers."""

    units: Integers  # ascending
    probability: Floats  # positive

    @classmethod
    def of(cls, weights: Floats) -> "DiscreteDistribution":
        """The distribution with these weights for 0, 1, 2, …"""
        units = (weights > 0).nonzero()[0]
        return cls(units, weights[units] / weights.sum())

    @property
    def most(self) -> int:
        return int(self.units[-1])

    @property
    def mean(self) -> float:
        return float((self.units * self.probability).sum())

    def over(self, periods: int) -> "DiscreteDistribution":
        """The total of so many independent periods."""
        if periods == 1:
            return self
        if periods == 0:
            return DiscreteDistribution.of(np.ones(1))
        size = self.most * periods + 1
        padded = 1 << size.bit_length()
        spectrum = np.fft.rfft(np.bincount(self.units, self.probability), padded)
        weights = np.fft.irfft(spectrum**periods, padded)[:size]
        # What the transform's rounding leaves at impossible totals is as often negative as positive.
        return DiscreteDistribution.of(np.where(weights > max(-4 * weights.min(), TAIL / 10), weights, 0.0))

    def least_level(self, risk: float) -> int:
        """The least level that demand passes with a chance below `risk`, or the most that it can be."""
        above = _sums(self.probability[::-1])[-2::-1]
        return int(self.units[np.count_nonzero(above[:-1] >= risk)])

    def above(self, levels: Integers) -> Floats:
        """The chance to pass each level."""
        return _sums(self.probability[::-1])[::-1][self.units.searchsorted(levels, "right")]

    def excess(self, levels: Integers) -> tuple[Floats, Floats]:
        """For each level, the mean of what is left of it, and the mean of what it falls short by."""
        met, amounts = self.units.searchsorted(levels), self.units * self.probability
        left = levels * _sums(self.probability)[met] - _sums(amounts)[met]
        short = _sums(amounts[::-1])[::-1][met] - levels * _sums(self.probability[::-1])[::-1][met]
        return left, short


def _sums(terms: Floats) -> Floats:
    sums = np.zeros(len(terms) + 1)
    terms.cumsum(out=sums[1:])
    return sums


class Distribution(Options):
    """A named distribution of demand."""

    distribution: Literal["poisson", "negative_binomial", "normal", "uniform", "table"] = "poisson"
    """`normal` is rounded to whole units, and counts as 0 where it is negative."""
    mean: float | None = Field(default=None, ge=0, le=MOST_UNITS)
    """For `poisson`, `negative_binomial` and `normal`."""
    std: float | None = Field(default=None, ge=1e-6, le=MOST_UNITS)
    """The standard deviation, for `negative_binomial` and `normal`."""
    low: Units | None = None
    """The least demand, for `uniform`."""
    high: Units | None = None
    """The greatest demand, for `uniform`."""
    probabilities: list[Probability] | None = Field(default=None, max_length=MOST_UNITS, fail_fast=True)
    """For `table`: the probability of a demand of 0, 1, 2 and so on."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        takes, mean, std = _TAKES[self.distribution], self.mean or 0, self.std or 0
        if {name for name, given in self if given is not None} != {"distribution", *takes}:
            raise ValueError(f"The distribution {self.distribution!r} takes {' and '.join(takes)}, and nothing else.")
        if self.distribution == "negative_binomial" and not 0 < mean * (1 + 1e-6) < std**2:
            raise ValueError("negative_binomial needs a mean above 0 and a std above its square root. Use poisson.")
        if (self.low or 0) > (self.high or 0):
            raise ValueError("low must be at most high.")
        if self.probabilities is not None and not sums_to_one(total := sum(self.probabilities)):
            raise ValueError(f"The probabilities sum to {total:.10g}, not 1.")
        if self._reach() > MOST_UNITS:
            raise ValueError(f"Demand could pass {MOST_UNITS:,} units a period. Count in larger units, such as cases.")
        return self

    def _reach(self) -> float:
        """A demand beyond which the tail is negligible."""
        mean = self.mean or 0
        std = self.std or math.sqrt(mean)
        return mean + 10 * std + 40 * (std**2 / mean if self.distribution == "negative_binomial" else 1)

    def weights(self) -> Floats:
        """Proportional to the probability of 0, 1, 2, …"""
        if self.probabilities is not None:
            return np.array(self.probabilities)
        if self.high is not None:
            return (np.arange(self.high + 1) >= (self.low or 0)).astype(float)
        units, mean, std = np.arange(self._reach()), self.mean or 0, self.std or 0
        if self.distribution == "normal":
            weights = np.diff(special.ndtr((units + 0.5 - mean) / std), prepend=0)
        else:
            # Both have a simple ratio between one probability and the next.
            odds = 1 - mean / std**2 if std else 0.0
            ratios = (mean * (1 - odds) + odds * units[:-1]) / units[1:]
            logs = _sums(np.log(ratios.clip(1e-300)))
            weights = np.exp(logs - logs.max())
        negligible = TAIL * weights.sum()
        weights[(weights.cumsum() <= negligible) | (weights[::-1].cumsum()[::-1] <= negligible)] = 0
        return cast(Floats, weights)


Demand = Annotated[
    Annotated[Distribution, Tag("[map]")]
    | Annotated[list[Units], Field(min_length=1, max_length=1_000_000, fail_fast=True), Tag("[list]")],
    Discriminator(
        lambda given: "[map]" if isinstance(given, dict | Distribution) else "[list]" if np.iterable(given) else None,
        custom_error_type="wrong_shape",
        custom_error_message='Give a list of observed demands, or a distribution such as {"mean": 20}.',
    ),
]


def distribution_of(demand: Distribution | list[int]) -> DiscreteDistribution:
    return DiscreteDistribution.of(
        demand.weights() if isinstance(demand, Distribution) else np.bincount(demand).astype(float)
    )
