"""A coarse correction for chains that move by small steps, such as networks of queues.

An incomplete factorisation removes the errors that vary from state to state, and needs ever more iterations for the
smooth ones as the chain grows. Those are solved exactly on a chain of aggregates, found by pairing (Notay, 2010).
"""

import numpy as np

from markova.compiled import kernel, to_int
from markova.model.groups import sort_by
from markova.planning.linear.direct import decompose
from markova.planning.linear.factors import Factors, backward, forward
from markova.planning.operators.chain import Chain
from markova.planning.operators.dynamics import NONE
from markova.types import Floats, Indices

# Aggregates have up to 2 to this power states. Larger ones need more iterations, and smaller ones a slower LU.
PAIRINGS = 4
# A state is paired only along a move of at least this share of its likeliest.
STRONG = 0.25


def aggregates(chain: Chain, order: Indices) -> tuple[Indices, Chain]:
    """Each state's aggregate, and the chain whose rows are the means of its members'. Terminal states make up one."""
    node, sizes = np.arange(len(order), dtype=np.uint32), np.ones(len(order))
    for _ in range(PAIRINGS):
        pair, count = _paired(chain, order)
        chain, sizes = _lumped(chain, sizes, pair, *sort_by(pair, count))
        node, order = pair.take(node), np.arange(count, dtype=np.uint32)
    return node, chain


class TwoLevel:
    """An approximate inverse of I − γP: the coarse solution, then the incomplete factors for what that leaves."""

    def __init__(self, chain: Chain, discount: float, factors: Factors, node: Indices, coarse: Chain) -> None:
        self._chain, self._discount, self._factors, self._node = chain, discount, factors, node
        self._lu, self._shares = decompose(coarse, discount), 1 / np.bincount(node)
        self._ends = not np.diff(coarse.first).all()

    def __call__(self, b: Floats) -> Floats:
        coarse = self._lu.solve(_sums(self._node, b, len(self._shares)) * self._shares)
        common = 0.0 if self._ends else coarse[0]  # which is free, and may be huge
        x: Floats = (coarse - common).take(self._node)
        left = self._chain._replace(reward=b).sweep(self._discount, x)[0]
        left -= x
        left -= (1 - self._discount) * common
        x += backward(self._factors, forward(self._factors, left))
        return x


@kernel(allocates=True)
def _sums(node: Indices, numbers: Floats, count: int) -> Floats:
    sums = np.zeros(count)
    for state in range(len(node)):
        sums[node[state]] += numbers[state]
    return sums


@kernel(allocates=True)
def _paired(chain: Chain, order: Indices) -> tuple[Indices, int]:
    """Joins each state that is still single with the likeliest of its successors that is."""
    pair, count, ended = np.full(len(order), NONE), 0, NONE
    for state in order:
        if chain.first[state] == chain.first[state + 1]:
            ended, count = (count, count + 1) if ended == NONE else (ended, count)
            pair[state] = ended
    for state in order:
        if pair[state] != NONE:
            continue
        pair[state], likeliest, best, partner = count, 0.0, 0.0, to_int(state)
        for entry in range(chain.first[state], chain.first[state + 1]):
            other, chance = chain.successor[entry], chain.probability[entry]
            likeliest = max(likeliest, chance if other != state else 0.0)
            if pair[other] == NONE and chance > best:
                best, partner = chance, to_int(other)
        pair[partner if best >= STRONG * likeliest else to_int(state)] = count
        count += 1
    return pair.astype(np.uint32), count


@kernel(allocates=True)
def _lumped(chain: Chain, sizes: Floats, node: Indices, member: Indices, first_member: Indices) -> tuple[Chain, Floats]:
    """The chain of these groups of states, and the sum of each one's sizes, by which its members count."""
    n, size = len(first_member) - 1, 0
    first, totals, place = np.zeros(n + 1, np.uint32), np.zeros(n), np.full(n, NONE)
    successor, probability = np.empty(len(chain.successor), np.uint32), np.empty(len(chain.successor))
    for group in range(n):
        begin = size
        for state in member[first_member[group] : first_member[group + 1]]:
            totals[group] += sizes[state]
            for entry in range(chain.first[state], chain.first[state + 1]):
                target = node[chain.successor[entry]]
                if place[target] < begin:
                    place[target], successor[size], probability[size], size = size, target, 0.0, size + 1
                probability[place[target]] += sizes[state] * chain.probability[entry]
        for entry in range(begin, size):
            probability[entry] /= totals[group]
        first[group + 1] = size
    return Chain(np.zeros(n), first, successor[:size], probability[:size], False), totals
