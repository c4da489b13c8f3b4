"""Runs a batch method's iterations, and can be paused between them like the loop."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.learning.approximations.forest import NODE, forest, leaves
from markova.learning.approximations.linear import Linear
from markova.learning.approximations.network import Network
from markova.learning.approximations.options import Trees
from markova.learning.approximations.space import ALL
from markova.learning.approximations.table import Table, fixed_table
from markova.learning.batch.least_squares import LinearFit, TableFit
from markova.learning.batch.regression import ForestFit, NetworkFit
from markova.learning.batch.samples import SAMPLE, Batch, Collector, Samples, batch_of
from markova.learning.kit import Kit
from markova.learning.loop import Learned
from markova.learning.result import Fit
from markova.types import Floats

STATUSES = ("not_started", "running", "converged", "cycled", "budget_reached")
NOT_STARTED, RUNNING, CONVERGED, CYCLED, BUDGET_REACHED = range(5)
ITERATION = np.dtype([("change", np.float64), ("policy", np.uint64)])
# Values have converged when an iteration changes them by this share of the largest.
SETTLED = 1e-9


class Estimator(Protocol):
    """Fits an approximation to one batch. Those of tables and linear features can also `solve`."""

    cost: int  # about how many numbers a call touches

    def values(self) -> Floats:
        """Of every entry."""

    def regress(self, targets: Floats) -> bool:
        """Moves the values of the steps' entries to the targets. False if it must be called again to finish."""


# Makes an iteration, or a piece of one, and gives the status
Rule = Callable[["Fitting"], int]


class Fitting:
    def __init__(self, kit: Kit, rule: Rule, of_pairs: bool) -> None:
        self.task, self._kit, self._rule, self._of_pairs = kit.task, kit, rule, of_pairs
        task, memory = kit.task, kit.memory
        self._space = kit.space(of_pairs)
        self._trees = given if isinstance(given := kit.options.approximation, Trees) else None
        if self._trees:
            start = leaves(self._space.n_actions, task.initial_value)
            memory.loose.update(nodes=start, growing=np.empty(0, NODE))
        else:
            self._q = kit.action_values() if of_pairs else kit.state_values()

        held = memory.zeros("n_samples", 1, np.int64)
        rows = memory.zeros("samples", task.steps_held + 1, SAMPLE, held.item)
        self._samples = Samples(
            rows, held, memory.zeros("slots", 0 if task.model is None else 2 * len(rows), np.uint32)
        )
        self._explorer = kit.explorer()
        self._status, self._n_iterations = (memory.zeros(name, 1, np.int64) for name in ("status", "n_iterations"))
        self._iterations = memory.zeros(
            "iterations", kit.options.max_iterations or 1, ITERATION, self._n_iterations.item
        )
        n_entries = 0 if task.model is None else int(self._space.first_entry[-1])
        self._experience = memory.zeros("experience", n_entries, np.int64)
        self.forget()

    def forget(self) -> None:
        """Drops what was worked out from memory, which has changed."""
        self._prepared: tuple[Batch, Any] | None = None
        self._values: Floats | None = None

    @property
    def q(self) -> Any:
        return forest(self._space, self._kit.memory.loose["nodes"]) if self._trees else self._q

    def _refuse_overflow(self) -> None:
        if self._samples.held[0] > self.task.steps_held:
            detail = (
                f"The episodes took more than the {self.task.steps_held:,} steps that fit in memory. Ask for fewer."
            )
            raise InvalidInput(Fault(("episodes" if self.task.options.episodes else "steps",), detail))

    def collector(self) -> Collector:
        """The learner for the loop."""
        self._refuse_overflow()
        # An empty table in place of what is never read saves compiling the loop for each approximation.
        unread = fixed_table(np.empty(0, np.uint32), np.empty(0))
        return Collector(self.q if self.task.behavior is None else unread, self._explorer, self._samples)

    @property
    def running(self) -> bool:
        return bool(self._status[0] == RUNNING)

    @property
    def progress(self) -> float:
        return len(self.history) / len(self._iterations) if self.running else float(self._status[0] != NOT_STARTED)

    @property
    def history(self) -> Any:
        return self._iterations[: self._n_iterations[0]]

    def begin(self) -> None:
        """Starts to fit the steps gathered so far, from the last fit's values."""
        self._refuse_overflow()
        self.forget()
        self._status[0], self._n_iterations[0] = RUNNING, 0
        if len(self._experience):
            batch = self.batch
            counts = np.bincount(batch.entry, batch.weight, len(batch.allowed))
            self._experience[:] = counts if self.task.layout is None else batch.allowed

    def advance(self) -> int:
        """Makes an iteration or a piece of one, and says about how many numbers that touched."""
        with np.errstate(all="ignore"):
            status = self._rule(self)
        cost: int = self.estimator.cost + 100_000
        self._status[0] = BUDGET_REACHED if status == RUNNING and len(self.history) == len(self._iterations) else status
        if not self.running:
            self.forget()
        return cost

    @property
    def batch(self) -> Batch:
        return self._prepare()[0]

    @property
    def estimator(self) -> Any:
        return self._prepare()[1]

    @property
    def values(self) -> Floats:
        if self._values is None:
            self._values = self.estimator.values()
        return self._values

    def close_iteration(self, before: Floats) -> bool:
        """Records that the estimator has changed the values, and says whether they have settled."""
        self._values, sampled = None, self.batch.entry
        # Of the entries that were sampled: the others follow from them.
        after = self.values[sampled]
        change = abs(after - before[sampled]).max()
        self._iterations[self._n_iterations[0]] = change, 0
        self._n_iterations[0] += 1
        return bool(change <= SETTLED * abs(after).max())

    def peek(self) -> Floats:
        """Enough of the values to show divergence."""
        return self.learned().values if self._values is None else self._values[self.batch.entry]

    def learned(self) -> Learned:
        values = self.q.tabulate()[0]
        experience = np.full(len(values), len(self.history)) if self.task.model is None else self._experience
        return Learned(values, experience, self._of_pairs)

    def report(self) -> Fit:
        return Fit(STATUSES[self._status[0]], len(self.history), self.history["change"].copy())

    def _prepare(self) -> tuple[Batch, Any]:
        if self._prepared is None:
            space = self._space
            if self.task.model is None:
                space = space._replace(points=space.points[: space.made[0]], wrap=ALL)
            batch = batch_of(self._samples.rows[: self._samples.held[0]], space, self.task.layout is not None)
            self._prepared = batch, self._estimator(batch)
        return self._prepared

    def _estimator(self, batch: Batch) -> Estimator:
        if self._trees:
            return ForestFit(self._trees, batch, self._kit.memory, self._kit.random)
        if isinstance(self._q, Network):
            return NetworkFit(self._q, batch, self._kit.random)
        if isinstance(self._q, Linear):
            return LinearFit(self._q, batch, continuous=self.task.model is None)
        assert isinstance(self._q, Table)
        return TableFit(self._q, batch)
