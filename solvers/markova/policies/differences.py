"""Finds the states in which two policies act differently."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from markova.errors import Fault, InvalidInput
from markova.model.records import Records
from markova.policies.listed import ListedPolicy
from markova.types import Integers

# Chances that differ by no more than this are the same: two solves of one problem may differ by as much.
SAME_PROBABILITY = 1e-6


@dataclass
class Change:
    state: Any
    before: Any
    """The action, or where it is drawn, a list of each `action` with its `probability`."""
    after: Any
    stage: int | None = None
    """Where either policy has a horizon."""


@dataclass
class Changes:
    state_count: int
    """The states that both policies have. Only these are compared."""
    changed_state_count: int
    added_state_count: int
    removed_state_count: int
    change_count: int
    """A state counts once for each stage at which it changed."""
    changes: list[Change]
    """The first of them, in order of stage and then of the later policy's states."""
    stage_count: int | None = None
    """The stages that both policies have. One with no horizon acts alike at every stage."""


def changes(before: ListedPolicy, after: ListedPolicy, limit: int = 1000) -> Changes:
    """Where `after` differs from `before`. States and actions are matched by what they are, not by their order."""
    old, new = common_states(before.states, after.states)
    horizon = min(filter(None, (before.horizon, after.horizon)), default=None)
    codes: dict[str, int] = {}
    old_codes, new_codes = (
        np.array([codes.setdefault(_key(action), len(codes)) for action in _every_action(policy)], np.int32)
        for policy in (before, after)
    )
    differs = old_codes[before.choice[:horizon, old]] != new_codes[after.choice[:horizon, new]]
    stage, state = np.broadcast_to(
        _mixed(before, old)[:horizon] | _mixed(after, new)[:horizon], differs.shape
    ).nonzero()
    if len(state):
        old_chances = _chances(before, _slots(before, stage, old[state]), old_codes, len(codes))
        new_chances = _chances(after, _slots(after, stage, new[state]), new_codes, len(codes))
        differs[stage, state] = abs(new_chances - old_chances).max(axis=1).toarray().ravel() > SAME_PROBABILITY
    stage, state = np.divmod(np.flatnonzero(differs)[:limit], max(len(new), 1))
    columns = (
        _items(after.states_at(new[state])),
        _choices(before, _slots(before, stage, old[state])),
        _choices(after, _slots(after, stage, new[state])),
        stage.tolist() if horizon else [None] * len(state),
    )
    counts = after.choice.shape[1] - len(new), before.choice.shape[1] - len(old), int(differs.sum())
    return Changes(len(new), int(differs.any(0).sum()), *counts, list(map(Change, *columns)), horizon)


def common_states(old: Any, new: Any) -> tuple[Integers, Integers]:
    """The position in each list of the states that both have, in the order of the later one's."""
    if isinstance(old, list) and isinstance(new, list):
        position = {str(state): at for at, state in enumerate(old)}
        found = np.array([position.get(str(state), -1) for state in new], np.int64)
        return found[found >= 0], np.flatnonzero(found >= 0)
    if isinstance(old, Records) and isinstance(new, Records) and set(old.space.headers) == set(new.space.headers):
        if old.space == new.space and old.is_whole and new.is_whole:
            return (every := np.arange(new.count)), every
        names = new.space.headers
        old_table, new_table = (
            pa.table({name: cells.cast(pa.string()) for name, cells in states.flat().items()}) for states in (old, new)
        )
        # The names of these two columns are longer than any variable's.
        old_row, new_row = (max(names, key=len) + end for end in "01")
        old_table = old_table.append_column(old_row, [np.arange(old.count)])
        joined = new_table.append_column(new_row, [np.arange(new.count)]).join(old_table, names, join_type="inner")
        joined = joined.sort_by(new_row)
        return joined[old_row].to_numpy(), joined[new_row].to_numpy()
    raise InvalidInput(Fault(("before",), "The two policies' states have different variables, so none can be matched."))


def _slots(policy: ListedPolicy, stage: Integers, state: Integers) -> Integers:
    slots: Integers = state + stage * policy.choice.shape[1] * bool(policy.horizon)
    return slots


def _mixed(policy: ListedPolicy, states: Integers) -> Any:
    is_mixed = np.zeros(policy.choice.shape, bool)
    is_mixed.put(policy.mixtures.slot if policy.mixtures else [], True)
    return is_mixed[:, states]


def _chances(policy: ListedPolicy, slots: Integers, codes: Any, n_actions: int) -> Any:
    """A matrix with a row for each of these slots, and a column for each action of either policy."""
    wanted, row = np.unique(slots, return_inverse=True)
    slot, action, probability = policy.rows(wanted)
    return sparse.csr_array((probability, (wanted.searchsorted(slot), codes[action])), (len(wanted), n_actions))[row]


def _choices(policy: ListedPolicy, slots: Integers) -> list[Any]:
    rows = policy.rows(np.unique(slots))
    found: dict[int, list[dict[str, Any]]] = {}
    for slot, action, chance in zip(
        rows.slot, _items(policy.actions_at(rows.action)), rows.probability.tolist(), strict=True
    ):
        found.setdefault(slot, []).append({"action": action, "probability": chance})
    return [found[slot] if len(found[slot]) > 1 else found[slot][0]["action"] for slot in slots]


def _every_action(policy: ListedPolicy) -> list[Any]:
    return policy.actions if isinstance(policy.actions, list) else policy.actions.objects()


def _items(column: Any) -> list[Any]:
    items: list[Any] = column.objects() if isinstance(column, Records) else column.tolist()
    return items


def _key(action: Any) -> str:
    """The same for 7 and "7", for 1 and 1.0 in a variable, and whatever the order of the variables."""
    if isinstance(action, dict):
        return repr(sorted((name, _key(value)) for name, value in action.items()))
    if isinstance(action, list):
        return repr(list(map(_key, action)))
    return "" if action is None else f"={action}".removesuffix(".0" if isinstance(action, float) else "")
