"""Stored, built-in and Gymnasium models."""

import uuid

import pytest

from tests.service.support import (
    MACHINE,
    MACHINE_VALUES,
    PARQUET,
    answer,
    assert_fault,
    assert_values,
    columns,
    created,
    encode,
    loops,
    pages,
    problem,
    rows,
    solve,
    store,
    stored_blobs,
)

MODEL = {"transitions": rows(MACHINE)}


def test_a_stored_model_is_described_solved_and_evaluated(api):
    model = store(api, MODEL)
    summary = answer(api.get(f"/v1/models/{model['id']}"))
    assert summary.pop("created_at").endswith("Z")
    counts = {"state_count": 2, "action_count": 2, "pair_count": 3, "transition_count": 4}
    assert summary == model | counts | {"objective": "reward"}
    assert_values(solve(api, model), MACHINE_VALUES)
    never_repair = {"model": model, "discount": 0.5, "policy": {"good": "run", "worn": "run"}}
    assert_values(api.post("/v1/evaluate", json=never_repair), {"good": 12.5 / 0.75, "worn": 2})


def test_a_file_is_stored_with_its_query(api):
    response = api.post(
        "/v1/models?terminal_states=1&start=2",
        content=encode(PARQUET, columns(loops(3))),
        headers={"Content-Type": PARQUET},
    )
    result = answer(solve(api, {"id": created(response, 201)}))
    assert [*result["values"], result["start_value"]] == pytest.approx([0, 0, 4, 4], abs=1e-6)


def test_a_model_of_several_pieces_comes_back_whole(api):
    garnet = {"builtin": "garnet", "parameters": {"states": 40_000}}
    assert answer(solve(api, store(api, garnet)))["values"] == answer(solve(api, garnet))["values"]


def test_faults_point_into_the_body_that_was_sent(api):
    short = [*MACHINE[:2], ("worn", "run", "worn", 0.5, 1)]
    for table, pointer in [(rows(short), "/transitions/2"), (columns(short), "/transitions/probability/2")]:
        assert_fault(api.post("/v1/models", json={"transitions": table}), "sum to 0.5", pointer=pointer)
    assert_fault(api.post("/v1/models", json=MODEL | {"strat": "good"}), "'start'", pointer="/strat")
    assert_fault(api.post("/v1/models", json={"model": MODEL}), "transitions", pointer="")


def test_a_deleted_model_is_gone(server, api):
    model = store(api, MODEL)
    answer(solve(api, model))
    path = f"/v1/models/{model['id']}"
    assert api.delete(path).status_code == 204
    assert_fault(solve(api, model), model["id"], pointer="/model/id")
    problem(api.get(path), 404)
    problem(api.delete(path), 404)
    assert not stored_blobs(server, model["id"])


@pytest.mark.parametrize("odd", ["", "\0", "' OR 1=1 --", "é" * 5000])
def test_any_text_is_an_unknown_id(api, odd):
    assert_fault(solve(api, {"id": odd}), "no stored model", pointer="/model/id")


def test_models_are_listed_in_pages_newest_first(api):
    added = [store(api, MODEL)["id"] for _ in range(5)]
    listed = pages(api, "/v1/models", limit=2)
    assert listed[:2] == [added[:2:-1], added[2:0:-1]]
    assert [model for page in listed for model in page] == pages(api, "/v1/models", limit=1000)[0]
    for name, value in [("limit", 0), ("cursor", "nonsense"), ("colour", "red")]:
        assert_fault(api.get("/v1/models", params={name: value}), name, parameter=name)


def test_a_repeat_stores_one_model(api):
    key = {"Idempotency-Key": str(uuid.uuid4())}
    problem(api.post("/v1/models", json={}, headers=key))
    first, again = (api.post("/v1/models", json=MODEL, headers=key) for _ in range(2))
    assert created(first, 201) == created(again, 201)
    assert_fault(api.post("/v1/models", json=MODEL | {"start": "good"}, headers=key), "different request")
    assert_fault(api.post("/v1/models", json=MODEL, headers={"Idempotency-Key": "k" * 256}), "255")


def test_named_models_are_solved(api):
    # The walk's 13 steps cost 1 each.
    for cliff in ({"builtin": "cliff_walking"}, {"gymnasium": "CliffWalking-v1"}):
        assert answer(solve(api, cliff))["start_value"] == pytest.approx(-2 * (1 - 0.5**13), abs=1e-6)
    dry = {"gymnasium": "FrozenLake-v1", "parameters": {"desc": ["SFG"], "is_slippery": False}}
    assert answer(solve(api, dry))["start_value"] == pytest.approx(0.5, abs=1e-6)


def test_named_models_are_checked(api):
    assert_fault(solve(api, {"builtin": "clif"}), "cliff_walking", pointer="/model/builtin")
    assert_fault(solve(api, {"gymnasium": "json:Env-v0"}), "not offered", pointer="/model/gymnasium")
    none = {"builtin": "garnet", "parameters": {"states": 0}}
    assert_fault(solve(api, none), "1", pointer="/model/parameters/states")
    assert_fault(solve(api, {"builtin": "garnet", "parameter": {}}), "'parameters'", pointer="/model/parameter")


def test_named_models_are_listed_with_their_parameters(api):
    listed = answer(api.get("/v1/builtins"))
    offers = {offer["name"]: offer["parameters"] for offer in listed["builtins"] + listed["gymnasium"]}
    assert offers["garnet"]["properties"]["states"]["type"] == "integer"
    assert offers["FrozenLake-v1"]["properties"]["map_name"]["enum"] == ["4x4", "8x8"]
