"""What each action is worth, by a stored policy and by the library."""

import uuid

import numpy as np
import pytest

import markova
from markova.declared.staging.tuning import TUNING
from markova.planning import SolveOptions
from markova.solving.action_values import Lookahead, QTable, action_values_of
from markova_client import Client
from markova_service.storage.formats import action_values_format
from tests.service.support import ASYNC, MACHINE, answer, assert_fault, created, learn, result_of, rows

MODEL = {"transitions": rows(MACHINE)}
BOTH = ["q_values", "action_gaps"]
SHOP = {
    "state": {"stock": {"max": 4}},
    "action": {"order": {"max": 3}},
    "allowed": "stock + order <= 4",
    "random": {"demand": "poisson(1.5)", "closes": "bernoulli(0.1)"},
    "next": {"stock": "max(stock + order - demand, 0)"},
    "cost": "2 * (order > 0) + stock + 6 * max(demand - stock - order, 0)",
}


def saved(api, model, **options):
    name = uuid.uuid4().hex
    return name, answer(api.post("/v1/solve", json={"model": model, "save_as": name, **options}))


def explain(api, name, states, **fields):
    return api.post(f"/v1/policies/{name}/act", json={"states": states, "include": BOTH, **fields})


@pytest.mark.parametrize(
    ("criterion", "stage", "worn"),
    [
        ({"discount": 0.5}, None, [1 + 6 / 2, -3 + 18 / 2]),
        ({"horizon": 2, "final_values": {"good": 100}}, 1, [1, -3 + 100]),
        ({"horizon": 2, "final_values": {"good": 100}}, 0, [1 + 97, -3 + 12 + 50]),
        ({"horizon": 40}, 39, [1, -3]),  # which keeps the model, and not forty tables
    ],
)
def test_each_action_has_its_value(api, criterion, stage, worn):
    name, _ = saved(api, MODEL, **criterion)
    found = answer(explain(api, name, ["worn", "good", "worn"], stage=stage))
    assert found["q_values"]["state"] == ["worn", "worn", "good", "worn", "worn"]
    assert found["q_values"]["action"] == ["run", "repair", "run", "run", "repair"]
    assert found["q_values"]["value"][:2] == pytest.approx(worn)
    assert found["action_gaps"][:2] == [pytest.approx(abs(worn[0] - worn[1])), "Infinity"]
    assert found["actions"][0] == ["run", "repair"][np.argmax(worn)]
    assert answer(api.get(f"/v1/policies/{name}"))["has_q_values"]


FORK = [("a", "left", "b", 1, 5), ("a", "right", "c", 1, 0), ("b", "stay", "b", 1, 1), ("c", "stay", "c", 1, 2)]
RATES = {"state": [0, 1, 1], "action": [0, 0, 1], "next_state": [1, 0, 0], "rate": [1, 2, 5], "cost_rate": [0, 9, 14]}


@pytest.mark.parametrize(
    ("model", "criterion"),
    [
        ({"transitions": rows(FORK)}, {"average": True}),
        ({"transitions": rows(FORK), "terminal_values": {"b": 3, "c": 20}}, {"discount": 0.5}),
        ({"transitions": rows(FORK), "terminal_states": ["b"]}, {"discount": 1}),
        ({"transitions": RATES}, {"average": True}),
        (MODEL, {"discount": 0.5, "uncertainty": {"l1": 0.2}}),
        (MODEL, {"horizon": 3, "uncertainty": {"l1": 0.2}}),
        (SHOP | {"duration": "1 + order"}, {"average": True}),
        ({"builtin": "queue"}, {"discount": 0.9}),
        ({"builtin": "inventory", "parameters": {"demand": {"mean": 2}, "shortage_cost": 0.1}}, {"discount": 0.5}),
        (SHOP, {"average": True}),
        (SHOP | {"terminated": "closes"}, {"horizon": 3, "final_values": "-stock"}),
    ],
)
def test_the_values_are_those_that_a_solve_lists(api, model, criterion):
    name, plain = saved(api, model, **criterion)
    solved = answer(api.post("/v1/solve", json={"model": model, "include": BOTH, **criterion}))
    states = [{"stock": stock} for stock in range(5)] if "state" in model else solved["states"]
    found = answer(explain(api, name, states))
    assert "q_values" not in plain
    assert [found["q_values"][key] for key in ("state", "action")] == [
        solved["q_values"][key] for key in ("state", "action")
    ]
    for ours, theirs in (
        (found["q_values"]["value"], solved["q_values"]["value"]),
        (found["action_gaps"], solved["action_gaps"]),
    ):
        np.testing.assert_allclose(np.array(ours, float), np.array(theirs, float), atol=1e-5)


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"average": True}, {"horizon": 3, "final_values": "-stock"}])
def test_a_model_too_large_to_list_keeps_its_values_and_looks_ahead(monkeypatch, criterion):
    declaration = SHOP | ({} if "average" in criterion else {"terminated": "closes"})
    listed = markova.solve(markova.declare(declaration), include=["q_values"], **criterion).q_values
    monkeypatch.setattr(TUNING, "listed_outcomes", 0)
    model, options = markova.declare(declaration), SolveOptions(**criterion)
    kept = action_values_of(model, options, result := markova.solve(model, **criterion)).compact()
    assert isinstance(kept, Lookahead)
    opened, _ = action_values_format.decode(action_values_format.encode(kept))
    np.testing.assert_allclose(-opened.at(np.arange(5), 0).value, listed.value, atol=1e-5)
    explained = markova.explain(model, result, [{"stock": 3}], **criterion)
    assert explained.q_values.action.objects() == [{"order": 0}, {"order": 1}]


def test_the_library_explains_only_with_the_options_of_the_solve():
    model = markova.from_table(rows(MACHINE))
    result = markova.solve(model, discount=0.5)
    assert markova.explain(model, result, ["worn"], discount=0.5).action_gaps == pytest.approx([2])
    assert isinstance(action_values_of(model, SolveOptions(discount=0.5), result).compact(), QTable)
    with pytest.raises(markova.InvalidInput, match="options of its solve"):
        markova.explain(model, result, ["worn"], discount=0.9)


def test_a_job_a_batch_and_a_learner_keep_them_too(api, server):
    name = uuid.uuid4().hex
    request = {"model": MODEL, "discount": 0.5, "save_as": name}
    result_of(api, created(api.post("/v1/solve", json=request, headers=ASYNC)))
    result_of(api, created(api.post("/v1/solve/batch", json={"requests": [request]}, headers=ASYNC)))
    result_of(api, created(learn(api, MODEL, steps=50_000, seed=0, save_as=name)))
    with Client(server.url) as client:
        for version, error in (1, 1e-6), (2, 1e-6), (3, 0.3):
            expected = pytest.approx({("worn", "run"): 4, ("worn", "repair"): 6}, abs=error)
            assert client.explain(name, ["worn"], version=version).q_values == expected

    result_of(api, created(learn(api, MODEL, method="actor_critic", save_as=name)))
    assert not answer(api.get(f"/v1/policies/{name}"))["has_q_values"]
    assert_fault(explain(api, name, ["worn"]), "not known", pointer="/include")


@pytest.mark.parametrize("approximation", [{"kind": "polynomial", "degree": 1}, {"kind": "network"}])
def test_a_function_gives_its_estimates_as_costs(api, approximation):
    name = uuid.uuid4().hex
    model = {
        "state": {"x": {"max": 1, "continuous": True}},
        "action": {"lane": {"values": ["free", "paid", "shut"]}},
        "allowed": "lane != 'shut'",
        "terminated": True,
        "cost": "3 if lane == 'paid' else 10 * x",
        "start": {"x": "uniform(0, 1)"},
    }
    options = {"steps": 20_000, "seed": 0, "approximation": approximation}
    result_of(api, created(learn(api, model, save_as=name, **options)))
    found = answer(explain(api, name, [{"x": 0.9}]))
    assert (found["actions"], found["q_values"]["action"]) == ([{"lane": "paid"}], {"lane": ["free", "paid"]})
    assert found["q_values"]["value"] == pytest.approx([9, 3], abs=0.3)
