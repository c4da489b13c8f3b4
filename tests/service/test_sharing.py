"""One service with several keys and tight limits, as its callers and its operator see it."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server import serving
from tests.service.support import (
    ENDLESS,
    JSON,
    MACHINE,
    answer,
    assert_fault,
    created,
    ended,
    learn,
    metric,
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
SETTINGS = {
    "api_keys": "ann:hush-ann, bob:hush-bob, ann:hush:again, cat:hush-cat",
    "job_workers": 1,
    "max_states": 5000,
    "max_queued_jobs": 20,
    "max_stored_bytes": 500_000,
    "max_job_seconds": 1.5,
    "max_request_seconds": 1.5,
    "max_running_requests": 2,
    "max_waiting_requests": 1,
    "max_wait_seconds": 2,
    "max_pending_bytes": 3_000_000,
    "max_template_outcomes": 10_000,
    "max_approximation_weights": 1000,
}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "log"


@pytest.fixture(scope="module")
def shared(new_database, log):
    with log.open("ab") as output, serving(output=output, **SETTINGS, **new_database()) as server:
        yield server


@pytest.fixture
def ann(shared):
    with shared.client("hush-ann") as client:
        yield client


@pytest.fixture
def bob(shared):
    with shared.client("hush-bob") as client:
        yield client


def test_all_but_health_and_the_docs_needs_a_key(shared):
    with shared.client() as nobody:
        for path in ("/healthz", "/readyz", "/docs", "/docs/assets/swagger-ui.css"):
            assert nobody.get(path, headers={"Host": "markova.test"}).status_code == 200
        for path, operations in answer(nobody.get("/openapi.json"))["paths"].items():
            for method in () if path.endswith("z") else operations:
                problem(response := nobody.request(method, path), 401)
                assert response.headers["www-authenticate"] == "Bearer"
        for wrong in ("Bearer hush", "Bearer ann:hush-ann", "Basic hush-ann", "hush-ann", "Bearer", b"Bearer \xff"):
            problem(nobody.get("/v1/jobs", headers={"Authorization": wrong}), 401)
        answer(nobody.get("/v1/jobs", headers={"Authorization": "bearer hush:again"}))


def test_what_is_anothers_does_not_exist(shared, ann, bob):
    model, key = store(ann, MODEL), {"Idempotency-Key": "ours"}
    result_of(ann, job := created(learn(ann, model, key, save_as="pump")))
    for path in (f"/v1/models/{model['id']}", f"/v1/jobs/{job}", "/v1/policies/pump"):
        problem(bob.get(path), 404)
        problem(bob.delete(path), 404)
        assert pages(bob, path.rpartition("/")[0]) == [[]]
        with shared.client("hush:again") as ann_again:
            answer(ann_again.get(path))
    for response in (
        bob.get(f"/v1/jobs/{job}/result"),
        bob.get(f"/v1/jobs/{job}/events"),
        bob.get(f"/v1/jobs/{job}/report"),
        bob.post(f"/v1/jobs/{job}/cancel"),
    ):
        problem(response, 404)
    problem(bob.post("/v1/policies/pump/act", json={"states": ["good"]}), 404)
    assert_fault(solve(bob, model), "no stored model", pointer="/model/id")
    own = created(learn(bob, MODEL, key, save_as="pump"))
    assert result_of(bob, own)["saved"]["version"] == 1
    problem(bob.get(f"/v1/jobs/{own}/report", params={"compare": job}), 404)


def test_a_backlog_is_bounded_and_starves_nobody(ann, bob):
    until_running(ann, first := created(learn(ann, MODEL, steps=10**12)))
    backlog = [created(learn(ann, MODEL, steps=10**12)) for _ in range(20)]
    while (refused := learn(ann, MODEL, steps=10**12)).status_code == 202 and len(backlog) < 23:
        backlog.append(created(refused))  # one has run out of time, and the next has started
    assert_fault(refused, "MARKOVA_MAX_QUEUED_JOBS", 429)
    assert refused.headers["retry-after"]
    other = created(learn(bob, MODEL))
    # At each turn either name is as likely to be next, so this fails once in a million runs.
    for job in (first, *backlog[:-1]):
        until(lambda job=job: ann.get(f"/v1/jobs/{job}").json()["status"] != "queued")
        ann.delete(f"/v1/jobs/{job}")
        if is_started := answer(bob.get(f"/v1/jobs/{other}"))["status"] != "queued":
            break
    assert is_started
    for job in reversed(backlog):
        ann.delete(f"/v1/jobs/{job}")


def test_stored_bytes_are_bounded_for_each_name(shared, bob):
    large = {"builtin": "garnet", "parameters": {"states": 1200}}
    with shared.client("hush-cat") as cat:
        responses = [cat.post("/v1/models", json=large) for _ in range(4)]
        assert_fault(responses[-1], "MARKOVA_MAX_STORED_BYTES", 413)
        assert_fault(learn(cat, large), "MARKOVA_MAX_STORED_BYTES", 413)
        assert len(pages(cat, "/v1/models")[0]) == sum(response.is_success for response in responses)
        store(bob, large)
        cat.delete(responses[0].headers["location"])
        store(cat, large)


def test_a_job_out_of_time_fails_and_keeps_what_it_learned(ann):
    job = created(learn(ann, MODEL, steps=10**12, save_as="late"))
    assert result_of(ann, job, "failed")["policy"] == ["run", "repair"]
    assert "MARKOVA_MAX_JOB_SECONDS" in ended(ann, job)["error"]["detail"]
    problem(ann.get("/v1/policies/late"), 404)
    report = ann.get(f"/v1/jobs/{job}/report").text
    assert ("ran out of time" in report, "cancelled" in report) == (True, False)


def test_sizes_that_a_few_figures_ask_for_are_bounded(ann):
    assert_fault(learn(ann, MODEL, steps=10**13 // 2 + 1, runs=2), "MARKOVA_MAX_JOB_STEPS", 413)
    answer(solve(ann, {"builtin": "forest", "parameters": {"states": 5000}}))
    assert_fault(solve(ann, {"builtin": "forest", "parameters": {"states": 5001}}), "MARKOVA_MAX_STATES", 413)
    assert "too large" in problem(solve(ann, {"builtin": "inventory", "parameters": {"capacity": 200}}))["detail"]
    tiles = {"kind": "tiles", "tilings": 8, "tiles": 8}
    assert "features" in problem(learn(ann, {"gymnasium": "MountainCar-v0"}, approximation=tiles))["detail"]


def test_under_overload_heavy_requests_are_turned_away_and_light_ones_answered(ann):
    answer(solve(ann, MODEL, save_as="busy"))
    with ThreadPoolExecutor(5) as pool:
        heavy = [pool.submit(ann.post, "/v1/solve", json=ENDLESS) for _ in range(5)]
        until(lambda: metric(ann, "markova_running_requests") == 2)
        answer(ann.get("/healthz"))
        answer(ann.post("/v1/policies/busy/act", json={"states": ["good"]}))
        store(ann, MODEL)
        responses = sorted((future.result() for future in heavy), key=lambda response: response.status_code)
    assert answer(responses[0])["status"] == "budget_reached"
    assert problem(responses[-1], 503)["type"] == "/problems/overloaded"
    assert responses[-1].headers["retry-after"]


def test_large_bodies_share_the_memory_and_a_stalled_one_loses_its_share(shared, ann):
    large = json.dumps({"model": MODEL, "discount": 0.5}).ljust(4_000_000).encode()
    head = b"POST /v1/solve HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer hush-bob\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", shared.port), 30) as stalled:
        stalled.sendall(head + b"Content-Length: 4000000\r\n\r\n" + large[:2_000_000])
        until(lambda: metric(ann, "markova_pending_bytes"))
        packed = ann.post("/v1/solve", content=gzip.compress(large, 1), headers=JSON | {"Content-Encoding": "gzip"})
        assert_fault(packed, "MARKOVA_MAX_PENDING_BYTES", 503)
        assert stalled.recv(100).startswith(b"HTTP/1.1 408")
    answer(ann.post("/v1/solve", content=large, headers=JSON))


def test_metrics_count_by_route(ann):
    labels = {"method": "GET", "route": "/v1/jobs/{job_id}", "status": "404"}
    before = metric(ann, "markova_request_seconds_count", **labels)
    ann.get("/v1/jobs/unheard-of")
    ann.get("/unheard-of")
    assert metric(ann, "markova_request_seconds_count", **labels) == before + 1
    assert "unheard-of" not in ann.get("/metrics").text
    result_of(ann, created(learn(ann, MODEL)))
    assert metric(ann, "markova_jobs", status="succeeded") > 0
    assert metric(ann, "markova_database_up") == metric(ann, "markova_workers") == 1


def test_the_log_is_json_with_request_ids_and_no_keys(ann, log):
    assert ann.get("/v1/jobs?key=hush-ann", headers={"X-Request-ID": "mine-1"}).headers["x-request-id"] == "mine-1"
    made = ann.get('/a"%0A', headers={"X-Request-ID": 'not "plain"'}).headers["x-request-id"]
    until(lambda: made in log.read_text())
    lines = {line.get("request_id"): line for line in map(json.loads, log.read_text().splitlines())}
    assert {"owner": "ann", "path": '/a"\n', "status": 404}.items() <= lines[made].items()
    assert "mine-1" in lines
    assert "hush" not in log.read_text()
