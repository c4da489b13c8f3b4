"""A policy over points, as plain data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markova.compiled import to_int
from markova.declared import Declaration, stepping
from markova.declared import Space as Variables
from markova.declared.parsing import Parsed, parse
from markova.declared.stepping import DeclaredStep, Stepper
from markova.errors import Fault, Faults, InvalidInput, InvalidModel, quote, quote_some
from markova.learning.approximations import KINDS
from markova.learning.interfaces.builder import Builder
from markova.learning.interfaces.space import Space, space_of
from markova.learning.interfaces.values import OfPoints
from markova.model import Records
from markova.policies.listed import checked_stage
from markova.simulators.declared.dynamics import checked
from markova.simulators.declared.rules import read_states
from markova.simulators.declared.system import DeclaredSystem, allowed_in
from markova.simulators.parts import part
from markova.simulators.randomness import Generator
from markova.simulators.simulation.episodes import Agent
from markova.simulators.system import StateBuffer, System
from markova.solving.action_values import Valued, require_few
from markova.solving.explaining import NOT_KNOWN, Explanation
from markova.types import PLAIN, Flags, Floats, Integers, Label, Labels

# Beyond this, a network's single precision could overflow.
LARGEST_NUMBER = 1e30


@dataclass(frozen=True)
class LearnedPolicy:
    """A greedy policy over points, which takes the first of equal actions. Many threads may use it at once.

    To store one, keep `parameters` with `numpy.save`, which pickles nothing, and the other fields as JSON.
    """

    approximation: dict[str, Any]  # the option, with its defaults filled in
    dimensions: int  # the numbers in a state
    actions: list[Label]
    parameters: NDArray[Any]  # weights, or the nodes of trees
    # A Q-value is a score times this, which is negative for costs. None where the scores are only preferences.
    unit: float | None = field(default=None, kw_only=True)

    horizon = None

    def act(self, states: ArrayLike, stage: int | None = None, seed: int | None = None) -> Labels:
        """An action for each state, which is a list of numbers. It has no stages, and draws nothing."""
        checked_stage(stage, None)
        chosen: Labels = self._labels[self.scores(states).argmax(axis=1)]
        return chosen

    def explain(self, states: Any) -> Explanation:
        """Each action's estimated value in these states."""
        if self.unit is None:
            raise InvalidInput(Fault(("include",), NOT_KNOWN))
        require_few(len(points := self._read(states)) * len(self.actions))
        is_available, actions = self._available(points)
        valued = Valued(
            is_available.sum(1),
            actions.take(is_available.nonzero()[1]),
            abs(self.unit) * self.scores(states)[is_available],
        )
        asked = np.fromiter(states.tolist() if isinstance(states, np.ndarray) else states, object, len(points))
        return Explanation.of(asked, valued, self.unit < 0)

    def _available(self, points: Floats) -> tuple[Flags, Any]:
        """Whether each point has each action, and the actions as a result lists them."""
        return np.ones((len(points), len(self.actions)), bool), self._labels

    def scores(self, states: ArrayLike) -> Floats:
        """A row for each state, which ranks the actions."""
        return self._built.values_in(space_of(self._read(states), len(self.actions))).reshape(-1, len(self.actions))

    def agent(self, system: System, buffer: StateBuffer) -> Agent:
        """An agent that follows this policy in a simulation of the system."""
        if isinstance(system, DeclaredSystem):
            raise InvalidInput(Fault(("policy",), "This policy was not learned on a declared model."))
        if (self.dimensions, self.actions) != (len(system.low), list(system.actions)):
            takes = f"states of {self.dimensions} numbers and the actions {quote_some(self.actions)}"
            raise InvalidInput(Fault(("policy",), f"This policy has {takes}, and {system.name} does not."))
        return GreedyAgent(self._over(space_of(buffer.points, len(self.actions)).over(buffer)))

    @cached_property
    def _built(self) -> OfPoints:
        return self._over(space_of(np.empty((0, self.dimensions)), len(self.actions)))

    def _over(self, space: Space) -> OfPoints:
        kind = KINDS[self.approximation["kind"]].model_validate(self.approximation)
        return kind.restored(space, np.require(self.parameters, requirements=PLAIN))

    @cached_property
    def _labels(self) -> Labels:
        return np.array(self.actions, object if isinstance(self.actions[0], str) else np.int64)

    def _read(self, states: Any) -> Floats:
        if (points := self._points(states)) is not None:
            return points
        if not isinstance(states, list | tuple | np.ndarray):
            raise InvalidInput(Fault(("states",), "Give a list of states."))
        faults, form = Faults(), f"A state of this policy is a list of {self.dimensions} finite numbers"
        wrong = [position for position, state in enumerate(states) if self._points([state]) is None]
        faults.add_each(wrong, lambda at: Fault(("states", at), f"{form}, not {quote(states[at])}."))
        faults.raise_any()
        return np.array(states, float).reshape(-1, self.dimensions)

    def _points(self, states: Any) -> Floats | None:
        try:
            points = np.asarray(states)
        except ValueError:
            return None
        if points.dtype.kind not in "iuf" or points.shape[1:] != (self.dimensions,):
            return None
        plain: Floats = np.require(points, float, PLAIN)
        return plain if (abs(plain) <= LARGEST_NUMBER).all() else None


@dataclass(frozen=True)
class DeclaredLearnedPolicy(LearnedPolicy):
    """Takes and gives objects, and picks among the actions that its declaration allows. `actions` are positions."""

    declaration: dict[str, Any]

    def act(self, states: ArrayLike, stage: int | None = None, seed: int | None = None) -> Labels:
        """An action for each state, and None for a terminal one."""
        checked_stage(stage, None)
        with _faults_of_states():
            chosen = self.choose(self._read(states))
        actions = np.array(self._actions.objects(self._actions.coordinates(chosen.clip(0))), object)
        actions[chosen < 0] = None
        return actions

    def _available(self, points: Floats) -> tuple[Flags, Any]:
        with _faults_of_states():
            return allowed_in(self._stepper, points), Records(self._actions)

    def choose(self, points: Floats) -> Integers:
        """The position of each state's action, or -1."""
        allowed = allowed_in(self._stepper, points)
        scores = self._built.values_in(space_of(points, len(self.actions))).reshape(allowed.shape)
        return np.where(allowed.any(axis=1), np.where(allowed, scores, -np.inf).argmax(axis=1), -1)

    def agent(self, system: System, buffer: StateBuffer) -> Agent:
        if not isinstance(system, DeclaredSystem):
            raise InvalidInput(Fault(("policy",), f"This policy is of a declared model, and {system.name} is not one."))
        states, actions = system.declared.states, system.declared.actions
        meanings = [[(v.name, v.size, v.values) for v in space.variables] for space in (self._states, states)]
        if meanings[0] != meanings[1] or self._actions.variables != actions.variables:
            has = f"{quote_some(self._states.headers)} and {len(self.actions):,} actions"
            raise InvalidInput(Fault(("policy",), f"This policy has the variables {has}. The model's are others."))
        scores = self._over(space_of(buffer.points, len(self.actions)).over(buffer))
        return AllowedGreedyAgent(scores, system.new_step(), buffer, np.empty(len(self.actions), np.int64))

    @cached_property
    def _parsed(self) -> Parsed:
        return parse(Declaration.model_validate(self.declaration))

    @cached_property
    def _states(self) -> Variables:
        return Variables(self._parsed.state_variables)

    @cached_property
    def _actions(self) -> Variables:
        return Variables(self._parsed.action_variables)

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self._parsed, self._actions)

    def _read(self, states: Any) -> Floats:
        return np.ascontiguousarray(read_states(self._parsed, self._states, states).T)


@contextmanager
def _faults_of_states() -> Iterator[None]:
    try:
        yield
    except InvalidModel as error:
        fault = error.faults[0]
        raise InvalidInput(Fault(("states",), f"The model's {fault.path[0]} fails here. {fault.detail}")) from None


def greedy_policy(builder: Builder) -> LearnedPolicy:
    """A run's policy over points as it stands: greedy in its preferences if it has any, and else in its values."""
    kind, config = builder.options.approximation, builder.config
    parameters = kind.merged(builder.value_functions() if builder.preferences is None else [builder.preferences])
    problem = config.source.problem
    fields = kind.model_dump(exclude_none=True), config.layout.dimensions, list(problem.actions), parameters
    unit = None
    if builder.preferences is None:  # a network's outputs are in a unit of its own
        unit = float(getattr(builder.value_functions()[0], "unit", 1)) * (-1 if problem.minimise else 1)
    if isinstance(problem, DeclaredSystem):
        declaration = problem.declared.declaration.model_dump(exclude_defaults=True)
        return DeclaredLearnedPolicy(*fields, declaration, unit=unit)
    return LearnedPolicy(*fields, unit=unit)


@part
class GreedyAgent(NamedTuple):
    """Acts in a simulation, by the first action of the highest score."""

    scores: OfPoints

    def action_at(self, stage: int, state: int, random: Generator) -> int:
        return self.scores.row(state).argmax()


@part
class AllowedGreedyAgent(NamedTuple):
    """Acts in a declared model, by the first allowed action of the highest score."""

    scores: OfPoints
    model: DeclaredStep
    buffer: StateBuffer
    actions: Integers

    def action_at(self, stage: int, state: int, random: Generator) -> int:
        point, row = self.buffer.points[state & self.buffer.wrap], self.scores.row(state)
        count = checked(stepping.allowed_actions(self.model, point, stage, self.actions))
        best = self.actions[0]
        for item in range(1, count):
            if row.at(self.actions[item]) > row.at(best):
                best = self.actions[item]
        return to_int(best)
