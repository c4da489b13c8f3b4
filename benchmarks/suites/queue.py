"""The queue's own ceiling: 50 workers whose work is only to wait. They share one import, and load no kernels."""

import gc
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Semaphore
from unittest.mock import patch

from sqlalchemy import func, select

from benchmarks.harness import row, table
from markova_service import warming
from markova_service.jobs.attempt import Attempt
from markova_service.jobs.kinds import KINDS
from markova_service.jobs.kinds.kind import JobKind
from markova_service.jobs.spreading import map_items
from markova_service.settings import Settings
from markova_service.storage.jobs import JobSpec
from markova_service.storage.store import Store
from markova_service.storage.tables import jobs
from markova_service.workers.worker import Worker
from tests.postgres import postgres

WORKERS, ITEM_SECONDS = 50, 0.1
# Of the one job that splits, and of the separate jobs, which have one item each
ITEMS, JOBS = 200 * WORKERS, 10 * WORKERS


def run() -> None:
    headers = ("One job: seconds", "Workers kept busy", f"{JOBS} jobs: seconds", "Jobs a second")
    table(f"{WORKERS} workers on items that wait for {ITEM_SECONDS} s, {ITEMS:,} in one job", "Database", *headers)
    with postgres() as database:
        for name, new_database in (("SQLite", dict), ("PostgreSQL", database.new_database)):
            with tempfile.TemporaryDirectory() as folder, workers(Settings(data_dir=folder, **new_database())) as store:
                split, separate = drain(store, 1, ITEMS), drain(store, JOBS, 1)
            row(name, split, ITEMS * ITEM_SECONDS / split, separate, JOBS / separate)


def drain(store: Store, count: int, items: int) -> float:
    with store.database.writing() as connection:
        for _ in range(count):
            store.jobs.add(connection, "default", "wait", JobSpec({"items": items}, None))
    began = time.perf_counter()
    while count_jobs(store, "queued", "running"):
        time.sleep(0.05)
    assert not count_jobs(store, "failed")
    return time.perf_counter() - began


def count_jobs(store: Store, *statuses: str) -> int:
    with store.database.reading() as connection:
        return connection.scalar(select(func.count()).where(jobs.c.status.in_(statuses)))


@contextmanager
def workers(settings: Settings) -> Iterator[Store]:
    (store := Store(settings)).jobs.queue()
    forking = multiprocessing.get_context("forkserver")
    forking.set_forkserver_preload([__name__, "dbos", "alembic.command", "psycopg"])
    ready = forking.Semaphore(0)
    processes = [forking.Process(target=work, args=(settings, ready)) for _ in range(WORKERS)]
    try:
        for process in processes:
            process.start()
        assert all(ready.acquire(timeout=60) for _ in processes)
        time.sleep(1)  # from being ready to looking at the queue
        yield store
    finally:
        for process in filter(lambda process: process.is_alive(), processes):
            process.kill()
            process.join()


def work(settings: Settings, ready: Semaphore) -> None:
    gc.freeze()  # or each worker's collections would copy the memory that they share
    KINDS["wait"] = JobKind("wait", None, wait)
    with patch.object(warming, "load_kernels"):
        Worker(settings).work(on_ready=ready.release)


def wait(attempt: Attempt) -> None:
    count = attempt.request()["items"]
    numbers = map_items(attempt, count, lambda number, _: time.sleep(ITEM_SECONDS) or number, int, lambda _: 1)
    assert numbers == list(range(count))
    with attempt.writing() as connection:
        attempt.finish(connection, b"{}")
