"""Jobs as callers use them. The server has one worker, so a job that runs keeps the next one queued."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import markova
from markova_service.workers.retention import Retention
from tests.service.support import (
    ASYNC,
    ENDLESS,
    MACHINE,
    MACHINE_VALUES,
    PARQUET,
    answer,
    assert_fault,
    assert_values,
    columns,
    created,
    encode,
    ended,
    learn,
    pages,
    post_file,
    problem,
    result_of,
    rows,
    store,
    store_of,
    stored_blobs,
    until,
    until_running,
)

MODEL = {"transitions": rows(MACHINE)}


@pytest.fixture
def long_job(api):
    job = created(learn(api, MODEL, steps=10**11))
    until(lambda: answer(api.get(f"/v1/jobs/{job}"))["progress"])
    yield job
    api.delete(f"/v1/jobs/{job}")


def test_a_job_gives_what_the_library_gives(api):
    job = created(learn(api, MODEL, steps=200_000, seed=3))
    result = result_of(api, job)
    assert result["values"] == pytest.approx(list(MACHINE_VALUES.values()), abs=0.5)
    direct = markova.learn(markova.from_table(rows(MACHINE)), discount=0.5, steps=200_000, seed=3)
    assert result["q_values"]["value"] == direct.q_values.value.tolist()
    record = ended(api, job)
    assert (record["kind"], record["progress"], record["error"]) == ("learn", 1, None)
    assert record["created_at"] <= record["started_at"] <= record["ended_at"]


def test_the_config_repeats_the_run(api):
    first = result_of(api, created(learn(api, {"gymnasium": "FrozenLake-v1"}, method="sarsa", **{"lambda": 0.5})))
    assert first["config"]["max_episode_steps"] == 100
    assert first["config"]["model"]["parameters"]["map_name"] == "4x4"
    assert result_of(api, created(api.post("/v1/learn", json=first["config"]))) == first


def test_what_was_never_seen_is_null_and_a_label_stays_a_label(api):
    model = {"transitions": rows([("NaN", "NaN", "NaN", 1, 1), ("far", "go", "NaN", 1, 0)]), "start": "NaN"}
    result = result_of(api, created(learn(api, model, max_episode_steps=None)))
    assert (result["states"], result["policy"], result["values"][1]) == (["NaN", "far"], ["NaN", None], None)
    assert set(result["trace"]["mean_return"]) == {None}
    assert result["config"]["max_episode_steps"] is None


def test_a_file_is_learned(api):
    response = post_file(api, encode(PARQUET, columns(MACHINE)), PARQUET, "/v1/learn", steps=100_000, seed=0)
    assert result_of(api, created(response))["policy"] == ["run", "repair"]


def test_what_is_wrong_is_refused_before_it_is_queued(api):
    before = pages(api, "/v1/jobs")
    assert_fault(learn(api, MODEL, horizon=3), "horizon", pointer="/horizon")
    assert_fault(learn(api, MODEL, exploration={"epsilom": 1}), "'epsilon'", pointer="/exploration/epsilom")
    assert_fault(learn(api, {"id": "0" * 32}), "no stored model", pointer="/model/id")
    wrong = {"good": "fly", "worn": "run"}
    assert_fault(learn(api, MODEL, method="td", policy=wrong), "'fly'", pointer="/policy/good")
    for path, options, pointer in [
        ("evaluate", {"policy": wrong, "method": "linear_system"}, "/policy/good"),
        ("evaluate", {"policy_by_stage": [wrong, "uniform", "uniform"], "horizon": 3}, "/policy_by_stage/0/good"),
        ("solve", {"initial_policy": wrong, "method": "policy_iteration"}, "/initial_policy/good"),
        ("solve", {"final_values": {"fly": 1}, "horizon": 2}, "/final_values/fly"),
    ]:
        response = api.post(f"/v1/{path}", json={"model": MODEL, "discount": 0.5, **options}, headers=ASYNC)
        assert_fault(response, "'fly'", pointer=pointer)
    seesaw = {"transitions": rows([("up", "go", "down", 1, 1), ("down", "go", "up", 1, -1)])}
    problem(api.post("/v1/solve", json={"model": seesaw, "discount": 1}, headers=ASYNC))
    assert_fault(api.post("/v1/solve", json=ENDLESS | {"discount": 1}, headers=ASYNC), "infinite", pointer="/method")
    assert pages(api, "/v1/jobs") == before


def test_a_run_that_diverges_fails(api):
    reckless = {"method": "td", "policy": "uniform", "lambda": 1, "step_size": {"constant": 1}, "discount": 0.99}
    noisy = {
        "transitions": [row | {"noise_std": 1} for row in rows([(s, 0, t, 0.5, 1) for s in (0, 1) for t in (0, 1)])]
    }
    job = created(learn(api, noisy, steps=100_000, seed=0, **reckless))
    assert (record := ended(api, job))["status"] == "failed"
    assert "diverged" in record["error"]["detail"]
    assert_fault(api.get(f"/v1/jobs/{job}/result"), "diverged", 409)


@pytest.mark.parametrize(
    ("path", "options"), [("solve", {}), ("evaluate", {"policy": {"good": "run", "worn": "repair"}})]
)
def test_planning_runs_as_a_job(api, path, options):
    body = {"model": MODEL, "discount": 0.5, **options}
    response = api.post(f"/v1/{path}", json=body, headers={"Prefer": "wait=1, Respond-Async"})
    assert response.headers["preference-applied"] == "respond-async"
    job = created(response)
    assert ended(api, job)["kind"] == path
    assert_values(api.get(f"/v1/jobs/{job}/result"), MACHINE_VALUES)


def test_a_cancelled_solve_keeps_its_bound(api):
    until_running(api, job := created(api.post("/v1/solve", json=ENDLESS, headers=ASYNC)))
    api.post(f"/v1/jobs/{job}/cancel")
    result = result_of(api, job, "cancelled")
    assert result["status"] == "budget_reached"
    assert abs(result["values"][1] - 1 / (1 - ENDLESS["discount"])) <= result["error_bound"]


def test_a_cancelled_job_keeps_what_it_learned(server, api, long_job):
    assert_fault(api.get(f"/v1/jobs/{long_job}/result"), "no result yet", 409)
    assert answer(api.post(f"/v1/jobs/{long_job}/cancel"))["status"] == "cancelled"
    assert result_of(api, long_job, "cancelled")["policy"] == ["run", "repair"]
    assert 0 < answer(api.post(f"/v1/jobs/{long_job}/cancel"))["progress"] < 1
    assert stored_blobs(server, long_job) == {"request", "result", "sketch"}


def test_a_queued_job_is_cancelled_at_once_and_an_ended_one_stays(api, long_job):
    job = created(learn(api, MODEL))
    assert answer(api.post(f"/v1/jobs/{job}/cancel"))["status"] == "cancelled"
    assert_fault(api.get(f"/v1/jobs/{job}/result"), "cancelled", 409)
    api.delete(f"/v1/jobs/{long_job}")
    result_of(api, job := created(learn(api, MODEL)))
    assert answer(api.post(f"/v1/jobs/{job}/cancel"))["status"] == "succeeded"


def test_jobs_that_are_cancelled_or_deleted_leave_the_queue_together_and_the_others_stay(server, api, long_job):
    cancelled, deleted, _, kept = jobs = [created(learn(api, MODEL)) for _ in range(4)]
    api.post(f"/v1/jobs/{cancelled}/cancel")
    api.delete(f"/v1/jobs/{deleted}")
    store = store_of(server)
    store.jobs.prune_queue()
    assert store.jobs.queue().head() == set(jobs[2:])
    api.delete(f"/v1/jobs/{long_job}")
    result_of(api, kept)


def test_a_deleted_job_is_gone_and_frees_its_worker(server, api, long_job):
    path = f"/v1/jobs/{long_job}"
    assert api.delete(path).status_code == 204
    for response in (*map(api.get, [path, f"{path}/result", f"{path}/events"]), api.post(f"{path}/cancel")):
        problem(response, 404)
    result_of(api, created(learn(api, MODEL)))
    assert not stored_blobs(server, long_job)


def test_a_queued_job_outlives_its_model(server, api, long_job):
    model = store(api, MODEL)
    job = created(learn(api, model, steps=100_000, seed=0))
    api.delete(f"/v1/models/{model['id']}")
    problem(learn(api, model))
    api.delete(f"/v1/jobs/{long_job}")
    assert result_of(api, job)["policy"] == ["run", "repair"]
    assert not stored_blobs(server, model["id"])


def test_a_wait_ends_when_its_time_has_passed(api, long_job):
    began = time.monotonic()
    for preference in ("wait=0.3", "wait=soon", "wait=-1", "wait=nan"):
        assert answer(api.get(f"/v1/jobs/{long_job}", headers={"Prefer": preference}))["status"] == "running"
    assert time.monotonic() - began >= 0.3


def test_events_follow_a_job_to_its_end(api, long_job):
    events = []
    with api.stream("GET", f"/v1/jobs/{long_job}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        for line in filter(lambda line: line.startswith("data:"), response.iter_lines()):
            events.append(json.loads(line.removeprefix("data:")))
            if len(events) == 3:
                api.post(f"/v1/jobs/{long_job}/cancel")
    assert events[0]["progress"] < events[1]["progress"] < events[2]["progress"]
    assert events[-1] == ended(api, long_job)


def test_jobs_are_listed_by_status(api, long_job):
    queued = [created(learn(api, MODEL)) for _ in range(3)]
    assert pages(api, "/v1/jobs", status="queued", limit=2) == [queued[:0:-1], queued[:1]]
    assert pages(api, "/v1/jobs", status="running") == [[long_job]]
    assert pages(api, "/v1/jobs")[0][:4] == [*reversed(queued), long_job]


def test_repeats_at_the_same_moment_make_one_job(api):
    key, before = {"Idempotency-Key": str(uuid.uuid4())}, pages(api, "/v1/jobs", limit=1000)[0]
    with ThreadPoolExecutor(8) as pool:
        (job,) = set(pool.map(lambda _: created(learn(api, MODEL, key)), range(8)))
    assert pages(api, "/v1/jobs", limit=1000)[0] == [job, *before]
    assert created(api.post("/v1/learn", json={"steps": 1000, "discount": 0.5, "model": MODEL}, headers=key)) == job
    assert_fault(learn(api, MODEL, key, steps=2000), "different request")
    assert_fault(api.post(f"/v1/jobs/{job}/cancel", headers=key), "different request")


def test_retention_deletes_ended_jobs_and_nothing_else(server, api):
    model = store(api, MODEL)
    result_of(api, old := created(learn(api, model)))
    until_running(api, running := created(learn(api, model, steps=10**12)))
    Retention(store_of(server)).sweep_if_due()
    Retention(store_of(server, retention_days=1)).sweep_if_due()
    answer(api.get(f"/v1/jobs/{old}"))
    retention = Retention(store_of(server, retention_days=1e-9))
    until(lambda: retention.sweep_if_due() or api.get(f"/v1/jobs/{old}").status_code == 404)
    assert not stored_blobs(server, old)
    answer(api.get(f"/v1/models/{model['id']}"))
    assert api.delete(f"/v1/jobs/{running}").status_code == 204
