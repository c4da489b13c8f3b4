"""The master program: the best mixture of the policies that have been found."""

from collections.abc import Callable, Iterable
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from markova.planning.constraints.simplex import FREE, Basis, Columns, pivot
from markova.planning.operators.dynamics import NONE
from markova.types import Flags, Floats, Integers

# A weight, or a usage as a share of its scale, that rounding can explain
ROUNDING = 1e-13
# Between two factorisations, and the factorisations without a gain after which the method is taken to be cycling
PIVOTS, PATIENCE = 200, 5
# The columns that are kept for each one in the basis, and the memory that their policies may take
SPARE_COLUMNS, POLICY_BYTES = 4, 2**29


class Policy(NamedTuple):
    """A deterministic policy, which gives a column for each group of states."""

    choice: Integers  # [stage][state], with one stage unless there is a horizon
    visits: Floats | None  # likewise, unless they are quick to find again
    group: Integers  # for each state
    is_ray: bool = False  # each group is then a loop, which may be gone round any number of times


class Master:
    """It maximises `weight` times the reward, less `penalty` times the limits' violations as shares of their `scale`.

    The first columns are the free block's key, each limit's slack, and each limit's violation.
    """

    def __init__(self, most: Floats, scale: Floats, policy: Policy, totals: Floats) -> None:
        """`totals` is the first policy's, as `Problem.totals` gives them."""
        self.scale, self._most, n = scale, most / scale, len(most)
        self._reward, self._block = np.zeros(1 + 2 * n), np.full(1 + 2 * n, FREE)
        self._usage = np.concatenate([np.zeros((1, n)), np.eye(n), -np.eye(n)])
        self._sources: list[tuple[Policy, int]] = []  # of the later columns: a policy, and one of its groups
        self._append(policy, totals, np.ones(len(totals), bool))
        self._key = np.append(0, np.arange(1 + 2 * n, len(self._block)))
        self._other = 1 + np.arange(n) + n * (self._usage[self._key].sum(0) > self._most)
        policy_bytes = policy.choice.nbytes * (1 if policy.visits is None else 2)
        self._room = min(SPARE_COLUMNS * (len(totals) + n + 4), len(totals) * max(POLICY_BYTES // policy_bytes, 2))
        self._terms = 1.0, 0.0  # the latest weight and bonus
        self._weight, self._prices, self.value = np.zeros(n), np.zeros(n), 0.0

    @property
    def most(self) -> Floats:
        return self._most * self.scale

    @property
    def prices(self) -> Floats:
        """For each unit of each limit."""
        return self._prices / self.scale

    @property
    def violations(self) -> Floats:
        """As shares of their scale."""
        n, violations = len(self._most), np.zeros(len(self._most))
        counts = self._is_violation(self._other) & (self._weight > ROUNDING)
        violations[self._other[counts] - 1 - n] = self._weight[counts]
        return violations

    @property
    def has_rays(self) -> bool:
        return bool((self._block[1 + 2 * len(self._most) :] == FREE).any())

    def relax(self) -> None:
        """Moves each limit to where the mixture meets it."""
        self._most = self._most + self.violations

    def solve(self, weight: float, penalty: float, bonus: float, interrupted: Callable[[], bool]) -> bool:
        """Whether it is bounded. An infinite penalty needs a mixture with no violation. Rays get the `bonus`."""
        self._terms, n = (weight, bonus), len(self._most)
        if penalty == inf:
            self._other[self._is_violation(self._other)] -= n
        columns = Columns(self._objective(self._reward, self._usage, self._block), self._usage, self._block)
        columns.objective[1 : 1 + n], columns.objective[1 + n : 1 + 2 * n] = 0, -penalty
        best, idle, pivots = -inf, 0, 1
        safe = self._key.copy(), self._other.copy()
        while True:
            if (inverse := self._factorise(columns.objective)) is None:
                self._key, self._other = safe
                self._factorise(columns.objective)
                return True
            best, idle = max(best, self.value), 0 if self.value > best else idle + 1
            if pivots == NONE or idle == PATIENCE or (idle and interrupted()):
                return pivots != NONE
            safe = self._key.copy(), self._other.copy()
            if not (pivots := pivot(columns, Basis(self._key, self._other, self._weight.copy(), inverse), PIVOTS)):
                return True

    def add(self, policy: Policy, totals: Floats, least: float) -> bool:
        """Takes the columns that would gain more than their share of `least`. Says whether there were any."""
        if len(self._sources) > len(self._key) + len(self._other) + self._room:
            self._drop_worst()
        gains = self._gains(*self._columns_of(policy, totals))
        self._append(policy, totals, wanted := gains > (least if policy.is_ray else least / len(totals)))
        return bool(wanted.any())

    def extend(self, columns: Iterable[tuple[Policy, Floats]]) -> None:
        """Takes each policy's columns, but for those that the one before has too."""
        last = np.full(1, np.nan)
        for policy, totals in columns:
            self._append(policy, totals, (totals != last).any(1))
            last = totals

    def mixture(self) -> list[tuple[Policy, Floats]]:
        """Each policy that is used, with the weight of each of its groups."""
        first, mixed = 1 + 2 * len(self._most), dict[int, tuple[Policy, Floats]]()
        left = 1 - np.bincount(self._block[self._other], self._weight, len(self._key))
        for column, weight in zip([*self._key, *self._other], [*left, *self._weight], strict=True):
            if column >= first and weight > ROUNDING:
                policy, group = self._sources[column - first]
                if id(policy) not in mixed:
                    mixed[id(policy)] = policy, np.zeros(policy.group.max() + 1)
                mixed[id(policy)][1][group] = weight
        return list(mixed.values())

    def _is_violation(self, columns: Integers) -> Flags:
        return (columns > len(self._most)) & (columns <= 2 * len(self._most))

    def _columns_of(self, policy: Policy, totals: Floats) -> tuple[Floats, Floats, Integers]:
        block = np.full(len(totals), FREE) if policy.is_ray else 1 + np.arange(len(totals))
        return totals[:, 0], totals[:, 1:] / self.scale, block

    def _append(self, policy: Policy, totals: Floats, wanted: Flags) -> None:
        held, more = (self._reward, self._usage, self._block), self._columns_of(policy, totals)
        self._reward, self._usage, self._block = (
            np.concatenate([a, b[wanted]]) for a, b in zip(held, more, strict=True)
        )
        self._sources += [(policy, group) for group in wanted.nonzero()[0].tolist()]

    def _drop_worst(self) -> None:
        gains = np.where(self._block == FREE, inf, self._gains(self._reward, self._usage, self._block))
        gains[self._key] = gains[self._other] = inf
        kept = gains == inf
        kept[np.argsort(np.where(kept, inf, -gains))[: self._room // 2]] = True
        place, first = kept.cumsum() - 1, len(kept) - len(self._sources)
        self._key, self._other = place[self._key], place[self._other]
        self._reward, self._usage, self._block = self._reward[kept], self._usage[kept], self._block[kept]
        self._sources = [source for source, stays in zip(self._sources, kept[first:], strict=True) if stays]

    def _objective(self, reward: Floats, usage: Floats, block: Integers) -> Floats:
        weight, bonus = self._terms
        objective, rays = weight * reward, (block == FREE).nonzero()[0]
        if bonus:
            # A ray that uses up no limit must not come to gain by it.
            most = np.where((usage[rays] > 0).any(1), inf, (-objective[rays] / 100).clip(0))
            objective[rays] += np.minimum(bonus * abs(usage[rays]).max(1), most) * (most > 0)
        return objective

    def _gains(self, reward: Floats, usage: Floats, block: Integers) -> Floats:
        """The reduced costs."""
        key = self._key[block]
        more = self._objective(reward, usage, block) - self._terms[0] * self._reward[key]
        gains: Floats = more - (usage - self._usage[key]) @ self._prices
        return gains

    def _factorise(self, objective: Floats) -> Floats | None:
        """Works out the weights, prices and value afresh. Gives the inverse, unless rounding has spoilt the basis."""
        keys, n = self._key[self._block[self._other]], len(self._most)
        factors, order, singular = lapack.dgetrf((self._usage[self._other] - self._usage[keys]).T)
        if singular:
            return None
        gains = objective[self._other] - objective[keys]
        self._weight = lapack.dgetrs(factors, order, self._most - self._usage[self._key].T.copy().sum(1))[0]
        prices = lapack.dgetrs(factors, order, gains, trans=1)[0]
        # A loop that costs nothing at a price of 0 would earn without limit at the slightest other.
        prices[self._other[self._other <= n] - 1] = 0
        self._prices = np.where(prices > ROUNDING * prices.max(), prices, 0.0)
        self.value = float(objective[self._key].sum() + gains @ self._weight)
        inverse: Floats = np.ascontiguousarray(lapack.dgetri(factors, order)[0])
        return inverse
