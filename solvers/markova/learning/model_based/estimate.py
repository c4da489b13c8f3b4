"""The model that a log suggests, and others that it might as well have."""

from dataclasses import replace

import numpy as np

from markova.learning.logs.log import Log, shares
from markova.model import Model
from markova.model.groups import offsets, owners
from markova.model.mdp import ImpossibleOutcomes
from markova.types import Floats, Labels

UNKNOWN = "unknown"


def probabilities_of(model: Model, policy: Labels | None) -> Floats:
    """Each pair's probability under a result's policy."""
    assert policy is not None
    chances: Floats = (model.actions[model.action] == policy[model.state]).astype(float)
    return chances


class EstimatedModel:
    """The maximum-likelihood model. A dead end gets one action, which pays the worst reward again and again."""

    def __init__(self, log: Log, discount: float) -> None:
        seen = log.counts.model
        dead_ends = log.dead_end.nonzero()[0]
        self._new_pairs = seen.first_pair[dead_ends].astype(np.int64)
        new_outcomes = seen.first_outcome[self._new_pairs].astype(np.int64)
        self.is_logged = np.insert(np.ones(seen.n_pairs, bool), self._new_pairs, False)
        self._counts = np.insert(log.counts.outcome_count, new_outcomes, 1).astype(float)

        # Undiscounted, a loop would make every state that can reach it infinitely bad, so it all comes at once.
        worst, self._best = (value * (1 - discount if discount < 1 else 1) for value in log.extreme_values(discount))
        ends = np.zeros(seen.n_outcomes, bool) if seen.terminated is None else seen.terminated
        terminated = np.insert(ends, new_outcomes, discount == 1)
        assert seen.reward is not None
        assert seen.noise_std is not None
        self._reward, noise = np.insert(seen.reward, new_outcomes, worst), np.insert(seen.noise_std, new_outcomes, 0)
        self._noise, label = noise, UNKNOWN
        while label in log.actions.tolist():
            label += "?"
        self.model = replace(
            seen,
            actions=np.array([*log.actions.tolist(), label], object) if len(dead_ends) else log.actions,
            first_pair=offsets(np.diff(seen.first_pair) + log.dead_end),
            action=np.insert(seen.action, self._new_pairs, len(log.actions)),
            mean_reward=np.insert(seen.mean_reward, self._new_pairs, worst),
            first_outcome=offsets(np.insert(np.diff(seen.first_outcome), self._new_pairs, 1)),
            next_state=np.insert(seen.next_state, new_outcomes, dead_ends),
            probability=np.insert(seen.probability, new_outcomes, 1),
            reward=self._reward,
            noise_std=noise if noise.any() else None,
            terminated=terminated if terminated.any() else None,
        )
        self.pair = owners(self.model.first_outcome)  # of each outcome
        self.logged_policy = self.widened(log.counts.logged_policy)

    def widened(self, chances: Floats) -> Floats:
        """A policy over the logged pairs, as one over the model's."""
        return np.insert(chances, self._new_pairs, 1)

    def with_counts(self, log: Log, values: Floats, discount: float) -> Model:
        """The model for `uncertainty`. Each logged pair gains a row of count 0, for its action's worst step.

        Steps are ranked by r + γv with these values, so that a rare mishap is feared wherever it was not yet seen.
        """
        target = log.reward + discount * np.where(log.terminated, 0, values[log.next_state])
        least, step = np.full(len(log.actions), np.inf), np.zeros(len(log.actions), np.int64)
        np.fmin.at(least, log.action, target)
        (candidates,) = (~(target > least[log.action])).nonzero()
        step[log.action[candidates]] = candidates
        pairs = self.is_logged.nonzero()[0].astype(np.uint32)
        worst = step[self.model.action[pairs]]
        outcomes = log.next_state[worst], log.reward[worst], log.terminated[worst], np.zeros(len(pairs))
        return replace(self.model, count=self._counts, impossible=ImpossibleOutcomes(pairs, *outcomes, {}))

    def optimistic(self) -> Model:
        """The model with the best reward in the dead ends."""
        return replace(
            self.model, mean_reward=np.where(self.is_logged, self.model.mean_reward, self._best), reward=None
        )

    def resampled(self, random: np.random.Generator) -> tuple[Model, Floats]:
        """The model and the logged policy after a Bayesian bootstrap of the steps (Rubin 1981).

        Each step gets an exponential weight, so an outcome's is a gamma variate, and its mean reward moves by about
        its standard error. That takes one draw for each outcome, however long the log.
        """
        weights = random.standard_gamma(self._counts)
        probability, reward = shares(weights, self.pair), self._reward
        if self.model.noise_std is not None:
            reward = reward + self._noise / np.sqrt(self._counts) * random.standard_normal(len(reward))
        mean_reward = np.bincount(self.pair, probability * reward).astype(float)
        model = replace(self.model, probability=probability, mean_reward=mean_reward, reward=None)
        return model, shares(np.bincount(self.pair, weights), self.model.state)
