"""Files whose states and actions lie in several columns."""

import io
import json
import uuid

import numpy as np
import pyarrow.csv
import pytest

import markova
from markova_client import Client
from tests.service.support import PARQUET, answer, created, encode, post_file, problem, result_of

# From level 2 a dry season can be waited out, or the level lowered. (2, wet) and (0, dry) never occur.
TABLE = b"""level,season,gate,pumps,level2,season2,reward
2,dry,shut,0,2,dry,1
2,dry,open,2,1,wet,0
1,wet,shut,0,1,dry,4
1,dry,shut,0,1,wet,2
1,dry,open,1,0,wet,1
"""
STATE, ACTION = "state:level,state:season", "action:gate,action:pumps"
COLUMNS = f"{STATE},{ACTION},next_state:level2,next_state:season2"
EMPTY = {"level": 0, "season": "wet"}
QUERY = {"columns": COLUMNS, "terminal_states": json.dumps([EMPTY])}
STATES = {"level": [0, 1, 1, 2], "season": ["wet", "dry", "wet", "dry"]}
POLICY = {"gate": [None, "shut", "shut", "open"], "pumps": [None, 0, 0, 2]}
VALUES = [0, 16 / 3, 20 / 3, 10 / 3]


def assert_solved(result):
    assert (result["states"], result["policy"], result["state_count"]) == (STATES, POLICY, 4)
    assert result["values"] == pytest.approx(VALUES, abs=1e-5)


def stored(api, path, content, **query):
    return {"id": created(api.post(path, content=content, headers={"Content-Type": "text/csv"}, params=query), 201)}


def test_only_the_combinations_that_occur_are_states(api):
    assert_solved(answer(post_file(api, TABLE, **QUERY)))
    assert_solved(answer(post_file(api, encode(PARQUET, pyarrow.csv.read_csv(io.BytesIO(TABLE))), PARQUET, **QUERY)))


def test_a_start_and_terminal_values_name_states_as_objects(api):
    query = {"start": '{"season":"dry","level":1}', "terminal_values": json.dumps({json.dumps(EMPTY): 100})}
    assert answer(post_file(api, TABLE, columns=COLUMNS, **query))["start_value"] == pytest.approx(51)


def test_formulas_read_the_variables(api):
    def evaluated(**rule):
        query = {"policy_rule": json.dumps(rule), "horizon": 1, "final_values": "10 * level * (season == 'wet')"}
        return post_file(api, TABLE, path="/v1/evaluate", **QUERY, **query)

    opening = "'open' if level == 2 else 'shut'"
    assert answer(evaluated(gate=opening, pumps="2 * (level - 1)"))["values"] == pytest.approx([0, 7, 4, 5])
    assert "in state {'level': 2, 'season': 'dry'}" in problem(evaluated(gate=opening, pumps=0))["detail"]


def test_a_stored_model_gives_a_policy_that_acts(api):
    name, model = uuid.uuid4().hex, stored(api, "/v1/models", TABLE, **QUERY)
    request = {"model": model, "discount": 0.5}
    assert_solved(answer(api.post("/v1/solve", json=request | {"save_as": name})))
    acted = api.post(f"/v1/policies/{name}/act", json={"states": [{"level": 2, "season": "dry"}, EMPTY]})
    assert answer(acted)["actions"] == [{"gate": "open", "pumps": 2}, None]
    absent = api.post(f"/v1/policies/{name}/act", json={"states": [{"level": 2, "season": "wet"}]})
    assert problem(absent)["errors"][0]["pointer"].endswith("/states/0")
    assert answer(api.post("/v1/evaluate", json=request | {"policy_name": name}))["values"] == pytest.approx(VALUES)
    written = api.post("/v1/solve", json=request, headers={"Accept": "text/csv"}).text.splitlines()
    assert written[:2] == ["level,season,gate,pumps,value", "0,wet,,,0"]
    assert_solved(result_of(api, created(api.post("/v1/learn", json=request | {"steps": 100_000, "seed": 0}))))


@pytest.mark.parametrize("method", ["model_based", "q_learning"])
def test_a_log_is_answered_in_columns(api, method):
    name, request = uuid.uuid4().hex, {"log": stored(api, "/v1/logs", TABLE, **QUERY), "discount": 0.5}
    result = result_of(api, created(api.post("/v1/learn", json=request | {"method": method, "save_as": name})))
    assert (result["states"], result["policy"]) == (STATES, POLICY)
    assert result["values"] == pytest.approx(VALUES, abs=0.02)
    assert result["coverage"]["counts"]["action"]["pumps"] == [0, 1, 0, 0, 2]
    acted = api.post(f"/v1/policies/{name}/act", json={"states": [{"level": 2, "season": "dry"}]})
    assert answer(acted)["actions"] == [{"gate": "open", "pumps": 2}]
    followed = result_of(api, created(api.post("/v1/learn", json=request | {"policy_name": name})))
    assert followed["values"] == pytest.approx(VALUES)
    job = created(api.post("/v1/learn", json=request | {"method": "td"}))
    result_of(api, job)
    assert "level = 2, season = dry" in api.get(f"/v1/jobs/{job}/report").text


def test_a_log_may_leave_out_its_next_states(api):
    text = b"episode,x,y,action,reward\n1,0,a,go,1\n1,0,b,go,3\n1,0,a,go,1\n1,5,a,stop,0\n"
    log = stored(api, "/v1/logs", text, columns="state:x,state:y")
    result = result_of(api, created(api.post("/v1/learn", json={"log": log, "discount": 0})))
    assert result["policy"] == {"action": ["go", "go", None]}
    assert result["coverage"]["untried_states"] == {"x": [5], "y": ["a"]}
    estimated = answer(api.post("/v1/solve", json={"model": result["estimated_model"], "discount": 0}))
    assert (estimated["states"], estimated["values"][:2]) == ({"x": [0, 0, 5], "y": ["a", "b", "a"]}, [1, 3])


@pytest.mark.parametrize(
    ("content", "change", "mention"),
    [
        (TABLE, {"columns": f"{STATE},{ACTION},next_state:level2"}, "as many of each"),
        (TABLE, {"columns": f"{STATE},{ACTION},next_state:season2,next_state:level2"}, "same order"),
        (TABLE, {"columns": COLUMNS + ",reward:a,reward:b"}, "Name each once"),
        (TABLE, {"columns": COLUMNS.replace("pumps", "fans")}, "no header 'fans'"),
        (TABLE, {"terminal_states": "0"}, "Give an object"),
        (TABLE, {"start": '{"level":2,"season":"wet"}'}, "not a valid state"),
        (TABLE + b"2,,open,1,1,dry,0\n", {}, "missing"),
        (TABLE + b"2,dry,open,1,2,wet,0\n", {}, '{"level": 2, "season": "wet"}'),
        (TABLE + b"2,Dry,open,1,1,dry,0\n", {}, "only in case"),
    ],
)
def test_a_slip_is_refused(api, content, change, mention):
    assert mention in problem(post_file(api, content, **QUERY | change))["errors"][0]["detail"]


def test_a_variable_may_be_called_value(api):
    query = {"columns": "state:stage,state:value,next_state:a,next_state:b", "horizon": 1}
    headers = {"Content-Type": "text/csv", "Accept": "text/csv"}
    text = api.post(
        "/v1/solve", content="stage,value,action,a,b,cost\n7,8,go,7,8,3", headers=headers, params=query
    ).text
    assert text.splitlines() == ["stage (variable),value (variable),action,value,stage", "7,8,go,3,0"]


def test_the_client_takes_a_list_of_headers(server):
    columns = {"state": ["level", "season"], "next_state": ["level2", "season2"], "action": ["gate", "pumps"]}
    frame = pyarrow.csv.read_csv(io.BytesIO(TABLE))
    solution = Client(server.url).solve(frame, columns=columns, terminal_states=[EMPTY], discount=0.5)
    assert solution.values[1, "dry"] == pytest.approx(16 / 3)


def test_few_states_among_very_many_combinations():
    """Each state stays put and pays its row's number, so at a discount of 0 that is its value."""
    random = np.random.default_rng(0)
    state = {name: random.integers(-(10**9), 10**9, 500) for name in "abc"}
    state |= {"id": 2**62 + np.arange(500), "share": random.choice([0.25, 0.5], 500)}
    model = markova.from_table(
        {"state": state, "action": ["stay"] * 500, "next_state": state, "reward": np.arange(500)}
    )
    at = [{name: column[row].item() for name, column in state.items()} for row in (7, 499, 0)]
    assert markova.solve(model, discount=0, at=at).values.tolist() == [7, 499, 0]
    assert markova.solve(model, discount=0).states["a"].tolist() == sorted(state["a"])
