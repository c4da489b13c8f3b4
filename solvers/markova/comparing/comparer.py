"""A comparison as runs of neighbouring scenarios, which are independent of each other, and a step that joins them."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import inf, isnan
from typing import Any, NamedTuple, TypeVar

import numpy as np

from markova.comparing.bounds import CommonBounds
from markova.comparing.carrying import Baseline, carried
from markova.comparing.options import BASELINE, OPTIMAL, POLICY_FIELDS, ComparedPolicy, CompareOptions
from markova.comparing.result import Comparison, ComparisonRow, Settings
from markova.comparing.scenarios import AnyModel, Scenarios, Source
from markova.comparing.suboptimal import count_suboptimal, needs_q_values
from markova.comparing.tuning import candidates, check_rule
from markova.comparing.warm_starts import Known, guess
from markova.declared import Declared
from markova.errors import Fault, Infeasible, InvalidInput, Path
from markova.planning import EvaluateOptions, Solution, SolveOptions
from markova.planning.budget import default_tolerance
from markova.planning.solution import Status
from markova.solving import plan

ShouldStop = Callable[[], bool]
Row = TypeVar("Row")
_WORST_FIRST: tuple[Status, ...] = ("budget_reached", "precision_limit")


class Part(NamedTuple):
    """One scenario's share of the result."""

    rows: list[ComparisonRow]
    warnings: list[str]


class _Shared(NamedTuple):
    """What every run needs."""

    bounds: CommonBounds
    baseline: Baseline | InvalidInput | None  # None if there are no scenarios, or time ran out
    known: list[Known]
    model: AnyModel | None


class _Measured(EvaluateOptions):
    has_bias = False


class _Unmeasured(_Measured):
    has_measures = False


class Comparer:
    """Any number of threads may use it, each with a `Run` of its own."""

    def __init__(
        self, source: Source, options: CompareOptions, check: Callable[[AnyModel], None] = lambda _: None
    ) -> None:
        """Refuses what is wrong in every scenario, without solving. `check` may refuse a model before it is solved."""
        self.options, self.check, self.scenarios = options, check, Scenarios(source, options.scenarios)
        self.solving = options.of_a_solve().model_copy(update={"max_seconds": None})
        for name, given in options.policies.items():
            check_rule(self.scenarios.as_given, given, ("policies", name))
        self.names = [OPTIMAL, *[BASELINE] * bool(options.scenarios), *options.policies]
        self.in_turn = [self.scenarios.settings[position] for position in self.scenarios.in_turn()]
        self._lock, self._shared = threading.Lock(), list[_Shared]()

    def shared(self, should_stop: ShouldStop) -> _Shared:
        """Chooses a template's bounds and finds the baseline, once."""
        with self._lock:
            if not self._shared:
                self._shared.append(self._prepared(should_stop))
            return self._shared[0]

    def unreached(self, turn: int) -> Part:
        return Part([ComparisonRow(self.in_turn[turn], name, "budget_reached") for name in self.names], [])

    def in_order(self, by_turn: Sequence[Iterable[Row]]) -> list[Row]:
        """The rows of every turn, as the result lists them."""
        return [row for turn in np.argsort(self.scenarios.in_turn()) for row in by_turn[turn]]

    def joined(self, rows: list[Any], statuses: Iterable[Status | None], warnings: Iterable[str]) -> Comparison:
        found = set(statuses)
        status: Any = next((each for each in _WORST_FIRST if each in found), "converged")
        objective: Any = "cost" if self.scenarios.as_given.minimise else "reward"
        return Comparison(status, self.solving.criterion, objective, rows, list(dict.fromkeys(warnings)) or None)

    def _prepared(self, should_stop: ShouldStop) -> _Shared:
        def solve(model: AnyModel) -> Solution:
            self.check(model)
            return plan(model, self.solving, should_stop)

        bounds = CommonBounds(self.scenarios, self.solving, self.options.policies.values(), solve)
        if not self.options.scenarios:
            return _Shared(bounds, None, [], None)
        model = _keeping(bounds.model({}), None)
        try:
            solution = solve(model)
        except Infeasible as error:
            return _Shared(bounds, error, [], model)
        if solution.status == "budget_reached":
            return _Shared(bounds, None, [], model)
        return _Shared(bounds, Baseline(model, solution), Known.of({}, solution), model)


class Run:
    """Answers scenarios one after another, each from the answers to the last."""

    def __init__(self, comparer: Comparer) -> None:
        self._comparer, self._known = comparer, dict[str, list[Known]]()
        self._last: AnyModel | None = None

    def answer(self, turn: int, should_stop: ShouldStop) -> Part:
        """Of the scenario that has this place in `Comparer.in_turn`."""
        comparer, scenario, shared = self._comparer, self._comparer.in_turn[turn], self._comparer.shared(should_stop)
        if scenario and should_stop():
            return comparer.unreached(turn)
        try:
            self._last = model = _keeping(shared.bounds.model(scenario), self._last or shared.model)
            comparer.check(model)
        except InvalidInput as error:
            if not scenario:
                raise
            return Part([ComparisonRow(scenario, name, problem=error) for name in comparer.names], [])
        self._known = self._known or {OPTIMAL: shared.known, BASELINE: shared.known}
        return _Scenario(comparer, shared, scenario, model, self._known, should_stop).part()


def _keeping(model: AnyModel, like: AnyModel | None) -> AnyModel:
    return model.keeping(like if isinstance(like, Declared) else None) if isinstance(model, Declared) else model


class _Trial(NamedTuple):
    row: ComparisonRow
    options: EvaluateOptions
    known: list[Known]


class _Scenario(NamedTuple):
    comparer: Comparer
    shared: _Shared
    scenario: Settings
    model: AnyModel
    known: dict[str, list[Known]]
    should_stop: ShouldStop

    def part(self) -> Part:
        options, optimum, trials = self.comparer.solving, None, list[_Trial]()
        try:
            listing = options.model_copy(update={"include": ["q_values"] * needs_q_values(self.model, options)})
            self.shared.bounds.explain(self.scenario, optimum := self._planned(OPTIMAL, listing))
            best = replace(self._row(OPTIMAL, optimum), rule=optimum.rule)
        except InvalidInput as error:
            if not self.scenario:
                raise
            best = ComparisonRow(self.scenario, OPTIMAL, problem=error)
        rows, given = [best], self.comparer.options.policies
        for name in self.comparer.names[1:]:
            found = self._tuned(name, given[name]) if name in given else self._baseline()
            if isinstance(found, _Trial):
                trials.append(found)
                rows.append(found.row)
            else:
                rows.append(ComparisonRow(self.scenario, name, None if found else "budget_reached", problem=found))
        if optimum:
            self._grade(best, optimum, trials)
        return Part(rows, (optimum and optimum.warnings) or [])

    def _grade(self, best: ComparisonRow, optimum: Solution, trials: list[_Trial]) -> None:
        for row in (best, *(trial.row for trial in trials)):
            if max(optimum.error_bound, row.error_bound or 0) < inf and row.meets_constraints is not False:
                behind = self._reward(best) - self._reward(row)
                row.loss = 0.0 if row.start_value == best.start_value or behind < 0 else behind
        if best.status == "converged" and not self.comparer.solving.constraints:
            best.suboptimal_state_count, trials = 0, [trial for trial in trials if trial.row.status == "converged"]
            evaluations = [trial.options for trial in trials]
            counts = trials and count_suboptimal(
                self.model, self.comparer.solving, optimum, evaluations, self.should_stop
            )
            for at, trial in enumerate(trials):
                trial.row.status, trial.row.suboptimal_state_count = (
                    ("converged", counts[at]) if counts else ("budget_reached", None)
                )

    def _baseline(self) -> _Trial | InvalidInput | None:
        if not isinstance(baseline := self.shared.baseline, Baseline):
            return baseline
        try:
            measures = None if self.comparer.solving.constraints else baseline.measures_in(self.model)
            trial = self._tried(BASELINE, _Unmeasured if measures else _Measured, baseline.options_for(self.model))
        except InvalidInput as error:
            return _moved(error, lambda _: ("scenarios",), "The baseline cannot be followed in this scenario. ")
        trial.row.measures = trial.row.measures or measures
        return trial

    def _tuned(self, name: str, given: ComparedPolicy) -> _Trial | InvalidInput | None:
        """The best candidate, or else the first one's problem, or None if time ran out."""
        best: _Trial | None = None
        problems, is_whole, is_template = list[InvalidInput](), True, bool(self.comparer.scenarios.template)
        # Candidates are told apart by their values alone, unless their measures are limited.
        kind = _Unmeasured if given.tune and not self.comparer.solving.constraints else _Measured
        for tuned, policy in candidates(given):
            if self.should_stop():
                is_whole = False
                break
            try:
                trial = self._tried(name, kind, carried(policy, self.model) if is_template else policy)
            except InvalidInput as error:
                subject = f"No candidate can be followed. With {str(tuned)[:200]}: " if tuned else ""
                problems = problems or [_moved(error, lambda path: ("policies", name, *path), subject)]
                continue
            trial.row.tuned, is_whole = tuned or None, is_whole and trial.row.status != "budget_reached"
            best = trial if best is None or self._beats(trial.row, best.row) else best
        if best is None:
            return problems[0] if is_whole else None
        if kind is _Unmeasured and is_whole and _has_measures(self.model):
            self.known[name] = best.known
            policy = {field: getattr(best.options, field) for field in POLICY_FIELDS}
            tuned, best = best.row.tuned or {}, self._tried(name, _Measured, policy)
            best.row.tuned = tuned
        best.row.status = best.row.status if is_whole else "budget_reached"
        return best

    def _tried(self, name: str, kind: type[EvaluateOptions], policy: dict[str, Any]) -> _Trial:
        shared = {field: value for field, value in vars(self.comparer.solving).items() if field in kind.model_fields}
        options: Any = kind.model_construct(**shared | policy)
        return _Trial(self._row(name, self._planned(name, options)), options, self.known[name][-1:])

    def _planned(self, name: str, options: SolveOptions | EvaluateOptions) -> Solution:
        known = self.known.get(name) or self.known[OPTIMAL][-1:]
        if not vars(options).get("constraints"):
            options = options.model_copy(
                update={"initial_values": guess(known, self.scenario, len(self.model.terminal))}
            )
        solution = plan(self.model, options, self.should_stop)
        self.known[name] = [*known[-1:], *Known.of(self.scenario, solution)]
        return solution

    def _row(self, name: str, solution: Solution) -> ComparisonRow:
        value, acts = solution.start_value, ~self.model.terminal
        if value is None:
            with np.errstate(invalid="ignore"):
                value = float(solution.values[acts].mean()) if acts.any() else 0.0
        row = ComparisonRow(
            self.scenario, name, solution.status, value, solution.error_bound, measures=solution.measures
        )
        row.nominal_start_value = solution.nominal_start_value
        if (constraints := self.comparer.solving.constraints) and solution.measures:
            row.meets_constraints = all(
                _is_met(each, solution, self.comparer.solving.tolerance) for each in constraints
            )
        return row

    def _reward(self, row: ComparisonRow) -> float:
        assert row.start_value is not None
        return -row.start_value if self.model.minimise else row.start_value

    def _beats(self, row: ComparisonRow, best: ComparisonRow) -> bool:
        """Of those that tie, the first is kept. One that meets the constraints beats any that does not."""
        if row.meets_constraints != best.meets_constraints:
            return bool(row.meets_constraints)
        doubt = (row.error_bound or 0) + (best.error_bound or 0)
        return isnan(self._reward(best)) or self._reward(row) > self._reward(best) + doubt


def _moved(error: InvalidInput, place: Callable[[Path], Path], subject: str) -> InvalidInput:
    """With the faults of a policy where the request has it."""
    faults = (
        Fault(place(each.path) if each.path and each.path[0] in POLICY_FIELDS else each.path, subject + each.detail)
        for each in error.faults
    )
    return type(error)(*faults, count=error.count)


def _has_measures(model: AnyModel) -> bool:
    return bool(model.parsed.measures if isinstance(model, Declared) else model.measures)


def _is_met(constraint: Any, solution: Solution, tolerance: float | None) -> bool:
    """The default tolerance is the measure's own, whatever the size of the values."""
    assert solution.measures
    if (measure := solution.measures.get(constraint.measure)) is None:
        return False
    used: Any = measure.by_stage if constraint.each_stage else measure.value
    excess = np.subtract(used, constraint.limit)
    allowed = (tolerance or default_tolerance(float(np.abs(used).max()))) + measure.error_bound
    return bool(np.all(excess * (-1 if constraint.at_most is None else 1) <= allowed))
