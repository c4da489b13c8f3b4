"""What Prometheus is told. No label comes from a caller, so none can grow without bound or show a name."""

import time
from collections.abc import Iterator
from functools import cache
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from markova_service.errors import ServiceError
from markova_service.monitoring.worker_health import WorkerHealth
from markova_service.schemas.jobs import Status
from markova_service.storage.database import UNAVAILABLE
from markova_service.storage.store import Store
from markova_service.storage.tables import jobs, now, usage, workers
from markova_service.web.load import Load

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

_COUNTS = select(jobs.c.status, func.count()).group_by(jobs.c.status)
_OLDEST_QUEUED = select(func.min(jobs.c.id)).filter_by(status="queued").correlate(None).scalar_subquery()
_FIGURES = select(
    select(jobs.c.created_at).filter_by(id=_OLDEST_QUEUED).scalar_subquery(),
    select(func.sum(usage.c.stored_bytes)).scalar_subquery(),
)


class Metrics(Collector):
    def __init__(self, store: Store, load: Load, own_workers: WorkerHealth) -> None:
        self._store, self._load, self._registry = store, load, CollectorRegistry()
        self._first_seen: dict[tuple[str, int], float] = {}
        labels = ["method", "route", "status"]
        requests = Histogram(
            "markova_request_seconds", "The time to answer.", labels, buckets=SECONDS, registry=self._registry
        )
        self.requests = cache(requests.labels)
        ProcessCollector(registry=self._registry)
        self._registry.register(own_workers)
        self._registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        lanes = [lane.places.statistics() for lane in (self._load.solving, self._load.writing)]
        yield _gauge("running_requests", "Heavy requests that have a thread.", sum(n.borrowed_tokens for n in lanes))
        yield _gauge("waiting_requests", "Heavy requests that wait for one.", sum(n.tasks_waiting for n in lanes))
        yield _gauge("pending_bytes", "The large bodies of the requests under way.", self._load.held_bytes)
        try:
            stored = self._stored()
        except (*UNAVAILABLE, ServiceError):
            stored = []
        yield _gauge("database_up", "Whether the database answers.", bool(stored))
        yield from stored

    def _stored(self) -> list[Metric]:
        with self._store.database.reading() as connection:
            counts = dict(connection.execute(_COUNTS).all())
            oldest, size = connection.execute(_FIGURES).one()
            beats = [(worker.id, worker.beats) for worker in connection.execute(select(workers))]
        by_status = GaugeMetricFamily("markova_jobs", "Jobs in the database.", labels=["status"])
        for status in get_args(Status):
            by_status.add_metric([status], counts.get(status, 0))
        waited = (now() - oldest).total_seconds() if oldest else 0
        return [
            by_status,
            _gauge("oldest_queued_job_seconds", "The age of the oldest job that waits.", waited),
            _gauge("workers", "Workers whose heartbeats are seen.", self._count_beating(beats)),
            _gauge("stored_bytes", "Models, logs, policies, and jobs' data.", size or 0),
        ]

    def _count_beating(self, beats: list[tuple[str, int]]) -> int:
        """Only a worker removes a dead worker's row, so the rows of the last to die remain."""
        at = time.monotonic()
        self._first_seen = seen = {beat: self._first_seen.get(beat, at) for beat in beats}
        return sum(at - first < self._store.settings.worker_timeout_seconds for first in seen.values())


def _gauge(name: str, description: str, value: float) -> Metric:
    return GaugeMetricFamily(f"markova_{name}", description, value)
