"""Answers a request to solve or evaluate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from markova import Declared, Fault, InvalidInput, Model, Records, Solution
from markova.model.layouts import AMOUNTS
from markova.planning.listings import at_states
from markova.planning.options import EvaluateOptions, SolveOptions
from markova.policies import policy_of
from markova.solving import Progress, plan
from markova.solving.action_values import action_values_of, needs_q_values
from markova.solving.followed import with_followed_actions
from markova_service import json, reports
from markova_service.errors import Locate, PlacedFault, ServiceError, check_limit, invalid, located, pointer
from markova_service.pipeline.policies import Answer, with_named_policy
from markova_service.pipeline.uploads import ParsedRequest, Upload, read
from markova_service.results import JSON, TABLE_FORMATS, ignored, lists, tables
from markova_service.schemas.examples import MACHINE_CSV, SOLVE_EXAMPLES
from markova_service.schemas.models import FindModel, StoredModel
from markova_service.schemas.planning import SolveRequest
from markova_service.settings import Settings
from markova_service.storage.policies import PolicyDraft
from markova_service.storage.store import Account

ShouldStop = Callable[[], bool] | None

# Outcomes times stages, below which no single step of `auto` takes more than about a millisecond
LIGHT_WORK = 10_000
# A stage that has formulas or columns of its own counts as at least this many states.
STAGE_STATES = 100


@dataclass(frozen=True)
class PlanningTask:
    """A model, and what is asked of it."""

    model: Model | Declared
    options: SolveOptions | EvaluateOptions
    save_as: str | None
    reference: Callable[[], dict[str, Any] | None]  # gives the short way to name the model in a report
    settings: Settings
    locate: Locate = pointer

    def answer(self, should_stop: ShouldStop = None, media_type: str = JSON) -> Answer:
        return self.write(self.solve(should_stop, media_type), should_stop, media_type)

    def solve(
        self, should_stop: ShouldStop = None, media_type: str = JSON, progress: Progress | None = None
    ) -> Solution:
        """The solution in every state."""
        options = self.options
        if media_type in TABLE_FORMATS and options.include:
            fault = Fault(("include",), "A table has only states, actions and values. Ask for JSON.")
            raise invalid(InvalidInput(fault), self.locate)
        if isinstance(self.model, Declared) and options.at is None and self.model.states.count > lists.MOST_STATES:
            options = options.model_copy(update={"include": []})  # whose lists would be left out
        if self.save_as and isinstance(options, SolveOptions) and needs_q_values(self.model, options):
            options = options.model_copy(update={"include": [*options.include, "q_values"]})
        with located(self.locate):
            return plan(self.model, options, should_stop, progress)

    def write(self, solution: Solution, poll: ShouldStop = None, media_type: str = JSON) -> Answer:
        if media_type == JSON:
            shown = lists.for_json(self.at(solution), self.options.at)
            result = ignored.in_json(json.write(shown, self.settings, poll), self.model.ignored_columns)
        elif media_type == reports.MEDIA_TYPE:
            result = reports.write([self.report_data(solution)])
        else:
            result = TABLE_FORMATS[media_type](self.table(solution), self.settings, poll)
        return Answer(result, self._draft(solution))

    def at(self, solution: Solution) -> Solution:
        if solution.q_values and "q_values" not in self.options.include and self.save_as:
            solution = replace(solution, q_values=None)  # they were listed for `save_as` alone
        with located(self.locate):
            return at_states(solution, self.options.at)

    def table(self, solution: Solution) -> tables.ResultTable:
        if solution.policy_probabilities:
            with located(self.locate):
                return tables.of_randomised(solution, self.options.at)
        return tables.of_result(vars(self.at(self._with_actions(solution))), vars(self.options))

    def is_table_in_json(self, solution: Solution) -> bool:
        """Whether the table follows from the JSON result and the options."""
        is_plain = not (isinstance(solution.states, Records) or solution.policy_probabilities)
        return is_plain and vars(self.options).get("policy_rule") is None

    def report_data(self, solution: Solution) -> reports.ReportData:
        data = reports.summarise_solution(self._with_actions(solution), self.options, self.model, self.reference())
        data.warnings += ignored.as_sentences(self.model.ignored_columns)
        return data

    def _with_actions(self, solution: Solution) -> Solution:
        if isinstance(self.options, SolveOptions) or self.is_table_in_json(solution):
            return solution
        with located(self.locate):
            return with_followed_actions(self.model, self.options, solution)

    def _draft(self, solution: Solution) -> PolicyDraft | None:
        """The policy to save, if there is a name for it and the run converged."""
        if self.save_as is None or not isinstance(self.options, SolveOptions) or solution.status != "converged":
            return None
        values = action_values_of(self.model, self.options, solution)
        origin = {"method": solution.method, "criterion": solution.criterion, "discount": self.options.discount}
        return PolicyDraft.of(self.save_as, policy_of(solution), values and values.compact(), **origin)


def task_of(parsed: ParsedRequest, find: FindModel = lambda _: None) -> PlanningTask:
    request, model, settings = parsed.request, parsed.model(find), parsed.settings
    check_size(model, parsed)
    if request.max_seconds is None:
        request = request.model_copy(update={"max_seconds": settings.default_max_seconds})
    save_as = getattr(request, "save_as", None)
    return PlanningTask(model, request, save_as, request.model.reference, settings, parsed.locate)


def check_size(model: Model | Declared, parsed: ParsedRequest) -> None:
    request, settings = parsed.request, parsed.settings
    n_states = model.n_states if isinstance(model, Model) else _solvable_states(model, parsed)
    check_limit(settings, "max_states", n_states, "The number of states")
    if isinstance(model, Declared) or vars(request).get("policy_rule"):
        n_states = max(n_states, STAGE_STATES)
    check_limit(settings, "max_stage_values", (request.horizon or 0) * n_states, "The horizon times the states")


def _solvable_states(model: Declared, parsed: ParsedRequest) -> int:
    with located(lambda path: parsed.locate(("model", *path))):
        model.require_solvable()
    if (count := model.states.count) > parsed.settings.max_states:
        detail = (
            f"The model has {count:,} states, and the limit for solving is {parsed.settings.max_states:,}. Make it "
            "smaller, simulate it and learn on it, or have MARKOVA_MAX_STATES raised."
        )
        raise ServiceError("too-large", PlacedFault(detail, parsed.locate(("model", "state"))))
    return count


def task_for(parsed: ParsedRequest, account: Account) -> PlanningTask:
    """The task of a request that may name the account's stored models and policies."""
    return task_of(with_named_policy(parsed, account)[0], account.find_model)


def light_task_for(parsed: ParsedRequest, account: Account) -> PlanningTask | None:
    """The task of a small request, if it can be stopped at once. A named method's step may be a factorisation."""
    request = parsed.request
    row = account.store.models.row(account.owner, request.model.id) if isinstance(request.model, StoredModel) else None
    if vars(request).get("constraints"):
        return None  # its policy is still valued after it is stopped
    if request.method != "auto" or (
        row and (row["summary"].get("declared") or row["summary"]["transition_count"] >= LIGHT_WORK)
    ):
        return None
    if any(isinstance(vars(request).get(name), str) for name in ("final_values", "initial_values")) or vars(
        request
    ).get("policy_rule"):
        return None  # a formula may take any time to unroll
    if any(vars(request.model).get(name) for name in ("constants", *AMOUNTS)) or request.uncertainty:
        return None  # as may a table's, and the worst case reads rows that are not counted
    task = task_for(parsed, account)
    assert isinstance(task.model, Model)
    size = (task.model.n_outcomes + task.model.n_states + len(request.at or ())) * (request.horizon or 1)
    return task if size < LIGHT_WORK else None


def warm_up() -> None:
    """Loads what a first request would otherwise wait for."""
    settings = Settings.model_construct()
    json.parse(bytearray(b'{"time": "12:00"}'), settings)  # a colon in a string takes a kernel of its own
    examples = [Upload(JSON, bytearray(json.write(example, settings))) for example in SOLVE_EXAMPLES.values()]
    for upload in (Upload("text/csv", bytearray(MACHINE_CSV.encode()), "discount=0.9"), *examples):
        task = task_of(read(upload, SolveRequest, settings))
        task.write(solution := task.solve())
        task.report_data(solution)
