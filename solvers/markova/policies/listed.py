"""What the policies that list their states share: stages, and states in which the action is drawn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.errors import Fault, InvalidInput
from markova.model.records import Records
from markova.types import Floats, Integers, Labels


class Rows(NamedTuple):
    """A row for each action that a policy may take, in order of slot. A slot is `stage * states + state`."""

    slot: Integers
    action: Integers  # among the policy's `actions`
    probability: Floats


@dataclass(frozen=True)
class ListedPolicy(ABC):
    states: Any
    actions: Any  # those that it takes, and one that stands for having none
    choice: NDArray[np.unsignedinteger[Any]]  # [stage][state], among `actions`
    horizon: int | None  # without one, a single stage serves for ever
    mixtures: Rows | None = None  # the slots that have several actions, in which `choice` is one of them

    @property
    def has_acted(self) -> bool:
        """Whether it has built what it finds states by, which for millions of them takes a while."""
        return "_has_acted" in vars(self)

    @abstractmethod
    def find(self, states: Any) -> Integers:
        """The position of each of a caller's states."""

    @abstractmethod
    def states_at(self, positions: Integers) -> Any:
        """These states, as a result lists them."""

    @abstractmethod
    def actions_at(self, positions: NDArray[Any]) -> Any:
        """These of `actions`, as a result lists them."""

    @abstractmethod
    def _as_option(self, stage: int) -> dict[str, Any]: ...

    def as_options(self) -> dict[str, Any]:
        """The policy as the option `policy` or `policy_by_stage` of `evaluate` and `simulate`."""
        if not self.horizon:
            return {"policy": self._as_option(0)}
        if self.mixtures:
            return {"policy_by_stage": list(map(self._as_option, range(self.horizon)))}
        stages: list[dict[str, Any]] = []
        for stage, length in zip(*runs(self.choice), strict=True):
            stages += [self._as_option(stage)] * int(length)
        return {"policy_by_stage": stages}

    def at(self, stage: int) -> Any:
        """The action in every state, of a policy that does not randomise."""
        return self.actions_at(self.choice[stage])

    def counts(self, slots: Integers) -> Integers:
        """How many rows each of these slots has. One with no action has one all the same."""
        first, stop = self._spans(slots)
        counts: Integers = np.maximum(stop - first, 1)
        return counts

    def _spans(self, slots: Integers) -> NDArray[np.intp]:
        """Where each slot's rows begin and end in `mixtures`."""
        return np.searchsorted(self.mixtures.slot if self.mixtures else slots[:0], [slots, slots + 1])

    def rows(self, slots: Integers) -> Rows:
        """The rows of each of these slots in turn."""
        action = self.choice.take(slots).astype(np.int64)
        if not (mixtures := self.mixtures):
            return Rows(slots, action, np.ones(len(slots)))
        (first, stop), counts = self._spans(slots), self.counts(slots)
        rows = Rows(slots.repeat(counts), action.repeat(counts), np.ones(counts.sum()))
        is_mixed, entries = (stop > first).repeat(counts), ranges(first, stop - first)
        rows.action[is_mixed], rows.probability[is_mixed] = mixtures.action[entries], mixtures.probability[entries]
        return rows

    def _draw(self, states: Any, stage: int | None, seed: int | None) -> NDArray[Any]:
        """For each of a caller's states, one of `actions`. Each draw is independent of the others."""
        stage, positions = checked_stage(stage, self.horizon), self.find(states)
        chosen: NDArray[Any] = self.choice[stage].take(positions)
        if mixtures := self.mixtures:
            first, stop = self._spans(positions + stage * self.choice.shape[1])
            if (is_mixed := stop > first).any():
                points = self._cumulative[first] + np.random.default_rng(seed).random(len(first))
                drawn = np.minimum(self._cumulative.searchsorted(points, "right"), stop) - 1
                chosen[is_mixed] = mixtures.action[drawn[is_mixed]]
        vars(self)["_has_acted"] = True
        return chosen

    @cached_property
    def _cumulative(self) -> Floats:
        assert self.mixtures
        return np.append(0, self.mixtures.probability.cumsum())


def checked_stage(stage: int | None, horizon: int | None) -> int:
    """The stage that a caller asks a policy about. The default is the first."""
    if stage is not None and horizon is None:
        raise InvalidInput(Fault(("stage",), "The policy has no horizon, and so no stages. Leave stage out."))
    if stage and horizon and not 0 <= stage < horizon:
        raise InvalidInput(Fault(("stage",), f"stage is {stage}. The policy has the stages 0 to {horizon - 1}."))
    return stage or 0


def runs(rows: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row and the length of each run of equal rows."""
    firsts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(1)))
    return firsts, np.diff(firsts, append=len(rows))


def ranges(first: Integers, counts: Integers) -> Integers:
    """So many numbers from each of these on, end to end."""
    numbers: Integers = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
    return numbers


def count_of(items: Labels | Records) -> int:
    return items.count if isinstance(items, Records) else items.size
