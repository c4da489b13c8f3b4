"""A worker: one thread runs jobs, and the main thread keeps the roster."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from typing import NoReturn

from sqlalchemy.exc import OperationalError

from markova import InvalidInput
from markova_service import warming
from markova_service.jobs.attempt import Attempt, Dropped, Interrupted
from markova_service.jobs.kinds import KINDS
from markova_service.problems import Refusal, invalid, pointer
from markova_service.schemas.problems import Error, Problem
from markova_service.settings import Settings
from markova_service.store import Store
from markova_service.workers.roster import MISSED_BEATS, Roster

# How long a job gets to write a checkpoint when its worker stops
HAND_OVER_SECONDS = 3

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._store = settings, Store(settings)
        self._roster = Roster(self._store)
        self._stopping, self._busy = threading.Event(), threading.Lock()
        self._signalled = self._crashed = False

    def work(self) -> NoReturn:
        queue = self._store.jobs.queue()
        warming.load_kernels(self._store)
        signal.signal(signal.SIGTERM, self._note_signal)
        self._roster.join()
        try:
            queue.serve(self._roster.worker_id, self._take_turn)
            log.info("Worker %d is ready.", os.getpid())
            self._keep_roster()
            self._stopping.set()
            self._busy.acquire(timeout=HAND_OVER_SECONDS)
            self._roster.remove(self._roster.worker_id, crashed=self._crashed)
        except BaseException:
            log.exception("Worker %d failed.", os.getpid())
            os._exit(1)
        # An orderly exit would wait for the job's thread, which must never return from a job that has not ended.
        os._exit(int(self._crashed))

    def _note_signal(self, *_: object) -> None:
        self._signalled = True  # a handler that took a lock could wait for its own thread

    def _keep_roster(self) -> None:
        """Until it is time to stop."""
        next_beat = 0.0
        while not (self._signalled or self._stopping.wait(0.05)):
            if time.monotonic() < next_beat:
                continue
            try:
                if not self._roster.beat():
                    log.warning("Worker %d was silent for too long, and has been replaced.", os.getpid())
                    return
                self._roster.requeue()
                self._store.jobs.queue().tidy()
            except OperationalError as error:
                log.warning("The database is out of reach: %s", error.orig)
            next_beat = time.monotonic() + self._settings.worker_timeout_seconds / MISSED_BEATS

    def _take_turn(self, job_id: str) -> None:
        """Returns only once the job has ended, since the queue then forgets it. Otherwise the worker stops."""
        with self._busy:
            try:
                with suppress(Dropped):
                    self._make(Attempt.claim(self._store, job_id, self._roster.worker_id, self._stopping))
                return
            except Interrupted:
                pass
            except BaseException:
                log.exception("Job %s could not be recorded.", job_id)
                self._crashed = True
        self._stopping.set()
        threading.Event().wait()

    def _make(self, attempt: Attempt) -> None:
        if (crashes := attempt.job["crashes"]) >= self._settings.max_job_crashes:
            detail = (
                f"The job's worker died {crashes} times with no progress in between. The likely cause is that it ran "
                "out of memory and was killed. The service's log has each exit status."
            )
            attempt.fail(_failure("worker-died", "The job keeps killing its worker", detail))
            return
        try:
            KINDS[attempt.job["kind"]].run(attempt)
        except (Dropped, Interrupted, OperationalError):
            raise
        except Refusal as refusal:
            attempt.fail(refusal.problem)
        except InvalidInput as error:
            attempt.fail(invalid(error, pointer).problem)
        except MemoryError:
            attempt.fail(_failure("out-of-memory", "The job is too large", "The worker ran out of memory."))
        except Exception:
            log.exception("Job %s failed.", attempt.job["id"])
            attempt.fail(_failure("job-failed", "The job failed", "The service's log has the cause."))


def _failure(kind: str, title: str, detail: str) -> Problem:
    return Refusal(500, kind, title, [Error(detail=detail)]).problem
