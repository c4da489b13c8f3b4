"""The record of each job, and what callers do to it: add, read, cancel and delete."""

import json
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, RowMapping, bindparam, func, select

from markova.errors import quote
from markova_service.errors import PlacedFault, ServiceError, not_stored, pointer
from markova_service.schemas.jobs import ENDED, Job, JobEvent, Status, WebhookState
from markova_service.schemas.problems import Problem
from markova_service.storage import blobs, ids, parts, webhooks
from markova_service.storage.collection import Encoded
from markova_service.storage.database import Database, despite_a_full_disk
from markova_service.storage.models import Models
from markova_service.storage.tables import jobs, now
from markova_service.storage.webhooks import Webhook

if TYPE_CHECKING:
    from markova_service.storage.queue import Queue

REQUEST_FORMAT = 1
# The name of the blob that holds what a job's report shows
REPORT_DATA = "sketch"
# And of the one that holds its table, where that does not follow from the JSON result
TABLE = "table"

_FIELDS = [jobs.c[name] for name in Job.model_fields]
_SHOWN = select(*_FIELDS)
_ONE = _SHOWN.where(ids.is_owned(jobs))
_ALL = ids.PagedQuery(_SHOWN, jobs.c.owner, jobs.c.id)
_OF_STATUS = ids.PagedQuery(_SHOWN.filter_by(status=bindparam("status")), jobs.c.owner, jobs.c.id)
_QUEUED = select(func.count()).where(jobs.c.status == "queued", jobs.c.owner == bindparam("owner"))
_LOCK = select(jobs).where(ids.is_owned(jobs)).with_for_update()
_ADD = jobs.insert().values(status="queued", progress=0, cancel_requested=False, crashes=0).returning(*_FIELDS)
_CHANGE = jobs.update().filter_by(id=bindparam("job_id"))
_DELETE = jobs.delete().where(ids.is_owned(jobs)).returning(jobs.c.model_id, *_FIELDS)


@dataclass(frozen=True)
class JobSpec:
    """All that a worker needs to run a job."""

    request: dict[str, Any]  # plain data, in the terms of the API
    model: Encoded | str | None  # one that comes with the job, or the id of a stored one
    attachments: dict[str, bytes] = field(default_factory=dict)  # kept until the job ends
    about: dict[str, Any] = field(default_factory=dict)  # its `method`, `model` and `options`, for lists


class Jobs:
    def __init__(self, database: Database, models: Models, most_queued: int) -> None:
        self._database, self._models, self._most_queued = database, models, most_queued
        self._queue: Queue | None = None
        self._opening = threading.Lock()

    def queue(self) -> "Queue":
        """The durable queue. The first call writes, so it must come before a transaction that adds a job."""
        with self._opening:
            if self._queue is None:
                # First, since two threads that import DBOS and Alembic at once can find a shared module half made.
                self._database.upgrade()
                from markova_service.storage.queue import Queue  # slow to import, and not needed to start solving

                self._queue = Queue(self._database)
            return self._queue

    def add(self, connection: Connection, owner: str, kind: str, spec: JobSpec, webhook: Webhook | None = None) -> Job:
        """Adds a job. It, its model and its place in the queue are stored together or not at all."""
        self._check_backlog(connection, owner)
        # No other limit counts these calls, which outlive their jobs by up to three days.
        if webhook and webhooks.count_for_deleted_jobs(connection, owner) >= self._most_queued:
            advice = "Mend their receiver, or have MARKOVA_MAX_QUEUED_JOBS raised."
            detail = f"{self._most_queued:,} of your deleted jobs are still owed a webhook's call. {advice}"
            raise ServiceError("too-many-jobs", detail)
        model_id = spec.model
        if isinstance(model_id, Encoded):
            model_id = self._models.add(connection, owner, model_id, listed=False)["id"]
        elif model_id is not None and not self._models.hold(connection, owner, model_id):
            raise ServiceError("invalid-model", PlacedFault(not_stored("model", model_id), pointer(("model", "id"))))
        row = {"id": ids.new_id(), "owner": owner, "kind": kind, "model_id": model_id, "created_at": now()}
        shown = webhook and WebhookState(url=webhook.url).model_dump()
        job = Job(**connection.execute(_ADD, row | spec.about | {"webhook": shown}).mappings().one())
        if webhook:
            webhooks.add(connection, owner, job.id, webhook)
        held = {"request": json.dumps({"format": REQUEST_FORMAT, **spec.request}).encode(), **spec.attachments}
        blobs.add(connection, owner, {(job.id, name): data for name, data in held.items()})
        self.queue().put(connection, owner, job.id)
        return job

    def _check_backlog(self, connection: Connection, owner: str) -> None:
        if connection.execute(_QUEUED, {"owner": owner}).scalar_one() >= self._most_queued:
            advice = "Let some run, cancel some, or have MARKOVA_MAX_QUEUED_JOBS raised."
            detail = f"You have {self._most_queued:,} jobs waiting. {advice}"
            raise ServiceError("too-many-jobs", detail)

    def get(self, owner: str, job_id: str) -> Job:
        with self._database.reading() as connection:
            return Job(**_row(connection, _ONE, owner, job_id))

    def page(self, owner: str, status: Status | None, limit: int, cursor: str | None) -> ids.RowPage:
        with self._database.reading() as connection:
            return (_OF_STATUS if status else _ALL).page(connection, owner, limit, cursor, status=status)

    def read(self, job: Job, name: str) -> bytes:
        """One of the blobs that an ended job keeps: its request, its result or its `REPORT_DATA`."""
        with self._database.reading() as connection:
            if kept := blobs.read(connection, job.id, name):
                return kept
        if job.error:
            raise ServiceError("conflict", f"The job failed, so it has no result. {job.error.detail}")
        if job.status == "cancelled":
            raise ServiceError("conflict", "The job was cancelled before it had a result.")
        raise ServiceError(
            "conflict", f"The job has no result yet. GET /v1/jobs/{job.id} with 'Prefer: wait=30' waits for it."
        )

    def table(self, job: Job) -> bytes | None:
        with self._database.reading() as connection:
            return blobs.read(connection, job.id, TABLE)

    def cancel(self, connection: Connection, owner: str, job_id: str) -> None:
        """Cancels a job. One that has something to show is left for a worker to conclude."""
        row = _row(connection, _LOCK, owner, job_id)
        if row["status"] not in ENDED:
            self.change(connection, job_id, cancel_requested=True)
            if row["status"] == "queued" and not blobs.has(connection, job_id, "checkpoint"):
                self.end(connection, row, "cancelled")

    @despite_a_full_disk
    def delete(self, owner: str, job_id: str) -> None:
        """Deletes a job. A worker drops it at its next report, or when its turn comes."""
        with self._database.writing() as connection:
            row = dict(_row(connection, _DELETE, owner, job_id))
            self._free(connection, job_id, row.pop("model_id"), keeping=())
            if row["webhook"] and row["status"] not in ENDED:
                job = Job.model_validate(row | {"status": "cancelled", "ended_at": now()})
                webhooks.announce(connection, JobEvent(type="job.deleted", timestamp=now(), data=job))

    def prune_queue(self) -> None:
        """Takes ended jobs off the queue's head. Thousands may be cancelled at once, and each would cost a turn."""
        head = self.queue().head()
        with self._database.reading() as connection:
            waiting = set(connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(head), jobs.c.ended_at.is_(None))))
        self.queue().forget(head - waiting)

    def lock(self, connection: Connection, owner: str, job_id: str) -> RowMapping | None:
        """A job's whole row, which nobody else can change until the transaction ends."""
        return connection.execute(_LOCK, ids.owned(owner, job_id)).mappings().first()

    def change(self, connection: Connection, job_id: str, **columns: Any) -> None:
        connection.execute(_CHANGE, columns | {"job_id": job_id})

    def end(self, connection: Connection, row: RowMapping, status: Status, error: Problem | None = None) -> None:
        """Ends a job, frees what only a worker needed, and has its webhook called."""
        ending = {"status": status, "ended_at": now(), "error": error and error.model_dump(exclude_none=True)}
        progress = 1 if status == "succeeded" else row["progress"]
        self.change(connection, row["id"], **ending, progress=progress, model_id=None, worker_id=None)
        self._free(connection, row["id"], row["model_id"], keeping=("request", "result", REPORT_DATA, TABLE))
        if row["webhook"]:
            job = Job(**_row(connection, _ONE, row["owner"], row["id"]))
            webhooks.announce(connection, JobEvent(type=f"job.{status}", timestamp=now(), data=job))

    def _free(self, connection: Connection, job_id: str, model_id: str | None, keeping: tuple[str, ...]) -> None:
        blobs.delete(connection, job_id, keeping=keeping)
        parts.delete(connection, job_id)
        if model_id:
            self._models.release(connection, model_id)


def _row(connection: Connection, statement: Any, owner: str, job_id: str) -> RowMapping:
    if row := connection.execute(statement, ids.owned(owner, job_id)).mappings().first():
        return row
    raise ServiceError("not-found", f"There is no job {quote(job_id)}. GET /v1/jobs lists them.")
