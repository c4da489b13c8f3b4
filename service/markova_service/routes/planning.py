"""Solving one model or many, evaluating and simulating."""

import asyncio
from collections.abc import Callable
from functools import cache, partial

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from markova_service import reports
from markova_service.batches import items
from markova_service.jobs.kinds.batches import BATCH
from markova_service.jobs.kinds.kind import JobKind
from markova_service.jobs.kinds.planning import EVALUATE, SOLVE
from markova_service.pipeline import planning, simulation
from markova_service.pipeline.policies import Answer, save
from markova_service.pipeline.uploads import read
from markova_service.results import JSON, TABLE_FORMATS, ignored
from markova_service.routes import jobs
from markova_service.schemas.batches import BatchRequest, BatchResult
from markova_service.schemas.examples import BATCH_EXAMPLES, EVALUATE_EXAMPLES, SIMULATE_EXAMPLES, SOLVE_EXAMPLES
from markova_service.schemas.models import ModelOptions, StoredModel
from markova_service.schemas.planning import EvaluateRequest, EvaluateResult, SolveRequest, SolveResult
from markova_service.schemas.simulation import SimulateRequest, SimulateResult
from markova_service.storage.idempotency import SavedResponse, Transaction
from markova_service.storage.store import Account
from markova_service.web import headers, openapi, running
from markova_service.web.headers import Caller
from markova_service.web.receiving import receive, receive_json

router = APIRouter(tags=["Planning"])

# JSON up to this size is read in a few milliseconds at most. A file as small may unpack to millions of rows.
SMALL_BODY = 2**15

OTHER_TYPES = (*TABLE_FORMATS, reports.MEDIA_TYPE)
HEADERS = (headers.prefer_header("`respond-async` answers at once with a job."), *jobs.HEADERS)


@router.post(
    "/v1/solve",
    responses={200: openapi.response("The optimal values and policy.", SolveResult, *OTHER_TYPES), 202: jobs.ACCEPTED},
    openapi_extra=openapi.upload(SolveRequest, SOLVE_EXAMPLES, *HEADERS),
)
async def solve(request: Request) -> Response:
    """Finds an optimal policy and its values, with bounds on their error."""
    return await _plan(request, SolveRequest, SOLVE)


@router.post(
    "/v1/evaluate",
    responses={200: openapi.response("The policy's values.", EvaluateResult, *OTHER_TYPES), 202: jobs.ACCEPTED},
    openapi_extra=openapi.upload(EvaluateRequest, EVALUATE_EXAMPLES, *HEADERS),
)
async def evaluate(request: Request) -> Response:
    """Finds the values of a given policy, with a bound on their error."""
    return await _plan(request, EvaluateRequest, EVALUATE)


async def _plan(request: Request, schema: type[SolveRequest | EvaluateRequest], kind: JobKind) -> Response:
    account, settings, upload = headers.account_of(request), request.app.state.settings, await receive(request)
    if jobs.is_wanted(request):
        return await jobs.submit_as_preferred(request, account, kind, upload)
    media_type = headers.accepted(request, *OTHER_TYPES)
    sent = dict(reports.HEADERS) if media_type == reports.MEDIA_TYPE else {}
    small = read(upload, schema, settings) if upload.media_type == JSON and len(upload.body) <= SMALL_BODY else None

    def run(task: planning.PlanningTask, should_stop: Callable[[], bool]) -> Answer:
        sent.update(ignored.as_headers(task.model.ignored_columns) if media_type in TABLE_FORMATS else {})
        return task.answer(should_stop, media_type)

    def without_queueing() -> Answer | None:
        task = small and planning.light_task_for(small, account)
        return running.briefly(partial(run, task)) if task else None

    def in_full(should_stop: Callable[[], bool]) -> bytes:
        parsed = small or read(upload, schema, settings)
        if not getattr(parsed.request, "save_as", None):
            return run(planning.task_for(parsed, account), should_stop).result

        def work() -> Transaction:
            answer = run(planning.task_for(parsed, account), should_stop)
            return _saving(account, [answer], lambda saved: saved[0] if media_type == JSON else answer.result)

        return bytes(headers.write_in_this_thread(request, f"save {media_type}", upload, work).body)

    # Small solves never queue. A built-in may be huge, and only what needs no database may run on the event loop.
    answer = None
    if small and media_type != reports.MEDIA_TYPE and not getattr(small.request, "save_as", None):
        if isinstance(small.request.model, ModelOptions) and not getattr(small.request, "policy_name", None):
            answer = without_queueing()
        elif isinstance(small.request.model, ModelOptions | StoredModel):
            answer = await run_in_threadpool(without_queueing)
    return Response(answer.result if answer else await running.in_lane(request, in_full), 200, sent, media_type)


@router.post(
    "/v1/solve/batch",
    responses={200: openapi.response("A result or a problem for each request.", BatchResult), 202: jobs.ACCEPTED},
    openapi_extra=openapi.json_body(BatchRequest, BATCH_EXAMPLES, *HEADERS),
)
async def solve_batch(request: Request, account: Caller) -> Response:
    """Solves many models, on all the cores. One that is refused does not spoil the others."""
    state, upload = request.app.state, await receive_json(request)
    await asyncio.shield(state.warm)
    if jobs.is_wanted(request):
        return await jobs.submit_as_preferred(request, account, BATCH, upload)

    def respond(should_stop: Callable[[], bool]) -> Response:
        solve = cache(lambda: state.pool.answer(account, items.split(upload, state.settings), should_stop))
        # Under a key, a repeat is known before anything is solved again.
        if "idempotency-key" not in request.headers and not any(answer.draft for answer in solve()):
            return Response(items.join([answer.result for answer in solve()]), media_type=JSON)
        return headers.write_in_this_thread(
            request, "save a batch", upload, lambda: _saving(account, solve(), items.join)
        )

    return await running.in_lane(request, respond)


def _saving(account: Account, answers: list[Answer], join: Callable[[list[bytes]], bytes]) -> Transaction:
    return lambda connection: SavedResponse(200, join(save(connection, account, answers)))


@router.post(
    "/v1/simulate",
    responses={200: openapi.response("The returns of the episodes, summarised.", SimulateResult, reports.MEDIA_TYPE)},
    openapi_extra=openapi.upload(SimulateRequest, SIMULATE_EXAMPLES),
)
async def simulate(request: Request, account: Caller) -> Response:
    """Runs a policy on a model many times, and gives the mean and the spread of its returns."""
    upload, media_type = await receive(request), headers.accepted(request, reports.MEDIA_TYPE)
    answer = await running.in_lane(request, partial(simulation.answer, upload, account, media_type))
    return Response(answer, 200, reports.HEADERS if media_type == reports.MEDIA_TYPE else None, media_type)
