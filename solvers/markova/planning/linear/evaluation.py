"""Evaluates policies by the cheapest linear solver that the run shows to work."""

from collections.abc import Callable
from functools import partial
from itertools import count
from math import inf, isfinite
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np

from markova.compiled import kernel
from markova.planning.budget import Budget
from markova.planning.linear.aggregation import TwoLevel
from markova.planning.linear.deflation import deflate
from markova.planning.linear.direct import solve_directly
from markova.planning.linear.factors import Factors, backward, factorise, forward, precondition
from markova.planning.linear.krylov import bicgstab
from markova.planning.linear.order import flow_order, in_waves
from markova.planning.operators.chain import Chain, Listable
from markova.planning.operators.interface import PolicyOperator
from markova.planning.operators.rows import extremes
from markova.planning.solution import LinearSolver
from markova.planning.tuning import TUNING
from markova.types import EPSILON, Flags, Floats, Indices

Built = TypeVar("Built")
Multiply = Callable[[Floats, Floats], None]


class Evaluation(NamedTuple):
    values: Floats
    is_complete: bool  # False if it stopped where sweeps grew slow
    work: int  # entries read
    order: Indices | None  # of the states, in which values flow, if it found one


class _System(NamedTuple):
    """(I − γP)x = residual, as a Krylov method sees it."""

    right_side: Callable[[Floats], Floats]
    multiply: Multiply
    solution: Callable[[Floats], Floats]
    deflates: bool


class _Candidate(NamedTuple):
    values: Floats
    after: Floats  # one sweep later
    span: float  # of the difference


class Evaluator:
    """Takes up each linear solver once the one before has proved too slow, and keeps it for the next policy."""

    def __init__(self, discount: float, budget: Budget, terminal: Flags | None = None) -> None:
        self.discount, self._budget = discount, budget
        self._deflates = terminal is not None and not terminal.any()
        self._solver: LinearSolver = "sweeps"
        self._work, self._iterations, self._lu_turn, self._lu_left = 0, 0, 1, inf
        self._aggregates: bool | None = None  # whether a coarse correction helps, once one has been needed
        self._kept: dict[str, Any] | None = None

    def for_one_slow_chain(self, chain: Chain) -> Self:
        """Only its rewards will change, and sweeps have been tried. So a preconditioner is built early, and kept."""
        is_wide = chain.size > TUNING.preconditioned_row * len(chain.reward)
        self._solver, self._kept = "bicgstab" if is_wide else "preconditioned_bicgstab", {}
        return self

    def __call__(self, policy: PolicyOperator, values: Floats, target: float, may_stop: bool = False) -> Evaluation:
        """Values whose residual has a span of `target` or less, but for a common part, if rounding and time allow."""
        self._work, order, is_complete = 0, None, True
        chain, best = policy if isinstance(policy, Chain) else None, self._candidate(policy, values)
        if chain is not None and len(values) <= TUNING.dense_states:
            self._solver, self._lu_left = "lu", inf
        is_due = best.span > target and not self._budget.interrupted()
        if is_due and self._solver == "sweeps":
            best, is_slow = self._sweep(policy, best, target)
            is_due, is_complete = is_slow and not may_stop, not (is_slow and may_stop)
            self._solver = "bicgstab" if is_due else "sweeps"
        has_rows = chain is not None or isinstance(policy, Listable)
        if is_due and (self._solver == "bicgstab" or not has_rows):
            best, is_due = self._iterate_plainly(policy, best, target)
            self._solver = "preconditioned_bicgstab" if is_due and has_rows else "bicgstab"
        if is_due and chain is None and isinstance(policy, Listable):
            chain = policy.listed()
        if is_due and chain and self._solver == "preconditioned_bicgstab":
            order = self._built("order", partial(flow_order, chain, best.after))
            best, is_due = self._iterate_preconditioned(chain, order, best, target)
            self._solver = "lu" if is_due else self._solver
        self._budget.linear_solver = self._solver
        values = self._decompose(chain, best) if is_due and chain else best.after
        return Evaluation(values, is_complete, self._work, order)

    def exactly(self, policy: PolicyOperator, values: Floats) -> Floats:
        """The same to the limit of rounding, from a guess."""
        reward = float(abs(policy.sweep(0.0, np.zeros(len(values)))[0]).max())
        for accuracy in (1e-6, 4 * EPSILON):
            values = self(policy, values, accuracy * max(reward, abs(values).max())).values
        return values

    def _built(self, name: str, build: Callable[[], Built]) -> Built:
        kept = {} if self._kept is None else self._kept
        if name not in kept:
            kept[name] = build()
        return cast(Built, kept[name])

    def _candidate(self, policy: PolicyOperator, values: Floats) -> _Candidate:
        self._work += policy.size
        return _Candidate(values, *policy.sweep(self.discount, values))

    def _sweep(self, policy: PolicyOperator, best: _Candidate, target: float) -> tuple[_Candidate, bool]:
        """Like the other solvers, it returns its best values and whether the next should take over."""
        trial = TUNING.trial_sweeps
        for sweeps in count(2):
            last_span, best = best.span, self._candidate(policy, best.after)
            if not best.span > target or self._budget.interrupted():
                return best, False
            if sweeps >= trial and best.span * min(best.span / last_span, 1) ** (2 * trial) > target:
                break
        return best, True

    def _iterate_plainly(self, policy: PolicyOperator, best: _Candidate, target: float) -> tuple[_Candidate, bool]:
        is_listed = isinstance(policy, Chain)
        if is_listed and policy.size <= TUNING.short_row * len(best.values):
            return best, True
        system = _System(_same, partial(_multiply, policy.unrewarded(), self.discount), _same, self._deflates)
        most = TUNING.iterations_before_listing if isinstance(policy, Listable) else TUNING.most_krylov_iterations
        most = TUNING.plain_krylov_iterations if is_listed else most
        # Its first iterations gain little, so they tell only whether a distant target is out of reach.
        is_on_trial = is_listed and target < TUNING.distant_target * best.span
        return self._iterate(policy, best, target, system, most, is_on_trial)

    def _iterate_preconditioned(
        self, chain: Chain, order: Indices, best: _Candidate, target: float
    ) -> tuple[_Candidate, bool]:
        self._work += TUNING.preconditioner_sweeps * chain.size
        is_long = self._iterations > TUNING.wavefront_from
        factors = self._built(
            f"factors {is_long}", lambda: factorise(chain, self.discount, in_waves(chain, order) if is_long else order)
        )
        # It may take about as long as LU would.
        most = min(2 * (TUNING.plain_krylov_iterations + factors.front), TUNING.most_krylov_iterations)
        multiply = partial(precondition, factors, np.empty(len(order)))
        deflates = self._deflates and 1 - self.discount < TUNING.deflation_leak
        system = _System(partial(forward, factors), multiply, partial(backward, factors), deflates)
        if (
            self._aggregates is not False
            and len(order) >= TUNING.aggregation_from
            and factors.front <= TUNING.widest_front
        ):
            before, is_due = best.span, True
            if self._aggregates is None:
                best, is_due = self._iterate(chain, best, target, system, TUNING.iterations_before_aggregation)
            if is_due and best.span > TUNING.real_progress * before:
                best, is_due = self._iterate_on_two_levels(chain, factors, best, target)
                self._aggregates = not is_due or best.span < TUNING.real_progress * before
            if not is_due:
                return best, False
        best, failed = self._iterate(chain, best, target, system, most)
        if failed := failed and factors.front <= TUNING.widest_front:
            # One hard policy does not make the next hard, so LU gets a turn, which doubles each time.
            self._lu_left, self._lu_turn = self._lu_turn, 2 * self._lu_turn
        return best, failed

    def _iterate_on_two_levels(
        self, chain: Chain, factors: Factors, best: _Candidate, target: float
    ) -> tuple[_Candidate, bool]:
        try:
            system = self._built("two levels", partial(TwoLevel, chain, self.discount, factors))
        except RuntimeError:
            return best, True
        return self._iterate(chain, best, target, system, TUNING.iterations_before_aggregation)

    def _iterate(
        self,
        policy: PolicyOperator,
        start: _Candidate,
        target: float,
        system: _System | TwoLevel,
        most: int,
        is_on_trial: bool = False,
    ) -> tuple[_Candidate, bool]:
        """The system's own residual only hints at the true one, which is checked once it looks done.

        A solver on trial ends as soon as its rate shows that `most` iterations would be far too few.
        """
        multiply, b = system.multiply, system.right_side(_residual(start))
        if system.deflates:
            constant = system.right_side(np.ones(len(b)))
            constant /= np.sqrt(np.square(constant).sum())
            multiply = partial(_deflated, multiply, constant)
            deflate(b, constant)
        best, size, x, floor = start, float(abs(b).max()), np.zeros(len(b)), TUNING.krylov_floor
        if not 0 < size < inf:
            return best, True
        due = target / start.span / 2
        for iteration, left in enumerate(bicgstab(multiply, b / size, x), start=1):
            self._work, self._iterations = self._work + 2 * policy.size, iteration
            is_hopeless = is_on_trial and iteration >= most / 4 and min(left, 1) ** (1.5 * most / iteration) > due
            is_last = iteration == most or is_hopeless
            if left <= max(due, floor) or is_last or self._budget.interrupted():
                latest = self._candidate(policy, centred(start.values + system.solution(x * size)))
                best = latest if latest.span < best.span and np.isfinite(latest.after.sum()) else best
                if best.span <= target or self._budget.interrupted():
                    return best, False
                if left <= floor or is_last:
                    return best, is_last or best is start
                due = left * min(target / latest.span, 0.5) / 2
        return best, True

    def _decompose(self, chain: Chain, best: _Candidate) -> Floats:
        self._work, self._lu_left = self._work + TUNING.lu_sweeps * chain.size, self._lu_left - 1
        self._solver = "lu" if self._lu_left else "preconditioned_bicgstab"
        correction = solve_directly(chain, self.discount, _residual(best))
        return centred(best.values + correction) if isfinite(np.add.reduce(correction)) else best.after


def _same(vector: Floats) -> Floats:
    return vector


def _residual(candidate: _Candidate) -> Floats:
    return centred(candidate.after - candidate.values)


def _multiply(unrewarded: PolicyOperator, discount: float, x: Floats, out: Floats) -> None:
    """(I − γP)x."""
    np.subtract(x, unrewarded.sweep(discount, x)[0], out=out)


def _deflated(multiply: Multiply, constant: Floats, x: Floats, out: Floats) -> None:
    multiply(x, out)
    deflate(out, constant)


def centred(values: Floats) -> Floats:
    """Without a large common part, which changes no choice and only adds rounding."""
    middle = centre(*extremes(values))
    return values - middle if middle else values


@kernel(brief=True)
def centre(lowest: float, highest: float) -> float:
    """The middle of a range that is far from 0, else 0. A terminal state's 0 is therefore never moved."""
    return (lowest + highest) / 2 if lowest > highest / 2 > 0 or highest < lowest / 2 < 0 else 0.0
