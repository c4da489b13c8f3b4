"""The parts of a job that has split. They change only under the lock on the job's row."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, ScalarSelect, Table, bindparam, exists, func, select

from markova_service.storage.tables import jobs, parts, workers

# For a part that is `queued`, the job is on the queue once more. One that is `paused` waits for the job's own workers.
Status = Literal["queued", "paused", "running", "done"]

# Counting a backlog stops here, which is more than there are workers.
MOST_COUNTED = 1000


class Part(NamedTuple):
    start: int
    stop: int
    status: Status
    progress: float  # as a share of the whole job
    seconds: float  # for which the job had run when this was written
    crashes: int = 0  # since its last checkpoint
    worker_id: str | None = None
    turn: int = 0  # larger for a part that was taken later

    @property
    def items(self) -> range:
        return range(self.start, self.stop)

    @property
    def is_free(self) -> bool:
        return self.status in ("queued", "paused")

    @property
    def mean_progress(self) -> float:
        return self.progress / len(self.items)


class Demand(NamedTuple):
    """For workers, over all jobs."""

    idle_workers: int
    queued_jobs: int
    queued_parts: int

    @property
    def spare_workers(self) -> int:
        return self.idle_workers - self.queued_jobs - self.queued_parts

    @property
    def missing_workers(self) -> int:
        return self.queued_jobs - self.idle_workers


def _count(table: Table, *conditions: ColumnElement[bool]) -> ScalarSelect[int]:
    return select(func.count()).select_from(table).where(*conditions).scalar_subquery()


_OF_JOB = parts.c.job_id == bindparam("job")
_IS_ONE = _OF_JOB & (parts.c.start == bindparam("at"))
_ALL = select(*(parts.c[name] for name in Part._fields)).where(_OF_JOB).order_by(parts.c.start)
_UNFINISHED = _ALL.where(parts.c.status != "done")
_HOLDER = select(parts.c.worker_id).where(_IS_ONE)
_PROGRESS = select(func.sum(parts.c.progress)).where(_OF_JOB)
_CHANGE = parts.update().where(_IS_ONE)
_DELETE = parts.delete().where(_OF_JOB)
_BACKLOG = select(jobs.c.id).filter_by(status="queued").limit(MOST_COUNTED).subquery()
_DEMAND = select(
    _count(workers, ~exists().where(jobs.c.worker_id == workers.c.id)) - _count(parts, parts.c.status == "running"),
    select(func.count()).select_from(_BACKLOG).scalar_subquery(),
    _count(parts, parts.c.status == "queued"),
)


def add(connection: Connection, job_id: str, added: Iterable[Part]) -> None:
    connection.execute(parts.insert(), [part._asdict() | {"job_id": job_id} for part in added])


def of(connection: Connection, job_id: str, *, unfinished: bool = False) -> list[Part]:
    return [Part(*row) for row in connection.execute(_UNFINISHED if unfinished else _ALL, {"job": job_id})]


def is_held(connection: Connection, job_id: str, part: Part) -> bool:
    """Whether the part still has the worker that it had."""
    return bool(connection.scalar(_HOLDER, {"job": job_id, "at": part.start}) == part.worker_id)


def progress(connection: Connection, job_id: str) -> float:
    return connection.scalar(_PROGRESS, {"job": job_id}) or 0.0


def demand(connection: Connection) -> Demand:
    return Demand(*connection.execute(_DEMAND).one())


def change(connection: Connection, job_id: str, start: int, **columns: Any) -> None:
    connection.execute(_CHANGE, columns | {"job": job_id, "at": start})


def delete(connection: Connection, job_id: str) -> None:
    connection.execute(_DELETE, {"job": job_id})


def take_back(connection: Connection, worker_id: str, *, crashed: bool) -> None:
    """Frees the part of a worker that has gone. Its job counts as queued unless another worker has some of it."""
    for job_id in connection.scalars(select(parts.c.job_id).filter_by(worker_id=worker_id)).all():
        connection.execute(select(jobs.c.id).filter_by(id=job_id).with_for_update())
        released = {"status": "queued", "worker_id": None, "crashes": parts.c.crashes + int(crashed)}
        if connection.execute(parts.update().filter_by(worker_id=worker_id).values(released)).rowcount:
            is_running = exists().where(parts.c.job_id == job_id, parts.c.status == "running")
            connection.execute(jobs.update().where(jobs.c.id == job_id, ~is_running).values(status="queued"))
