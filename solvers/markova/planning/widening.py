"""Plans a template, and widens its default bound until that no longer shapes the answer."""

import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from typing import Any, TypeVar, cast

import numpy as np

from markova.errors import Fault, InvalidModel
from markova.limits import LIMITS
from markova.model import Model
from markova.planning.options import EvaluateOptions, SolveOptions
from markova.planning.reductions.time import discounted_time
from markova.planning.rules import Bound, Describable, Widening, add_rules, by_stage
from markova.planning.solution import Solution
from markova.policy_columns import is_columns
from markova.types import Floats, Integers

Planner = Callable[[Model, SolveOptions | EvaluateOptions, Callable[[], bool] | None], Solution]
Task = TypeVar("Task")

_OPTIONS_BY_STATE = ("policy", "behavior_policy", "initial_policy", "initial_values", "final_values")


def fitted(task: Task, options: Any) -> Task:
    """A template as wide as the options' maps of states, if they come from a widened solve. Else it is unchanged."""
    if not isinstance(task, Widening) or not task.default_bounds:
        return task
    given = [*map(vars(options).get, _OPTIONS_BY_STATE), *(vars(options).get("policy_by_stage") or [])[:1]]
    return as_solved(task, max((_states_in(each) for each in given if isinstance(each, Mapping)), default=0))


def as_solved(task: Task, count: int) -> Task:
    """A template as a solve widened it to this many states. Else it is unchanged."""
    if not isinstance(task, Widening) or count <= (own := _states_of(task)):
        return task
    times, rest = divmod(count, own)
    if isinstance(task, Describable) and task.default_bound and times.bit_count() == 1 and not rest:
        return cast(Task, task.default_bound.widened(count - own))
    with suppress(InvalidModel, StopIteration):  # as under constraints
        if _states_of(wide := next(each for each in task.wider() if _states_of(each) >= count)) == count:
            return cast(Task, wide)
    return task


def _states_of(model: Any) -> int:
    if isinstance(model, Model):
        return model.n_states
    return int(model.states.count) if model.states.finite else sys.maxsize


def _states_in(given: Any) -> int:
    """A map's, or those of a policy's columns, which may have several rows for one."""
    if not is_columns(given):
        return len(given)
    with suppress(AttributeError, TypeError, ValueError):  # whoever reads the policy says what is wrong with it
        return len(np.unique(np.column_stack(list(given["state"].values())), axis=0))
    return 0


def plan_template(
    model: Describable, options: SolveOptions | EvaluateOptions, should_stop: Callable[[], bool] | None, plan: Planner
) -> Solution:
    """`plan` takes a model as it is. All its runs share the time that the options allow."""
    deadline = time.perf_counter() + (options.max_seconds or inf)

    def interrupted() -> bool:
        return time.perf_counter() > deadline or bool(should_stop and should_stop())

    bound, first = model.default_bound, fitted(model, options)
    solution = plan(first, options, should_stop)
    if isinstance(options, EvaluateOptions):
        return solution
    # The defaults are known to be wide enough where every future period counts in full.
    if bound is None or options.criterion in ("average", "total") or not _is_reached(first, solution):
        add_rules(first, solution, interrupted)
        return solution
    # A map of final values is written for these states, and says nothing of any others.
    if isinstance(options.final_values, Mapping) or solution.status == "budget_reached":
        add_rules(first, solution, interrupted)
        return _with_warning(solution, bound)
    again = options.model_copy(update={"initial_policy": None})
    return _widen(model, bound, first, solution, again, lambda wider: plan(wider, again, interrupted), interrupted)


def _widen(
    default: Describable,
    bound: Bound,
    model: Describable,
    solution: Solution,
    options: SolveOptions,
    solve: Callable[[Model], Solution],
    interrupted: Callable[[], bool],
) -> Solution:
    """Doubles the states until the values of the default ones stop changing, and every stage has its whole rule.

    At the limits on size, it is enough that the start value has stopped changing.
    """
    policies = by_stage(solution)[1]
    stages, periods = np.arange(len(policies)), _periods_after(model, options)
    is_settled = is_start_settled = False
    counts = np.zeros(len(policies), np.int64)
    while wider := _doubled(default, bound, model.n_states, len(stages)):
        if interrupted() or (latest := solve(wider)).status == "budget_reached":
            break
        if not _is_reached(wider, latest):
            add_rules(wider, latest, interrupted)
            return latest
        counts = _unchanged_states(solution, latest, bound.outward)
        is_settled = counts.min() >= default.n_states and _same_measures(solution, latest)
        model, solution = wider, latest
        is_start_settled = counts[0] > np.flatnonzero(cast(Floats, default.start)[:: bound.outward])[-1]
        outermost = by_stage(solution)[1][:, :: bound.outward][stages, counts - 1]
        counts *= (counts > 1) & bound.holds_beyond(outermost, periods)
        if is_settled and counts.all():
            break
    if not (wider or is_start_settled):
        detail = (
            f"The value has not settled at {model.n_states:,} states, and a wider {bound.parameter} would pass the "
            f"limits on size. Give the real {bound.parameter}, or look less far ahead."
        )
        raise InvalidModel(Fault(("model", "parameters", bound.parameter), detail))
    add_rules(model, solution, interrupted, counts * bound.outward)
    if is_settled or not wider:
        return solution
    solution.status, solution.error_bound, solution.policy_loss_bound = "budget_reached", inf, inf
    solution.trace.error_bound[-1] = inf
    return _with_warning(solution, bound)


def _is_reached(model: Describable, solution: Solution) -> bool:
    return (bound := model.default_bound) is not None and bound.is_reached(by_stage(solution)[1])


def _doubled(default: Describable, bound: Bound, n_states: int, n_stages: int) -> Describable | None:
    """None if it would be too large."""
    try:
        fits = 2 * n_states <= min(LIMITS.widened_states, LIMITS.stage_values // n_stages)
        return bound.widened(2 * n_states - default.n_states) if fits else None
    except InvalidModel:
        return None


def _unchanged_states(narrow: Solution, wide: Solution, outward: int) -> Integers:
    """For each stage, how many states, from the end that has no bound, come before the first whose value changed."""
    before = by_stage(narrow)[0][:, ::outward]
    after = by_stage(wide)[0][:, ::outward][:, : before.shape[1]]
    same = abs(after - before) <= narrow.tolerance + narrow.error_bound + wide.error_bound
    return cast(Integers, np.where(same.all(1), same.shape[1], same.argmin(1)))


def _same_measures(narrow: Solution, wide: Solution) -> bool:
    """Costs can be so small that the values settle first."""
    pairs = zip((narrow.measures or {}).values(), (wide.measures or {}).values(), strict=True)
    return not any(abs(a.value - b.value) > narrow.tolerance + a.error_bound + b.error_bound for a, b in pairs)


def _periods_after(model: Model, options: SolveOptions) -> Floats:
    """For each stage, the discounted number of decisions that follow it, or in a timed model the discounted time."""
    if model.is_timed:
        return np.array([discounted_time(options.discount_factor)])
    discount, left = options.discount_factor, np.arange(options.horizon)[::-1] if options.horizon else np.array([inf])
    return np.asarray(left if discount == 1 else discount * (1 - discount**left) / (1 - discount), float)


def _with_warning(solution: Solution, bound: Bound) -> Solution:
    advice = "The run stopped before it could be widened: allow it more"
    if solution.status != "budget_reached":
        advice = "It cannot be widened, since final_values does not cover the states beyond it: leave that out"
    warning = f"The default {bound.parameter} shapes this policy. {advice}, or give the real {bound.parameter}."
    solution.warnings = [*(solution.warnings or []), warning]
    return solution
