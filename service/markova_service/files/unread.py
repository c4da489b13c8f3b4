"""Refuses to pass over a column that would change the answer."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import pyarrow as pa

from markova.errors import Faults, quote, quote_some
from markova.model.layouts import WEIGHTS
from markova_service.files.headers import FileColumn, words
from markova_service.layouts import Layout


class Meaning(NamedTuple):
    gives: str
    words: str  # a pattern for one word of a header
    remedies: dict[str, str]  # for each layout's subject


_EACH_PERIOD = "Each row of a log is one period."
_PROBABILITY = Meaning(
    "probabilities",
    r"p|pr|\w*prob(a|s|ability|abilities)?|chances?|likelihoods?|weights?",
    {
        "model": "To read it, add columns=probability:{}, or likewise probability_low or probability_high.",
        "log": "Each row of a log counts once.",
        "request": "To read it, add columns=probability:{}.",
    },
)
_COUNT = Meaning(
    "counts",
    r"n|cnt|counts?|freq|frequenc(y|ies)|occurrences?",
    {"model": "To read it, add columns=count:{}.", "log": "Give each step a row of its own."},
)
_RATE = Meaning(
    "rates",
    r"rates?|intensit(y|ies)|hazards?|lambda",
    {
        "model": "To read it as the rate of an event, add columns=rate:{0}, or map it, as in columns=cost_rate:{0}.",
        "log": _EACH_PERIOD,
    },
)
_DURATION = Meaning(
    "durations",
    r"durations?|sojourn|elapsed|dt|tau",
    {"model": "To read it, add columns=duration:{}.", "log": _EACH_PERIOD},
)
_STAGE = Meaning(
    "stages",
    r"stages?",
    {
        "model": "Make the stage a part of each state.",
        "log": "To put the rows in its order, add columns=time:{}.",
        "request": "To read it as the stage, which counts from 0, add columns=stage:{}.",
    },
)
_TIME = Meaning("stages or times", r"t|times?|timesteps?|steps?|periods?|epochs?", _STAGE.remedies)
_TERMINATES = "If nothing follows those rows, add columns=terminated:{0}."
_ENDING = Meaning(
    "the ends of episodes",
    r"(is)?(dones?|terminals?)|terminat(ed|es?|ions?)|truncat(ed|es?|ions?)|timeouts?|absorbing|end(s|ed)?|finished",
    {
        "model": _TERMINATES,
        "log": _TERMINATES + " If only the record stops, as at a time limit, add columns=truncated:{0}.",
    },
)


def check_names(unread: list[FileColumn], read: Collection[str], layout: Layout, faults: Faults) -> None:
    # Rows that say what follows them, or when they happened, need no other order.
    is_ordered = layout.subject == "log" and ("time" in read or "next_state" in read)
    meanings = [_PROBABILITY, _COUNT, _RATE, _DURATION, _STAGE, _ENDING] + [_TIME] * (not is_ordered)
    meanings = [meaning for meaning in meanings if layout.subject in meaning.remedies]
    for column in unread:
        if meaning := next((meaning for meaning in meanings if _suggests(column, meaning)), None):
            remedy = meaning.remedies[layout.subject].format(column.name)
            remedy += f" To have it valued, add measures={column.name}." * (layout.subject == "model")
            faults.add((), f"The column {quote(column.name)} may give {meaning.gives}. {remedy} {_to_drop(column)}")


def _suggests(column: FileColumn, meaning: Meaning) -> bool:
    """Whether a header suggests the meaning. A longer one, such as `rate source`, must head numbers as well."""
    matches = [bool(re.fullmatch(meaning.words, word)) for word in words(column.name)]
    if meaning is _ENDING:
        return any(matches) and column.holds in ("flags", "unknown")
    return matches == [True] or (any(matches) and column.may_hold_numbers)


def check_weights(read: dict[str, str], faults: Faults) -> None:
    """Refuses a file that says in two ways how likely its outcomes are. `read` has the header of each column."""
    if len(headers := [read[name] for name in WEIGHTS if name in read]) > 1:
        found = f"The columns {quote_some(headers)} each say how likely an outcome is."
        faults.add((), f"{found} Keep one, as with ignore_columns={headers[-1]}.")


def check_numbers(unread: list[FileColumn], model: dict[str, Any], faults: Faults) -> None:
    """Refuses unread numbers, which may be probabilities, where a state and action have several rows and none."""
    if any(model[name].null_count < len(model[name]) for name in WEIGHTS if name in model):
        return
    pairs = pa.table({name: model[name] for name in ("state", "action")}).flatten()
    pairs = pairs.cast(pa.schema(dict.fromkeys(pairs.column_names, pa.large_string())))
    if len(pairs.group_by(pairs.column_names).aggregate([])) < len(pairs):
        for column in _numeric(unread):
            found = f"A state and action have several rows but no probabilities, which {quote(column.name)} may give."
            faults.add((), f"{found} {_PROBABILITY.remedies['model'].format(column.name)} {_to_drop(column)}")


def check_strays(unread: list[FileColumn], faults: Faults) -> None:
    """Refuses numbers in a matrix under a header that is no state's, and may be a misspelt one."""
    for column in _numeric(unread):
        found = f"The header {quote(column.name)} is not among the states, or it is there twice."
        faults.add((), f"{found} Check its spelling, or list it in terminal_states or measures. {_to_drop(column)}")


def _numeric(unread: list[FileColumn]) -> list[FileColumn]:
    return [column for column in unread if column.may_hold_numbers and not column.is_index]


def _to_drop(column: FileColumn) -> str:
    return f"If it does not matter, add ignore_columns={column.name}."
