"""Counts the states in which a policy's action is worse than the best, going by the optimal Q-values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from markova.comparing.scenarios import AnyModel
from markova.declared import Declared, TooLarge
from markova.model import Model
from markova.model.groups import group_maxima
from markova.planning import EvaluateOptions, Solution, SolveOptions
from markova.planning.operators.interface import NotListed
from markova.policies import AnyPolicy, read_policies
from markova.solving.action_values import Lookahead
from markova.solving.formulas import for_declared, for_table
from markova.solving.stages import ListedStage, at_stage
from markova.types import Floats

# Gives how far a policy falls short of the best action in each state
Shortfalls = Callable[[AnyPolicy], Floats]


def needs_q_values(model: AnyModel, options: SolveOptions) -> bool:
    """Whether the solve should list them, since they take more than a plain backup."""
    return bool(model.is_timed or options.uncertainty) and not (options.horizon or options.constraints)


def count_suboptimal(
    model: AnyModel,
    options: SolveOptions,
    optimum: Solution,
    evaluations: Sequence[EvaluateOptions],
    interrupted: Callable[[], bool],
) -> list[int] | None:
    """For policies that have been evaluated. None if it is interrupted."""
    # The errors in two Q-values could part actions that tie.
    margin, ahead = max(optimum.tolerance, 2 * optimum.error_bound), Lookahead.of(model, options, optimum)
    resolve: Any = for_declared if isinstance(model, Declared) else for_table
    policies = [resolve(model, each) for each in evaluations]
    is_worse = np.zeros((len(policies), len(optimum.values)), bool)
    for stage in range(options.horizon or 1):
        if interrupted():
            return None
        taken = [each.policy_by_stage[stage] if each.policy_by_stage else each.policy for each in policies]
        try:
            shortfalls = list(map(_shortfalls(model, optimum, ahead, stage), taken))
        except (NotListed, TooLarge):
            assert isinstance(model, Declared)
            shortfalls = list(map(_listed(model.listed(stage), optimum, ahead, stage), taken))
        is_worse |= np.array(shortfalls)[:, : is_worse.shape[1]] > margin
    counts: list[int] = is_worse.sum(1).tolist()
    return counts


def _shortfalls(model: AnyModel, optimum: Solution, ahead: Lookahead, stage: int) -> Shortfalls:
    if isinstance(model, Model):
        return _listed(model, optimum, ahead, stage)
    if model.is_listed:
        return _listed(model.listed(stage), optimum, ahead, stage)
    if isinstance(unlisted := at_stage(model, stage, lambda: False), ListedStage):
        return _listed(unlisted.model, optimum, ahead, stage)
    discount, best = ahead.options.discount_factor, unlisted.operator(ahead.options.discount_factor, None, ())
    values = np.pad(ahead.next_values[stage], (0, best.n_states - len(optimum.values)))
    highest = best(values).after
    return lambda policy: highest - unlisted.operator(discount, policy, ("policy",))(values).after


def _listed(model: Model, optimum: Solution, ahead: Lookahead, stage: int) -> Shortfalls:
    if optimum.q_values:
        q = model.signed(optimum.q_values.value)
    elif ahead.options.uncertainty:
        q = ahead.at(np.arange(model.n_states), stage).value
    else:
        q = ahead.of_pairs(model, stage)
    q = np.where(np.isnan(q), -np.inf, q)  # a gamble between the two infinities is never best
    best = group_maxima(model.first_pair, q)[model.state]
    gaps = np.subtract(best, q, out=np.zeros(len(q)), where=best != q)

    def shortfalls(policy: AnyPolicy) -> Floats:
        _, pair, chance = read_policies(model, {("policy",): policy}, allow_partial=True)
        return np.bincount(model.state[pair], chance * gaps[pair], model.n_states).astype(float)

    return shortfalls
