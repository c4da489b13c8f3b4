"""A policy that lists an action for each state."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markova.errors import Fault, Faults, quote, quote_some
from markova.model.labels import PLAIN_INTEGER
from markova.policies.listed import ListedPolicy, runs
from markova.types import Integers, Label, Labels


@dataclass(frozen=True)
class TablePolicy(ListedPolicy):
    states: list[Label]
    actions: list[Label | None]  # None stands for having no action

    @classmethod
    def of(cls, states: Labels, policy: Labels) -> Self:
        """The table for an array of actions that is indexed [state], or with a horizon [stage][state]."""
        # Most stages of a long horizon repeat the one before.
        stages = policy.reshape(-1, len(states))
        firsts, lengths = runs(stages)
        chosen = stages[firsts].ravel().tolist()
        position = {action: at for at, action in enumerate(dict.fromkeys(chosen))}
        choice = np.fromiter(map(position.__getitem__, chosen), np.min_scalar_type(len(position)), len(chosen))
        horizon = len(policy) if policy.ndim == 2 else None
        return cls(states.tolist(), list(position), choice.reshape(-1, len(states)).repeat(lengths, 0), horizon)

    def act(self, states: list[Any], stage: int | None = None, seed: int | None = None) -> Labels:
        """An action for each state, or None where there is none. `seed` decides those that are drawn."""
        return self.actions_at(self._draw(states, stage, seed))

    def states_at(self, positions: Integers) -> Labels:
        return np.array([self.states[at] for at in positions.tolist()], object)

    def actions_at(self, positions: NDArray[Any]) -> Labels:
        actions: Labels = self._labels.take(positions)
        return actions

    def _as_option(self, stage: int) -> dict[str, Any]:
        choices: list[Any] = self.at(stage).tolist()
        if self.mixtures:
            first, stop = self.mixtures.slot.searchsorted([stage * len(choices), (stage + 1) * len(choices)])
            slot, action, chance = (column[first:stop] for column in self.mixtures)
            entries = zip(self.actions_at(action).tolist(), chance.tolist(), strict=True)
            states, counts = np.unique(slot % len(choices), return_counts=True)
            for state, count in zip(states.tolist(), counts.tolist(), strict=True):
                choices[state] = dict(islice(entries, count))
        return dict(zip(map(str, self.states), choices, strict=True))

    def find(self, states: list[Any]) -> Integers:
        position = self._position
        # To a dict, true and 1.0 are both the state 1.
        if self._is_all_text or set(map(type, states)) <= {int, str}:
            with suppress(KeyError, TypeError):
                return np.fromiter(map(position.__getitem__, states), np.int64, len(states))
        keys, faults = map(_label, states), Faults()
        found = np.array([position.get(key if key in position else _respelled(key), -1) for key in keys], np.int64)
        faults.add_where(found < 0, lambda at: Fault(("states", at), self._unknown(states[at])))
        faults.raise_any()
        return found

    def _unknown(self, state: Any) -> str:
        first, last = quote(self.states[0]), quote(self.states[-1])
        known = f"are {quote_some(self.states)}" if self._is_all_text else f"run from {first} to {last}"
        return f"The policy has no state {quote(state)}. Its states {known}."

    @cached_property
    def _is_all_text(self) -> bool:
        return set(map(type, self.states)) == {str}

    @cached_property
    def _position(self) -> dict[Label | None, int]:
        return {state: at for at, state in enumerate(self.states)}

    @cached_property
    def _labels(self) -> Labels:
        return np.array(self.actions, object)


def _label(state: Any) -> Label | None:
    return state if type(state) in (int, str) else None


def _respelled(key: Label | None) -> Label | None:
    """The label "1" for 1, and the reverse. No model has both, so either stands for the other."""
    if isinstance(key, str):
        return int(key) if PLAIN_INTEGER.fullmatch(key) else None
    return None if key is None else str(key)
