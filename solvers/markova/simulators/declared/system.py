"""A declared model as a system."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from markova.compiled import kernel
from markova.declared import Declared, Rule, Space, stepping
from markova.declared.graph import draws, needed
from markova.declared.machine_code import step_roots
from markova.declared.stepping import DeclaredStep, Stepper
from markova.errors import Fault, InvalidInput, InvalidModel, in_the_model
from markova.model.numbering import Numbering
from markova.simulators.declared.dynamics import (
    DeclaredDynamics,
    DeclaredSimulator,
    NumberedSimulator,
    OnlyTerminalStarts,
    Stopped,
    checked,
)
from markova.simulators.parts import unshared
from markova.simulators.randomness import Generator, seed_word
from markova.simulators.system import StateBuffer, System
from markova.types import Flags, Floats, Integers

# The pairs that are looked at in one call
PAIRS_AT_ONCE = 2**22

# An array whose first number a kernel sets when it meets a fault, and what then gives the error
Watched = list[tuple[Floats | Integers, Callable[[], InvalidInput]]]


@dataclass(frozen=True, kw_only=True)
class DeclaredSystem(System):
    """One for each simulation or experiment, since it keeps their faults. An action's label is its position."""

    declared: Declared
    watched: Watched = field(repr=False)

    @classmethod
    def of(cls, declared: Declared, rule: Rule | None = None) -> Self:
        """With a rule, its action is the only one that a simulator's buffer lists."""
        parsed, axes = declared.parsed, [v for v in declared.states.variables for _ in range(v.width)]
        if parsed.start is None and not (declared.enumerable or parsed.valid.is_constant):
            detail = "The valid states cannot be enumerated to pick one. Give a start."
            raise InvalidModel(Fault(("model", "start"), detail))
        ranges = np.array([(v.low, v.high - v.low + (not v.continuous), not v.continuous) for v in axes], float)
        numbered = declared.states if declared.enumerable else Space(())
        starts: tuple[bool, int, Numbering, Floats] = (
            parsed.start is not None,
            numbered.count * declared.enumerable,
            numbered.numbering,
            ranges.reshape(-1, 3),
        )
        stepper = declared.stepper(rule)
        system: Self = cls(
            "this model",
            lambda: DeclaredDynamics(system.new_step(stepper), rule is not None, unshared(1, np.int64), *starts),
            tuple(range(declared.actions.count)),
            tuple(float(v.low) for v in axes),
            tuple(float(v.high) for v in axes),
            minimise=declared.minimise,
            step_work=_step_work(declared),
            names=tuple(declared.states.headers),
            declared=declared,
            watched=[],
        )
        return system

    @property
    def restricts_actions(self) -> bool:
        allowed = self.declared.parsed.allowed
        return not (allowed.is_constant and allowed.detail)

    @property
    def can_start_terminal(self) -> bool:
        parsed = self.declared.parsed
        return parsed.start is not None and not (parsed.terminal.is_constant and not parsed.terminal.detail)

    def new_step(self, stepper: Stepper | None = None) -> DeclaredStep:
        """For one thread's calls of the model's own stepper, or of another."""
        stepper = stepper or self.declared.stepper()
        step = stepper.new()
        self.watched.append((step.record, partial(stepper.error, step)))
        return step

    def simulator(self, buffer: StateBuffer) -> Any:
        dynamics: Any = self.dynamics()
        if (listing := self.listing) is None:
            return DeclaredSimulator(dynamics, buffer)
        (at := unshared(1, np.int64)).fill(-1)
        return NumberedSimulator(dynamics, listing.first_pair, listing.action, unshared(len(self.low)), at)

    def readings(self, simulator: Any) -> Floats:
        """Where one of its simulators leaves those of the latest step."""
        results: Floats = simulator.dynamics.model.results
        return results[1 : 1 + len(self.declared.parsed.readings)]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        with in_the_model():
            try:
                yield
            except Stopped:
                raise next(error() for record, error in self.watched if record[0]) from None
            except OnlyTerminalStarts:
                detail = "Every episode would start in a terminal state. Give a start that has actions."
                raise InvalidModel(Fault(("start",), detail)) from None

    def starts(self, count: int, kept: int = 0, seed: int = 0) -> tuple[Floats, int]:
        """Draws starts. Gives the first `kept`, and how many of all were terminal."""
        points = np.zeros((kept + 1, len(self.low)))
        with self.explaining():
            return points[:-1], _draw_starts(self.dynamics(), Generator(seed_word(seed)), count, points)


def _step_work(declared: Declared) -> int:
    """Counts a draw as 50 operations, and includes the search for the next state's actions."""
    parsed, roots = declared.parsed, step_roots(declared.parsed)
    listing = 0 if parsed.allowed.is_constant else declared.actions.count * len(needed([parsed.allowed]))
    return len(needed(roots)) + 50 * len(draws(roots)) + listing


@kernel()
def _draw_starts(dynamics: Any, random: Generator, count: int, points: Floats) -> int:
    terminal = 0
    for draw in range(count):
        if dynamics.has_start:
            terminal += dynamics.draw_start(points[min(draw, len(points) - 1)], random)
        else:
            dynamics.initial_state(points[min(draw, len(points) - 1)], random)
    return terminal


def allowed_in(stepper: Stepper, points: Floats) -> Flags:
    """For each of these states, which actions are allowed. A terminal state has none."""
    step = stepper.new()
    allowed = np.zeros((len(points), step.n_actions), bool)
    try:
        _mark_allowed(step, np.ascontiguousarray(points), np.empty(step.n_actions, np.int64), allowed)
    except Stopped:
        raise stepper.error(step) from None
    return allowed


@kernel()
def _mark_allowed(step: DeclaredStep, points: Floats, actions: Any, allowed: Flags) -> None:
    for row in range(len(points)):
        if not checked(stepping.is_terminal(step, points[row])):
            for item in range(checked(stepping.allowed_actions(step, points[row], 0, actions))):
                allowed[row, actions[item]] = True
