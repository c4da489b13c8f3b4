"""Turns a declaration into the roots of one graph."""

import keyword
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from markova.declared import values
from markova.declared.declaration import Declaration, EventOptions, VariableOptions
from markova.declared.events import Events, Step, objective_of
from markova.declared.functions import DISTRIBUTIONS, FUNCTIONS
from markova.declared.graph import LARGEST, FormulaError, Graph, Kind, Node, Place, Reads
from markova.declared.syntax import nearest, refuse
from markova.declared.unrolling import Unroller
from markova.declared.values import Value
from markova.errors import Path, quote
from markova.model.variables import Variable

_RESERVED = {*FUNCTIONS, "stage", "pi", "value"}
_SECTIONS = ("constants", "state", "action", "random", "let", "measures")
_SOURCES = {Reads.STATE: "the state", Reads.ACTION: "the action", Reads.STAGE: "the stage", Reads.DRAW: "a draw"}
ANYTHING = Reads.STATE | Reads.ACTION | Reads.STAGE | Reads.DRAW


@dataclass(frozen=True, eq=False)
class Parsed:
    """A model's roots. Each tuple of nodes has one for each coordinate, with the variables in their declared order.

    A fault counts in `valid` for any combination, in `terminal` for a state, in `allowed` for a state that is not
    terminal, in `amount` and `terminated` for an outcome of an allowed pair, and in `next` unless that is terminated.
    `next` and `start` are NaN out of range, but whether they are `valid` is left to check.
    """

    graph: Graph
    state_variables: tuple[Variable, ...]
    action_variables: tuple[Variable, ...]
    state: tuple[Node, ...]  # leaves
    action: tuple[Node, ...]
    stage: Node
    valid: Node  # 0 or 1, as are the next three
    terminal: Node
    allowed: Node
    terminated: Node
    next: tuple[Node, ...]
    amount: Node  # the reward, or else the cost
    minimise: bool
    measures: dict[str, Node]
    start: tuple[Node, ...] | None
    reach: Callable[[Path], list[Path]]  # a formula, and then those that it uses by name
    duration: Node | None = None  # which counts as `amount` does
    events: Events | None = None  # of which the step is that of the first to happen
    section: Path = ()  # where the step's formulas are written

    @property
    def objective(self) -> str:
        return "cost" if self.minimise else "reward"

    @property
    def timing(self) -> tuple[Node, ...]:
        """The duration, or else the exit rate, the reward rate and each measure's rate. Empty if there is no time."""
        if (events := self.events) is not None:
            return events.exit_rate, events.reward_rate, *events.measure_rates.values()
        return () if self.duration is None else (self.duration,)

    @property
    def readings(self) -> tuple[Node, ...]:
        """What a simulator reads of a step besides its amount."""
        return *self.measures.values(), *self.timing

    def of_event(self, name: str) -> "Parsed":
        """The plain model whose step is one event."""
        assert self.events is not None
        return replace(self, **self.events.steps[name]._asdict(), events=None, section=("events", name))


def parse(declaration: Declaration) -> Parsed:
    return Parser(declaration).parsed()


class Parser(Unroller):
    """Knows a declaration's names, and reads further formulas in those terms."""

    def __init__(self, declaration: Declaration) -> None:
        super().__init__()
        self.declaration = declaration
        self.variables: dict[str, Variable] = {}
        self._leaves: dict[str, list[Node]] = {}
        self._paths: dict[str, Path] = {}
        self.stage = self.graph.leaf("stage", 0, "whole", 0, 2**31)
        self.definitions["stage"] = lambda: self.stage
        for section in _SECTIONS:
            for name, given in getattr(declaration, section).items():
                self._define((section, name), name, given)
        self._refuse_circles()
        self.state, self.action = self._leaves_of(declaration.state), self._leaves_of(declaration.action)
        for name in declaration.constants:
            self.named(name)

    def parsed(self) -> Parsed:
        given = self.declaration
        objective = objective_of(given)
        uses, paths = self.uses, self._paths
        valid, terminal = (self._test((field,), getattr(given, field), Reads.STATE) for field in ("valid", "terminal"))
        allowed = self._test(("allowed",), given.allowed, Reads.STATE | Reads.ACTION | Reads.STAGE)
        if events := given.events and self._events(given.events, objective):
            with self.at(Place(("events",))):
                step = events.step(self.graph, self.state)
        else:
            step = self._step((), given, objective)._replace(
                measures={name: self._measure(name) for name in given.measures}
            )
        return Parsed(
            graph=self.graph,
            state_variables=tuple(self.variables[name] for name in given.state),
            action_variables=tuple(self.variables[name] for name in given.action),
            state=self.state,
            action=self.action,
            stage=self.stage,
            valid=valid,
            terminal=terminal,
            allowed=allowed,
            **step._asdict(),
            minimise=objective == "cost",
            start=None if given.start is None else self.assigned(("start",), given.start, given.state, Reads.DRAW),
            reach=partial(_reach, uses, paths),
            duration=None if given.duration is None else self._duration(),
            events=events or None,
        )

    def reach(self, path: Path) -> list[Path]:
        return _reach(self.uses, self._paths, path)

    def number(self, path: Path, formula: Any, may_read: Reads) -> Node:
        with self.at(Place(path)):
            return _reading(values.number(self.unroll(path, formula)), may_read)

    def assigned(
        self, path: Path, formulas: Mapping[str, Any], names: Mapping[str, Any], may_read: Reads
    ) -> tuple[Node, ...]:
        """The coordinates of the named variables, from a formula for each."""
        for name in formulas:
            if name not in names:
                refuse(Place((*path, name)), f"There is no such variable here. {nearest(name, names)}")
        coordinates: list[Node] = []
        for name in names:
            variable = self.variables[name]
            if name not in formulas and variable.width:
                refuse(Place(path), f"Give a value for {quote(name)} too.")
            with self.at(Place((*path, name))):
                formula = formulas.get(name, [])
                if path == ("start",):
                    formula = _with_values_quoted(formula, variable)
                nodes = _coordinates(self.graph, variable, self.unroll((*path, name), formula))
                coordinates += [_reading(node, may_read) for node in nodes]
        return tuple(coordinates)

    def _test(self, path: Path, formula: Any, may_read: Reads) -> Node:
        with self.at(Place(path)):
            return _reading(values.truth(self.graph, values.number(self.unroll(path, formula))), may_read)

    def _step(self, path: Path, given: Declaration | EventOptions, objective: str) -> Step:
        """Without its measures."""
        state, amount = self.declaration.state, getattr(given, objective)
        return Step(
            self._test((*path, "terminated"), given.terminated, ANYTHING),
            self.assigned((*path, "next"), {name: name for name in state} | given.next, state, ANYTHING),
            self.number((*path, objective), 0 if amount is None else amount, ANYTHING),
            {},
        )

    def _duration(self) -> Node:
        graph, time = self.graph, self.number(("duration",), self.declaration.duration, ANYTHING)
        with self.at(Place(("duration",))):
            is_positive = graph.apply("less", graph.constant(0), time)
            return graph.require(time, is_positive, "The duration would be {}, and must be above 0.")

    def _events(self, events: Mapping[str, EventOptions], objective: str) -> Events:
        graph, steps, rates, of_the_pair = self.graph, {}, [], ANYTHING ^ Reads.DRAW
        for name, event in events.items():
            rate = self.number(path := ("events", name, "rate"), event.rate, of_the_pair)
            with self.at(Place(path)):
                rates.append(graph.within(rate, 0, LARGEST["real"], "The rate would be {}, and must be 0 or more."))
            with self.knowing(measures := self._amounts(("events", name, "measures"), event.measures, ANYTHING)):
                steps[name] = self._step(("events", name), event, objective)._replace(measures=measures)
        formula = getattr(self.declaration, field := f"{objective}_rate")
        with self.knowing(measures := self._amounts(("measure_rates",), self.declaration.measure_rates, of_the_pair)):
            paid = self.number((field,), 0 if formula is None else formula, of_the_pair)
        with self.at(Place(("events",))):
            reward_rate = graph.apply("subtract", graph.constant(0), paid) if objective == "cost" else paid
            return Events.of(graph, steps, rates, reward_rate, measures)

    def _amounts(self, path: Path, formulas: Mapping[str, Any], may_read: Reads) -> dict[str, Node]:
        for name in formulas:
            check_name((*path, name), name, None)
        return {name: self.number((*path, name), formula, may_read) for name, formula in formulas.items()}

    def _measure(self, name: str) -> Node:
        with self.at(Place(self._paths[name])):
            return values.number(self.named(name))

    def _define(self, path: Path, name: str, given: Any) -> None:
        check_name(path, name, self._paths[name][0] if name in self._paths else None)
        with self.at(Place(path)):
            self.graph.spend(20)
        self._paths[name] = path
        define = {"constants": self._constant, "state": self._variable, "action": self._variable}
        self.definitions[name] = partial(define.get(str(path[0]), self.unroll), path, given)

    def _refuse_circles(self) -> None:
        for name, path in self._paths.items():
            given = getattr(self.declaration, str(path[0]))[name]
            if isinstance(given, VariableOptions):
                bounds = {field: bound for field, bound in given if isinstance(bound, str)}
                self.uses[path] = set().union(*(self.check((*path, field), bound) for field, bound in bounds.items()))
            elif path[0] != "constants":
                self.check(path, given)
        try:
            TopologicalSorter({name: sorted(self.uses.get(path, ())) for name, path in self._paths.items()}).prepare()
        except CycleError as error:
            circle = error.args[1][::-1]
            refuse(Place(self._paths[circle[0]]), f"The definition is circular: {' uses '.join(circle[:20])}.")

    def _constant(self, path: Path, given: Any) -> Value:
        with self.at(Place(path)):
            return values.literal(self.graph, given)

    def _leaves_of(self, names: Mapping[str, Any]) -> tuple[Node, ...]:
        for name in names:
            self.named(name)
        leaves = tuple(leaf for name in names for leaf in self._leaves[name])
        for position, leaf in enumerate(leaves):  # only now known, since a size may use the length of a later list
            leaf.detail = position
        return leaves

    def _variable(self, path: Path, given: VariableOptions) -> Value:
        with self.at(Place(path)):
            variable = self.variables[str(path[1])] = self._bounded(path, given)
            self.graph.spend(variable.width)
            kind: Kind = "real" if variable.continuous else "whole"
            leaves = self._leaves[variable.name] = [
                self.graph.leaf(str(path[0]), 0, kind, float(variable.low), float(variable.high))
                for _ in range(variable.width)
            ]
            options = [self.graph.constant(value) for value in variable.values or ()]
            items: list[Value] = [self.graph.pick(leaf, options) if options else leaf for leaf in leaves]
            return items[0] if variable.size is None else items

    def _bounded(self, path: Path, given: VariableOptions) -> Variable:
        def bound(field: str, *, whole: bool) -> Any:
            if getattr(given, field) is None:
                return None
            with self.at(Place((*path, field))):
                value = values.number(self.unroll((*path, field), getattr(given, field)))
                return (values.known_integer if whole else values.known)(self.graph, value, f"The {field}")

        name, size = str(path[1]), bound("size", whole=True)
        if size is not None and size < 0:
            refuse(Place((*path, "size")), f"The size is {size}, and must be 0 or more.")
        if given.continuous and (path[0] == "action" or given.values is not None):
            raise FormulaError("Only a state variable with a min and a max can be continuous.")
        if given.values is not None and given.min is None and given.max is None:
            listed = self._listed((*path, "values"), given.values)
            return Variable(name, 0, len(listed) - 1, listed, size)
        if given.max is None or given.values is not None:
            raise FormulaError("Give either a max (and a min, unless that is 0), or values.")
        low, high = bound("min", whole=not given.continuous) or 0, bound("max", whole=not given.continuous)
        if low > high:
            raise FormulaError(f"The min, {low}, is above the max, {high}.")
        return Variable(name, low, high, None, size, given.continuous)

    def _listed(self, path: Path, given: Any) -> tuple[Any, ...]:
        with self.at(Place(path)):
            value = self.unroll(path, given) if isinstance(given, str) else values.literal(self.graph, given)
            listed = tuple(values.known(self.graph, item, "The values") for item in values.items(self.graph, value))
            if len({isinstance(item, str) for item in listed}) != 1 or len(set(listed)) < len(listed):
                raise FormulaError("Give one or more values that differ, and are all text or all numbers.")
            return listed


def check_name(path: Path, name: str, defined_in: object) -> None:
    if defined_in:
        refuse(Place(path), f"{quote(name)} is defined in {defined_in} already. Use another name.")
    if name in _RESERVED or name in DISTRIBUTIONS or keyword.iskeyword(name):
        refuse(Place(path), f"{quote(name)} has a meaning of its own. Use another name, such as '{name}_'.")
    if not name.isidentifier() or unicodedata.normalize("NFKC", name) != name or len(name) > 100:
        refuse(Place(path), "A name is up to 100 plain letters, digits and _, and does not start with a digit.")


def _coordinates(graph: Graph, variable: Variable, value: Value) -> list[Node]:
    """A value as a variable's coordinates, each a fault where it is out of range."""
    if variable.size is not None and not (isinstance(value, list) and len(value) == variable.size):
        raise FormulaError(f"This is {values.describe(value)}, and {variable.name} is a list of {variable.size}.")
    items: Sequence[Value] = [value] if variable.size is None else values.items(graph, value)
    options = [graph.constant(option) for option in variable.values or ()]
    coordinates = []
    for at, item in enumerate(items):
        name = variable.name if variable.size is None else f"{variable.name}[{at}]"
        message = f"{name} would be {{}}, and must be {variable.domain}."
        if options:
            coordinates.append(graph.position(values.scalar(item), options, message))
        else:
            number = values.number(item)
            coordinates.append(
                graph.within(number, variable.low, variable.high, message, whole=not variable.continuous)
            )
    return coordinates


def _with_values_quoted(formula: Any, variable: Variable) -> Any:
    """Text that is among the variable's values stands for itself."""
    if isinstance(formula, list | tuple):
        return [_with_values_quoted(item, variable) for item in formula]
    return repr(formula) if isinstance(formula, str) and formula in (variable.values or ()) else formula


def _reading(node: Node, may_read: Reads) -> Node:
    for source, name in _SOURCES.items():
        if node.reads & source and source not in may_read:
            raise FormulaError(f"This formula depends on {name}, which it must not.")
    return node


def _reach(uses: Mapping[Path, set[str]], paths: Mapping[str, Path], path: Path) -> list[Path]:
    reached, seen = [path], {path}
    for user in reached:
        new = [paths[name] for name in sorted(uses.get(user, ())) if name in paths and paths[name] not in seen]
        reached += new
        seen.update(new)
    return reached
