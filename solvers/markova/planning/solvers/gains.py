"""The best long-run reward per step within each end component."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from markova.model.groups import group_maxima, offsets, sort_by
from markova.planning.budget import Budget
from markova.planning.certificates.total import Enclosure
from markova.planning.operators.advantages import LOWER, UPPER, advantage_bound, advantages
from markova.planning.operators.dynamics import renumbered
from markova.planning.operators.rows import maxima
from markova.planning.operators.sparse import SparseOperator
from markova.planning.reductions.components import Components, end_components
from markova.planning.reductions.reachability import TransitionGraph
from markova.planning.solvers.multichain import evaluations
from markova.planning.solvers.search import search
from markova.planning.tuning import TUNING
from markova.types import EPSILON, TINY, Flags, Floats, Integers

LAST_LEAK = 1e-13
MOST_TERMS = 6


class Gains(NamedTuple):
    """For any potential h, a component's gain lies between the least and the most of Th − h in it (Odoni, 1969).

    A policy whose advantages are at least `low` gains that much too.
    """

    low: Floats  # for each component
    high: Floats
    potential: Enclosure  # the h that shows each side
    shortfall: Floats  # how far each pair's advantage is below its state's best; infinite outside the components

    @property
    def width(self) -> float:
        return float((self.high - self.low).max(initial=0))


class ComponentGains:
    """The end components of a model, as a model of their own."""

    def __init__(self, graph: TransitionGraph, reward: Floats, components: Components, budget: Budget) -> None:
        self._members, self._inside, self._budget = components.members, components.inside, budget
        dynamics = graph.dynamics._replace(reward=reward)
        if not (self._inside.all() and self._members.all()):
            node = (self._members.cumsum() - 1).clip(0).astype(np.uint32)
            first_pair = offsets(self._inside)[dynamics.first_pair[np.append(self._members, True)]]
            dynamics = renumbered(dynamics, self._inside.nonzero()[0], first_pair, node)
        self._dynamics, self._graph = dynamics, TransitionGraph(dynamics)
        self._component = components.of_state[self._members]
        self._member, self._first_member = sort_by(self._component.astype(np.uint32), components.number)

    def bounds(self, tolerance: Callable[[float], float], guess: Floats | None = None) -> Iterator[Gains]:
        """Ever tighter bounds, until rounding allows no tighter. Elimination is tried if they exceed the tolerance.

        Each round corrects h by the values of the remaining advantages under a discount of nearly 1. That converges on
        periodic models too, and is as fast as the discounted search.
        """
        dynamics, component, sizes = self._dynamics, self._component, np.diff(self._first_member)
        h = np.zeros(len(component)) if guess is None else guess[self._members]
        leak, last_width, best = TUNING.first_leak, np.inf, None
        while True:
            least, most = advantages(dynamics, 1.0, h)
            lowest, highest = maxima(dynamics, least), maxima(dynamics, most)
            gains = self._gains(lowest, highest, Enclosure([h], [h]), lowest.take(self._graph.state) - most)
            width, noise = gains.width, float((highest - lowest).max(initial=0) + EPSILON * abs(h).max(initial=0))
            if best is None or width <= best.width:
                yield (best := gains)
            if width > last_width / 100:
                leak /= 100
            if width <= 4 * noise + TINY or leak < LAST_LEAK or (width <= 1000 * noise and width > last_width / 2):
                break
            least -= ((gains.low + gains.high) / 2)[component].take(self._graph.state)
            leaking = SparseOperator(dynamics._replace(reward=least), 1 - leak)
            target = max(1e-7 * width, noise / 4)
            for backup in search(leaking, self._budget, np.zeros(len(h)), lambda _: target):  # noqa: B023
                if backup.span <= target or self._budget.interrupted():
                    break
            h, last_width = h + (backup.after - (np.bincount(component, backup.after) / sizes)[component]), width
        if best.width > (wanted := tolerance(float(np.maximum(best.low, -best.high).max(initial=0))) / 2):
            h = best.potential.lower[0][self._members]
            (lower, least), (upper, most) = (self._by_elimination(h, side, wanted) for side in (LOWER, UPPER))
            lowest, highest = maxima(dynamics, least), maxima(dynamics, most)
            gains = self._gains(lowest, highest, Enclosure(lower, upper), lowest[self._graph.state] - least)
            if gains.width < best.width:
                yield gains

    def _by_elimination(self, h: Floats, side: int, wanted: float) -> tuple[list[Floats], Floats]:
        """For chains that mix too slowly for any discount: a potential, and a bound on its advantages.

        Such a potential is huge where the chain seldom goes, so each further term evens out the rounding of the last.
        """
        terms, shaped, choice = [np.zeros(len(h))], self._dynamics, SparseOperator(self._dynamics, 1.0)(h).choice
        while len(terms) < MOST_TERMS and not self._budget.interrupted():
            for found in evaluations(shaped, choice, self._budget):  # noqa: B007
                if self._budget.interrupted():
                    break
            if not abs(found.bias).max() < 1e100:
                break
            terms, choice = [*terms, found.bias], found.improved
            shaped = shaped.with_reward(advantage_bound(self._dynamics, terms, side))
            best = maxima(shaped, shaped.reward)
            if (self._highest(best) + self._highest(-best)).max() <= wanted / 16:
                break
        return terms, advantage_bound(self._dynamics, terms, side)

    def _highest(self, per_state: Floats) -> Floats:
        return group_maxima(self._first_member, per_state[self._member])

    def _gains(self, lowest: Floats, highest: Floats, potential: Enclosure, shortfall: Floats) -> Gains:
        potential = Enclosure(*([_spread(term, self._members, 0.0) for term in terms] for terms in potential))
        return Gains(
            -self._highest(-lowest), self._highest(highest), potential, _spread(shortfall, self._inside, np.inf)
        )


def _spread(numbers: Floats, where: Flags, elsewhere: float) -> Floats:
    if len(numbers) == len(where):
        return numbers
    spread = np.full(len(where), elsewhere)
    spread[where] = numbers
    return spread


def best_loops(graph: TransitionGraph, gains: Gains, within: float, interrupted: Callable[[], bool]) -> Components:
    """The end components of the pairs that attain their component's gain, or fall short by `within` at most."""
    tied = gains.shortfall <= within
    # A graph of just these pairs is far quicker to search.
    loops = end_components(
        TransitionGraph(graph.dynamics.restricted(tied)), np.ones(np.count_nonzero(tied), bool), interrupted
    )
    inside = tied.copy()
    inside[tied] = loops.inside
    return loops._replace(inside=inside)


def greedy(graph: TransitionGraph, gains: Gains) -> Integers:
    """A policy that gains `low` at least, in the components."""
    return graph.first_of(gains.shortfall <= 0)
