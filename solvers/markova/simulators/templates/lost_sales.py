"""An inventory with lost sales and a lead time of 2 or more, whose state must hold every order in transit."""

import math
from collections.abc import Mapping
from typing import Any

from markova.declared import Declaration, Declared, TooLarge
from markova.errors import Fault, InvalidModel
from markova.planning.measures.averaged import Averaging
from markova.planning.rules import Widening
from markova.simulators.templates.demand import DiscreteDistribution
from markova.simulators.templates.template import TemplateParameters, refuse

# Zipkin (2008). The first of `transit` is the next to arrive.
_DECLARATION = {
    "state": {"stock": {"max": "capacity"}, "transit": {"max": "largest_order", "size": "lead_time - 1"}},
    "valid": "stock + sum(transit) <= capacity",
    "action": {"order": {"max": "largest_order"}},
    "allowed": "stock + sum(transit) + order <= capacity",
    "random": {"demand": "choice(demands, chances)"},
    "measures": {
        "fill_rate": "1 - lost * per_demand",
        "held": "max(stock - demand, 0)",
        "lost": "max(demand - stock, 0)",
        "stockouts": "demand > stock",
        "orders": "order > 0",
        "ordered": "order",
    },
    "next": {"stock": "held + transit[0]", "transit": "[*transit[1:], order]"},
    "cost": "fixed_cost * (order > 0) + unit_cost * order + holding_cost * held + shortage_cost * lost",
    "start": {"stock": "initial_stock", "transit": "[0 for _ in range(lead_time - 1)]"},
}


class LostSales(Declared, Averaging, Widening):
    """Its refusals speak of the template's parameters, since the caller wrote no declaration."""

    averaged = ("fill_rate",)

    def __init__(self, parameters: TemplateParameters, demand: DiscreteDistribution, **constants: float) -> None:
        self.parameters, self._capacity, self._mean = parameters, int(constants["capacity"]), demand.mean
        table = {"demands": demand.units.tolist(), "chances": demand.probability.tolist()}
        constants["per_demand"] = 1 / (demand.mean or 1)
        try:
            super().__init__(Declaration.model_validate(_DECLARATION | {"constants": constants | table}))
        except InvalidModel as error:
            raise refuse("demand", f"{error.faults[0].detail} Count in larger units, such as cases.") from None

    @property
    def default_bounds(self) -> tuple[str, ...]:
        return ("capacity",) * (vars(self.parameters)["capacity"] is None)

    @property
    def extent(self) -> dict[str, int]:
        return {"capacity": self._capacity, "largest_order": self.actions.count - 1}

    def with_constants(self, constants: Mapping[str, Any]) -> Declared:
        raise InvalidModel(Fault(("constants",), "A template has no constants. Give it other parameters."))

    def widened(self, growth: int) -> Any:
        """By periods of demand, since the states grow with a power of the capacity."""
        return self.parameters.with_bounds(capacity=self._capacity + growth * (math.ceil(self._mean) + 1))

    def require_solvable(self) -> None:
        try:
            super().require_solvable()
        except TooLarge as error:
            advice = "A smaller capacity, larger units, or longer periods with a shorter lead_time make it smaller."
            raise TooLarge(Fault(("parameters", "lead_time"), f"{error.faults[0].detail} {advice}")) from None
