"""A request, checked against its model and with its defaults filled in. The runs of a request share it."""

import math
import secrets
from functools import cached_property

import numpy as np

from markova.learning.approximations.table import FADED
from markova.learning.episodes import MOST_STEPS_HELD
from markova.learning.loop import NEVER, Limits
from markova.learning.methods import METHODS
from markova.learning.options import LearnOptions
from markova.model import Model, policy_probabilities, state_values
from markova.simulators import Environment
from markova.simulators.randomness import Lotteries, lotteries
from markova.simulators.sampling import restart_probabilities
from markova.types import Indices

EPISODE_STEPS = 1000
TRACE_ROWS = 100


class Task:
    def __init__(self, model: Model, given: LearnOptions) -> None:
        self.model = model
        self.method = METHODS[given.method]
        self.options = options = _with_defaults(model, given)
        self.restarts = restart_probabilities(model)
        self.initial_values = state_values(model, options.initial_values or 0.0, ("initial_values",))
        # The probability of each pair under the policy to evaluate, and under the fixed policy to act by
        self.policy = self.behavior = None if options.policy is None else policy_probabilities(model, options.policy)
        if options.behavior_policy is not None:
            self.behavior = policy_probabilities(model, options.behavior_policy, ("behavior_policy",))

        self.budget = options.steps or options.episodes or 0
        self.limits = Limits(options.discount, options.max_episode_steps or NEVER, options.steps or NEVER)
        self.longest_episode = min(self.limits.episode_steps, self.limits.total_steps)
        # One to spare, so that an episode of the full length never counts as an overflow
        self.steps_held = min(self.longest_episode + 1, MOST_STEPS_HELD) if self.method.holds_episodes else 0
        self.trace_decay = options.discount * (options.lambda_ or 0.0)
        self.most_actions = int(np.diff(model.first_pair).max())

        rows = min(TRACE_ROWS, self.budget)
        self.milestones = [self.budget * row // rows for row in range(1, rows + 1)]

    @cached_property
    def behavior_lotteries(self) -> Lotteries:
        assert self.behavior is not None
        return lotteries(self.model.first_pair, self.behavior)

    @cached_property
    def one_entry_each(self) -> Indices:
        return np.arange(self.model.n_states + 1, dtype=np.uint32)

    @cached_property
    def largest_value(self) -> float:
        """No value that the run could rightly reach is larger than about this."""
        model, options = self.model, self.options
        amounts = model.mean_reward if model.reward is None else model.reward
        noise = 0.0 if model.noise_std is None else float(model.noise_std.max())
        reward = max(float(amounts.max()), -float(amounts.min())) + 10 * noise
        steps = options.steps or self.budget * (options.max_episode_steps or 10**9)
        return float(abs(self.initial_values).max()) + reward / max(1 - options.discount, 1 / steps)

    @cached_property
    def step_cost(self) -> float:
        """About how many numbers a step touches, at worst."""
        remembered = math.log(FADED) / math.log(self.trace_decay) if 0 < self.trace_decay < 1 else NEVER
        traced = min(remembered, self.longest_episode, self.model.n_pairs) if self.trace_decay else 0
        return 10 + 2 * self.most_actions + traced


def _with_defaults(model: Model, given: LearnOptions) -> LearnOptions:
    method = METHODS[given.method]
    defaults = {
        "max_episode_steps": (model.time_limit if isinstance(model, Environment) else None) or EPISODE_STEPS,
        "initial_values": 0.0,
        "seed": secrets.randbits(32),
        **({"lambda": 0.0} if "lambda_" in method.takes else {}),
        **({"traces": "accumulating"} if given.lambda_ else {}),
        **method.defaults(given, model),
    }
    if given.behavior_policy is not None:
        defaults.pop("exploration", None)
    return LearnOptions.model_validate(defaults | given.as_config())
