"""A request to learn from steps as they come, with all its repeats."""

import secrets
from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markova.declared import Declared
from markova.errors import Fault, InvalidInput, MarkovaError, in_the_model
from markova.learning.approximations import kind_of
from markova.learning.evaluation.grading import Grader
from markova.learning.evaluation.trace import EvaluationSchedule
from markova.learning.experiments.feasibility import refuse_infeasible
from markova.learning.experiments.run import Run
from markova.learning.experiments.summary import summarise
from markova.learning.interfaces.config import Config
from markova.learning.interfaces.context import LAST_DISCOUNT
from markova.learning.interfaces.source import Source
from markova.learning.loop import memory
from markova.learning.methods import METHODS
from markova.learning.options import LearnOptions
from markova.learning.result import LearnResult
from markova.learning.resumable import Resumable
from markova.learning.sources.declared import SampledDeclaration
from markova.learning.sources.model import SampledModel
from markova.learning.sources.system import SimulatedSystem
from markova.model import Model
from markova.planning.widening import fitted
from markova.simulators import System
from markova.threads import cores, in_parallel
from markova.types import Floats

# The numbers that a chunk touches on each core: a few million steps of a small model
CHUNK_WORK = 40_000_000


def configure(source: Source, given: LearnOptions) -> Config:
    """Fills in the defaults. An approximation's come before a method's, and a method's before a source's."""
    method = METHODS[given.method]
    if method.evaluates and given.policy is None and given.policy_rule is None:
        if not isinstance(source, SampledDeclaration) or source.declared.actions.width:
            raise InvalidInput(Fault(("policy",), f"{given.method} evaluates a policy. Give one, such as 'uniform'."))
        given = given.model_copy(update={"policy": "uniform"})  # a chain has no other
    kind, layout = kind_of(given).lay_out(source, method)
    by_step = given
    if timed := source.step_discounts:
        # Whole returns and iterations must reach as far as the shortest steps need.
        by_step = given.model_copy(
            update={"discount": timed.usual if method.bootstraps and not method.batch else timed.most}
        )
    defaults = {
        "initial_values": 0.0,
        "seed": secrets.randbits(32),
        "lambda_": 0.0,
        **({"traces": "accumulating"} if given.lambda_ else {}),
        **source.defaults(method),
        **method.defaults(by_step, source),
        **kind.defaults(by_step, method, layout),
    }
    if given.behavior_policy is not None:
        defaults.pop("exploration", None)
    others = {field for other in METHODS.values() for field in other.takes if not method.accepts(field)}
    filled = {field: value for field, value in defaults.items() if field not in others and not given.is_given(field)}
    options = given.model_copy(update=filled | ({"approximation": kind} if given.generalises else {}))
    return Config(source, method, options, layout, kind.costs(layout, method, source.most_actions))


def _seeds(config: Config) -> list[int]:
    """Each run's seed. The later ones fit in 53 bits, which every reader of JSON keeps exactly."""
    seed, runs = config.options.seed or 0, config.options.runs
    return [seed, *(np.random.SeedSequence(seed).generate_state(runs, np.uint64)[1:] >> 11).tolist()]


class Experiment(Resumable):
    """Independent runs of one method that learns from steps as they come."""

    def __init__(self, problem: Model | Declared | System | Source, options: LearnOptions) -> None:
        if isinstance(problem, Declared):
            with in_the_model():
                problem = SampledDeclaration(problem, options)
        elif not isinstance(problem, Source):
            problem = fitted(problem, options)
            problem = problem.for_discount(options.discount) if isinstance(problem, Model) else problem
            problem = (
                SampledModel(problem, options.discount) if isinstance(problem, Model) else SimulatedSystem(problem)
            )
        self.problem, self._config = problem.problem, configure(problem, options)
        refuse_infeasible(self._config)
        self._grader, self._schedule = Grader(self._config), EvaluationSchedule(self._config)
        self._every_seed, self._made = _seeds(self._config), dict[int, Run]()
        self._chosen = range(len(self._every_seed))

    @property
    def config(self) -> dict[str, Any]:
        return self._config.options.as_config()

    @property
    def progress(self) -> float:
        return sum(run.progress for run in self._runs) / len(self._runs)

    @property
    def done(self) -> bool:
        return all(run.done for run in self._runs)

    @property
    def independent_runs(self) -> int:
        return len(self._chosen)

    def only(self, runs: range) -> Self:
        if len(runs) == self.independent_runs:
            return self
        view = copy(self)
        view._chosen = self._chosen[runs.start : runs.stop]
        return view

    def advance(self, chunks: float = 1.0) -> None:
        unfinished = [run for run in self._runs if not run.done]
        # Batch methods use the cores within a run, and Python can use only one: such runs go one after another.
        if self._config.method.batch or not self._config.source.compiled:
            unfinished = unfinished[:1]
        work = chunks * CHUNK_WORK * min(1, cores() / max(len(unfinished), 1))

        def advance_some(start: int, stop: int) -> None:
            for run in unfinished[start:stop]:
                with self._config.source.explaining():
                    run.advance(work)

        if len(unfinished) > 1 and self._schedule.is_mostly_compiled:
            _ = self._grader.true_values  # now, since the planner needs the same threads
            in_parallel(advance_some, np.arange(len(unfinished) + 1, dtype=np.uint32), work=CHUNK_WORK)
        else:
            advance_some(0, len(unfinished))

    def checkpoint(self) -> memory.Arrays:
        return memory.save([run.builder.memory for run in self._runs]) | {"seeds": np.array(self._seeds, np.uint64)}

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        if checkpoint["seeds"].tolist() != self._seeds:
            raise MarkovaError("The checkpoint is of another run. Make this one from that run's config.")
        if self._config.source.step_discounts and LAST_DISCOUNT not in checkpoint:
            return  # of a queue whose values were per step, so the runs start again
        for number in self._chosen:
            self._made.pop(number, None)  # a checkpoint holds only what a new run lacks
        memory.load([run.builder.memory for run in self._runs], checkpoint)
        for run in self._runs:
            run.invalidate()

    def result(self) -> LearnResult:
        with self._config.source.explaining():
            return summarise(self._config, self._runs, self._seeds, self.config, self._grader)

    def values_at(self, points: Floats) -> Floats:
        """The first run's values of these continuous states, which are the rows of a plain array."""
        return self.problem.signed(self._runs[0].tester.values_at(points))

    @property
    def _seeds(self) -> list[int]:
        return self._every_seed[self._chosen.start : self._chosen.stop]

    @property
    def _runs(self) -> list[Run]:
        for number in self._chosen:
            if number not in self._made:
                self._made[number] = Run(self._config, self._schedule, self._grader, self._every_seed[number])
        return [self._made[number] for number in self._chosen]
