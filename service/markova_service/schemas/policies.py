"""Stored policies as callers see them, and asking one for actions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PlainValidator

from markova import Fault, InvalidInput
from markova.options import LabelOption, Options, PolicyColumns, RuleOption
from markova.planning.solution import CriterionName, QValues, States
from markova.policies import Changes
from markova.solving.given import GivenPolicyOptions
from markova.types import Floats
from markova_service.files import FileOptions
from markova_service.schemas.models import ModelForm
from markova_service.schemas.naming import VersionNumber
from markova_service.schemas.pages import Page, Summary
from markova_service.schemas.results import Action, Columns, described


class PolicySummary(Summary):
    name: str
    version: int
    created_at: datetime
    kind: Literal["table", "function", "rule"]
    """A table lists its states. A function acts on lists of `dimensions` numbers, or on a declared model's states.
    A rule is of a declared model whose states cannot be listed."""
    state_count: int | None = None
    dimensions: int | None = None
    horizon: int | None = None
    """The number of stages, for a finite horizon."""
    randomised: bool = False
    """Whether `act` draws the action in some state."""
    has_q_values: bool = False
    """Whether `act` can give each action's value."""
    method: str
    """`given` for a policy of your own, which has no criterion."""
    criterion: CriterionName | None
    discount: float | None
    job_id: str | None
    """The job that saved it, which may since have been deleted."""


class GivenPolicySummary(PolicySummary):
    ignored_columns: list[str] | None = None
    """The columns of the file that were not read."""


class PolicyPage(Page[PolicySummary]):
    pass


class PolicyFunction(Options):
    """The fields of a `markova.learning.LearnedPolicy`."""

    approximation: dict[str, Any]
    dimensions: int
    actions: list[LabelOption]
    parameters: list[Any]
    unit: float | None = None
    """A Q-value is a score times this, which is negative for costs. Null where the scores are only preferences."""
    declaration: dict[str, Any] | None = None
    """The model of a `DeclaredLearnedPolicy`, whose `actions` are positions among its combinations."""


Choice = Action | dict[str, float]


class PolicyExport(PolicySummary):
    policy: dict[str, Choice] | PolicyColumns | None = None
    """A map from state to an action or to action probabilities, or columns where states have variables, as any
    request's `policy` takes it."""
    policy_by_stage: list[dict[str, Choice] | PolicyColumns] | None = None
    """In place of `policy` for a finite horizon: one map for each decision."""
    policy_rule: RuleOption | None = None
    """In place of `policy`, for a rule."""
    function: PolicyFunction | None = None
    """In place of `policy` where the states are continuous."""


class VersionQuery(Options):
    version: VersionNumber | None = None


class GivenPolicyRequest(GivenPolicyOptions):
    """A policy or a rule of your own."""

    model: ModelForm | None = None
    """The model that it is checked against. A rule, `uniform` and states that have variables need one."""


class PolicyFileQuery(FileOptions):
    model_id: str | None = None
    """The stored model that the policy is checked against. States that have variables need one."""


class ChangesQuery(Options):
    version: VersionNumber | None = None
    """The default is the latest."""
    since: VersionNumber | None = None
    """The version to compare it with. The default is the one before it."""
    limit: int = Field(1000, ge=0, le=100_000)
    """The most changes to list. The counts cover them all."""


PolicyChanges = described(Changes, {}, "PolicyChanges", version=(int, ...), since=(int, ...))


def _any_list(given: Any) -> Any:
    """Takes any list. The policy checks the items as it looks them up."""
    if type(given) is not list:
        raise InvalidInput(Fault((), 'Give a list of states, even for one: {"states": ["worn"]}.'))
    return given


class ActRequest(Options):
    states: Annotated[
        Any, PlainValidator(_any_list, json_schema_input_type=list[LabelOption | list[float] | dict[str, Any]])
    ]
    """Labels, objects with a value for each variable, or for a policy over continuous states, lists of numbers."""
    version: VersionNumber | None = None
    """The default is the latest."""
    stage: NonNegativeInt | None = None
    """For a finite horizon: how many decisions have been taken. The default is 0."""
    seed: int | None = Field(None, ge=0, lt=2**64)
    """Makes a randomised policy's draws repeatable: the same request gets the same actions."""
    include: list[Literal["q_values", "action_gaps"]] = Field(default_factory=list, fail_fast=True)
    """Adds each available action's value in these states, or how much worse the next best action is."""


@dataclass
class Acted:
    """What a policy does in the states asked about."""

    actions: list[Any]
    """One for each state. Null in a terminal state, and in one of which a learner had no experience."""
    version: int
    stage: int | None = None
    """Present for a finite horizon."""
    q_values: QValues | None = None
    """The value of taking each available action once, and following the policy from then on."""
    action_gaps: Floats | None = None
    """How much worse each state's next best action is. Infinite where there is none, and null where none is known."""


ActResult = described(
    Acted,
    {
        list[Any]: list[Action | dict[str, Any]],
        QValues: described(QValues, {States: list[Any] | Columns}, "ActionValues"),
    },
    "ActResult",
)
