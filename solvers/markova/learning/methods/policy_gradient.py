"""Learns a softmax policy directly, by following the gradient of its return."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from markova.learning.approximations import Approximation, SoftmaxPolicy
from markova.learning.episodes import Episode, horizon
from markova.learning.kit import Kit
from markova.learning.loop import NEVER, Learned, Step
from markova.learning.methods.method import Method
from markova.learning.robbins_monro import StepSize
from markova.model import Model
from markova.simulators import System
from markova.simulators.parts import part
from markova.simulators.randomness import Generator
from markova.simulators.sampling import State
from markova.types import Floats

if TYPE_CHECKING:
    from markova.learning.options import LearnOptions


@part
class Actor(NamedTuple):
    policy: SoftmaxPolicy
    advantages: Floats  # how many there have been, and the sum of their sizes
    random: Generator

    def pick(self, state: State) -> int:
        return self.policy.chances(state).sample(self.random)

    def improve(self, state: State, action: int, advantage: float) -> None:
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

    def act(self, state: State) -> int:
        return self.actor.pick(state)

    def learn(self, step: Step) -> None:
        error = step.reward + step.discount * self.v.value(step.next_state, 0) - self.v.value(step.state, 0)
        self.v.update(step.state, 0, error)
        self.actor.improve(step.state, step.action, error)

    def finish(self, last: Step) -> None:
        pass

    def learned(self) -> Learned:
        return Learned(*self.v.tabulate(), of_pairs=False, preferences=self.actor.policy.tabulate()[0])


@part
class Reinforce(NamedTuple):
    """The advantage is the return less a baseline, G − V(s) (Williams 1992). V stands in for a cut episode's tail."""

    actor: Actor
    v: Approximation
    episode: Episode
    discount: float

    def act(self, state: State) -> int:
        return self.actor.pick(state)

    def learn(self, step: Step) -> None:
        self.episode.record(step, True)
        if self.episode.is_full():
            self.finish(step)

    def finish(self, last: Step) -> None:
        following = self.v.value(last.next_state, 0) if last.discount else 0.0
        for position in range(self.episode.held[0] - 1, -1, -1):
            visit = self.episode.visits[position]
            following = visit["reward"] + self.discount * following
            advantage = following - self.v.value(visit["state"], 0)
            self.v.update(visit["state"], 0, advantage)
            self.actor.improve(visit["state"], visit["action"], advantage)
        self.episode.held[0] = 0

    def learned(self) -> Learned:
        return Learned(*self.v.tabulate(), of_pairs=False, preferences=self.actor.policy.tabulate()[0])


def _actor(kit: Kit) -> Actor:
    return Actor(kit.softmax_policy(), kit.memory.zeros("advantages", 2), kit.random)


def _actor_critic(kit: Kit) -> ActorCritic:
    return ActorCritic(_actor(kit), kit.state_values())


def _reinforce(kit: Kit) -> Reinforce:
    discount = kit.options.discount
    # One long trajectory is learned from in stretches, or the policy would hardly ever change.
    stretch = NEVER if kit.options.max_episode_steps else max(1000, 4 * horizon(discount))
    return Reinforce(_actor(kit), kit.state_values(), kit.episode(stretch), discount)


def _defaults(options: "LearnOptions", model: Model | System) -> dict[str, Any]:
    return {"step_size": StepSize(power=1, stretch=100), "actor_step_size": StepSize(constant=0.01)}


ACTOR_CRITIC = Method("actor_critic", _actor_critic, ("actor_step_size",), _defaults)
REINFORCE = Method("reinforce", _reinforce, ("actor_step_size",), _defaults, holds_episodes=True)
