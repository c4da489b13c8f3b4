"""A run's limits on error, iterations and time, and the trace of how it spent them."""

import sys
import time
from collections.abc import Callable, Iterator
from itertools import chain
from math import inf
from typing import Any

from markova.planning.answer import Answer
from markova.planning.solution import LinearSolver, Status, Trace

TRACE_ROWS = 500


def default_tolerance(size: float) -> float:
    return max(1e-6, 1e-9 * size)


class Budget:
    """`tolerance` gives the error allowed from the size of the largest value. Side questions share only the time."""

    def __init__(
        self,
        tolerance: Callable[[float], float] = default_tolerance,
        max_iterations: int | None = None,
        max_seconds: float | None = None,
        should_stop: Callable[[], bool] | None = None,
    ) -> None:
        self.tolerance, self._max_iterations, self._should_stop = tolerance, max_iterations, should_stop
        self._began = time.perf_counter()
        self._deadline = self._began + (max_seconds or inf)
        self._rows: list[tuple[int, float, float, LinearSolver | None]] = []
        self._stride, self._stopped, self.iterations = 1, False, 0
        self.linear_solver: LinearSolver | None = None  # the last to run in this iteration
        # Told how far the run is after each iteration, under a discount or without listed rows, but for a horizon
        self.report: Callable[[Answer], None] = lambda _: None
        # The stages that backward induction has done. It keeps this up to date, and goes on from any that it finds.
        self.stages: dict[str, Any] | None = None
        self._last_solver: LinearSolver | None = None

    def charge(self, iterations: int, seconds: float) -> None:
        """Counts what an earlier run spent, which this one resumes."""
        self.iterations, self._began, self._deadline = iterations, self._began - seconds, self._deadline - seconds

    def aside(self, tolerance: Callable[[float], float] = default_tolerance) -> "Budget":
        return Budget(tolerance, should_stop=self.interrupted)

    def within(self, most: float) -> "Budget":
        """A side question in a unit of its own, such as a share beside costs of millions, which keeps its digits."""
        return self.aside(lambda size: min(most, self.tolerance(size)))

    def accepts(self, answer: Answer) -> bool:
        return answer.error_bound <= self.tolerance(answer.size)

    def interrupted(self) -> bool:
        """Whether time is up, or the caller has lost interest."""
        if not self._stopped:
            self._stopped = time.perf_counter() > self._deadline or bool(self._should_stop and self._should_stop())
        return self._stopped

    @property
    def iterations_left(self) -> int:
        return (self._max_iterations or sys.maxsize) - self.iterations

    def exhausted(self) -> bool:
        return self.iterations_left <= 0 or self.interrupted()

    def count(self, *error_bounds: float) -> None:
        """Ends some iterations, after each of which the best answer had that bound."""
        done, seconds = self.iterations, time.perf_counter() - self._began
        self.iterations += len(error_bounds)
        while self.iterations > self._stride * (TRACE_ROWS - 1):
            self._rows, self._stride = self._rows[::2], 2 * self._stride
        for at in range(-done % self._stride, len(error_bounds), self._stride):
            self._rows.append((done + at + 1, error_bounds[at], seconds, self.linear_solver))
        self._last_solver, self.linear_solver = self.linear_solver, None

    def follow(self, answers: Iterator[Answer]) -> Answer:
        """The best of the answers, taken until one is good enough or the budget is spent."""
        best = next(answers)
        for answer in chain([best], answers):
            done = self.accepts(answer) and not answer.unverified
            best = answer if done or answer.error_bound <= best.error_bound else best
            self.count(best.error_bound)
            if done or self.exhausted():
                break
            # Values can move on for many iterations before their bound falls.
            self.report(answer if answer.error_bound <= 10 * best.error_bound < inf else best)
        return best

    def status(self, answer: Answer) -> Status:
        if self.accepts(answer) and not answer.unverified:
            return "converged"
        return "budget_reached" if self.exhausted() else "precision_limit"

    def trace(self, answer: Answer) -> Trace:
        rows = self._rows[:-1] if self._rows and self._rows[-1][0] == self.iterations else self._rows
        last = (self.iterations, answer.error_bound, time.perf_counter() - self._began, self._last_solver)
        return Trace(*map(list, zip(*rows, last, strict=True)))
