"""The forms that a request's model can take. A new form is a class with `build`, and an entry in `ModelForm`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, PlainValidator, Tag

from markova import Declared, Fault, InvalidModel, Model, declare, from_arrays, from_table, with_constants
from markova.declared.declaration import Constant, Declaration, Formula
from markova.model.arrays import Axes
from markova.model.layouts import TRANSITION_COLUMNS
from markova.model.roles import MOST_MEASURES
from markova.options import LabelOption, Options
from markova.simulators import BUILTINS, GYMNASIUM, System, from_gymnasium
from markova_service.errors import not_stored
from markova_service.json import read_array
from markova_service.layouts import TRANSITIONS
from markova_service.schemas.tables import table_validator

Amount = float | Literal["Infinity", "-Infinity"]
_ABOUT_ROW = "One outcome of taking an action in a state."
Transitions = Annotated[Any, table_validator(TRANSITIONS, TRANSITION_COLUMNS, "Transition", _ABOUT_ROW)]


def _array(described_as: Any) -> PlainValidator:
    return PlainValidator(lambda given, info: read_array(given, info.context), json_schema_input_type=described_as)


Probabilities = Annotated[Any, _array(list[list[list[float]]])]
Amounts = Annotated[Any, _array(list[list[Amount | None]] | list[list[list[Amount]]])]
Start = Annotated[
    Annotated[LabelOption, Tag("[single]")] | Annotated[dict[str, LabelOption | float], Tag("[map]")],
    Discriminator(
        lambda given: {dict: "[map]", int: "[single]", str: "[single]"}.get(type(given)),
        custom_error_type="wrong_shape",
        custom_error_message="Give a state, or a map from state to probability",
    ),
]


# The caller's stored model with this id, if there is one
FindModel = Callable[[str], Model | Declared | None]


class BaseForm(Options):
    def reference(self) -> dict[str, Any] | None:
        """A short way to name the model, with its defaults filled in. A model that was written out has none."""
        return None

    def system(self) -> System | None:
        """The system that the form names, if that exists only as a simulator. `build` then refuses it."""
        return None


class ModelOptions(BaseForm):
    """What tables and arrays share."""

    terminal_states: list[LabelOption] = Field(default_factory=list, fail_fast=True)
    """Their value is 0, their action is null, and their own rows are ignored. With a file whose state lies in several
    columns, a state here and in `start` is an object, and as a key it is that object's JSON text."""
    terminal_values: dict[str, float] | None = None
    """A map from state to value. These states are terminal, and worth that in place of 0."""
    start: Start | None = None
    """A state, or a map from state to probability. The result then has a `start_value`."""
    normalize: bool = False
    """Rescales the probabilities of each state and action to 1, whatever their positive sum."""


class TableOptions(ModelOptions):
    """What a table has besides its rows."""

    measures: list[str] = Field(default_factory=list, max_length=MOST_MEASURES)
    """Further columns of amounts, which are valued as the reward is. In a table of rates they are paid at events."""
    measure_rates: list[str] = Field(default_factory=list, max_length=MOST_MEASURES)
    """In a table of rates: further columns of amounts that are paid for each unit of time."""
    constants: dict[str, Constant] = Field(default_factory=dict)
    """Names for the formulas below. A request can replace those of a stored table."""
    reward: Formula = None
    """In place of that column: a formula of a row's `measures` and the `constants`, such as `price * qaly - spend`."""
    cost: Formula = None
    """As `reward`, to minimise."""
    reward_rate: Formula = None
    """In place of that column: a formula of the `measure_rates` and the `constants`."""
    cost_rate: Formula = None
    """As `reward_rate`, to minimise."""
    event_reward: Formula = None
    """In place of that column: a formula of the `measures` and the `constants`."""
    event_cost: Formula = None
    """As `event_reward`, to minimise."""


class TableModel(TableOptions):
    """A table with one row for each outcome. A state's available actions are those it has rows for."""

    transitions: Transitions

    def build(self, find: FindModel) -> Model:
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
    measures: dict[str, Amounts] = Field(default_factory=dict, max_length=MOST_MEASURES)
    """Further amounts by name, each shaped as `rewards` may be, which are valued as the reward is."""
    durations: Amounts | None = None
    """The time that each step takes, shaped as `rewards` may be."""

    def build(self, find: FindModel) -> Model:
        return from_arrays(**vars(self))


class StoredModel(BaseForm):
    """A model from `POST /v1/models`."""

    id: str
    constants: dict[str, Constant] = Field(default_factory=dict)
    """For a declared model, or a table with a formula: these replace its constants of the same names."""

    def build(self, find: FindModel) -> Model | Declared:
        if (model := find(self.id)) is None:
            raise InvalidModel(Fault(("id",), not_stored("model", self.id)))
        return with_constants(model, self.constants)

    def reference(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


class DeclaredModel(BaseForm, Declaration):
    """Variables and formulas. A formula is a Python expression in a string, or a number or boolean."""

    def build(self, find: FindModel) -> Declared:
        return declare(self)


class BuiltinModel(BaseForm):
    """One of the `builtins` that `GET /v1/builtins` lists."""

    builtin: str
    parameters: dict[str, Any] = Field({})

    def build(self, find: FindModel) -> Model | Declared:
        return BUILTINS.build(self.builtin, self.parameters)

    def system(self) -> System | None:
        return BUILTINS.system(self.builtin, self.parameters)

    def reference(self) -> dict[str, Any]:
        return {"builtin": self.builtin, "parameters": BUILTINS.check(self.builtin, self.parameters).model_dump()}


class GymnasiumModel(BaseForm):
    """One of the `gymnasium` environments that `GET /v1/builtins` lists."""

    gymnasium: str
    parameters: dict[str, Any] = Field({})

    def build(self, find: FindModel) -> Model:
        return _environment(self.gymnasium, self._checked().model_dump_json())

    def system(self) -> System | None:
        return GYMNASIUM.system(self.gymnasium, self.parameters)

    def reference(self) -> dict[str, Any]:
        return {"gymnasium": self.gymnasium, "parameters": self._checked().model_dump()}

    def _checked(self) -> Options:
        return GYMNASIUM.check(self.gymnasium, self.parameters)


@lru_cache(16)
def _environment(name: str, parameters: str) -> Model:
    """A Gymnasium model, cached, since making its table takes far longer than solving it."""
    return from_gymnasium(name, **dict(GYMNASIUM[name].model_validate_json(parameters)))


def by_first_key(subject: str, *keys: str) -> Discriminator:
    """Picks the form that is tagged with the first of these keys that an object has."""

    def form(given: Any) -> str | None:
        present = vars(given) if isinstance(given, Options) else given if isinstance(given, dict) else ()
        return next((f"[{key}]" for key in keys if key in present), None)

    message = f"The {subject} must be an object with one of the keys {', '.join(keys)}"
    return Discriminator(form, custom_error_type="unknown_form", custom_error_message=message)


ModelForm = Annotated[
    Annotated[TableModel, Tag("[transitions]")]
    | Annotated[ArrayModel, Tag("[probabilities]")]
    | Annotated[StoredModel, Tag("[id]")]
    | Annotated[BuiltinModel, Tag("[builtin]")]
    | Annotated[GymnasiumModel, Tag("[gymnasium]")]
    | Annotated[DeclaredModel, Tag("[state]")],
    by_first_key("model", "transitions", "probabilities", "id", "builtin", "gymnasium", "state"),
]


class ModelRequest(Options):
    model: ModelForm
