"""Solves or evaluates for the worst case, and values the same policy under the probabilities as given."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf, nan
from typing import Any, cast

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model import Model
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.certificates.discounted import certify
from markova.planning.criteria import CRITERIA
from markova.planning.measures import attach, start_of
from markova.planning.methods import METHODS
from markova.planning.methods.method import Task
from markova.planning.operators.dynamics import dynamics_of, under_policy
from markova.planning.operators.interface import Backup
from markova.planning.options import NEEDS_A_POLICY, EvaluateOptions, SolveOptions
from markova.planning.partial_policies import check_unreached, hide_unknown, refuse_reached
from markova.planning.presentation import present
from markova.planning.reductions.reachability import Unresolved
from markova.planning.robust import iteration
from markova.planning.robust.operator import RobustOperator
from markova.planning.robust.sets import sets_of
from markova.planning.solution import Solution
from markova.planning.solvers.backward_induction import solve_by_stage
from markova.planning.uncertainty import Uncertainty
from markova.policies import AnyPolicy, read_policies
from markova.types import Floats, Integers

Plan = Callable[[Model, EvaluateOptions, Budget], Solution]


def plan_robustly(
    model: Model, options: SolveOptions | EvaluateOptions, budget: Budget, values: Floats, plan: Plan
) -> Solution:
    """From the initial or final `values`, for a model that has been through `for_discount`. `plan` is the plain one."""
    assert options.uncertainty
    by_stage, followed = vars(options).get("policy_by_stage"), None
    if isinstance(options, EvaluateOptions) and by_stage is None:
        if options.policy is None:
            raise InvalidInput(Fault(("policy",), NEEDS_A_POLICY))
        followed = read_policies(model, {("policy",): options.policy}, allow_partial=True)
    is_built = True
    try:
        sets, support = sets_of(model, options.uncertainty, options.discount_factor, budget.interrupted)
    except Unresolved:  # the widest sets stand in, and nothing is claimed of their values
        (sets, support), is_built = sets_of(model, Uncertainty(l1=2), options.discount_factor), False
    values = support.derived(dynamics_of).padded(values[: model.n_states])
    undecided = followed.undecided(model) if followed else np.zeros(0, bool)
    chain = under_policy(support, followed) if followed and undecided.any() else None
    if chain:
        refuse_reached(support, chain, undecided, ("policy",))

    operator = RobustOperator(sets, support, options.discount_factor, followed)
    task = Task(operator, np.where(operator.terminal, 0.0, values), options, budget, model)
    answer = _answer(task) if by_stage is None else _by_stage(task, by_stage, float(abs(sets.reward).max(initial=0)))
    if not is_built:
        answer = answer._replace(error_bound=inf, loss_bound=inf)
    solution = present(model, options, budget, answer, task, lambda: operator.q_values(answer.next_values))
    if chain:
        hide_unknown(support, chain, undecided, solution)
    _add_nominal(solution, model, _as_evaluation(options, answer, model.n_states), budget, plan)
    return solution


def _answer(task: Task) -> Answer:
    options, terminal = task.options, task.operator.terminal.nonzero()[0]
    with np.errstate(over="ignore"):  # a proposal may overflow, and then fails its certificate
        if options.method == "auto" and options.criterion == "discounted":
            return task.budget.follow(certify(backup, options.discount, terminal) for backup in iteration.backups(task))
        return CRITERIA[options.criterion].solve(task, METHODS[options.method])


def _by_stage(task: Task, policies: Sequence[AnyPolicy], largest_reward: float) -> Answer:
    operator, model = task.operator, task.model
    assert isinstance(operator, RobustOperator)
    assert model

    def backup_at(stage: int, values: Floats) -> Backup:
        operator.followed = read_policies(model, {("policy_by_stage", stage): policies[stage]})
        return operator(values)

    check_unreached(model, policies, task.budget.iterations_left)
    return solve_by_stage(backup_at, operator.discount, len(policies), task.values, task.budget, largest_reward)


def _as_evaluation(options: SolveOptions | EvaluateOptions, answer: Answer, n_states: int) -> EvaluateOptions:
    """The options that evaluate the result's policy with no uncertainty."""

    def policy_of(choice: Integers) -> AnyPolicy:
        return lambda _: choice[:n_states]

    given: dict[str, Any] = {name: getattr(options, name) for name in ("discount", "horizon", "final_values")}
    if isinstance(options, EvaluateOptions):
        given |= {"policy": options.policy, "policy_by_stage": options.policy_by_stage}
    elif answer.choice_by_stage is None:
        given["policy"] = policy_of(answer.choice)
    else:
        given["policy_by_stage"] = list(map(policy_of, answer.choice_by_stage))
    return cast(EvaluateOptions, EvaluateOptions.model_construct(**given))


def _add_nominal(solution: Solution, model: Model, options: EvaluateOptions, budget: Budget, plan: Plan) -> None:
    start = start_of(model)
    nominal = plan(replace(model, start=start), options, budget.within(solution.tolerance))
    solution.start_value = float(start[start > 0] @ solution.values[start > 0])
    # It has no bound of its own, so it is given only if it is as accurate as the rest.
    allowed = max(solution.tolerance, budget.tolerance(abs(nominal.start_value or 0.0)))
    is_accurate = nominal.error_bound <= (
        max(allowed, solution.error_bound) if nominal.status == "precision_limit" else allowed
    )
    solution.nominal_start_value = nominal.start_value if is_accurate else nan
    if not is_accurate and solution.status == "converged":
        solution.status = nominal.status
    if nominal.measures:
        attach(solution, nominal.measures, budget)
