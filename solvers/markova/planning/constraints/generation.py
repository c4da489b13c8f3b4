"""Column generation: first to a mixture that meets the limits, and then to the best."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.planning.budget import Budget
from markova.planning.constraints.infeasibility import infeasible
from markova.planning.constraints.master import ROUNDING, Master
from markova.planning.constraints.mixing import mixed
from markova.planning.constraints.pricing import PRICERS
from markova.planning.constraints.problem import Problem
from markova.policies import Choices
from markova.types import EPSILON, Floats, Integers

# What a violation as large as its limit's scale costs, in units of the reward's, until a mixture meets the limits
PENALTIES, LAST_PENALTY = (1e1, 1e4), 1e8
# A policy is priced to within this share of the gap between the bounds.
ACCURACY = 0.01
# A limit that is missed by less than this share of its scale counts as met, if the tolerance allows: it may have been
# copied from a result. The least miss is sought to the second share.
NEAR, HAIR = 1e-7, 1e-9
# With many limits the master's prices swing wildly, so they are kept near the best so far (Wentges, 1997).
SMOOTHING_FROM, SMOOTHING = 4, 0.8


class Dual(NamedTuple):
    """Prices, and what they show: no policy's reward, less the price of its usage, is above `most`."""

    prices: Floats
    most: float
    choice: Integers  # that is best at these prices, in every state

    def bound(self, limits: Floats) -> float:
        """On the reward of any policy within these limits."""
        worth = self.prices * np.where(self.prices, limits, 0)
        return self.most + float(worth.sum() + (len(worth) + 4) * EPSILON * abs(worth).sum()) + EPSILON * abs(self.most)


class Generation:
    """After `run`, `master` holds the mixture, and `dual` the best bound."""

    def __init__(self, problem: Problem, budget: Budget, finishing: Budget) -> None:
        """`finishing` outlasts the budget, for work without which there is no answer."""
        self._problem, self._budget = problem, budget
        self.pricer = pricer = PRICERS[problem.options.criterion](problem, finishing)
        prices = np.zeros(len(problem.limits.most))
        first = pricer.price(1.0, prices, budget.aside(lambda size: max(budget.tolerance(size) / 8, 1e-4 * size)))
        policy, totals = pricer.first_column(first)
        overall, largest = abs(totals).sum(0), abs(problem.amounts).max(1)
        self._size = float(overall[0] or largest[0] or 1)
        self.master = Master(problem.limits.most, self._scale(overall[1:], largest), policy, totals)
        self.dual, self.is_feasible = Dual(prices, *first), False
        budget.count(inf)

    def start_from(self, prices: Floats, choices: Iterable[Integers]) -> None:
        """Takes prices and policies that were found another way."""
        aside = self._budget.aside(lambda size: self._budget.tolerance(size) / 8)
        self.dual = min(Dual(prices, *self.pricer.price(1.0, prices, aside)), self.dual, key=self._gap)
        self.master.extend(self.pricer.columns(choice)[0] for choice in choices)

    def run(self) -> None:
        """Raises `Infeasible` if that is proved."""
        # A penalty can pass for the price of a limit that is only just met, so the last phase starts without any.
        unpenalised = self.dual
        if self._is_violated() and not self._budget.exhausted():
            # The policy that spares every limit at once often meets them all.
            self._round(1.0, PENALTIES[0] * self._size / self.master.scale, ACCURACY * self._size, -inf)
            self._budget.count(inf)
        for penalty in PENALTIES:
            self._improve(1.0, penalty * self._size, self.dual)
        proof = self._improve(0.0, 1.0, self.dual._replace(most=inf))
        if self._is_violated() and not self._is_nearest(proof):
            # Under the total criterion, the policies that come nearer may all be worth −∞.
            self._improve(1.0, LAST_PENALTY * self._size, self.dual)
        if not self._is_violated() or self._tolerates(proof):
            self.is_feasible = True
            self.master.relax()
            self._improve(1.0, inf, unpenalised)

    def policy(self) -> Choices:
        """Where the mixture never comes, it takes the action that is best at the shadow prices."""
        return mixed(self.master.mixture(), self.pricer, self.dual.choice)

    def _scale(self, usage: Floats, largest: Floats) -> Floats:
        """The size of each limit's usage, which is the same for all the stages of a constraint."""
        limits, sizes = self._problem.limits, np.zeros(len(self._problem.constraints))
        step = np.where(largest, largest, 1)[limits.amount] * abs(limits.factor)
        # A limit that is far from any usage, as 0 or 1e30 may be, says nothing of the other stages'.
        np.maximum.at(sizes, limits.constraint, np.maximum(usage, abs(limits.most).clip(step / 1e6, step * 1e3)))
        return np.maximum(sizes[limits.constraint], limits.most)

    def _is_violated(self) -> bool:
        self.master.solve(0.0, 1.0, 0.0, self._budget.interrupted)
        return bool(self.master.violations.any())

    def _is_nearest(self, proof: Dual) -> bool:
        return self._gap(proof) <= HAIR

    def _tolerates(self, proof: Dual) -> bool:
        """Whether the violations are small enough to pass, unless it is proved that they cannot be avoided."""
        master, missed = self.master, self.master.violations * self.master.scale
        is_within = all(missed <= [0.9 * self._budget.tolerance(abs(each)) for each in master.most])
        if is_within and master.violations.max() <= NEAR:
            return True
        if proof.bound(master.most) < 0:
            raise infeasible(self._problem, missed, is_nearest=self._is_nearest(proof))
        if self._budget.exhausted():
            return False
        if not is_within and (bound := self.dual.bound(master.most)) < -PENALTIES[-1] * self._size:
            raise infeasible(self._problem, missed, is_nearest=False, best=bound)
        return is_within

    def _improve(self, weight: float, penalty: float, dual: Dual) -> Dual:
        """Adds columns until the master is optimal or, under a finite penalty, meets the limits or surely will not."""
        master, budget, is_last, stalls = self.master, self._budget, penalty == inf, 0
        size, gap = self._size if weight else 1.0, self._gap
        # Going round a loop for nothing is a little worse than not doing so.
        while master.solve(weight, penalty, -ROUNDING * size * weight, budget.interrupted):
            violation, least = float(master.violations.sum()), gap(self.dual if weight else dual)
            aim = budget.tolerance(abs(master.value)) / 4 if is_last else violation * (penalty / 2 if weight else HAIR)
            if gap(dual) <= aim or not (is_last or violation) or stalls == 2 or budget.exhausted():
                self.dual = dual if is_last and gap(dual) <= aim else self.dual
                return dual
            accuracy = aim / 2 if stalls else max(aim / 2, ACCURACY * min(least, size))
            prices = self._prices(weight, penalty, accuracy)
            if len(prices) >= SMOOTHING_FROM and not stalls and dual.most < inf:
                prices = SMOOTHING * dual.prices + (1 - SMOOTHING) * prices
            latest, has_added = self._round(weight, prices, accuracy, max(aim / 100, ROUNDING * size))
            dual, stalls = min(latest, dual, key=gap), 0 if has_added else stalls + 1
            budget.count(gap(self.dual) if is_last else inf)
        if is_last:
            detail = "A policy can earn without limit by going round loops that use up none of the limits."
            raise InvalidInput(Fault(("discount",), f"{detail} Use a discount below 1, or limit what those loops use."))
        return dual

    def _prices(self, weight: float, penalty: float, accuracy: float) -> Floats:
        """At the master's own prices a loop may break even, and never be left. A bonus in the master makes it lose."""
        master, interrupted = self.master, self._budget.interrupted
        if self._problem.options.criterion == "total" and not master.solve(weight, penalty, accuracy / 4, interrupted):
            master.solve(weight, penalty, 0.0, interrupted)
        return master.prices

    def _round(self, weight: float, prices: Floats, accuracy: float, least: float) -> tuple[Dual, bool]:
        """The bound at these prices, and whether their policy gave the master a column that gains over `least`."""
        budget = self._budget
        dual = Dual(prices, *self.pricer.price(weight, prices, budget.aside(lambda _: accuracy)))
        self.dual = min(dual, self.dual, key=self._gap) if weight else self.dual
        columns = [] if budget.interrupted() else self.pricer.columns(dual.choice)
        return dual, not budget.interrupted() and sum(self.master.add(*column, least) for column in columns) > 0

    def _gap(self, dual: Dual) -> float:
        return dual.bound(self.master.most) - self.master.value
