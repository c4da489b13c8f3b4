"""The columns of a model's table and of a log. The library, the JSON and file readers and OpenAPI all follow these."""

from collections.abc import Collection, Mapping
from math import nan
from typing import Literal, NamedTuple

# Columns of one kind of label are typed together: states are integers only if next states are too. An observation is a
# state that may be continuous.
ColumnKind = Literal["state", "observation", "action", "episode", "number", "probability", "flag", "time"]
NUMBERS = ("number", "probability")
WITH_VARIABLES = ("state", "next_state", "action")  # the columns that may be made of several

# What a cell must be, as a message says it
EXPECTED: dict[ColumnKind, str] = {
    "state": "a string or a 64-bit integer",
    "action": "a string or a 64-bit integer",
    "observation": "a string, a 64-bit integer or a list of numbers",
    "episode": "a string or a 64-bit integer",
    "time": "a number or a date",
    "number": "a number",
    "probability": "a number",
    "flag": "true or false",
}


class Column(NamedTuple):
    kind: ColumnKind
    description: str | None = None
    required: bool = False
    default: float | None = None  # what an empty cell stands for
    infinity: str | None = None  # the one that a cell may hold, as JSON spells it


TRANSITION_COLUMNS = {
    "state": Column("state", required=True),
    "action": Column("action", required=True),
    "next_state": Column("state", required=True),
    "probability": Column("probability", "The rows of a state and action must sum to 1 within 1e-5.", default=1),
    "reward": Column(
        "number",
        'Every row has a reward, or every row has a cost. "-Infinity" marks the action as unavailable.',
        infinity="-Infinity",
    ),
    "cost": Column(
        "number", "With costs the service minimises, and every value it reports is a cost.", infinity="Infinity"
    ),
    "noise_std": Column("number", "Normal noise that simulators add to the reward or cost.", default=0),
    "terminated": Column("flag", "The episode ends with this outcome.", default=False),
    "count": Column("number", "How often the outcome was seen, in place of `probability`. It may be 0."),
    "probability_low": Column("probability", "For `uncertainty`. By default, the probability itself.", default=nan),
    "probability_high": Column("probability", "For `uncertainty`. By default, the probability itself.", default=nan),
    "duration": Column("number", "The time that the outcome takes. Amounts are paid as it begins."),
    "rate": Column("probability", "In place of `probability`: the event's rate in continuous time."),
    "reward_rate": Column("number", "With `rate`: paid for each unit of time until an event.", infinity="-Infinity"),
    "cost_rate": Column("number", "With `rate`: paid for each unit of time until an event.", infinity="Infinity"),
    "event_reward": Column("number", "With `rate`: paid when the event happens.", default=0, infinity="-Infinity"),
    "event_cost": Column("number", "With `rate`: paid when the event happens.", default=0, infinity="Infinity"),
}
WEIGHTS = ("probability", "count", "rate")  # a table has at most one
INTERVAL = ("probability_low", "probability_high")
STEP_AMOUNTS = ("reward", "cost")
TIMED_AMOUNTS = ("reward_rate", "cost_rate", "event_reward", "event_cost")
AMOUNTS = (*STEP_AMOUNTS, *TIMED_AMOUNTS)

LOG_COLUMNS = {
    "state": Column("observation", required=True),
    "action": Column("action", required=True),
    "reward": Column("number", "Every row has a reward, or every row has a cost."),
    "cost": Column("number"),
    "next_state": Column("observation", "With `episode` it may be left out, and is the following row's state."),
    "terminated": Column("flag", "The episode ends here, and nothing follows.", default=False),
    "truncated": Column("flag", "The record of the episode stops here, but the process goes on.", default=False),
    "episode": Column("episode", "Says which rows belong together, as those of one asset do."),
    "time": Column("time", "A number or a date, by which an episode's rows are sorted."),
}


def transition_columns(measures: Collection[str]) -> dict[str, Column]:
    return TRANSITION_COLUMNS | {name: Column("number") for name in measures if name not in TRANSITION_COLUMNS}


def required_names(columns: Mapping[str, Column]) -> tuple[str, ...]:
    return tuple(name for name, column in columns.items() if column.required)
