"""What an approximation is given to build itself in one run."""

from typing import NamedTuple

import numpy as np

from markova.learning.interfaces.config import Config
from markova.learning.interfaces.space import Space
from markova.learning.loop.interaction import CLOCK
from markova.learning.loop.memory import Memory
from markova.learning.loop.schedules import LinearSchedule, PiecewiseSchedule, StepSizeSchedule, StretchSchedule
from markova.learning.robbins_monro import Rates, StepSize
from markova.simulators.parts import unshared
from markova.simulators.randomness import Generator, seed_word
from markova.types import Floats

LAST_DISCOUNT = "last_discount"


class Role(NamedTuple):
    """The use that a method has for one approximation."""

    name: str  # under which its arrays are kept
    of_pairs: bool
    step_size: StepSize
    are_values: bool = True  # and so start from `initial_values`
    traced: bool = False  # whether it must be `Traced`


class RunContext:
    """One run's memory, clock and random numbers. Whatever changes during the run must be kept in `memory`."""

    def __init__(self, config: Config, seed: int) -> None:
        self.config, self.options, self.memory = config, config.options, Memory()
        self.clock = self.memory.zeros("clock", 1, CLOCK)
        self.random = Generator(self.memory.zeros("random", 1, np.uint64))
        self.random.word[:] = seed_word(seed)
        # In a timed model, the discount of the step before
        self.last_discount = self.memory.zeros(LAST_DISCOUNT, int(config.source.step_discounts is not None))
        self.buffer = config.source.buffer(self.memory, config.steps_held) if config.model is None else None

    def space(self, of_pairs: bool) -> Space:
        space = self.config.layout.space(of_pairs)
        return space if self.buffer is None else space.over(self.buffer)

    def scratch(self) -> Floats:
        """A scratch array for one row. Nothing in it may be needed after the step that wrote it."""
        return unshared(self.config.source.most_actions)

    def step_sizes(self, role: Role, unit: float = 1.0) -> StepSizeSchedule:
        step = role.step_size
        final = None if step.decay_to is None else unit * step.decay_to / (step.constant or 1)
        return StepSizeSchedule(
            step.schedule(), self._linear(unit, final), self.memory.zeros(f"{role.name}_steps", 1, np.int64)
        )

    def schedule(self, step: StepSize) -> Rates:
        fixed = step.schedule()
        if step.stretch_to is None:
            return fixed
        return StretchSchedule(fixed.power, self._cubic(fixed.stretch, step.stretch_to))

    def _linear(self, initial: float, final: float | None) -> LinearSchedule:
        slope = 0.0 if final is None else (final - initial) / self.config.budget
        return LinearSchedule(initial, *((slope, 0.0) if self.options.steps else (0.0, slope)), self.clock)

    def _cubic(self, initial: float, final: float) -> PiecewiseSchedule:
        left = 1 - (np.arange(self.config.n_rows + 1) + 0.5) / self.config.n_rows
        return PiecewiseSchedule(final + (initial - final) * left.clip(0) ** 3, self.clock)
