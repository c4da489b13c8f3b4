"""Grades what was learned against the planner. What is cheap enough to grade is decided by size, never by the clock."""

import math
from functools import cached_property, lru_cache

import numpy as np

from markova.compiled import kernel
from markova.errors import InvalidInput
from markova.learning.evaluation.readout import Readout
from markova.learning.interfaces.config import Config
from markova.model import Model
from markova.planning import PlanOptions, SolveOptions, evaluate_probabilities, plan
from markova.planning.occupancy import occupancy
from markova.planning.operators.dynamics import under_policy
from markova.planning.reductions.time import Discounting, mean_rewards
from markova.policies import Choices
from markova.simulators.chains import PolicyChain
from markova.simulators.sampling import endings
from markova.types import Flags, Floats, Integers

# Limits on the outcomes of the model, added up over the runs. The planner is slower without a discount.
GRADED_OUTCOMES, GRADED_UNDISCOUNTED_OUTCOMES = 20_000_000, 2_000_000
PLANNER_ITERATIONS = 10_000
# Outcomes that may be read to find a policy's state distribution
OCCUPANCY_WORK = 300_000_000


class Grader:
    """Compares a run's values and policy with the planner's. A grade is NaN where there is nothing to grade."""

    def __init__(self, config: Config) -> None:
        self._config = config
        # The greedy policy seldom changes late in a run, and on a small model runs often agree.
        kept = 2 if config.model is None or config.model.n_states > 1000 else 256
        self._values_of = lru_cache(kept)(self._values_of_pairs)

    @property
    def _model(self) -> Model:
        assert self._config.source.true_model is not None
        return self._config.source.true_model

    @cached_property
    def _mean_rewards(self) -> Floats:
        return mean_rewards(self._model, self._config.options.discount)

    @cached_property
    def true_values(self) -> Floats | None:
        """The values that the learner is after, if the planner can give them."""
        if self._config.source.true_model is None:
            return None
        config, model = self._config, self._model
        most = GRADED_OUTCOMES if config.options.discount < 1 else GRADED_UNDISCOUNTED_OUTCOMES
        if model.n_outcomes * config.options.runs > most:
            return None
        if config.policy is None and (config.behavior is None or not config.method.on_policy):
            return self._optimum
        if (values := self._followed) is None or not config.method.ranks_actions:
            return values
        # The result's values are each state's best Q, so those of the policy are what they approach.
        kept = Discounting.of(model, config.options.discount).kept if model.is_timed else config.options.discount
        with np.errstate(invalid="ignore"):
            future = kept * model.probability * np.where(endings(model), 0, values[model.next_state])
            q_values = self._mean_rewards + np.add.reduceat(future, model.first_outcome[:-1])
        best = np.zeros(model.n_states)
        best[~model.terminal] = np.fmax.reduceat(q_values, model.first_pair[:-1][~model.terminal])
        return best

    def errors(self, readout: Readout) -> tuple[float, float]:
        """The largest error of a value and, of an evaluation, the mean squared one."""
        assert self.true_values is not None
        return _errors(readout.values, self.true_values, self._model.terminal, self._occupancy)

    def policy_loss(self, readout: Readout) -> float:
        values, graded = self._policy_values(readout), ~(np.isnan(readout.values) | self._model.terminal)
        if values is None or self._optimum is None or not graded.any():
            return np.nan
        loss = np.subtract(self._optimum, values, out=np.zeros_like(values), where=values < self._optimum)
        return float(loss[graded].max())

    def start_values(self, readout: Readout) -> dict[str, float]:
        """The true start values of the learned policy and of the optimal one, in the caller's amounts."""
        achieved = self._from_start(self._policy_values(readout))
        return {"start_value": achieved, "optimal_start_value": self._from_start(self._optimum)}

    @property
    def true_start_value(self) -> float:
        """The start value that the learner should reach, in the caller's amounts."""
        return self._from_start(self.true_values)

    @property
    def resolution(self) -> float:
        """The least difference of values that cannot be the planner's own error."""
        return 1e-5 * float(abs(self._mean_rewards).max())

    def _from_start(self, values: Floats | None) -> float:
        starts, weights = self._config.source.start
        with np.errstate(invalid="ignore"):
            return np.nan if values is None else float(weights.dot(self._model.signed(values[starts])))

    def _policy_values(self, readout: Readout) -> Floats | None:
        return self._followed if readout.pairs is None else self._values_of(readout.pairs.tobytes())

    @cached_property
    def _followed(self) -> Floats | None:
        """The values of the policy to evaluate, or else of the one to act by."""
        policy = self._config.behavior if self._config.policy is None else self._config.policy
        return None if policy is None else self._plan(policy)

    def _values_of_pairs(self, packed: bytes) -> Floats | None:
        pairs: Integers = np.frombuffer(packed, np.int64)
        policy = np.where(pairs[self._model.state] < 0, self._config.source.uniform, 0.0)
        policy[pairs[pairs >= 0]] = 1
        return self._plan(policy)

    @cached_property
    def _optimum(self) -> Floats | None:
        return self._plan(None)

    def _plan(self, policy: Floats | None) -> Floats | None:
        """The policy's values, or the optimal ones, or None if the planner cannot give them."""
        # The planner's default tolerance would swamp a model of tiny rewards.
        model, discount, unit = self._model, self._config.options.discount, float(abs(self._mean_rewards).max())
        tolerance = 1e-6 * unit if 1e-300 < unit < 1 else None
        given = {"discount": discount, "tolerance": tolerance, "max_iterations": PLANNER_ITERATIONS}
        try:
            if policy is None:
                solution = plan(model, SolveOptions.model_validate(given))
            else:
                solution = evaluate_probabilities(model, policy, PlanOptions.model_validate(given))
        except InvalidInput:
            return None
        return None if solution.status == "budget_reached" else model.signed(solution.values)

    @cached_property
    def _occupancy(self) -> Floats:
        if self._config.policy is None:
            return np.zeros(self._model.n_states)
        if self._config.options.max_episode_steps is None:
            followed = under_policy(self._model, Choices.of(self._model, self._config.policy))
            return occupancy(self._model, followed, followed.first_choice, lambda: False)[0]
        steps = min(self._config.limits.episode_steps, OCCUPANCY_WORK // (self._model.n_outcomes + 100))
        return PolicyChain(self._model, self._config.policy).occupancy(steps)


@kernel()
def _errors(values: Floats, true_values: Floats, terminal: Flags, shares: Floats) -> tuple[float, float]:
    """The largest and the weighted mean squared error, over the states that have a value and are not terminal."""
    largest, squares, total = -1.0, 0.0, 0.0
    for state in range(len(values)):
        if not (terminal[state] or math.isnan(values[state])):
            error = abs(values[state] - true_values[state])
            largest = max(largest, error)
            if shares[state] > 0:
                squares, total = squares + shares[state] * error * error, total + shares[state]
    return largest if largest >= 0 else math.nan, squares / total if total else math.nan
