"""Reads policies, which callers key by label, into arrays."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.errors import Fault, Faults, InvalidInput, Path, quote, quote_some
from markova.model.groups import offsets, sort_by
from markova.model.labels import find
from markova.model.mappings import find_pairs
from markova.model.mdp import Model
from markova.model.records import Records
from markova.model.validation import sums_to_one
from markova.policies.columns import read_columns
from markova.policy_columns import is_columns
from markova.types import Flags, Floats, Indices, Integers

# A map is by label, or has the columns `state` and `action`.
Policy = Literal["uniform"] | Mapping[Any, Any]


class Choices(NamedTuple):
    """The pairs that a policy may take, state by state, and their chances. Several policies lie end to end."""

    first: Indices  # for each state
    pair: Integers
    chance: Floats

    @classmethod
    def of(cls, model: Model, probabilities: Floats) -> "Choices":
        """The choices of a policy that is given as a probability for each pair."""
        used = probabilities > 0
        return cls(offsets(used)[model.first_pair], used.nonzero()[0], probabilities[used])

    def probabilities(self, model: Model) -> Floats:
        """The probability of each of the model's pairs."""
        return np.bincount(self.pair, self.chance, model.n_pairs).astype(float, copy=False)

    def undecided(self, model: Model) -> Flags:
        """The states that have actions, but in which a partial policy takes none."""
        undecided: Flags = (self.first[1:] == self.first[:-1]) > model.terminal
        return undecided


# The function gives each state's pair, or -1.
AnyPolicy = Policy | Callable[[Model], Integers] | Choices


def policy_probabilities(model: Model, policy: Policy, path: Path = ("policy",)) -> Floats:
    """The probability of each pair's action in its state."""
    return read_policies(model, {path: policy}).probabilities(model)


def read_policies(model: Model, policies: Mapping[Path, AnyPolicy], *, allow_partial: bool = False) -> Choices:
    """The choices of policies, keyed by where the caller wrote each. A partial one has None for some action."""
    by_label = all(isinstance(policy, str | Mapping) and not is_columns(policy) for policy in policies.values())
    if (model.spaces and policies) or not by_label:
        parts = [_pairs(model, policy, path, allow_partial) for path, policy in policies.items()]
        slots = np.concatenate(
            [model.state[pair] + np.int64(at * model.n_states) for at, (pair, _) in enumerate(parts)]
        )
        pair, chance = map(np.concatenate, zip(*parts, strict=True))
        return _grouped(slots, pair, chance, len(parts) * model.n_states)
    return _read_maps(model, policies, allow_partial)


def _pairs(model: Model, policy: AnyPolicy, path: Path, allow_partial: bool) -> tuple[Integers, Floats]:
    """The pairs that one policy may take, and their weights."""
    if isinstance(policy, Choices):
        return policy.pair, policy.chance
    if callable(policy):
        pairs = (chosen := policy(model))[chosen >= 0]
        return pairs, np.ones(len(pairs))
    if isinstance(policy, str):
        return np.arange(model.n_pairs), np.ones(model.n_pairs)
    if not (model.spaces and isinstance(states := model.state_list, Records)):
        raise InvalidInput(Fault(path, "This policy is over variables, but the model's states are labels."))
    rows = read_columns(states, model.spaces.actions, model.terminal, policy, path, allow_partial)
    action = model.actions.searchsorted(rows.action).clip(max=len(model.actions) - 1)
    pairs = find_pairs(model, rows.state, np.where(model.actions[action] == rows.action, action, -1))
    actions, faults = Records(model.spaces.actions, rows.action), Faults()
    faults.add_where(
        pairs < 0,
        lambda at: Fault(
            (*path, "action"), f"State {states.written(rows.state[at])} has no action {actions.written(at)}."
        ),
    )
    faults.raise_any()
    return pairs, rows.chance


def _read_maps(model: Model, policies: Mapping[Path, Any], allow_partial: bool) -> Choices:
    paths, n = list(policies), model.n_states
    uniform = [at for at, policy in enumerate(policies.values()) if policy == "uniform"]
    maps: list[Any] = [{} if policy == "uniform" else policy for policy in policies.values()]
    keys, choices = list(chain.from_iterable(maps)), list(chain.from_iterable(given.values() for given in maps))
    policy_of_key, states = np.arange(len(maps)).repeat(list(map(len, maps))), find(model.states, keys)
    is_plain = {int, str}.issuperset(map(type, choices))  # each choice is one action
    key, actions, weights = (np.arange(len(keys)), choices, np.ones(len(keys))) if is_plain else _entries(choices)
    pairs = find_pairs(model, states[key], find(model.actions, actions))

    def fault(at: int, detail: str) -> Fault:
        return Fault((*paths[policy_of_key[at]], str(keys[at])), detail)

    def unavailable(entry: int) -> Fault:
        state = states[key[entry]]
        available = model.actions_of(state)
        advice = f"Its actions are {quote_some(available)}." if len(available) else "It is terminal: leave it out."
        return fault(key[entry], f"State {quote(model.states[state])} has no action {quote(actions[entry])}. {advice}")

    faults, known, slot = Faults(), states >= 0, policy_of_key * n + states
    faults.add_where(~known, lambda at: fault(at, f"There is no state {quote(keys[at])}."))
    faults.add_where((pairs < 0) & known[key], unavailable)
    if not is_plain:
        sums, acts = np.bincount(key, weights, len(keys)), np.bincount(key, minlength=len(keys)) > 0
        faults.add_where(
            ~(weights >= 0),
            lambda at: fault(key[at], f"The probability of action {quote(actions[at])} must be from 0 to 1."),
        )
        faults.add_where(
            acts & ~sums_to_one(sums),
            lambda at: fault(at, f"The action probabilities in state {quote(keys[at])} sum to {sums[at]:.10g}, not 1."),
        )
        known &= acts | allow_partial
    covered = model.terminal[None].repeat(len(maps), 0)
    covered.ravel()[slot[known]] = True
    if uniform:
        covered[uniform] = True
    faults.add_where(
        ~covered,
        lambda at: Fault(paths[at // n], f"The policy needs an action for state {quote(model.states[at % n])}."),
    )
    faults.raise_any()

    slot = slot[key]
    if uniform:
        more = np.add.outer(np.multiply(uniform, n), model.state).ravel()
        slot, weights = np.append(slot, more), np.append(weights, np.ones(len(more)))
        pairs = np.append(pairs, np.tile(np.arange(model.n_pairs), len(uniform)))
    return _grouped(slot, pairs, weights, len(maps) * n)


def _entries(choices: list[Any]) -> tuple[Integers, list[Any], Floats]:
    """For each action that the choices name: which choice that is, the action, and its probability."""
    mixes = [
        choice if type(choice) is dict or isinstance(choice, Mapping) else {} if choice is None else {choice: 1.0}
        for choice in choices
    ]
    weights = np.array([weight for mix in mixes for weight in mix.values()], float)
    return np.arange(len(mixes)).repeat(list(map(len, mixes))), list(chain.from_iterable(mixes)), weights


@kernel(allocates=True)
def _grouped(slot: Integers, pair: Integers, weight: Floats, n_slots: int) -> Choices:
    """The choices in order of slot, without the weights of 0, and with each slot's weights rescaled to 1."""
    key, total = np.empty(len(slot), np.uint32), np.zeros(n_slots)
    for entry in range(len(slot)):
        key[entry] = slot[entry] if weight[entry] else n_slots
        total[slot[entry]] += weight[entry]
    order, first = sort_by(key, n_slots + 1)
    choices = Choices(first[:-1], np.empty(first[n_slots], np.int64), np.empty(first[n_slots]))
    for place in range(first[n_slots]):
        entry = order[place]
        choices.pair[place], choices.chance[place] = pair[entry], weight[entry] / total[slot[entry]]
    return choices
