"""Learns the optimal Q-values, whatever it acts by."""

from typing import NamedTuple

from markova.learning.approximations import Approximation
from markova.learning.approximations.row import Row
from markova.learning.exploration import Explorer
from markova.learning.kit import Kit
from markova.learning.loop import Learned, Learner, Step
from markova.learning.methods.defaults import EXPLORES, off_policy
from markova.learning.methods.method import Method
from markova.learning.waiting import Waiting
from markova.simulators.parts import part
from markova.simulators.randomness import Generator
from markova.simulators.sampling import State
from markova.types import Floats


@part
class QLearning(NamedTuple):
    """Q(s, a) ← Q(s, a) + α·[r + γ·max Q(s′, ·) − Q(s, a)] (Watkins 1989)."""

    q: Approximation
    explorer: Explorer
    waiting: Waiting

    def act(self, state: State) -> int:
        return self.explorer.choose(state, self.q.row(state))

    def learn(self, step: Step) -> None:
        target = step.reward + self.waiting.discount_after(step) * self.q.outlook(step.next_state)
        self.q.update(step.state, step.action, target - self.q.value(step.state, step.action))

    def finish(self, last: Step) -> None:
        pass

    def learned(self) -> Learned:
        return Learned(*self.q.tabulate(), of_pairs=True, waits=self.waiting.waits())


@part
class DoubleQLearning(NamedTuple):
    """A(s, a) ← A(s, a) + α·[r + γ·B(s′, argmax A(s′, ·)) − A(s, a)], where a coin says which is A (van Hasselt 2010).

    It acts on, and reports, the mean of the two.
    """

    heads: Approximation
    tails: Approximation
    explorer: Explorer
    waiting: Waiting
    scratch: Floats
    random: Generator

    def act(self, state: State) -> int:
        heads, tails = self.heads.row(state), self.tails.row(state)
        both = Row(self.scratch, 0, heads.width)
        for action in range(both.width):
            both.put(action, (heads.at(action) + tails.at(action)) / 2)
        return self.explorer.choose(state, both)

    def learn(self, step: Step) -> None:
        chooser, judge = (self.heads, self.tails) if self.random.below(2) else (self.tails, self.heads)
        target, discount = step.reward, self.waiting.discount_after(step)
        if discount:
            target += discount * judge.value(step.next_state, chooser.row(step.next_state).greedy(self.random))
        chooser.update(step.state, step.action, target - chooser.value(step.state, step.action))

    def finish(self, last: Step) -> None:
        pass

    def learned(self) -> Learned:
        (heads, head_updates), (tails, tail_updates) = self.heads.tabulate(), self.tails.tabulate()
        return Learned((heads + tails) / 2, head_updates + tail_updates, of_pairs=True, waits=self.waiting.waits())


def _single(kit: Kit) -> Learner:
    return kit.replayed(QLearning(kit.action_values(), kit.explorer(), kit.waiting()))


def _double(kit: Kit) -> Learner:
    heads, tails = kit.action_values("heads"), kit.action_values("tails")
    return kit.replayed(DoubleQLearning(heads, tails, kit.explorer(), kit.waiting(), kit.scratch(), kit.random))


Q_LEARNING = Method("q_learning", _single, EXPLORES, off_policy, replays=True)
DOUBLE_Q_LEARNING = Method("double_q_learning", _double, EXPLORES, off_policy, replays=True)
