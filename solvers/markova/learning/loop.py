"""The one loop of acting, observing and learning."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from markova.compiled import kernel
from markova.simulators.randomness import Generator
from markova.simulators.sampling import Simulator, State
from markova.types import Flags, Floats, Integers

NEVER = 2**62

CLOCK = np.dtype(
    [
        ("steps", np.int64),
        ("episodes", np.int64),  # that have ended or were cut
        ("cut_episodes", np.int64),
        ("length", np.int64),  # of the current episode
        ("gathered", np.float64),  # the undiscounted return of the current episode
        ("returns", np.float64),  # the sum of the returns of the episodes since the trace's last row
    ]
)
Clock = NDArray[Any]  # one CLOCK


class Step(NamedTuple):
    state: State
    action: int
    reward: float
    discount: float  # 0 if the episode has ended, but not if it was cut
    next_state: State


@dataclass(frozen=True)
class Learned:
    """A learner's estimates on a finite model."""

    values: Floats  # for each pair if `of_pairs`, else for each state
    updates: Integers  # how much experience is behind each value
    of_pairs: bool
    preferences: Floats | None = None  # for each pair, where actions are ranked by something other than value
    waits: Flags | None = None  # the pairs that were learned as waiting for ever


class Learner(Protocol):
    """A part that holds an update rule."""

    def act(self, state: State) -> int: ...

    def learn(self, step: Step) -> None: ...

    def finish(self, last: Step) -> None:
        """Called after the last step of an episode, whether it ended, was cut, or used up the budget."""

    def learned(self) -> Learned:
        """Never compiled, so it may use numpy freely."""


class Limits(NamedTuple):
    """Those that do not apply are `NEVER`."""

    discount: float
    episode_steps: int
    total_steps: int


def interact(
    simulator: Simulator,
    learner: Learner,
    limits: Limits,
    random: Generator,
    clock: Clock,
    position: NDArray[Any],
    until_steps: int,
    until_episodes: int,
) -> None:
    """Goes on from the state in `position` until the clock shows either count. Pausing changes nothing."""
    now, state = clock[0], position[0]
    while now["steps"] < until_steps and now["episodes"] < until_episodes:
        if now["length"] == 0:
            state = simulator.reset(random)
        action = learner.act(state)
        reward, next_state, ended, cut = simulator.step(state, action, random)
        step = Step(state, action, reward, 0.0 if ended else limits.discount, next_state)
        learner.learn(step)

        state = next_state
        now["steps"] += 1
        now["length"] += 1
        now["gathered"] += reward
        over = ended | cut | (now["length"] == limits.episode_steps)
        if over | (now["steps"] == limits.total_steps):
            learner.finish(step)
        if over:
            now["episodes"] += 1
            now["cut_episodes"] += not ended
            now["returns"] += now["gathered"]
            now["length"], now["gathered"] = 0, 0.0
    position[0] = state


interact_compiled = kernel()(interact)
