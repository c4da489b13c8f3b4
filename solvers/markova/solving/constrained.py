"""What constraints need of a declared model, and of a template whose bounds were left at their defaults."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from math import inf
from typing import Any

import numpy as np

from markova.declared import Declared
from markova.errors import Fault, Infeasible, InvalidInput, InvalidModel
from markova.limits import LIMITS
from markova.model import Measure, Model
from markova.model.groups import offsets
from markova.planning import Solution, SolveOptions
from markova.planning.constraints import StagedModel, check_names
from markova.planning.measures.averaged import Averaging
from markova.planning.operators.interface import NotListed
from markova.planning.rules import Widening
from markova.policies.listed import ranges

ShouldStop = Callable[[], bool] | None


def listed_for(declared: Declared, options: SolveOptions, interrupted: Callable[[], bool]) -> Model:
    """The model as one table. Raises `Unresolved` once `interrupted()`."""
    declared.require_solvable()
    check_names(declared.parsed.measures, options.constraints or [])
    declared.check_stage(options.horizon)
    stages = options.horizon or 1 if declared.uses_stage else 1
    if not declared.size.can_be_listed or stages * (declared.size.outcomes or 0) > LIMITS.listed_outcomes:
        whose = "every stage's" if declared.uses_stage else "the model's"
        detail = f"Constraints need {whose} transitions, which are too many to list. Make the model smaller"
        raise NotListed(Fault(("constraints",), f"{detail}, or put a price on the measure in the reward."))
    if declared.uses_stage:
        return _joined([declared.listed(stage, interrupted) for stage in range(stages)])
    listed = declared.listed(None, interrupted)
    return _WithMeans(**_fields_of(listed), averaged=declared.averaged) if isinstance(declared, Averaging) else listed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _WithMeans(Model, Averaging):
    """A declared template's table, in which a limit on a mean is still one."""

    averaged: tuple[str, ...]


def _fields_of(model: Model) -> dict[str, Any]:
    return {field.name: getattr(model, field.name) for field in fields(Model) if field.init}


def _joined(stages: list[Model]) -> StagedModel:
    """Each state has its pairs of the first stage, then those of the second, and so on."""
    state = np.concatenate([each.state for each in stages])
    sizes = np.concatenate([np.diff(each.first_outcome) for each in stages]).astype(np.int64)
    pairs = state.argsort(kind="stable")
    outcomes = ranges((sizes.cumsum() - sizes)[pairs], sizes[pairs])

    def joined(order: Any, part: Callable[[Model], Any]) -> Any:
        return np.concatenate(list(map(part, stages)))[order]

    def measure(name: str) -> Measure:
        slack = max(each.measures[name].slack for each in stages)
        return Measure(joined(pairs, lambda each: each.measures[name].mean), None, slack)

    ends = joined(
        outcomes, lambda each: np.zeros(each.n_outcomes, bool) if each.terminated is None else each.terminated
    )
    own = {
        "first_pair": offsets(np.bincount(state, minlength=stages[0].n_states)),
        "action": joined(pairs, lambda each: each.action),
        "mean_reward": joined(pairs, lambda each: each.mean_reward),
        "stage": np.arange(len(stages), dtype=np.uint32).repeat([each.n_pairs for each in stages])[pairs],
        "first_outcome": offsets(sizes[pairs]),
        "next_state": joined(outcomes, lambda each: each.next_state),
        "probability": joined(outcomes, lambda each: each.probability),
        "terminated": ends if ends.any() else None,
        "reward_slack": max(each.reward_slack for each in stages),
        "measures": {name: measure(name) for name in stages[0].measures},
    }
    return StagedModel(**_fields_of(stages[0]) | own)


def plan_widening(
    template: Widening, options: SolveOptions, should_stop: ShouldStop, plan: Callable[[Any, ShouldStop], Solution]
) -> Solution:
    """The defaults suit the template's own costs, and limits can call for more. So they are widened until the start
    value stops changing or, if no policy meets the limits, until none comes nearer. All the runs share the time."""
    if not template.default_bounds:
        return plan(template, should_stop)
    deadline, names = time.perf_counter() + (options.max_seconds or inf), " and ".join(template.default_bounds)
    if isinstance(options.final_values, Mapping):
        detail = f"With constraints the default {names} may be widened, beyond the states of a map. Give a formula"
        raise InvalidInput(Fault(("final_values",), f"{detail}, or the real {names}."))

    def interrupted() -> bool:
        return time.perf_counter() > deadline or bool(should_stop and should_stop())

    def outcome(model: Any) -> Solution | Infeasible:
        try:
            return plan(model, interrupted)
        except Infeasible as error:
            return error

    narrow, wider = outcome(template), template.wider()
    while not _is_cut_short(narrow):
        try:
            wide = outcome(next(wider))
        except (StopIteration, InvalidModel, NotListed):
            detail = f"Under these constraints the result has not settled at the widest {names} that can be tried."
            detail += f" There: {narrow.faults[0].detail}" if isinstance(narrow, Infeasible) else ""
            path = ("model", "parameters", template.default_bounds[0])
            raise InvalidModel(Fault(path, f"{detail} Give the real {names}, or loosen the limits.")) from None
        if _is_settled(narrow, wide):
            if isinstance(narrow, Infeasible):
                raise narrow
            return narrow
        if _is_cut_short(wide) and isinstance(narrow, Solution):
            break
        narrow = wide
    assert isinstance(narrow, Solution)
    narrow.status, narrow.error_bound, narrow.trace.error_bound[-1] = "budget_reached", inf, inf
    warning = f"The run stopped before it could tell whether the default {names} shaped this policy."
    narrow.warnings = [*(narrow.warnings or ()), f"{warning} Allow it more, or give the real {names}."]
    return narrow


def _is_cut_short(outcome: Solution | Infeasible) -> bool:
    return isinstance(outcome, Solution) and outcome.status == "budget_reached"


def _is_settled(narrow: Solution | Infeasible, wide: Solution | Infeasible) -> bool:
    if isinstance(narrow, Infeasible):
        return isinstance(wide, Infeasible) and np.allclose(narrow.missed, wide.missed, rtol=1e-6, atol=0)
    if isinstance(wide, Infeasible) or (narrow.error_bound == inf) != (wide.error_bound == inf):
        return False
    change = abs((wide.start_value or 0) - (narrow.start_value or 0))
    return not _is_cut_short(wide) and not change > narrow.error_bound + wide.error_bound
