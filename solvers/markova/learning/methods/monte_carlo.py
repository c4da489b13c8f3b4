"""Evaluates a policy by averaging returns."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from markova.learning.approximations import Approximation
from markova.learning.episodes import Episode, horizon
from markova.learning.exploration import FixedPolicy
from markova.learning.kit import Kit
from markova.learning.loop import Clock, Learned, Step
from markova.learning.methods.method import Method
from markova.learning.robbins_monro import StepSize
from markova.model import Model
from markova.simulators import System
from markova.simulators.parts import part
from markova.simulators.sampling import State
from markova.types import Integers

if TYPE_CHECKING:
    from markova.learning.options import LearnOptions

FIRST, EVERY, START = range(3)


@part
class Visits(NamedTuple):
    """Says which visits count."""

    kind: int
    last_episode: Integers  # in which each state was seen, counted from 1
    clock: Clock

    def admit(self, state: int) -> bool:
        now = self.clock[0]
        if self.kind == FIRST:
            seen, self.last_episode[state] = self.last_episode[state], now["episodes"] + 1
            return bool(seen <= now["episodes"])
        return bool(self.kind == EVERY or now["length"] == 0)


@part
class MonteCarlo(NamedTuple):
    """V(s) ← V(s) + α·[G − V(s)], where G is the return after the visit. A cut leaves the last visits without one."""

    v: Approximation
    policy: FixedPolicy
    visits: Visits
    episode: Episode
    discount: float
    horizon: int

    def act(self, state: State) -> int:
        return self.policy.pick(state)

    def learn(self, step: Step) -> None:
        if self.episode.is_full():
            # The older half of a very long episode is treated as cut here, to make room.
            newer = len(self.episode.visits) // 2
            self.use_returns(max(newer, self.horizon - 1))
            self.episode.keep_last(newer)
        self.episode.record(step, self.visits.admit(step.state))

    def finish(self, last: Step) -> None:
        self.use_returns(self.horizon - 1 if last.discount else 0)
        self.episode.held[0] = 0

    def use_returns(self, left_out: int) -> None:
        """Learns from all but the last `left_out` visits, latest first."""
        held, following = self.episode.held[0], 0.0
        for position in range(held - 1, -1, -1):
            visit = self.episode.visits[position]
            following = visit["reward"] + self.discount * following
            if visit["counts"] and position < held - left_out:
                self.v.update(visit["state"], 0, following - self.v.value(visit["state"], 0))

    def learned(self) -> Learned:
        return Learned(*self.v.tabulate(), of_pairs=False)


def _build(kit: Kit) -> MonteCarlo:
    kind = {"first": FIRST, "every": EVERY, "start": START}[str(kit.options.visits)]
    if kind == FIRST and kit.model is None:
        kind = EVERY  # since no state is told from another visit to it
    last_episode = kit.memory.zeros("last_episode", len(kit.task.restarts) if kind == FIRST else 0, np.int64)
    visits, discount = Visits(kind, last_episode, kit.clock), kit.options.discount
    return MonteCarlo(kit.state_values(), kit.fixed_policy(), visits, kit.episode(), discount, horizon(discount))


def _defaults(options: "LearnOptions", model: Model | System) -> dict[str, Any]:
    # Undiscounted, a cut episode is lost altogether, so episodes may be as long as memory allows.
    longest = min(1_000_000, 50_000_000 // options.runs)
    long_enough = min(max(1000, 4 * horizon(options.discount)), longest)
    return {"step_size": StepSize(power=1), "visits": "first", "max_episode_steps": long_enough}


MONTE_CARLO = Method("monte_carlo", _build, ("policy", "visits"), _defaults, holds_episodes=True)
