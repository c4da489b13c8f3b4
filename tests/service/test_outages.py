"""The database goes away, or fills up."""

import resource
import time

import psutil
import pytest

from tests.postgres import postgres
from tests.server import WORKER, running, serving
from tests.service.support import (
    MACHINE,
    MACHINE_VALUES,
    answer,
    assert_values,
    created,
    learn,
    pages,
    problem,
    result_of,
    rows,
    solve,
    store,
    until,
    until_running,
)

MODEL = {"transitions": rows(MACHINE)}
LONG = {"model": {"gymnasium": "FrozenLake8x8-v1"}, "steps": 60_000_000, "seed": 1}


@pytest.fixture
def own_postgres(request):
    if not request.config.getoption("postgresql"):
        pytest.skip("needs --postgresql")
    with postgres() as server:
        yield server


def assert_away(api):
    for response in (api.get("/v1/jobs"), learn(api, MODEL), api.post("/v1/models", json=MODEL)):
        problem(response, 503)
        assert response.headers["retry-after"]
    assert_values(solve(api, MODEL), MACHINE_VALUES)
    assert "markova_database_up 0" in api.get("/metrics").text


def test_the_service_starts_without_its_database_and_outlasts_a_crash_of_it(own_postgres):
    settings = own_postgres.new_database() | {"job_workers": 1, "max_job_crashes": 1}
    own_postgres.stop()
    with serving(**settings) as server, server.client() as api:
        assert_away(api)
        own_postgres.start()
        undisturbed = result_of(api, created(learn(api, **LONG)))
        until_running(api, job := created(learn(api, **LONG)))
        own_postgres.stop("immediate")
        assert_away(api)
        time.sleep(3)
        own_postgres.start()
        assert result_of(api, job) == undisturbed


def test_a_worker_on_another_machine_takes_over_from_one_paused_in_a_transaction(own_postgres, tmp_path):
    settings = own_postgres.new_database() | {"job_workers": 1, "worker_timeout_seconds": 2, "checkpoint_seconds": 0.01}
    with serving(**settings) as server, server.client() as api:
        until_running(api, job := created(learn(api, MODEL, steps=10**12)))
        (sleeper,) = psutil.Process(server.process.pid).children()

        def is_caught():
            sleeper.resume()
            time.sleep(0.003)
            sleeper.suspend()
            time.sleep(0.01)
            return not server.query("SELECT id FROM jobs FOR UPDATE SKIP LOCKED")

        try:
            until(is_caught)
            holder = server.query("SELECT worker_id FROM jobs")
            with running(WORKER, data_dir=tmp_path, **settings):
                until(lambda: server.query("SELECT worker_id FROM jobs") not in (holder, [(None,)]), 50)
                api.post(f"/v1/jobs/{job}/cancel")
                result = result_of(api, job, "cancelled")
        finally:
            sleeper.resume()
        until(lambda: not sleeper.is_running())
        assert answer(api.get(f"/v1/jobs/{job}/result")) == result


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits the size of another process's files")
def test_a_full_disk_is_named_and_damages_nothing(server, api):
    if server.database_url:
        pytest.skip("the disk is PostgreSQL's")
    kept, before = store(api, MODEL), pages(api, "/v1/models", limit=1000)
    large = {"builtin": "garnet", "parameters": {"states": 30_000}}
    server.query("PRAGMA wal_checkpoint(TRUNCATE)")
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2**21, resource.RLIM_INFINITY))
    try:
        assert problem(api.post("/v1/models", json=large), 503)["type"] == "/problems/disk-full"
        assert_values(solve(api, kept), MACHINE_VALUES)
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
    assert pages(api, "/v1/models", limit=1000) == before
    assert server.query("PRAGMA integrity_check") == [("ok",)]
    api.delete(f"/v1/models/{store(api, large)['id']}")
