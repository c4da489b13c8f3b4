"""Reports as they are served, and their pictures."""

import html
import re

import numpy as np
import pytest

import markova
from markova.declared import declare
from markova.learning import Experiment, LearnOptions
from markova.planning.options import SolveOptions
from markova_client import Client
from markova_service.reports import summarise_learning, summarise_solution
from tests.service.reading import MARKUP, plots, table, text
from tests.service.support import (
    ASYNC,
    ENDLESS,
    MACHINE,
    answer,
    columns,
    created,
    ended,
    learn,
    problem,
    rows,
    store,
    until_running,
)

HTML = {"Accept": "text/html"}


def page_of(response):
    assert response.status_code == 200, response.text[:2000]
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    assert response.headers["content-security-policy"].startswith("default-src 'none'")
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)"', response.text))
    return response.text


def solved(api, model, path="/v1/solve", **options):
    return page_of(api.post(path, json={"model": model, **options}, headers=HTML))


def sketch(model, **options):
    return summarise_solution(markova.solve(model, **options), SolveOptions(**options), model, None)


def test_a_job_and_a_solve_give_the_same_page_even_once_the_model_is_gone(api):
    request = {"model": store(api, {"transitions": rows(MACHINE)}), "discount": 0.5, "max_seconds": 9}
    job = created(api.post("/v1/solve", json=request, headers=ASYNC))
    page = solved(api, **request)
    ended(api, job)
    api.delete(f"/v1/models/{request['model']['id']}")
    assert page_of(api.get(f"/v1/jobs/{job}/report")) == page
    assert [row[:2] + row[3:] for row in table(page)] == [["good", "run", "18"], ["worn", "repair", "6"]]
    assert plots(page) == ["Convergence"]


def test_an_evaluation_shows_the_given_policy_and_infinite_values(api):
    model = {"transitions": rows([(0, "stay", 0, 1, 1), (1, "stay", 1, 1, 0)])}
    page = solved(api, model, "/v1/evaluate", discount=1, policy={"0": "stay", "1": "stay"})
    assert sorted(row[:2] + row[3:] for row in table(page)) == [["0", "stay", "∞"], ["1", "stay", "0"]]


def test_an_inventory_shows_its_rule_and_its_orders_and_is_saved(api):
    figures = {"demand": {"mean": 21}, "fixed_cost": 64}  # Veinott and Wagner (1965) give (15, 65).
    page = solved(api, {"builtin": "inventory", "parameters": figures}, average=True, save_as="drawn")
    assert "15 or less, order up to 65." in page
    assert plots(page)[0] == "Order quantity by inventory position"
    assert page.endswith("</html>")
    assert answer(api.post("/v1/policies/drawn/act", json={"states": [15]}))["actions"] == [50]


def test_jobs_are_overlaid_and_saved_by_the_client(server, tmp_path):
    options = {"discount": 1, "episodes": 500, "runs": 2, "seed": 1, "step_size": {"constant": 0.5}}
    with Client(server.url, trust_env=False) as client:
        sarsa, q_learning = (
            client.start_learning({"builtin": "cliff_walking"}, method=method, **options)
            for method in ("sarsa", "q_learning")
        )
        report = sarsa.report(q_learning)
    assert "<h1>SARSA against Q-learning on cliff walking</h1>" in report.html
    assert plots(report.html)[:4] == [
        *["Policy and values"] * 2,
        "Return while learning",
        "Error against the exact values",
    ]
    returns = report.html.split('aria-label="Return while learning"')[1].partition("</svg>")[0]
    assert len(set(re.findall(r"fill: (#\w+); fill-opacity: 0.18", returns))) == 2  # a band for each
    report.save(tmp_path / "cliff.html")
    assert (tmp_path / "cliff.html").read_text("utf-8") == report.html
    assert html.unescape(re.search('<iframe sandbox srcdoc="([^"]*)"', report._repr_html_())[1]) == report.html


def test_a_learner_far_from_the_best_says_so_in_its_result_and_its_report(server):
    with Client(server.url, trust_env=False) as client:
        job = client.start_learning({"builtin": "inventory"}, discount=0.99, steps=200, seed=0)
        (warning, *_) = job.result()["warnings"]
        assert "far from the best" in warning
        assert f'<p class="warning">{warning}</p>' in job.report().html


def test_arrows_lead_along_the_cliff():
    (picture,) = sketch(markova.from_gymnasium("CliffWalking-v1"), discount=1).pictures
    moves = [picture.moves[int(picture.choices[cell])] for cell in (36, *range(24, 36))]
    assert moves == [(-1, 0), *[(0, 1)] * 11, (1, 0)]
    assert picture.values[36] == pytest.approx(-13)
    assert np.isnan(picture.values[37:]).all()


def test_a_heat_map_has_the_learned_policy_at_its_points(api):
    options = {"method": "sarsa", "discount": 1, "steps": 5000, "seed": 1, "approximation": {"kind": "tiles"}}
    job = created(learn(api, {"builtin": "mountain_car"}, **options))
    run = Experiment(markova.simulator("mountain_car"), LearnOptions(**options))
    while not run.done:
        run.advance()
    result = run.result()
    (picture,) = summarise_learning(result, run, {"model": {"builtin": "mountain_car"}}).pictures
    points = [[position, velocity] for velocity in picture.up.points for position in picture.across.points]
    assert picture.actions == ["push left (0)", "coast (1)", "push right (2)"]
    assert picture.choices == result.learned_policy.act(points).tolist()
    assert picture.values == pytest.approx(result.learned_policy.scores(points).max(axis=1))
    ended(api, job)
    page = page_of(api.get(f"/v1/jobs/{job}/report"))
    assert plots(page)[:2] == ["Action by position and velocity", "Estimated reward by position and velocity"]


@pytest.mark.parametrize(("states", "options"), [(100_000, {"discount": 0.5}), (300, {"horizon": 1000})])
def test_a_large_result_makes_a_small_page(api, states, options):
    page = solved(api, {"builtin": "forest", "parameters": {"states": states}}, **options)
    assert len(page) < 200_000
    assert f" of {states:,} states, which take " in page
    assert table(page)[0][0] == "0"


def test_a_simulation_has_its_mean_its_spread_and_its_measures(api):
    model = {"transitions": columns(MACHINE) | {"repairs": [0, 0, 0, 1]}, "measures": ["repairs"], "start": "worn"}
    shown = text(solved(api, model, "/v1/simulate", policy={"good": "run", "worn": "repair"}, horizon=2))
    for part in ("Mean reward 9 per episode, in total over 2 periods", "95% of episodes 9 or less", "repairs 1 per"):
        assert part in shown


def test_what_has_no_report_is_refused(api):
    job = created(api.post("/v1/solve", json=ENDLESS, headers=ASYNC))
    until_running(api, job)
    problem(api.get(f"/v1/jobs/{job}/report"), 409)
    api.post(f"/v1/jobs/{job}/cancel")
    page = page_of(api.get(f"/v1/jobs/{job}/report"))
    assert "did not converge" in page
    assert "The job was cancelled." in page
    assert "'missing'" in problem(api.get(f"/v1/jobs/{job}/report?compare={job},missing"), 404)["detail"]
    problem(api.get(f"/v1/jobs/{job}/report", params={"compare": list("abcdefgh")}))
    requests = [{"model": {"builtin": "forest"}, "discount": 0.5}]
    batch = created(api.post("/v1/solve/batch", json={"requests": requests}, headers=ASYNC))
    assert "batch" in problem(api.get(f"/v1/jobs/{batch}/report"))["detail"]


# The best action is to name the larger of x and y, and the value is that number.
LARGER = {
    "state": {"mode": {"values": ["calm", MARKUP[0]]}, "x": {"max": 3}, "y": {"max": 2}},
    "valid": "x + y < 5",
    "action": {"pick": {"values": ["x", "y"]}},
    "reward": "x if pick == 'x' else y",
}


def test_a_policy_over_variables_is_a_map_of_a_named_slice():
    (picture,) = sketch(declare(LARGER | {"start": {"mode": "calm", "x": 0, "y": 0}}), discount=0).pictures
    assert (picture.across.name, picture.up.name, picture.note) == ("x", "y", "The slice where mode = calm.")
    np.testing.assert_array_equal(picture.values, [0, 1, 2, 3, 1, 1, 2, 3, 2, 2, 2, np.nan])
    np.testing.assert_array_equal(picture.choices, [0, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, np.nan])
    assert picture.actions == ["x", "y"]


def test_at_moves_the_slice_and_picks_the_rows(api):
    page = solved(api, LARGER, discount=0, at=[{"mode": MARKUP[0], "x": 1, "y": 2}])
    assert plots(page)[:2] == ["pick by x and y", "Expected reward by x and y"]
    assert [row[:2] + row[3:] for row in table(page)] == [[f"mode = {MARKUP[0]}, x = 1, y = 2", "y", "2"]]
    assert "<script" not in page
    assert f"The slice where mode = {MARKUP[0]}." in html.unescape(page)


def test_a_rule_over_one_variable_is_drawn_by_stage(api):
    model = {"state": {"mode": {"values": MARKUP}}, "action": {"n": {"max": 2}}, "reward": "n"}
    page = solved(api, model, "/v1/evaluate", horizon=3, policy_rule={"n": "stage"})
    assert plots(page)[:3] == ["n by mode and period", "Expected reward by mode and period", "n by mode, in period 1"]
    assert table(page)[0][1::2] == ["n = 0 in period 1; n = 1 in period 2; n = 2 in period 3", "3"]
    assert "<script" not in page
    assert "<img" not in page


def test_a_job_that_learns_a_declared_model_has_a_map(api):
    job = created(learn(api, LARGER, discount=0, steps=20_000, max_episode_steps=1, seed=0))
    assert ended(api, job)["status"] == "succeeded"
    page = page_of(api.get(f"/v1/jobs/{job}/report"))
    assert plots(page)[0] == "pick by x and y"
    assert ["mode = calm, x = 0, y = 2", "y"] in [row[:2] for row in table(page)]


def test_a_continuous_declared_model_is_sampled_by_its_variables():
    model = {
        "state": {"x": {"min": -1, "max": 1, "continuous": True}, "side": {"values": ["same", "other"]}},
        "action": {"guess": {"values": ["low", "high"]}},
        "reward": "((x > 0) == (guess == 'high')) == (side == 'same')",
        "terminated": True,
    }
    run = Experiment(declare(model), LearnOptions(discount=1, steps=20_000, approximation={"kind": "tiles"}, seed=0))
    (picture,) = summarise_learning(run.finish(), run, {}).pictures
    assert (picture.across.name, picture.up.labels) == ("x", ["same", "other"])
    corners = np.reshape(picture.choices, (2, -1))[:, [2, -3]].astype(int)
    assert np.array(picture.actions)[corners].tolist() == [["low", "high"], ["high", "low"]]
