"""The Markov chain of a deterministic policy."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from markova.compiled import kernel, to_int
from markova.planning.operators.dynamics import NONE, Dynamics
from markova.planning.operators.interface import PolicyOperator
from markova.planning.operators.rows import AHEAD, fetch_row, row_product
from markova.threads import in_parallel
from markova.types import Floats, Indices, Integers


class Chain(NamedTuple):
    """A reward and a row for each state. A terminal state's row is empty.

    The rows are copies, because reading them side by side is several times faster than picking them from a model.
    """

    reward: Floats
    first: Indices
    successor: Indices
    probability: Floats
    ascending: bool = False  # as in `Dynamics`

    @property
    def size(self) -> int:
        return len(self.successor)

    def sweep(self, discount: float, values: Floats) -> tuple[Floats, float]:
        """r + γPv, and the span of its change from v."""
        after = np.empty(len(values))
        parts = in_parallel(_sweep, self.first, self, discount, values, after)
        fall, gain = parts[0] if len(parts) == 1 else map(max, *parts)
        return after, fall + gain

    def unrewarded(self) -> "Chain":
        return self._replace(reward=np.zeros(len(self.reward)))

    def matrix(self) -> sparse.csr_array:
        """P, as a copy in SciPy's canonical form."""
        moves = sparse.csr_array((self.probability, self.successor, self.first), (len(self.reward),) * 2, copy=True)
        moves.sum_duplicates()
        return moves


@runtime_checkable
class Listable(Protocol):
    """A policy's operator that holds no rows, but can list them in about the time of a hundred sweeps."""

    def listed(self) -> Chain: ...

    def with_reward(self, reward: Floats) -> PolicyOperator: ...


def chain_of(dynamics: Dynamics, choice: Integers, earlier: tuple[Chain, Integers] | None = None) -> Chain:
    """Given an `earlier` chain and its choice, overwrites just the rows that differ, if they fit."""
    chain, held = earlier if earlier and _fits(dynamics, choice, *earlier) else _allocate(dynamics, choice)
    in_parallel(_copy_rows, chain.first, dynamics, choice, held, chain)
    return chain


@kernel(allocates=True)
def compiled_chain_of(dynamics: Dynamics, choice: Integers) -> Chain:
    """`chain_of` for kernels, on one core."""
    chain, held = _allocate(dynamics, choice)
    _copy_rows(to_int(0), len(choice), dynamics, choice, held, chain)
    return chain


@kernel(inline=True)
def row_times(chain: Chain, state: int, values: Floats) -> float:
    return row_product(chain, chain.first[state], chain.first[state + 1], values)


@kernel(inline=True)
def _size(dynamics: Dynamics, pair: int) -> int:
    row = dynamics.row[pair]
    return to_int(dynamics.first_entry[row + 1] - dynamics.first_entry[row])


@kernel()
def _fits(dynamics: Dynamics, choice: Integers, chain: Chain, held: Integers) -> bool:
    for state in range(len(choice)):
        if choice[state] != held[state] and _size(dynamics, choice[state]) != _size(dynamics, held[state]):
            return False
    return len(choice) == len(chain.reward)


@kernel(allocates=True)
def _allocate(dynamics: Dynamics, choice: Integers) -> tuple[Chain, Integers]:
    n, size = len(choice), 0
    first = np.zeros(n + 1, np.uint32)
    for state in range(n):
        size += 0 if choice[state] == NONE else _size(dynamics, choice[state])
        first[state + 1] = size
    return Chain(np.zeros(n), first, np.empty(size, np.uint32), np.empty(size), dynamics.ascending), np.full(n, NONE)


@kernel()
def _copy_rows(start: int, stop: int, dynamics: Dynamics, choice: Integers, held: Integers, chain: Chain) -> None:
    for state in range(max(start, 0), stop):
        if choice[state] != held[state]:
            fetch_row(dynamics, max(choice[min(state + AHEAD, stop - 1)], 0))
            chain.reward[state] = dynamics.reward[choice[state]]
            source, target = dynamics.first_entry[dynamics.row[choice[state]]], chain.first[state]
            for offset in range(chain.first[state + 1] - target):
                chain.successor[target + offset] = dynamics.successor[source + offset]
                chain.probability[target + offset] = dynamics.probability[source + offset]


@kernel()
def _sweep(start: int, stop: int, chain: Chain, discount: float, values: Floats, after: Floats) -> tuple[float, float]:
    fall = gain = -np.inf
    for state in range(max(start, 0), stop):
        after[state] = chain.reward[state] + discount * row_times(chain, state, values)
        fall, gain = max(fall, values[state] - after[state]), max(gain, after[state] - values[state])
    return fall, gain
