"""Requests to solve and evaluate, and their results."""

from pydantic import ConfigDict, Field

from markova.options import Options
from markova.planning import solution
from markova.planning.options import EvaluateMethod, EvaluateOptions, SolveMethod, SolveOptions
from markova_service.schemas.models import ModelRequest
from markova_service.schemas.naming import NamesPolicy, Saved, SavesPolicy
from markova_service.schemas.results import IGNORED_COLUMNS, Number, described


class SolveRequest(SavesPolicy, SolveOptions, ModelRequest):
    """A model and a criterion: `discount`, `horizon` or `average`."""


class EvaluateRequest(NamesPolicy, EvaluateOptions, ModelRequest):
    """A model, a policy and a criterion: `discount`, `horizon` or `average`."""


class Rule(Options):
    """A template's policy in business terms. The figures beside `kind` depend on it, such as `s` and `S` for `s_S`."""

    model_config = ConfigDict(extra="allow")

    kind: str
    text: str


WRITTEN_AS = {
    float: Number,
    list[float]: list[Number],
    solution.Rule: Rule,
    list[solution.Rule | None]: list[Rule | None],
}
_SAVED = Saved | None, Field(None, description="Present if `save_as` was given and the run converged.")
_OF_A_SOLVE = (
    *("policy", "policy_loss_bound", "policy_by_stage", "policy_probabilities"),
    *("constraints", "action_gaps", "rule", "rule_by_stage"),
)

SolveResult = described(
    solution.Solution,
    WRITTEN_AS,
    "SolveResult",
    method=(SolveMethod, ...),
    tolerance=(float, ...),
    saved=_SAVED,
    ignored_columns=IGNORED_COLUMNS,
)
EvaluateResult = described(
    solution.Solution,
    WRITTEN_AS,
    "EvaluateResult",
    without=_OF_A_SOLVE,
    method=(EvaluateMethod, ...),
    tolerance=(float, ...),
    ignored_columns=IGNORED_COLUMNS,
)
