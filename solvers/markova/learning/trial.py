"""One seed's run, and its trace."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markova.errors import MarkovaError
from markova.learning.grading import Grader
from markova.learning.kit import Kit
from markova.learning.loop import NEVER, interact_compiled
from markova.learning.reading import Reading, read
from markova.learning.task import Task
from markova.simulators.sampling import model_sampler

COUNTS = ("steps", "episodes")
AMOUNTS = ("mean_return", "start_value")
GRADES = ("value_error", "policy_loss", "msve")
ROW = np.dtype([(name, np.int64 if name in COUNTS else np.float64) for name in (*COUNTS, *AMOUNTS, *GRADES)])

# An estimate this many times larger than any true value has diverged.
DIVERGED = 1000
# Limits on the size of a model, added up over the runs, for values in every row and policies in every tenth. Calls
# cost as much as a model of `OVERHEAD` outcomes.
TRACED_VALUES, TRACED_POLICIES, OVERHEAD = 300_000, 100_000, 1000


class Diverged(MarkovaError):
    """The estimates grew without bound."""


class Trial:
    def __init__(self, task: Task, grader: Grader, seed: int) -> None:
        self._task, self._grader = task, grader
        self._kit = kit = Kit(task, seed)
        self.memory, self.now = kit.memory, kit.clock[0]
        self.learner = task.method.build(kit)
        self._simulator = task.model.derived(model_sampler)
        self._position = kit.memory.zeros("position", 1, np.int64)
        self._n_rows = kit.memory.zeros("n_rows", 1, np.int64)
        self._rows = kit.memory.zeros("trace", len(task.milestones), ROW, self._n_rows.item)

    @property
    def spent(self) -> int:
        return int(self.now["steps" if self._task.options.steps else "episodes"])

    @property
    def n_rows(self) -> int:
        return int(self._n_rows[0])

    def advance(self, work: float) -> None:
        """Takes at least one step, and stops after touching about `work` numbers."""
        task, kit = self._task, self._kit
        while work > 0 and self.spent < task.budget:
            milestone, before = task.milestones[self.n_rows], int(self.now["steps"])
            pause = min(before + 1 + int(work / task.step_cost), NEVER)
            until = (min(pause, milestone), NEVER) if task.options.steps else (pause, milestone)
            interact_compiled(self._simulator, self.learner, task.limits, kit.random, kit.clock, self._position, *until)
            work -= (int(self.now["steps"]) - before) * task.step_cost
            if self.spent == milestone:
                self._add_row()
                work -= task.model.n_pairs + 100 * OVERHEAD

    def conclude(self) -> tuple[Reading, NDArray[Any]]:
        """What has been learned so far, and the trace up to now with its last row graded in full. Changes nothing."""
        self._refuse_divergence()
        rows = self._rows[: self.n_rows].copy()
        if not len(rows) or rows[-1]["steps"] < self.now["steps"]:
            rows = np.append(rows, self._new_row())
        reading = read(self._task, self.learner.learned())
        self._grade(rows[-1], reading, policy_too=True)
        return reading, rows

    def _add_row(self) -> None:
        self._refuse_divergence()
        task, position = self._task, self.n_rows
        self._rows[position] = self._new_row()[0]
        self.now["returns"] = 0
        self._n_rows += 1
        runs, model = task.options.runs, task.model
        if self.spent < task.budget and (model.n_pairs + OVERHEAD) * runs <= TRACED_VALUES:
            policy_too = self.n_rows % 10 == 0 and (len(model.next_state) + OVERHEAD) * runs <= TRACED_POLICIES
            self._grade(self._rows[position], read(task, self.learner.learned()), policy_too)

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

    def _refuse_divergence(self) -> None:
        with np.errstate(all="ignore"):
            values = self.learner.learned().values
        bound, options = DIVERGED * self._task.largest_value, self._task.options
        if -bound <= values.min() and values.max() <= bound:
            return
        remedies = ["a smaller step_size"]
        if options.lambda_:
            remedies += ["a smaller lambda", *(["traces: replacing"] if options.traces != "replacing" else [])]
        if options.policy is not None and options.behavior_policy is not None:
            remedies += ["a behavior_policy closer to the policy"]
        raise Diverged(
            f"The run diverged: within {self.now['steps']:,} steps, its estimates grew far beyond any value that the "
            f"rewards allow. Try {', or '.join(remedies)}."
        )
