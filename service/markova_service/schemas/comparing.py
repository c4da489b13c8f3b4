"""A request to compare policies, and its result."""

from typing import Any

from pydantic import Field

from markova import InvalidInput
from markova.comparing import ComparedPolicy, CompareOptions, Comparison
from markova.planning import solution
from markova_service.schemas.models import ModelRequest
from markova_service.schemas.naming import NamesPolicy
from markova_service.schemas.planning import WRITTEN_AS
from markova_service.schemas.problems import Problem
from markova_service.schemas.results import IGNORED_COLUMNS, described


class PolicyToCompare(NamesPolicy, ComparedPolicy):
    """A policy, as evaluate takes it."""


class CompareRequest(CompareOptions, ModelRequest):
    """A model and a criterion, with `policies`, `scenarios` or both."""

    policies: dict[str, PolicyToCompare] = Field(default_factory=dict)  # type: ignore[assignment]
    """The policies to set beside the optimal one, by the names that their rows get."""


# A row's settings and a template's rule have one type in the library.
_WRITTEN_AS = WRITTEN_AS | {InvalidInput: Problem, solution.Rule: dict[str, Any]}
CompareResult = described(Comparison, _WRITTEN_AS, "CompareResult", ignored_columns=IGNORED_COLUMNS)
