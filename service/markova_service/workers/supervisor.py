"""Starts the workers, replaces those that die, and stops them."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from markova_service.monitoring.worker_health import CrashRecord, WorkerHealth
from markova_service.settings import Settings

STOP_SECONDS = 5
# A worker that dies younger than this is replaced no sooner, in case it cannot start at all.
RETRY_SECONDS = 3

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._stopping = settings, threading.Event()
        self._monitors: list[threading.Thread] = []
        self.health = WorkerHealth()

    def start(self, most: int = sys.maxsize) -> None:
        """Brings the number of workers up to the setting, or to `most`."""
        while len(self._monitors) < min(self._settings.job_workers, most):
            arguments = (self._settings, self._stopping, self.health.add(self._settings.worker_timeout_seconds))
            monitor = threading.Thread(target=_keep_one_running, args=arguments, daemon=True)
            monitor.start()
            self._monitors.append(monitor)

    def begin_stopping(self) -> None:
        self._stopping.set()

    def stop(self) -> None:
        """Stops the workers, and returns when every one has gone."""
        self.begin_stopping()
        for monitor in self._monitors:
            monitor.join()


def _keep_one_running(settings: Settings, stopping: threading.Event, record: CrashRecord) -> None:
    while not stopping.is_set():
        began = time.monotonic()
        try:
            _run_one(settings, stopping, record)
        except OSError as error:
            log.error("A worker could not be started: %s", error)
            record.note_crash()
        stopping.wait(began + RETRY_SECONDS - time.monotonic())


def _run_one(settings: Settings, stopping: threading.Event, record: CrashRecord) -> None:
    """Runs one worker. Its input brings its settings, and it stops when that closes, however this process ends.

    A byte on its output says that it is ready.
    """
    command = [sys.executable, "-P", "-m", "markova_service.workers"]
    # The settings are written without their secrets.
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("MARKOVA_")}
    environment["MARKOVA_DATABASE_URL"] = settings.database_url.get_secret_value()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=environment) as worker:
        assert worker.stdin is not None
        assert worker.stdout is not None
        os.set_blocking(worker.stdout.fileno(), False)
        worker.stdin.write(settings.model_dump_json().encode() + b"\n")
        while not stopping.wait(0.1):
            if worker.stdout.read(1):
                record.note_ready()
            if (status := worker.poll()) is not None:
                cause = f"by signal {-status}" if status < 0 else f"with status {status}"
                log.warning("Worker %d ended %s. Starting another.", worker.pid, cause)
                record.note_crash()
                return
        worker.terminate()
        with suppress(subprocess.TimeoutExpired):
            worker.wait(STOP_SECONDS)
        worker.kill()
