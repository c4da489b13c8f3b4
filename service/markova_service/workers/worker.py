"""A worker: one thread runs jobs, and the main thread sends heartbeats."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from markova import InvalidInput
from markova_service import warming
from markova_service.errors import ServiceError, invalid, pointer
from markova_service.jobs.attempt import Attempt, Dropped, Interrupted
from markova_service.jobs.kinds import KINDS
from markova_service.monitoring.log import context
from markova_service.settings import Settings
from markova_service.storage.database import UNAVAILABLE, cause_of
from markova_service.storage.store import Store
from markova_service.workers.heartbeats import MISSED_BEATS, Heartbeats
from markova_service.workers.retention import Retention
from markova_service.workers.webhooks import WebhookCaller

# Workers give way to the API when cores are short.
NICENESS = 10
# The most that a worker opens to PostgreSQL
CONNECTIONS = 5
# How long a job gets to write a checkpoint when its worker stops
HAND_OVER_SECONDS = 3
# The pauses between tries while the database fails
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 4.0

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._store = settings, Store(settings, CONNECTIONS)
        self._heartbeats, self._retention = Heartbeats(self._store), Retention(self._store)
        self._webhooks = WebhookCaller(self._store)
        self._stopping, self._busy = threading.Event(), threading.Lock()
        self._signalled = self._crashed = self._has_dropped = False
        self._idle_beats = 0  # in a row, at which the queue had this worker down as busy

    def work(self, on_ready: Callable[[], object]) -> NoReturn:
        queue = self._with_retries(self._store.jobs.queue, ServiceError)
        warming.load_kernels(self._store)
        if hasattr(os, "nice"):  # only now, or on a busy machine starting takes a minute
            os.nice(NICENESS)
        signal.signal(signal.SIGTERM, self._note_signal)
        self._heartbeats.join()
        try:
            queue.serve(self._heartbeats.worker_id, self._run_job)
            self._webhooks.start()
            log.info("Worker %d is ready.", os.getpid())
            on_ready()
            self._keep_beating()
            self._stopping.set()
            self._busy.acquire(timeout=HAND_OVER_SECONDS)
            with suppress(*UNAVAILABLE):  # the others will miss its beats
                self._heartbeats.remove(self._heartbeats.worker_id, crashed=self._crashed)
        except BaseException:
            log.exception("Worker %d failed.", os.getpid())
            os._exit(1)
        # An orderly exit would wait for the job's thread, which must never return from a job that has not ended.
        os._exit(int(self._crashed))

    def _note_signal(self, *_: object) -> None:
        self._signalled = True  # a handler that took a lock could wait for its own thread

    def _keep_beating(self) -> None:
        """Sends heartbeats until it is time to stop."""
        next_beat = 0.0
        while not (self._signalled or self._stopping.wait(0.05)):
            if time.monotonic() < next_beat:
                continue
            try:
                if not self._heartbeats.beat():
                    log.warning("Worker %d was silent for too long, and has been replaced.", os.getpid())
                    return
                # The database can fail between giving a worker a job and saying so. Leaving hands that job back.
                self._idle_beats = self._idle_beats + 1 if self._heartbeats.requeue() and not self._busy.locked() else 0
                if self._idle_beats > MISSED_BEATS:
                    log.warning("Worker %d has lost track of a job, and is starting again.", os.getpid())
                    return
                self._tidy()
            except UNAVAILABLE as error:
                log.warning("The database failed: %s", cause_of(error))
            next_beat = time.monotonic() + self._settings.worker_timeout_seconds / MISSED_BEATS

    def _tidy(self) -> None:
        """Tidies the queue and old jobs."""
        self._store.jobs.queue().tidy()
        if self._has_dropped:
            self._has_dropped = False
            self._store.jobs.prune_queue()
        self._retention.sweep_if_due()

    def _run_job(self, job_id: str) -> None:
        """Returns only once the job has ended or is in others' hands, since the queue then forgets this entry."""
        context.set({"job_id": job_id})
        with self._busy:
            self._idle_beats = 0
            try:
                self._with_retries(lambda: self._attempt(job_id))
                if self._settings.webhook_hosts:
                    self._webhooks.wake()
                return
            except Interrupted:
                pass
            except BaseException:
                log.exception("Job %s could not be recorded.", job_id)
                self._crashed = True
        self._stopping.set()
        threading.Event().wait()

    def _with_retries(self, work: Callable[[], Result], *passing: type[Exception]) -> Result:
        """Tries the work until the database lets it. An outage or a full disk counts against no job."""
        pause = FIRST_PAUSE
        failures: tuple[type[Exception], ...] = (*UNAVAILABLE, *passing)
        while True:
            try:
                return work()
            except failures as error:
                log.warning("Waiting for the database: %s", cause_of(error))
            if self._stopping.wait(pause):
                raise Interrupted
            pause = min(2 * pause, LONGEST_PAUSE)

    def _attempt(self, job_id: str) -> None:
        try:
            self._run(Attempt(self._store, job_id, self._heartbeats.worker_id, self._stopping))
        except Dropped:
            self._has_dropped = True

    def _run(self, attempt: Attempt) -> None:
        log.info("Running a job of the kind %s for %s.", attempt.job["kind"], attempt.job["owner"])
        try:
            attempt.check_crashes()
            KINDS[attempt.job["kind"]].run(attempt)
        except (Dropped, Interrupted, *UNAVAILABLE):
            raise
        except ServiceError as error:
            attempt.fail(error)
        except InvalidInput as error:
            attempt.fail(invalid(error, pointer))
        except MemoryError:
            attempt.fail(ServiceError("out-of-memory", "The worker ran out of memory."))
        except Exception:
            log.exception("Job %s failed.", attempt.job["id"])
            attempt.fail(ServiceError("job-failed", "The service's log has the cause."))
