"""Solving and evaluating as jobs. They have no checkpoints, so one that is interrupted starts again."""

from contextlib import suppress
from functools import partial

from markova import InvalidInput
from markova.model import policy_probabilities
from markova.planning import plan
from markova.planning.options import EvaluateOptions, SolveOptions
from markova_service import json
from markova_service.jobs.attempt import Attempt
from markova_service.jobs.kinds.kind import Kind, model_to_keep
from markova_service.jobs.records import Order
from markova_service.planning import PlanRequest, Task, prepare
from markova_service.problems import invalid
from markova_service.schemas.planning import EvaluateRequest, SolveRequest
from markova_service.store import Account
from markova_service.uploads import Upload


def accept(schema: type[PlanRequest], upload: Upload, account: Account) -> Order:
    settings = account.store.settings
    patient = settings.model_copy(update={"default_max_seconds": settings.default_job_max_seconds})
    task = prepare(upload, schema, patient, account.find_model)
    try:
        _rehearse(task)
    except InvalidInput as error:
        raise invalid(error, task.locate) from None
    options = task.request.model_dump(exclude={"model"}, exclude_unset=True)
    return Order({"options": options}, model_to_keep(task.request, task.model))


class _UnderWay(Exception):
    pass


def _rehearse(task: Task) -> None:
    """The planner checks a request against its model as it starts, so start it, and leave at the first chance."""

    def leave() -> bool:
        raise _UnderWay

    request = task.request
    if isinstance(request, EvaluateRequest):
        for stage, policy in enumerate(request.policy_by_stage or []):
            policy_probabilities(task.model, policy, ("policy_by_stage", stage))
    with suppress(_UnderWay):
        # A named method may factorise a matrix before that chance comes.
        plan(task.model, request.model_copy(update={"method": "auto", "include": []}), leave)


def run(schema: type[SolveOptions | EvaluateOptions], attempt: Attempt) -> None:
    solution = plan(attempt.model(), schema.model_validate(attempt.request()["options"]), attempt.report)
    result = json.write(solution, attempt.store.settings)
    with attempt.writing() as connection:
        attempt.finish(connection, result)


SOLVE = Kind("solve", partial(accept, SolveRequest), partial(run, SolveOptions))
EVALUATE = Kind("evaluate", partial(accept, EvaluateRequest), partial(run, EvaluateOptions))
