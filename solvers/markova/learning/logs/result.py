"""What learning from a log adds to a learner's result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from markova.learning.logs.log import Log, LogSummary
from markova.learning.result import LearnResult
from markova.model import Model
from markova.types import Floats, Integers, Labels

LISTED_PAIRS = 10_000


@dataclass
class Pairs:
    state: Labels
    action: Labels
    count: Integers | None = None


@dataclass
class Coverage:
    counts: Pairs  # the steps of each pair that was tried
    untried_states: Labels  # seen, and not terminal, but never acted in
    untried_pairs: Pairs  # the first `LISTED_PAIRS`, of every action in every state that is not terminal
    untried_pair_count: int


@dataclass
class Interval:
    estimate: float
    lower: float
    upper: float


@dataclass
class Intervals:
    """For the true values of the result's policy."""

    confidence: float
    resamples: int
    lower: Floats
    upper: Floats
    start_value: Interval
    logged_start_value: Interval  # of the policy that produced the log
    gain: Interval  # by how much the first is better, so with costs the saving


@dataclass(kw_only=True)
class LogResult(LearnResult):
    log: LogSummary
    coverage: Coverage | None  # of discrete states
    intervals: Intervals | None = None
    estimated_model: Model | None = None

    @classmethod
    def of(cls, log: Log, **fields: Any) -> "LogResult":
        return cls(**fields, log=log.summary(), coverage=None if log.continuous else _coverage(log))


def _coverage(log: Log) -> Coverage:
    model, n_actions, live = log.tally.model, len(log.actions), ~log.terminal
    # Among so many of the pairs of live states, in order, are as many untried ones as get listed.
    n_pairs = int(live.sum()) * n_actions
    untried = np.ones(min(n_pairs, model.n_pairs + LISTED_PAIRS), bool)
    tried = (live.cumsum() - 1)[model.state] * n_actions + model.action
    untried[tried[tried < len(untried)]] = False
    state, action = np.divmod(untried.nonzero()[0][:LISTED_PAIRS], n_actions)
    return Coverage(
        counts=Pairs(model.states[model.state], model.actions[model.action], log.tally.pair_count),
        untried_states=log.states[log.dead_end],
        untried_pairs=Pairs(log.states[live][state], log.actions[action]),
        untried_pair_count=n_pairs - model.n_pairs,
    )
