"""Gathers the report data of a solution, or of what a learner found."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from markova import LearnResult, Model, Solution
from markova.declared import Declared
from markova.learning import Experiment, Resumable
from markova.learning.logs import LogResult
from markova.planning.options import PlanOptions
from markova.simulators import System
from markova.simulators.declared.system import DeclaredSystem
from markova.types import Floats
from markova_service.reports import sampling, states
from markova_service.reports.report_data import Curve, Picture, ReportData, Row
from markova_service.reports.wording import bound, settings

Reference = Mapping[str, Any] | None  # the short way to name a model, if it has one

CANCELLED = "The job was cancelled. This is what it had learned by then."


def summarise_solution(
    solution: Solution, options: PlanOptions, model: Model | Declared, reference: Reference
) -> ReportData:
    """The solution has every state. Its pictures do too, and the option `at` picks the table's rows."""
    config = {**vars(options), "model": reference, "tolerance": solution.tolerance, "average": options.average or None}
    pictures, rows, state_count = states.listed(solution, config, model)
    figures = {
        "Status": solution.status.replace("_", " "),
        "Criterion": solution.criterion.replace("_", " "),
        "Iterations": solution.iterations,
        "Start value": solution.start_value,
        "Error bound": bound(solution.error_bound),
        "Policy loss bound": None if solution.policy_loss_bound is None else bound(solution.policy_loss_bound),
    }
    warnings = list(solution.warnings or [])
    if solution.status != "converged":
        warnings.append("The run did not converge. These values are right only to within the error bound.")
    return ReportData(
        method=solution.method,
        model=_name(reference, state_count),
        has_costs=model.minimise,
        figures=_present(figures),
        rule=solution.rule["text"] if solution.rule else None,
        warnings=warnings,
        config=settings({"model": reference} | config),
        curves={"error_bound": _by_iteration(solution.trace.iteration, solution.trace.error_bound)},
        pictures=pictures,
        rows=rows,
        state_count=state_count,
    )


def summarise_learning(result: LearnResult, run: Resumable, config: Mapping[str, Any]) -> ReportData:
    problem = run.problem
    pictures: list[Picture] = []
    rows: list[Row] = []
    state_count = None
    if result.states is not None and result.values is not None:
        model = problem.declared if isinstance(problem, DeclaredSystem) else problem
        pictures, rows, state_count = states.listed(result, result.config, None if isinstance(model, System) else model)
    elif isinstance(problem, DeclaredSystem) and isinstance(run, Experiment):
        pictures, rows = states.sampled(problem, run, result.learned_policy)
    elif isinstance(problem, System) and isinstance(run, Experiment):
        pictures, rows = sampling.of_points(problem, run.values_at, result.learned_policy)
    return ReportData(
        method=result.method,
        model="a log" if isinstance(result, LogResult) else _name(config.get("model"), state_count),
        has_costs=problem.minimise,
        figures=_learning_figures(result),
        warnings=([] if run.done else [CANCELLED]) + (result.warnings or []),
        config=settings(config),
        curves=_learning_curves(result),
        pictures=pictures,
        rows=rows,
        state_count=state_count,
    )


def _learning_figures(result: LearnResult) -> dict[str, Any]:
    """A learner's headline figures. With several runs, those that `runs` holds are means."""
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
        "Start value": mean("start_value", result.start_value),
        "Policy's true start value": exact.start_value if exact and not runs else None,
        "Optimal start value": exact.optimal_start_value if exact else None,
        "Value error": mean("value_error", exact.value_error if exact else None),
        "Policy loss": mean("policy_loss", exact.policy_loss if exact else None),
        "Final policy's return": mean("performance", result.performance.mean_return if result.performance else None),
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


def _name(reference: Reference, state_count: int | None) -> str:
    named = reference and (reference.get("builtin") or reference.get("gymnasium"))
    if named or state_count is None:
        return named or "a declared model"
    return f"a model of {state_count:,} state{'s' * (state_count != 1)}"
