"""Events in continuous time as one step: a draw picks the first to happen, by the shares of their rates."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from markova.declared.declaration import Declaration
from markova.declared.distributions import Distribution
from markova.declared.graph import Graph, Node, Place
from markova.declared.syntax import refuse
from markova.errors import Path

_NOT_WITH_EVENTS = {
    "next": "Give each event its own next.",
    "terminated": "Say in an event that it is terminated.",
    "duration": "Their rates say how long a step takes.",
    "reward": "It could be paid for each unit of time, which is reward_rate, or at an event, as that event's reward.",
    "cost": "It could be paid for each unit of time, which is cost_rate, or at an event, as that event's cost.",
    "measures": "They could be for each unit of time, which is measure_rates, or an event's own measures.",
}


class Step(NamedTuple):
    """The roots of a step, or of one event, as `Parsed` names them."""

    terminated: Node
    next: tuple[Node, ...]
    amount: Node
    measures: dict[str, Node]


class Events(NamedTuple):
    """A rate counts for an allowed pair, and an event's step only where its rate is above 0."""

    steps: dict[str, Step]
    rates: tuple[Node, ...]
    exit_rate: Node
    first: Node  # the draw: an event's position, or one past the last if all rates are 0
    reward_rate: Node  # in which a cost is negative
    measure_rates: dict[str, Node]  # for every measure

    @classmethod
    def of(
        cls,
        graph: Graph,
        steps: dict[str, Step],
        rates: Sequence[Node],
        reward_rate: Node,
        measured: Mapping[str, Node],
    ) -> "Events":
        zero, exit_rate = graph.constant(0), reduce(partial(graph.apply, "add"), rates)
        weights = [*rates, graph.apply("equal", exit_rate, zero)]
        first = graph.draw(Distribution("categorical"), weights, "whole", 0, len(rates))
        names = [*measured, *(name for step in steps.values() for name in step.measures)]
        return cls(
            steps, tuple(rates), exit_rate, first, reward_rate, {name: measured.get(name, zero) for name in names}
        )

    def step(self, graph: Graph, state: Sequence[Node]) -> Step:
        """That of the first event. With none, the state stays as it is."""
        zero, steps = graph.constant(0), self.steps.values()

        def picked(options: Iterator[Node], otherwise: Node = zero) -> Node:
            for at, option in enumerate(options):
                if option is not otherwise:
                    otherwise = graph.choose(graph.apply("equal", self.first, graph.constant(at)), option, otherwise)
            return otherwise

        return Step(
            picked(step.terminated for step in steps),
            tuple(picked((step.next[at] for step in steps), leaf) for at, leaf in enumerate(state)),
            picked(step.amount for step in steps),
            {name: picked(step.measures.get(name, zero) for step in steps) for name in self.measure_rates},
        )

    def formulas(self, objective: str) -> list[tuple[Path, Node]]:
        """Those that depend on no draw."""
        return [
            *((("events", name, "rate"), rate) for name, rate in zip(self.steps, self.rates, strict=True)),
            *((("measure_rates", name), rate) for name, rate in self.measure_rates.items()),
            ((f"{objective}_rate",), self.reward_rate),
            (("events",), self.exit_rate),
        ]


def objective_of(given: Declaration) -> str:
    """Whether the amounts are a "reward" or a "cost". Refuses fields that do not go together."""
    if given.events is None:
        for field in ("reward_rate", "cost_rate", "measure_rates"):
            if getattr(given, field) not in (None, {}):
                plain = "measures" if field == "measure_rates" else field.removesuffix("_rate")
                refuse(Place((field,)), f"{field} needs events. Without them, give each step's {plain}.")
        if (given.reward is None) == (given.cost is None):
            refuse(Place(("reward",)), "Give either a reward or a cost.")
        return "reward" if given.cost is None else "cost"
    for field, advice in _NOT_WITH_EVENTS.items():
        if (formula := getattr(given, field)) is not None and formula is not False and formula != {}:
            refuse(Place((field,)), f"{field} does not go with events. {advice}")
    places: dict[str, Path] = {}
    for objective in ("reward", "cost"):
        formulas: dict[Path, object] = {(f"{objective}_rate",): getattr(given, f"{objective}_rate")}
        formulas |= {("events", name, objective): getattr(event, objective) for name, event in given.events.items()}
        if paths := [path for path, formula in formulas.items() if formula is not None]:
            places[objective] = paths[0]
    if not places:
        refuse(Place(("cost_rate",)), "Give a cost_rate or a reward_rate, or an event's cost or reward.")
    if len(places) > 1:
        refuse(Place(places["cost"]), "Give only rewards or only costs. A cost is a negative reward.")
    return next(iter(places))
