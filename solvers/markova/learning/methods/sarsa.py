"""Learns the Q-values of the policy that it acts by, exploration included."""

from typing import NamedTuple

import numpy as np

from markova.learning.approximations import Approximation, Traces
from markova.learning.exploration import Explorer
from markova.learning.kit import Kit
from markova.learning.loop import Learned, Step
from markova.learning.methods.defaults import EXPLORES, TRACES, on_policy
from markova.learning.methods.method import Method
from markova.simulators.parts import part
from markova.simulators.sampling import State
from markova.types import Integers

UNDECIDED = -1


@part
class Sarsa(NamedTuple):
    """Q ← Q + α·[r + γ·Q(s′, a′) − Q(s, a)]·e, where a′ is the action taken next (Rummery and Niranjan 1994)."""

    q: Approximation
    traces: Traces
    explorer: Explorer
    next_action: Integers

    def act(self, state: State) -> int:
        decided = int(self.next_action[0])
        return self.explorer.choose(state, self.q.row(state)) if decided == UNDECIDED else decided

    def learn(self, step: Step) -> None:
        target = step.reward
        if step.discount:
            q = self.q.row(step.next_state)
            self.next_action[0] = next_action = self.explorer.choose(step.next_state, q)
            target += step.discount * q.at(next_action)
        self.traces.credit(step.state, step.action, target - self.q.value(step.state, step.action), 1.0)

    def finish(self, last: Step) -> None:
        self.next_action[0] = UNDECIDED
        self.traces.forget()

    def learned(self) -> Learned:
        return Learned(*self.q.tabulate(), of_pairs=True)


@part
class ExpectedSarsa(NamedTuple):
    """Q(s, a) ← Q(s, a) + α·[r + γ·Σ π(a′ | s′)·Q(s′, a′) − Q(s, a)] (van Seijen and others 2009)."""

    q: Approximation
    explorer: Explorer

    def act(self, state: State) -> int:
        return self.explorer.choose(state, self.q.row(state))

    def learn(self, step: Step) -> None:
        target = step.reward + step.discount * self.explorer.expect(step.next_state, self.q.row(step.next_state))
        self.q.update(step.state, step.action, target - self.q.value(step.state, step.action))

    def finish(self, last: Step) -> None:
        pass

    def learned(self) -> Learned:
        return Learned(*self.q.tabulate(), of_pairs=True)


def _sampled(kit: Kit) -> Sarsa:
    q, next_action = kit.action_values(), kit.memory.zeros("next_action", 1, np.int64)
    next_action[0] = UNDECIDED
    return Sarsa(q, kit.traces(q), kit.explorer(), next_action)


def _expected(kit: Kit) -> ExpectedSarsa:
    return ExpectedSarsa(kit.action_values(), kit.explorer())


SARSA = Method("sarsa", _sampled, (*EXPLORES, *TRACES), on_policy, on_policy=True)
EXPECTED_SARSA = Method("expected_sarsa", _expected, EXPLORES, on_policy, on_policy=True)
