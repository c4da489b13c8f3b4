"""Makes a log one more source of steps for the loop."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from markova.errors import Faults
from markova.learning.approximations.layout import Layout
from markova.learning.episodes import horizon
from markova.learning.exploration import Explorer
from markova.learning.feasibility import check_size
from markova.learning.grading import Grader
from markova.learning.kit import Kit
from markova.learning.logs.log import Log
from markova.learning.logs.mappings import logged_chances, logged_vectors
from markova.learning.logs.options import FOLLOWERS, LogOptions
from markova.learning.logs.result import LogResult
from markova.learning.logs.source import RECORD, Follower, Replayer
from markova.learning.loop import NEVER, Learner
from markova.learning.options import LearnOptions
from markova.learning.run import Run
from markova.learning.task import Task
from markova.model.labels import find
from markova.simulators import System
from markova.types import Flags, Floats


class LogTask(Task):
    def __init__(self, log: Log, given: LogOptions) -> None:
        self.log, self._given = log, given
        super().__init__(_as_system(log) if log.continuous else log.tally.model, given.as_simulation(log.n_steps))
        self.graded, self.terminal, self.worst = False, log.terminal, log.extreme_values(given.discount)[0]

    def _lay_out(self, given: LearnOptions) -> Layout | None:
        whole = given.approximation
        if self.model is None or whole is None or whole.vectors is None:
            return super()._lay_out(given)
        kept = whole.model_copy(update={"vectors": logged_vectors(self.model, whole.vectors)})
        return super()._lay_out(given.model_copy(update={"approximation": kept}))

    def _with_defaults(self, given: LearnOptions) -> LearnOptions:
        return super()._with_defaults(given).model_copy(update={"test_episodes": None})

    def _probabilities(self, field: str) -> Floats | None:
        log, policy = self.log, getattr(self.options, field)
        if policy is None or (field == "policy" and self.method.name not in FOLLOWERS):
            return logged_chances(self.model, policy)[0] if self.model and policy else super()._probabilities(field)
        return np.bincount(log.action) / log.n_steps if log.continuous else log.tally.habits

    @property
    def config(self) -> dict[str, Any]:
        return self._given.config_after(self.options)

    @cached_property
    def reward_size(self) -> float:
        return float(abs(self.log.reward).max())

    @cached_property
    def unknown(self) -> Flags:
        """The dead ends that nothing gives a value. An approximation of state values covers those with a point."""
        if self.model is None:
            return np.zeros(len(self.log.states), bool)
        unknown = self.log.dead_end.copy()
        if self.layout is not None and not self.method.ranks_actions:
            vectors = self.layout.specification.vectors
            unknown[slice(None) if vectors is None else find(self.model.states, list(vectors))] = False
        return unknown

    @cached_property
    def records(self) -> Any:
        log, records = self.log, np.zeros(self.log.n_steps, RECORD)
        for name in ("state", "reward", "next_state", "terminated", "last"):
            records[name] = getattr(log, name)
        records["action"] = log.action if self.model is None else log.tally.pair - self.model.first_pair[log.state]
        # Monte Carlo never looks at the value of a next state, and LSTD-Q takes the worst wherever it finds no pair.
        records["is_blind"] = self.unknown[log.next_state] & (self.method.name not in ("monte_carlo", "lstd_q"))
        return records


def _as_system(log: Log) -> System:
    def no_dynamics() -> NoReturn:
        raise TypeError("A log cannot be simulated.")

    low, high = (tuple(ends.tolist()) for ends in (log.states.min(axis=0), log.states.max(axis=0)))
    return System("the log", no_dynamics, tuple(log.actions.tolist()), low, high, minimise=log.minimise)


class LogKit(Kit):
    task: LogTask

    def _make_ring(self) -> dict[str, Any]:
        points = self.task.log.states
        return {"points": points, "wrap": NEVER - 1, "made": np.array([len(points)])}

    def simulator(self) -> Replayer:
        return Replayer(self.task.records, self.clock, self.fixed_policy())

    def steered(self, learner: Learner) -> Learner:
        return Follower(learner, self.simulator(), self.task.worst)

    def explorer(self) -> Explorer:
        logged: Any = self.simulator()
        return super().explorer()._replace(fixed=logged)

    def starts(self, count: int) -> Floats:
        starts = self.task.log.starts
        return self.task.log.states[starts[:: max(1, len(starts) // (10 * count))]]


class LogRun(Run):
    _task: LogTask
    _kit = LogKit

    def __init__(self, log: Log, options: LogOptions) -> None:
        self._task = LogTask(log, options)
        _refuse_hopeless(self._task)
        self._grader = Grader(self._task)

    def result(self) -> LogResult:
        result = LogResult.of(self._task.log, **vars(super().result()))
        if result.values is not None:
            result.values[self._task.unknown] = np.nan
        return result


def _refuse_hopeless(task: LogTask) -> None:
    log, name, faults = task.log, task.method.name, Faults()
    check_size(task, faults)
    if log.continuous and task.method.batch and log.n_steps > task.steps_held:
        detail = f"{name} keeps every step, and at most {task.steps_held:,} fit with this approximation."
        faults.add(("approximation",), f"{detail} Use fewer features, or a shorter log.")
    if log.continuous and name == "expected_sarsa":
        faults.add(("method",), f"{name} needs the logged policy's chances, which continuous states hide. Use sarsa.")
    if task.options.visits is not None and not log.terminated.any():
        longest = np.diff(log.last.nonzero()[0], prepend=-1).max()
        if longest < horizon(task.options.discount):
            detail = (
                f"{name} would never see a whole return: no episode is terminated, and the longest, of {longest:,} "
                "steps, is too short for the discount to make the rest negligible. Use lstd or td."
            )
            faults.add(("method",), detail)
    faults.raise_any()
