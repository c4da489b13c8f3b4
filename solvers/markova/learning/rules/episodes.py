"""The steps of the current episode, for methods that learn from whole returns."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.learning.interfaces.context import RunContext
from markova.learning.loop.interaction import Step
from markova.simulators.parts import part
from markova.simulators.sampling import NEVER
from markova.types import Floats, Integers

NEGLIGIBLE = 1e-3
VISIT = np.dtype([("reward", np.float64), ("state", np.int64), ("action", np.uint32), ("counts", np.bool_)])


def horizon(discount: float) -> int:
    """The fewest steps after which the rest of a return is discounted below `NEGLIGIBLE`."""
    if discount in (0, 1):
        return NEVER if discount else 1
    steps = int(math.log(NEGLIGIBLE) / math.log(discount))
    return steps if discount**steps < NEGLIGIBLE else steps + 1


@part
class Episode(NamedTuple):
    visits: NDArray[Any]
    held: Integers
    discounts: Floats  # of each visit, in a timed model
    discount: float  # of all, in any other

    def record(self, step: Step, counts: bool) -> None:
        visit = self.visits[self.held[0]]
        visit["state"], visit["action"], visit["reward"], visit["counts"] = step.state, step.action, step.reward, counts
        if len(self.discounts):
            self.discounts[self.held[0]] = step.discount
        self.held[0] += 1

    def return_at(self, position: int, following: float) -> float:
        discount = self.discounts[position] if len(self.discounts) else self.discount
        return float(self.visits[position]["reward"] + discount * following)

    def is_full(self) -> bool:
        return bool(self.held[0] == len(self.visits))

    def keep_last(self, count: int) -> None:
        for position in range(count):
            self.visits[position] = self.visits[self.held[0] - count + position]
            if len(self.discounts):
                self.discounts[position] = self.discounts[self.held[0] - count + position]
        self.held[0] = count


def episode(context: RunContext, most_steps: int) -> Episode:
    memory, n_timed = context.memory, most_steps * len(context.last_discount)
    held = memory.zeros("held", 1, np.int64)
    discounts = memory.zeros("discounts", n_timed, in_use=held.item)
    return Episode(memory.zeros("episode", most_steps, VISIT, held.item), held, discounts, context.options.discount)
