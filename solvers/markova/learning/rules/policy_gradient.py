"""Actor-critic and REINFORCE, which learn a softmax policy by following the gradient of its return."""

import math
from typing import Any, NamedTuple

from markova.compiled import to_int
from markova.learning.interfaces.builder import Builder
from markova.learning.interfaces.method import LearningMethod
from markova.learning.interfaces.options import LearnerOptions
from markova.learning.interfaces.source import Source
from markova.learning.interfaces.values import Approximation, SoftmaxPolicy
from markova.learning.loop.interaction import Learner, Step
from markova.learning.robbins_monro import StepSize
from markova.learning.rules.centering import centered
from markova.learning.rules.defaults import FOLLOWING, centers
from markova.learning.rules.episodes import Episode, episode, horizon
from markova.simulators.parts import part
from markova.simulators.randomness import Generator
from markova.simulators.sampling import NEVER
from markova.types import Floats


@part
class Actor(NamedTuple):
    policy: SoftmaxPolicy
    advantages: Floats  # how many there have been, and the sum of their sizes
    random: Generator

    def pick(self, state: int) -> int:
        return self.policy.probabilities(state).sample(self.random)

    def improve(self, state: int, action: int, advantage: float) -> None:
        """Advantages are measured against their mean size, so the step size does not depend on the rewards' unit."""
        if advantage:
            self.advantages[0] += 1
            self.advantages[1] += math.fabs(advantage)
            self.policy.ascend(state, action, advantage / self.advantages[1] * self.advantages[0])


@part
class ActorCritic(NamedTuple):
    """The advantage is the critic's error, r + γ·V(s′) − V(s) (Barto, Sutton and Anderson 1983)."""

    actor: Actor
    v: Approximation

    def act(self, state: int) -> int:
        return self.actor.pick(state)

    def learn(self, step: Step) -> float:
        error = step.reward + step.discount * self.v.value(step.next_state, 0) - self.v.value(step.state, 0)
        self.v.update(step.state, 0, error)
        self.actor.improve(step.state, step.action, error)
        return error

    def finish(self, last: Step) -> None:
        pass


@part
class Reinforce(NamedTuple):
    """The advantage is the return less a baseline, G − V(s) (Williams 1992). V stands in for a cut episode's tail."""

    actor: Actor
    v: Approximation
    episode: Episode

    def act(self, state: int) -> int:
        return self.actor.pick(state)

    def learn(self, step: Step) -> None:
        self.episode.record(step, True)
        if self.episode.is_full():
            self.finish(step)

    def finish(self, last: Step) -> None:
        following = self.v.value(last.next_state, 0) if last.discount else 0.0
        for position in range(self.episode.held[0] - 1, -1, -1):
            visit = self.episode.visits[position]
            following = self.episode.return_at(position, following)
            advantage = following - self.v.value(visit["state"], 0)
            self.v.update(visit["state"], 0, advantage)
            self.actor.improve(visit["state"], to_int(visit["action"]), advantage)
        self.episode.held[0] = 0


def _actor(builder: Builder) -> Actor:
    policy = builder.softmax_policy(builder.options.actor_step_size)
    return Actor(policy, builder.memory.zeros("advantages", 2), builder.random)


def _actor_critic(builder: Builder) -> Learner:
    return centered(ActorCritic(_actor(builder), builder.state_values()), builder)


def _reinforce(builder: Builder) -> Reinforce:
    # One long trajectory is learned from in stretches, or the policy would hardly ever change.
    stretch = NEVER if builder.options.max_episode_steps else max(1000, 4 * horizon(builder.config.discounts.usual))
    steps = episode(builder, min(builder.config.steps_held, stretch))
    return Reinforce(_actor(builder), builder.state_values(), steps)


def _defaults(options: LearnerOptions, source: Source) -> dict[str, Any]:
    return {
        "step_size": StepSize(power=1, stretch=100),
        "actor_step_size": StepSize(constant=0.01),
        "centering_step_size": FOLLOWING if centers(options, source) else None,
    }


ACTOR_CRITIC = LearningMethod("actor_critic", ("actor_step_size", "centering_step_size"), _actor_critic, _defaults)
REINFORCE = LearningMethod("reinforce", ("actor_step_size",), _reinforce, _defaults, holds_episodes=True)
