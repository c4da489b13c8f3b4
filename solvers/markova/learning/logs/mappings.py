"""Reads what callers key by label. A policy and vectors may name states and pairs that the log lacks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from markova.errors import Fault, Faults, InvalidInput, quote, quote_some
from markova.learning.logs.log import Log
from markova.model import Model, Spaces, from_table
from markova.model.combinations import written_columns
from markova.model.labels import find
from markova.model.mappings import find_pairs
from markova.policies import Policy, policy_probabilities
from markova.policy_columns import is_columns
from markova.types import Floats, Integers, Labels


def logged_states(
    states: Labels, keys: Sequence[object], field: str, keyed: bool = False, error: type[InvalidInput] = InvalidInput
) -> Integers:
    """The position of each of the field's states, which are a map's keys if `keyed`. Refuses any that the log lacks."""

    def describe(at: int) -> Fault:
        detail = f"The log has no state {quote(keys[at])}. Its states are {quote_some(states)}."
        return Fault((field, str(keys[at]) if keyed else at), detail)

    found, faults = find(states, keys), Faults(error)
    faults.add_where(found < 0, describe)
    faults.raise_any()
    return found


def logged_probabilities(log: Log, policy: Policy) -> tuple[Floats, Floats]:
    """The policy's chance of each of the model's pairs, and in each state its chance of any other."""
    model = log.counts.model
    if policy == "uniform":
        return policy_probabilities(model, policy), np.zeros(model.n_states)
    if log.spaces:
        policy = by_json_text(log.spaces, policy)
    known = {str(state): choice for state, choice in policy.items() if choice is not None and choice != {}}
    states, actions = (list(map(str, labels)) for labels in (model.states[model.state], model.actions[model.action]))
    named = [(state, str(action)) for state, choice in known.items() for action in _actions(choice)]
    # The policy is checked as any other, against a model that has its pairs as well.
    every_state, every_action = map(list, zip(*zip(states, actions, strict=True), *named, strict=True))
    table = {"state": every_state, "action": every_action, "next_state": every_state, "reward": [0] * len(every_state)}
    wider = from_table(table, normalize=True)
    chances = policy_probabilities(wider, known)
    pairs = find_pairs(wider, find(wider.states, states), find(wider.actions, actions))
    logged, chances[pairs] = chances[pairs], 0
    lacking = np.append(np.bincount(wider.state, chances), 0)
    return logged, lacking[find(wider.states, model.states.tolist())]


def by_json_text(spaces: Spaces, policy: Mapping[Any, Any]) -> dict[str, Any]:
    """A policy that is given as columns, as a map by JSON text. It may hold values that the log's spaces lack."""
    if not is_columns(policy):
        detail = 'This log\'s states have variables. Give "uniform", or the columns state and action.'
        raise InvalidInput(Fault(("policy",), detail))
    states, actions = (
        written_columns(space, policy[name], ("policy", name))
        for space, name in zip(spaces, ("state", "action"), strict=True)
    )
    chances = [1.0] * len(states) if policy.get("probability") is None else policy["probability"]
    if not len(states) == len(actions) == len(chances):
        raise InvalidInput(Fault(("policy",), "The columns must all have the same length."))
    choices: dict[str, Any] = {}
    for state, action, chance in zip(states, actions, chances, strict=True):
        if state is not None and action is not None:
            choice = choices.setdefault(state, {})
            choice[action] = choice.get(action, 0) + chance
    return choices


def _actions(choice: Any) -> Any:
    return choice if isinstance(choice, Mapping) else [choice]


def logged_vectors(model: Model, vectors: dict[Any, Any]) -> dict[Any, Any]:
    """The vectors of the model's states and pairs. One under a misspelt name is still missed under the right one."""
    kept = {}
    for (key, given), state in zip(vectors.items(), find(model.states, list(vectors)).tolist(), strict=True):
        if state >= 0 and isinstance(given, dict):
            tried = set(map(str, model.actions_of(state)))
            kept[key] = {action: vector for action, vector in given.items() if str(action) in tried}
        elif state >= 0:
            kept[key] = given
    return kept
