"""The base of every set of options. An option is declared once: its check, schema and manual entry follow."""

from collections.abc import Callable
from types import NoneType
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, Self, dataclass_transform

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    StrictInt,
    Tag,
    WithJsonSchema,
    WrapValidator,
    model_validator,
    with_config,
)
from typing_extensions import TypedDict

from markova.errors import Fault, Faults, InvalidInput
from markova.policy_columns import as_dict, by_label, has_labels, is_columns

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


# Type checkers do not carry this over from pydantic's metaclass, and would let any keyword through.
@dataclass_transform(kw_only_default=True, field_specifiers=(Field,))
class _Documented(ModelMetaclass):
    """A field's docstring is its description, in a class that has been written out.

    For one that is generated, pydantic would search the whole stack for a source, which adds seconds to every start.
    """

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **config: Any) -> type:
        is_written_out = "__qualname__" in namespace
        return super().__new__(cls, name, bases, namespace, use_attribute_docstrings=is_written_out, **config)


class Options(BaseModel, metaclass=_Documented):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CheckedOptions(Options):
    """Options of which some do not go together."""

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        faults = Faults()
        self._find_conflicts(faults)
        faults.raise_any()
        return self

    def _find_conflicts(self, faults: Faults) -> None:
        raise NotImplementedError


def _map_or_single(message: str, other: Callable[[Any], bool] = lambda _: False) -> Discriminator:
    """Picks a union's branch by shape, so that one mistake gives one error."""

    def branch(given: Any) -> str | None:
        if other(given):
            return "[other]"
        return None if isinstance(given, list) else "[map]" if isinstance(given, dict) else "[single]"

    return Discriminator(branch, custom_error_type="wrong_shape", custom_error_message=message)


# The model's spaces check these.
ColumnsOption = Annotated[Any, WithJsonSchema({"type": ["array", "object"], "additionalProperties": {"type": "array"}})]
StateOption = Annotated[Any, WithJsonSchema({"type": ["integer", "string", "object"]})]
RuleOption = dict[str, Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean", "array"]})]]


@with_config(extra="forbid", allow_inf_nan=False)
class PolicyColumns(TypedDict):
    """A row for each action that a state may take, as in a result's `policy_probabilities`. `state` and `action` are
    lists of labels, or have a list for each variable. With `stage` it stands for `policy_by_stage`."""

    state: ColumnsOption
    action: ColumnsOption
    probability: NotRequired[list[float]]
    stage: NotRequired[list[int] | None]


def _read_policy(given: Any, validate: Callable[[Any], Any]) -> Any:
    """A map of one action for each state is seen to be right at a glance, in a tenth of the time."""
    if type(given) is dict and {int, str, NoneType}.issuperset(map(type, given.values())):
        return given
    if not is_columns(policy := validate(as_dict(given))):
        return policy
    if policy.pop("stage", None) is not None:
        raise InvalidInput(Fault(("stage",), "This needs one policy that serves at every stage. Leave stage out."))
    return by_label(policy) if has_labels(policy) else policy


# The tags are bracketed so that they can be told from the caller's keys in an error's location.
LabelOption = StrictInt | str
StateValuesOption = Annotated[
    Annotated[float, Tag("[single]")] | Annotated[dict[Any, float], Tag("[map]")],
    _map_or_single("Give a number, or a map from state to number"),
]
ValuesOrFormulaOption = Annotated[
    Annotated[float, Tag("[single]")] | Annotated[dict[Any, float], Tag("[map]")] | Annotated[str, Tag("[other]")],
    _map_or_single("Give a number, a formula, or a map from state to number", lambda given: isinstance(given, str)),
]
ChoiceOption = Annotated[
    Annotated[LabelOption | None, Tag("[single]")] | Annotated[dict[Any, float], Tag("[map]")],
    _map_or_single("Give an action, or a map from action to probability"),
]
PolicyOption = Annotated[
    Annotated[Literal["uniform"], Tag("[single]")]
    | Annotated[dict[Any, ChoiceOption], Tag("[map]")]
    | Annotated[PolicyColumns, Tag("[other]")],
    _map_or_single(
        "Give 'uniform' or a map from state to action: a list would be misread if the table were re-sorted", is_columns
    ),
    WrapValidator(_read_policy),
]
