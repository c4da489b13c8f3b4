"""An inventory as a model.

n levels have n²/2 pairs, each with an outcome for every demand, but all orders up to one level lead to the same
states. Planners get those rows once. Outcomes are spelled out only for a learner that asks for them.
"""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple, cast

import numpy as np

from markova.compiled import kernel
from markova.errors import Fault, InvalidModel
from markova.limits import LIMITS
from markova.model import Model
from markova.model.groups import offsets, owners
from markova.planning.measures.averaged import Averaging
from markova.planning.operators.dynamics import compact_dynamics_of, dynamics_of, sharing_rows
from markova.planning.rules import Bound
from markova.simulators.parts import unshared
from markova.simulators.randomness import alias_tables
from markova.simulators.templates.demand import DiscreteDistribution
from markova.simulators.templates.inventory_measures import InventoryMeasures
from markova.simulators.templates.inventory_sampler import InventorySampler
from markova.simulators.templates.template import Template, TemplateParameters, refuse
from markova.types import Floats, Indices, Integers


class InventoryTerms(NamedTuple):
    demand: DiscreteDistribution
    lowest: int  # the first state
    floor: int  # the lowest position after ordering. No demand takes it below `lowest`, so none is cut off.
    default_floor: int  # above `floor` once that has been widened
    capacity: int
    start: int
    loses: bool  # unmet demand
    lead_time: int
    fixed_cost: float
    unit_cost: float
    holding_cost: float
    shortage_cost: float

    @property
    def arrives_late(self) -> bool:
        """Whether an order cannot serve this period's demand, which is lost."""
        return self.loses and self.lead_time == 1

    def levels(self) -> Integers:
        return np.arange(self.lowest, self.capacity + 1)

    def targets(self) -> tuple[Integers, Integers]:
        """The lowest position that each state may order up to, and the next, after which it may order up to any.

        An order that leaves backorders is never best unless it is forced. The states that widening frees or adds
        leave such orders out, so that their pairs grow with the depth and not with its square.
        """
        levels = self.levels()
        least = np.maximum(levels, self.floor)
        return least, np.where((levels < self.default_floor) & (self.floor < self.default_floor), 0, least + 1)

    @property
    def n_unshared(self) -> int:
        """How many of the first states can run out before their order arrives, which gives each pair its own row."""
        return min(self.demand.most, self.capacity + 1) if self.arrives_late else 0

    def check_size(self) -> None:
        targets = self.capacity - self.floor + 1
        if (self.capacity + 2 - self.targets()[1]).sum() <= 1.5 * LIMITS.template_outcomes:
            above = np.arange(targets)
            widths = self.demand.units.searchsorted(above if self.loses else above + self.demand.most) + 1
            if (widths * np.where(above < self.n_unshared, targets - above, 1)).sum() <= LIMITS.template_outcomes:
                return
        detail = f"Positions from {self.lowest:,} to {self.capacity:,} make the model too large."
        smaller = "capacity" if self.loses else "capacity or max_backorders"
        raise refuse("capacity", f"{detail} Give a smaller {smaller}, or count in larger units, such as cases.")


class InventoryModel(Template, Averaging):
    """A model whose dynamics are built directly, with shared rows. Its outcomes are listed when first read."""

    averaged = ("fill_rate",)
    measures: InventoryMeasures
    first_outcome = cast(Indices, property(attrgetter("_in_full.first_outcome")))
    next_state = cast(Indices, property(attrgetter("_in_full.next_state")))
    probability = cast(Floats, property(attrgetter("_in_full.probability")))
    reward = cast(Floats, property(attrgetter("_in_full.reward")))

    def __init__(
        self,
        parameters: TemplateParameters,
        terms: InventoryTerms,
        by_level: Floats,
        after_demand: Floats,
        bound: Bound | None,
    ) -> None:
        """`by_level` has the measures before demand. The costs after it are by level, from floor − most."""
        before_demand = terms.holding_cost * by_level[1] + terms.shortage_cost * by_level[2]
        self._terms, self._after_demand = terms, after_demand
        n, floor = len(before_demand), terms.floor - terms.lowest
        second = terms.targets()[1] - terms.lowest
        first_pair = offsets(1 + n - second)
        action, row, mean_reward = (np.empty(first_pair[-1], kind) for kind in (np.uint32, np.uint32, np.float64))
        costs = (float(terms.fixed_cost), float(terms.unit_cost), before_demand)
        _fill_pairs(first_pair, floor, second, terms.n_unshared, terms.arrives_late, *costs, action, row, mean_reward)
        start = np.zeros(n)
        start[terms.start - terms.lowest] = 1
        vars(self).update(
            states=terms.levels(),
            actions=np.arange(n),
            first_pair=first_pair,
            action=action,
            mean_reward=mean_reward,
            noise_std=None,
            terminated=None,
            start=start,
            minimise=True,
            reward_slack=0.0,
            measures=InventoryMeasures(by_level, partial(_orders, first_pair, action, terms), terms.loses),
            parameters=parameters,
            default_bound=bound,
            _derived={},
        )
        # A row is a position after ordering, and the least that demand can leave of it.
        level = np.arange(max(floor, terms.n_unshared), n)
        least = np.zeros_like(level)
        if terms.n_unshared:
            order = action[: first_pair[terms.n_unshared]].astype(np.int64)
            level, least = np.append(self.state[: len(order)] + order, level), np.append(order, least)
        units, chances = terms.demand
        first = offsets(np.minimum(units.searchsorted(level - least) + 1, len(units)))
        successor, probability = np.empty(first[-1], np.uint32), np.empty(first[-1])
        _fill_rows(first, level, least, units, chances, chances[::-1].cumsum()[::-1].copy(), successor, probability)
        dynamics = sharing_rows(first_pair, mean_reward, row, first, successor, probability)
        self._derived.update({dynamics_of: dynamics, compact_dynamics_of: dynamics})

    @property
    def n_outcomes(self) -> int:
        return self.n_pairs * len(self._terms.demand.units)

    @property
    def default_bounds(self) -> tuple[str, ...]:
        return ("capacity",) * (vars(self.parameters)["capacity"] is None) + super().default_bounds

    @property
    def extent(self) -> dict[str, int]:
        terms = self._terms
        below = {"lowest": terms.lowest, "floor": terms.floor, "default_floor": terms.default_floor}
        return {"capacity": terms.capacity, "demand": terms.demand.most} | {name: -at for name, at in below.items()}

    def widened(self, growth: int) -> Template:
        terms, step = self._terms, growth * max(self._terms.demand.most, 1)
        bounds = {"capacity": terms.capacity + max(growth * terms.capacity, step)}
        if self.default_bound:
            bounds["max_backorders"] = max(-growth * terms.floor, step) - terms.floor
        model = cast(Template, self.parameters.with_bounds(**bounds))
        if self.default_bound and not model.n_states % 2:
            # An odd number of states tells a policy of this model from one of a model whose backorders were doubled.
            return cast(
                Template, self.parameters.with_bounds(**bounds | {"max_backorders": bounds["max_backorders"] + 1})
            )
        return model

    def measures_at(self, pairs: Integers | slice) -> tuple[Floats, Floats]:
        return self.measures.at(pairs), np.zeros(len(self.measures))

    def samplers(self) -> Callable[[], InventorySampler]:
        """Makes a simulator for each core."""
        terms, (units, chances) = self._terms, self._terms.demand
        demand = alias_tables(np.array([0, len(units)], np.uint32), chances), units, 1 / (terms.demand.mean or 1)
        least, second = (target - self.states for target in terms.targets())
        costs = np.array([terms.fixed_cost, terms.unit_cost, terms.holding_cost, terms.shortage_cost], float)
        shared = *demand, terms.start - terms.lowest, terms.lowest, least, second, costs, terms.loses
        ahead, width = 0 if terms.loses else terms.lead_time, len(self.measures)
        return lambda: InventorySampler(
            *shared, terms.arrives_late, unshared(ahead, np.int64), unshared(2, np.int64), unshared(width)
        )

    @cached_property
    def _in_full(self) -> Model:
        terms, (units, chances) = self._terms, self._terms.demand
        if (count := self.n_outcomes) > LIMITS.template_outcomes:
            detail = f"Sampling these orders takes {count:,} outcomes, and the limit is {LIMITS.template_outcomes:,}."
            raise InvalidModel(Fault(("model",), f"{detail} Count in larger units, such as cases."))
        order, state = self.action.astype(np.int32)[:, None], self.state.astype(np.int32)[:, None]
        late = order * terms.arrives_late
        left = state + order - late - units.astype(np.int32)
        reward = -self._after_demand[left + (terms.lowest - terms.floor + terms.demand.most)]
        reward -= terms.fixed_cost * (order > 0) + terms.unit_cost * order
        names = {field.name for field in fields(Model) if field.init}
        return Model(
            **{name: value for name, value in vars(self).items() if name in names},
            first_outcome=offsets(np.full(self.n_pairs, len(units))),
            next_state=(left.clip(0) + late).astype(np.uint32).ravel(),
            probability=np.tile(chances, self.n_pairs),
            reward=reward.ravel(),
        )


def _orders(
    first_pair: Indices, action: Indices, terms: InventoryTerms, pairs: Integers | slice
) -> tuple[Integers, Integers]:
    order = action[pairs].astype(np.int64)
    state = owners(first_pair)[pairs] if isinstance(pairs, slice) else first_pair.searchsorted(pairs, "right") - 1
    return order, state + order * (not terms.arrives_late)


@kernel()
def _fill_pairs(
    first_pair: Indices,
    floor: int,
    second: Integers,
    n_unshared: int,
    arrives_late: bool,
    fixed_cost: float,
    unit_cost: float,
    stock_cost: Floats,
    action: Indices,
    row: Indices,
    reward: Floats,
) -> None:
    """Levels are positions among the states. The rows are those of the unshared pairs, then one for each level."""
    for state in range(len(stock_cost)):
        first = np.int64(first_pair[state])
        for pair in range(first, np.int64(first_pair[state + 1])):
            level = second[state] + pair - first - 1 if pair > first else max(state, floor)
            order = level - state
            action[pair] = order
            row[pair] = pair if state < n_unshared else first_pair[n_unshared] + level - max(floor, n_unshared)
            ordering = fixed_cost + unit_cost * order if order else 0.0
            reward[pair] = 0.0 - ordering - stock_cost[state if arrives_late else level]


@kernel()
def _fill_rows(
    first: Indices,
    level: Integers,
    least: Integers,
    units: Integers,
    chances: Floats,
    at_least: Floats,
    successor: Indices,
    probability: Floats,
) -> None:
    """A row's first entry stands for all the demands that leave the least."""
    for row in range(len(level)):
        begin, end = np.int64(first[row]), np.int64(first[row + 1])
        for entry in range(begin, end):
            demand = end - 1 - entry
            successor[entry] = max(level[row] - units[demand], least[row])
            probability[entry] = at_least[demand] if entry == begin else chances[demand]
