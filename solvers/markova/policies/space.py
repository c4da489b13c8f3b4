"""A policy over states that have variables. It lists no states, and takes a byte for each with up to 256 actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markova.model.records import Records
from markova.policies.listed import ListedPolicy
from markova.types import Integers


@dataclass(frozen=True)
class SpacePolicy(ListedPolicy):
    states: Records  # ascending
    actions: Records

    @classmethod
    def of(cls, states: Records, policy: Records | Sequence[Records]) -> Self:
        """From a result's `states`, and its `policy` or `policy_by_stage`."""
        stages = [policy] if isinstance(policy, Records) else policy
        space = stages[0].space
        is_taken = np.zeros(space.count + 1, bool)  # the last stands for having no action
        for stage in stages:
            is_taken[stage.positions] = True
        taken = is_taken.nonzero()[0]
        row = (is_taken.cumsum() - 1).astype(np.min_scalar_type(len(taken) - 1))
        choice = np.array([row[stage.positions] for stage in stages])
        actions = Records(space, np.where(taken == space.count, -1, taken))
        return cls(states, actions, choice, None if isinstance(policy, Records) else len(stages))

    def act(
        self, states: Sequence[Any], stage: int | None = None, seed: int | None = None
    ) -> list[dict[str, Any] | None]:
        """An object for each state's object, or None where there is no action. `seed` decides those that are drawn."""
        return self.actions_at(self._draw(states, stage, seed)).objects()

    def find(self, states: Sequence[Any]) -> Integers:
        return self.states.find(states, ("states",))

    def states_at(self, positions: Integers) -> Records:
        return self.states.take(positions)

    def actions_at(self, positions: NDArray[Any]) -> Records:
        return self.actions.take(positions)

    def _as_option(self, stage: int) -> dict[str, Any]:
        if not self.mixtures:
            return {"state": self.states, "action": self.at(stage)}
        first = stage * self.states.count
        slot, action, probability = self.rows(np.arange(first, first + self.states.count))
        columns = {"state": self.states_at(slot - first), "action": self.actions_at(action)}
        return columns | {"probability": probability.tolist()}
