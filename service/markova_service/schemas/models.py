"""The forms that a request's model can take. A new form is a class with `build`, and an entry in `ModelForm`."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, PlainValidator, Tag

from markova import Model, from_arrays, from_table
from markova.model.arrays import Axes
from markova.options import LabelOption, Options
from markova_service.json import read_array, read_table
from markova_service.tables import TRANSITIONS


class Transition(Options):
    """One outcome of taking an action in a state."""

    state: LabelOption
    action: LabelOption
    next_state: LabelOption
    probability: float | None = 1
    """The rows of a state and action must sum to 1 within 1e-5."""
    reward: float | None = None
    """Every row has a reward, or every row has a cost."""
    cost: float | None = None
    """With costs the service minimises, and every value it reports is a cost."""
    noise_std: float | None = 0
    """Normal noise that simulators add to the reward or cost."""
    terminated: bool | None = False
    """The episode ends with this outcome."""


class TransitionColumns(Options):
    """The fields of `Transition` as lists of one length, which are smaller and faster than rows."""

    state: list[LabelOption]
    action: list[LabelOption]
    next_state: list[LabelOption]
    probability: list[float | None] | None = None
    reward: list[float] | None = None
    cost: list[float] | None = None
    noise_std: list[float | None] | None = None
    terminated: list[bool | None] | None = None


# Bulk fields are read straight into arrays. The context of validation is the settings.
Transitions = Annotated[
    Any,
    PlainValidator(
        lambda given, info: read_table(given, TRANSITIONS, info.context),
        json_schema_input_type=list[Transition] | TransitionColumns,
    ),
]


def _array(described_as: Any) -> PlainValidator:
    return PlainValidator(lambda given, info: read_array(given, info.context), json_schema_input_type=described_as)


Probabilities = Annotated[Any, _array(list[list[list[float]]])]
Amounts = Annotated[Any, _array(list[list[float | None]] | list[list[list[float]]])]
Start = Annotated[
    Annotated[LabelOption, Tag("[single]")] | Annotated[dict[str, float], Tag("[map]")],
    Discriminator(
        lambda given: {dict: "[map]", int: "[single]", str: "[single]"}.get(type(given)),
        custom_error_type="wrong_shape",
        custom_error_message="Give a state, or a map from state to probability",
    ),
]


class ModelOptions(Options):
    """What tables and arrays share."""

    terminal_states: list[LabelOption] = Field([], fail_fast=True)
    """Their value is 0, their action is null, and their own rows are ignored."""
    start: Start | None = None
    """A state, or a map from state to probability. The result then has a `start_value`."""
    normalize: bool = False
    """Rescales the probabilities of each state and action to 1, whatever their positive sum."""


class TableModel(ModelOptions):
    """A table with one row for each outcome. A state's available actions are those it has rows for."""

    transitions: Transitions

    def build(self) -> Model:
        return from_table(**vars(self))


class ArrayModel(ModelOptions):
    """Dense arrays. States and actions are numbered from 0."""

    probabilities: Probabilities
    axes: Axes
    """The order in which `probabilities` is indexed."""
    rewards: Amounts | None = None
    """Indexed [state][action], where null marks an unavailable action, or shaped like `probabilities`."""
    costs: Amounts | None = None
    """In place of `rewards`, to minimise."""

    def build(self) -> Model:
        return from_arrays(**vars(self))


_FIRST_KEYS = ("transitions", "probabilities")


def _form(given: Any) -> str | None:
    keys = vars(given) if isinstance(given, Options) else given if isinstance(given, dict) else ()
    return next((f"[{key}]" for key in _FIRST_KEYS if key in keys), None)


ModelForm = Annotated[
    Annotated[TableModel, Tag("[transitions]")] | Annotated[ArrayModel, Tag("[probabilities]")],
    Discriminator(
        _form,
        custom_error_type="unknown_form",
        custom_error_message=f"The model must be an object with one of the keys {', '.join(_FIRST_KEYS)}",
    ),
]


class ModelRequest(Options):
    model: ModelForm
