"""Ways to hold values. A table is the simplest."""

from typing import Any, Protocol, Self

from numpy.typing import NDArray

from markova.learning.approximations.row import Row
from markova.learning.approximations.space import Space
from markova.simulators.sampling import State
from markova.types import Floats, Integers


class Approximation(Protocol):
    """A part with a number for each action of each state. State values are those of a single action, 0."""

    def row(self, state: State) -> Row:
        """The numbers of the state's available actions, valid until the next call."""

    def outlook(self, state: State) -> float:
        """max Q(state, ·), as a target should take it."""

    def value(self, state: State, action: int) -> float: ...

    def update(self, state: State, action: int, error: float) -> None:
        """w ← w + α·error·∇value(state, action)"""

    def tabulate(self) -> tuple[Floats, Integers]:
        """Every number (of a system's latest states) and how much experience is behind it. Never compiled."""


class OfPoints(Protocol):
    """What approximations other than a table add. Never compiled."""

    def over(self, space: Space) -> Self:
        """The same parameters for other states, with working room of its own."""

    def parameters(self) -> NDArray[Any]:
        """As they are now."""

    def tabulate(self) -> tuple[Floats, Integers]: ...


class SoftmaxPolicy(Protocol):
    """A part that takes each action in proportion to the exponential of a preference."""

    def chances(self, state: State) -> Row: ...

    def ascend(self, state: State, action: int, advantage: float) -> None:
        """θ ← θ + α·advantage·∇log π(action | state)"""

    def tabulate(self) -> tuple[Floats, Integers]:
        """On a finite model, each pair's preference comes first. Never compiled."""


class Traces(Protocol):
    """A part that spreads an approximation's updates back over the episode."""

    def credit(self, state: State, action: int, error: float, ratio: float) -> None:
        """e ← ratio·(γλ·e + ∇value(state, action)), then w ← w + α·error·e"""

    def forget(self) -> None:
        """e ← 0"""
