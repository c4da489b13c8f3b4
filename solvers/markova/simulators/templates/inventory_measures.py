"""An inventory's measures, which follow from a pair's order and from the level that then meets the demand."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np

from markova.model import Measure
from markova.simulators.templates.demand import DiscreteDistribution
from markova.types import Floats, Integers

# The order of each of some pairs, and the position among the states of the level that meets the demand
Orders = Callable[[Integers | slice], tuple[Integers, Integers]]


def by_level(covered: DiscreteDistribution, to_come: DiscreteDistribution, mean: float, levels: Integers) -> Floats:
    """The fill rate, the stock held, the units short and the chance of a stockout, in the period that is charged.

    `covered` is the demand until that period ends, and `to_come` the demand until it begins.
    """
    (held, short), (_, owed) = covered.excess(levels), to_come.excess(levels)
    fill_rate = (1 - (short - owed) / mean).clip(0, 1) if mean else np.ones(len(levels))
    return np.array([fill_rate, held.clip(0), short.clip(0), covered.above(levels)])


class InventoryMeasures(Mapping[str, Measure]):
    """There are n²/2 pairs, of which a policy takes n, so they are worked out only for those that are asked for."""

    def __init__(self, by_level: Floats, orders: Orders, loses: bool) -> None:
        self._by_level, self._orders = by_level, orders
        self._names = ("fill_rate", "held", "lost" if loses else "backordered", "stockouts", "orders", "ordered")

    def at(self, pairs: Integers | slice) -> Floats:
        order, level = self._orders(pairs)
        means = np.empty((len(self), len(order)))
        self._by_level.take(level, 1, means[:-2], "clip")
        means[-2], means[-1] = order > 0, order
        return means

    @cached_property
    def _in_full(self) -> dict[str, Measure]:
        return dict(zip(self._names, map(Measure, self.at(slice(None))), strict=True))

    def __getitem__(self, name: str) -> Measure:
        return self._in_full[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
