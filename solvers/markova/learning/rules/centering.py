"""Reward centering (Naik, Wan, Tomar and Sutton 2024), around any rule that learns a table by TD errors."""

from typing import NamedTuple, Protocol

import numpy as np

from markova.learning.interfaces.builder import Builder
from markova.learning.interfaces.values import Approximation
from markova.learning.loop.interaction import Learner, Step
from markova.learning.robbins_monro import Estimates
from markova.simulators.parts import part

# The table and the offset both correct each error, so with long steps for both they would overshoot ever further.
LARGEST_STEP = 0.05


class TdLearner(Learner, Protocol):
    def learn(self, step: Step) -> float:
        """Gives the TD error."""


@part
class Centered(NamedTuple):
    """A value is the rule's own plus an offset that they all share, which is the average reward over 1 − γ.

    The offset is most of every value. In a plain table each entry has to learn it alone, and those that lag behind look
    better or worse than they are. The fixed point is the same.
    """

    rule: TdLearner
    offset: Estimates
    q: Approximation
    greedy_only: bool  # whether only the errors of actions that are greedy in `q` move the offset
    largest_share: float  # of any step's 1 − γ, in a timed model, whose short steps would overshoot

    def act(self, state: int) -> int:
        return self.rule.act(state)

    def learn(self, step: Step) -> None:
        offset, share = self.offset, 1 - step.discount
        informs = True  # used as a factor, which is faster here than a branch
        if self.greedy_only:
            q = self.q.row(step.state)
            informs = q.at(step.action) == q.max()
        gain = informs * min(offset.schedule.rate(offset.counts[0]), LARGEST_STEP) / max(share, self.largest_share)
        reward = step.reward - share * offset.values[0]
        error = self.rule.learn(Step(step.state, step.action, reward, step.discount, step.next_state))
        offset.values[0] += gain * error
        offset.counts[0] += informs

    def finish(self, last: Step) -> None:
        self.rule.finish(last)


def centered(rule: TdLearner, builder: Builder, greedy_only: bool = False) -> Learner:
    """The rule itself, unless the options ask for centering."""
    if (step_size := builder.options.centering_step_size) is None:
        return rule
    builder.offset, count = builder.memory.zeros("offset", 1), builder.memory.zeros("offset_count", 1, np.int64)
    offset, timed = Estimates(builder.offset, count, builder.schedule(step_size)), builder.config.source.step_discounts
    return Centered(rule, offset, builder.value_functions()[0], greedy_only, 1 - timed.least if timed else 0.0)
