"""Gathers a plan's errors over resamples of the log, and turns them into intervals."""

import secrets
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markova.errors import Fault, InvalidInput
from markova.learning.evaluation.confidence import CONFIDENCE
from markova.learning.logs import Log, LogResult
from markova.learning.logs.mappings import logged_probabilities
from markova.learning.logs.result import Interval, Intervals
from markova.learning.logs.variables import with_columns
from markova.learning.loop.memory import Arrays
from markova.learning.model_based.dead_ends import decided_actions_warning
from markova.learning.model_based.evidence import thin_evidence_warning, weigh
from markova.learning.model_based.intervals import limits
from markova.learning.model_based.plan import GAIN, LOGGED_START, START, EstimatedPlan
from markova.learning.options import LogOptions
from markova.learning.result import LearnedQValues, LearningTrace
from markova.learning.resumable import Resumable
from markova.model import Model

# By default, resamples hold about so many outcomes in all, within these limits on their number. A large model needs
# few, since the delta method gives its variances well, and they are left to measure its bias.
RESAMPLED_OUTCOMES, FEWEST_RESAMPLES, USUAL_RESAMPLES = 75_000, 20, 200
# The outcomes that are resampled between two pauses. A resample's calls cost as much as `OVERHEAD` of them.
CHUNK_OUTCOMES, OVERHEAD = 300_000, 10_000


class ModelBasedExperiment(Resumable):
    """Certainty equivalence, with bootstrap intervals. Each resample is decided by the seed and its own number."""

    problem: Model  # with the pairs that were tried, and no others

    def __init__(self, log: Log, options: LogOptions) -> None:
        if log.continuous:
            detail = f"{options.method} needs discrete states. Use fitted_q or lspi, with an approximation."
            raise InvalidInput(Fault(("method",), detail))
        self.log, self.options, self.problem = log, options, log.counts.model
        self.seed = secrets.randbits(32) if options.seed is None else options.seed
        self._given = None if options.policy is None else logged_probabilities(log, options.policy)
        usual = int(np.clip(RESAMPLED_OUTCOMES // self.problem.n_outcomes, FEWEST_RESAMPLES, USUAL_RESAMPLES))
        self._resamples = usual if options.resamples is None else options.resamples
        # Over the resamples so far: their number, and the sums of each figure's errors and of their squares
        self._drawn, self._sums = 0, np.zeros((2, len(log.states) - START))

    @property
    def config(self) -> dict[str, Any]:
        return self.options.as_config() | {"seed": self.seed, "resamples": self._resamples}

    @property
    def progress(self) -> float:
        return self._drawn / self._resamples if self._resamples else 1.0

    @property
    def done(self) -> bool:
        return self.progress == 1

    @cached_property
    def _plan(self) -> EstimatedPlan:
        return EstimatedPlan(self.log, self.options.discount, self._given)

    def advance(self, chunks: float = 1.0) -> None:
        count = max(1, int(chunks * CHUNK_OUTCOMES) // (self.problem.n_outcomes + OVERHEAD))
        for number in range(self._drawn, min(self._drawn + count, self._resamples)):
            with np.errstate(invalid="ignore", over="ignore"):
                errors = self._plan.errors(np.random.default_rng([self.seed, number]))
                self._sums += errors, errors**2
            self._drawn += 1

    def checkpoint(self) -> Arrays:
        return {"drawn": np.array(self._drawn), "sums": self._sums.copy()}

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        self._drawn, self._sums = int(checkpoint["drawn"]), checkpoint["sums"].copy()

    def result(self) -> LogResult:
        plan, tried, chosen, q_values = self._plan, self.problem, None, None
        estimates, is_logged = plan.blanked(plan.estimates), plan.estimate.is_logged
        if (q := plan.solution.q_values) is not None:
            pairs, chosen = plan.chances[is_logged].nonzero()[0], np.full(tried.n_states, -1)
            chosen[tried.state[pairs]] = pairs
            labels = tried.states[tried.state], tried.actions[tried.action]
            q_values = LearnedQValues(*labels, q.value[is_logged], self.log.counts.pair_count)
        evidence = None if np.isnan(estimates[START]) else weigh(self.log, plan.resolvent.occupancy)
        log, episodes, start_value = self.log, np.array([self.log.last.sum()]), tried.signed(estimates[[START]])
        trace = LearningTrace(np.array([log.n_steps]), episodes, tried.signed(log.reward.sum() / episodes), start_value)
        result = LogResult.of(
            log,
            method=self.options.method,
            start_value=start_value.item(),
            steps=log.n_steps,
            episodes=episodes.item(),
            cut_episodes=int((log.last & ~log.terminated).sum()),
            seed=self.seed,
            config=self.config,
            trace=trace,
            states=log.states,
            values=tried.signed(estimates[:START]),
            visits=np.bincount(log.state, minlength=len(log.states)),
            policy=None if chosen is None else tried.action_labels(chosen),
            q_values=q_values,
            evidence=evidence,
            intervals=self._intervals() if self._drawn > 1 else None,
            estimated_model=plan.estimate.with_counts(log, plan.values, self.options.discount),
        )
        if self._given is None:
            result.warn(decided_actions_warning(self.log, self.options.discount))
        result.warn(thin_evidence_warning(evidence))
        return with_columns(result, log)

    def _intervals(self) -> Intervals:
        plan, count = self._plan, self._drawn
        with np.errstate(invalid="ignore"):
            bias = self._sums[0] / count
            variance = (self._sums[1] - count * bias**2) / (count - 1)
            lower, upper = limits(self.log, plan, self.options.discount, bias, variance)
        rows = np.array([plan.blanked(row) for row in (plan.estimates, lower, upper)])
        gain = Interval(*rows[:, GAIN].tolist())
        rows = self.problem.signed(rows[[0, 2, 1]] if self.log.minimise else rows)
        start, logged = (Interval(*rows[:, figure].tolist()) for figure in (START, LOGGED_START))
        return Intervals(CONFIDENCE, count, rows[1, :START], rows[2, :START], start, logged, gain)
