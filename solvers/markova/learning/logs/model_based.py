"""Plans on the model that a log suggests, and says how far the answer can be trusted."""

import secrets
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.special import stdtrit

from markova.errors import Fault, InvalidInput
from markova.learning.logs.estimate import Estimate
from markova.learning.logs.log import Log
from markova.learning.logs.mappings import logged_chances
from markova.learning.logs.options import MODEL_BASED, LogOptions
from markova.learning.logs.result import Interval, Intervals, LogResult
from markova.learning.memory import Arrays
from markova.learning.result import LearnedQValues, LearningTrace
from markova.learning.summary import CONFIDENCE
from markova.model import Model
from markova.planning import PlanOptions, Solution, SolveOptions, evaluate_probabilities, plan
from markova.simulators.sampling import endings
from markova.types import Flags, Floats

# By default, resamples hold about so many outcomes in all, within these limits on their number.
RESAMPLED_OUTCOMES, FEWEST_RESAMPLES, USUAL_RESAMPLES = 20_000_000, 30, 200
# The outcomes that are resampled between two pauses. A resample's calls cost as much as `OVERHEAD` of them.
CHUNK_OUTCOMES, OVERHEAD = 300_000, 10_000
# Figures are each state's value, and then these.
START, LOGGED_START, GAIN = -3, -2, -1


class Plan(NamedTuple):
    chances: Floats  # of each pair
    solution: Solution


class ModelBasedRun:
    """Has the methods of a `Run`. Each resample is decided by the seed and its own number."""

    def __init__(self, log: Log, options: LogOptions) -> None:
        if log.continuous:
            detail = f"{MODEL_BASED} needs discrete states. Use fitted_q or lspi, with an approximation."
            raise InvalidInput(Fault(("method",), detail))
        self._log, self._discount, seen = log, options.discount, log.tally.model
        self._given = None if options.policy is None else logged_chances(seen, options.policy)
        usual = int(np.clip(RESAMPLED_OUTCOMES // seen.n_outcomes, FEWEST_RESAMPLES, USUAL_RESAMPLES))
        self._resamples = usual if options.resamples is None else options.resamples
        self._seed = secrets.randbits(32) if options.seed is None else options.seed
        self.config = options.model_dump(include={"discount", "method", "policy"}, exclude_none=True)
        self.config |= {"resamples": self._resamples, "seed": self._seed}
        # Over the resamples so far: their number, and the sums of each figure's errors and of their squares
        self._drawn, self._sums = 0, np.zeros((2, len(log.states) + 3))

    @property
    def problem(self) -> Model:
        return self._log.tally.model

    @property
    def progress(self) -> float:
        return self._drawn / self._resamples if self._resamples else 1.0

    @property
    def done(self) -> bool:
        return self._drawn == self._resamples

    def advance(self) -> None:
        count = max(1, CHUNK_OUTCOMES // (self._estimate.model.n_outcomes + OVERHEAD))
        _ = self._plan  # whose refusal is the caller's to see
        for number in range(self._drawn, min(self._drawn + count, self._resamples)):
            with np.errstate(invalid="ignore", over="ignore"):
                errors = self._errors(np.random.default_rng([self._seed, number]))
                self._sums += errors, errors**2
            self._drawn += 1

    def checkpoint(self) -> Arrays:
        return {"drawn": np.array(self._drawn), "sums": self._sums.copy()}

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        self._drawn, self._sums = int(checkpoint["drawn"]), checkpoint["sums"].copy()

    def result(self) -> LogResult:
        log, estimate, solution = self._log, self._estimate, self._plan.solution
        model, figures = estimate.model, self._blanked(self._estimated)
        start_value, episodes = model.signed(figures[START : START + 1]), np.array([log.last.sum()])
        mean_return = model.signed(log.reward.sum() / episodes)
        result = LogResult.of(
            log,
            method=MODEL_BASED,
            start_value=start_value.item(),
            steps=log.n_steps,
            episodes=episodes.item(),
            cut_episodes=int((log.last & ~log.terminated).sum()),
            seed=self._seed,
            config=self.config,
            trace=LearningTrace(np.array([log.n_steps]), episodes, mean_return, start_value),
            states=model.states,
            values=model.signed(figures[:START]),
            visits=np.bincount(log.state, minlength=model.n_states),
            intervals=self._intervals() if self._drawn > 1 else None,
            estimated_model=model,
        )
        if (q := solution.q_values) is not None:
            pairs = self._plan.chances[estimate.is_logged].nonzero()[0]
            chosen = np.full(model.n_states, -1)
            chosen[log.tally.model.state[pairs]] = pairs
            result.policy = log.tally.model.action_labels(chosen)
            labels = q.state[estimate.is_logged], log.actions[log.tally.model.action]
            result.q_values = LearnedQValues(*labels, q.value[estimate.is_logged], log.tally.pair_count)
        return result

    @cached_property
    def _estimate(self) -> Estimate:
        return Estimate(self._log, self._discount)

    @cached_property
    def _plan(self) -> Plan:
        estimate, model = self._estimate, self._estimate.model
        if self._given is None:
            return self._solve(model, "q_values")
        # What is done where the policy leaves the log matters to no state that gets a value.
        chances = np.where(self._given[1][model.state] > 0, estimate.habits, estimate.widened(self._given[0]))
        return Plan(chances, evaluate_probabilities(model, chances, PlanOptions(discount=self._discount)))

    def _solve(self, model: Model, *include: Any) -> Plan:
        solution = plan(model, SolveOptions(discount=self._discount, include=list(include)))
        assert solution.policy is not None
        return Plan((model.actions[model.action] == solution.policy[model.state]).astype(float), solution)

    def _evaluate(self, model: Model, chances: Floats) -> Floats:
        """As rewards, or NaN where the total is not defined."""
        try:
            return model.signed(evaluate_probabilities(model, chances, PlanOptions(discount=self._discount)).values)
        except InvalidInput:
            return np.full(model.n_states, np.nan)

    @cached_property
    def _values(self) -> Floats:
        return self._estimate.model.signed(self._plan.solution.values)

    @cached_property
    def _logged_values(self) -> Floats:
        return self._evaluate(self._estimate.model, self._estimate.habits)

    @cached_property
    def _estimated(self) -> Floats:
        return self._figures(self._values, self._logged_values)

    def _figures(self, values: Floats, logged_values: Floats) -> Floats:
        starts = self._estimate.model.start
        assert starts is not None
        with np.errstate(invalid="ignore"):
            own, logged = (starts[starts > 0] @ each[starts > 0] for each in (values, logged_values))
            return np.append(values, [own, logged, own - logged])

    def _errors(self, random: np.random.Generator) -> Floats:
        """How far a resample's figures are from the truth, in a world where the estimate is the truth.

        The policy is chosen anew, so the errors include the luck that made it look best.
        """
        model, habits = self._estimate.resampled(random)
        truth = self._estimated
        if self._given is not None:
            values = self._evaluate(model, self._plan.chances)
        else:
            try:
                chances, solution = self._solve(model)
            except InvalidInput:
                return np.full(len(truth), np.nan)
            values = model.signed(solution.values)
            if (chances != self._plan.chances).any():
                truth = self._figures(self._evaluate(self._estimate.model, chances), self._logged_values)
        figures = self._figures(values, self._evaluate(model, habits))
        return np.where(figures == truth, 0, figures - truth)

    def _intervals(self) -> Intervals:
        estimated, count, signed = self._estimated, self._drawn, self._estimate.model.signed
        with np.errstate(invalid="ignore"):
            bias = self._sums[0] / count
            deviation = np.sqrt(np.maximum(self._sums[1] - count * bias**2, 0) / (count - 1))
            margin = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * deviation
            least, most = self._extremes()
            lower, upper = least - margin - np.maximum(bias, 0), most + margin - np.minimum(bias, 0)
        rows = np.array([self._blanked(row) for row in (estimated, lower, upper)])
        gain = Interval(*rows[:, GAIN].tolist())
        rows = signed(rows[[0, 2, 1]] if self._log.minimise else rows)
        start, logged = (Interval(*rows[:, figure].tolist()) for figure in (START, LOGGED_START))
        return Intervals(CONFIDENCE, count, rows[1, :START], rows[2, :START], start, logged, gain)

    def _extremes(self) -> tuple[Floats, Floats]:
        """The figures at their least and most, whatever the dead ends are worth."""
        if not self._log.dead_end.any():
            return self._estimated, self._estimated
        hopeful = self._estimate.hopeful()
        values, logged = (self._evaluate(hopeful, chances) for chances in (self._plan.chances, self._estimate.habits))
        least, most = self._estimated.copy(), self._figures(values, logged)
        least[GAIN], most[GAIN] = least[START] - most[LOGGED_START], most[START] - least[LOGGED_START]
        return least, most

    def _blanked(self, figures: Floats) -> Floats:
        starts = self._unknown[self._log.starts].any()
        return np.where(np.append(self._unknown, [starts, False, starts]), np.nan, figures)

    @cached_property
    def _unknown(self) -> Flags:
        """The dead ends and, under a given policy, every state from which it can reach a pair that the log lacks."""
        log, model, pair = self._log, self._estimate.model, self._estimate.pair
        if self._given is None or not (lacking := log.dead_end | ((self._given[1] > 0) & ~log.terminal)).any():
            return log.dead_end
        moves = (self._plan.chances[pair] > 0) & ~endings(model)
        ends = model.next_state[moves].astype(np.int32), model.state[pair[moves]].astype(np.int32)
        backwards = sparse.csr_array((np.ones(moves.sum()), ends), shape=(model.n_states, model.n_states))
        reaches: Flags = np.isfinite(dijkstra(backwards, indices=lacking.nonzero()[0], min_only=True))
        return reaches
