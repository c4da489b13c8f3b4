"""Results as CSV."""

import csv
import io

import pytest

from tests.service.support import MACHINE, assert_fault, loops, rows

CSV = {"Accept": "text/csv"}


def post(api, table=MACHINE, path="/v1/solve", headers=CSV, model=(), **options):
    body = {"model": {"transitions": rows(table), **dict(model)}, "discount": 0.5, **options}
    return api.post(path, json=body, headers=headers)


def lines(response):
    assert response.headers["content-type"] == "text/csv; charset=utf-8", response.text
    header, *others = csv.reader(io.StringIO(response.text, newline=""))
    return [header, *([state, action, round(float(value), 4), *rest] for state, action, value, *rest in others)]


def test_a_solution(api):
    assert lines(post(api)) == [["state", "action", "value"], ["good", "run", 18], ["worn", "repair", 6]]
    assert lines(post(api, model={"terminal_states": ["worn"]}))[1:] == [["good", "run", 16], ["worn", "", 0]]
    assert lines(post(api, loops(1200)))[1:] == [[str(s), "stay", 2 * s] for s in range(1200)]


def test_a_horizon_adds_the_stage(api):
    assert lines(post(api, horizon=2)) == [
        ["state", "action", "value", "stage"],
        ["good", "run", 15.25, "0"],
        ["worn", "repair", 3, "0"],
        ["good", "run", 12, "1"],
        ["worn", "run", 1, "1"],
    ]


def test_an_evaluation_repeats_its_actions(api):
    response = post(api, path="/v1/evaluate", policy={"good": "run", "worn": {"repair": 1}})
    assert lines(response)[1:] == [["good", "run", 18], ["worn", "", 6]]


def test_a_label_never_becomes_a_formula(api):
    formulas, harmless = ["=1+1", "+a", "-a", "@a", "\ta", "\r=a", " =a"], [-1, 'a,"=b"\n=c']
    written = lines(post(api, [(label, label, label, 1, -1) for label in formulas + harmless]))
    assert written[1:] == [[text, text, -2] for text in [*(f"'{label}" for label in formulas), *map(str, harmless)]]


def test_what_csv_cannot_hold_is_refused(api):
    assert_fault(post(api, method="value_iteration", max_iterations=1), "did not converge")
    assert_fault(post(api, include=["q_values"]), "JSON", pointer="/include")


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("application/json;q=0.5, Text/CSV", "text/csv"),
        ("application/json, text/csv", "application/json"),
        ("text/csv;q=0, */*", "application/json"),
        ("text/csv;q=high", "text/csv"),
    ],
)
def test_the_caller_s_preference_decides(api, accept, media_type):
    assert post(api, headers={"Accept": accept}).headers["content-type"].startswith(media_type)
