"""Turns a state, action and draws at which something failed into an error that a modeller can act on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from markova.declared.evaluation import evaluate
from markova.declared.faults import cause, excerpt, located, written
from markova.declared.graph import Node, Place, draws
from markova.declared.parsing import Parsed
from markova.errors import Fault, InvalidInput, InvalidModel, Path
from markova.model.spaces import Space
from markova.model.variables import Variable

_IN_THE_MODEL = {
    "valid",
    "terminal",
    "allowed",
    "random",
    "let",
    "measures",
    "next",
    "terminated",
    "reward",
    "cost",
    "start",
    "duration",
    "events",
    "reward_rate",
    "cost_rate",
    "measure_rates",
}


@dataclass(frozen=True)
class Witness:
    """Coordinates and draws that show a fault. Each method gives the error to raise."""

    parsed: Parsed
    state: Sequence[float] | None = None
    action: Sequence[float] | None = None
    stage: int | None = None
    drawn: Mapping[Node, float] = field(default_factory=dict)

    def in_state(self) -> InvalidInput:
        return self.among([(("valid",), self.parsed.valid), (("terminal",), self.parsed.terminal)])

    def in_allowed(self) -> InvalidInput:
        return self.among([(("allowed",), self.parsed.allowed)])

    def without_action(self) -> InvalidInput:
        return self.error(("allowed",), "No action is allowed. Allow one, or make the state terminal or not valid.")

    def in_time(self) -> InvalidInput:
        return self.among(_formulas_of_time(self.parsed))

    def in_step(self) -> InvalidInput:
        if any(math.isnan(self._value(root)) for root in self.parsed.timing):
            return self.in_time()
        if (events := self.parsed.events) is not None:
            name = list(events.steps)[int(self.drawn[events.first])]
            return replace(self, parsed=self.parsed.of_event(name)).in_step()
        roots = formulas_of_step(self.parsed)[:2]
        for name, formula in self.parsed.measures.items():
            if set(draws([formula])) <= self.drawn.keys() and math.isnan(self._value(formula)):
                return self.in_measure(name)
        if self._value(self.parsed.terminated) == 0 and not math.isnan(self._value(self.parsed.amount)):
            return self._in_arrival((*self.parsed.section, "next"), self.parsed.next) or self.among(roots)
        return self.among(roots)

    def in_measure(self, name: str) -> InvalidInput:
        return self.among([((*self.parsed.section, "measures", name), self.parsed.measures[name])])

    def in_start(self) -> InvalidInput:
        missing = "The model needs a start, with a value for each state variable."
        return (self.parsed.start is not None and self.fault_of_start()) or self.error(("start",), missing)

    def fault_of_start(self) -> InvalidInput | None:
        return self._in_arrival(("start",), self.parsed.start or ())

    def among(self, roots: Sequence[tuple[Path, Node]]) -> InvalidInput:
        """The fault of the first of these formulas that has one."""
        found = evaluate([root for _, root in roots], self._given())[:, 0]
        for (path, root), value in zip(roots, found, strict=True):
            if math.isnan(value):
                node, detail = cause(self.parsed.graph, root, self._given())
                places = (
                    at
                    for used in self.parsed.reach(path)
                    for at in node.places.values()
                    if at.path[: len(used)] == used
                )
                place = next(places, Place(path))
                return self.error(place.path, located(place, detail), draws([node]))
        # The terms of an amount are summed in another order than it is written in.
        return self.error(roots[-1][0], "This overflows.")

    def error(self, path: Path, detail: str, shown: Sequence[Node] = ()) -> InvalidInput:
        parsed, facts = self.parsed, []
        if self.state is not None:
            facts.append(f"in state {Space(parsed.state_variables).written(self.state)}")
        if self.action is not None and parsed.action:
            facts.append(f"with action {Space(parsed.action_variables).written(self.action)}")
        if self.stage is not None:
            facts.append(f"at stage {self.stage}")
        if told := [self._told(draw) for draw in shown[:20] if not math.isnan(self.drawn[draw])]:
            facts.append(f"when {' and '.join(told)}")
        error = InvalidModel if path[0] in _IN_THE_MODEL else InvalidInput
        return error(Fault(path, f"{detail} This happens {', '.join(facts)}." if facts else detail))

    def _in_arrival(self, path: Path, nodes: Sequence[Node]) -> InvalidInput | None:
        arrival = evaluate(nodes, self._given())[:, 0].tolist()
        if any(map(math.isnan, arrival)):
            return self.among(list(by_variable(path, self.parsed.state_variables, nodes)))
        there = replace(self, state=arrival, action=None, drawn={})
        if (valid := there._value(self.parsed.valid)) != 0:
            return there.in_state() if math.isnan(valid + there._value(self.parsed.terminal)) else None
        state = Space(self.parsed.state_variables).written(arrival)
        return self.error(path, f"The {path[-1]} state would be {state}, which is not valid.", draws(nodes))

    def _told(self, draw: Node) -> str:
        place, value = next(iter(draw.places.values())), written(self.parsed.graph, draw, self.drawn[draw])
        source = f"{excerpt(place)} in {place.path[1]}"
        return f"{source} picks item {value}" if "choice" in excerpt(place)[:8] else f"{source} draws {value}"

    def _given(self) -> dict[Node, float]:
        given = {self.parsed.stage: float(self.stage or 0), **self.drawn}
        for leaves, coordinates in ((self.parsed.state, self.state), (self.parsed.action, self.action)):
            given |= {} if coordinates is None else dict(zip(leaves, coordinates, strict=True))
        return given

    def _value(self, node: Node) -> float:
        return evaluate([node], self._given()).item()


def formulas_of_step(parsed: Parsed) -> list[tuple[Path, Node]]:
    if parsed.events is not None:
        own = [each for name in parsed.events.steps for each in formulas_of_step(parsed.of_event(name))]
    else:
        own = [(("terminated",), parsed.terminated), ((parsed.objective,), parsed.amount)]
        own += by_variable(("next",), parsed.state_variables, parsed.next)
        own += [(("measures", name), formula) for name, formula in parsed.measures.items()]
    return [*(((*parsed.section, *path), root) for path, root in own), *_formulas_of_time(parsed)]


def _formulas_of_time(parsed: Parsed) -> list[tuple[Path, Node]]:
    if parsed.events is not None:
        return parsed.events.formulas(parsed.objective)
    return [(("duration",), root) for root in parsed.timing]


def by_variable(path: Path, variables: Sequence[Variable], nodes: Sequence[Node]) -> Iterator[tuple[Path, Node]]:
    """Each coordinate's node, with the path of its variable's formula."""
    return zip(((*path, variable.name) for variable in variables for _ in range(variable.width)), nodes, strict=True)
