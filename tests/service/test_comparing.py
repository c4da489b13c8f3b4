"""Comparisons over HTTP: at once and as jobs, in every format."""

import csv
import io
import json
import threading
import uuid
from datetime import timedelta

import pytest

from markova_client import Client
from markova_service.jobs.attempt import Attempt
from markova_service.jobs.kinds.comparing import COMPARE
from markova_service.pipeline.uploads import Upload
from markova_service.settings import Settings
from markova_service.storage.store import Account, Store
from markova_service.storage.tables import now, workers
from tests.service.support import ASYNC, MACHINE, answer, created, post_file, rows
from tests.test_comparing import BASE_STOCK, STOCK

REQUEST = {
    "model": STOCK,
    "average": True,
    "policies": {
        "=<b>": {"policy_rule": BASE_STOCK, "tune": {"level": [4, 6]}},
        "flood": {"policy_rule": {"order": 99}},
    },
    "scenarios": {"penalty": [4, 9], "mean": [2, 1]},
}


def as_job(api, request):
    accepted = api.post("/v1/compare", json=request, headers=ASYNC)
    assert accepted.status_code == 202, accepted.text
    job = answer(api.get(accepted.headers["Location"], headers={"Prefer": "wait=100"}))
    assert (job["kind"], job["status"]) == ("compare", "succeeded"), job
    return accepted.headers["Location"]


def test_a_job_gives_what_a_request_does_in_every_format(api):
    at_once, job = answer(api.post("/v1/compare", json=REQUEST)), as_job(api, REQUEST)
    later = answer(api.get(f"{job}/result"))
    assert [row["policy"] for row in later["rows"]] == ["optimal", "baseline", "=<b>", "flood"] * 4
    for one, other in zip(at_once["rows"], later["rows"], strict=True):
        assert (one.keys(), one["scenario"], one.get("tuned")) == (other.keys(), other["scenario"], other.get("tuned"))
        assert one.get("start_value") == pytest.approx(other.get("start_value"), abs=2e-6)
    problem = later["rows"][3]["problem"]
    assert (problem["status"], problem["errors"][0]["pointer"]) == (422, "/policies/flood/policy_rule/order")

    wanted = {"Accept": "text/csv"}
    for response in (api.post("/v1/compare", json=REQUEST, headers=wanted), api.get(f"{job}/result", headers=wanted)):
        line = list(csv.DictReader(io.StringIO(response.text)))[10]
        assert (line["scenario.penalty"], line["policy"], line["tuned.level"]) == ("9", "'=<b>", "6")
        assert float(line["measures.lost"]) == pytest.approx(later["rows"][10]["measures"]["lost"]["value"], abs=2e-6)
    for page in (api.post("/v1/compare", json=REQUEST, headers={"Accept": "text/html"}), api.get(f"{job}/report")):
        assert all(text in page.text for text in ("=&lt;b&gt; · level 6", "Loss by penalty", "cannot be followed"))


def test_a_stored_policy_in_the_client(server):
    name, model = uuid.uuid4().hex, {"builtin": "forest"}
    with Client(server.url, trust_env=False) as client:
        value = client.solve(model, discount=0.9, save_as=name)["values"]
        options = {
            "discount": 0.9,
            "policies": {"today": {"policy_name": name}},
            "scenarios": {"states": [len(value), 2]},
        }
        for found in (client.compare(model, **options), client.start_comparing(model, **options).result()):
            assert found["rows"][2]["start_value"] == pytest.approx(sum(value) / len(value))
            assert found["rows"][5]["problem"]["errors"][0]["pointer"] == "/policies/today/policy_name"
        assert client.compare_table(model, **options)["policy"].to_pylist()[:3] == ["optimal", "baseline", "today"]


def test_a_file_with_constants(api):
    table, query = (
        "state,action,next_state,qaly,spend\nill,wait,ill,0.5,0\nill,treat,ill,0.9,200\n",
        {"measures": "qaly,spend"},
    )
    query |= {"constants": '{"price": 100}', "reward": "price * qaly - spend", "scenarios": '{"price": [1000]}'}
    optimal, baseline = answer(post_file(api, table, path="/v1/compare", **query))["rows"]
    assert (optimal["start_value"], baseline["loss"]) == pytest.approx((1400, 400))


def test_a_stored_template_keeps_its_parameters_and_its_fill_rate(api):
    parameters = {"demand": [0, 1, 3], "unmet_demand": "lost", "lead_time": 2}
    stored = {"id": api.post("/v1/models", json={"builtin": "inventory", "parameters": parameters}).json()["id"]}
    job = as_job(api, {"model": stored, "discount": 0.9, "scenarios": {"shortage_cost": [2, 50]}})
    low, high = (row["measures"]["fill_rate"]["value"] for row in answer(api.get(f"{job}/result"))["rows"][::2])
    assert 0 < low < high <= 1


@pytest.mark.parametrize("headers", [{}, ASYNC])
@pytest.mark.parametrize(
    ("fields", "status", "pointer"),
    [
        ({"policies": {"p": {"policy_name": "nobody"}}}, 422, "/policies/p/policy_name"),
        ({"policies": {"p": {"policy_rule": {"action": "1 +"}}}}, 422, "/policies/p/policy_rule/action"),
        ({"policies": {"p": {}}}, 422, "/policies/p"),
        ({"scenarios": {"price": [1]}}, 422, "/scenarios"),
        ({"scenarios": {"price": []}}, 422, "/scenarios/price"),
        ({"save_as": "p"}, 422, "/save_as"),
        ({"constraints": [{"measure": "spend", "at_most": 1}]}, 422, "/constraints/0/measure"),
        ({"horizon": 10**9}, 413, None),
    ],
)
def test_refusals(api, fields, status, pointer, headers):
    response = api.post(
        "/v1/compare", json={"model": {"transitions": rows(MACHINE)}, "discount": 0.5} | fields, headers=headers
    )
    assert (response.status_code, response.json()["errors"][0].get("pointer")) == (status, pointer)


def test_the_list_of_jobs_tells_budgets_and_scenarios_apart(api):
    stored = created(api.post("/v1/models", json={"builtin": "queue", "parameters": {"capacity": 3}}), 201)
    asked = {
        "model": {"id": stored},
        "average": True,
        "constraints": [{"measure": "length", "at_most": 0.5}],
        "scenarios": {"holding_cost": [1, 2]},
        "policies": {"any": {"policy": "uniform"}},
    }
    job = answer(api.get(f"/v1/jobs/{created(api.post('/v1/compare', json=asked, headers=ASYNC))}"))
    assert (job["model"]["name"], job["model"]["parameters"]) == ("queue", {"capacity": 3})
    assert job["options"] == {
        "average": True,
        "length.at_most": 0.5,
        "scenarios.holding_cost": "1, 2",
        "policies": "any",
    }
    page = api.post("/v1/compare", json=asked, headers={"Accept": "text/html"}).text
    assert "Within the limits, the optimal policy costs" in page


def test_a_jobs_max_seconds_leaves_out_the_time_when_no_worker_had_it(new_database, tmp_path):
    store = Store(Settings(data_dir=tmp_path, **new_database()))
    store.jobs.queue()
    upload = Upload("application/json", bytearray(json.dumps(REQUEST | {"max_seconds": 600}).encode()))
    spec = COMPARE.accept(upload, Account(store, "ann"))
    with store.database.writing() as connection:
        connection.execute(workers.insert(), {"id": "worker", "beats": 0})
        job = store.jobs.add(connection, "ann", "compare", spec)
        store.jobs.change(connection, job.id, started_at=now() - timedelta(days=1))  # as after an outage
    COMPARE.run(Attempt(store, job.id, "worker", threading.Event()))
    assert json.loads(store.jobs.read(job, "result"))["status"] == "converged"
