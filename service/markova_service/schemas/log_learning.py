"""A request to learn from a log, and what its result has besides any learner's."""

from pydantic import RootModel

from markova.errors import Faults
from markova.learning.logs import MODEL_BASED, LogOptions
from markova.learning.methods import METHODS
from markova.options import LabelOption, Options
from markova_service.schemas.learning import Figure, LearnRequest, LearnResult
from markova_service.schemas.logs import LogFacts, LogRequest
from markova_service.schemas.naming import NamesPolicy, SavesPolicy


class LogLearnRequest(SavesPolicy, NamesPolicy, LogOptions, LogRequest):
    """A `log` in place of a model, and a `discount`."""

    def _find_conflicts(self, faults: Faults) -> None:
        evaluates = self.policy is not None if self.method == MODEL_BASED else METHODS[self.method].evaluates
        if self.policy_name is None and self.save_as is not None and evaluates:
            faults.add(("save_as",), f"Here {self.method} evaluates a policy and finds none, so there is none to save.")
        super()._find_conflicts(faults)


class LearnBody(RootModel[LearnRequest | LogLearnRequest]):
    """A request with either a `model` or a `log`."""


class Pairs(Options):
    state: list[LabelOption]
    action: list[LabelOption]


class PairCounts(Pairs):
    count: list[int]


class Coverage(Options):
    """What the log shows, and what it lacks."""

    counts: PairCounts
    """The steps of each pair that was tried."""
    untried_states: list[LabelOption]
    """Seen, and not terminal, but never acted in."""
    untried_pairs: Pairs
    """The first 10,000, of every logged action in every state that is not terminal."""
    untried_pair_count: int


class Interval(Options):
    estimate: Figure
    lower: Figure
    upper: Figure


class Intervals(Options):
    """Bootstrap intervals for the true values of the result's policy."""

    confidence: float
    resamples: int
    lower: list[Figure]
    """For each of `states`."""
    upper: list[Figure]
    start_value: Interval
    """From the states that the log's episodes start in."""
    logged_start_value: Interval
    """The same for the policy that produced the log."""
    gain: Interval
    """By how much the result's policy is better, so with costs the saving. The interval is paired."""


class EstimatedModel(Options):
    id: str
    """Of a stored model."""


class LogResult(LearnResult):
    log: LogFacts
    coverage: Coverage | None = None
    """Where states are discrete."""
    intervals: Intervals | None = None
    """From `model_based`."""
    estimated_model: EstimatedModel | None = None
    """From `model_based`, if the job succeeded."""
