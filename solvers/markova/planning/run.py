"""A run's budget, its trace and its best answer so far."""

import time
from collections.abc import Callable, Iterator
from itertools import chain
from math import inf
from typing import NamedTuple

from markova.planning.options import PlanOptions
from markova.planning.solution import Status, Trace
from markova.types import Flags, Floats, Integers

TRACE_ROWS = 500


class Answer(NamedTuple):
    """Values and a policy in the terms of the dynamics, with their certificate."""

    values: Floats
    choice: Integers
    error_bound: float
    loss_bound: float
    size: float  # of the largest finite value
    next_values: Floats  # those that the Q-values look ahead to
    bias: Floats | None = None
    values_by_stage: Floats | None = None
    choice_by_stage: Integers | None = None
    cut_short: bool = False  # in a part that the error bound does not cover
    good: Flags | None = None  # with no discount, all the pairs that the loss bound covers


class Run:
    def __init__(self, options: PlanOptions, should_stop: Callable[[], bool] | None = None) -> None:
        self._options, self._should_stop = options, should_stop
        self._began = time.perf_counter()
        self._deadline = self._began + (options.max_seconds or inf)
        self._rows: list[tuple[int, float, float]] = []
        self._stride = 1
        self.stopped = False
        self.iterations = 0

    def aside(self) -> "Run":
        """A run for a side question, which shares only this one's time."""
        return Run(PlanOptions(average=True), self.interrupted)

    def tolerance(self, size: float) -> float:
        return self._options.tolerance or max(1e-6, 1e-9 * size)

    def accepts(self, answer: Answer) -> bool:
        return answer.error_bound <= self.tolerance(answer.size)

    def interrupted(self) -> bool:
        """Whether time is up, or the caller has lost interest."""
        if not self.stopped:
            self.stopped = time.perf_counter() > self._deadline or bool(self._should_stop and self._should_stop())
        return self.stopped

    def exhausted(self) -> bool:
        return self.iterations >= (self._options.max_iterations or inf) or self.interrupted()

    def count(self, error_bound: float = inf) -> None:
        """Ends an iteration, after which the best answer has this bound."""
        self.iterations += 1
        if (self.iterations - 1) % self._stride == 0:
            self._rows.append((self.iterations, error_bound, time.perf_counter() - self._began))
            if len(self._rows) == TRACE_ROWS:
                self._rows, self._stride = self._rows[::2], 2 * self._stride

    def follow(self, answers: Iterator[Answer]) -> Answer:
        """The best of the answers, taken until one is good enough or the budget is spent."""
        best = next(answers)
        for answer in chain([best], answers):
            best = answer if answer.error_bound <= best.error_bound else best
            self.count(best.error_bound)
            if self.accepts(best) or self.exhausted():
                break
        return best

    def status(self, answer: Answer) -> Status:
        if answer.cut_short:
            return "budget_reached"
        return "converged" if self.accepts(answer) else "budget_reached" if self.exhausted() else "precision_limit"

    def trace(self, answer: Answer) -> Trace:
        rows = self._rows[:-1] if self._rows and self._rows[-1][0] == self.iterations else self._rows
        last = (self.iterations, answer.error_bound, time.perf_counter() - self._began)
        return Trace(*map(list, zip(*rows, last, strict=True)))


class Stall:
    """Tells when a residual will shrink no more."""

    def __init__(self, longest_idle: float = inf) -> None:
        self._longest_idle = longest_idle
        self._least, self._count, self._improved = inf, 0, 0

    def __call__(self, residual: float, noise: float, steps: float) -> bool:
        """Rounding adds up to `noise` in each iteration, and it can pile up over `steps` of them."""
        self._count += 1
        if residual < self._least:
            self._least, self._improved = residual, self._count
        idle = self._count - self._improved - self._count // 4
        return residual <= noise / 16 or idle > (2 if residual <= noise * steps else self._longest_idle)
