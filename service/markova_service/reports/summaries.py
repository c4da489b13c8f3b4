"""Gathers the report data of a solution, or of what a learner found."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from markova import LearnResult, Model, Solution
from markova.declared import Declared
from markova.learning import Experiment, Resumable
from markova.learning.logs import LogResult
from markova.model import Records
from markova.planning.options import PlanOptions
from markova.planning.rules import Widening
from markova.planning.widening import as_solved
from markova.simulators import System
from markova.simulators.declared.system import DeclaredSystem
from markova.types import Floats
from markova_service.reports import decisions, logs, measures, points, sampling, states, worth
from markova_service.reports.names import Names, model_name, names_of
from markova_service.reports.policy import ShownPolicy
from markova_service.reports.report_data import Curve, Decision, ReportData
from markova_service.reports.settings import of_model, settings
from markova_service.reports.states import ShownStates
from markova_service.reports.wording import bound
from markova_service.reports.worth import Criterion

Reference = Mapping[str, Any] | None  # the short way to name a model, if it has one

NOT_CONVERGED = {
    "budget_reached": "The run reached its limit of time or iterations",
    "precision_limit": "The run reached the limit of the computer's precision",
}
AT_DEFAULT_BOUNDS = (
    "The states end at a default {}, too far out to affect the figures. What is done near that end is no advice."
)
ENDLESS = (
    "Where a total is infinite, many policies tie, and the one shown may be a poor one. Give a discount below 1, a "
    "horizon, or average: true."
)


def summarise_solution(
    solution: Solution, options: PlanOptions, model: Model | Declared, reference: Reference
) -> ReportData:
    """The solution has every state. Its pictures do too, and the option `at` picks the table's rows."""
    config: dict[str, Any] = {"model": None, **vars(options)} | {
        "model": of_model(model, reference),
        "average": options.average or None,
    }
    defaults = model.default_bounds if isinstance(model, Widening) else ()
    name, model = model_name(config["model"], len(solution.values)), as_solved(model, len(solution.values))
    policy = ShownPolicy.of(solution, config, model, names_of(name))
    shown = states.listed(solution, config, policy, model)
    shown.decision = decisions.of_rules(solution.rule_by_stage or [solution.rule], options.horizon) or shown.decision
    if shown.decision and solution.constraints and defaults:
        shown.decision.note = f"{shown.decision.note} {AT_DEFAULT_BOUNDS.format(' and '.join(defaults))}".strip()
    if reason := NOT_CONVERGED.get(solution.status):
        shown.warnings.insert(0, f"{reason}, and did not converge. The policy and its figures may not be final.")
        if shown.decision and options.is_solving:
            shown.decision.note = "This is not final: the run stopped before it had finished."
    if options.is_solving and (endless := np.isinf(solution.values)).any():
        shown.warnings.append(ENDLESS)
        if (endless | model.terminal).all():
            shown.decision = Decision(headline="The total has no limit, so it cannot tell which policy is best.")
    shown.warnings += solution.warnings or []
    criterion = Criterion(model.minimise, options.discount, options.horizon, options.average, model.is_timed)
    constraints = config.get("constraints") or []
    figures = {
        "Status": solution.status.replace("_", " "),
        "Criterion": solution.criterion.replace("_", " "),
        "Iterations": solution.iterations,
        "Tolerance": solution.tolerance,
        "Error bound": bound(solution.error_bound),
        "Policy loss bound": None if solution.policy_loss_bound is None else bound(solution.policy_loss_bound),
    }
    return ReportData(
        **vars(shown),
        **_headings(
            policy.names, criterion, isinstance(solution.states, Records), "Worst-case" if options.uncertainty else ""
        ),
        method=solution.method,
        model=name,
        worth=worth.of_solution(solution, criterion, model, options.uncertainty is not None),
        groups={
            "Limits": measures.limits(solution, constraints, criterion, model),
            "Measures": measures.figures(solution, criterion, model),
        },
        by_period=measures.by_period(solution, constraints),
        figures=_present(figures),
        config=settings(config),
        curves={"error_bound": _by_iteration(solution.trace.iteration, solution.trace.error_bound)},
    )


def summarise_learning(result: LearnResult, run: Resumable, config: Mapping[str, Any]) -> ReportData:
    problem, log = run.problem, result if isinstance(result, LogResult) else None
    model = problem.declared if isinstance(problem, DeclaredSystem) else problem
    described = of_model(model, config.get("model"))
    name = "a log" if log else model_name(described, None if result.values is None else len(result.values))
    names, shown = names_of(name), ShownStates()
    if result.states is not None and result.values is not None:
        listing = model.listing if isinstance(model, System) else model
        assert listing is not None
        policy = ShownPolicy.of(result, result.config, listing, names)
        given = result.config | {"model": described}
        shown = states.listed(result, given, policy, None if isinstance(model, System) else model)
    elif isinstance(problem, System) and isinstance(run, Experiment):
        shown = points.shown(problem, run, result.learned_policy, names, log is not None)
    shown.warnings = [*(result.warnings or []), *shown.warnings]
    criterion = Criterion(
        problem.minimise, result.config["discount"], is_timed=not isinstance(model, System) and model.is_timed
    )
    return ReportData(
        **vars(shown),
        **_headings(names, criterion, isinstance(model, Declared), "Estimated"),
        method=result.method,
        model=name,
        worth=logs.worth(log, criterion) if log else worth.of_learner(result, criterion),
        groups={logs.COVERAGE: logs.coverage(log)} if log else {},
        figures=_learning_figures(result),
        config=settings(
            {**config, "log": config.get("log", {}) | described}
            if log
            else {"model": described} | dict(config, model=described)
        ),
        curves=_learning_curves(result),
    )


def _headings(names: Names, criterion: Criterion, has_variables: bool, kind_of_value: str) -> dict[str, Any]:
    names = Names() if has_variables else names
    value_name = f"{kind_of_value} {criterion.noun}" if kind_of_value else criterion.name
    return {
        "state_name": names.state,
        "action_name": names.action,
        "value_name": f"{value_name} per {criterion.period}" if criterion.average else value_name,
        "has_costs": criterion.has_costs,
    }


def _learning_figures(result: LearnResult) -> dict[str, Any]:
    """How a learner's run went. With several runs, those that `runs` holds are means."""
    runs, exact = result.runs, result.exact

    def mean(name: str, first: float | None) -> float | None:
        each = getattr(runs, name, None)
        return first if each is None else float(np.mean(each))

    has_curves = runs is not None and len(runs.trace.steps) > 0  # which runs that were cancelled early lack
    figures = {
        "Runs": len(runs.seed) if runs else None,
        "Steps": round(runs.trace.steps[-1]) if runs and has_curves else result.steps,
        "Episodes": round(runs.trace.episodes[-1]) if runs and has_curves else result.episodes,
        "Fit": result.fit.status.replace("_", " ") if result.fit else None,
        "Mean return": mean("mean_return", None),
        "Value error": mean("value_error", exact.value_error if exact else None),
        "Policy loss": mean("policy_loss", exact.policy_loss if exact else None),
    }
    return _present(figures)


def _learning_curves(result: LearnResult) -> dict[str, Curve]:
    runs = result.runs
    trace = runs.trace if runs else result.trace
    counts = ("episodes", "steps") if result.config.get("episodes") else ("steps", "episodes")
    along = {name.capitalize(): getattr(trace, name).tolist() for name in counts}
    curves = {}
    for name, column in vars(trace).items():
        if name not in counts and column is not None:
            curves[name] = Curve(along=along, mean=column.tolist())
            if runs:
                curves[name].interval = (
                    getattr(runs.trace_lower, name).tolist(),
                    getattr(runs.trace_upper, name).tolist(),
                )
    if result.fit is not None:
        curves["change"] = _by_iteration(range(1, len(result.fit.change) + 1), result.fit.change)
    return curves


def _by_iteration(iterations: Sequence[int], column: Sequence[float] | Floats) -> Curve:
    shown = sampling.spread(len(column), sampling.MOST_POINTS).tolist()
    return Curve(along={"Iterations": [iterations[at] for at in shown]}, mean=[column[at] for at in shown])


def _present(figures: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.asarray(figure).item() for name, figure in figures.items() if figure is not None}
