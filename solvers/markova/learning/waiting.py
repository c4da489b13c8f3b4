"""Keeps undiscounted Q-learning from being trapped by an action that does nothing."""

from typing import NamedTuple

from markova.learning.loop import Step
from markova.simulators.parts import part
from markova.types import Flags, Indices


@part
class Waiting(NamedTuple):
    """With a discount of 1, an action that stays put at no reward has its own value in its target, max Q.

    It would keep the state's highest overestimate for ever. So a pair that has never done anything else is learned as
    waiting for ever, which is worth 0. That leaves every state's optimal value as it is.
    """

    first_pair: Indices
    has_acted: Flags  # empty with a discount below 1

    def discount_after(self, step: Step) -> float:
        if len(self.has_acted) == 0:
            return step.discount
        pair = self.first_pair[step.state] + step.action
        self.has_acted[pair] |= (step.next_state != step.state) | (step.reward != 0) | (step.discount == 0)
        return step.discount if self.has_acted[pair] else 0.0

    def waits(self) -> Flags | None:
        return ~self.has_acted if len(self.has_acted) else None
