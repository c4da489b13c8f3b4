"""Makes the parts that a method is built from. The choice of approximation is made here and nowhere else."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from markova.learning import driving
from markova.learning.approximations import Approximation, SoftmaxPolicy, Traces
from markova.learning.approximations.adapters import NoTraces, Softmax
from markova.learning.approximations.bases import encoder
from markova.learning.approximations.building import largest_square, start_from
from markova.learning.approximations.forest import forest
from markova.learning.approximations.linear import Linear, linear, linear_traces
from markova.learning.approximations.network import network
from markova.learning.approximations.options import Features, NeuralNetwork, Trees
from markova.learning.approximations.pace import Pace
from markova.learning.approximations.space import ALL, Space
from markova.learning.approximations.table import MARK, SoftmaxTable, Table, TableTraces
from markova.learning.episodes import VISIT, Episode
from markova.learning.exploration import EPSILON_GREEDY, FIXED, SOFTMAX, Explorer, FixedPolicy, Ramp
from markova.learning.loop import CLOCK, NEVER, Learner
from markova.learning.memory import Memory
from markova.learning.policy import LearnedPolicy
from markova.learning.replay import STEP, Replay
from markova.learning.robbins_monro import Estimates, StepSize
from markova.learning.waiting import Waiting
from markova.model import policy_probabilities
from markova.simulators.randomness import Generator, Lotteries, seed_word
from markova.simulators.sampling import Simulator
from markova.types import Floats

if TYPE_CHECKING:
    from markova.learning.task import Task

REPLAY_WARM_UP = 1000


class Kit:
    """One run's parts. Whatever changes in them is kept in `memory`."""

    def __init__(self, task: "Task", seed: int) -> None:
        self.task, self.options, self.model = task, task.options, task.model
        self.memory = Memory()
        self.clock = self.memory.zeros("clock", 1, CLOCK)
        self.random = Generator(self.memory.zeros("random", 1, np.uint64))
        self.random.word[:] = seed_word(seed)
        self.made: dict[str, Any] = {}  # the approximations, by name
        self._ring = {} if self.model is not None else self._make_ring()

    def _make_ring(self) -> dict[str, Any]:
        """Room for the states of the steps that are held. Each step makes at most two."""
        assert self.task.layout is not None
        size, dimensions = 1 << (2 * self.task.steps_held + 16).bit_length(), self.task.layout.dimensions
        made = self.memory.zeros("n_states", 1, np.int64)
        points = self.memory.zeros("points", size * dimensions, in_use=lambda: made.item() * dimensions)
        return {"points": points.reshape(size, dimensions), "wrap": size - 1, "made": made}

    def space(self, of_pairs: bool) -> Space:
        if (layout := self.task.layout) is not None:
            return (layout.pairs if of_pairs else layout.states)._replace(**self._ring)
        model = self.model
        assert model is not None
        listing = (
            (len(model.actions), model.first_pair, model.action)
            if of_pairs
            else (1, model.action[:0], model.action[:0])
        )
        return Space(np.empty((0, 0)), ALL, np.array([model.n_states]), *listing, False)

    def simulator(self) -> Simulator:
        return driving.simulator(self.task, self.space(True))

    def steered(self, learner: Any) -> Learner:
        """What the loop drives. In a simulator, a learner acts for itself."""
        return cast(Learner, learner)

    def starts(self, count: int) -> Floats:
        """About so many first states of a system."""
        return driving.Playground(self.task).starts(count)

    def state_values(self) -> Approximation:
        return self._approximation("v", False, self.options.step_size)

    def action_values(self, name: str = "q") -> Approximation:
        return self._approximation(name, True, self.options.step_size)

    def softmax_policy(self) -> SoftmaxPolicy:
        preferences = self._approximation("preferences", True, self.options.actor_step_size, are_values=False)
        if not isinstance(preferences, Table):
            return Softmax(preferences, self.scratch())
        assert self.model is not None
        probability = self.memory.zeros("probability", self.model.n_pairs)
        probability[:] = policy_probabilities(self.model, "uniform")
        return SoftmaxTable(preferences, probability)

    def _approximation(
        self, name: str, of_pairs: bool, step: StepSize | None, are_values: bool = True
    ) -> Approximation:
        task, given, space = self.task, self.options.approximation, self.space(of_pairs)
        step = step or StepSize(constant=1)  # least squares takes no steps
        made: Approximation
        if given is None:
            first = space.first_entry
            values, counts = (self.memory.zeros(f"{name}_{kind}", first[-1], kind) for kind in ("float64", "int64"))
            values[:] = task.initial_values.repeat(np.diff(first)) if are_values else 0
            made = Table(first, Estimates(values, counts, step.schedule()))
        elif isinstance(given, NeuralNetwork):
            made = network(
                space, given, task.value_unit if are_values else 1.0, self._pace(name, step), self.memory, name
            )
            made.initialise(task.initial_value * are_values, np.random.default_rng(self.random.halves()))
        else:
            assert not isinstance(given, Trees)
            basis, unit = encoder(given, space.points.shape[1]), 1.0
            if step.normalized and isinstance(given, Features):
                space = space._replace(points=task.conditioned(of_pairs).points)
            elif step.normalized:
                unit = 1 / largest_square(basis)
            made = linear(space, basis, self._pace(name, step, unit), self.memory, name, task.trace_decay > 0)
            if are_values and self.options.initial_values:
                by_state = isinstance(given, Features) or isinstance(self.options.initial_values, dict)
                start_from(made, task.initial_values if by_state else task.initial_value, space)
        self.made[name] = made
        return made

    def _pace(self, name: str, step: StepSize, unit: float = 1.0) -> Pace:
        final = None if step.decay_to is None else unit * step.decay_to / (step.constant or 1)
        return Pace(step.schedule(), self._ramp(unit, final), self.memory.zeros(f"{name}_steps", 1, np.int64))

    def _ramp(self, initial: float, final: float | None) -> Ramp:
        slope = 0.0 if final is None else (final - initial) / self.task.budget
        return Ramp(initial, *((slope, 0.0) if self.options.steps else (0.0, slope)), self.clock)

    def traces(self, of: Approximation) -> Traces:
        decay, kept = self.task.trace_decay, float(self.options.traces != "replacing")
        if isinstance(of, Table):
            n_marks = self.memory.zeros("n_marks", 1, np.int64)
            marks = self.memory.zeros("marks", len(of.estimates.values) if decay else 0, MARK, n_marks.item)
            return TableTraces(of, decay, kept, marks, n_marks)
        return linear_traces(of, decay, kept, self.memory) if decay and isinstance(of, Linear) else NoTraces(of)

    def replayed(self, rule: Learner) -> Learner:
        """The rule itself, unless it trains a network."""
        given = self.options.approximation
        if not isinstance(given, NeuralNetwork):
            return rule
        past = self.memory.zeros("past", self.task.steps_held, STEP, self.clock["steps"].item)
        return Replay(rule, past, given.replays, min(REPLAY_WARM_UP, self.task.budget // 10), self.clock, self.random)

    def episode(self, most_steps: int = NEVER) -> Episode:
        held = self.memory.zeros("held", 1, np.int64)
        return Episode(self.memory.zeros("episode", min(self.task.steps_held, most_steps), VISIT, held.item), held)

    def waiting(self) -> Waiting:
        watches = self.model is not None and self.options.discount == 1 and self.task.layout is None
        first_pair = self.space(True).first_pair
        return Waiting(first_pair, self.memory.zeros("has_acted", first_pair[-1] if watches else 0, bool))

    def scratch(self) -> Floats:
        """Room for one row. Nothing in it may be needed after the step that wrote it."""
        return Memory().zeros("scratch", self.task.most_actions)

    def fixed_policy(self) -> FixedPolicy:
        """The policy to act by, which is empty where the learner explores instead."""
        mask = 0 if self.model is None else ALL
        if self.task.behavior is None:
            return FixedPolicy(np.empty(0), Lotteries(*np.empty((2, 0), np.uint32)), mask, self.random)
        return FixedPolicy(self.task.behavior, self.task.behavior_lotteries, mask, self.random)

    def explorer(self) -> Explorer:
        kind, ramp = FIXED, self._ramp(0.0, None)
        if self.task.behavior is None and (given := self.options.exploration) is not None:
            kind = EPSILON_GREEDY if given.temperature is None else SOFTMAX
            ramp = self._ramp(given.temperature or given.epsilon or 0.0, given.decay_to)
        return Explorer(kind, ramp, self.fixed_policy(), self.scratch(), self.random)

    def valuers(self) -> list[Any]:
        """The approximations whose mean holds the values."""
        if "nodes" in self.memory.loose:
            return [forest(self.space(True), self.memory.loose["nodes"])]
        return [made for name, made in self.made.items() if name != "preferences"]

    def weights(self) -> Floats | None:
        """Of linear values, as rewards, for the features as they were given."""
        valuers = self.valuers()
        if not isinstance(valuers[0], Linear):
            return None
        blocks = np.mean([made.parameters() for made in valuers], axis=0).reshape(-1, valuers[0].basis.size)
        step = self.options.step_size
        if step is not None and step.normalized and isinstance(self.options.approximation, Features):
            blocks = self.task.conditioned("v" not in self.made).given_weights(blocks)
        weights: Floats = blocks.ravel()
        return weights

    def policy(self) -> LearnedPolicy:
        """The greedy policy over a system's points: by the mean of linear parts, or by the first of any others."""
        parts = [self.made["preferences"]] if "preferences" in self.made else self.valuers()
        layout, system = self.task.layout, self.task.system
        assert layout is not None
        assert system is not None
        first = parts[0]
        parameters = (
            np.mean([made.parameters() for made in parts], axis=0) if isinstance(first, Linear) else first.parameters()
        )
        actions = list(system.actions)
        return LearnedPolicy(layout.specification.model_dump(exclude_none=True), layout.dimensions, actions, parameters)
