"""The measures of a staged model under one policy."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from markova.declared.staging.forward import UNIFORM, expected, forward
from markova.declared.staging.operators import Evaluation
from markova.declared.staging.rewards import Summed
from markova.declared.staging.sweeps import Sweeps
from markova.declared.staging.tuning import TUNING
from markova.planning import PlanOptions
from markova.planning.budget import Budget
from markova.planning.measures.horizon import Sums
from markova.planning.measures.stationary import Amounts, Process, in_the_limit
from markova.planning.measures.unlisted import by_operator
from markova.planning.operators.dynamics import from_matrix
from markova.planning.solution import MeasureValue
from markova.types import EPSILON, Floats, Integers


class Followed:
    """The policy takes each state's given action, or else all that it allows alike."""

    def __init__(self, sweeps: Sweeps, measures: Sequence[Summed], choice: Integers | None) -> None:
        self._sweeps, self._measures, self._choice = sweeps, measures, choice
        self.size = 4 * len(measures) * len(sweeps.terminal) + sweeps.entries
        self._largest = np.array([each.largest for each in measures])
        mixing = EPSILON * sweeps.pairs.n_actions * (choice is None)
        self._rounding = EPSILON * (2 * sweeps.roundings + max(each.roundings for each in measures) + 12) + mixing
        self._slack = np.array([each.slack for each in measures]) + (choice is None) * self._rounding * self._largest

    def advance(self, chances: Floats, sums: Sums) -> Floats:
        """Adds a stage to the sums, and gives the next one's chances."""
        if self._choice is None:
            terms = [chances[: len(mean)] * mean for mean in self._mixed]
            found = np.array([(each.sum(), abs(each).sum()) for each in terms])
        else:
            found = np.array([expected(each.rewards, self._choice, chances) for each in self._measures])
        sums.add(found[:, :1], found[:, 1:], self._slack, self._rounding)
        choice = UNIFORM if self._choice is None else self._choice
        return forward(*self._sweeps.layout, self._measures[0].rewards, choice, chances)

    def in_the_limit(self, start: Floats, options: PlanOptions, budget: Budget) -> list[MeasureValue]:
        """A good policy soon keeps to few of the states. Those are listed, and the measures share their rows."""
        discount, sums = options.discount_factor, Sums(len(self._measures), TUNING.steps_to_settle)
        chances, process = start, None
        # A listed row's chance to end is known only up to rounding, and in the long run any chance is a certainty.
        is_fragile = options.average and len(start) > self._sweeps.pairs.states.count
        if self._choice is not None and self._sweeps.lister.paths <= TUNING.settled_row and not is_fragile:
            before = np.inf
            while TUNING.settled_states < (count := int(np.count_nonzero(chances))) < TUNING.settling * before:
                if sums.done == TUNING.steps_to_settle or budget.interrupted():
                    break
                chances, before = self.advance(chances, sums), count
            process = self._listed(self._choice, chances, budget)
        if process is None:
            operators = (Evaluation(self._sweeps, each, discount, self._choice) for each in self._measures)
            return [by_operator(operator, start, options, budget) for operator in operators]
        found = in_the_limit(process, options, budget, None)
        drift = 2 * (sums.done + 1) * self._rounding * self._largest / (1 - discount or 1) * bool(sums.done)
        if options.average:
            return [MeasureValue(each.value, each.error_bound + more) for each, more in zip(found, drift, strict=True)]
        weight, firsts = discount**sums.done, sums.values(discount)
        return [
            MeasureValue(first.value + weight * rest.value, first.error_bound + rest.error_bound + more)
            for first, rest, more in zip(firsts, found, drift.tolist(), strict=True)
        ]

    @cached_property
    def _mixed(self) -> list[Floats]:
        return [self._sweeps.mean(each.rewards, 0.0, np.zeros(len(self._sweeps.terminal))) for each in self._measures]

    def _listed(self, choice: Integers, chances: Floats, budget: Budget) -> Process | None:
        """The states that these chances can reach, unless that is slower than the staged sweeps of every measure."""
        lister, reached, states, blocks = self._sweeps.lister, chances > 0, list[Integers](), list[sparse.csr_array]()
        reached[chances.argmax()] = True  # in case all have ended
        work = len(self._measures) * self._sweeps.policy_size * TUNING.settled_share
        left, (frontier,) = min(max(work, TUNING.few_entries), TUNING.listed_entries), reached.nonzero()
        while len(frontier):
            sample = frontier[:: 1 + len(frontier) // 64]
            left -= TUNING.entries_in_a_round + len(frontier) * lister.width(choice, sample)
            if left < 0 or budget.interrupted():
                return None
            states.append(frontier)
            blocks.append(lister.rows(choice, frontier))
            frontier = np.unique(blocks[-1].indices[~reached[blocks[-1].indices]])
            reached[frontier] = True
        order, rows, node = np.concatenate(states), sparse.vstack(blocks, "csr"), np.zeros(len(chances), np.int32)
        # States are numbered as the rows lead to them, so that a row reads values that lie together.
        node[rows.indices] = np.arange(rows.nnz)
        moved = node[order].argsort()
        order, rows = order[moved], rows[moved]
        node[order] = np.arange(len(order))
        dynamics = from_matrix(sparse.csr_array((rows.data, node[rows.indices], rows.indptr), (len(order),) * 2))
        acting = order[~dynamics.terminal]
        means = np.array([each.rewards.under(choice)[acting] for each in self._measures])
        dynamics = dynamics._replace(rounding=dynamics.rounding + self._rounding + lister.paths * EPSILON)
        return Process(dynamics, Amounts(means, self._slack), chances[order])
