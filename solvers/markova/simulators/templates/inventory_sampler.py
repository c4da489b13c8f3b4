"""Simulates an inventory, without listing its outcomes."""

from typing import NamedTuple

from markova.simulators.parts import part
from markova.simulators.randomness import AliasTables, Generator
from markova.types import Floats, Integers


@part
class InventorySampler(NamedTuple):
    """With backorders, a decision is charged for the period in which its order arrives, so demands are drawn ahead.

    Each demand then counts in every period that it affects, as in the real system. The policy sees none of them early.
    """

    demand: AliasTables
    units: Integers
    per_demand: float  # 1 / the mean demand
    start: int
    lowest: int  # the inventory position of the first state
    least_order: Integers  # of each state. Its other orders are consecutive, from `second_order`.
    second_order: Integers
    costs: Floats  # fixed, unit, holding and shortage
    loses: bool
    arrives_late: bool
    coming: Integers  # the demands of the lead time, as a ring
    totals: Integers  # the next one's place in the ring, and their sum
    measures: Floats  # of the latest step, in the order of `InventoryMeasures`

    def reset(self, random: Generator) -> int:
        self.totals[0] = self.totals[1] = 0
        for period in range(len(self.coming)):
            self.coming[period] = self.units[self.demand.draw(0, random)]
            self.totals[1] += self.coming[period]
        return self.start

    def step(self, state: int, action: int, random: Generator) -> tuple[float, int, bool, bool]:
        order = self.second_order[state] + action - 1 if action else self.least_order[state]
        late = order * self.arrives_late
        today = last = self.units[self.demand.draw(0, random)]
        left = self.lowest + state + order - late - self.totals[1] - last
        if len(self.coming):
            now = self.totals[0]
            today, self.coming[now] = self.coming[now], last
            self.totals[0] = (now + 1) % len(self.coming)
            self.totals[1] += last - today
        held, short, measures = max(left, 0), max(-left, 0), self.measures
        measures[0], measures[1], measures[2] = 1 - min(short, last) * self.per_demand, held, short
        measures[3], measures[4], measures[5] = left < 0, order > 0, order
        cost = self.costs[0] * (order > 0) + self.costs[1] * order + self.costs[2] * held + self.costs[3] * short
        return 0.0 - cost, held + late if self.loses else state + order - today, False, False
