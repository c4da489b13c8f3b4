"""Monte Carlo prediction, which evaluates a policy by averaging returns."""

from typing import Any, NamedTuple

import numpy as np

from markova.errors import Faults
from markova.learning.interfaces.builder import Builder
from markova.learning.interfaces.config import MOST_STEPS_HELD, Config
from markova.learning.interfaces.method import LearningMethod
from markova.learning.interfaces.options import LearnerOptions
from markova.learning.interfaces.source import Source
from markova.learning.interfaces.values import Approximation
from markova.learning.loop.exploration import FixedPolicy
from markova.learning.loop.interaction import Clock, Step
from markova.learning.robbins_monro import StepSize
from markova.learning.rules.episodes import Episode, episode, horizon
from markova.simulators.parts import part
from markova.types import Integers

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
    horizon: int

    def act(self, state: int) -> int:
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
            following = self.episode.return_at(position, following)
            if visit["counts"] and position < held - left_out:
                self.v.update(visit["state"], 0, following - self.v.value(visit["state"], 0))


def _build(builder: Builder) -> MonteCarlo:
    kind, model = (
        {"first": FIRST, "every": EVERY, "start": START}[builder.options.visits or "first"],
        builder.config.model,
    )
    if kind == FIRST and model is None:
        kind = EVERY  # since no state is told from another visit to it
    last_episode = builder.memory.zeros("last_episode", model.n_states if model and kind == FIRST else 0, np.int64)
    visits, steps = Visits(kind, last_episode, builder.clock), episode(builder, builder.config.steps_held)
    needed = horizon(builder.config.discounts.most)
    return MonteCarlo(builder.state_values(), builder.fixed_policy(), visits, steps, needed)


def _defaults(options: LearnerOptions, source: Source) -> dict[str, Any]:
    # Undiscounted, a cut episode is lost altogether, so episodes may be as long as memory allows.
    longest = min(1_000_000, 50_000_000 // options.runs)
    return {
        "step_size": StepSize(power=1),
        "visits": "first" if options.approximation is None else "every",
        "max_episode_steps": min(max(1000, 4 * horizon(options.discount)), longest),
    }


def _check_returns_are_seen(config: Config, faults: Faults) -> None:
    """An episode of a model must end, or run on until the rest is negligible."""
    options, needed, seen = config.options, horizon(config.discounts.most), config.longest_episode
    if seen >= MOST_STEPS_HELD:
        seen = MOST_STEPS_HELD if needed <= MOST_STEPS_HELD // 2 else min(MOST_STEPS_HELD, needed - 1)
    if needed <= seen and (options.max_episode_steps is not None or options.visits == "every"):
        return
    if config.chain is None and (config.source.step_discounts is None or config.source.can_end):
        return
    if (shortest := np.inf if config.chain is None else config.chain.shortest_episode()) <= seen:
        return
    if needed > seen:
        field = "steps" if config.limits.total_steps < min(config.limits.episode_steps, needed) else "max_episode_steps"
        enough = min(needed, shortest)
        advice = f"Raise {field} to at least {enough:,.0f}" if enough <= MOST_STEPS_HELD // 2 else "Lower the discount"
        faults.add(
            (field,),
            f"monte_carlo would never see a whole return: no episode ends within {seen:,} steps, and the discount "
            f"does not make the rest negligible. {advice}, or use td.",
        )
    elif np.isinf(shortest):
        detail = "One endless episode gives each state at most one return. Use visits: every, or max_episode_steps."
        faults.add(("visits",), detail)


MONTE_CARLO = LearningMethod(
    "monte_carlo",
    ("policy", "visits"),
    _build,
    _defaults,
    _check_returns_are_seen,
    bootstraps=False,
    holds_episodes=True,
)
