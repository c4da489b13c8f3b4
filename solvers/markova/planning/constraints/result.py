"""Solves under constraints, and certifies the policy that is returned. The certificate trusts no mixture."""

import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import NamedTuple

import numpy as np

from markova.errors import Infeasible, InvalidInput
from markova.model import Model
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.constraints.generation import HAIR, Dual, Generation
from markova.planning.constraints.master import ROUNDING
from markova.planning.constraints.pricing import FAINT, optimum
from markova.planning.constraints.problem import Problem
from markova.planning.constraints.whole import proposal
from markova.planning.measures import attach, value_measures
from markova.planning.measures.stationary import from_start
from markova.planning.methods.method import Task
from markova.planning.operators.dynamics import NONE, under_policy
from markova.planning.operators.sparse import SparseOperator
from markova.planning.options import SolveOptions
from markova.planning.presentation import present
from markova.planning.solution import ConstraintValue, MeasureValue, PolicyProbabilities, Solution
from markova.planning.solvers import backward_induction
from markova.policies import Choices
from markova.types import Floats

# Once time is up, the policy may still be valued for this many seconds, and this share of the time so far.
GRACE_SECONDS, GRACE_SHARE = 1.0, 0.25


class _Valued(NamedTuple):
    """A randomised policy, with what the planner certifies of it."""

    policy: Choices
    answer: Answer
    reward: MeasureValue
    measures: dict[str, MeasureValue]
    usage: Floats  # of each limit
    doubt: Floats  # in that


def plan_constrained(model: Model, options: SolveOptions, final: Floats, budget: Budget) -> Solution:
    """`final` has the values after a horizon."""
    problem, finishing = Problem.of(model, options, final), Budget(budget.tolerance, should_stop=_after_grace(budget))
    search = Generation(problem, budget, finishing)
    if not budget.exhausted() and (proposed := proposal(problem, (options.max_seconds or inf) / 2)):
        search.start_from(*proposed)
    search.run()
    valued = _valued(problem, policy := search.policy(), search, finishing)
    if options.average and _falls_short(valued, search, budget):
        with suppress(Infeasible):
            valued = _valued(problem, _rerouted(problem, policy, search, budget, finishing), search, finishing)
    if _falls_short(valued, search, budget) and (fault := search.pricer.obstacle(under_policy(model, valued.policy))):
        raise InvalidInput(fault)
    return _presented(problem, options, valued, search, budget)


def _rerouted(problem: Problem, policy: Choices, search: Generation, budget: Budget, finishing: Budget) -> Choices:
    """A mixed policy may pass through another's recurrent class, where a stationary one must stay. So this solves
    again with no way out of those classes, to find how to share the start among them."""
    recurs = sum(search.pricer.visits(each)[0] * weights[each.group] for each, weights in search.master.mixture())
    kept = np.asarray(recurs)[problem.dynamics.state] < FAINT * ROUNDING
    kept[policy.pair] = True
    closed = problem._replace(dynamics=problem.dynamics.restricted(kept), amounts=problem.amounts.compress(kept, 1))
    (again := Generation(closed, budget, finishing)).run()
    policy = again.policy()
    return policy._replace(pair=kept.nonzero()[0][policy.pair])


def _after_grace(budget: Budget) -> Callable[[], bool]:
    began, deadline = time.perf_counter(), inf

    def is_over() -> bool:
        nonlocal deadline
        now = time.perf_counter()
        if deadline == inf and budget.interrupted():
            deadline = now + GRACE_SECONDS + GRACE_SHARE * (now - began)
        return now > deadline

    return is_over


def _valued(problem: Problem, policy: Choices, search: Generation, budget: Budget) -> _Valued:
    model, options, limits = problem.model, problem.options, problem.limits
    n, tolerance = problem.dynamics.n_states, budget.tolerance(abs(search.master.value) if search.is_feasible else 0)
    # A model's own choices leave out the state that stands for an ending.
    policy = policy._replace(first=np.append(policy.first[:-1].reshape(-1, n)[:, : model.n_states], policy.first[-1]))

    def choices(stages: range) -> Choices:
        first = policy.first[stages.start * model.n_states : stages.stop * model.n_states + 1]
        return Choices(first - first[0], policy.pair[first[0] : first[-1]], policy.chance[first[0] : first[-1]])

    aside = budget.aside(lambda _: tolerance / 8)
    if options.horizon:
        size, largest = n + problem.dynamics.size * n // model.n_pairs, float(abs(model.mean_reward).max())
        given = size, largest, options.discount_factor, options.horizon, problem.final, aside
        answer = backward_induction.follow(lambda stages: under_policy(model, choices(stages)), *given)
    else:
        answer = optimum(problem, under_policy(model, policy), np.zeros(n), aside)
    # An error in a measure counts in the bound at its price.
    priced = tolerance / max(8 * float(search.dual.prices @ abs(limits.factor)), 16)
    aside = budget.aside(lambda size: min(priced, budget.tolerance(size) / 16))
    measures = value_measures(model, choices if options.horizon else policy, options, aside)
    limited = [measures[problem.constraints[at].measure] for at in limits.constraint]
    values = [
        each.value if stage == NONE or each.by_stage is None else each.by_stage[stage]
        for each, stage in zip(limited, limits.stage, strict=True)
    ]
    usage, doubt = limits.factor * values, abs(limits.factor) * [each.error_bound for each in limited]
    return _Valued(policy, answer, from_start(answer, problem.start), measures, usage, doubt)


def _falls_short(valued: _Valued, search: Generation, budget: Budget) -> bool:
    """Whether the policy surely does worse than a mixture that is the best that can be found."""
    if not search.is_feasible or budget.exhausted():
        return False
    master, reward = search.master, valued.reward
    allowed = np.maximum([budget.tolerance(abs(each)) for each in master.most], HAIR * master.scale)
    is_within = (valued.usage - valued.doubt <= master.most + allowed).all()
    return not (
        is_within and reward.value + reward.error_bound >= master.value - budget.tolerance(valued.answer.size) / 2
    )


def _loss_bound(problem: Problem, valued: _Valued, dual: Dual) -> float:
    """Against the best policy that passes no limit by more than this one may, and so against any within them all."""
    reward = valued.reward
    bound = dual.bound(np.maximum(problem.limits.most, valued.usage + valued.doubt))
    loss = bound - reward.value + reward.error_bound
    return max(loss, reward.error_bound) if loss < inf else inf


def _presented(
    problem: Problem, options: SolveOptions, valued: _Valued, search: Generation, budget: Budget
) -> Solution:
    model, limits, policy = problem.model, problem.limits, valued.policy
    with np.errstate(invalid="ignore"):
        passed = np.nan_to_num(valued.usage + valued.doubt - limits.most, nan=inf, posinf=inf)
    tolerance = budget.tolerance(valued.answer.size)
    # A default tolerance follows a limit's own size, since that of costs in millions would let any share pass.
    own = np.array([budget.tolerance(each) for each in search.master.scale]).clip(max=tolerance)
    allowed = np.maximum([budget.tolerance(abs(each)) for each in limits.most], own)
    is_near = search.is_feasible and (passed <= np.maximum(allowed, HAIR * search.master.scale)).all()
    bound = max(valued.answer.error_bound, _loss_bound(problem, valued, search.dual)) if is_near else inf
    answer = valued.answer._replace(error_bound=bound, unverified=valued.answer.unverified or any(passed > allowed))

    shown, task = problem.options.model_copy(update={"include": options.include}), None
    if "occupancy" in options.include:
        task = Task(SparseOperator(under_policy(model, policy), shown.discount_factor), answer.values, shown, budget)
    solution = present(model, shown, budget, answer, task)
    solution.tolerance = float(allowed.max(where=passed > tolerance, initial=tolerance)) if is_near else tolerance
    starts = problem.start[: model.n_states] > 0
    solution.start_value = float(problem.start[: model.n_states][starts] @ solution.values[starts])
    attach(solution, valued.measures, budget)

    stage = np.arange(len(policy.first) - 1).repeat(np.diff(policy.first)) // model.n_states
    states, actions = model.states[model.state[policy.pair]], model.actions[model.action[policy.pair]]
    solution.policy_probabilities = PolicyProbabilities(
        states, actions, policy.chance, stage if options.horizon else None
    )
    solution.constraints = []
    for at, each in enumerate(problem.constraints):
        figures = [column[limits.constraint == at] for column in (limits.signed(valued.usage), search.dual.prices)]
        value, price = figures if each.each_stage else [column.item() for column in figures]
        solution.constraints.append(ConstraintValue(each.measure, value, price))
    if not is_near:
        warning = "The run ended before it found a policy that is sure to meet the limits. This one came nearest."
        solution.warnings = [*(solution.warnings or ()), warning]
    return solution
