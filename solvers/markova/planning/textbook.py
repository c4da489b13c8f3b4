"""The named methods, step for step as in Puterman (1994), chapter 6."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from markova.planning.backup import Backup, Step
from markova.planning.chain import Chain, chain_of, sweep
from markova.planning.dynamics import Dynamics, under_policy
from markova.planning.rows import q_from
from markova.planning.run import Stall
from markova.planning.search.evaluation import Evaluator
from markova.types import EPSILON, Floats, Integers

ITERATE_NUMBERS = 1_000_000


@dataclass
class Lesson:
    """What a named method starts from, and the iterates that it has shown."""

    dynamics: Dynamics
    discount: float
    values: Floats
    policy: Floats | None  # a probability for each pair
    sweeps: int
    interrupted: Callable[[], bool]
    room: int  # for how many more numbers of iterates
    iterates: list[tuple[Floats, Integers, Floats | None]] = field(default_factory=list)

    def show(self, values: Floats, choice: Integers, on_q: Floats | None = None) -> None:
        """Keeps an iterate. A method on Q also gives the values v for which its iterate is Q = r + γPv."""
        self.room -= len(values) + (0 if on_q is None else len(self.dynamics.row))
        if self.room >= 0:
            q = None if on_q is None else q_from(self.dynamics, self.discount, on_q)
            self.iterates.append((values, choice, q))

    def start(self) -> Floats:
        """The given values, or those of the given policy."""
        if self.policy is None:
            return self.values
        return _solve_exactly(self.first_chain(Backup(self.dynamics, self.discount)), self, self.values)

    def first_chain(self, backup: Backup) -> Chain:
        """That of the given policy, or else of the one that is greedy for the given values."""
        if self.policy is None:
            return backup.follow(backup(self.values).choice)
        fixed = under_policy(self.dynamics, self.policy)
        return chain_of(fixed, fixed.first_choice)


def value_iteration(lesson: Lesson, on_q: bool = False) -> Iterator[Step]:
    """v ← Tv. On Q it is Q ← r + γP max Q, whose maxima are the same sequence."""
    backup, values = Backup(lesson.dynamics, lesson.discount), lesson.values
    while True:
        step = backup(values)
        lesson.show(step.after, step.choice, values if on_q else None)
        yield step
        values = step.after


def policy_iteration(lesson: Lesson, on_q: bool = False) -> Iterator[Step]:
    """Solves v = r + γPv for the policy, then makes the policy greedy for v, or for Q = r + γPv."""
    backup = Backup(lesson.dynamics, lesson.discount)
    chain, values, choice = lesson.first_chain(backup), lesson.values, None
    while True:
        values = _solve_exactly(chain, lesson, values)
        step = backup(values)
        lesson.show(values, step.choice, values if on_q else None)
        yield step
        if choice is not None and np.array_equal(choice, step.choice):
            return
        chain, choice = backup.follow(step.choice), step.choice


def modified_policy_iteration(lesson: Lesson) -> Iterator[Step]:
    """Policy iteration in which a few applications of the policy's operator stand in for the linear system."""
    backup = Backup(lesson.dynamics, lesson.discount)
    chain, values = lesson.first_chain(backup), lesson.values
    while True:
        for _ in range(1 + lesson.sweeps):
            values, _span = sweep(chain, lesson.discount, values)
            if lesson.interrupted():
                break
        step = backup(values)
        lesson.show(values, step.choice)
        yield step
        chain = backup.follow(step.choice)


def _solve_exactly(chain: Chain, lesson: Lesson, values: Floats) -> Floats:
    """To the limit of rounding. A large system is solved iteratively, as its LU factors may not fit in memory."""
    evaluate, discount = Evaluator(len(values), lesson.discount, lesson.interrupted, patience=0), lesson.discount
    for accuracy in (1e-6, 4 * EPSILON):
        size = max(np.abs(chain.reward).max(), np.abs(values).max())
        values = evaluate(chain, values, accuracy * size)
        # The evaluator leaves the common part of the values open.
        residual = sweep(chain, discount, values)[0] - values
        if discount < 1 and not lesson.dynamics.terminal.any():
            values = values + (residual.min() + residual.max()) / 2 / (1 - discount)
    return values


def steps(method: str, lesson: Lesson) -> Iterator[Step]:
    """The method's steps, until they get no better."""
    discount, n = lesson.discount, lesson.dynamics.n_states
    # With no discount the residual may stay put while news crosses the model, or cycle for ever.
    stalled, lifetime = (Stall(), 1 / (1 - discount)) if discount < 1 else (Stall(1000 + 2 * n), 1e6)
    for step in METHODS[method](lesson):
        yield step
        if stalled(step.span, step.noise, lifetime):
            return


METHODS: dict[str, Callable[[Lesson], Iterator[Step]]] = {
    "value_iteration": value_iteration,
    "q_iteration": lambda lesson: value_iteration(lesson, on_q=True),
    "policy_iteration": policy_iteration,
    "q_policy_iteration": lambda lesson: policy_iteration(lesson, on_q=True),
    "modified_policy_iteration": modified_policy_iteration,
    # Where no state has a choice, these two evaluate a policy.
    "iteration": value_iteration,
    "linear_system": policy_iteration,
}
