"""How a posted table is laid out, whatever its format. The library declares the columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from markova.model.layouts import LOG_COLUMNS, TRANSITION_COLUMNS, Column, ColumnKind, required_names
from markova_service.errors import Subject, check_limit
from markova_service.settings import Settings


@dataclass(frozen=True)
class Layout:
    kinds: Mapping[str, ColumnKind]
    required: tuple[str, ...]
    shape: str  # advice for a file that is laid out otherwise
    subject: Subject = "model"  # what an error calls the table
    # Headers that other tools write, and the columns they stand for
    aliases: Mapping[str, str] = field(default_factory=dict)
    # Where a state or an action lies in several columns: the names in `kinds` of each one's variables, in order
    variables: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    measures: tuple[str, ...] = ()  # the columns that the caller listed
    has_formula: bool = False  # in place of a column of rewards or costs

    def with_measures(self, measures: Collection[str], has_formula: bool = False) -> "Layout":
        kinds = {**self.kinds, **{name: self.kinds.get(name, "number") for name in measures}}
        return replace(self, kinds=kinds, measures=tuple(measures), has_formula=has_formula)

    def variable(self, name: str) -> int:
        """Which variable of its state or action a column holds."""
        return next((names.index(name) for names in self.variables.values() if name in names), 0)

    def ends(self) -> list[tuple[str, str]]:
        """The column of each of the state's variables, with that of the next state's."""
        return list(zip(*(self.variables.get(name, (name,)) for name in ("state", "next_state")), strict=False))


def _kinds(columns: Mapping[str, Column]) -> dict[str, ColumnKind]:
    return {name: column.kind for name, column in columns.items()}


TRANSITIONS = Layout(
    _kinds(TRANSITION_COLUMNS),
    required_names(TRANSITION_COLUMNS),
    shape=(
        "Give a table with one row for each outcome, under the header state,action,next_state,probability,reward, "
        "as in good,run,worn,0.2,10, or one for each state and action, with a column for each next state."
    ),
    aliases={"idstatefrom": "state", "idaction": "action", "idstateto": "next_state"},  # CRAAM's
)

STEPS = Layout(
    _kinds(LOG_COLUMNS),
    required_names(LOG_COLUMNS),
    subject="log",
    shape=(
        "Give a table with one row for each period, under the header episode,time,state,action,cost, "
        "as in pump 7,2024-03-31,worn,repair,120."
    ),
)

POLICY = Layout(
    {"state": "state", "action": "action", "probability": "probability", "stage": "episode"},
    ("state",),
    subject="request",
    shape=(
        "Give a table with one row for each state, under the header state,action, as in worn,repair. "
        "If the states have variables, add the model_id of their stored model."
    ),
    measures=("action",),  # which must be there, and is empty in a terminal state
    has_formula=True,
)


def check_rows(settings: Settings, rows: int) -> None:
    check_limit(settings, "max_transitions", rows, "The number of transitions")


def check_label_length(settings: Settings, longest: int) -> None:
    """Refuses a long label, which results would repeat many times."""
    check_limit(settings, "max_label_length", longest, "A label's length")
