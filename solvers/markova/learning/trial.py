"""One seed's run, and its trace."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markova.learning import driving
from markova.learning.batch.fitting import Fitting
from markova.learning.divergence import refuse_divergence
from markova.learning.examining import Examiner
from markova.learning.grading import Grader
from markova.learning.kit import Kit
from markova.learning.loop import NEVER
from markova.learning.reading import Reading, read
from markova.learning.result import Performance

COUNTS = ("steps", "episodes")
AMOUNTS = ("mean_return", "start_value")
GRADES = ("value_error", "policy_loss", "msve")
ROW = np.dtype([(name, np.int64 if name in COUNTS else np.float64) for name in (*COUNTS, *AMOUNTS, *GRADES)])

# Limits on the size of a model, added up over the runs, for values in every row and policies in every tenth. Calls
# cost as much as a model of `OVERHEAD` outcomes.
TRACED_VALUES, TRACED_POLICIES, OVERHEAD = 300_000, 100_000, 1000
READ_IN_EVERY_ROW = 30_000_000
# A batch method that explores by its own values fits them after every so many rows of the trace.
REFITTED_ROWS = 20


class Trial:
    """Goes through the budget of steps, then any fitting, then any test of the final policy."""

    def __init__(self, kit: Kit, grader: Grader, seed: int) -> None:
        self.kit, self._grader = kit, grader
        self._task = task = kit.task
        self.memory, self.now = kit.memory, kit.clock[0]
        self.learner = task.method.build(kit)
        self.fitting = self.learner if isinstance(self.learner, Fitting) else None
        self.examiner = Examiner(kit, self.learner.learned, seed)
        self._simulator = kit.simulator()
        self._position = kit.memory.zeros("position", 1, np.int64)
        self._n_rows = kit.memory.zeros("n_rows", 1, np.int64)
        self._rows = kit.memory.zeros("trace", len(task.milestones), ROW, self._n_rows.item)

    @property
    def spent(self) -> int:
        return int(self.now["steps" if self._task.options.steps else "episodes"])

    @property
    def n_rows(self) -> int:
        return int(self._n_rows[0])

    @property
    def done(self) -> bool:
        return self.spent == self._task.budget and not self._is_fitting and self.examiner.done

    @property
    def progress(self) -> float:
        share = self.spent / self._task.budget
        if self.fitting is not None:
            share = (share + (self.fitting.progress if share == 1 else 0)) / 2
        return share if self.examiner.done else 0.99 * share

    @property
    def _is_fitting(self) -> bool:
        return self.fitting is not None and self.fitting.running

    def advance(self, work: float) -> None:
        """Does something, and stops after touching about `work` numbers. An interpreted episode is never left open."""
        task = self._task
        while not self.done and (work > 0 or self._is_open):
            if self.fitting is not None and self.fitting.running:
                work -= self.fitting.advance()
                if not (task.method.solves and self.fitting.running):
                    refuse_divergence(task, self.fitting.peek(), int(self.now["steps"]))
            elif self.spent < task.budget:
                work -= self._interact(max(work, 0))
            else:
                work -= self.examiner.advance(work / task.value_cost) * task.value_cost

    @property
    def _is_open(self) -> bool:
        return not self._task.compiled and self.now["length"] > 0 and self.spent < self._task.budget

    def _interact(self, work: float) -> float:
        task, kit, fitting = self._task, self.kit, self.fitting
        milestone, before = task.milestones[self.n_rows], int(self.now["steps"])
        steps, episodes = min(before + 1 + int(work / task.step_cost), NEVER), NEVER
        if not work:
            steps, episodes = NEVER, int(self.now["episodes"]) + 1
        until = (min(steps, milestone), episodes) if task.options.steps else (steps, min(episodes, milestone))
        learner = kit.steered(self.learner if fitting is None else fitting.collector())
        driving.interact(task, self._simulator, learner, task.limits, kit.random, kit.clock, self._position, *until)
        cost = (int(self.now["steps"]) - before) * task.step_cost
        if self.spent < milestone:
            return cost
        self._add_row()
        last = self.spent == task.budget
        if fitting is not None and (last or (task.behavior is None and self.n_rows % REFITTED_ROWS == 0)):
            fitting.begin()
        cost += self.examiner.keep_best(self.n_rows, last) * task.value_cost
        return cost + self._reading_cost + 100 * OVERHEAD

    @property
    def _reading_cost(self) -> float:
        model, layout = self._task.model, self._task.layout
        return 0 if model is None else model.n_pairs * (1 if layout is None else layout.cost)

    def conclude(self) -> tuple[Reading | None, NDArray[Any]]:
        """What has been learned so far, and the trace up to now with its last row graded in full. Changes nothing."""
        task, learned = self._task, self.learner.learned()
        if not self._is_fitting:
            refuse_divergence(task, learned.values, int(self.now["steps"]), final=self.done)
        rows = self._rows[: self.n_rows].copy()
        if not len(rows) or rows[-1]["steps"] < self.now["steps"]:
            rows = np.append(rows, self._new_row())
        if task.model is None:
            rows[-1]["start_value"] = self.examiner.start_value() if learned.updates.any() else np.nan
            return None, rows
        reading = read(task, learned)
        self._grade(rows[-1], reading, policy_too=True)
        return reading, rows

    def performance(self) -> Performance | None:
        return self.examiner.performance() if self._task.options.test_episodes else None

    def _add_row(self) -> None:
        task, position = self._task, self.n_rows
        self._rows[position] = self._new_row()[0]
        self.now["returns"] = 0
        self._n_rows += 1
        if self.fitting is not None and not len(self.fitting.history):
            return
        if self._reading_cost > READ_IN_EVERY_ROW and self.n_rows % 10:
            return
        with np.errstate(all="ignore"):
            learned = self.learner.learned()
        refuse_divergence(task, learned.values, int(self.now["steps"]))
        runs, model = task.options.runs, task.model
        if model is not None and self.spent < task.budget and (model.n_pairs + OVERHEAD) * runs <= TRACED_VALUES:
            policy_too = self.n_rows % 10 == 0 and (len(model.next_state) + OVERHEAD) * runs <= TRACED_POLICIES
            self._grade(self._rows[position], read(task, learned), policy_too)

    def _new_row(self) -> NDArray[Any]:
        steps, episodes = int(self.now["steps"]), int(self.now["episodes"])
        ended = episodes - (int(self._rows[self.n_rows - 1]["episodes"]) if self.n_rows else 0)
        mean_return = self.now["returns"] / ended if ended else np.nan
        return np.array([(steps, episodes, mean_return, np.nan, np.nan, np.nan, np.nan)], ROW)

    def _grade(self, row: Any, reading: Reading, policy_too: bool) -> None:
        row["start_value"] = reading.start_value
        if self._grader.truth is None:
            return
        row["value_error"] = self._grader.value_error(reading)
        if self._task.method.evaluates:
            row["msve"] = self._grader.msve(reading)
        if policy_too:
            row["policy_loss"] = self._grader.policy_loss(reading)
