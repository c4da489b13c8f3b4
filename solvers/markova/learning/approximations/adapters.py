"""A policy and traces over any approximation."""

from typing import NamedTuple

from markova.learning.approximations import Approximation
from markova.learning.approximations.row import Row
from markova.simulators.parts import part
from markova.types import Floats, Integers


@part
class Softmax(NamedTuple):
    preferences: Approximation
    scratch: Floats

    def chances(self, state: int) -> Row:
        preferences = self.preferences.row(state)
        return preferences.softmax(1.0, Row(self.scratch, 0, preferences.width))

    def ascend(self, state: int, action: int, advantage: float) -> None:
        chances = self.chances(state)
        for other in range(chances.width):
            self.preferences.update(state, other, advantage * ((other == action) - chances.at(other)))

    def tabulate(self) -> tuple[Floats, Integers]:
        return self.preferences.tabulate()


@part
class NoTraces(NamedTuple):
    of: Approximation

    def credit(self, state: int, action: int, error: float, ratio: float) -> None:
        self.of.update(state, action, ratio * error)

    def forget(self) -> None:
        pass
