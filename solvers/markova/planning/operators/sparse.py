"""The Bellman backup over listed transitions."""

from typing import Any

import numpy as np

from markova.compiled import kernel, to_int
from markova.planning.operators.chain import Chain, chain_of, row_times
from markova.planning.operators.dynamics import NONE, Dynamics
from markova.planning.operators.interface import Backup, Operator
from markova.planning.operators.rows import AHEAD, expectation, expectations, fetch_row, fill_expectations
from markova.planning.tuning import TUNING
from markova.threads import in_parallel
from markova.types import TINY, Floats, Indices, Integers

# Up to this many, weighing every action takes less time than one mispredicted branch.
FEW_ACTIONS = 16


class SparseOperator(Operator):
    """The operator of listed transitions, whose choices are pairs. It reads only the rows that can matter.

    Since the last backup, no row's Pv has risen by more than the values have at most. A pair that loses even so is
    not read, which leaves the result just what it would be with every row read.
    """

    rows: Dynamics

    def __init__(self, dynamics: Dynamics, discount: float) -> None:
        self.discount, self.terminal, self.size, self.rows = discount, dynamics.terminal, dynamics.size, dynamics
        n_rows, n_entries = len(dynamics.first_entry) - 1, len(dynamics.successor)
        self._last = np.zeros(dynamics.n_states)
        self._expected = np.zeros(n_rows)  # at least each row's Pv, and exactly that where it matters
        self._favourite: Integers | None = None  # the pairs that are likely to win
        self._followed: tuple[Chain, Integers] | None = None
        self._reads_all = n_entries <= TUNING.short_row * n_rows
        self._is_small = dynamics.size < TUNING.parallel_backup_from

    def policy(self, choice: Integers) -> Chain:
        """The chain of a policy that is likely to win the next backup. It may overwrite the last one returned."""
        if self._followed is None or choice is not self._followed[1]:
            self._followed = chain_of(self.rows, choice, self._followed), choice
        self._favourite = choice
        return self._followed[0]

    def __call__(self, values: Floats) -> Backup:
        dynamics, discount, expected = self.rows, self.discount, self._expected
        if self._is_small:
            return compiled_backup(dynamics, discount, values)
        favourite = np.full(len(values), NONE) if self._favourite is None else self._favourite
        rise, size, last_size = _compare(values, self._last)
        # Rows that are not shared are read by the thread that then maximises over them.
        reads = bool(size) and not dynamics.shared and (self._reads_all or self._favourite is None)
        if not size:
            expected = self._expected = np.zeros(len(expected))
        elif dynamics.shared:
            expectations(dynamics, values, expected)
        elif not reads:
            rise += 2 * dynamics.rounding * (size + last_size)
            contenders = np.empty(len(dynamics.row), np.uint32)
            arguments = (discount, values, size, rise, favourite, self.policy(favourite), expected, contenders)
            in_parallel(_read_contenders, dynamics.first_pair, dynamics, *arguments, work=dynamics.size)
        after, choice = np.empty(len(values)), np.empty(len(values), np.int64)
        given = (discount, values, size, favourite, expected, after, choice)
        parts = in_parallel(_maximise, dynamics.first_pair, dynamics, reads, given, work=dynamics.size if reads else 0)
        self._last, self._favourite = values, choice
        maxima = parts[0] if len(parts) == 1 else tuple(map(max, *parts))
        return _backup(dynamics, values, size, after, choice, maxima)


@kernel(allocates=True, brief=True)
def compiled_backup(dynamics: Dynamics, discount: float, values: Floats) -> Backup:
    """A backup for kernels, which reads every row, on one core."""
    n, expected = len(values), np.empty(len(dynamics.first_entry) - 1)
    reads = not dynamics.shared or len(expected) > dynamics.first_pair[n] - dynamics.first_pair[0]
    if not reads:
        fill_expectations(to_int(0), len(expected), dynamics, values, expected)
    after, choice, size = np.empty(n), np.full(n, NONE), _compare(values, values)[1]
    maxima = _maximise(to_int(0), n, dynamics, reads, (discount, values, size, choice, expected, after, choice))
    return _compiled_backup(dynamics, values, size, after, choice, maxima)


def _backup(dynamics: Dynamics, before: Floats, size: float, after: Floats, choice: Integers, maxima: Any) -> Backup:
    fall, gain, depth, highest, shortfall = maxima
    noise = dynamics.rounding * (size + max(depth, highest)) + dynamics.slack + TINY
    return Backup(before, after, choice, -fall, gain, -depth, highest, noise, shortfall)


_compiled_backup = kernel(allocates=True)(_backup)


@kernel()
def _compare(values: Floats, last: Floats) -> tuple[float, float, float]:
    rise, size, last_size = -np.inf, 0.0, 0.0
    for state in range(len(values)):
        rise = max(rise, values[state] - last[state])
        size, last_size = max(size, abs(values[state])), max(last_size, abs(last[state]))
    return rise, size, last_size


@kernel(inline=True)
def _mark(dynamics: Dynamics, discount: float, size: float, favourite: int, expected: Floats) -> float:
    """A Q-value below which a pair can neither beat nor tie with the last winner."""
    if favourite == NONE:
        return -np.inf
    q: float = dynamics.reward[favourite] + discount * expected[dynamics.row[favourite]]
    return q - 2 * (dynamics.rounding * (2 * abs(q) + size) + dynamics.slack)


@kernel()
def _read_contenders(
    start: int,
    stop: int,
    dynamics: Dynamics,
    discount: float,
    values: Floats,
    size: float,
    rise: float,
    favourite: Integers,
    chain: Chain,
    expected: Floats,
    contenders: Indices,
) -> None:
    """Reads the rows of the last winners and of the pairs that might reach them. Raises the others' Pv by `rise`."""
    row, begin = dynamics.row, to_int(dynamics.first_pair[start])
    end = begin
    for state in range(max(start, 0), stop):
        winner, expects = favourite[state], 0.0
        if winner != NONE:
            expected[row[winner]] = expects = row_times(chain, state, values)
        mark = _mark(dynamics, discount, size, winner, expected)
        # They are listed first and read later, since a branch here would be mispredicted half the time.
        for pair in range(dynamics.first_pair[state], dynamics.first_pair[state + 1]):
            expected[row[pair]] = at_most = expected[row[pair]] + rise
            contenders[np.uint64(end)] = pair
            end += (dynamics.reward[pair] + discount * at_most >= mark) & (to_int(pair) != winner)
        if winner != NONE:
            expected[row[winner]] = expects
    for place in range(begin, end):
        fetch_row(dynamics, contenders[min(place + AHEAD, end - 1)])
        expected[row[contenders[place]]] = expectation(dynamics, row[contenders[place]], values)


@kernel()
def _maximise(start: int, stop: int, dynamics: Dynamics, reads: bool, given: Any) -> tuple[float, ...]:
    """One call in three places, so that the compiler makes a loop with no branches for each."""
    if not reads:
        return _maximise_over(start, stop, dynamics, False, *given)
    if dynamics.ascending:
        return _maximise_over(start, stop, dynamics, True, *given)
    return _maximise_over(start, stop, dynamics, True, *given)


@kernel(inline=True)
def _maximise_over(
    start: int,
    stop: int,
    dynamics: Dynamics,
    reads: bool,
    discount: float,
    values: Floats,
    size: float,
    favourite: Integers,
    expected: Floats,
    after: Floats,
    choice: Integers,
) -> tuple[float, float, float, float, float]:
    """Returns the maxima of v − Tv, Tv − v, −Tv, Tv and the shortfall."""
    fall = gain = depth = highest = -np.inf
    shortfall = 0.0
    for state in range(max(start, 0), stop):
        begin, end = dynamics.first_pair[state], dynamics.first_pair[state + 1]
        few, chosen, chosen_q = reads or end - begin <= FEW_ACTIONS, to_int(NONE), -np.inf
        best = -np.inf if few else _mark(dynamics, discount, size, favourite[state], expected)
        for pair in range(begin, end):
            row = dynamics.row[pair]
            if reads:
                expected[row] = expectation(dynamics, row, values)
            q = dynamics.reward[pair] + discount * expected[row]
            if few or q >= best:
                beats = q - chosen_q > dynamics.rounding * (abs(q) + abs(dynamics.reward[pair])) + dynamics.slack
                best, chosen_q = max(best, q), q if beats else chosen_q
                chosen += beats * (to_int(pair) - chosen)
        if chosen == NONE:
            best = chosen_q = 0.0
        after[state], choice[state] = best, chosen
        fall, gain = max(fall, values[state] - best), max(gain, best - values[state])
        depth, highest, shortfall = max(depth, -best), max(highest, best), max(shortfall, best - chosen_q)
    return fall, gain, depth, highest, shortfall
