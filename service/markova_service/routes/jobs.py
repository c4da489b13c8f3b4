"""Following jobs, and ending them."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.sse import EventSourceResponse
from sqlalchemy import Connection

from markova_service.errors import ServiceError
from markova_service.jobs import webhooks
from markova_service.jobs.kinds.kind import JobKind
from markova_service.pipeline.uploads import Upload
from markova_service.results import JSON, TABLE_FORMATS, ignored, tables
from markova_service.results.comparison import ComparisonTable
from markova_service.schemas.jobs import ENDED, AcceptedJob, Job, JobPage, JobQuery, JobResult
from markova_service.storage.formats import table_format
from markova_service.storage.idempotency import SavedResponse, Transaction
from markova_service.storage.store import Account
from markova_service.web import headers, openapi
from markova_service.web.headers import Caller

router = APIRouter(tags=["Jobs"])

LONGEST_WAIT = 3600
# How long a request to cancel waits for the job to end
CANCEL_SECONDS = 5

ACCEPTED = openapi.response("The job is on record, and will be run. `Location` is its address.", AcceptedJob)
_WEBHOOK_HEADERS = {
    "Webhook-Url": "Runs the request as a job, and is called when that ends. Its host must be one that is allowed.",
    "Webhook-Secret": "What signs the calls to `Webhook-Url`: `whsec_` and then 24 to 64 bytes in base64.",
}
# Of a request that makes a job
HEADERS: tuple[openapi.Document, ...] = (
    headers.KEY_HEADER,
    *(
        {"name": name, "in": "header", "description": description, "schema": {"type": "string"}}
        for name, description in _WEBHOOK_HEADERS.items()
    ),
)


def is_wanted(request: Request) -> bool:
    """Whether a request that could be answered at once asks to be a job."""
    return "respond-async" in headers.preferences(request) or any(name in request.headers for name in _WEBHOOK_HEADERS)


async def submit(request: Request, account: Account, kind: JobKind, upload: Upload) -> Response:
    url, secret = map(request.headers.get, _WEBHOOK_HEADERS)

    def accept() -> Transaction:
        webhook = webhooks.accept(url, secret, account.store.settings)
        spec = kind.accept(upload, account)
        account.store.jobs.queue()

        def add(connection: Connection) -> SavedResponse:
            job = account.store.jobs.add(connection, account.owner, kind.name, spec, webhook)
            body = ignored.in_json(job.model_dump_json().encode(), spec.request.get("ignored_columns", ()))
            return SavedResponse(202, body, f"/v1/jobs/{job.id}")

        return add

    # With another webhook, it is not a repeat.
    operation = kind.name if url is None and secret is None else json.dumps([kind.name, url, secret])
    return await headers.write(request, operation, upload, accept)


async def submit_as_preferred(request: Request, account: Account, kind: JobKind, upload: Upload) -> Response:
    """For a request that would have been answered at once, but for `is_wanted`."""
    accepted = await submit(request, account, kind, upload)
    if "respond-async" in headers.preferences(request):
        accepted.headers["Preference-Applied"] = "respond-async"
    return accepted


async def _current(job_id: str, account: Caller) -> Job:
    return await asyncio.to_thread(account.store.jobs.get, account.owner, job_id)


Current = Annotated[Job, Depends(_current)]


@router.get("/v1/jobs")
def list_jobs(account: Caller, query: Annotated[JobQuery, Query()]) -> JobPage:
    """Lists the jobs, newest first."""
    rows, cursor = account.store.jobs.page(account.owner, query.status, query.limit, query.cursor)
    return JobPage.model_validate({"items": rows, "next_cursor": cursor})


@router.get(
    "/v1/jobs/{job_id}",
    openapi_extra={"parameters": [headers.prefer_header("`wait=30` holds the call until the job ends, or for 30 s.")]},
)
async def get_job(request: Request, job: Current, account: Caller) -> Job:
    """Gives a job's status and progress."""
    with suppress(ValueError):  # a preference that makes no sense is ignored, as its standard says
        return await _wait(request, account, job, min(float(headers.preferences(request).get("wait", 0)), LONGEST_WAIT))
    return job


@router.get("/v1/jobs/{job_id}/result", responses={200: openapi.response("The result.", JobResult, *TABLE_FORMATS)})
def get_result(request: Request, job: Current, account: Caller) -> Response:
    """Gives a job's result, or for a cancelled job what it had found. Answers 409 while there is none."""
    store, media_type = account.store, headers.accepted(request, *TABLE_FORMATS)
    if media_type == JSON:
        return Response(store.jobs.read(job, "result"), media_type=JSON)
    spec = json.loads(store.jobs.read(job, "request"))
    table: tables.ResultTable | ComparisonTable
    if job.kind == "compare":
        table = ComparisonTable.of(store.jobs.read(job, "result"))
    elif kept := store.jobs.table(job):
        table = tables.ResultTable(*table_format.decode(kept))
    else:
        table = tables.of_stored(store.jobs.read(job, "result"), spec.get("options", {}))
    body = TABLE_FORMATS[media_type](table, store.settings)
    return Response(body, 200, ignored.as_headers(spec.get("ignored_columns", ())), media_type)


@router.get("/v1/jobs/{job_id}/events", response_class=EventSourceResponse)
async def follow_job(request: Request, job: Current, account: Caller) -> AsyncIterator[Job]:
    """Sends the job as it is now and after each change, until it ends or is deleted."""
    yield job
    with suppress(ServiceError):
        async for changed in _changes(request, account, job, float("inf")):
            yield changed


@router.post(
    "/v1/jobs/{job_id}/cancel",
    responses={202: openapi.response("The job has yet to stop.", Job)},
    openapi_extra={"parameters": [headers.KEY_HEADER]},
)
async def cancel_job(request: Request, response: Response, job: Current, account: Caller) -> Job:
    """Stops a job and keeps what it has found. A job that has already ended stays as it is."""

    def cancel(connection: Connection) -> SavedResponse:
        account.store.jobs.cancel(connection, account.owner, job.id)
        return SavedResponse(200, b"")  # a repeat is told how the job is by then

    await headers.write(request, f"cancel {job.id}", None, lambda: cancel)
    latest = await _wait(request, account, await _current(job.id, account), CANCEL_SECONDS)
    response.status_code = 200 if latest.status in ENDED else 202
    return latest


@router.delete("/v1/jobs/{job_id}", status_code=204)
def delete_job(job_id: str, account: Caller) -> None:
    """Deletes a job and its result, stopping it if need be."""
    account.store.jobs.delete(account.owner, job_id)


async def _wait(request: Request, account: Account, job: Job, seconds: float) -> Job:
    async for changed in _changes(request, account, job, seconds):
        job = changed
    return job


async def _changes(request: Request, account: Account, job: Job, seconds: float) -> AsyncIterator[Job]:
    """Looks less often the longer it has waited, so that short jobs are seen at once and long ones cost little."""
    began = time.monotonic()
    while job.status not in ENDED and (waited := time.monotonic() - began) < seconds:
        if request.app.state.is_stopping() or await request.is_disconnected():
            return
        await asyncio.sleep(min(0.005 + waited / 20, 0.25, seconds - waited))
        if (latest := await _current(job.id, account)) != job:
            yield (job := latest)
