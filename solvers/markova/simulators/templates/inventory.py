"""How much of one product to order in each period."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from markova.planning.rules import Bound
from markova.planning.solution import Rule
from markova.simulators.templates.demand import (
    MOST_UNITS,
    Demand,
    DiscreteDistribution,
    Distribution,
    Units,
    distribution_of,
)
from markova.simulators.templates.inventory_measures import by_level
from markova.simulators.templates.inventory_model import InventoryModel, InventoryTerms
from markova.simulators.templates.lost_sales import LostSales
from markova.simulators.templates.template import TIE, Money, TemplateParameters, refuse
from markova.types import Flags, Floats, Integers, Labels


class Inventory(TemplateParameters):
    """Order stock against random demand. A state is the inventory position, and an action the quantity to order."""

    name = "inventory"

    demand: Demand = Distribution(mean=10)
    """Per period: a named distribution, or a list of observed demands, each taken as equally likely."""
    fixed_cost: Money = 0
    """Per order placed."""
    unit_cost: Money = 0
    """Per unit ordered. Orders are paid for on delivery."""
    holding_cost: Money = 1
    """Per unit on hand at the end of a period."""
    shortage_cost: Money = 9
    """Per unit on backorder at the end of a period, or per sale lost, which then includes the lost revenue."""
    unmet_demand: Literal["backordered", "lost"] = "backordered"
    """Whether customers who find no stock wait for it, or go elsewhere."""
    lead_time: int = Field(default=0, ge=0, le=1000)
    """Periods from order to delivery. At 0, an order arrives before that period's demand.

    With lost sales and 2 or more, a state has the variables `stock` and `transit`, and an action has `order`.
    """
    capacity: Units | None = None
    """The highest position that an order may reach. The default is more than it could pay to hold."""
    max_backorders: Units | None = None
    """An order must bring the position up to minus this, at least. The default is widened until it changes nothing."""
    initial_stock: int = Field(default=0, ge=-MOST_UNITS, le=MOST_UNITS)
    """The position to start from. Backorders are negative."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self._loses and (self.max_backorders is not None or self.initial_stock < 0):
            raise ValueError("Lost sales leave no backorders: drop max_backorders, and start from 0 or more.")
        if self.capacity is None and not self.holding_cost:
            raise ValueError("With no holding_cost, nothing limits the stock. Give a capacity.")
        if self.max_backorders is None and not (self.shortage_cost or self._loses):
            raise ValueError("With no shortage_cost, nothing limits the backorders. Give max_backorders.")
        if self.capacity is not None and self.initial_stock > self.capacity:
            raise ValueError("initial_stock must be at most the capacity.")
        return self

    @property
    def _loses(self) -> bool:
        return self.unmet_demand == "lost"

    def model_within(self, extent: Mapping[str, int]) -> InventoryModel | LostSales:
        bounds = {"capacity": extent["capacity"]} | ({} if self._loses else {"max_backorders": extent["floor"]})
        left_out = {name: bound for name, bound in bounds.items() if getattr(self, name) is None}
        own = {"default_floor": self.max_backorders} if self.max_backorders is not None else {}
        own |= {"largest_order": self.capacity} if self.capacity is not None else {}
        return self.model_copy(update=left_out).model(extent={**extent, **own})

    def model(self, added: int = 0, extent: Mapping[str, int] | None = None) -> InventoryModel | LostSales:
        demand = distribution_of(self.demand)
        if demand.most * (self.lead_time + 1) > MOST_UNITS:
            raise refuse("demand", f"Demand over the lead time could pass {MOST_UNITS:,}. Count in larger units.")
        # The position after ordering must cover this period and the lead time. Its cost is known once they are over.
        covered = demand.over(self.lead_time + 1)
        if self._loses and self.lead_time > 1:
            return self._lost_sales(demand, covered, extent["largest_order"] if extent else None)
        to_come = demand.over(0 if self._loses else self.lead_time)
        floor = 0 if self._loses else -self._deepest(demand)
        lowest = 0 if self._loses else min(floor - demand.most, self.initial_stock) - added
        terms = InventoryTerms(
            demand=demand,
            lowest=lowest,
            floor=lowest + demand.most if added else floor,
            default_floor=floor,
            capacity=self._highest(demand, covered),
            start=self.initial_stock,
            loses=self._loses,
            lead_time=self.lead_time,
            fixed_cost=self.fixed_cost,
            unit_cost=self.unit_cost,
            holding_cost=self.holding_cost,
            shortage_cost=self.shortage_cost,
        )
        if extent and not self._loses:  # so that scenarios with other demands have the same states
            lowest = -max(extent["lowest"], extent["floor"] + extent["demand"])
            terms = terms._replace(lowest=lowest, default_floor=-extent["default_floor"])
        terms.check_size()
        measures = by_level(demand if self._loses else covered, to_come, demand.mean, terms.levels())
        after_demand = self._stock_cost(to_come, np.arange(terms.floor - demand.most, terms.capacity + 1))
        bound = None if self._loses or self.max_backorders is not None else _Backorders(self, terms.floor - lowest)
        return InventoryModel(self, terms, measures, after_demand, bound)

    def _lost_sales(
        self, demand: DiscreteDistribution, covered: DiscreteDistribution, largest_order: int | None
    ) -> LostSales:
        capacity = self._highest(demand, covered)
        largest_order = capacity if largest_order is None else min(largest_order, capacity)
        if self.capacity is None and not self.fixed_cost:
            # Morton's bounds: no optimal order passes the newsvendor's level, for one period or for all that it covers.
            risk = self.holding_cost / (self.holding_cost + self.shortage_cost)
            capacity, largest_order = max(covered.least_level(risk), self.initial_stock), demand.least_level(risk)
        figures = {"lead_time", "fixed_cost", "unit_cost", "holding_cost", "shortage_cost", "initial_stock"}
        return LostSales(
            self, demand, capacity=capacity, largest_order=largest_order, **self.model_dump(include=figures)
        )

    def _stock_cost(self, demand: DiscreteDistribution, levels: Integers) -> Floats:
        left, short = demand.excess(levels)
        return self.holding_cost * left + self.shortage_cost * short

    def _highest(self, demand: DiscreteDistribution, covered: DiscreteDistribution) -> int:
        if self.capacity is not None:
            return self.capacity
        # Of 2q units that no demand can reach, q would be held for q / mean periods. That must cost less than an order.
        spare = 2 * math.sqrt(self.fixed_cost * demand.mean / self.holding_cost)
        highest = covered.most + math.ceil(min(spare, MOST_UNITS)) + 2
        if not self._loses:
            # Nor does it pay to reach a level that costs an order more than the best level does, in one period.
            cost = self._stock_cost(covered, np.arange(highest + 1))
            highest = min(highest, int((cost <= cost.min() + self.fixed_cost).nonzero()[0][-1]) + 1)
        return max(highest, self.initial_stock)

    def _deepest(self, demand: DiscreteDistribution) -> int:
        if self.max_backorders is not None:
            return self.max_backorders
        # Clearing backorders pays once a period of them costs more than an order. Half is left for interest.
        depth = math.ceil(min(2 * self.fixed_cost / self.shortage_cost, MOST_UNITS)) + 1
        # In a horizon's last periods it can be cheaper to owe units than to buy them.
        idle_periods = math.ceil(min(self.unit_cost / self.shortage_cost - 0.5, 3))
        return depth + idle_periods * demand.most

    def rule(self, states: Labels, policy: Labels) -> Rule | None:
        ordering = (policy > 0).nonzero()[0]
        if not len(ordering):
            return {"kind": "never_order", "text": "Never order."}
        reorder_point, target = int(states[ordering[-1]]), int(states[0] + policy[0])
        if not np.array_equal(policy, (target - states) * (states <= reorder_point)):
            return None
        text = f"When the inventory position is {reorder_point} or less, order up to {target}."
        return {"kind": "s_S", "s": reorder_point, "S": target, "text": text}


@dataclass(frozen=True)
class _Backorders(Bound):
    inventory: Inventory
    deepest_free: int  # the first state that need not order
    parameter, outward = "max_backorders", -1

    def widened(self, added: int) -> InventoryModel:
        model = self.inventory.model(added)
        assert isinstance(model, InventoryModel)
        return model

    def is_reached(self, policies: Labels) -> bool:
        return not policies[:, self.deepest_free].all()

    def holds_beyond(self, actions: Labels, periods: Floats) -> Flags:
        # A unit that is bought saves its shortage cost in every period that is left, at most.
        saving = self.inventory.shortage_cost * (1 + periods)
        holds: Flags = (actions > 0) | (saving <= self.inventory.unit_cost * (1 + TIE))
        return holds
