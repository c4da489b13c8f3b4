"""Policies with gaps. A learned policy is null wherever the learner never went, which does no harm off its path."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from markova.errors import Fault, Faults, Path, quote
from markova.model import Model, Policy, policy_probabilities
from markova.model.labels import find
from markova.planning import EvaluateOptions, Solution, SolveOptions, plan
from markova.simulators.chains import Chain
from markova.simulators.sampling import endings
from markova.types import Flags, Floats


def filled(model: Model, policy: Policy) -> tuple[Policy, Flags]:
    """The policy with a state's first action in each gap, and the states that are gaps."""
    gaps = np.zeros(model.n_states, bool)
    if policy == "uniform" or not (keys := [key for key, choice in policy.items() if choice is None]):
        return policy, gaps
    states = find(model.states, keys)
    (open_keys,) = ((states >= 0) & ~model.terminal[states]).nonzero()
    gaps[states[open_keys]] = True
    actions = model.action_labels(model.first_pair[states[open_keys]].astype(np.int64)).tolist()
    return {**policy, **{keys[at]: action for at, action in zip(open_keys, actions, strict=True)}}, gaps


def followable(model: Model, policy: Policy, path: Path, *, explored: bool = False) -> Floats:
    """Each pair's probability, provided that no episode can reach a gap. An `explored` one may take any action."""
    policy, gaps = filled(model, policy)
    probability = policy_probabilities(model, policy, path)
    if gaps.any():
        _refuse_reached(model, Chain(model, np.ones(model.n_pairs) if explored else probability), gaps, path)
    return probability


def plan_around_gaps(
    model: Model, options: SolveOptions | EvaluateOptions, should_stop: Callable[[], bool] | None = None
) -> Solution:
    """`plan`, for a policy that may have gaps. A value that depends on one is NaN."""
    if isinstance(options, SolveOptions) or options.policy is None:
        return plan(model, options, should_stop)
    policy, gaps = filled(model, options.policy)
    if not gaps.any():
        return plan(model, options, should_stop)
    chain = Chain(model, policy_probabilities(model, policy))
    _refuse_reached(model, chain, gaps, ("policy",))
    solution = plan(model, options.model_copy(update={"policy": policy}), should_stop)

    def hide(values: Floats, where: Flags) -> Floats:
        return np.where(where, np.nan, values)

    unknown = np.isfinite(chain.steps_to(gaps))
    solution.values = hide(solution.values, unknown)
    if solution.bias is not None:
        solution.bias = hide(solution.bias, unknown)
    if solution.values_by_stage is not None:
        solution.values_by_stage = hide(solution.values_by_stage, unknown)
    if solution.iterates is not None:
        solution.iterates.values = [hide(values, unknown) for values in solution.iterates.values]
    if solution.q_values is not None:
        leads_there = np.logical_or.reduceat(unknown[model.next_state] & ~endings(model), model.first_outcome[:-1])
        # Under the average criterion a pair is compared with its own state's gain as well.
        leads_there |= unknown[model.state] & options.average
        solution.q_values = replace(solution.q_values, value=hide(solution.q_values.value, leads_there))
    return solution


def reached(model: Model, state: int, path: Path) -> Fault:
    detail = f"The policy needs an action for state {quote(model.states[state])}, which an episode can reach."
    return Fault(path, f"{detail} Give it one or, if it was learned, learn for longer.")


def _refuse_reached(model: Model, chain: Chain, gaps: Flags, path: Path) -> None:
    faults = Faults()
    faults.add_where(gaps & np.isfinite(chain.steps_from_start()), lambda state: reached(model, state, path))
    faults.raise_any()
