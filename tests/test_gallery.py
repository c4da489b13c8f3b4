"""The requests in openapi/examples, against the answers that its README credits."""

import json

import pytest

from tests.manual import ROOT

GALLERY = ROOT / "openapi/examples"
# The chance of hiring the best of 100 after passing over the first 37
SECRETARY = 37 / 100 * sum(1 / seen for seen in range(37, 100))

# A state, its value to within a margin, and its action
ANSWERS = {
    "forest": ({"age": 0}, 26.244, 5e-4, {"plan": "wait"}),
    "three_months": ({"stock": 0}, 67 / 16, 1e-9, {"order": 3}),
    "reorder_point": ({"stock": 15}, 50.406, 5e-4, {"up_to": 65}),
    "gambler": ({"capital": 25}, 0.4**2, 1e-6, {"stake": 25}),
    "secretary": ({"best_so_far": 1}, SECRETARY, 1e-9, {"answer": "pass"}),
    "slippery_grid": ({"x": 1, "y": 1}, 0.705, 5e-4, {"move": "up"}),
    "car_rental": ({"first": 0, "second": 0}, 421.4141, 1e-4, {"move": 0}),
    "access_control": ({"free": 3, "pay": 2}, 2.747642, 2e-6, {"answer": "reject"}),
    "queue_admission": ({"present": 7}, 1.918795, 2e-6, {"admit": 0}),
    "lost_sales": ({"stock": 0, "transit": [0, 0, 0]}, 4.73, 5e-3, {}),
    "perishable_stock": ({"stock": [0, 0]}, 1510.4701, 1e-4, {"order": 4}),
    "two_products": ({"a": [0, 0], "b": [0, 0]}, 4.503, 6e-4, {}),
}


def solved(api, name, **changes):
    response = api.post("/v1/solve", json=json.loads((GALLERY / f"{name}.json").read_text()) | changes)
    assert response.status_code == 200, response.text
    return response.json()


def test_every_example_is_checked_and_credited():
    names = {*ANSWERS, "road_network"}  # which the tests of constraints check
    assert {path.stem for path in GALLERY.glob("*.json")} == names
    assert all(f"({name}.json)" in (GALLERY / "README.md").read_text() for name in names)


@pytest.mark.parametrize("name", ANSWERS)
def test_an_example_gives_its_known_answer(api, name):
    state, value, margin, action = ANSWERS[name]
    result = solved(api, name)
    at = [dict(zip(result["states"], row, strict=True)) for row in zip(*result["states"].values(), strict=True)].index(
        state
    )
    assert result["status"] == "converged"
    assert result["values"][at] == pytest.approx(value, abs=margin)
    assert {variable: result["policy"][variable][at] for variable in action} == action


def test_the_examples_give_their_published_policies(api):
    corners = [{"first": 20, "second": 0}, {"first": 0, "second": 20}, {"first": 20, "second": 20}]
    assert solved(api, "car_rental", at=corners)["policy"] == {"move": [5, -4, 0]}
    assert solved(api, "reorder_point", at=[{"stock": 16}])["policy"] == {"up_to": [16]}
    stages = solved(api, "secretary", at=[{"best_so_far": 1}])["policy_by_stage"]
    assert [stage["answer"] for stage in stages] == [["pass"]] * 37 + [["hire"]] * 63
