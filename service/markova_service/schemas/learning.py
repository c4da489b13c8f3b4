"""A request to learn, from a model or from a log, and its result."""

from typing import Any, Literal

from pydantic import Field, RootModel

from markova import Model
from markova.errors import Faults
from markova.learning import LearnedPolicy, LearnOptions, LogOptions, logs, result
from markova.options import Options
from markova_service.schemas.logs import LogFacts, LogRequest
from markova_service.schemas.models import ModelRequest
from markova_service.schemas.naming import NamesPolicy, Saved, SavesPolicy
from markova_service.schemas.results import IGNORED_COLUMNS, Number, described


class SavesWhatItFinds(SavesPolicy, NamesPolicy):
    def _find_conflicts(self: Any, faults: Faults) -> None:
        if self.policy_name is None and self.save_as is not None and self.evaluates:
            faults.add(("save_as",), f"Here {self.method} evaluates a policy and finds none, so there is none to save.")
        super()._find_conflicts(faults)


class LearnRequest(SavesWhatItFinds, LearnOptions, ModelRequest):
    """A model to sample, a `discount`, and a budget of `steps` or `episodes`."""


class LogLearnRequest(SavesWhatItFinds, LogOptions, LogRequest):
    """A `log` in place of a model, and a `discount`."""


class LearnFile(Options):
    file: Literal["model", "log"] = "model"
    """What the file holds. A log takes the parameters of `POST /v1/logs`, and the options for learning from one."""


class LearnBody(RootModel[LearnRequest | LogLearnRequest]):
    """A request with either a `model` or a `log`."""


class EstimatedModel(Options):
    id: str
    """Of a stored model."""


_WRITTEN_AS = {
    float: Number | None,
    logs.LogFacts: LogFacts,
    Model: EstimatedModel,
    LearnedPolicy: None,
}
_SAVED = Saved | None, Field(None, description="Present if `save_as` was given and the job succeeded.")

LearnResult = described(result.LearnResult, _WRITTEN_AS, saved=_SAVED, ignored_columns=IGNORED_COLUMNS)
LogResult = described(logs.LogResult, _WRITTEN_AS, saved=_SAVED, ignored_columns=IGNORED_COLUMNS)
