"""Total reward where every policy either ends or loses without limit: a stochastic shortest path problem.

Its optimal values are the only solution of v = Tv (Bertsekas and Tsitsiklis, 1991). The total and average criteria
are both reduced to it.
"""

from collections.abc import Callable, Iterator
from math import inf

import numpy as np

from markova.planning.backup import Step
from markova.planning.chain import chain_of
from markova.planning.criteria.refinement import refined
from markova.planning.dynamics import NONE, Dynamics
from markova.planning.rows import advantages, maxima
from markova.planning.run import Answer
from markova.planning.search import Evaluator, search
from markova.planning.search.improve import improve_in_order
from markova.planning.search.order import stranded
from markova.planning.structure.components import end_components, strong_components
from markova.planning.structure.reachability import Graph
from markova.types import EPSILON, TINY, Flags, Floats, Integers

# Stands for any loss too large to matter, once rewards are counted in residuals.
RUIN = -1e30


class Stopping:
    def __init__(self, dynamics: Dynamics, interrupted: Callable[[], bool], may_loop: bool = True) -> None:
        self.dynamics = dynamics
        graph, everything = Graph(dynamics, interrupted), np.ones(len(dynamics.row), bool)
        self._state, self._first_of, self._mask_of = graph.state, graph.first_of, graph.mask_of
        self._ending: Integers | None = None
        if may_loop and end_components(graph, everything).number:
            self._ending = graph.attract(dynamics.terminal, everything)[1]
        self._successors_first = strong_components(dynamics, everything)[1]

    def first_guess(self, dynamics: Dynamics) -> Floats:
        """One sweep with successors first, which is already exact where there are no cycles."""
        values = np.zeros(dynamics.n_states)
        improve_in_order(dynamics, 1.0, 0.0, self._successors_first, values, np.full(len(values), NONE))
        return values

    def best_found(self, interrupted: Callable[[], bool]) -> tuple[Floats, Flags]:
        """Values as exact as rounding allows but with no certificate, and the pairs of a policy that ends."""
        evaluate = Evaluator(self.dynamics.n_states, 1.0, interrupted)
        for step in search(self.dynamics, evaluate, self.first_guess(self.dynamics), lambda s: s.noise, self._ending):
            if step.span <= step.noise or interrupted():
                break
        return step.after, self._ending_pairs(step.choice)

    def _ending_pairs(self, choice: Integers) -> Flags:
        if self._ending is not None:
            choice = np.where(stranded(chain_of(self.dynamics, choice)), self._ending, choice)
        return self._mask_of(choice)

    def answers(
        self, tolerance: Callable[[float], float], interrupted: Callable[[], bool], values: Floats | None = None
    ) -> Iterator[Answer]:
        """Ever better answers, until rounding allows no better. Those that are far off have no bound."""
        evaluate = Evaluator(self.dynamics.n_states, 1.0, interrupted)
        # How many times the residual the bound is: a guess, until a certificate has shown it.
        reach = 1e4

        def enough(step: Step) -> float:
            return tolerance(max(-step.lowest, step.highest)) / reach

        def certified(dynamics: Dynamics, start: Floats) -> Iterator[Answer]:
            nonlocal reach
            for step in search(dynamics, evaluate, start, enough, self._ending):
                answer = unbounded = _unbounded(step, self._mask_of(step.choice))
                if step.span <= enough(step):
                    answer = self.certify(dynamics, unbounded, evaluate)
                    reach = max(
                        2 * reach, 2 * answer.error_bound / (step.span + TINY) if answer is not unbounded else 0
                    )
                yield answer
            if answer is unbounded:
                yield self.certify(dynamics, unbounded, evaluate)

        start = self.first_guess(self.dynamics) if values is None else values
        return refined(
            certified(self.dynamics, start), self.dynamics, 1.0, lambda d: certified(d, np.zeros(len(start)))
        )

    def certify(self, dynamics: Dynamics, answer: Answer, evaluate: Evaluator) -> Answer:
        """Looks for a margin w by which no pair's advantage r + Pv − v exceeds its drop w − Pw.

        Then T(v + w) ≤ v + w, so v + w is above the optimal values. A pair is safe if its drop is positive and
        exceeds its disadvantage too: a policy of safe pairs ends, and earns at least v − w. The margin is about the
        residual times the steps that are left. It is found by solving the same problem with those as rewards.
        """
        values = answer.values
        advantage, error = advantages(dynamics, 1.0, values)
        most, least = advantage + error, advantage - error
        best_least = maxima(dynamics, least)
        residual = max(most.max(initial=0), -best_least.min(), EPSILON**2 * answer.size, TINY)
        with np.errstate(over="ignore"):
            margins = dynamics._replace(reward=np.maximum(most / residual + 3, RUIN), slack=0.0)
        unrewarded = dynamics._replace(reward=np.zeros(len(most)), slack=TINY / 1e10)
        for step in search(margins, evaluate, self.first_guess(margins), lambda _: 0.25, self._ending):
            if step.span <= 0.5 + step.noise:
                margin = step.before * residual
                rise, doubt = advantages(unrewarded, 1.0, margin)
                drop = -rise - doubt
                tied = most + dynamics.rounding * abs(values)[self._state] >= best_least[self._state]
                good = tied & (drop > 0) & (drop >= -least)
                choice = self._first_of(good)
                if (drop >= most).all() and np.array_equal(choice == NONE, dynamics.terminal):
                    bound = float(margin.max())
                    return answer._replace(choice=choice, error_bound=bound, loss_bound=2 * bound, good=good)
            if evaluate.interrupted():
                break
        return answer


def _unbounded(step: Step, chosen: Flags) -> Answer:
    size = max(-step.lowest, step.highest)
    return Answer(step.after, step.choice, inf, inf, size, step.after, good=chosen)
