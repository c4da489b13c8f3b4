"""From business figures to a rule, and to the spread of its costs, over HTTP."""

import json
import math
import re
from pathlib import Path

import pytest

from markova_service.schemas.examples import MACHINE_CSV, SIMULATE_EXAMPLES
from markova_service.schemas.planning import SolveResult
from markova_service.schemas.simulation import SimulateResult
from tests.service.support import ASYNC, answer, assert_fault, created, post_file, result_of

INVENTORY = {"builtin": "inventory", "parameters": {"demand": {"mean": 10}, "fixed_cost": 64}}
MANUAL = (Path(__file__).parents[2] / "docs" / "templates.md").read_text()


def test_a_stored_template_keeps_its_rule_and_is_simulated(api):
    model = {"id": api.post("/v1/models", json=INVENTORY).json()["id"]}
    solved = answer(api.post("/v1/solve", json={"model": model, "average": True}))
    assert (solved["rule"]["s"], solved["rule"]["S"]) == (6, 40)
    policy = dict(zip(solved["states"], solved["policy"], strict=True))
    body = {"model": model, "policy": policy, "episodes": 10, "max_episode_steps": 100_000, "seed": 0}
    assert answer(api.post("/v1/simulate", json=body))["mean_return"] / 100_000 == pytest.approx(35.022, abs=0.1)


def test_a_template_is_solved_and_learned_as_a_job(api):
    for path, options, field in [
        ("/v1/solve", {"horizon": 3}, "rule_by_stage"),
        ("/v1/learn", {"steps": 99}, "policy"),
    ]:
        body = {"model": INVENTORY, "discount": 0.9, **options}
        job = api.post(path, json=body, headers={"Prefer": "respond-async"}).headers["location"]
        assert answer(api.get(job, headers={"Prefer": "wait=60"}))["status"] == "succeeded"
        assert field in answer(api.get(f"{job}/result"))


def test_a_default_bound_is_widened_however_it_is_asked(api):
    # Nobody is served, so the queue costs ∫ t·0.9^t dt.
    model = {"builtin": "queue", "parameters": {"service_rates": [0], "arrival_rate": 1}}
    body = {"model": {"id": api.post("/v1/models", json=model).json()["id"]}, "discount": 0.9}
    job = api.post("/v1/solve", json=body | {"save_as": "open-door"}, headers=ASYNC)
    results = [
        result_of(api, created(job)),
        answer(api.post("/v1/solve", json=body)),
        *answer(api.post("/v1/solve/batch", json={"requests": [body, body | {"model": model}]}))["results"],
    ]
    assert {result["rule"]["kind"] for result in results} == {"always_admit"}
    results.append(answer(api.post("/v1/evaluate", json=body | {"policy_name": "open-door"})))
    assert [result["start_value"] for result in results] == pytest.approx([1 / math.log(0.9) ** 2] * 5, abs=1e-5)


def test_a_template_too_large_to_sample_is_refused_before_learning(api):
    body = {"model": {"builtin": "inventory", "parameters": {"capacity": 1500}}, "discount": 0.9, "steps": 9}
    assert_fault(api.post("/v1/learn", json=body), "outcomes", pointer="/model")


@pytest.mark.parametrize("body", re.findall(r"/v1/solve .*?-d '(.*?)'", MANUAL, re.DOTALL))
def test_the_manual_shows_what_its_requests_answer(api, body):
    result = SolveResult.model_validate(answer(api.post("/v1/solve", json=json.loads(body))))
    assert result.status == "converged"
    # Lost sales with a long lead time follow no simple rule, and are shown at chosen states.
    assert len(result.values) == 1 if "at" in json.loads(body) else result.rule.text in MANUAL


@pytest.mark.parametrize("name", SIMULATE_EXAMPLES)
def test_an_example_fits_its_schema(api, name):
    result = answer(api.post("/v1/simulate", json=SIMULATE_EXAMPLES[name]))
    assert SimulateResult.model_validate(result).status == "completed"


def test_a_file_is_simulated(api):
    query = {"policy": '{"good":"run","worn":"run"}', "start": "worn", "quantiles": "0.1,0.9"}
    result = answer(post_file(api, MACHINE_CSV, path="/v1/simulate", **query))
    assert result["quantiles"] == {"probability": [0.1, 0.9], "value": pytest.approx([8, 8])}


def test_faults_have_their_place(api):
    model = {"builtin": "inventory", "parameters": {"demand": [4, -1]}}
    assert_fault(
        api.post("/v1/solve", json={"model": model, "average": True}), "0", pointer="/model/parameters/demand/1"
    )
    body = {"model": {"builtin": "forest"}, "policy": {"0": "wait", "1": "burn", "2": "cut"}}
    assert_fault(api.post("/v1/simulate", json=body), "burn", pointer="/policy/1")
