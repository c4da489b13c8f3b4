"""The robust Bellman operator, in which each pair's Q-value is the least over its set of distributions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from markova.compiled import kernel, to_int
from markova.model import Model
from markova.planning.operators.chain import Chain, chain_of
from markova.planning.operators.dynamics import NONE, Dynamics, dynamics_of, under_policy
from markova.planning.operators.interface import Backup, Operator
from markova.planning.robust.sets import UncertaintySets
from markova.policies import Choices
from markova.threads import in_parallel
from markova.types import EPSILON, Floats, Indices, Integers

# A pair's worst case takes about as long as this many plain products with its row.
_WORK = 4


class _Opponent(NamedTuple):
    """The opponent's latest choice in each pair."""

    order: Indices  # the pair's outcomes, from the worst. It seldom changes, so sorting again is quick.
    probability: Floats
    mean_reward: Floats


class RobustOperator(Operator):
    """The optimal operator, whose choices are pairs, or else that of the policy in `followed`.

    A pair is passed over if it loses even under the opponent's last distribution, which is in its set and so at least
    as good as the worst. The result is that of a full backup.
    """

    def __init__(self, sets: UncertaintySets, support: Model, discount: float, followed: Choices | None = None) -> None:
        self._sets, self._support, self.followed = sets, support, followed
        dynamics = support.derived(dynamics_of)
        self.discount, self.size, self._first_pair = discount, _WORK * len(sets.successor), dynamics.first_pair
        self.terminal = (dynamics if followed is None else under_policy(support, followed)).terminal
        order = np.arange(len(sets.successor), dtype=np.uint32)
        self._opponent = _Opponent(order, sets.nominal.copy(), support.mean_reward.copy())
        self._favourite = dynamics.first_choice
        self._widest = int(np.diff(sets.first_outcome).max(initial=0))
        self._q = np.empty(support.n_pairs)

    def __call__(self, values: Floats) -> Backup:
        after, choice = np.zeros(len(values)), self._favourite.copy()

        def task(start: int, stop: int) -> tuple[float, float]:
            given = self._sets, self._opponent, self.discount, values, np.empty((2, self._widest))
            if self.followed is None:
                return _maximise(start, stop, *given, self._first_pair, self._q, after, choice)
            return _average(start, stop, *given, self.followed, after), 0.0

        first = self._first_pair if self.followed is None else self.followed.first
        parts = in_parallel(task, first, work=self.size * first.item(-1) // max(len(self._q), 1))
        noise, shortfall = map(max, zip(*parts, strict=True))
        self._favourite = choice
        return Backup.of(values, after, choice, noise + 2 * EPSILON * float(abs(values).max()), shortfall)

    def q_values(self, values: Floats) -> Floats:
        """The worst case of every pair."""
        n_pairs = len(self._q)
        q, each = (
            np.empty(n_pairs),
            Choices(np.arange(n_pairs + 1, dtype=np.uint32), np.arange(n_pairs), np.ones(n_pairs)),
        )
        _average(0, n_pairs, self._sets, self._opponent, self.discount, values, np.empty((2, self._widest)), each, q)
        return q

    def fixed(self) -> Dynamics:
        """The plain MDP, or chain, in which the opponent keeps to its latest choices. The next backup overwrites it."""
        model = replace(self._support, probability=self._opponent.probability, mean_reward=self._opponent.mean_reward)
        return dynamics_of(model) if self.followed is None else under_policy(model, self.followed)

    def policy(self, choice: Integers) -> Chain:
        """The chain under the opponent's latest choices, which are the worst only for the latest values."""
        dynamics = self.fixed()
        return chain_of(dynamics, choice if self.followed is None else dynamics.first_choice)


@kernel(inline=True)
def _sort(scratch: Floats, order: Indices, begin: int, width: int) -> None:
    """Shell's sort of the first row of `scratch`, and of a pair's `order` with it."""
    gap = 1
    while gap < width // 9:
        gap = 3 * gap + 1
    while gap:
        for item in range(gap, width):
            key, place = scratch[0, np.uint64(item)], item
            if scratch[0, np.uint64(item - gap)] > key:
                outcome = order[np.uint64(begin + item)]
                while place >= gap and scratch[0, np.uint64(place - gap)] > key:
                    scratch[0, np.uint64(place)] = scratch[0, np.uint64(place - gap)]
                    order[np.uint64(begin + place)] = order[np.uint64(begin + place - gap)]
                    place -= gap
                scratch[0, np.uint64(place)], order[np.uint64(begin + place)] = key, outcome
        gap //= 3


@kernel(inline=True)
def _worst_case(
    sets: UncertaintySets, opponent: _Opponent, discount: float, values: Floats, scratch: Floats, pair: int, mark: float
) -> tuple[float, float]:
    """A pair's Q-value and the most that rounding has moved it, or -inf if it is surely below `mark`.

    With the outcomes in order of r + γv, the most probability that can cross the gap between two of them is the least
    of what those below can gain, what those above can lose, and what can move in all. One distribution attains that at
    every gap, and so is the worst.
    """
    begin, order = to_int(sets.first_outcome[pair]), opponent.order
    width = to_int(sets.first_outcome[pair + 1]) - begin
    at_most, lowest, highest = 0.0, np.inf, -np.inf
    for place in range(width):
        outcome = order[np.uint64(begin + place)]
        scratch[0, place] = target = sets.reward[outcome] + discount * values[sets.successor[outcome]]
        at_most += opponent.probability[outcome] * target
        lowest, highest = min(lowest, target), max(highest, target)
    # The mean is taken above `lowest`, so the errors of the probabilities count only for the range.
    error = sets.rounding * (highest - lowest) + 3 * EPSILON * max(-lowest, highest) + sets.slack
    # Each of the opponent's probabilities has that error twice.
    if at_most + 2 * (width + 1) * error < mark:
        return -np.inf, 0.0

    _sort(scratch, order, begin, width)
    can_fall = 0.0
    for place in range(width - 1, -1, -1):
        scratch[1, np.uint64(place)] = min(can_fall, sets.movable[pair])
        can_fall += sets.fall[order[np.uint64(begin + place)]]
    can_rise = crossing = mean = loss = mean_reward = 0.0
    below = lowest
    for place in range(width):
        outcome, target = order[np.uint64(begin + place)], scratch[0, place]
        mean, loss = mean + sets.nominal[outcome] * (target - lowest), loss + crossing * (target - below)
        can_rise += sets.rise[outcome]
        passed_on, crossing, below = crossing, min(can_rise, scratch[1, place]), target
        opponent.probability[outcome] = chance = max(sets.nominal[outcome] + (crossing - passed_on), 0.0)
        mean_reward += chance * sets.reward[outcome]
    opponent.mean_reward[pair] = mean_reward
    return lowest + (mean - loss), error


@kernel()
def _maximise(
    start: int,
    stop: int,
    sets: UncertaintySets,
    opponent: _Opponent,
    discount: float,
    values: Floats,
    scratch: Floats,
    first_pair: Indices,
    q: Floats,
    after: Floats,
    choice: Integers,
) -> tuple[float, float]:
    """`choice` holds the pairs that are likely to win, which are tried first. Returns the noise and the shortfall."""
    noise = shortfall = 0.0
    for state in range(start, stop):
        if choice[state] == NONE:
            continue
        begin, end, favourite = to_int(first_pair[state]), to_int(first_pair[state + 1]), choice[state]
        best, best_error, highest = -np.inf, 0.0, -np.inf
        for turn in range(begin, end):
            pair = favourite if turn == begin else turn - (turn <= favourite)
            q[pair], error = _worst_case(sets, opponent, discount, values, scratch, pair, best - 2 * best_error)
            highest = max(highest, q[pair] + error)
            if q[pair] > best:
                best, best_error, choice[state] = q[pair], error, pair
        for pair in range(begin, choice[state]):
            if q[pair] >= best - best_error:
                # Its own error is no more than takes it up to `highest`.
                choice[state], shortfall = pair, max(shortfall, highest + best - 2 * q[pair])
                break
        after[state], noise = best, max(noise, best_error, highest - best)
    return noise, shortfall


@kernel()
def _average(
    start: int,
    stop: int,
    sets: UncertaintySets,
    opponent: _Opponent,
    discount: float,
    values: Floats,
    scratch: Floats,
    policy: Choices,
    after: Floats,
) -> float:
    """The opponent sees the action that was drawn. Returns the noise."""
    noise = 0.0
    for state in range(start, stop):
        begin, end = to_int(policy.first[state]), to_int(policy.first[state + 1])
        total = errors = 0.0
        for slot in range(begin, end):
            q, error = _worst_case(sets, opponent, discount, values, scratch, policy.pair[slot], -np.inf)
            total += policy.chance[slot] * q
            errors += policy.chance[slot] * (error + 2 * (end - begin) * EPSILON * abs(q))
        after[state], noise = total, max(noise, errors)
    return noise
