"""Solving and evaluating as jobs. They resume, but for a template, a named method or the total reward."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from markova import Solution
from markova.planning.options import EvaluateOptions, SolveOptions
from markova.policies import SpacePolicy
from markova.solving import Progress, plan
from markova_service.errors import located
from markova_service.jobs.attempt import Attempt
from markova_service.jobs.kinds.about import about
from markova_service.jobs.kinds.kind import JobKind, conclude, model_to_keep
from markova_service.pipeline.planning import PlanningTask, task_for
from markova_service.pipeline.uploads import Upload, read
from markova_service.schemas.naming import POLICY_FIELDS, NamesPolicy
from markova_service.schemas.planning import EvaluateRequest, SolveRequest
from markova_service.storage.formats import archives, policy_format
from markova_service.storage.jobs import JobSpec
from markova_service.storage.store import Account

# Whether a total is defined takes a search of the model. What this much time does not find fails the job instead.
ANALYSIS_SECONDS = 5
# Of a job's progress. The rest is for the last checks and for writing the result.
PLANNING_SHARE = 0.99


def accept(schema: type[SolveRequest | EvaluateRequest], upload: Upload, account: Account) -> JobSpec:
    parsed = read(upload, schema, account.store.settings.for_jobs())
    task = task_for(parsed, account)
    check(task)
    left_out, attachments, given = {"model", "save_as", *NamesPolicy.model_fields}, {}, vars(task.options)
    if name := given.get("policy_name"):
        _, policy = account.store.policies.load(account.owner, name, given["policy_version"])
        if isinstance(policy, SpacePolicy):  # which may have millions of states
            left_out, attachments = {*left_out, *POLICY_FIELDS}, {"policy": policy_format.encode(policy)}
    options = task.options.model_dump(exclude=left_out, exclude_unset=True)
    spec: dict[str, Any] = {"options": options, "save_as": task.save_as, "model": task.reference()}
    spec |= {"ignored_columns": task.model.ignored_columns, "attached": list(attachments)}
    described = about(parsed.request, task.model, task.options.method)
    return JobSpec(spec, model_to_keep(parsed.request, task.model), attachments, described)


class _UnderWay(Exception):
    pass


def check(task: PlanningTask) -> None:
    """Checks a request against its model, by starting the planner and leaving once its own checks are done."""
    request = task.options
    deadline = time.monotonic() + (ANALYSIS_SECONDS if request.criterion == "total" else 0)

    def leave() -> bool:
        if time.monotonic() >= deadline:
            raise _UnderWay
        return False

    brief = request.model_copy(update={"max_iterations": 1, "include": []})
    with suppress(_UnderWay), located(task.locate):
        # A named method may factorise a matrix before it can be left. It refuses infinite values before that.
        begun = plan(task.model, brief.model_copy(update={"method": "auto"}), leave)
        if request.method != "auto" and np.isinf(begun.values).any():
            plan(task.model, brief, leave)


def run(schema: type[SolveOptions | EvaluateOptions], attempt: Attempt) -> None:
    request = attempt.request()
    options = schema.model_validate(request["options"])
    if request.get("attached"):
        options = options.model_copy(update=policy_format.export(policy_format.decode(attempt.attachment("policy"))[0]))
    task = PlanningTask(attempt.model(), options, request["save_as"], lambda: request["model"], attempt.store.settings)
    solution = _solve(task, attempt)
    keeps_table = solution.status == "converged" and not task.is_table_in_json(solution)
    answer, table = task.write(solution, attempt.report), task.table(solution) if keeps_table else None
    conclude(attempt, answer, task.report_data(solution), table=table)


def _solve(task: PlanningTask, attempt: Attempt) -> Solution:
    """Goes on from the latest checkpoint, and saves one whenever it is due and the run has moved on."""
    progress = Progress.of(kept) if (kept := attempt.checkpoint()) else Progress()
    saved = progress.found

    def checkpoint() -> archives.Arrays:
        nonlocal saved
        saved = progress.found
        return progress.checkpoint()

    def poll() -> bool:
        return attempt.report(PLANNING_SHARE * progress.share, None if progress.found is saved else checkpoint)

    return task.solve(poll, progress=progress)


SOLVE = JobKind("solve", partial(accept, SolveRequest), partial(run, SolveOptions))
EVALUATE = JobKind("evaluate", partial(accept, EvaluateRequest), partial(run, EvaluateOptions))
