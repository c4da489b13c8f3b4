"""One worker's attempt at one job. Every write first checks that the job, or its part, is still this worker's."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, NamedTuple, NoReturn

from sqlalchemy import Connection, RowMapping, bindparam, func, select

from markova import Declared, Model
from markova_service.errors import ServiceError
from markova_service.problems import problem_of
from markova_service.schemas.jobs import ENDED
from markova_service.storage import blobs, parts
from markova_service.storage.database import UNAVAILABLE, cause_of
from markova_service.storage.formats import archives
from markova_service.storage.jobs import REPORT_DATA, TABLE
from markova_service.storage.parts import Part
from markova_service.storage.store import Account, Store
from markova_service.storage.tables import UtcDateTime, jobs, now, workers

REPORT_SECONDS = 0.2
# How long a job works on in silence when the database has failed it
OUTAGE_SECONDS = 2
# The most of a job's time that goes into its checkpoints
CHECKPOINT_SHARE = 0.05
# Parts take turns at their job's row, so each reports less often when that takes long, but at least this often.
LONGEST_REPORT_SECONDS = 2
# Of the progress of a job that has split. The rest is for the join.
PARTS_SHARE = 0.99

RELEASE = version("markova")

_HOLD_WORKER = select(workers.c.id).filter_by(id=bindparam("id")).with_for_update(read=True, key_share=True)
_CLAIM = (
    jobs.update()
    .where(jobs.c.id == bindparam("job_id"), jobs.c.ended_at.is_(None))
    .values(status="running", started_at=func.coalesce(jobs.c.started_at, bindparam("now", type_=UtcDateTime)))
    .returning(jobs)
)


class Dropped(Exception):
    """Nothing is left for this worker to do: the job has been deleted, has ended, or is in other workers' hands."""


class Interrupted(Exception):
    """The job is for another worker to finish: this one is stopping, or was taken for dead."""


class Piece(NamedTuple):
    """Some of a job's items, as far as they have come."""

    items: range
    progress: float  # as a share of the whole job
    checkpoint: archives.Arrays


class Attempt:
    """A worker has either the whole job or one `part`. Only with the whole can it `finish`."""

    def __init__(self, store: Store, job_id: str, worker_id: str, stopping: threading.Event) -> None:
        self.store, self._job_id, self._worker_id, self._stopping = store, job_id, worker_id, stopping
        self.cancelled = self._is_overdue = False
        self.recorded_at = self.recording_seconds = 0.0  # of the latest report that was stored
        self._began, self._next_report = time.monotonic(), 0.0
        self.take()
        self.account = Account(store, self.job["owner"])

    def take(self) -> None:
        """Takes a free part. Where the job has none to run, and nobody has one, it takes the whole job."""
        with self.store.database.writing() as connection:
            if self._stopping.is_set() or not connection.scalar(_HOLD_WORKER, {"id": self._worker_id}):
                raise Interrupted
            job = connection.execute(_CLAIM, {"job_id": self._job_id, "now": now()}).mappings().first()
            if not job or job["worker_id"] not in (None, self._worker_id):
                raise Dropped
            self.job: RowMapping = job
            self.cancelled |= job["cancel_requested"]
            every = parts.of(connection, self._job_id)
            self._note_time(max((part.seconds for part in every), default=0))
            self.part = self._take_part(connection, every)
            self.joined = [] if self.part else every
            if not self.part:
                self.store.jobs.change(connection, self._job_id, worker_id=self._worker_id)
        self.taken_at = time.monotonic()
        self._next_checkpoint = self.taken_at + self.store.settings.checkpoint_seconds

    def _take_part(self, connection: Connection, every: list[Part]) -> Part | None:
        running = {part.worker_id: part for part in every if part.status == "running"}
        if self._worker_id in running:  # from before the database failed
            return running[self._worker_id]
        if self.cancelled or not (free := [part for part in every if part.is_free]):
            if running:
                raise Dropped  # the last of those workers joins the parts
            return None
        part = min(free, key=lambda part: (part.status != "queued", part.mean_progress))
        turn = 1 + max(part.turn for part in every)
        parts.change(connection, self._job_id, part.start, status="running", worker_id=self._worker_id, turn=turn)
        return part._replace(status="running", worker_id=self._worker_id, turn=turn)

    def check_crashes(self) -> None:
        if (crashes := self.part.crashes if self.part else self.job["crashes"]) >= self.store.settings.max_job_crashes:
            detail = (
                f"The job's worker died {crashes} times with no progress in between. The likely cause is that it ran "
                "out of memory and was killed. The service's log has each exit status."
            )
            raise ServiceError("worker-died", detail)

    def request(self) -> dict[str, Any]:
        request: dict[str, Any] = json.loads(self._read("request") or self._gone())
        return request

    def attachment(self, name: str) -> bytes:
        return self._read(name) or self._gone()

    def model(self) -> Model | Declared:
        return self.store.models.cache.load(self.job["model_id"]) or self._gone()

    def checkpoint(self, start: int = 0) -> archives.Arrays | None:
        """The latest checkpoint, of the items from `start`. One from another release is of no use."""
        header, arrays = archives.unpack(data) if (data := self._read(_checkpoint_name(start))) else ({}, {})
        if header.get("release") != RELEASE:
            return None
        self._began = min(self._began, time.monotonic() - header["seconds"])
        return arrays

    def report(self, progress: float = 0.0, checkpoint: Callable[[], archives.Arrays] | None = None) -> bool:
        """Records progress, cheaply, and tells whether the job is cancelled or out of time. Call it only after some."""
        began, stopping = time.monotonic(), self._stopping.is_set()
        try:
            if checkpoint and (stopping or began >= self._next_checkpoint):
                self._record(progress, self._pack(checkpoint()))
                spent = time.monotonic() - began
                self._next_checkpoint = began + max(self.store.settings.checkpoint_seconds, spent / CHECKPOINT_SHARE)
            elif began >= self._next_report:
                self._record(progress)
        except UNAVAILABLE as error:
            logging.getLogger(__name__).warning("The job goes on without saving: %s", cause_of(error))
            self._next_report = self._next_checkpoint = time.monotonic() + OUTAGE_SECONDS
        if stopping:
            raise Interrupted
        self._note_time(began - self._began)
        return self.cancelled

    def split(self, pieces: list[Piece], *, has_advanced: bool) -> bool:
        """Keeps the first piece and queues the others, unless the idle workers have found other work by now."""
        packed = [self._pack(piece.checkpoint) for piece in pieces]
        own, *others = (Part(p.items.start, p.items.stop, "queued", p.progress, self.seconds) for p in pieces)
        with self.writing() as connection:
            if parts.demand(connection).spare_workers < len(others):
                return False
            if self.part:
                own = self.part._replace(stop=own.stop)
            else:
                own = own._replace(status="running", worker_id=self._worker_id, crashes=self.job["crashes"])
                parts.delete(connection, self._job_id)  # of an earlier join
                parts.add(connection, self._job_id, [own])
                self.store.jobs.change(connection, self._job_id, worker_id=None, crashes=0)
            parts.add(connection, self._job_id, others)
            for part, checkpoint in zip(others, packed[1:], strict=True):
                self._save(connection, part.start, checkpoint)
                self._ask_for_a_worker(connection)
            self._save_part(connection, pieces[0], packed[0], has_advanced, stop=own.stop)
        self.part, self.joined = own, []
        return True

    def offer_paused_parts(self) -> None:
        """Queues as many of the job's paused parts as there are workers to spare."""
        with self.writing() as connection:
            paused = [part for part in parts.of(connection, self._job_id) if part.status == "paused"]
            for part in paused[: max(0, parts.demand(connection).spare_workers)]:
                parts.change(connection, self._job_id, part.start, status="queued")
                self._ask_for_a_worker(connection)

    def put_down(self, piece: Piece, status: parts.Status, *, has_advanced: bool) -> None:
        """Saves this worker's part and lets go of it. `take` must follow."""
        checkpoint = self._pack(piece.checkpoint)
        with self.writing() as connection:
            self._save_part(connection, piece, checkpoint, has_advanced, status=status, worker_id=None)

    def leave(self, piece: Piece, *, has_advanced: bool) -> None:
        """Leaves this worker's part to the job's other workers, and raises `Dropped`. Without any, it stays."""
        checkpoint = self._pack(piece.checkpoint)
        with self.writing() as connection:
            if sum(part.status == "running" for part in parts.of(connection, self._job_id, unfinished=True)) < 2:
                return
            self._save_part(connection, piece, checkpoint, has_advanced, status="paused", worker_id=None)
        raise Dropped

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction in which the job or part is this worker's. What is written with `finish` is written once."""
        with self.store.database.writing() as connection:
            job = self.store.jobs.lock(connection, self.job["owner"], self.job["id"])
            if job is None or job["status"] in ENDED:
                raise Dropped
            has_part = self.part and parts.is_held(connection, self._job_id, self.part)
            if not has_part and job["worker_id"] != self._worker_id:
                raise Interrupted
            self.job = job
            yield connection

    def finish(self, connection: Connection, result: bytes, report_data: bytes = b"", table: bytes = b"") -> None:
        """Ends the job with its result. It counts as cancelled if `report` has said that it is."""
        assert not self.part
        kept = {"result": result, REPORT_DATA: report_data, TABLE: table}
        blobs.add(connection, self.job["owner"], {(self.job["id"], name): data for name, data in kept.items()})
        if self._is_overdue:
            detail = (
                f"The job ran for the limit of {self.store.settings.max_job_seconds:g} s. Its result is what it had "
                "found by then. Ask for less, or have MARKOVA_MAX_JOB_SECONDS raised."
            )
            overdue = ServiceError("out-of-time", detail)
            self.store.jobs.end(connection, self.job, "failed", problem_of(overdue))
        else:
            self.store.jobs.end(connection, self.job, "cancelled" if self.cancelled else "succeeded")

    def fail(self, error: ServiceError) -> None:
        with self.writing() as connection:
            self.store.jobs.end(connection, self.job, "failed", problem_of(error))

    @property
    def seconds(self) -> float:
        """For how long the job has run, on however many workers."""
        return time.monotonic() - self._began

    def _note_time(self, seconds: float) -> None:
        self._began = min(self._began, time.monotonic() - seconds)
        if not self.cancelled and seconds > self.store.settings.max_job_seconds:
            self.cancelled = self._is_overdue = True

    def _record(self, progress: float, checkpoint: bytes | None = None) -> None:
        began = time.monotonic()
        with self.writing() as connection:
            changes = {"crashes": 0} if checkpoint else {}
            if checkpoint:
                self._save(connection, self.part.start if self.part else 0, checkpoint)
                if self.joined:  # this checkpoint takes the place of theirs
                    parts.delete(connection, self._job_id)
            if self.part:
                self._change_part(connection, self.part.start, progress=progress, **changes)
            else:
                self._change_job(connection, progress, **changes)
        self.cancelled |= self.job["cancel_requested"]
        self.recorded_at = time.monotonic()
        self.recording_seconds = self.recorded_at - began
        pause = self.recording_seconds / CHECKPOINT_SHARE if self.part else 0
        self._next_report = self.recorded_at + min(max(pause, REPORT_SECONDS), LONGEST_REPORT_SECONDS)

    def _change_job(self, connection: Connection, progress: float, **columns: Any) -> None:
        # A resumed job repeats a little work, which callers need not see.
        self.store.jobs.change(connection, self._job_id, progress=max(progress, self.job["progress"]), **columns)

    def _change_part(self, connection: Connection, start: int, **columns: Any) -> None:
        parts.change(connection, self._job_id, start, seconds=self.seconds, **columns)
        self._change_job(connection, min(parts.progress(connection, self._job_id), PARTS_SHARE))

    def _save_part(
        self, connection: Connection, piece: Piece, checkpoint: bytes, has_advanced: bool, **columns: Any
    ) -> None:
        self._save(connection, piece.items.start, checkpoint)
        columns |= {"crashes": 0} if has_advanced else {}
        self._change_part(connection, piece.items.start, progress=piece.progress, **columns)

    def _pack(self, checkpoint: archives.Arrays) -> bytes:
        return archives.pack({"release": RELEASE, "seconds": self.seconds}, checkpoint)

    def _save(self, connection: Connection, start: int, checkpoint: bytes) -> None:
        blobs.replace(connection, self.job["owner"], self._job_id, _checkpoint_name(start), checkpoint)

    def _ask_for_a_worker(self, connection: Connection) -> None:
        self.store.jobs.queue().put(connection, self.job["owner"], self._job_id, again=True)

    def _read(self, name: str) -> bytes | None:
        with self.store.database.reading() as connection:
            return blobs.read(connection, self.job["id"], name)

    def _gone(self) -> NoReturn:
        """Raises for missing data. A job loses its data by ending or being deleted, which `writing` reports."""
        with self.writing():
            raise LookupError("The job's data is missing from the database.")


def _checkpoint_name(start: int) -> str:
    return f"checkpoint {start}" if start else "checkpoint"
