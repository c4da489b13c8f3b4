"""JSON bodies, small and long enough to be read in pieces."""

import json
import random

import numpy as np
import pytest

from tests.service.support import (
    MACHINE,
    MACHINE_VALUES,
    answer,
    assert_fault,
    assert_values,
    columns,
    loops,
    post_text,
    problem,
    rows,
    solve,
)

LONG = 12_000
FORMS = pytest.mark.parametrize("form", [rows, columns])
SIZES = pytest.mark.parametrize("n", [3, LONG])
AXES = "state,action,next_state"


def body(table, **options):
    return {"model": {"transitions": table}, "discount": 0.5, **options}


@FORMS
def test_a_table(api, form):
    response = solve(api, {"transitions": form(MACHINE), "start": "worn"})
    assert_values(response, MACHINE_VALUES)
    assert answer(response)["policy"] == ["run", "repair"]
    assert answer(response)["start_value"] == pytest.approx(6, abs=1e-6)


@FORMS
@pytest.mark.parametrize(
    "label",
    [int, '"],{{:\\é😀{}'.format, lambda s: s if s < LONG / 2 else f"s{s}"],
    ids=["integers", "awkward text", "mixed"],
)
def test_a_long_table(api, form, label):
    text = "\ufeff" + json.dumps(body(form(loops(LONG, label))), indent=1)
    assert_values(post_text(api, text), {label(s): 2 * s for s in range(LONG)})


def test_a_column_may_appear_in_one_row_only(api):
    table = rows(loops(LONG))
    table[LONG // 2]["terminated"] = True
    assert_values(solve(api, {"transitions": table}), {s: s if s == LONG // 2 else 2 * s for s in range(LONG)})


@pytest.mark.parametrize("n", [3, 120])
@pytest.mark.parametrize("axes", [AXES, "action,state,next_state"])
def test_arrays_with_unavailable_actions(api, axes, n):
    rng = np.random.default_rng(0)
    probabilities, rewards = rng.dirichlet(np.ones(n), (n, 2)), rng.normal(size=n)
    exact = np.linalg.solve(np.eye(n) - probabilities[:, 1] / 2, rewards)
    given = probabilities if axes == AXES else probabilities.swapaxes(0, 1)
    model = {"probabilities": given.tolist(), "rewards": [[None, reward] for reward in rewards], "axes": axes}
    assert_values(solve(api, model), dict(enumerate(exact)))


def test_a_long_policy_and_a_long_result(api):
    request = body(columns(loops(LONG)), horizon=2, policy_by_stage=[dict.fromkeys(range(LONG), "stay")] * 2)
    result = answer(api.post("/v1/evaluate", json=request))
    assert result["values_by_stage"] == [[1.5 * s for s in range(LONG)], list(range(LONG))]


def test_many_stages(api):
    result = answer(solve(api, {"transitions": rows(loops(2))}, discount=1, horizon=5000))
    assert result["values_by_stage"] == [[0, left] for left in range(5000, 0, -1)]
    assert result["policy_by_stage"] == [["stay", "stay"]] * 5000


@FORMS
@SIZES
@pytest.mark.parametrize(
    ("name", "text", "mention"),
    [
        ("reward", "true", "true"),
        ("reward", '"1"', "number"),
        ("reward", "null", "missing"),
        ("reward", "[1]", "a list"),
        ("reward", "NaN", "finite"),
        ("reward", "1e999", "finite"),
        ("reward", "9" * 400, "number"),
        ("probability", "-1", "from 0 to 1"),
        ("state", "1.0", "integer"),
        ("state", "false", "false"),
        ("action", str(2**63), "64-bit"),
        ("next_state", "-5", "terminal_states"),
    ],
)
def test_a_bad_cell_is_found(api, form, n, name, text, mention):
    table = loops(n)
    table[n - 2] = tuple((rows(table[n - 2 : n - 1])[0] | {name: "@"}).values())
    response = post_text(api, json.dumps(body(form(table))).replace('"@"', text))
    cell = f"{n - 2}/{name}" if form is rows else f"{name}/{n - 2}"
    assert_fault(response, mention, pointer=f"/model/transitions/{cell}")
    assert response.json()["type"] == "/problems/invalid-model"


@pytest.mark.parametrize(("form", "place"), [(rows, "3"), (columns, "probability/3")])
def test_a_wrong_sum_points_at_its_row(api, form, place):
    response = solve(api, {"transitions": form([*MACHINE[:3], ("worn", "repair", "good", 0.9, -3)])})
    assert_fault(response, "action 'repair' in state 'worn' sum to 0.9", pointer=f"/model/transitions/{place}")


def test_the_first_faults_are_listed_and_all_are_counted(api):
    table = [row | {"rewrd": 1} for row in rows(loops(LONG))]
    document = problem(solve(api, {"transitions": table}, tolerance=-1))
    assert document["error_count"] == LONG + 1
    assert [error["pointer"] for error in document["errors"][:2]] == [f"/model/transitions/{r}/rewrd" for r in (0, 1)]


@pytest.mark.parametrize("n", [3, 120])
@pytest.mark.parametrize(("row", "place"), [([1], "1/2"), (7, "1/2"), ([0, True], "1/2/1"), ([0, [1]], "1/2/1")])
def test_a_bad_array_is_found(api, n, row, place):
    probabilities = np.full((2, n, n), 1 / n).tolist()
    probabilities[1][2] = row if row in (7, [1]) else row + [0] * (n - 2)
    model = {"probabilities": probabilities, "rewards": [[0, 0]] * n, "axes": "action,state,next_state"}
    assert_fault(solve(api, model), "must be", pointer=f"/model/probabilities/{place}")


@pytest.mark.parametrize(
    ("change", "pointer", "mention"),
    [
        ({"discount": True}, "/discount", "number"),
        ({"discount": "0.5"}, "/discount", "number"),
        ({"discount": None}, "/discount", "horizon"),
        ({"tolerence": 1}, "/tolerence", "'tolerance'"),
        ({"a/b~": 1}, "/a~1b~0", "unknown"),
        ({"start": "good"}, "/start", "inside 'model'"),
        ({"method": "backward_induction"}, "/method", "does not apply"),
        ({"initial_values": {"good": "high"}}, "/initial_values/good", "number"),
        ({"initial_values": {"new": 1}}, "/initial_values/new", "no state"),
        ({"initial_policy": ["run", "run"]}, "/initial_policy", "re-sorted"),
        ({"initial_policy": {"good": 1.5}}, "/initial_policy/good", "a string or an integer"),
        ({"model": {"states": 2}}, "/model", "transitions"),
        ({"model": {"transitions": [3]}}, "/model/transitions/0", "object"),
        ({"model": {"transitions": rows(MACHINE), "axes": AXES}}, "/model/axes", "does not apply"),
        ({"model": {"transitions": rows(MACHINE), "terminal_states": [[]]}}, "/model/terminal_states/0", "string"),
    ],
)
def test_a_bad_field_is_one_fault(api, change, pointer, mention):
    assert_fault(api.post("/v1/solve", json=body(rows(MACHINE)) | change), mention, pointer=pointer)


@SIZES
@pytest.mark.parametrize(
    ("new", "mention"),
    [
        ('"stay", "state": 0', "twice"),
        ('"\\ud800"', "surrogate"),
        ("[" * 40 + "]" * 40, "nested"),
        ("9" * 5000, "digits"),
    ],
    ids=["repeated key", "surrogate", "nesting", "digits"],
)
def test_doubtful_json_is_refused(api, n, new, mention):
    assert_fault(post_text(api, json.dumps(body(rows(loops(n)))).replace('"stay"', new, 1)), mention, 400)


@SIZES
def test_a_key_repeated_after_the_model_is_refused(api, n):
    assert_fault(post_text(api, '{"discount": 0.9, ' + json.dumps(body(rows(loops(n))))[1:]), "twice", 400)


def test_damaged_text_is_judged_as_by_a_plain_parser(api):
    """The damage falls beside brackets and commas, where the pieces meet."""
    text = json.dumps(body(columns(loops(3000))), indent=4)
    brackets = [at for at, character in enumerate(text) if character in "[]{}"]
    rng = random.Random(0)
    for _ in range(120):
        at = rng.choice(brackets) + rng.choice([0, 1])
        damaged = text[:at] + rng.choice(["", ",", "]", "}", "[", "1", '"', " "]) + text[at + rng.choice([0, 1]) :]
        try:
            json.loads(damaged)
        except json.JSONDecodeError:
            problem(post_text(api, damaged), 400)
        else:
            assert post_text(api, damaged).status_code in (200, 422)


@SIZES
def test_a_syntax_error_gives_its_line(api, n):
    text = json.dumps(body(rows(loops(n))), indent=1).replace(f'"reward": {n - 2}\n', '"reward": oops\n')
    assert_fault(post_text(api, text), "not valid JSON", 400, line=text[: text.index("oops")].count("\n") + 1)


def test_where_both_infinities_meet_the_value_is_null(api):
    table = [("NaN", "stay", "NaN", 1, 1), ("down", "stay", "down", 1, -1)]
    result = answer(solve(api, {"transitions": rows(table), "start": {"NaN": 0.5, "down": 0.5}}, discount=1))
    assert (result["states"], result["values"]) == (["NaN", "down"], ["Infinity", "-Infinity"])
    assert result["start_value"] is None


@pytest.mark.parametrize(
    ("field", "given", "mention"),
    [
        ("step_size", 0.1, "an object, with fields such as 'constant', 'power'."),
        ("step_size", {}, "Give the step size as either constant or power."),
        ("approximation", "tiles", "an object, with fields such as 'kind'"),
        ("approximation", {}, "needs the field 'kind'."),
        ("approximation", {"kind": "tile"}, "is 'tile'. Use one of 'features', 'tiles'"),
    ],
)
def test_an_option_of_the_wrong_shape_is_told_the_right_one(api, field, given, mention):
    response = api.post("/v1/learn", json=body(rows(MACHINE), steps=1, **{field: given}))
    assert_fault(response, mention, pointer=f"/{field}")
    assert "Value error" not in response.text
