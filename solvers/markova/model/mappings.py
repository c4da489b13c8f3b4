"""Reads policies and values, which callers key by label, into arrays."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from markova.compiled import kernel
from markova.errors import Fault, Faults, Path, quote, quote_some
from markova.model.labels import find, find_states
from markova.model.mdp import Model
from markova.model.validation import sums_to_one
from markova.types import Floats, Indices, Integers, Label

Policy = Literal["uniform"] | Mapping[Any, Label | Mapping[Any, float] | None]
StateValues = float | Mapping[Any, float]


def state_values(model: Model, given: StateValues, path: Path = ("values",)) -> Floats:
    """A value for each state, as a reward. Terminal states and those left out get 0."""
    values = np.zeros(model.n_states)
    if isinstance(given, Mapping):
        faults = Faults()
        states = find_states(model.states, list(given), path, faults)
        faults.raise_any()
        values[states] = list(given.values())
        advice = "is terminal, so it is worth 0. Put its amount on the rows that lead to it."
        faults.add_where(
            model.terminal & (values != 0),
            lambda s: Fault((*path, str(model.states[s])), f"State {quote(model.states[s])} {advice}"),
        )
        faults.raise_any()
    elif given:
        values[:] = given
    else:
        return values
    values[model.terminal] = 0
    return model.signed(values)


def policy_probabilities(model: Model, policy: Policy, path: Path = ("policy",)) -> Floats:
    """The probability of each pair's action in its state."""
    if policy == "uniform":
        return 1 / np.diff(model.first_pair)[model.state]
    faults = Faults()
    keys, choices = list(policy), list(policy.values())
    states = find_states(model.states, keys, path, faults)

    key_of_entry, actions, weights = _entries(choices)
    entry_state = states[key_of_entry]
    pairs = find_pairs(model, entry_state, find(model.actions, actions))

    def fault(key: int, detail: str) -> Fault:
        return Fault((*path, str(keys[key])), detail)

    def unavailable(entry: int) -> Fault:
        state = entry_state[entry]
        available = model.actions[model.action[model.first_pair[state] : model.first_pair[state + 1]]]
        advice = f"Its actions are {quote_some(available)}." if len(available) else "It is terminal: leave it out."
        return fault(
            key_of_entry[entry], f"State {quote(model.states[state])} has no action {quote(actions[entry])}. {advice}"
        )

    faults.add_where((pairs < 0) & (entry_state >= 0), unavailable)
    faults.add_where(
        ~(weights >= 0),
        lambda i: fault(key_of_entry[i], f"The probability of action {quote(actions[i])} must be from 0 to 1."),
    )
    sums = np.bincount(key_of_entry, weights, len(keys))
    acts = np.bincount(key_of_entry, minlength=len(keys)) > 0
    faults.add_where(
        acts & ~sums_to_one(sums),
        lambda i: fault(i, f"The action probabilities in state {quote(keys[i])} sum to {sums[i]:.10g}, not 1."),
    )
    left_out = ~model.terminal
    left_out[states[acts & (states >= 0)]] = False
    faults.add_where(left_out, lambda s: Fault(path, f"The policy needs an action for state {quote(model.states[s])}."))
    faults.raise_any()

    return np.bincount(pairs, weights / np.bincount(entry_state, weights)[entry_state], model.n_pairs).astype(
        float, copy=False
    )


def _entries(choices: list[Any]) -> tuple[Integers, list[Any], Floats]:
    """For each action that the choices name: which choice that is, the action, and its probability."""
    if set(map(type, choices)) <= {int, str}:
        return np.arange(len(choices)), choices, np.ones(len(choices))
    mixes = [choice if isinstance(choice, Mapping) else {} if choice is None else {choice: 1.0} for choice in choices]
    weights = np.array([weight for mix in mixes for weight in mix.values()], float)
    return (
        np.arange(len(mixes)).repeat([len(mix) for mix in mixes]),
        [action for mix in mixes for action in mix],
        weights,
    )


def find_pairs(model: Model, states: Integers, actions: Integers) -> Integers:
    """The pair of each state and action, both given by position, or -1."""
    pairs = np.empty(len(states), np.int64)
    _find_pairs(
        model.first_pair,
        model.action,
        states,
        actions,
        states.argsort(kind="stable"),
        np.full(len(model.actions), -1),
        pairs,
    )
    return pairs


@kernel()
def _find_pairs(
    first_pair: Indices,
    action: Indices,
    states: Integers,
    actions: Integers,
    order: Integers,
    pair_of: Integers,
    pairs: Integers,
) -> None:
    current = -1
    for entry in order:
        state = states[entry]
        pairs[entry] = -1
        if state < 0 or actions[entry] < 0:
            continue
        if state != current:
            current = state
            for pair in range(first_pair[state], first_pair[state + 1]):
                pair_of[action[pair]] = pair
        if pair_of[actions[entry]] >= first_pair[state]:
            pairs[entry] = pair_of[actions[entry]]
