"""Policies of a caller's own, randomised ones, and what changes between versions."""

import io
import uuid
from collections import Counter

import pyarrow.parquet as pq
import pytest

import markova
from markova_client import Client
from tests.service.support import ASYNC, MACHINE, PARQUET, answer, assert_fault, created, learn, result_of, rows

MODEL = {"transitions": rows(MACHINE)}
# With repairs half the time, at a discount of 1/2: worn = -1 + (good + worn) / 4, and good = 12 + (good + worn) / 4.
HALF = {"state": ["good", "worn", "worn"], "action": ["run", "run", "repair"], "probability": [1, 0.5, 0.5]}
HALF_VALUES = [17.5, 4.5]
# Two stages, of which the first repairs a quarter of the time
STAGED = {
    "state": ["good", "worn", "worn", "good", "worn"],
    "action": ["run", "run", "repair", "run", "run"],
    "probability": [1, 0.75, 0.25, 1, 1],
    "stage": [0, 0, 0, 1, 1],
}
STAGED_VALUES = [12 + 6.5, 0.75 * 2 + 0.25 * 9]
DIAL = {
    "constants": {"top": 3},
    "state": {"x": {"max": "top"}},
    "action": {"up": {"max": 1}},
    "allowed": "x + up <= top",
    "terminal": "x == top",
    "next": {"x": "x + up"},
    "cost": 1,
    "start": {"x": 0},
}


@pytest.fixture
def name():
    return uuid.uuid4().hex


def put(api, name, **fields):
    return api.post(f"/v1/policies/{name}/versions", json=fields)


def stored(api, name, **fields):
    response = put(api, name, **fields)
    assert response.status_code == 201, response.text
    return response.json()


def actions(api, name, states, **fields):
    return answer(api.post(f"/v1/policies/{name}/act", json={"states": states, **fields}))["actions"]


def values(api, model=MODEL, **fields):
    return answer(api.post("/v1/evaluate", json={"model": model, **fields}))["values"]


def lines(api, name):
    return api.get(f"/v1/policies/{name}", headers={"Accept": "text/csv"}).text.split()


def test_a_randomised_policy_is_drawn_from_exported_and_evaluated(api, name):
    assert stored(api, name, policy=HALF)["randomised"]
    drawn = actions(api, name, ["worn", "good"] * 2000, seed=1)
    assert 900 < Counter(drawn[::2])["repair"] < 1100
    assert set(drawn[1::2]) == {"run"}
    assert drawn == actions(api, name, ["worn", "good"] * 2000, seed=1) != actions(api, name, ["worn", "good"] * 2000)
    assert lines(api, name) == ["state,action,probability", "good,run,1", "worn,run,0.5", "worn,repair,0.5"]
    exported = answer(api.get(f"/v1/policies/{name}"))["policy"]
    assert exported == {"good": "run", "worn": {"run": 0.5, "repair": 0.5}}
    for given in {"policy": HALF}, {"policy": exported}, {"policy_name": name}:
        assert values(api, discount=0.5, **given) == pytest.approx(HALF_VALUES)


def test_columns_with_stages_stand_for_a_policy_by_stage(api, name):
    assert stored(api, name, policy=STAGED, model=MODEL)["horizon"] == 2
    assert set(actions(api, name, ["worn"] * 100, stage=1)) == {"run"}
    assert 400 < Counter(actions(api, name, ["worn"] * 2000, seed=0))["repair"] < 600
    assert lines(api, name)[2:4] == ["worn,run,0.75,0", "worn,repair,0.25,0"]
    for given in {"policy": STAGED}, {"policy_name": name}:
        request = {"model": MODEL | {"start": "worn"}, "horizon": 2, **given}
        assert values(api, **request) == pytest.approx(STAGED_VALUES)
        job = created(api.post("/v1/evaluate", json=request, headers=ASYNC))
        assert result_of(api, job)["values"] == pytest.approx(STAGED_VALUES)
        played = answer(api.post("/v1/simulate", json=request | {"seed": 0}))
        assert played["mean_return"] == pytest.approx(STAGED_VALUES[1], abs=4 * played["std_error"])


@pytest.mark.parametrize(
    ("change", "mention", "pointer"),
    [
        ({"stage": [0, 0, 0, 2, 2]}, "Stage 1 has no rows", "/policy/stage"),
        ({"stage": [0, 0, 0, 1, True]}, "whole number", "/policy/stage/4"),
        ({"probability": [1, 1]}, "same length", "/policy"),
        ({"probability": [1, 0.5, 0.25, 1, 1]}, "'worn' sum to 0.75", "/policy"),
        ({"action": ["run", "run", "fly", "run", "run"]}, "no action 'fly'", "/policy"),
    ],
)
def test_faulty_columns_are_refused(api, change, mention, pointer):
    request = {"model": MODEL, "horizon": 2, "policy": STAGED | change}
    assert_fault(api.post("/v1/evaluate", json=request), mention, pointer=pointer)


def test_a_declared_model_takes_a_randomised_policy(api, name):
    policy = {"state": {"x": [0, 0, 1, 2]}, "action": {"up": [0, 1, 1, 1]}, "probability": [0.75, 0.25, 1, 1]}
    stored(api, name, model=DIAL, policy=policy)
    assert lines(api, name) == ["x,up,probability", "0,0,0.75", "0,1,0.25", "1,1,1", "2,1,1", "3,,"]
    assert actions(api, name, [{"x": 1}, {"x": 3}]) == [{"up": 1}, None]
    request = {"model": DIAL, "discount": 1, "policy_name": name}
    exported = {"policy_name": None, "policy": answer(api.get(f"/v1/policies/{name}"))["policy"]}
    assert values(api, **request) == values(api, **request | exported) == pytest.approx([6, 2, 1, 0])
    assert result_of(api, created(api.post("/v1/evaluate", json=request, headers=ASYNC)))["values"][0] == pytest.approx(
        6
    )
    learned = result_of(api, created(learn(api, **request, method="td", steps=50_000, seed=0)))
    assert learned["start_value"] == pytest.approx(6, abs=0.5)

    staged = {key: {name: cells * 2 for name, cells in policy[key].items()} for key in ("state", "action")}
    staged |= {"probability": policy["probability"] * 2, "stage": [0] * 4 + [1] * 4}
    assert values(api, DIAL, policy=staged, horizon=2) == pytest.approx([2, 2, 1, 0])
    wrong = put(api, name, model=DIAL | {"allowed": "up == 1"}, policy=policy)
    assert_fault(wrong, "has no action {'up': 0}", pointer="/policy/action")


def test_a_constrained_solve_is_stored_and_written_as_a_table(api, name):
    """Going up costs a unit of effort, and half a unit is allowed at each stage."""
    model = DIAL | {"constants": {"top": 1}, "measures": {"effort": "up"}}
    limit = {"measure": "effort", "at_most": [0.5, 0.25, 0], "each_stage": True}
    request = {"model": model, "horizon": 3, "constraints": [limit]}
    result = answer(api.post("/v1/solve", json=request | {"save_as": name}))
    for given in {"policy": result["policy_probabilities"]}, {"policy_name": name}:
        assert values(api, model, horizon=3, **given)[0] == pytest.approx(1 + 0.5 + 0.25)
    assert 900 < actions(api, name, [{"x": 0}] * 2000, stage=1, seed=0).count({"up": 1}) < 1100
    asked = api.post(f"/v1/policies/{name}/act", json={"states": [{"x": 0}], "include": ["action_gaps"]})
    assert_fault(asked, "not known", pointer="/include")

    request["at"] = [{"x": 1}, {"x": 0}]
    result_of(api, job := created(api.post("/v1/solve", json=request, headers=ASYNC)))
    accept = {"Accept": PARQUET}
    for response in (
        api.post("/v1/solve", json=request, headers=accept),
        api.get(f"/v1/jobs/{job}/result", headers=accept),
    ):
        assert pq.read_table(io.BytesIO(response.content)).slice(0, 6).to_pydict() == {
            "x": [1, 0, 0] * 2,
            "up": [None, 0, 1] * 2,
            "probability": [None, pytest.approx(0.5), pytest.approx(0.5)] * 2,
            "value": pytest.approx([0, 1.75, 1.75, 0, 1.5, 1.5]),
            "stage": [0, 0, 0, 1, 1, 1],
        }


def test_a_constrained_table_is_written_as_csv_and_passed_back_in_the_library(api):
    table = [
        {"state": "s", "action": "save", "next_state": "s", "reward": 1, "spend": 0},
        {"state": "s", "action": "splurge", "next_state": "s", "reward": 3, "spend": 4},
    ]
    model, limits = {"transitions": table, "measures": ["spend"]}, [{"measure": "spend", "at_most": 1}]
    request = {"model": model, "average": True, "constraints": limits}
    result_of(api, job := created(api.post("/v1/solve", json=request, headers=ASYNC)))
    header, *written = api.get(f"/v1/jobs/{job}/result", headers={"Accept": "text/csv"}).text.split()
    assert header == "state,action,probability,value"
    assert [float(cell) for line in written for cell in line.split(",")[2:]] == pytest.approx([0.75, 1.5, 0.25, 1.5])

    built = markova.from_table(**model)
    for criterion, value in ({"average": True}, 1.5), ({"horizon": 2}, 2.5):
        found = markova.solve(built, constraints=limits, **criterion).policy_probabilities
        assert markova.evaluate(built, found, **criterion).values == pytest.approx([value])
    played = markova.simulate(built, found, seed=0)
    assert played.mean_return == pytest.approx(2.5, abs=4 * played.std_error)


def test_a_rule_is_stored_as_what_it_does(api, name):
    assert_fault(put(api, name, policy_rule={"action": "'run'"}), "Give model", pointer="/model")
    assert_fault(
        put(api, name, model=MODEL, policy_rule={"action": "'repair'"}), "'good'", pointer="/policy_rule/action"
    )
    assert_fault(put(api, "a b", policy={"s": "go"}), "cannot be", parameter="name")
    summary = stored(api, name, model=DIAL, policy_rule={"up": "x < top and stage > 0"}, horizon=2)
    assert (summary["version"], summary["method"], summary["horizon"]) == (1, "given", 2)
    assert [actions(api, name, [{"x": 0}], stage=stage) for stage in (0, 1)] == [[{"up": 0}], [{"up": 1}]]
    asked = api.post(f"/v1/policies/{name}/act", json={"states": [{"x": 0}], "include": ["q_values"]})
    assert_fault(asked, "not known", pointer="/include")


def test_a_rule_over_continuous_states_stays_a_rule(api, name):
    model = DIAL | {"state": {"x": {"max": 9, "continuous": True}}, "terminal": "x >= 3", "allowed": True}
    assert stored(api, name, model=model, policy_rule={"up": "x < top"})["kind"] == "rule"
    listed = put(api, name, model=model, policy={"state": {"x": [0]}, "action": {"up": [1]}})
    assert_fault(listed, "x is continuous", pointer="/model/state/x")
    assert actions(api, name, [{"x": 2.5}, {"x": 3.5}]) == [{"up": 1}, None]
    assert answer(api.get(f"/v1/policies/{name}"))["policy_rule"] == {"up": "x < top"}
    assert answer(api.post("/v1/simulate", json={"model": model, "policy_name": name}))["mean_return"] == 3
    other = api.post("/v1/simulate", json={"model": model | {"constants": {"top": 1}}, "policy_name": name})
    assert_fault(other, "reads 'top'", pointer="/policy_name")


def test_changes_match_states_and_actions_by_what_they_are(server, api, name):
    with Client(server.url) as client:
        client.store_policy(name, policy={0: 1, 1: 1, 2: 5, 3: None})
        assert_fault(api.get(f"/v1/policies/{name}/changes"), "no version before 1", 404)
        client.store_policy(name, policy={"4": 1, "3": 1, "2": "5", "1": {"1": 0.5, "5": 0.5}})
        mixed = [{"action": 1, "probability": 0.5}, {"action": 5, "probability": 0.5}]
        assert client.policy_changes(name) == {
            "version": 2,
            "since": 1,
            "state_count": 3,
            "changed_state_count": 2,
            "change_count": 2,
            "added_state_count": 1,
            "removed_state_count": 1,
            "changes": [{"state": 1, "before": 1, "after": mixed}, {"state": 3, "before": None, "after": 1}],
        }
        assert client.policy_changes(name, 2, since=2)["changes"] == []

        client.store_policy(name, DIAL, policy_rule={"up": 1})
        assert_fault(api.get(f"/v1/policies/{name}/changes"), "different variables", parameter="since")
        client.store_policy(name, DIAL | {"constants": {"top": 4}}, policy_rule={"up": "x != stage"}, horizon=2)
        found = client.policy_changes(name, limit=3)
    assert (found["state_count"], found["added_state_count"], found["change_count"]) == (4, 1, 4)
    assert [(each["stage"], each["state"]["x"]) for each in found["changes"]] == [(0, 0), (0, 3), (1, 1)]


def test_the_library_does_the_same():
    model = markova.from_table(rows(MACHINE))
    own, best = markova.given_policy(model, policy=HALF), markova.policy_of(markova.solve(model, discount=0.5))
    assert markova.evaluate(model, own, discount=0.5).values == pytest.approx(HALF_VALUES)
    assert set(own.act(["worn"] * 50, seed=0)) == {"run", "repair"}
    assert [(change.state, change.after) for change in markova.changes(own, best).changes] == [("worn", "repair")]


SHOP = {
    "state": {"kind": {"values": ["1", "-a"]}, "due": {"max": 1, "size": 2}},
    "action": {"action": {"values": [2, 12.5]}},
    "terminal": "sum(due) == 2",
    "reward": "action if due[0] else -action",
}


@pytest.mark.parametrize("media_type", ["text/csv", PARQUET])
@pytest.mark.parametrize(
    ("model", "given"),
    [
        (None, {"policy": {"=a": "-1 step", "b": None}}),
        (None, {"policy": {"0": 5, "-1": 6}}),
        (MODEL, {"policy": STAGED}),
        (DIAL, {"policy": "uniform"}),
        (SHOP, {"policy_rule": {"action": "2 if due[0] == stage else 12.5"}, "horizon": 2}),
    ],
)
def test_an_exported_table_is_stored_as_the_same_policy(api, name, media_type, model, given):
    path, stored = f"/v1/policies/{name}", model and created(api.post("/v1/models", json=model), 201)
    assert api.post(f"{path}/versions", json=given | ({"model": {"id": stored}} if model else {})).status_code == 201
    table, query = api.get(path, headers={"Accept": media_type}).content, {"model_id": stored} if model else {}
    again = api.post(f"{path}/versions", params=query, content=table, headers={"Content-Type": media_type})
    assert again.status_code == 201, again.text
    first, second = (answer(api.get(path, params={"version": version})) for version in (1, 2))
    assert [second.get(field) for field in ("policy", "policy_by_stage")] == [
        first.get(field) for field in ("policy", "policy_by_stage")
    ]


def test_a_policys_file_is_read_as_people_write_it(api, name, tmp_path):
    def post(text, **query):
        return api.post(
            f"/v1/policies/{name}/versions", params=query, content=text, headers={"Content-Type": "text/csv"}
        )

    (file := tmp_path / "today.csv").write_text("Condition;Action;value\ngood;run;1,5\nworn;repair;2\n")
    with Client(str(api.base_url)) as client:
        stored = client.store_policy(name, client.store_model(MODEL), policy=file, columns={"state": "Condition"})
        assert (stored["ignored_columns"], client.act(name, "worn")) == (["value"], "repair")
    dial = created(api.post("/v1/models", json=DIAL), 201)
    for response, expected in [
        (post("state,choice\ngood,run\n"), "'action' is missing"),
        (post("state,action,period\ngood,run,1\n"), "columns=stage:period"),
        (post("state,action\ngood,run\ngood,stop\n"), "sum to 2"),
        (post("state,action\ngood,run\n", model_id="none"), "no stored model"),
        (post("x,up\n0,1\n7,1\n", model_id=dial), '"line":3'),
        (post("x,up\n0,1\n"), "model_id"),
        (post("state,action\n"), ""),
        (post("a,b,action\n1,2,run\n", columns="state:a,state:b"), ""),
    ]:
        assert (response.status_code, expected in response.text) == (422, True), response.text
