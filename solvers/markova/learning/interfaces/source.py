"""What a run needs to know of where its steps come from."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from markova.declared import table_rule
from markova.errors import Fault, InvalidInput
from markova.learning.interfaces.options import LearnerOptions, MethodTraits
from markova.learning.loop.exploration import FixedPolicy
from markova.learning.loop.interaction import Clock, Learner
from markova.learning.loop.memory import Memory
from markova.model import Model, Spaces
from markova.planning.operators.dynamics import dynamics_of, under_policy
from markova.planning.partial_policies import refuse_reached
from markova.policies import AnyPolicy, policy_probabilities, read_policies
from markova.simulators import Environment, System
from markova.simulators.environment import default_episode_steps
from markova.simulators.sampling import Simulator, restart_probabilities
from markova.simulators.system import StateBuffer, listed_model
from markova.types import Flags, Floats, Integers


class StepDiscounts(NamedTuple):
    least: float
    usual: float
    most: float


class Source(ABC):
    step_discounts: StepDiscounts | None = None  # in a timed model, whose simulator is `MeanTimes`
    true_model: Model | None = None  # by which the planner can grade what is learned
    system: System | None = None  # in which it can be tested instead
    spaces: Spaces | None = None  # where results are columns
    compiled = True
    knows_probabilities = True  # of the actions that are taken
    varies_actions = False  # between states that are not listed
    longer_run = "Try a larger budget"

    def __init__(self, problem: Model | System) -> None:
        self.problem = problem
        self.model = listed_model(problem)
        self.terminal: Flags = np.empty(0, bool) if self.model is None else self.model.terminal

    @property
    def is_finite(self) -> bool:
        """Whether its outcomes are those of a finite model."""
        return isinstance(self.problem, Model)

    @cached_property
    def most_actions(self) -> int:
        return len(self.problem.actions) if self.model is None else int(np.diff(self.model.first_pair).max())

    @property
    def can_end(self) -> bool:
        problem = self.problem
        return isinstance(problem, System) or bool(problem.terminal.any()) or problem.terminated is not None

    @property
    def is_continuing(self) -> bool:
        """Whether it is known to be a finite model in which no episode ends."""
        return self.true_model is not None and not self.can_end

    @property
    @abstractmethod
    def reward_size(self) -> float:
        """The size of the largest reward, roughly."""

    @property
    def largest_reward(self) -> float:
        """A rough bound. An interpreted system's rare rewards may not have shown when their size was surveyed."""
        return self.reward_size * (1 if self.compiled else 1e4)

    def worst(self, discount: float) -> float | None:
        """The value assumed of a state that is never acted in, if that is known before the first step."""
        return None

    @cached_property
    def start(self) -> tuple[Integers, Floats]:
        """The listed states that count in the start value, and their weights."""
        assert self.model is not None
        weights = restart_probabilities(self.model) if self.model.start is None else self.model.start
        return weights.nonzero()[0], weights[weights > 0]

    @property
    def bounds(self) -> tuple[list[float], list[float]]:
        """The usual range of each number of a state that is not listed."""
        assert isinstance(self.problem, System)
        return list(self.problem.low), list(self.problem.high)

    def coordinates(self) -> Floats | None:
        """A point for each listed state, if its label is or stands for one."""
        problem = self.problem
        if isinstance(problem, System):
            shape = np.subtract(problem.high, problem.low).astype(int) + 1
            return np.add(np.indices(tuple(shape)).reshape(len(shape), -1).T, problem.low, order="C")
        if isinstance(problem, Environment) and problem.grid is not None:
            return np.column_stack(np.divmod(problem.states, problem.grid.shape[1])).astype(float)
        return None if problem.states.dtype == object else problem.states.astype(float).reshape(-1, 1)

    def relevant(self, vectors: dict[Any, Any]) -> dict[Any, Any]:
        """The caller's vectors that must belong to listed states."""
        return vectors

    @cached_property
    def uniform(self) -> Floats:
        """Each pair's probability under the uniform policy. Where the states are not listed, one stands for all."""
        if self.model is None:
            return np.full(len(self.problem.actions), 1 / len(self.problem.actions))
        return policy_probabilities(self.model, "uniform")

    def probabilities(self, options: LearnerOptions, field: str) -> Floats | None:
        """The probability of each pair under the policy in this field."""
        has_rule = field == "policy" and options.policy_rule is not None
        policy = self._by_rule(options.policy_rule or {}) if has_rule else getattr(options, field)
        if policy is None or policy == "uniform":
            return None if policy is None else self.uniform
        if self.model is None:
            raise InvalidInput(Fault((field,), "These states are not listed, so the only policy to give is 'uniform'."))
        return self._listed_probabilities(self.model, policy, field, options)

    def _by_rule(self, rule: dict[str, Any]) -> AnyPolicy:
        if self.model is None:
            raise InvalidInput(Fault(("policy_rule",), "A rule needs a declared model, or states that are listed."))
        return partial(table_rule, rule=rule)

    def _listed_probabilities(self, model: Model, policy: AnyPolicy, field: str, options: LearnerOptions) -> Floats:
        """Each pair's probability. Where no episode of a known model goes, the policy may be null."""
        choices = read_policies(model, {(field,): policy}, allow_partial=self.true_model is not None)
        chances = choices.probabilities(model)
        if (gaps := choices.undecided(model)).any():
            explores = field == "policy" and (options.behavior_policy or options.exploration) is not None
            moves = model.derived(dynamics_of) if explores else under_policy(model, choices)
            refuse_reached(model, moves, gaps, (field,))
            chances[model.first_pair[:-1][gaps]] = 1
        return chances

    def defaults(self, method: MethodTraits) -> dict[str, Any]:
        return {"max_episode_steps": default_episode_steps(self.problem)}

    def buffer(self, memory: Memory, steps: int) -> StateBuffer:
        """The buffer in which one run keeps the states that are not listed."""
        raise NotImplementedError

    def first_states(self, count: int) -> Floats:
        """About `count` initial states, where the states are not listed."""
        raise NotImplementedError

    def allowed(self, points: Floats) -> Flags:
        """For each of these states, which are not listed, whether it has each action."""
        return np.ones((len(points), self.most_actions), bool)

    def explaining(self) -> AbstractContextManager[None]:
        return self.problem.explaining() if isinstance(self.problem, System) else nullcontext()

    @abstractmethod
    def simulator(self, buffer: StateBuffer | None, clock: Clock, behavior: FixedPolicy) -> Simulator: ...

    def playing(self, buffer: StateBuffer) -> Simulator:
        """The simulator in which a policy is tested."""
        assert self.system is not None
        return self.system.simulator(buffer)

    def acting(self, learner: Learner, simulator: Any) -> Learner:
        """The learner that the loop drives. In a simulator, a learner acts for itself."""
        return learner

    def next_actions(self, behavior: FixedPolicy, clock: Clock) -> Any:
        """A part like `behavior`, which says what is done after a step."""
        return behavior
