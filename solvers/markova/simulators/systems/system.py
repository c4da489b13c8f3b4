"""A simulator whose states are points, and the numbering that lets the learning loop treat them as any others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from markova.model import Model
from markova.simulators.parts import part
from markova.simulators.randomness import Generator
from markova.types import Floats, Integers, Label


class Dynamics(Protocol):
    """A part that moves a point. Every action is available everywhere, and a cost is a negative reward."""

    def begin(self, point: Floats, random: Generator) -> None:
        """Writes the first state of an episode."""

    def move(self, point: Floats, action: int, to: Floats, random: Generator) -> tuple[float, bool, bool]:
        """Writes the next state. Gives the reward, whether the episode has ended, and whether it is cut short."""


@dataclass(frozen=True)
class System:
    """What can be learned, but not solved."""

    name: str
    dynamics: Callable[[], Dynamics]  # called once for each stream of episodes
    actions: tuple[Label, ...]
    # The usual range of each of a state's numbers, to which approximations are scaled
    low: tuple[float, ...]
    high: tuple[float, ...]
    time_limit: int | None = None
    minimise: bool = False
    reward_size: float = 1.0  # of a usual step
    # If not, the dynamics are Python with a state of their own, which can be left only between episodes.
    compiled: bool = True
    # Where the states are whole numbers and few enough for a table: they and their actions, in row-major order.
    # Its outcomes mean nothing.
    outline: Model | None = None
    names: tuple[str, ...] = ()  # of a state's numbers, for the axes of plots

    def signed(self, amounts: Floats) -> Floats:
        """Turns rewards into the caller's amounts, or back."""
        return 0.0 - amounts if self.minimise else amounts


@part
class Stepper(NamedTuple):
    """Numbers states in the order they arise. The latest are kept, state n in row `n & wrap` of `points`."""

    dynamics: Dynamics
    points: Floats
    wrap: int
    made: Integers

    def reset(self, random: Generator) -> int:
        state = self.number()
        self.dynamics.begin(self.points[state & self.wrap], random)
        return state

    def step(self, state: int, action: int, random: Generator) -> tuple[float, int, bool, bool]:
        following = self.number()
        point, to = self.points[state & self.wrap], self.points[following & self.wrap]
        reward, ended, cut = self.dynamics.move(point, action, to, random)
        return reward, following, ended, cut

    def number(self) -> int:
        self.made[0] += 1
        return int(self.made[0] - 1)
