"""The Bellman backup, on which every method and every bound rests."""

from typing import NamedTuple

import numpy as np

from markova.compiled import kernel, to_int
from markova.planning.dynamics import NONE, Dynamics
from markova.threads import in_parallel
from markova.types import TINY, Floats, Indices, Integers


class Step(NamedTuple):
    """One application of the optimal operator T."""

    before: Floats  # v
    after: Floats  # Tv
    choice: Integers  # each state's greedy pair: the first, among those tied up to rounding
    lowest_change: float  # min(Tv − v)
    highest_change: float
    lowest: float  # min(Tv)
    highest: float
    noise: float  # the most that rounding has moved any Tv, or Tv − v
    shortfall: float  # the most by which a greedy pair's Q-value is below Tv

    @property
    def span(self) -> float:
        return self.highest_change - self.lowest_change


class Backup:
    """Applies T again and again, and reads only the rows that can matter.

    Since a row was last read, its expected value has risen by no more than the values have at most. A pair that
    loses even so is skipped, which leaves the result just what it would be with every row read.
    """

    def __init__(self, dynamics: Dynamics, discount: float) -> None:
        self._dynamics, self._discount = dynamics, discount
        self._last = np.zeros(dynamics.n_states)
        self._choice = np.full(dynamics.n_states, NONE)
        self._rise = 0.0
        self._expected = np.zeros(len(dynamics.first_entry) - 1)  # when last read, less the rise until then
        self._shared = len(self._expected) < len(dynamics.row)
        self._work = len(dynamics.row) * (
            1 if self._shared else 1 + len(dynamics.successor) // (len(self._expected) or 1)
        )

    def __call__(self, values: Floats) -> Step:
        dynamics = self._dynamics
        rise, size, last_size = _compare(values, self._last)
        known = self._shared or size == 0
        if known:
            self._rise = 0.0
            if size:
                expectations(dynamics, values, self._expected)
            elif last_size:
                self._expected.fill(0)
        else:
            self._rise += rise + 2 * dynamics.rounding * (size + last_size + abs(self._rise))
        after, choice = np.empty(len(values)), np.empty(len(values), np.int64)
        state = (self._choice, self._expected, self._rise, known, size)
        parts = in_parallel(
            _backup, dynamics.first_pair, dynamics, self._discount, values, *state, after, choice, work=self._work
        )
        fall, gain, depth, highest, shortfall = parts[0] if len(parts) == 1 else map(max, *parts)
        self._last, self._choice = values, choice
        noise = dynamics.rounding * (size + max(depth, highest)) + dynamics.slack + TINY
        return Step(values, after, choice, -fall, gain, -depth, highest, noise, shortfall)


def expectations(dynamics: Dynamics, values: Floats, expected: Floats) -> Floats:
    """Fills `expected` with Pv, one number for each row."""
    in_parallel(_expectations, dynamics.first_entry, dynamics, values, expected)
    return expected


def q_from(dynamics: Dynamics, discount: float, values: Floats) -> Floats:
    """Q = r + γPv."""
    expected = expectations(dynamics, values, np.empty(len(dynamics.first_entry) - 1))
    return dynamics.reward + discount * expected[dynamics.row]


def advantages(dynamics: Dynamics, discount: float, values: Floats) -> tuple[Floats, Floats]:
    """r + γPv − v for each pair, and how far rounding may have moved it.

    It sums differences of values, so the error follows their size and not that of the values.
    """
    advantage, error = np.empty(len(dynamics.row)), np.empty(len(dynamics.row))
    work = len(dynamics.row) + len(dynamics.successor)
    in_parallel(_advantages, dynamics.first_pair, dynamics, discount, values, advantage, error, work=work)
    return advantage, error


@kernel(reorders=True, inline=True)
def dot(successor: Indices, probability: Floats, begin: int, end: int, values: Floats) -> float:
    total = 0.0
    for entry in range(begin, end):
        total += probability[entry] * values[successor[entry]]
    return total


@kernel(inline=True)
def expectation(dynamics: Dynamics, row: int, values: Floats) -> float:
    return dot(
        dynamics.successor, dynamics.probability, dynamics.first_entry[row], dynamics.first_entry[row + 1], values
    )


@kernel()
def _expectations(start: int, stop: int, dynamics: Dynamics, values: Floats, expected: Floats) -> None:
    for row in range(start, stop):
        expected[row] = expectation(dynamics, row, values)


@kernel()
def _compare(values: Floats, last: Floats) -> tuple[float, float, float]:
    rise, size, last_size = -np.inf, 0.0, 0.0
    for state in range(len(values)):
        rise = max(rise, values[state] - last[state])
        size, last_size = max(size, abs(values[state])), max(last_size, abs(last[state]))
    return rise, size, last_size


@kernel()
def _backup(
    start: int,
    stop: int,
    dynamics: Dynamics,
    discount: float,
    values: Floats,
    last_choice: Integers,
    expected: Floats,
    rise: float,
    known: bool,
    size: float,
    after: Floats,
    choice: Integers,
) -> tuple[float, float, float, float, float]:
    """Returns the maxima of v − Tv, Tv − v, −Tv, Tv and the shortfall. `known` says that `expected` is current."""
    reward, row, rounding, slack = dynamics.reward, dynamics.row, dynamics.rounding, dynamics.slack
    fall = gain = depth = highest = -np.inf
    shortfall = 0.0
    for state in range(start, stop):
        # The last winner sets the mark that the others must be able to reach.
        favourite, favourite_expects, mark = last_choice[state], 0.0, -np.inf
        if favourite != NONE:
            favourite_expects = expected[row[favourite]] if known else expectation(dynamics, row[favourite], values)
            mark = reward[favourite] + discount * favourite_expects
            mark -= 2 * (rounding * (2 * abs(mark) + size) + slack)
        chosen, chosen_q, best = NONE, -np.inf, -np.inf
        for pair in range(dynamics.first_pair[state], dynamics.first_pair[state + 1]):
            q = reward[pair] + discount * (expected[row[pair]] + rise)
            if q < mark:
                continue
            if not known:
                expects = favourite_expects if pair == favourite else expectation(dynamics, row[pair], values)
                expected[row[pair]] = expects - rise
                q = reward[pair] + discount * expects
            if q > best:
                best, mark = q, max(mark, q)
                if q - chosen_q > rounding * (abs(q) + abs(reward[pair])) + slack:
                    chosen, chosen_q = to_int(pair), q
        if chosen == NONE:
            best = chosen_q = 0.0
        after[state], choice[state] = best, chosen
        fall, gain = max(fall, values[state] - best), max(gain, best - values[state])
        depth, highest, shortfall = max(depth, -best), max(highest, best), max(shortfall, best - chosen_q)
    return fall, gain, depth, highest, shortfall


@kernel()
def _advantages(
    start: int, stop: int, dynamics: Dynamics, discount: float, values: Floats, advantage: Floats, error: Floats
) -> None:
    for state in range(start, stop):
        decay = (1 - discount) * values[state]
        for pair in range(dynamics.first_pair[state], dynamics.first_pair[state + 1]):
            row, drift, spread = dynamics.row[pair], 0.0, 0.0
            for entry in range(dynamics.first_entry[row], dynamics.first_entry[row + 1]):
                term = dynamics.probability[entry] * (values[dynamics.successor[entry]] - values[state])
                drift += term
                spread += abs(term)
            advantage[pair] = dynamics.reward[pair] + discount * drift - decay
            error[pair] = dynamics.rounding * (abs(dynamics.reward[pair]) + spread + abs(decay)) + dynamics.slack
