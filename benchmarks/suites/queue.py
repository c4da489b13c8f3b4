"""The queue's own ceiling: 50 workers whose work is only to wait. They share one import, and load no kernels."""

import gc
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Barrier, Semaphore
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
ITEMS, JOBS = 100 * WORKERS, 10 * WORKERS
# What is done by then counts.
MOST_SECONDS = 20


def run() -> None:
    headers = (f"Workers kept busy by a job of {ITEMS:,} items", f"Jobs a second, of {JOBS} with one item each")
    table(f"{WORKERS} workers on items that wait for {ITEM_SECONDS} s", "Database", *headers)
    with postgres() as database:
        for name, new_database in (("SQLite", dict), ("PostgreSQL", database.new_database)):
            with tempfile.TemporaryDirectory() as folder, workers(Settings(data_dir=folder, **new_database())) as store:
                row(name, ITEM_SECONDS * items_a_second(store, 1, ITEMS), items_a_second(store, JOBS, 1))


def items_a_second(store: Store, count: int, items: int) -> float:
    with store.database.writing() as connection:
        added = [store.jobs.add(connection, "default", "wait", JobSpec({"items": items}, None)) for _ in range(count)]
    began, done = time.perf_counter(), 0.0
    while (seconds := time.perf_counter() - began) < MOST_SECONDS and done < count:
        time.sleep(0.05)
        with store.database.reading() as connection:
            done = connection.scalar(select(func.sum(jobs.c.progress)))
    first = store.jobs.get("default", added[0].id)
    assert not first.error, first.error
    store.jobs.delete("default", first.id)  # so that the job that splits is out of the others' way
    return done * items / seconds


@contextmanager
def workers(settings: Settings) -> Iterator[Store]:
    (store := Store(settings)).jobs.queue()
    forking = multiprocessing.get_context("forkserver")
    forking.set_forkserver_preload([__name__, "dbos", "alembic.command", "psycopg"])
    loaded, ready = forking.Barrier(WORKERS), forking.Semaphore(0)
    processes = [forking.Process(target=work, args=(settings, loaded, ready)) for _ in range(WORKERS)]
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


def work(settings: Settings, loaded: Barrier, ready: Semaphore) -> None:
    gc.freeze()  # or each worker's collections would copy the memory that they share
    KINDS["wait"] = JobKind("wait", None, wait)
    # In place of loading kernels they wait for each other, or the first would slow the others by polling.
    with patch.object(warming, "load_kernels", lambda _: loaded.wait()):
        Worker(settings).work(on_ready=ready.release)


def wait(attempt: Attempt) -> None:
    count = attempt.request()["items"]
    numbers = map_items(attempt, count, lambda number, _: time.sleep(ITEM_SECONDS) or number, int, lambda _: 1)
    assert numbers == list(range(count))
    with attempt.writing() as connection:
        attempt.finish(connection, b"{}")
