"""A result's lists by state: as columns where states have variables, and cut down to some states.

These take a `Solution`, or any result that names its fields alike.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from typing import Any, TypeVar

import numpy as np

from markova.errors import Fault, Faults, InvalidInput, Path
from markova.limits import LIMITS
from markova.model.labels import find, find_states
from markova.model.records import Records, Spaces
from markova.planning.solution import PolicyProbabilities
from markova.policies.listed import ranges, runs
from markova.types import Integers, Labels

Result = TypeVar("Result")

BY_STATE = ("states", "values", "policy", "bias", "values_by_stage", "policy_by_stage", "action_gaps", "occupancy")


def in_columns(result: Result, spaces: Spaces | None) -> Result:
    """The result with columns in place of labels that are positions in these spaces, and with `state_count`."""
    if spaces is None:
        return result
    states, actions = partial(Records.of, spaces.states), partial(Records.of, spaces.actions)
    result = _changed(
        result,
        states=states,
        policy=actions,
        policy_by_stage=partial(_by_stage, actions),
        policy_probabilities=partial(_changed, state=states, action=actions),
        q_values=partial(_changed, state=states, action=actions),
        iterates=partial(_changed, policy=_each(actions)),
    )
    vars(result)["state_count"] = vars(result)["states"].count
    return result


def rows_at(states: Labels | Records, at: Sequence[Any], path: Path = ("at",)) -> Integers:
    """The row of each of a caller's states."""
    if isinstance(states, Records):
        return states.find(at, path)
    rows = find_states(states, at, path, faults := Faults(), keyed=False)
    faults.raise_any()
    return rows


def at_states(result: Result, at: Sequence[Any] | None) -> Result:
    """The result with only these states, in this order, in every list."""
    if at is None:
        return result
    fields = vars(result)
    rows = rows_at(fields["states"], at)
    _check_repeats(fields, rows)
    pairs = _pairs_of(fields["q_values"].state, _take(rows, fields["states"])) if fields.get("q_values") else rows[:0]
    kept, kept_pairs = partial(_take, rows), partial(_take, pairs)
    return _changed(
        result,
        **dict.fromkeys(BY_STATE, kept),
        policy_probabilities=partial(_probabilities_at, kept(fields["states"])),
        q_values=lambda q: replace(q, **{name: kept_pairs(column) for name, column in vars(q).items()}),
        iterates=partial(_changed, values=kept, policy=kept, bias=kept, q_values=kept_pairs),
    )


def without_lists(result: Result) -> Result:
    """The result with nothing that has an item for each state."""
    lists = (*BY_STATE, "visits", "policy_probabilities", "q_values", "iterates")
    return _changed(result, **dict.fromkeys(lists, lambda _: None))


def _probabilities_at(states: Labels | Records, policy: PolicyProbabilities) -> PolicyProbabilities:
    """Each stage's rows for these states. Every stage lists the same states, so one search serves them all."""
    state = policy.state.positions if isinstance(policy.state, Records) else policy.state
    stage = np.zeros(len(state), np.int64) if policy.stage is None else policy.stage
    first = np.flatnonzero(np.append(True, (state[1:] != state[:-1]) | (stage[1:] != stage[:-1])))
    groups = np.arange(len(first)).reshape(stage[-1] + 1, -1)
    rows = _rows_of(groups[:, _pairs_of(state[first[groups[0]]], states)].ravel(), first, len(state))
    return _changed(policy, **dict.fromkeys(vars(policy), partial(_take, rows)))


def _check_repeats(fields: dict[str, Any], rows: Integers) -> None:
    """A state may be asked for again and again, which must not make a small result a huge one."""
    q, iterates, most = fields.get("q_values"), fields.get("iterates"), int(np.bincount(rows).max(initial=0))
    lists = [
        fields.get("values_by_stage"),
        q and q.value,
        (mixed := fields.get("policy_probabilities")) and mixed.probability,
        *([*iterates.values, *(iterates.q_values or ())] if iterates else ()),
    ]
    if most > 1 and most * sum(each.size for each in lists if each is not None) > 10 * LIMITS.stage_values:
        raise InvalidInput(
            Fault(("at",), f"A state is listed {most:,} times, which is too often for a result of this size.")
        )


def _changed(result: Result, **changes: Callable[[Any], Any]) -> Result:
    fields = vars(changed := copy(result))
    fields |= {name: change(fields[name]) for name, change in changes.items() if fields.get(name) is not None}
    return changed


def _each(change: Callable[[Any], Any]) -> Callable[[Any], list[Any]]:
    return lambda items: list(map(change, items))


def _by_stage(change: Callable[[Labels], Records], stages: Labels) -> list[Records]:
    """Most stages of a long horizon repeat the one before, and share its records."""
    firsts, lengths = runs(stages)
    return list(chain.from_iterable(map(repeat, map(change, stages[firsts]), lengths.tolist())))


def _take(rows: Integers, items: Any) -> Any:
    if isinstance(items, list):
        taken = {key: _take(rows, each) for key, each in {id(each): each for each in items}.items()}
        return [taken[id(each)] for each in items]
    return items.take(rows) if isinstance(items, Records) else items.take(rows, -1)


def _pairs_of(state: Any, wanted: Any) -> Integers:
    """The rows of each wanted state in turn, where a state's rows lie together."""
    state, wanted = (each.positions if isinstance(each, Records) else each for each in (state, wanted))
    first = np.flatnonzero(np.append(True, state[1:] != state[:-1])) if len(state) else np.zeros(0, np.int64)
    groups = find(state[first], wanted.tolist()) if len(first) else first
    return _rows_of(groups[groups >= 0], first, len(state))  # a terminal state has no rows


def _rows_of(groups: Integers, first: Integers, count: int) -> Integers:
    """The rows of each of these groups in turn, out of `count` rows in groups that begin at `first`."""
    return ranges(first[groups], np.diff(first, append=count)[groups])
