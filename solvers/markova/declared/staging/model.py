"""A declared model whose expectation is staged, and the choice between that and listing it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from markova.declared.likeness import measures_alike
from markova.declared.model import Declared
from markova.declared.staging.elimination import eliminate
from markova.declared.staging.faults import Checks
from markova.declared.staging.measures import Followed
from markova.declared.staging.operators import Evaluation, StagedOperator
from markova.declared.staging.pairs import Pairs
from markova.declared.staging.regrouping import regrouped
from markova.declared.staging.rewards import Summed, conditions_of, summed, tabulate
from markova.declared.staging.steps import Meter
from markova.declared.staging.sweeps import Sweeps
from markova.declared.staging.tuning import TUNING
from markova.errors import Fault, InvalidInput
from markova.planning.operators.dynamics import NONE
from markova.planning.operators.interface import Operator
from markova.types import PLAIN, Floats, Integers


def prefers_listing(declared: Declared) -> bool:
    """Whether the model is so small that its table, which serves every criterion and method, is solved as soon.

    A timed model is never staged.
    """
    size = declared.size
    is_small = (size.outcomes or 0) <= TUNING.listed_outcomes and (size.listing_work or 0) <= TUNING.listing_work
    return declared.is_timed or (size.can_be_listed and is_small)


def staged(declared: Declared, stage: int | None = None, interrupted: Callable[[], bool] = lambda: False) -> "Staging":
    """Refuses any fault that listing would, and raises `TooLarge` past a limit or `Unresolved` once `interrupted()`."""
    kept: dict[str, Staging] = {} if declared.kept is None else declared.kept
    if "staging" not in kept:
        kept["staging"] = _staged(declared, stage, interrupted, kept.pop("staging alike", None))
    return kept["staging"]


def _staged(
    declared: Declared, stage: int | None, interrupted: Callable[[], bool], like: "Staging | None"
) -> "Staging":
    """`like` is of a model that moves alike."""
    assert not declared.is_timed
    declared.require_solvable()
    declared.check_stage(stage)
    parsed, stage, terminal = declared.parsed, stage if declared.uses_stage else None, declared.terminal
    meter = Meter(
        f"The model has {declared.states.count:,} states and {declared.actions.count:,} actions.", interrupted
    )
    pairs, checks = Pairs(declared, stage), Checks(declared, stage, meter)
    allowed = [tabulate(condition, pairs, meter) for condition in conditions_of(parsed.allowed)]
    checks.allowed(allowed)
    *arrival, ends, amount = regrouped(parsed.graph, [*parsed.next, parsed.terminated, parsed.amount])
    if like:
        sweeps = like._sweeps
    else:
        expectation = eliminate([*pairs.state_axes, *pairs.action_axes], arrival, meter, ends)
        can_end = not parsed.terminated.is_constant or parsed.terminated.detail
        sweeps = Sweeps(pairs, expectation, np.append(terminal, True) if can_end else terminal, meter)
    amounts = summed(amount, -1.0 if declared.minimise else 1.0, allowed, pairs, meter)
    (checks.measure if like else checks.step)(sweeps, amounts.rewards)
    if like and measures_alike(parsed, like.declared.parsed):
        return Staging(declared, sweeps, amounts, like._measures)
    formulas = (regrouped(parsed.graph, [each])[0] for each in parsed.measures.values())
    measures = [summed(each, 1.0, allowed, pairs, meter) for each in formulas]
    for each in measures:
        checks.measure(sweeps, each.rewards)
    return Staging(declared, sweeps, amounts, measures)


@dataclass(frozen=True)
class Staging:
    """Any number of threads may use it. Its values are rewards, so a cost is negative.

    They are over the states in order, and then one terminal state if outcomes can be terminated.
    """

    declared: Declared
    _sweeps: Sweeps
    _summed: Summed
    _measures: list[Summed]

    @property
    def n_states(self) -> int:
        return len(self._sweeps.terminal)

    @property
    def largest_reward(self) -> float:
        """At least the size of every pair's mean reward."""
        return self._summed.largest

    def operator(self, discount: float, policy: ArrayLike | Literal["uniform"] | None = None) -> Operator:
        """The optimal operator, or that of a policy: "uniform", or an action's number for each state."""
        if policy is None:
            return StagedOperator(self._sweeps, self._summed, float(discount))
        choice = None if isinstance(policy, str) else self._checked(np.asarray(policy, np.int64))
        return Evaluation(self._sweeps, self._summed, float(discount), choice)

    def followed(self, choice: Integers | None) -> Followed:
        """For the measures of a policy that an operator has taken: its actions, or None if it is uniform."""
        return Followed(self._sweeps, self._measures, None if choice is None else self._padded(choice))

    def q_values(self, discount: float, values: Floats, states: ArrayLike) -> Floats:
        """A row for each of these states and a column for each action, with NaN where that is not available."""
        values, wanted = np.require(values, float, PLAIN), np.asarray(states, np.int64)
        if values.shape != (self.n_states,):
            raise ValueError(f"There must be {self.n_states} values.")
        return self._sweeps.q_values(self._summed.rewards, float(discount), values, wanted)

    def _checked(self, policy: Integers) -> Integers:
        states, actions = self.declared.states, self.declared.actions
        if policy.shape not in ((states.count,), (self.n_states,)):
            raise InvalidInput(Fault(("policy",), f"Give an action for each of the {states.count:,} states."))
        acts, policy = ~self.declared.terminal, policy[: states.count]
        known = policy.clip(0, actions.count - 1)
        if (wrong := acts & ((known != policy) | np.isnan(self._summed.rewards.under(known)))).any():
            state = int(wrong.argmax())
            action = actions.written(actions.coordinates([known[state]])[:, 0])
            what = f"{action} is not allowed" if known[state] == policy[state] else "no action is given"
            raise InvalidInput(
                Fault(("policy",), f"In state {states.written(states.coordinates([state])[:, 0])}, {what}.")
            )
        return self._padded(np.where(acts, policy, NONE))

    def _padded(self, choice: Integers) -> Integers:
        return np.pad(choice[: self.n_states], (0, max(self.n_states - len(choice), 0)), constant_values=NONE)
