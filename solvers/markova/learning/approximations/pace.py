"""The step size of an approximation, whose updates are all counted together."""

from typing import NamedTuple

from markova.learning.exploration import Ramp
from markova.learning.robbins_monro import Schedule
from markova.simulators.parts import part
from markova.types import Integers


@part
class Pace(NamedTuple):
    schedule: Schedule
    factor: Ramp
    updates: Integers

    def next_step(self) -> float:
        self.updates[0] += 1
        return self.schedule.rate(self.updates[0] - 1) * self.factor.level()
