"""Timed models as jobs, in batches, in the client and in the command."""

import json

import pytest

from markova_client import Client
from markova_service.command import solve as solve_command
from markova_service.schemas.simulation import SimulateResult
from tests.declared.test_time import ADMISSION
from tests.service.support import ASYNC, answer, assert_fault, created, result_of

COST = 1.9187946  # of admitting up to 7, by Naor's closed form


def test_a_stored_declaration_of_events_is_solved_in_every_way(api, server, tmp_path, capsys):
    body = {"model": {"id": created(api.post("/v1/models", json=ADMISSION), 201)}, "average": True}
    results = [result_of(api, job := created(api.post("/v1/solve", json=body, headers=ASYNC)))]
    results += answer(api.post("/v1/solve/batch", json={"requests": [body]}))["results"]
    (tmp_path / "queue.json").write_text(json.dumps(ADMISSION))
    assert solve_command.run([str(tmp_path / "queue.json"), "--average", "--format", "json"]) == 0
    results.append(json.loads(capsys.readouterr().out))
    assert [result["start_value"] for result in results] == pytest.approx([COST] * 3, abs=2e-6)
    assert "1.91" in api.get(f"/v1/jobs/{job}/report").text
    with Client(server.url) as client:
        assert client.solve(ADMISSION, average=True)["start_value"] == pytest.approx(COST, abs=2e-6)
    assert_fault(
        api.post("/v1/solve", json=body | {"average": False, "horizon": 2}, headers=ASYNC),
        "decisions",
        pointer="/horizon",
    )


def test_it_is_simulated_and_learned(api):
    body = {"model": ADMISSION, "policy_rule": {"admit": "present < 7"}, "seed": 0}
    listing = {"max_episode_time": 500, "episodes": 200, "include": ["steps"], "max_listed_steps": 5}
    played = answer(api.post("/v1/simulate", json=body | listing))
    assert SimulateResult.model_validate(played).per_time.value == pytest.approx(COST, rel=0.03)
    assert len(played["steps"]["duration"]) == 5
    learning = {"model": ADMISSION, "discount": 0.9, "steps": 300_000, "seed": 0}
    learned = result_of(api, created(api.post("/v1/learn", json=learning)))
    assert learned["start_value"] == pytest.approx(learned["exact"]["optimal_start_value"], rel=0.03)
