"""A request, checked against its model and with its defaults filled in. The runs of a request share it."""

import math
import secrets
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.learning.approximations.building import Conditioned, conditioned
from markova.learning.approximations.defaults import approximate_defaults
from markova.learning.approximations.layout import BATCH_NUMBERS, Layout, lay_out
from markova.learning.approximations.options import NeuralNetwork, Trees
from markova.learning.approximations.table import FADED
from markova.learning.episodes import MOST_STEPS_HELD
from markova.learning.loop import NEVER, Limits
from markova.learning.methods import METHODS
from markova.learning.methods.batch import UNIFORM
from markova.learning.options import LearnOptions
from markova.model import Model, policy_probabilities, state_values
from markova.simulators import Environment, System
from markova.simulators.environment import EPISODE_STEPS
from markova.simulators.gaps import followable
from markova.simulators.randomness import Lotteries, lotteries
from markova.simulators.sampling import restart_probabilities
from markova.types import Floats

TEST_EPISODES = 100
TRACE_ROWS = 100
# What a step costs in Python, in numbers touched
INTERPRETED_STEP = 20_000


class Task:
    def __init__(self, problem: Model | System, given: LearnOptions) -> None:
        self.problem, self.method = problem, METHODS[given.method]
        self.system = problem if isinstance(problem, System) else None
        # The states and their actions, where they can be listed
        self.model = model = problem.outline if isinstance(problem, System) else problem
        self.compiled = self.system is None or self.system.compiled
        self.graded = self.system is None  # whether the model is the truth
        self.terminal = np.empty(0, bool) if model is None else model.terminal
        self.layout = self._lay_out(given)
        self.options = options = self._with_defaults(given)
        self.most_actions = len(problem.actions) if model is None else int(np.diff(model.first_pair).max())

        # The probability of each pair under the policy to evaluate, and under the fixed policy to act by
        self.policy = self.behavior = self._probabilities("policy")
        if options.behavior_policy is not None:
            self.behavior = self._probabilities("behavior_policy")
        elif options.exploration is not None:
            self.behavior = self._uniform() if self.method.batch and options.exploration == UNIFORM else None

        initial = options.initial_values or 0.0
        if isinstance(initial, dict) and (model is None or isinstance(options.approximation, NeuralNetwork | Trees)):
            raise InvalidInput(Fault(("initial_values",), "Give a single number here: states cannot start apart."))
        self.initial_value = 0.0 if isinstance(initial, dict) else float(problem.signed(np.array(initial)))
        self.initial_values = (
            np.array([initial]) if model is None else state_values(model, initial, ("initial_values",))
        )
        self.restarts = np.empty(0) if model is None else restart_probabilities(model)

        self.budget = options.steps or options.episodes or 0
        self.limits = Limits(options.discount, options.max_episode_steps or NEVER, options.steps or NEVER)
        self.longest_episode = min(self.limits.episode_steps, self.limits.total_steps)
        self.most_steps = options.steps or self.budget * (options.max_episode_steps or 10**9)
        self.trace_decay = options.discount * (options.lambda_ or 0.0)

        rows = min(TRACE_ROWS, self.budget)
        self.milestones = [self.budget * row // rows for row in range(1, rows + 1)]

    def _lay_out(self, given: LearnOptions) -> Layout | None:
        if given.approximation is not None:
            return lay_out(self.problem, given.approximation, self.method.ranks_actions, self.method.batch)
        if self.system is not None and self.model is None:
            detail = f"The states of {self.system.name} do not fit a table. Give an approximation, such as "
            raise InvalidInput(Fault(("approximation",), detail + '{"kind": "tiles"} or {"kind": "network"}.'))
        return None

    def _with_defaults(self, given: LearnOptions) -> LearnOptions:
        problem, method, layout = self.problem, self.method, self.layout
        time_limit = problem.time_limit if isinstance(problem, Environment | System) else None
        defaults = {
            "max_episode_steps": time_limit or EPISODE_STEPS,
            "initial_values": 0.0,
            "seed": secrets.randbits(32),
            **({"lambda": 0.0} if "lambda_" in method.takes else {}),
            **({"traces": "accumulating"} if given.lambda_ else {}),
            **({"test_episodes": TEST_EPISODES} if self.system is not None and not method.evaluates else {}),
            **method.defaults(given, problem),
            **(approximate_defaults(given, method, layout, self.model is not None) if layout else {}),
        }
        if given.behavior_policy is not None:
            defaults.pop("exploration", None)
        filled = {"approximation": layout.specification} if layout else {}
        return LearnOptions.model_validate(defaults | given.as_config() | filled)

    def _probabilities(self, field: str) -> Floats | None:
        policy = getattr(self.options, field)
        if policy is None or policy == "uniform":
            return None if policy is None else self._uniform()
        if self.model is None:
            raise InvalidInput(Fault((field,), "These states are not listed, so the only policy to give is 'uniform'."))
        if self.system is not None:  # its outline does not say where a policy leads
            return policy_probabilities(self.model, policy, (field,))
        explored = field == "policy" and (self.options.behavior_policy or self.options.exploration) is not None
        return followable(self.model, policy, (field,), explored=explored)

    def _uniform(self) -> Floats:
        """Where the states are not listed, one stands for them all."""
        if self.model is None:
            return np.full(self.most_actions, 1 / self.most_actions)
        return policy_probabilities(self.model, "uniform")

    @property
    def config(self) -> dict[str, Any]:
        return self.options.as_config()

    @cached_property
    def behavior_lotteries(self) -> Lotteries:
        assert self.behavior is not None
        first = np.array([0, self.most_actions], np.uint32) if self.model is None else self.model.first_pair
        return lotteries(first, self.behavior)

    @cached_property
    def conditioned(self) -> Callable[[bool], Conditioned]:
        """The caller's vectors, of pairs or of states, as a normalized step size sees them."""
        layout = self.layout
        assert layout is not None
        return cache(lambda of_pairs: conditioned((layout.pairs if of_pairs else layout.states).points))

    @cached_property
    def steps_held(self) -> int:
        """The most steps that the method remembers."""
        given = self.options.approximation
        if self.method.batch and isinstance(self.problem, Model):
            return min(self.most_steps, len(self.problem.next_state))
        if self.method.batch:
            each = 0 if self.layout is None or isinstance(given, NeuralNetwork) else self.layout.cost
            dimensions = 0 if self.layout is None else self.layout.dimensions
            return min(self.most_steps, BATCH_NUMBERS // (each + 2 * (self.most_actions + dimensions) + 8))
        if self.method.replays and isinstance(given, NeuralNetwork):
            return min(self.most_steps, given.replay_size)
        # One to spare, so that an episode of the full length never counts as an overflow
        return min(self.longest_episode + 1, MOST_STEPS_HELD) if self.method.holds_episodes else 0

    @cached_property
    def reward_size(self) -> float:
        if isinstance(model := self.problem, System):
            return model.reward_size
        amounts = model.mean_reward if model.reward is None else model.reward
        noise = 0.0 if model.noise_std is None else float(model.noise_std.max())
        return max(float(amounts.max()), -float(amounts.min())) + 10 * noise

    @cached_property
    def largest_value(self) -> float:
        """No value that the run could rightly reach is larger than about this."""
        # An interpreted system's rare rewards may not have shown when their size was surveyed.
        reward = self.reward_size * (1 if self.compiled else 1e4)
        return float(abs(self.initial_values).max()) + reward / max(1 - self.options.discount, 1 / self.most_steps)

    @cached_property
    def value_unit(self) -> float:
        """Between the size of a reward and that of a value, so that a network's outputs suit rewards in any unit."""
        return (self.reward_size or 1.0) / math.sqrt(max(1 - self.options.discount, 0.01))

    @cached_property
    def value_cost(self) -> float:
        """About how many numbers it takes to rank a state's actions, and to take a step."""
        each = 2 if self.layout is None else self.layout.cost
        shared = isinstance(self.options.approximation, NeuralNetwork)
        return (
            10
            + each * (2 if shared else self.most_actions + 2 * (self.layout is not None))
            + INTERPRETED_STEP * (not self.compiled)
        )

    @cached_property
    def step_cost(self) -> float:
        """About how many numbers a step touches, at worst."""
        if isinstance(given := self.options.approximation, NeuralNetwork) and self.layout is not None:
            return self.value_cost + 5 * self.layout.cost * (
                given.replays if self.method.replays else self.most_actions
            )
        if self.layout is not None or self.model is None:
            return 2 * self.value_cost
        remembered = math.log(FADED) / math.log(self.trace_decay) if 0 < self.trace_decay < 1 else NEVER
        traced = min(remembered, self.longest_episode, self.model.n_pairs) if self.trace_decay else 0
        return self.value_cost + traced
