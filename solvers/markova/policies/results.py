"""Takes the policy out of a result, so that it can act and be compared without the model."""

from typing import Any

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model.labels import find
from markova.model.mdp import Model
from markova.model.records import Records
from markova.policies.listed import Rows, count_of
from markova.policies.space import SpacePolicy
from markova.policies.table import TablePolicy
from markova.types import Floats, Integers, Labels


def policy_of(result: Any) -> TablePolicy | SpacePolicy:
    """The policy that `solve` or `learn` found, in the states that its result lists."""
    fields, states = vars(result), result.states
    if mixed := fields.get("policy_probabilities"):
        slot, horizon = positions_in(states, mixed.state), None if mixed.stage is None else int(mixed.stage[-1]) + 1
        slot = slot + mixed.stage * count_of(states) if horizon else slot
        return from_rows(states, slot, mixed.action, mixed.probability, horizon)
    if (policy := fields.get("policy_by_stage")) is None and (policy := result.policy) is None:
        raise InvalidInput(Fault(("result",), "This result lists no policy."))
    return SpacePolicy.of(states, policy) if isinstance(states, Records) else TablePolicy.of(states, policy)


def positions_in(states: Labels | Records, wanted: Any) -> Integers:
    """Where each state of one of a result's columns lies in its `states`."""
    return states.rows_of(wanted, ("states",)) if isinstance(states, Records) else find(states, wanted.tolist())


def actions_of(model: Model) -> Labels | Records:
    """The model's actions, as a result lists them."""
    return Records(model.spaces.actions, model.actions) if model.spaces else model.actions


def distinct(items: Labels | Records) -> tuple[Any, Integers]:
    """The distinct items, and where each item lies among them."""
    if isinstance(items, Records):
        positions, codes = np.unique(items.positions, return_inverse=True)
        return Records(items.space, positions), codes
    labels = items.tolist()
    code = {label: at for at, label in enumerate(dict.fromkeys(labels))}
    return np.array(list(code), object), np.fromiter(map(code.__getitem__, labels), np.int64, len(labels))


def from_rows(
    states: Labels | Records, slot: Integers, action: Any, probability: Floats, horizon: int | None
) -> TablePolicy | SpacePolicy:
    """From a row for each action that has a chance. A slot that has no row has no action."""
    order = slot.argsort(kind="stable")
    taken, codes = distinct(action.take(order))
    rows, n_states = Rows(slot[order], codes, probability[order]), count_of(states)
    choice = np.full((horizon or 1, n_states), count_of(taken), np.min_scalar_type(count_of(taken)))
    choice.put(rows.slot, codes)
    repeats = rows.slot[1:] == rows.slot[:-1]
    mixed = np.append(repeats, False) | np.append(False, repeats)
    mixtures = Rows(*(column[mixed] for column in rows)) if repeats.any() else None
    if isinstance(states, Records):
        return SpacePolicy(states, Records(taken.space, np.append(taken.positions, -1)), choice, horizon, mixtures)
    return TablePolicy(states.tolist(), [*taken.tolist(), None], choice, horizon, mixtures)
