"""What a caller writes to declare a model."""

from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from markova.options import Options

# The parser checks these, so that one mistake gives one error and not one for each branch of a union.
Formula = Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Formulas = Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean", "array"]})]
Constant = Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean", "array", "object"]})]
Values = Annotated[Any, WithJsonSchema({"type": ["string", "array"], "items": {"type": ["string", "number"]}})]


class VariableOptions(Options):
    """A range of numbers, or a list of values. Each bound may be a formula of the constants."""

    min: Formula = None
    """The least value. By default, 0."""
    max: Formula = None
    """The greatest value."""
    values: Values = None
    """The texts or numbers that it can be, in place of a range."""
    size: Formula = None
    """Makes it a list of this many items, which may be none."""
    continuous: bool = False
    """A state variable takes any number in its range. The model can then be simulated and learned, but not solved."""


class EventOptions(Options):
    """Something that happens at random in continuous time. Where its rate is 0, the rest is not evaluated."""

    rate: Formula
    """How often it happens for each unit of time, as a formula of the state and the action."""
    next: dict[str, Formulas] = Field(default_factory=dict)
    """The next state. A variable that is left out keeps its value."""
    terminated: Formula = False
    """Whether the episode ends with it, in which case `next` is not evaluated."""
    reward: Formula = None
    """Earned when it happens."""
    cost: Formula = None
    """Paid when it happens."""
    measures: dict[str, Formula] = Field(default_factory=dict)
    """Other amounts that it brings. Events may share a name, which adds up."""


class Declaration(Options):
    """A model as variables and formulas. A formula is a Python expression in a string, or a number or boolean."""

    constants: dict[str, Constant] = Field(default_factory=dict)
    """Numbers, text, and lists of them or maps from text to them."""
    state: dict[str, VariableOptions] = Field(min_length=1)
    """The state's variables. States are ordered with the first changing slowest."""
    valid: Formula = True
    """Which combinations of the state variables are states."""
    terminal: Formula = False
    """Which states are terminal."""
    action: dict[str, VariableOptions] = Field(default_factory=dict)
    """The action's variables. With none, the model is a Markov chain."""
    allowed: Formula = True
    """Which combinations of the action variables a state has."""
    random: dict[str, Formulas] = Field(default_factory=dict)
    """What is drawn at each step. Each call of a distribution is an independent draw."""
    let: dict[str, Formulas] = Field(default_factory=dict)
    """Other named formulas, each evaluated only where it is used."""
    measures: dict[str, Formula] = Field(default_factory=dict)
    """Other amounts of a step, which formulas may use by name."""
    next: dict[str, Formulas] = Field(default_factory=dict)
    """The next state. A variable that is left out keeps its value."""
    terminated: Formula = False
    """Whether the episode ends with this outcome, in which case `next` is not evaluated."""
    reward: Formula = None
    """The step's reward, to maximise. Give this or `cost`."""
    cost: Formula = None
    """The step's cost, to minimise."""
    duration: Formula = None
    """The positive time that the step takes. Amounts are paid as it begins."""
    events: dict[str, EventOptions] | None = Field(default=None, min_length=1)
    """In place of `next`, what can happen in continuous time. An action holds until the first event."""
    reward_rate: Formula = None
    """With `events`, the reward for each unit of time."""
    cost_rate: Formula = None
    """With `events`, the cost for each unit of time."""
    measure_rates: dict[str, Formula] = Field(default_factory=dict)
    """With `events`, other amounts for each unit of time."""
    start: dict[str, Formulas] | None = None
    """A value for each state variable. Text that is not among its `values` is a formula of the constants, and may
    draw."""
