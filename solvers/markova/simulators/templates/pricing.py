"""What to charge for a stock that cannot be replenished."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from markova.limits import LIMITS
from markova.planning.solution import Rule
from markova.simulators.outcomes import Outcome
from markova.simulators.templates.demand import Demand, Distribution, distribution_of
from markova.simulators.templates.template import Money, Template, TemplateParameters, bands, refuse, written
from markova.types import Labels


class Pricing(TemplateParameters):
    """Price a fixed stock over a horizon. A state is the number of units left, and an action the price, as text."""

    name = "pricing"

    stock: int = Field(default=50, ge=1, le=100_000)
    """The units for sale at the start."""
    prices: list[Money] = Field(default=[60, 80, 100], min_length=1, max_length=200)
    """The prices to choose from in each period."""
    demands: list[Demand] = Field(default=[Distribution(mean=mean) for mean in (8, 5, 3)], max_length=200)
    """The demand per period at each price: a named distribution, or a list of observed demands."""
    unit_cost: Money = 0
    """Taken off each sale: the cost of delivery, and what the unit would have fetched if left over."""
    holding_cost: Money = 0
    """Per unit left at the end of a period."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.prices)) < len(self.prices):
            raise ValueError("Give each of the prices once.")
        if len(self.demands) != len(self.prices) or len(self.model_fields_set & {"prices", "demands"}) == 1:
            raise ValueError("Give prices and demands together, with one demand for each price.")
        return self

    def model(self) -> Template:
        stock = np.arange(1, self.stock + 1)[:, None]
        demands, n_outcomes = [], 0
        for given in self.demands:
            units, chances = distribution_of(given)
            # Demands beyond the whole stock are all alike.
            count = min(int(units.searchsorted(self.stock)), len(units) - 1)
            demands.append((units[: count + 1].copy(), np.append(chances[:count], chances[count:].sum())))
            if (n_outcomes := n_outcomes + self.stock * (count + 1)) > LIMITS.template_outcomes // 2:
                raise refuse("stock", "The model would be too large. Offer fewer prices, or count in larger units.")
        outcomes: list[Outcome] = []
        for price, (units, chances) in zip(self.prices, demands, strict=True):
            left = (stock - units).clip(0)
            profit = (price - self.unit_cost) * (stock - left) - self.holding_cost * left
            outcomes.append((stock, written(price), left, chances, profit, stock - left, price * (stock - left)))
        # The last row keeps the state 0 in the model where nothing can be sold.
        outcomes.append((0, written(self.prices[0]), 0, 1, 0, 0, 0))
        return Template.of(self, *outcomes, measures=("sold", "revenue"), start=self.stock, terminal_states=[0])

    def rule(self, states: Labels, policy: Labels) -> Rule | None:
        runs = bands(states[1:], policy[1:])
        text = f"Charge {', but '.join(f'{price} with {left} or more units left' for left, price in runs)}."
        prices = [{"from": left, "price": float(price)} for left, price in runs]
        return {"kind": "price_bands", "prices": prices, "text": text}
