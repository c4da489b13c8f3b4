"""States a solved policy as a simple rule, for a model that knows what its labels mean."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from markova.model import Model
from markova.planning.solution import Rule, Solution
from markova.types import Flags, Floats, Integers, Labels

# A horizon's rules that are read between two looks at the clock
RULES_AT_ONCE = 256
# The most times that a default bound is doubled under constraints
WIDENINGS = 6


class Bound(ABC):
    """A default limit on states that have no natural end, such as a queue's length.

    The states are consecutive integers, and the bound is at their upper end, or at the lower if `outward` is -1.
    """

    parameter: str  # with which a caller chooses the bound
    outward: int

    @abstractmethod
    def widened(self, added: int) -> "Describable":
        """The model with this many more states at the bound. Raises `InvalidModel` if that is too large."""

    @abstractmethod
    def is_reached(self, policies: Labels) -> bool:
        """Whether any of the policies, given as [stage][state], goes outward until the bound stops it."""

    @abstractmethod
    def holds_beyond(self, actions: Labels, periods: Floats) -> Flags:
        """Whether a rule that ends on each action is right for all states further out, with no bound.

        `periods` is the discounted number of decisions that follow the action, or in a timed model the discounted time.
        """


class Widening(ABC):
    """A template whose default bounds may be too narrow under constraints."""

    @property
    @abstractmethod
    def default_bounds(self) -> tuple[str, ...]:
        """The parameters that were left out."""

    @abstractmethod
    def widened(self, growth: int) -> Any:
        """The model with those bounds moved out by about this many times their size."""

    @property
    @abstractmethod
    def extent(self) -> dict[str, int]:
        """How far its states reach, by sizes of which larger ones cover smaller. Empty if they end naturally."""

    def wider(self) -> Iterator[Any]:
        """Each is about twice as wide as the last. Raises `InvalidModel` at one that is too large."""
        return (self.widened(2**times - 1) for times in range(1, 1 + WIDENINGS * bool(self.default_bounds)))


class Describable(Model, Widening):
    """A model that can describe its policies."""

    default_bound: Bound | None  # None if the states end naturally, or where the caller chose

    @property
    def default_bounds(self) -> tuple[str, ...]:
        return (self.default_bound.parameter,) if self.default_bound else ()

    @property
    def extent(self) -> dict[str, int]:
        return {self.default_bound.parameter: self.n_states - 1} if self.default_bound else {}

    def widened(self, growth: int) -> "Describable":
        assert self.default_bound
        return self.default_bound.widened(growth * self.n_states)

    @abstractmethod
    def rule(self, states: Labels, policy: Labels) -> Rule | None:
        """The rule that gives these actions in these states, if there is a simple one."""


def by_stage(solution: Solution) -> tuple[Floats, Labels]:
    """The values and the policy as [stage][state]. Without a horizon there is one stage."""
    if solution.values_by_stage is not None and solution.policy_by_stage is not None:
        return solution.values_by_stage, solution.policy_by_stage
    assert solution.policy is not None
    return solution.values[None], solution.policy[None]


def add_rules(
    model: Describable, solution: Solution, interrupted: Callable[[], bool], counts: Integers | None = None
) -> None:
    """Each stage's rule is read from its first `counts` states, or from its last if that is negative, or from all."""
    _, policies = by_stage(solution)

    def rule_at(stage: int) -> Rule | None:
        count = model.n_states if counts is None else counts[stage]
        kept = slice(count) if count > 0 else slice(count, None)
        return model.rule(model.states[kept], policies[stage, kept]) if count else None

    solution.rule = rule_at(0)
    if solution.policy_by_stage is None or (solution.status == "budget_reached" and interrupted()):
        return
    # Most stages of a long horizon repeat the one before, and share its rule.
    differs = (policies[1:] != policies[:-1]).any(1) | (False if counts is None else counts[1:] != counts[:-1])
    rules: list[Rule | None] = []
    for number, (first, stop) in enumerate(pairwise([0, *(np.flatnonzero(differs) + 1).tolist(), len(policies)]), 1):
        if number % RULES_AT_ONCE == 0 and interrupted():
            solution.status = "budget_reached"
            return
        rules += [rule_at(first)] * (stop - first)
    solution.rule_by_stage = rules
