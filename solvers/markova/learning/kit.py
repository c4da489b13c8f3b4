"""Makes the parts that a method is built from. The choice of approximation is made here and nowhere else."""

from typing import TYPE_CHECKING

import numpy as np

from markova.learning.approximations import Approximation, SoftmaxPolicy, Traces
from markova.learning.approximations.table import MARK, SoftmaxTable, Table, TableTraces
from markova.learning.episodes import VISIT, Episode
from markova.learning.exploration import EPSILON_GREEDY, FIXED, SOFTMAX, Explorer, FixedPolicy, Ramp
from markova.learning.loop import CLOCK, NEVER
from markova.learning.memory import Memory
from markova.learning.robbins_monro import Estimates, StepSize
from markova.learning.waiting import Waiting
from markova.model import policy_probabilities
from markova.simulators.randomness import Generator, Lotteries, seed_word
from markova.types import Floats, Indices

if TYPE_CHECKING:
    from markova.learning.task import Task


class Kit:
    """One run's parts. Whatever changes in them is kept in `memory`."""

    def __init__(self, task: "Task", seed: int) -> None:
        self.task, self.options, self.model = task, task.options, task.model
        self.memory = Memory()
        self.clock = self.memory.zeros("clock", 1, CLOCK)
        self.random = Generator(self.memory.zeros("random", 1, np.uint64))
        self.random.word[:] = seed_word(seed)

    def state_values(self) -> Approximation:
        return self._table("v", self.task.one_entry_each, self.task.initial_values, self.options.step_size)

    def action_values(self, name: str = "q") -> Approximation:
        initial = self.task.initial_values[self.model.state]
        return self._table(name, self.model.first_pair, initial, self.options.step_size)

    def softmax_policy(self) -> SoftmaxPolicy:
        model = self.model
        preferences = self._table(
            "preferences", model.first_pair, np.zeros(model.n_pairs), self.options.actor_step_size
        )
        probability = self.memory.zeros("probability", model.n_pairs)
        probability[:] = policy_probabilities(model, "uniform")
        return SoftmaxTable(preferences, probability)

    def _table(self, name: str, first: Indices, initial: Floats, step_size: StepSize | None) -> Table:
        assert step_size is not None
        values = self.memory.zeros(name, len(initial))
        values[:] = initial
        counts = self.memory.zeros(f"{name}_updates", len(initial), np.int64)
        return Table(first, Estimates(values, counts, step_size.schedule()))

    def traces(self, table: Approximation) -> Traces:
        assert isinstance(table, Table)
        decay = self.task.trace_decay
        n_marks = self.memory.zeros("n_marks", 1, np.int64)
        marks = self.memory.zeros("marks", len(table.estimates.values) if decay else 0, MARK, n_marks.item)
        return TableTraces(table, decay, float(self.options.traces != "replacing"), marks, n_marks)

    def episode(self, most_steps: int = NEVER) -> Episode:
        held = self.memory.zeros("held", 1, np.int64)
        return Episode(self.memory.zeros("episode", min(self.task.steps_held, most_steps), VISIT, held.item), held)

    def waiting(self) -> Waiting:
        watched = self.model.n_pairs if self.options.discount == 1 else 0
        return Waiting(self.model.first_pair, self.memory.zeros("has_acted", watched, bool))

    def scratch(self) -> Floats:
        """Room for one row. Nothing in it may be needed after the step that wrote it."""
        return Memory().zeros("scratch", self.task.most_actions)

    def fixed_policy(self) -> FixedPolicy:
        """The policy to act by, which is empty where the learner explores instead."""
        if self.task.behavior is None:
            return FixedPolicy(np.empty(0), Lotteries(self.model.first_pair, np.empty(0, np.uint32)), self.random)
        return FixedPolicy(self.task.behavior, self.task.behavior_lotteries, self.random)

    def explorer(self) -> Explorer:
        kind, initial, slope = FIXED, 0.0, 0.0
        if (given := self.options.exploration) is not None:
            kind = EPSILON_GREEDY if given.temperature is None else SOFTMAX
            initial = given.temperature or given.epsilon or 0.0
            if given.decay_to is not None:
                slope = (given.decay_to - initial) / self.task.budget
        per_step, per_episode = (slope, 0.0) if self.options.steps else (0.0, slope)
        ramp = Ramp(initial, per_step, per_episode, self.clock)
        return Explorer(kind, ramp, self.fixed_policy(), self.scratch(), self.random)
