"""Counts a log's outcomes, which gives the most likely model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from markova.model import Model
from markova.model.groups import owners
from markova.model.table import group_rows
from markova.types import Floats, Indices, Integers

if TYPE_CHECKING:
    from markova.learning.logs.log import Log


@dataclass(frozen=True)
class Tally:
    # Has the pairs that were tried and no others, so none can be picked. Its dead ends look terminal.
    model: Model
    pair: Indices  # of each step
    pair_count: Integers
    outcome_count: Integers

    @property
    def habits(self) -> Floats:
        """The logged policy: each pair's share of its state's steps."""
        return shares(self.pair_count, self.model.state)


def shares(weights: Floats | Integers, group: Indices) -> Floats:
    return weights / np.bincount(group, weights)[group]


def tally(log: "Log") -> Tally:
    n_states = len(log.states)
    by_pair, first_pair, action, first_step = group_rows(log.state, log.action, n_states, len(log.actions))
    pair = np.empty(log.n_steps, np.uint32)
    pair[by_pair] = owners(first_step)

    keys = (pair.astype(np.int64) * n_states + log.next_state) * 2 + log.terminated
    keys, outcome, count = np.unique(keys, return_inverse=True, return_counts=True)
    (owner, next_state), terminated = np.divmod(keys // 2, n_states), keys % 2 == 1
    reward = np.bincount(outcome, log.reward) / count
    variance = np.bincount(outcome, (log.reward - reward[outcome]) ** 2) / np.maximum(count - 1, 1)
    variance[np.bincount(outcome, log.reward != _samples(log.reward, outcome)[outcome]) == 0] = 0  # not rounding

    pair_count, starts = np.diff(first_step).astype(np.int64), log.starts
    probability = count / pair_count[owner]
    model = Model(
        states=log.states,
        actions=log.actions,
        first_pair=first_pair,
        action=action,
        mean_reward=np.bincount(owner, probability * reward).astype(float),
        first_outcome=owner.searchsorted(np.arange(len(action) + 1)).astype(np.uint32),
        next_state=next_state.astype(np.uint32),
        probability=probability,
        reward=reward,
        noise_std=np.sqrt(variance),
        terminated=terminated if terminated.any() else None,
        start=np.bincount(starts, minlength=n_states) / len(starts),
        minimise=log.minimise,
        reward_slack=0.0,
    )
    return Tally(model, pair, pair_count, count)


def _samples(amounts: Floats, group: Integers) -> Floats:
    """One amount of each group."""
    samples = np.empty(group.max() + 1)
    samples[group] = amounts
    return samples
