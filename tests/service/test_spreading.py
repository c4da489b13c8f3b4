"""Jobs that split into parts: first on real workers, and then on attempts whose every move the test decides."""

import threading
import time
import uuid

import msgspec
import numpy as np
import psutil
import pytest

from markova_service.errors import ServiceError
from markova_service.jobs import spreading
from markova_service.jobs.attempt import Attempt, Dropped, Interrupted, Piece
from markova_service.jobs.spreading import map_items
from markova_service.settings import Settings
from markova_service.storage import parts
from markova_service.storage.jobs import JobSpec
from markova_service.storage.store import Store
from markova_service.storage.tables import workers
from markova_service.workers.heartbeats import Heartbeats
from tests.server import serving
from tests.service.support import (
    ASYNC,
    ENDLESS,
    MACHINE,
    answer,
    created,
    learn,
    problem,
    result_of,
    rows,
    stored_blobs,
    until,
)

MODEL = {"transitions": rows(MACHINE)}


@pytest.fixture(scope="module")
def pair(new_database):
    with serving(job_workers=2, checkpoint_seconds=0.1, **new_database()) as server, server.client() as api:
        until(lambda: len(server.query("SELECT id FROM workers")) == 2, 120)
        yield server, api


def until_spread(server, job):
    running = "SELECT start FROM parts WHERE job_id = :job AND status = 'running'"
    until(lambda: len(server.query(running, job=job)) == 2)


def batch(api, requests):
    return created(api.post("/v1/solve/batch", json={"requests": requests}, headers=ASYNC))


def test_a_split_job_makes_way_for_another_and_when_cancelled_keeps_every_run(pair):
    server, api = pair
    until_spread(server, job := created(learn(api, MODEL, steps=10**12, runs=3)))
    result_of(api, created(learn(api, MODEL)))
    until_spread(server, job)
    api.post(f"/v1/jobs/{job}/cancel")
    assert result_of(api, job, "cancelled")["runs"]["start_value"] == pytest.approx([12] * 3, abs=0.5)
    assert stored_blobs(server, job) == {"request", "result", "sketch"}
    assert api.get(f"/v1/jobs/{job}/report").status_code == 200


def test_a_split_batch_saves_nothing_if_cancelled_and_leaves_nothing_if_deleted(pair):
    server, api = pair
    quick = {"model": MODEL, "discount": 0.5, "save_as": (name := uuid.uuid4().hex)}
    until_spread(server, job := batch(api, [ENDLESS] * 4))
    api.delete(f"/v1/jobs/{job}")
    assert not stored_blobs(server, job)
    assert not server.query("SELECT * FROM parts")

    job = batch(api, [ENDLESS, quick, quick, ENDLESS])
    until(lambda: answer(api.get(f"/v1/jobs/{job}"))["progress"] == 0.25)
    api.post(f"/v1/jobs/{job}/cancel")
    statuses = [result["status"] for result in result_of(api, job, "cancelled")["results"]]
    assert statuses == ["budget_reached", 409, "converged", "budget_reached"]
    problem(api.get(f"/v1/policies/{name}"), 404)


def test_a_split_batch_saves_each_policy_once_and_in_order(pair):
    server, api = pair
    paying = [{"model": {"transitions": rows([(0, n, 0, 1, n)])}, "discount": 0.5, "save_as": "pay"} for n in range(40)]
    slow = ENDLESS | {"max_seconds": 1.5}
    until_spread(server, job := batch(api, [slow, *paying, slow]))
    _, *results, _ = result_of(api, job)["results"]
    assert [(result["policy"], result["saved"]["version"]) for result in results] == [([n], n + 1) for n in range(40)]


def test_runs_that_spread_and_lose_their_workers_give_the_result_of_one_worker(pair, api):
    options = {"model": {"builtin": "cliff_walking"}, "discount": 0.99, "steps": 15_000_000, "runs": 5, "seed": 1}
    alone, (server, api) = result_of(api, created(learn(api, **options))), pair
    until_spread(server, job := created(learn(api, **options)))
    for worker in psutil.Process(server.process.pid).children():
        worker.kill()
    assert server.query("SELECT * FROM parts")
    assert result_of(api, job) == alone


class Crew:
    """A job, and workers that are only rows in the database until the test lets one make an attempt."""

    def __init__(self, size, **settings):
        self.store = store = Store(Settings(**settings))
        store.jobs.queue()
        with store.database.writing() as connection:
            connection.execute(workers.insert(), [{"id": str(number), "beats": 0} for number in range(size)])
            self.job = store.jobs.add(connection, "ann", "test", JobSpec({}, None)).id

    def attempt(self, worker):
        return Attempt(self.store, self.job, str(worker), threading.Event())

    def halved(self):
        """The first worker's attempt, once it has split four items in two."""
        nothing = {"outcomes": np.frombuffer(msgspec.msgpack.encode([]), np.uint8)}
        (attempt := self.attempt(0)).split([Piece(range(n, n + 2), 0, nothing) for n in (0, 2)], has_advanced=False)
        return attempt

    def kill(self, worker):
        Heartbeats(self.store).remove(str(worker), crashed=True)

    def is_split(self):
        with self.store.database.reading() as connection:
            return bool(parts.of(connection, self.job))


@pytest.fixture
def crew(new_database, tmp_path):
    return lambda size, **settings: Crew(size, data_dir=tmp_path, **new_database(), **settings)


def numbers(attempt, count=4, seconds=0):
    """Items whose results are their numbers. The first four take so many seconds each."""

    def slowly(number, should_stop):
        if number < 4:
            time.sleep(seconds)
        return number

    return map_items(attempt, count, slowly, int, lambda _: 1)


@pytest.mark.parametrize(("size", "seconds", "splits"), [(1, 0.1, False), (3, 0, False), (3, 0.1, True)])
def test_only_a_long_job_with_idle_workers_splits_and_needs_none_of_them(crew, size, seconds, splits):
    assert numbers((few := crew(size)).attempt(0), 500, seconds) == list(range(500))
    assert few.is_split() == splits


def test_the_last_worker_joins_and_another_does_if_it_dies(crew):
    first, second = (three := crew(3)).halved(), three.attempt(1)
    with pytest.raises(Dropped):
        numbers(first)
    assert numbers(second) == [0, 1, 2, 3]
    three.kill(1)
    assert map_items(three.attempt(2), 4, None, int, lambda _: 1) == [0, 1, 2, 3]


def test_a_part_that_keeps_killing_its_workers_fails_its_job(crew):
    (four := crew(4, max_job_crashes=2)).halved()
    for worker in (1, 2):
        (attempt := four.attempt(worker)).check_crashes()
        four.kill(worker)
        with pytest.raises(Interrupted):
            attempt.report(0.5)
    assert four.store.jobs.get("ann", four.job).status == "running"
    with pytest.raises(ServiceError, match="died 2 times"):
        four.attempt(3).check_crashes()


def test_a_job_is_out_of_time_in_all_its_parts_at_once(crew):
    first = (two := crew(2, max_job_seconds=1)).halved()
    assert numbers(first, seconds=1) == [0, None, None, None]
    with first.writing() as connection:
        first.finish(connection, b"[]")
    assert two.store.jobs.get("ann", two.job).error.type == "/problems/out-of-time"


def test_the_limit_on_a_result_counts_all_its_parts(crew):
    first, second = (two := crew(2, max_result_bytes=3)).halved(), two.attempt(1)
    with pytest.raises(Dropped):
        numbers(first)
    with pytest.raises(ServiceError, match="MARKOVA_MAX_RESULT_BYTES"):
        numbers(second)


def test_parts_take_turns_where_they_outnumber_the_workers(crew, monkeypatch):
    monkeypatch.setattr(spreading, "TURN_SECONDS", 0)
    monkeypatch.setattr(spreading, "LOADING_SHARE", 1000)
    monkeypatch.setattr(spreading, "PART_SECONDS", 0)
    first, order = (two := crew(2)).halved(), []
    two.kill(1)
    assert map_items(first, 4, lambda number, _: order.append(number) or number, int, lambda _: 1) == [0, 1, 2, 3]
    assert order[:2] == [0, 2]


def test_a_part_that_another_release_finished_is_done_again(crew, monkeypatch):
    first, second = (two := crew(2)).halved(), two.attempt(1)
    with pytest.raises(Dropped):
        map_items(first, 4, lambda *_: -1, int, lambda _: 1)
    monkeypatch.setattr("markova_service.jobs.attempt.RELEASE", "later")
    assert numbers(second) == [0, 1, 2, 3]
