"""Simulators of timed models, around one that leaves each step's readings in an array.

The readings are the step's measures, and then its duration, or else its exit rate, its reward rate and each measure's
rate.
"""

import math
from typing import NamedTuple

from markova.errors import Fault, InvalidInput
from markova.planning.reductions.time import interest_of
from markova.simulators.parts import part, unshared
from markova.simulators.randomness import Generator
from markova.simulators.sampling import Simulator
from markova.types import EPSILON, Floats, Integers


class EndlessReturn(InvalidInput):
    """Raised by kernels, which cannot word an error."""

    def __init__(self, *_: Fault, count: int = 0) -> None:
        detail = (
            "An episode took an action whose rates are all 0, and so is paid or charged for ever. "
            "Give a discount below 1 or, to simulate, a max_episode_time."
        )
        super().__init__(Fault(("discount",), detail))


def time_to_fade(discount: float, weight: float) -> float:
    """The time after which an amount counts less than this weight."""
    return math.log(weight) / -interest_of(discount) if discount < 1 else math.inf


@part
class DrawnTimes(NamedTuple):
    """Draws holding times. Its rewards and measures are discounted to the start of the episode."""

    simulator: Simulator
    readings: Floats
    measures: Floats  # of the latest step, and then its time, and that discounted
    interest: float
    most_time: float  # at which an episode is cut
    longest_stay: float  # beyond which a stay for ever adds nothing
    elapsed: Floats  # the episode's time, and its discount
    durations: Floats  # of the first steps
    steps: Integers

    def reset(self, random: Generator) -> int:
        self.elapsed[0], self.elapsed[1] = 0.0, 1.0
        return self.simulator.reset(random)

    def step(self, state: int, action: int, random: Generator) -> tuple[float, int, bool, bool]:
        reward, next_state, ended, cut = self.simulator.step(state, action, random)
        count, left, weight = len(self.measures) - 2, self.most_time - self.elapsed[0], self.elapsed[1]
        time, has_rates, happens = self.readings[count], len(self.readings) > count + 1, True
        if has_rates:
            stays = time == 0
            time = self.longest_stay if stays else -math.log(1 - random.uniform()) / time
            if stays or time > left:
                time, happens, next_state = min(time, left), False, state
                ended = time == math.inf
        kept, span = 1.0, time
        if self.interest and time:
            lost = -math.expm1(-self.interest * time)
            kept, span = 1 - lost, lost / self.interest
        once = weight * (kept * happens if has_rates else 1.0)
        reward = once * reward + self.accrued(count + 1, weight * span)
        for measure in range(count):
            self.measures[measure] = once * self.readings[measure] + self.accrued(count + 2 + measure, weight * span)
        self.measures[count], self.measures[count + 1] = time, weight * span
        self.elapsed[0] += time
        self.elapsed[1] = weight * kept if weight > 1e-280 else 0.0
        if self.steps[0] < len(self.durations):
            self.durations[self.steps[0]] = time
            self.steps[0] += 1
        return reward, next_state, ended, cut or time >= left or not happens

    def accrued(self, reading: int, span: float) -> float:
        if reading >= len(self.readings) or not self.readings[reading]:
            return 0.0
        if span == math.inf:
            raise EndlessReturn
        return float(span * self.readings[reading])


def drawn_times(
    simulator: Simulator, readings: Floats, n_measures: int, discount: float, most_time: float, listed_steps: int = 0
) -> DrawnTimes:
    """One that lists its steps plays the same episodes, but discounts nothing."""
    interest = 0.0 if listed_steps else interest_of(discount)
    limits = interest, float(most_time), time_to_fade(discount, EPSILON)
    return DrawnTimes(
        simulator, readings, unshared(n_measures + 2), *limits, unshared(2), unshared(listed_steps), unshared(1, "i8")
    )


@part
class MeanTimes(NamedTuple):
    """For learners: takes the mean over each holding time, which has less noise than a draw. A reward is undiscounted.

    A stay for ever ends the episode, and pays its discounted worth.
    """

    simulator: Simulator
    timing: Floats  # the readings after the measures
    interest: float
    discounts: Floats  # of the latest step: that of its reward, and that of what follows

    def reset(self, random: Generator) -> int:
        return self.simulator.reset(random)

    def step(self, state: int, action: int, random: Generator) -> tuple[float, int, bool, bool]:
        reward, next_state, ended, cut = self.simulator.step(state, action, random)
        if len(self.timing) == 1:
            self.discounts[0], self.discounts[1] = 1.0, math.exp(-self.interest * self.timing[0])
            return reward, next_state, ended, cut
        exit_rate, reward_rate = self.timing[0], self.timing[1]
        if exit_rate:
            self.discounts[0] = self.discounts[1] = exit_rate / (self.interest + exit_rate)
            return reward + reward_rate / exit_rate, next_state, ended, cut
        if reward_rate and not self.interest:
            raise EndlessReturn
        self.discounts[0], self.discounts[1] = 1.0, 0.0
        return reward_rate / self.interest if reward_rate else 0.0, next_state, True, cut


def mean_times(simulator: Simulator, timing: Floats, discount: float) -> MeanTimes:
    return MeanTimes(simulator, timing, interest_of(discount), unshared(2))
