"""A request to learn, which can be paused, saved and resumed without changing its result."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markova.errors import MarkovaError
from markova.learning import memory
from markova.learning.feasibility import refuse_hopeless
from markova.learning.grading import Grader
from markova.learning.kit import Kit
from markova.learning.options import LearnOptions
from markova.learning.result import LearnResult
from markova.learning.summary import summarise
from markova.learning.task import Task
from markova.learning.trial import Trial
from markova.model import Model
from markova.simulators import System
from markova.threads import cores, in_parallel
from markova.types import Floats

# The numbers that a chunk touches on each core: a few million steps of a small model
CHUNK_WORK = 40_000_000


class Run:
    """Making one checks the request, draws the seed and fills in the defaults, and leaves all heavy work for later.

    To resume in another process, make a run from the same model and `LearnOptions.model_validate(config)`, and
    `restore` a checkpoint. Use a run from one thread at a time.
    """

    _kit = Kit

    def __init__(self, model: Model | System, options: LearnOptions) -> None:
        self._task = Task(model, options)
        refuse_hopeless(self._task)
        self._grader = Grader(self._task)

    @property
    def config(self) -> dict[str, Any]:
        """The options with their defaults and the seed filled in, as plain data."""
        return self._task.config

    @property
    def problem(self) -> Model | System:
        return self._task.problem

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        return sum(trial.progress for trial in self._trials) / len(self._trials)

    @property
    def done(self) -> bool:
        return all(trial.done for trial in self._trials)

    def advance(self, chunks: float = 1.0) -> None:
        """Learns for a bounded time, which for one chunk is about a tenth of a second. May raise `Diverged`."""
        unfinished = [trial for trial in self._trials if not trial.done]
        # Batch methods use the cores within a run, and Python can use only one: such runs go one after another.
        if self._task.method.batch or not self._task.compiled:
            unfinished = unfinished[:1]
        work = chunks * CHUNK_WORK * min(1, cores() / max(len(unfinished), 1))

        def advance_some(start: int, stop: int) -> None:
            for trial in unfinished[start:stop]:
                trial.advance(work)

        if len(unfinished) > 1:
            _ = self._grader.truth  # now, since the planner needs the same threads
            in_parallel(advance_some, np.arange(len(unfinished) + 1, dtype=np.uint32), work=CHUNK_WORK)
        else:
            advance_some(0, 1)

    def checkpoint(self) -> memory.Arrays:
        """A copy of all that has changed, which `numpy.savez` stores without pickling."""
        return memory.save([trial.memory for trial in self._trials]) | {"seeds": np.array(self._seeds, np.uint64)}

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        if checkpoint["seeds"].tolist() != self._seeds:
            raise MarkovaError("The checkpoint is of another run. Make this one from that run's config.")
        memory.load([trial.memory for trial in self._trials], checkpoint)
        for trial in self._trials:
            if trial.fitting is not None:
                trial.fitting.forget()

    def result(self) -> LearnResult:
        """What has been learned so far. Asking changes nothing. May raise `Diverged`."""
        return summarise(self._task, self._trials, self._seeds, graded=self._grader.truth is not None)

    def values_at(self, points: Floats) -> Floats:
        """The first run's values of these continuous states, which are the rows of a plain array."""
        return self.problem.signed(self._trials[0].examiner.values_at(points))

    @cached_property
    def _seeds(self) -> list[int]:
        """The later ones fit in 53 bits, which every reader of JSON keeps exactly."""
        seed, runs = self._task.options.seed or 0, self._task.options.runs
        return [seed, *(np.random.SeedSequence(seed).generate_state(runs, np.uint64)[1:] >> 11).tolist()]

    @cached_property
    def _trials(self) -> list[Trial]:
        return [Trial(self._kit(self._task, seed), self._grader, seed) for seed in self._seeds]
