"""A comparison as a job. Its scenarios spread over the workers, and those that are done are kept."""

from itertools import chain
from math import inf
from typing import Any

import msgspec

from markova.comparing import Run
from markova_service import json
from markova_service.errors import located, pointer
from markova_service.jobs.attempt import Attempt
from markova_service.jobs.kinds.about import about
from markova_service.jobs.kinds.kind import JobKind, conclude, model_to_keep
from markova_service.jobs.kinds.planning import check
from markova_service.jobs.spreading import ShouldStop, map_items
from markova_service.pipeline.comparing import ComparingTask, at_names, task_for
from markova_service.pipeline.planning import PlanningTask
from markova_service.pipeline.policies import Answer
from markova_service.pipeline.uploads import Upload, read
from markova_service.schemas.comparing import CompareRequest
from markova_service.schemas.models import BuiltinModel, GymnasiumModel
from markova_service.schemas.naming import POLICY_FIELDS
from markova_service.storage.formats import policy_format
from markova_service.storage.jobs import JobSpec
from markova_service.storage.store import Account


def accept(upload: Upload, account: Account) -> JobSpec:
    parsed = read(upload, CompareRequest, account.store.settings.for_jobs())
    task, form = task_for(parsed, account), parsed.request.model
    model = task.comparer.scenarios.as_given
    options: Any = task.comparer.options
    check(PlanningTask(model, task.comparer.solving, None, form.reference, task.settings, task.locate))
    policies, attachments = {}, {}
    for at, (name, given) in enumerate(options.policies.items()):
        if given.policy_name:  # which may have millions of states, and may be deleted meanwhile
            _, stored = account.store.policies.load(account.owner, given.policy_name, given.policy_version)
            attachments[f"policy {at}"] = policy_format.encode(stored)
        policies[name] = given.model_dump(exclude=set(POLICY_FIELDS if given.policy_name else ()), exclude_none=True)
    named = form.model_dump() if isinstance(form, BuiltinModel | GymnasiumModel) else None
    spec: dict[str, Any] = {"model": task.reference, "named": named, "ignored_columns": model.ignored_columns}
    spec["options"] = options.model_dump(exclude={"model", "policies"}, exclude_unset=True) | {"policies": policies}
    return JobSpec(spec, model_to_keep(parsed.request, model), attachments, about(parsed.request, model, "auto"))


def run(attempt: Attempt) -> None:
    task = _task(attempt)
    comparer, scenarios, most = task.comparer, Run(task.comparer), task.comparer.options.max_seconds or inf

    def written(turn: int, should_stop: ShouldStop | None) -> bytes:
        def interrupted() -> bool:
            return bool(should_stop and should_stop()) or attempt.seconds > most

        with located(task.locate):
            rows, warnings = scenarios.answer(turn, interrupted) if should_stop else comparer.unreached(turn)
        return b"[%b,%b]" % (json.write(task.with_problems(rows), task.settings), msgspec.json.encode(warnings))

    found = map_items(attempt, len(comparer.in_turn), written, bytes, len)
    by_turn, warnings = zip(
        *(msgspec.json.decode(each or written(turn, None)) for turn, each in enumerate(found)), strict=True
    )
    rows = comparer.in_order(by_turn)
    result = task.written(comparer.joined(rows, (row.get("status") for row in rows), chain(*warnings)))
    conclude(attempt, Answer(result), task.report_data(result))


def _task(attempt: Attempt) -> ComparingTask:
    request = attempt.request()
    options = CompareRequest.model_validate(request["options"] | {"model": request["named"] or {"id": ""}})
    policies = dict(options.policies)
    for at, (name, given) in enumerate(policies.items()):
        if given.policy_name:
            stored: Any = policy_format.decode(attempt.attachment(f"policy {at}"))[0]
            policies[name] = given.model_copy(update=stored.as_options())
    options = options.model_copy(update={"policies": policies})
    form, settings = request["named"] and options.model, attempt.store.settings.for_jobs()
    task = ComparingTask.of(attempt.model(), form, options, settings, at_names(pointer, options))
    return ComparingTask(task.comparer, request["model"], settings, task.locate)


COMPARE = JobKind("compare", accept, run)
