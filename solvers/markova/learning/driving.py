"""Joins the loop to a system's simulator, compiled or not, and plays a learned policy in it."""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from markova.compiled import kernel
from markova.learning import loop
from markova.learning.approximations import Approximation
from markova.learning.approximations.space import Space, space_of
from markova.learning.loop import CLOCK, NEVER, Limits, Step
from markova.learning.policy import LearnedPolicy
from markova.simulators.parts import part
from markova.simulators.randomness import Generator, seed_word
from markova.simulators.sampling import Simulator, model_sampler
from markova.simulators.systems.interpreted import Listed
from markova.simulators.systems.system import Stepper
from markova.types import Floats

if TYPE_CHECKING:
    from markova.learning.task import Task

# Cuts a test episode that nothing else would
LONGEST_TEST = 10_000


def simulator(task: "Task", space: Space) -> Simulator:
    if task.system is None:
        assert task.model is not None
        return task.model.derived(model_sampler)
    if task.model is not None:
        return Listed(task.system)
    return Stepper(task.system.dynamics(), space.points, space.wrap, space.made)


def interact(task: "Task", source: Simulator, learner: Any, *rest: Any) -> None:
    if task.compiled:
        loop.interact_compiled(source, learner, *rest)
    else:
        loop.interact(source, cast(loop.Learner, _Compiled(learner)), *rest)


class _Compiled(NamedTuple):
    """A learner whose own work is compiled, for a loop that is not."""

    learner: Any

    def act(self, state: int) -> int:
        return _act(self.learner, state)

    def learn(self, step: Step) -> None:
        _learn(self.learner, step)

    def finish(self, last: Step) -> None:
        _finish(self.learner, last)


@kernel()
def _act(learner: Any, state: int) -> int:
    return int(learner.act(state))


@kernel()
def _learn(learner: Any, step: Step) -> None:
    learner.learn(step)


@kernel()
def _finish(learner: Any, last: Step) -> None:
    learner.finish(last)


@part
class Player(NamedTuple):
    scores: Approximation

    def act(self, state: int) -> int:
        return self.scores.row(state).first_best()

    def learn(self, step: Step) -> None:
        pass

    def finish(self, last: Step) -> None:
        pass


class Playground:
    """Episodes apart from those that are learned from. Each is decided by its seed alone."""

    def __init__(self, task: "Task") -> None:
        assert task.system is not None
        self._task, system = task, task.system
        self.space = space_of(np.zeros((4, len(system.low))), len(system.actions))._replace(wrap=3)
        self._simulator = simulator(task, self.space)
        self.longest = task.options.max_episode_steps or system.time_limit or LONGEST_TEST
        self.longest = min(self.longest, max(system.time_limit or 0, LONGEST_TEST))

    def player(self, policy: LearnedPolicy) -> Player:
        return Player(policy.over(self.space))

    def play(self, player: Player, seed: int) -> tuple[float, int, bool]:
        """An episode's undiscounted return, its length, and whether it was cut."""
        clock, limits, random = np.zeros(1, CLOCK), Limits(1.0, self.longest, NEVER), Generator(seed_word(seed))
        interact(self._task, self._simulator, player, limits, random, clock, np.zeros(1, np.int64), NEVER, 1)
        return float(clock["returns"][0]), int(clock["steps"][0]), bool(clock["cut_episodes"][0])

    def starts(self, count: int) -> Floats:
        random = Generator(seed_word(0))
        return np.array([self.space.points[self._simulator.reset(random) & 3].copy() for _ in range(count)])
