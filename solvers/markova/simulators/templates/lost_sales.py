"""An inventory with lost sales and a lead time of 2 or more, whose state must hold every order in transit."""

from markova.declared import Declaration, Declared, TooLarge
from markova.errors import Fault, InvalidModel
from markova.planning.measures.averaged import Averaging
from markova.simulators.templates.demand import DiscreteDistribution
from markova.simulators.templates.template import refuse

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


class LostSales(Declared, Averaging):
    """Its refusals speak of the template's parameters, since the caller wrote no declaration."""

    averaged = ("fill_rate",)

    def __init__(self, demand: DiscreteDistribution, **constants: float) -> None:
        table = {"demands": demand.units.tolist(), "chances": demand.probability.tolist()}
        constants["per_demand"] = 1 / (demand.mean or 1)
        try:
            super().__init__(Declaration.model_validate(_DECLARATION | {"constants": constants | table}))
        except InvalidModel as error:
            raise refuse("demand", f"{error.faults[0].detail} Count in larger units, such as cases.") from None

    def require_solvable(self) -> None:
        try:
            super().require_solvable()
        except TooLarge as error:
            advice = "A smaller capacity, larger units, or longer periods with a shorter lead_time make it smaller."
            raise TooLarge(Fault(("parameters", "lead_time"), f"{error.faults[0].detail} {advice}")) from None
