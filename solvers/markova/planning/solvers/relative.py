"""Relative values: a potential h for which Th − h is the same in every state, found with no graph analysis."""

from collections.abc import Callable, Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from markova.planning.budget import Budget
from markova.planning.linear.evaluation import Evaluation, Evaluator, centred
from markova.planning.operators.chain import Chain, Listable
from markova.planning.operators.interface import Backup, Operator, PolicyOperator
from markova.planning.solvers.search import search
from markova.planning.tuning import TUNING
from markova.types import Floats, Integers

# Where gains differ, the span settles at their difference. So a policy that leaves it as it was counts as this many.
STEADY = 5


class RelativeEvaluator(Evaluator):
    """Corrects h by the values of its advantages under a discount, which every policy has.

    The discount rises towards 1 from one policy to the next: the first are poor, and their exact bias misleads.
    """

    def __init__(self, operator: Operator, budget: Budget) -> None:
        super().__init__(1 - TUNING.first_leak, budget, operator.terminal)
        self._leak = TUNING.widest_leak

    def __call__(self, policy: PolicyOperator, values: Floats, target: float, may_stop: bool = False) -> Evaluation:
        after, span = policy.sweep(1.0, values)
        advantage, self.discount = centred(after - values), 1 - self._leak
        # The discount itself leaves a residual, so it is no use to go far below that.
        target = max(target, max(self._leak, 1e-6) * span)
        correction = super().__call__(with_reward(policy, advantage), advantage, target, may_stop)
        self._leak = max(self._leak / TUNING.leak_fall, TUNING.first_leak / 1000)
        return correction._replace(values=values + centred(correction.values))


def relative_backups(
    operator: Operator, budget: Budget, values: Floats, enough: Callable[[Backup], float]
) -> Iterator[Backup]:
    """Undiscounted backups, until their span is `enough`, or stays up because of rounding or because gains differ.

    The search holds many vectors, so a very large model gets relative value iteration first, while that is quick.
    """
    spans = [inf] * TUNING.trial_sweeps
    while len(values) >= TUNING.relative_sweeps_from:
        yield (backup := operator(values))
        if backup.span <= max(enough(backup), backup.noise):
            return
        values, spans = centred(backup.after), [*spans[1:], backup.span]
        del backup
        if not spans[-1] < spans[0] / 10:
            break
    yield from relative_search(
        operator, RelativeEvaluator(operator, budget), budget, values, enough, TUNING.longest_idle
    )


def relative_search(
    operator: Operator,
    evaluate: RelativeEvaluator,
    budget: Budget,
    values: Floats,
    enough: Callable[[Backup], float],
    patience: int,
) -> Iterator[Backup]:
    """The search, until it is done or `patience` policies in a row have failed to halve the span."""
    record, last, idle = inf, inf, 0
    for backup in search(operator, budget, values, enough, evaluate=evaluate):
        yield backup
        idle, last = idle + (STEADY if abs(backup.span - last) < last / 100 else 1), backup.span
        if backup.span < record / 2:
            record, idle = backup.span, 0
        if backup.span <= max(enough(backup), backup.noise) or idle > patience:
            return


class Following(Operator):
    """The undiscounted operator of one policy of a model, with other rewards."""

    def __init__(self, operator: Operator, choice: Integers, reward: Floats, noise: float) -> None:
        self.discount, self.terminal, self.size = 1.0, operator.terminal, operator.size
        self._policy, self._choice, self._noise = with_reward(operator.policy(choice), reward), choice, noise

    def __call__(self, values: Floats) -> Backup:
        return Backup.of(values, self._policy.sweep(1.0, values)[0], self._choice, self._noise)

    def policy(self, choice: Integers) -> PolicyOperator:
        return self._policy


class _Rewarded(NamedTuple):
    moves: PolicyOperator
    reward: Floats

    @property
    def size(self) -> int:
        return self.moves.size

    def sweep(self, discount: float, values: Floats) -> tuple[Floats, float]:
        after = self.moves.sweep(discount, values)[0]
        after += self.reward
        return after, float(np.ptp(after - values))

    def unrewarded(self) -> PolicyOperator:
        return self.moves


def with_reward(policy: PolicyOperator, reward: Floats) -> PolicyOperator:
    if isinstance(policy, Chain):
        return policy._replace(reward=reward)
    return policy.with_reward(reward) if isinstance(policy, Listable) else _Rewarded(policy.unrewarded(), reward)
