"""An experiment's configuration."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.learning.interfaces.options import LearnerOptions, MethodTraits
from markova.learning.interfaces.source import Source, StepDiscounts
from markova.learning.interfaces.space import Space
from markova.learning.loop.exploration import UNIFORM
from markova.learning.loop.interaction import StepLimits
from markova.model import Model, state_values
from markova.simulators import System
from markova.simulators.chains import PolicyChain
from markova.simulators.sampling import NEVER

Shared = TypeVar("Shared")

# What a step of the simulator costs, in numbers touched
COMPILED_STEP, INTERPRETED_STEP = 10, 20_000
# Of the trace
ROWS = 100
# The numbers that a batch method may hold for its samples, and the steps of an episode that any other may
BATCH_NUMBERS, MOST_STEPS_HELD = 2**27, 2**20


@dataclass(frozen=True)
class Layout:
    """The states and pairs that an approximation is to cover."""

    pairs: Space  # without points where the states are not listed
    states: Space  # the same, with a single action

    @property
    def dimensions(self) -> int:
        return int(self.pairs.points.shape[1])

    def space(self, of_pairs: bool) -> Space:
        return self.pairs if of_pairs else self.states


class Workload(NamedTuple):
    """The numbers that an approximation holds or touches, which size a run's chunks, memory and default passes."""

    weights: int
    value: int  # behind one
    row: int  # behind those of a state's actions
    step: int  # of learning
    sample: int = 0  # held for each step of a batch, besides the step itself
    replayed: int = 0  # the steps that are kept to learn from again


class Config:
    """The options with their defaults filled in, and what follows from them. The runs of an experiment share it."""

    def __init__(self, source: Source, method: MethodTraits, options: LearnerOptions, layout: Layout, costs: Workload):
        self.source, self.model, self.method = source, source.model, method
        self.options, self.layout, self.costs = options, layout, costs
        self.discounts = source.step_discounts or StepDiscounts(*[options.discount] * 3)

        # The probability of each pair under the policy to evaluate, and under the fixed policy to act by
        self.policy = self.behavior = source.probabilities(options, "policy")
        if options.behavior_policy is not None:
            self.behavior = source.probabilities(options, "behavior_policy")
        elif options.exploration is not None:
            self.behavior = source.uniform if self.method.batch and options.exploration == UNIFORM else None

        # As rewards: one for all states, or 0 if they start apart, and each listed state's
        initial, model = options.initial_values or 0.0, self.model
        if isinstance(initial, dict) and (model is None or not options.is_linear):
            raise InvalidInput(Fault(("initial_values",), "Give a single number here: states cannot start apart."))
        self.initial_value = 0.0 if isinstance(initial, dict) else float(source.problem.signed(np.array(initial)))
        self.initial_values = (
            np.array([initial]) if model is None else state_values(model, initial, ("initial_values",))
        )

        self.budget = options.steps or options.episodes or 0
        self.n_rows = min(ROWS, self.budget)
        self.limits = StepLimits(options.discount, options.max_episode_steps or NEVER, options.steps or NEVER)
        self.longest_episode = min(self.limits.episode_steps, self.limits.total_steps)
        self.most_steps = options.steps or self.budget * (options.max_episode_steps or 10**9)

        simulating = COMPILED_STEP if source.compiled else INTERPRETED_STEP
        simulating += source.problem.step_work // 2 if isinstance(source.problem, System) else 0
        self.acting_cost, self.step_cost = simulating + self.costs.row, simulating + self.costs.step
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, make: Callable[[], Shared]) -> Shared:
        """`make()`, worked out once for all the runs."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(Shared, self._shared[key])

    @cached_property
    def chain(self) -> PolicyChain | None:
        """The behaviour policy's chain, if the model is known. A learner that explores may take any action."""
        if (model := self.source.true_model) is None:
            return None
        return PolicyChain(model, np.ones(model.n_pairs) if self.behavior is None else self.behavior)

    @cached_property
    def steps_held(self) -> int:
        """The most steps that the method remembers."""
        if self.method.batch and isinstance(finite := self.source.true_model or self.source.problem, Model):
            return min(self.most_steps, finite.n_outcomes)  # since those that recur are merged
        if self.method.batch:
            each = self.costs.sample + 2 * (self.source.most_actions + self.layout.dimensions) + 8
            return min(self.most_steps, BATCH_NUMBERS // each)
        if self.method.holds_episodes:
            # One to spare, so that an episode of the full length never counts as an overflow
            return min(self.longest_episode + 1, MOST_STEPS_HELD)
        return min(self.most_steps, self.costs.replayed)

    @cached_property
    def largest_value(self) -> float:
        """A rough bound on the size of any value that the run could rightly reach."""
        # Without centering, a value gathers at most one reward a step.
        share = max(1 - self.discounts.most, 0 if self.options.centering_step_size else 1 / self.most_steps)
        return float(abs(self.initial_values).max()) + self.source.largest_reward / share
