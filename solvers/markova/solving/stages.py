"""A declared model at one stage, whether or not its transitions are listed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from markova.declared import Declared
from markova.declared.staging import Staging, prefers_listing, staged
from markova.declared.staging.measures import Followed
from markova.errors import Fault, InvalidInput, Path
from markova.model import Model, Records
from markova.model.mappings import find_pairs
from markova.planning.measures.horizon import Sums
from markova.planning.measures.listed import stages_of
from markova.planning.operators.dynamics import dynamics_of, under_policy
from markova.planning.operators.interface import NotListed, Operator
from markova.planning.operators.rows import q_from
from markova.planning.operators.sparse import SparseOperator
from markova.policies import AnyPolicy, read_policies
from markova.policies.columns import read_columns
from markova.solving.formulas import RuleAtStage
from markova.types import Floats, Integers


class Following(Protocol):
    """A policy at one stage."""

    @property
    def size(self) -> int:
        """About how many numbers it holds."""

    def advance(self, chances: Floats, sums: Sums) -> Floats:
        """Adds the stage to the sums, and gives the next one's chances."""


class Stage(Protocol):
    @property
    def largest_reward(self) -> float: ...

    def operator(self, discount: float, policy: AnyPolicy | None, path: Path) -> Operator:
        """The optimal operator, or that of the policy which the caller wrote at `path`."""

    def actions(self, choice: Integers) -> Integers:
        """The positions of the actions that the optimal operator chose."""

    def followed(self, policy: AnyPolicy | None, path: Path, actions: Integers) -> "Following":
        """For the measures of the policy, or else of these actions."""

    def q_values(self, discount: float, values: Floats, states: Integers) -> Floats:
        """A row for each of these states and a column for each action, with NaN where that is not available."""


@dataclass(frozen=True)
class ListedStage:
    model: Model

    @property
    def largest_reward(self) -> float:
        return float(abs(self.model.mean_reward).max(initial=0))

    def operator(self, discount: float, policy: AnyPolicy | None, path: Path) -> Operator:
        if policy is None:
            return SparseOperator(self.model.derived(dynamics_of), discount)
        return SparseOperator(under_policy(self.model, read_policies(self.model, {path: policy})), discount)

    def actions(self, choice: Integers) -> Integers:
        return np.append(self.model.action.astype(np.int64), -1)[choice]

    def followed(self, policy: AnyPolicy | None, path: Path, actions: Integers) -> Following:
        model, states = self.model, np.arange(self.model.n_states)
        taken = find_pairs(model, states, actions[states]) if policy is None else read_policies(model, {path: policy})
        return stages_of(model, taken)(range(1)).side_by_side()

    def q_values(self, discount: float, values: Floats, states: Integers) -> Floats:
        model, q = self.model, np.full((len(states), len(self.model.actions)), np.nan)
        row = np.full(model.n_states, -1)
        row[states] = np.arange(len(states))
        wanted = row[model.state] >= 0
        found = q_from(model.derived(dynamics_of), discount, values)
        q[row[model.state[wanted]], model.action[wanted]] = found[wanted]
        return q


@dataclass(frozen=True)
class UnlistedStage:
    staging: Staging

    @property
    def largest_reward(self) -> float:
        return self.staging.largest_reward

    def operator(self, discount: float, policy: AnyPolicy | None, path: Path) -> Operator:
        if policy is None or policy == "uniform":
            return self.staging.operator(discount, policy and "uniform")
        actions = self._actions(policy, path)
        try:
            return self.staging.operator(discount, actions)
        except InvalidInput as error:
            raise InvalidInput(Fault((*path, "action"), error.faults[0].detail)) from None

    def actions(self, choice: Integers) -> Integers:
        return choice

    def followed(self, policy: AnyPolicy | None, path: Path, actions: Integers) -> Followed:
        if policy is None:
            return self.staging.followed(actions)
        return self.staging.followed(None if policy == "uniform" else self._actions(policy, path))

    def q_values(self, discount: float, values: Floats, states: Integers) -> Floats:
        return self.staging.q_values(discount, values, states)

    def _actions(self, policy: Any, path: Path) -> Integers:
        if isinstance(policy, RuleAtStage):
            return policy.actions()
        declared = self.staging.declared
        rows = read_columns(Records(declared.states), declared.actions, declared.terminal, policy, path, True)
        if (((actions := rows.sure(declared.states.count)) < 0) > declared.terminal).any():
            subject = "A policy that mixes actions, or leaves a state without one,"
            raise not_listed(path, subject, "Give one action for each state")
        return actions


def at_stage(declared: Declared, stage: int, interrupted: Callable[[], bool]) -> Stage:
    """Raises `Unresolved` once `interrupted()`."""
    if prefers_listing(declared):
        return ListedStage(declared.listed(stage, interrupted))
    return UnlistedStage(staged(declared, stage, interrupted))


def not_listed(path: Path, subject: str, advice: str) -> NotListed:
    return NotListed(Fault(path, f"{subject} needs the model's transitions, which are too many to list. {advice}."))
