"""How the workers of this command fare, for its health checks and its metrics."""

import time
from collections.abc import Iterator
from typing import Literal

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

# This many crashes in a row are no accident.
REPEATED = 3


class CrashRecord:
    """The crashes of one worker and of those that replace it. A row of them ends once one has run steadily."""

    def __init__(self, steady_seconds: float) -> None:
        self.crashes = self.failed_starts = self._in_a_row = 0
        self.ready_at: float | None = None
        self._steady_seconds = steady_seconds

    def note_ready(self) -> None:
        self.ready_at, self.failed_starts = time.monotonic(), 0

    def note_crash(self) -> None:
        self.crashes += 1
        self.failed_starts += self.ready_at is None
        self._in_a_row = 1 if self._is_steady() else self._in_a_row + 1
        self.ready_at = None

    def keeps_crashing(self) -> bool:
        return self._in_a_row >= REPEATED and not self._is_steady()

    def _is_steady(self) -> bool:
        return (since := self.ready_at) is not None and time.monotonic() - since >= self._steady_seconds


class WorkerHealth(Collector):
    def __init__(self) -> None:
        self._records: list[CrashRecord] = []

    def add(self, steady_seconds: float) -> CrashRecord:
        self._records.append(record := CrashRecord(steady_seconds))
        return record

    def status(self) -> Literal["ok", "degraded"]:
        return "degraded" if any(record.keeps_crashing() for record in self._records) else "ok"

    def any_ready(self) -> bool:
        return any(record.ready_at is not None for record in self._records)

    def cannot_start(self) -> bool:
        """Whether every worker keeps crashing before it takes a job, so that no caller's job is to blame."""
        return bool(self._records) and all(record.failed_starts >= REPEATED for record in self._records)

    def collect(self) -> Iterator[Metric]:
        crashes = sum(record.crashes for record in self._records)
        yield CounterMetricFamily("markova_worker_crashes", "Workers of this process that had to be replaced.", crashes)
        crashing = sum(record.keeps_crashing() for record in self._records)
        yield GaugeMetricFamily("markova_crashing_workers", "Workers of this process that keep crashing.", crashing)
