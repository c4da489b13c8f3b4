"""What callers are told of stored models and logs, and of built-in models."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, RootModel

from markova.options import Options
from markova_service.schemas.logs import LogFacts
from markova_service.schemas.models import ModelForm
from markova_service.schemas.pages import Page, Summary
from markova_service.schemas.results import IgnoredColumns


class ModelBody(RootModel[ModelForm]):
    """A model in any form."""


class ModelSummary(Summary):
    id: str
    """Stands for the model in any request, as `{"id": …}`."""
    created_at: datetime
    state_count: int | None
    """Each count is null where a declared model is continuous, or too large for it to be known."""
    action_count: int
    pair_count: int | None
    """The actions available in each state, added up. For a large declared model, an estimate."""
    transition_count: int | None
    """The outcomes that can happen. For a large declared model, an estimate."""
    objective: Literal["reward", "cost"]
    declared: bool = Field(False, exclude_if=lambda declared: not declared)
    """Present if the model is declared by variables and formulas."""
    measures: list[str] = Field([], exclude_if=lambda measures: not measures)
    """The names of its measures, if it has any."""
    timed: bool = Field(False, exclude_if=lambda timed: not timed)
    """Present if its steps have durations, or it is in continuous time."""
    warnings: list[str] | None = Field(None, exclude_if=lambda warnings: not warnings)
    """Why it can be simulated and learned on, but not solved."""
    ignored_columns: IgnoredColumns = None


class ModelPage(Page[ModelSummary]):
    pass


class LogSummary(Summary, LogFacts):  # type: ignore[misc]
    id: str
    """Stands for the log in a request to learn, as `{"id": …}`."""
    created_at: datetime
    ignored_columns: IgnoredColumns = None


class LogPage(Page[LogSummary]):
    pass


class Offer(Options):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class Offers(Options):
    builtins: list[Offer]
    """For the model `{"builtin": name, "parameters": {…}}`."""
    gymnasium: list[Offer]
    """For the model `{"gymnasium": name, "parameters": {…}}`."""
