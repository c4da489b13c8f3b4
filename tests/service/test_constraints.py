"""Constraints through each way in: JSON, a file, a job, a batch, the client and the command."""

import json

import numpy as np
import pytest
import scipy.sparse as sp

from benchmarks.programs import Constrained
from markova_client import Client, Problem
from markova_service.command import solve as solve_command
from tests.manual import ROOT
from tests.service.support import answer, assert_fault, post_file, problem

SPENDING = "state,action,next_state,reward,spend\ns,save,s,1,0\ns,splurge,s,3,4\n"
BUDGET, TOO_MUCH = {"measure": "spend", "at_most": 2}, {"measure": "spend", "at_least": 9}
ROWS = {"state": ["s", "s"], "action": ["save", "splurge"], "probability": pytest.approx([0.75, 0.25])}


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "spending.csv").write_text(SPENDING)
    return path


@pytest.mark.parametrize("given", [json.dumps([BUDGET], indent=1), [json.dumps(BUDGET), json.dumps(BUDGET)]])
def test_a_query_gives_the_list_or_each_constraint(api, given):
    result = answer(post_file(api, SPENDING, measures="spend", discount=0.5, constraints=given))
    assert (result["policy_probabilities"], result["start_value"]) == (ROWS, pytest.approx(3))
    assert "policy" not in result


def test_faults_have_their_kind_and_place(api):
    refused = post_file(api, SPENDING, measures="spend", discount=0.5, constraints=json.dumps(TOO_MUCH))
    assert problem(refused)["type"] == "/problems/infeasible"
    assert_fault(refused, "'spend' at 8", parameter="constraints")
    request = {"model": {"builtin": "queue"}, "average": True}
    for constraint, mention, field in [(BUDGET, "turned_away", "measure"), (BUDGET | {"at_most": "x"}, "", "at_most")]:
        response = api.post("/v1/solve", json=request | {"constraints": [constraint]})
        assert_fault(response, mention, pointer=f"/constraints/0/{field}")


def test_the_client_solves_at_once_as_a_job_and_in_a_batch(server, path):
    options = {"measures": ["spend"], "discount": 0.5}
    with Client(server.url) as client:
        assert client.solve(path, constraints=[BUDGET], **options)["policy_probabilities"] == ROWS
        assert client.start_solving(path, constraints=[BUDGET], **options).result()["policy_probabilities"] == ROWS
        with pytest.raises(Problem, match="'spend' at 8"):
            client.start_solving(path, constraints=[TOO_MUCH], **options).result()
        queue = {"model": {"builtin": "queue"}, "average": True}
        limits = ([{"measure": "length", "at_most": most}] for most in (1, -1))
        met, missed = client.solve_batch(queue | {"constraints": each} for each in limits)
    assert (met["constraints"][0]["value"], missed.type) == (pytest.approx(1), "/problems/infeasible")


def test_the_command_prints_each_actions_chance(path, capsys):
    flags = ["--measures", "spend", "--discount", "0.5", "--constraints", json.dumps(BUDGET)]
    assert solve_command.run([str(path), *flags]) == 0
    printed = capsys.readouterr()
    assert [line.split() for line in printed.out.splitlines()] == [
        ["state", "action", "probability", "value"],
        ["s", "save", "0.75", "3.000000"],
        ["s", "splurge", "0.25", "3.000000"],
    ]
    assert "spend is 2, at a shadow price of 0.5." in printed.err


def test_a_widened_template_has_a_report(api):
    model = {"builtin": "inventory", "parameters": {"unmet_demand": "lost", "lead_time": 2, "demand": {"mean": 2}}}
    request = {"model": model, "average": True, "constraints": [{"measure": "fill_rate", "at_least": 0.99}]}
    response = api.post("/v1/solve", json=request, headers={"Accept": "text/html"})
    assert (response.status_code, "fill_rate" in response.text) == (200, True)


def test_the_road_network_is_its_linear_programs_optimum(api):
    request = json.loads((ROOT / "openapi/examples/road_network.json").read_text())
    kind, damage, work = (axis.ravel() for axis in np.indices((3, 4, 3)))
    wear, harm, price = (np.array(list(each.values()))[kind] for each in request["model"]["constants"].values())
    left, moves = np.choose(work, [damage, (damage - 1).clip(0), 0]), np.zeros((36, 12))
    for worn, chance in enumerate((1 - wear, wear)):
        moves[np.arange(36), 4 * kind + np.minimum(left + worn, 3)] += chance
    spend, start = price * np.array([0, 0.5, 1.2])[work], np.repeat([0.3, 0.6, 0.1], 4) / 4
    roads = Constrained(4 * kind + damage, sp.csr_array(moves), -harm * left**2 - spend, {"spend": spend}, start)
    best = roads.optimum(request["constraints"], horizon=5, discount=0.96)
    assert answer(api.post("/v1/solve", json=request))["start_value"] == pytest.approx(-best, abs=1e-6)


def test_the_clients_policy_is_the_randomised_one(api):
    table = {
        "state": ["on"] * 2,
        "action": ["slow", "fast"],
        "next_state": ["on"] * 2,
        "reward": [1, 3],
        "fuel": [0, 4],
    }
    asked = {"measures": ["fuel"], "average": True}
    with Client(str(api.base_url)) as client:
        policy = client.solve(table, constraints=[{"measure": "fuel", "at_most": 1}], **asked).policy
        assert client.evaluate(table, policy=policy, **asked).values == pytest.approx({"on": 1.5})
