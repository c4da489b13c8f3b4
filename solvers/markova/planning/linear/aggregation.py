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
from markova.planning.tuning import TUNING
from markova.types import Floats, Indices

# Aggregates have up to 2 to this power states. Larger ones need more iterations, and smaller ones a slower LU.
PAIRINGS = 4
# A state is paired only along a move of at least this share of its likeliest.
STRONG = 0.25


class TwoLevel:
    """I − γP times an approximate inverse: the coarse solution, then the incomplete factors for what that leaves.

    It numbers the states in the factors' order, so that every pass reads memory in sequence.
    """

    def __init__(self, chain: Chain, discount: float, factors: Factors) -> None:
        """Raises RuntimeError if the aggregates are too many to help, or their system is singular."""
        order, each = factors.order, np.arange(len(factors.order) + 1, dtype=np.uint32)
        self._order, self._position = order, np.empty_like(order)
        self._position[order] = each[:-1]
        coarse, sizes = _lumped(chain, np.ones(len(order)), self._position, order, each)
        self._chain = coarse
        self._discount, self._factors, node = discount, factors._replace(order=each[:-1]), each[:-1]
        for _ in range(PAIRINGS):
            pair, count = _paired(coarse)
            node, (coarse, sizes) = pair.take(node), _lumped(coarse, sizes, pair, *sort_by(pair, count))
        if coarse.size > chain.size / TUNING.least_coarsening:
            raise RuntimeError("The chain does not coarsen.")
        self._node, self._sizes, self._lu = node.astype(np.int64), sizes, decompose(coarse, discount)
        self.deflates = bool(np.diff(coarse.first).all())

    def right_side(self, residual: Floats) -> Floats:
        return residual.take(self._order)

    def multiply(self, y: Floats, out: Floats) -> None:
        x = self._inverse(y)
        np.subtract(x, self._chain.sweep(self._discount, x)[0], out=out)

    def solution(self, y: Floats) -> Floats:
        return self._inverse(y).take(self._position)

    def _inverse(self, b: Floats) -> Floats:
        coarse = self._lu.solve(np.bincount(self._node, b) / self._sizes)
        common = coarse[0] if self.deflates else 0.0  # which is free, and may be huge
        x: Floats = (coarse - common).take(self._node)
        left = self._chain._replace(reward=b).sweep(self._discount, x)[0]
        left -= x
        left -= (1 - self._discount) * common
        x += backward(self._factors, forward(self._factors, left))
        return x


@kernel(allocates=True)
def _paired(chain: Chain) -> tuple[Indices, int]:
    """Joins each state that is still single with the likeliest of its successors that is. Terminal states join."""
    pair, count, ended = np.full(len(chain.reward), NONE), 0, NONE
    for state in range(len(pair)):
        if chain.first[state] == chain.first[state + 1]:
            ended, count = (count, count + 1) if ended == NONE else (ended, count)
            pair[state] = ended
    for state in range(len(pair)):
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
    """The chain whose rows are the means of these groups' rows, weighted by size, and the groups' sizes."""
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
