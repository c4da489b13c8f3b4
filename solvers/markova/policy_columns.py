"""Turns a policy that is written as columns, as a result's `policy_probabilities` is, into the options' own forms."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from markova.errors import Fault, Faults, InvalidInput, Path, quote

_LISTS = (list, tuple, np.ndarray)


def is_columns(policy: Any) -> bool:
    """Whether a policy is given as columns. A map by label may have a state called "state", but no list under it."""
    if not isinstance(policy, dict) or not isinstance(state := policy.get("state"), (Mapping, *_LISTS)):
        return False
    return not isinstance(state, dict) or any(isinstance(each, _LISTS) for each in state.values())


def has_labels(columns: Mapping[str, Any]) -> bool:
    return isinstance(state := columns["state"], _LISTS) and len(state) > 0 and not isinstance(state[0], Mapping)


def as_dict(policy: Any) -> Any:
    """A result's own columns as a caller would write them. Anything else is left as it is."""
    if is_dataclass(policy):
        return {name: column for name, column in vars(policy).items() if column is not None}
    return policy


def by_label(columns: Mapping[str, Any]) -> dict[Any, Any]:
    """Columns of labels as a map from each state to its actions' probabilities, or to None."""
    states, actions = (_listed(columns[name], (name,)) for name in ("state", "action"))
    chances = columns.get("probability", [1.0] * len(states))
    _require_lengths([states, actions, chances], ())
    faults, choices = Faults(), dict[Any, Any]()
    for row, (state, action, chance) in enumerate(zip(states, actions, chances, strict=True)):
        if type(state) not in (int, str) or not (action is None or type(action) in (int, str)):
            name, cell = ("action", action) if type(state) in (int, str) else ("state", state)
            faults.add((name, row), f"The {name} is {quote(cell)}. It must be a string or an integer.")
            continue
        choice = choices.setdefault(state, {})
        if action is not None:
            choice[action] = choice.get(action, 0) + chance
    faults.raise_any()
    return {state: _plainest(choice) for state, choice in choices.items()}


def _plainest(choice: dict[Any, float]) -> Any:
    return next(iter(choice)) if list(choice.values()) == [1] else choice or None


def split_stages(options: Any) -> Any:
    """The options, with `policy_by_stage` in place of a `policy` that has the column `stage`."""
    if not isinstance(options, dict) or options.get("policy") is None or options.get("policy_by_stage") is not None:
        return options
    if not is_columns(policy := as_dict(options["policy"])) or policy.get("stage") is None:
        return options
    stages, faults, rows = _listed(policy["stage"], ("policy", "stage")), Faults(), dict[int, list[int]]()
    columns = {name: column for name, column in policy.items() if name != "stage" and column is not None}
    _require_lengths([stages, *(part for name in columns for part in _parts(columns[name], name))], ("policy",))
    for row, stage in enumerate(stages):
        if type(stage) is int and stage >= 0:
            rows.setdefault(stage, []).append(row)
        else:
            faults.add(("policy", "stage", row), f"The stage is {quote(stage)}. It must be a whole number from 0.")
    if (missing := min(set(range(len(rows))) - rows.keys(), default=None)) is not None:
        faults.add(("policy", "stage"), f"Stage {missing} has no rows. Stages count the decisions from 0.")
    faults.raise_any()
    by_stage = [{name: _take(column, rows[at]) for name, column in columns.items()} for at in range(len(rows))]
    return options | {"policy": None, "policy_by_stage": by_stage}


def _parts(column: Any, name: str) -> list[Any]:
    """The lists in a column: its own, or one for each variable."""
    return [_listed(part, ("policy", name)) for part in (column.values() if isinstance(column, Mapping) else [column])]


def _take(column: Any, rows: list[int]) -> Any:
    if hasattr(column, "take"):
        return column.take(rows, 0) if isinstance(column, np.ndarray) else column.take(rows)
    if isinstance(column, Mapping):
        return {name: _take(part, rows) for name, part in column.items()}
    return [column[row] for row in rows]


def _listed(column: Any, path: Path) -> Any:
    if not isinstance(column, _LISTS):
        raise InvalidInput(Fault(path, "Give a list, with an item for each row."))
    return column.tolist() if isinstance(column, np.ndarray) else column


def _require_lengths(columns: list[Any], path: Path) -> None:
    if len(set(map(len, columns))) > 1:
        raise InvalidInput(Fault(path, "The columns must all have the same length."))
