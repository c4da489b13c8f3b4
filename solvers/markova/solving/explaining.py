"""Says why a policy acts as it does: what each action is worth, and what the next best would cost."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from markova.declared import Declared
from markova.errors import Fault, InvalidInput
from markova.model import Model
from markova.planning import Solution, SolveOptions
from markova.planning.solution import QValues
from markova.policies import ListedPolicy, policy_of
from markova.policies.listed import checked_stage
from markova.solving.action_values import ActionValues, QTable, Valued, action_values_of
from markova.types import Floats

NOT_KNOWN = (
    "The values of this policy's actions are not known. Evaluate it on a model, with q_values in include, or save a "
    "new version from a solve without constraints or from a learner of Q-values, which keep them."
)


@dataclass
class Explanation:
    q_values: QValues
    """The value of taking each available action once, and following the policy from then on."""
    action_gaps: Floats
    """How much worse each state's next best action is. Infinite where there is none, and NaN where none is known."""

    @classmethod
    def of(cls, states: Any, valued: Valued, minimise: bool) -> "Explanation":
        """`states` has one row for each of `valued.counts`."""
        counts, action, value = valued
        owner = np.arange(len(counts)).repeat(counts)
        # NaN sorts last, so each state's first two are its best that are known.
        ranked, first = np.append(value[np.lexsort((-value, owner))], [np.nan] * 2), counts.cumsum() - counts
        best, second = ranked[first], ranked[first + 1]
        gaps = np.subtract(best, second, out=np.zeros(len(counts)), where=best != second)
        q_values = QValues(states.take(owner), action, 0.0 - value if minimise else value)
        return cls(q_values, np.where(counts > 1, gaps, np.inf))


def explain(
    model: Model | Declared, result: Any, states: list[Any], stage: int | None = None, **options: Any
) -> Explanation:
    """Each action's value in these states, under the result of `solve` or `learn`. Give a solve's own `options`."""
    if not isinstance(result, Solution):
        if result.learned_policy:
            checked_stage(stage, None)
            return cast(Explanation, result.learned_policy.explain(states))
        learned = result.q_values and QTable.of(result, model.minimise)
        return explanation(policy_of(result), learned, states, stage)
    given = SolveOptions(**options)
    mismatch = InvalidInput(Fault(("result",), "Give a result that lists every state, with the options of its solve."))
    if given.at is not None or given.criterion != result.criterion:
        raise mismatch
    policy, values = policy_of(result), action_values_of(model, given, result)
    explained = explanation(policy, values, states, stage)
    if values and not given.average:
        # With another discount or other final values, the best action would not be worth what its state is.
        counts, _, q = values.at(positions := policy.find(states), stage or 0)
        best = np.fmax.reduceat(q, (counts.cumsum() - counts)[counts > 0]) * (-1 if model.minimise else 1)
        solved = result.values if result.values_by_stage is None else result.values_by_stage[stage or 0]
        if not np.allclose(best, solved[positions[counts > 0]], rtol=1e-9, atol=2 * result.error_bound + 1e-9):
            raise mismatch
    return explained


def explanation(policy: ListedPolicy, values: ActionValues | None, states: list[Any], stage: int | None) -> Explanation:
    if values is None:
        raise InvalidInput(Fault(("include",), NOT_KNOWN))
    positions = policy.find(states)
    valued = values.at(positions, checked_stage(stage, policy.horizon))
    return Explanation.of(policy.states_at(positions), valued, values.minimise)
