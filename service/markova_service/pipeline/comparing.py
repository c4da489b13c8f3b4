"""Answers a request to compare policies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec

from markova import Declared, Model
from markova.comparing import CompareOptions, Comparer, Comparison, ComparisonRow, run_all
from markova_service import json, reports
from markova_service.errors import Locate, invalid, located
from markova_service.pipeline.planning import check_size
from markova_service.pipeline.policies import with_named_policy
from markova_service.pipeline.uploads import ParsedRequest
from markova_service.problems import problem_of
from markova_service.results import JSON, TABLE_FORMATS, ignored
from markova_service.results.comparison import ComparisonTable
from markova_service.schemas.models import BaseForm, BuiltinModel, GymnasiumModel
from markova_service.schemas.naming import POLICY_FIELDS
from markova_service.schemas.planning import EvaluateRequest
from markova_service.settings import Settings
from markova_service.storage.store import Account


@dataclass(frozen=True)
class ComparingTask:
    comparer: Comparer
    reference: dict[str, Any] | None  # the short way to name the model in a report
    settings: Settings
    locate: Locate

    @classmethod
    def of(
        cls, model: Model | Declared, form: BaseForm | None, options: CompareOptions, settings: Settings, locate: Locate
    ) -> "ComparingTask":
        """The form is needed where the model was asked for by name, with parameters that a scenario may replace."""

        def source(**scenario: Any) -> Model | Declared:
            if not (scenario and isinstance(form, BuiltinModel | GymnasiumModel)):
                return model
            return form.model_copy(update={"parameters": form.parameters | scenario}).build(lambda _: None)

        check = partial(check_size, parsed=ParsedRequest(options, locate, settings))
        check(model)
        if options.max_seconds is None:
            options = options.model_copy(update={"max_seconds": settings.default_max_seconds})
        with located(locate):
            comparer = Comparer(source if isinstance(form, BuiltinModel | GymnasiumModel) else model, options, check)
        return cls(comparer, form.reference() if form else None, settings, locate)

    def answer(self, should_stop: Callable[[], bool], media_type: str = JSON) -> bytes:
        with located(self.locate):
            comparison = run_all(self.comparer, should_stop)
        result = self.written(replace(comparison, rows=self.with_problems(comparison.rows)))
        if media_type == reports.MEDIA_TYPE:
            return reports.write([self.report_data(result)])
        return result if media_type == JSON else TABLE_FORMATS[media_type](ComparisonTable.of(result), self.settings)

    def with_problems(self, rows: list[ComparisonRow]) -> list[Any]:
        """The rows with a problem document for each of the library's errors."""

        def documented(row: Any) -> Any:
            problem: Any = problem_of(invalid(row.problem, self.locate)).model_dump()
            return replace(row, problem=problem)

        return [documented(row) if row.problem else row for row in rows]

    def written(self, comparison: Comparison) -> bytes:
        return ignored.in_json(json.write(comparison, self.settings), self.comparer.scenarios.as_given.ignored_columns)

    def report_data(self, result: bytes) -> reports.ComparisonData:
        comparer = self.comparer
        model = comparer.scenarios.as_given
        data = reports.summarise_comparison(msgspec.json.decode(result), comparer.options, model, self.reference)
        data.warnings += ignored.as_sentences(model.ignored_columns)
        return data


def task_for(parsed: ParsedRequest, account: Account) -> ComparingTask:
    """The task of a request that may name the account's stored models and policies."""
    request, policies = parsed.request, {}
    for name, given in request.policies.items():
        named = EvaluateRequest.model_construct(**vars(given), horizon=request.horizon, model=request.model)
        within = partial(_within, parsed.locate, name)
        found = with_named_policy(ParsedRequest(named, within, parsed.settings), account)[0].request
        policies[name] = given.model_copy(update={f: getattr(found, f) for f in (*POLICY_FIELDS, "policy_version")})
    options = request.model_copy(update={"policies": policies})
    locate = at_names(parsed.locate, options)
    return ComparingTask.of(parsed.model(account.find_model), request.model, options, parsed.settings, locate)


def at_names(locate: Locate, options: CompareOptions) -> Locate:
    """Moves a fault in a stored policy to where the request names it."""

    def moved(path: Any) -> Any:
        is_named = len(path) > 2 and path[0] == "policies" and vars(options.policies[path[1]]).get("policy_name")
        return locate((*path[:2], "policy_name") if is_named else path)

    return moved


def _within(locate: Locate, name: str, path: Any) -> Any:
    return locate(("policies", name, *path))
