"""One seed's run."""

import math
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from markova.learning.approximations import kind_of
from markova.learning.batch.fitting import Fitting
from markova.learning.evaluation.grading import Grader
from markova.learning.evaluation.readout import Readout, read
from markova.learning.evaluation.testing import PolicyTester
from markova.learning.evaluation.trace import ROW, EvaluationSchedule, late_row
from markova.learning.experiments.divergence import refuse_divergence
from markova.learning.interfaces.builder import Builder
from markova.learning.interfaces.config import Config
from markova.learning.loop import interaction
from markova.learning.loop.interaction import Learner
from markova.learning.methods import METHODS
from markova.learning.rules.time import DiscountedByTime
from markova.simulators.sampling import NEVER
from markova.simulators.time import MeanTimes

# A batch method that explores by its own values fits them after every so many rows of the trace.
REFITTED_ROWS = 20


class Run:
    """One seed's run: the budget of steps, then any fitting, then any test of the final policy."""

    def __init__(self, config: Config, schedule: EvaluationSchedule, grader: Grader, seed: int) -> None:
        self._config, self._schedule, self._grader = config, schedule, grader
        self.builder = builder = Builder(config, kind_of(config.options), seed)
        self.now, learner = builder.clock[0], METHODS[config.method.name].build(builder)
        self.fitting = learner if isinstance(learner, Fitting) else None
        self.learned = builder.learned if self.fitting is None else self.fitting.learned
        self.tester = PolicyTester(builder, self.learned, seed)
        self._learner = cast(Learner, learner)
        self._simulator = config.source.simulator(builder.buffer, builder.clock, builder.fixed_policy())
        self._rows = builder.memory.zeros("trace", len(schedule.empty_rows), ROW)
        self._rows[:] = schedule.empty_rows

        # The rows after which the loop stops, besides the last
        self._refits = self.fitting is not None and config.behavior is None
        self._late_row = late_row(len(self._rows)) if self.fitting is None else 0
        if self.fitting is None:
            self._stride = 1 if self.tester.keeps_best else schedule.stride
        else:
            self._stride = math.gcd(REFITTED_ROWS, schedule.stride) if self._refits else len(self._rows)

    @property
    def n_rows(self) -> int:
        return int(self.now["rows"])

    @property
    def done(self) -> bool:
        return self._is_spent and not self._is_fitting and self.tester.done

    @property
    def progress(self) -> float:
        share = int(self.now["steps" if self._config.options.steps else "episodes"]) / self._config.budget
        if self.fitting is not None:
            share = (share + (self.fitting.progress if share == 1 else 0)) / 2
        return share if self.tester.done else 0.99 * share

    @property
    def _is_spent(self) -> bool:
        return self.n_rows == len(self._rows)

    @property
    def _is_fitting(self) -> bool:
        return self.fitting is not None and self.fitting.running

    @property
    def _is_open(self) -> bool:
        """An interpreted episode cannot be saved, so it is never left open."""
        return not self._config.source.compiled and self.now["length"] > 0 and not self._is_spent

    def invalidate(self) -> None:
        """Drops all that is cached, after the memory has changed."""
        self.tester.invalidate()
        if self.fitting is not None:
            self.fitting.invalidate()

    def advance(self, work: float) -> None:
        """Takes the run forward until it has touched about `work` numbers."""
        config = self._config
        while work > 0 or self._is_open:
            if self.fitting is not None and self.fitting.running:
                work -= self.fitting.advance()
                if not (config.method.solves and self.fitting.running):
                    refuse_divergence(config, self.fitting.peek(), int(self.now["steps"]))
            elif not self._is_spent:
                work -= self._interact(work)
            elif not self.tester.done:
                work -= self.tester.advance(1 + int(work / config.acting_cost)) * config.acting_cost
            else:
                return

    def _interact(self, work: float) -> float:
        """Runs the loop until the next stop, or for so much work, or with none left until the episode is over."""
        config, builder, before = self._config, self.builder, int(self.now["steps"])
        pause = (min(before + 1 + int(work / config.step_cost), NEVER), NEVER)
        if work <= 0:
            pause = (NEVER, int(self.now["episodes"]) + 1)
        stop = (self.n_rows // self._stride + 1) * self._stride
        rows = self._rows[: self._late_row if self.n_rows < self._late_row < stop else stop]
        rule = config.source.acting(
            self._learner if self.fitting is None else self.fitting.collector(), self._simulator
        )
        if isinstance(self._simulator, MeanTimes):
            rule = DiscountedByTime(rule, self._simulator.discounts, builder.last_discount)
        interact: Any = interaction.interact_compiled if config.source.compiled else interaction.interact_interpreted
        interact(self._simulator, rule, config.limits, builder.random, builder.clock, rows, pause)
        cost = (int(self.now["steps"]) - before) * config.step_cost
        return cost if self.n_rows < len(rows) else cost + self._stop()

    def _stop(self) -> float:
        if self.fitting is None or len(self.fitting.history):
            self._evaluate(self._rows[self.n_rows - 1])
        if self.fitting is not None and (self._is_spent or (self._refits and self.n_rows % REFITTED_ROWS == 0)):
            self.fitting.begin()
        played = self.tester.keep_best(self.n_rows, self._is_spent)
        return self._schedule.evaluation_cost + played * self._config.acting_cost

    def _evaluate(self, row: Any) -> None:
        with np.errstate(all="ignore"):
            learned = self.learned()
        refuse_divergence(self._config, learned.values, int(self.now["steps"]))
        if self._schedule.has_values and not self._is_spent:
            self._grade(row, read(self._config, learned), self._schedule.has_policies and self.n_rows % 10 == 0)
        elif self.n_rows == self._late_row:
            is_listed = self._config.model is not None
            row["start_value"] = read(self._config, learned).start_value if is_listed else self.tester.start_value()

    def conclude(self) -> tuple[Readout | None, NDArray[Any]]:
        """The estimates so far, and the trace up to now with its last row graded in full. Changes nothing."""
        config, learned = self._config, self.learned()
        if not self._is_fitting:
            refuse_divergence(config, learned.values, int(self.now["steps"]), final=self.done)
        is_between_rows = not self.n_rows or self._rows[self.n_rows - 1]["steps"] < self.now["steps"]
        rows = self._rows[: self.n_rows + int(is_between_rows)].copy()
        if is_between_rows:
            interaction.fill_row(self.builder.clock.copy(), rows)
        if config.model is None:
            rows[-1]["start_value"] = self.tester.start_value() if learned.updates.any() else np.nan
            return None, rows
        readout = read(config, learned)
        self._grade(rows[-1], readout, policy_too=True)
        return readout, rows

    def _grade(self, row: Any, readout: Readout, policy_too: bool) -> None:
        row["start_value"] = readout.start_value
        if self._grader.true_values is None:
            return
        row["value_error"], row["msve"] = self._grader.errors(readout)
        if policy_too:
            row["policy_loss"] = self._grader.policy_loss(readout)
