"""Discounting by time (Bradtke and Duff, 1995), around any update rule."""

from typing import NamedTuple

from markova.learning.loop.interaction import Learner, Step
from markova.simulators.parts import part
from markova.types import Floats


@part
class DiscountedByTime(NamedTuple):
    """Gives the rule each step with its own discount."""

    rule: Learner
    discounts: Floats  # where the simulator leaves that of its latest reward, and that of what follows
    last_discount: Floats  # by which traces fade

    def act(self, state: int) -> int:
        return self.rule.act(state)

    def learn(self, step: Step) -> None:
        timed = self.by_time(step)
        self.rule.learn(timed)
        self.last_discount[0] = timed.discount

    def finish(self, last: Step) -> None:
        self.rule.finish(self.by_time(last))

    def by_time(self, step: Step) -> Step:
        discount = self.discounts[1] if step.discount else 0.0
        return Step(step.state, step.action, self.discounts[0] * step.reward, discount, step.next_state)
