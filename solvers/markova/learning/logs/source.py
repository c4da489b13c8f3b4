"""The parts that take the loop through a log. The clock says how far it has come."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.compiled import to_int
from markova.learning.approximations.row import Row
from markova.learning.exploration import FixedPolicy
from markova.learning.loop import Clock, Learned, Learner, Step
from markova.simulators.parts import part
from markova.simulators.randomness import Generator

RECORD = np.dtype(
    [
        ("reward", np.float64),
        ("state", np.uint32),
        ("action", np.uint32),  # its position among the state's
        ("next_state", np.uint32),
        ("terminated", np.bool_),
        ("last", np.bool_),
        ("is_blind", np.bool_),  # nothing is known of what follows
    ],
    align=True,
)


@part
class Replayer(NamedTuple):
    """A simulator, and the policy that says what was done next."""

    records: NDArray[Any]
    clock: Clock
    habits: FixedPolicy

    def row_now(self) -> int:
        return to_int(self.clock[0]["steps"] % len(self.records))

    def reset(self, random: Generator) -> int:
        return to_int(self.records[self.row_now()]["state"])

    def step(self, state: int, action: int, random: Generator) -> tuple[float, int, bool, bool]:
        record = self.records[self.row_now()]
        return record["reward"], to_int(record["next_state"]), record["terminated"], record["last"]

    def pick(self, state: int) -> int:
        """The action after the current step. Where the episode was cut, one that might have followed."""
        row = self.row_now()
        return self.habits.pick(state) if self.records[row]["last"] else to_int(self.records[row + 1]["action"])

    def chances(self, state: int) -> Row:
        return self.habits.chances(state)


@part
class Follower(NamedTuple):
    """Does what the log did, and teaches a rule that the worst follows a step into the unknown."""

    rule: Learner
    source: Replayer
    worst: float

    def act(self, state: int) -> int:
        return to_int(self.source.records[self.source.row_now()]["action"])

    def learn(self, step: Step) -> None:
        reward, discount = step.reward, step.discount
        if self.source.records[self.source.row_now()]["is_blind"]:
            reward, discount = reward + discount * self.worst, 0.0
        self.rule.learn(Step(step.state, step.action, reward, discount, step.next_state))

    def finish(self, last: Step) -> None:
        self.rule.finish(last)

    def learned(self) -> Learned:
        return self.rule.learned()
