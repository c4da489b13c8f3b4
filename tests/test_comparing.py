"""Comparisons against exact arithmetic, and against solving and evaluating each scenario apart."""

from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest

import markova
from markova import InvalidInput, builtin, compare, declare
from markova.comparing import CompareOptions, Comparer, interface, run_all
from markova.declared.staging.tuning import TUNING
from markova.limits import LIMITS
from tests.planning.exact import END, Exact, random_rows
from tests.planning.test_conformance import random_mix

STOCK = {
    "constants": {"penalty": 4, "mean": 2, "cap": 8},
    "state": {"stock": {"max": "cap"}, "transit": {"max": 4}},
    "valid": "stock + transit <= cap",
    "action": {"order": {"max": 4}},
    "allowed": "stock + transit + order <= cap",
    "random": {"demand": "poisson(mean)"},
    "measures": {"held": "max(stock - demand, 0)", "lost": "max(demand - stock, 0)"},
    "next": {"stock": "held + transit", "transit": "order"},
    "cost": "held + penalty * lost",
}
BASE_STOCK = {"order": "clip(level - stock - transit, 0, 4)"}
SPENDING = {"state": [0, 0], "action": ["save", "splurge"], "next_state": [0, 0], "fun": [1, 3], "spend": [0, 4]}
PRICED = markova.from_table(SPENDING, measures=["fun", "spend"], constants={"price": 0}, reward="fun - price * spend")


def figures(rows, field):
    return [getattr(row, field) for row in rows]


@pytest.mark.parametrize("seed", range(12))
def test_a_table_against_exact_arithmetic(seed):
    rng, discount = np.random.default_rng(seed), Fraction(7, 8)
    spends = rng.integers(4, size=len(rows := random_rows(seed))).tolist()
    table = [{("gain" if name == "reward" else name): cell for name, cell in row.items()} for row in rows]
    table = [row | {"spend": spend} for row, spend in zip(table, spends, strict=True)]
    ends = [END] * any(row["next_state"] == END for row in rows)
    given = {"constants": {"price": 0.37}, "reward": "gain - price * spend", "terminal_states": ends, "normalize": True}
    model = markova.from_table(table, measures=["gain", "spend"], **given)
    mix, prices = random_mix(Exact(rows), seed), [-1, 0, 0.5, 3]
    found = compare(model, discount=0.875, policies={"mix": {"policy": mix}}, scenarios={"price": prices})
    baseline = Exact(rows).policy_of(markova.solve(model, discount=0.875).policy)
    assert (found.status, found.objective) == ("converged", "reward")
    for at, price in enumerate(prices):
        problem = Exact([row | {"reward": row["reward"] - price * x} for row, x in zip(rows, spends, strict=True)])
        best = problem.values(optimal := problem.best_policy(discount), discount)
        for row, policy in zip(found.rows[3 * at :], (optimal, baseline, mix), strict=False):
            value, (rewards, moves) = np.mean(problem.values(policy, discount)), problem.chain(policy)
            assert row.scenario == {"price": price}
            assert abs(row.start_value - value) <= row.error_bound + 1e-14
            assert row.loss == pytest.approx(np.mean(best) - value, abs=2e-6)
            assert row.suboptimal_state_count == sum(best - (rewards + discount * np.dot(moves, best)) > 1e-6)


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"average": True}, {"horizon": 3}])
@pytest.mark.parametrize("scenarios", [{"penalty": [1, 2, 3, 9], "mean": [2, 1]}, {"cap": [8, 10]}])
def test_a_declared_model_whether_listed_or_staged(criterion, scenarios, monkeypatch):
    policies = {"rule": {"policy_rule": BASE_STOCK, "tune": {"level": [3, 5, 7, 99]}}, "any": {"policy": "uniform"}}
    listed = compare(model := declare(STOCK), policies=policies, scenarios=scenarios, **criterion).rows
    combinations = [dict(zip(scenarios, each, strict=True)) for each in product(*scenarios.values())]
    assert figures(listed, "scenario")[::4] == combinations
    for at, scenario in enumerate(combinations):
        optimal, baseline, rule, _ = listed[4 * at : 4 * at + 4]
        solved = markova.solve(own := model.with_constants(scenario), **criterion)
        rules = [{"order": BASE_STOCK["order"].replace("level", str(level))} for level in (3, 5, 7)]
        costs = [markova.evaluate(own, policy_rule=each, **criterion).values.mean() for each in rules]
        assert (optimal.start_value, rule.start_value) == pytest.approx((solved.values.mean(), min(costs)), abs=2e-6)
        assert rule.tuned == {"level": (3, 5, 7)[np.argmin(costs)]}
        assert (baseline.problem is None) == (scenario.get("cap", 8) == 8)
        for row in filter(lambda row: not row.problem, listed[4 * at : 4 * at + 4]):
            parts = row.measures["held"].value + scenario.get("penalty", 4) * row.measures["lost"].value
            assert parts == pytest.approx(row.start_value, abs=2e-5)

    monkeypatch.setattr(TUNING, "listed_outcomes", 0)
    monkeypatch.setattr("markova.declared.model._KEPT_UP_TO", 0)
    monkeypatch.setattr(interface, "THREADS_FROM_SECONDS", 0)
    staged = compare(declare(STOCK), policies=policies, scenarios=scenarios, **criterion).rows
    for field in ("start_value", "loss", "suboptimal_state_count"):
        assert figures(staged, field) == pytest.approx(figures(listed, field), abs=4e-6)
    for one, other in zip(staged, listed, strict=True):
        assert one.problem or one.measures["lost"].value == pytest.approx(other.measures["lost"].value, abs=2e-6)


@pytest.mark.parametrize("listed_outcomes", [0, 10**6])
def test_shared_transitions_hide_no_change_and_no_fault(listed_outcomes, monkeypatch):
    monkeypatch.setattr(TUNING, "listed_outcomes", listed_outcomes)
    monkeypatch.setattr("markova.declared.model._KEPT_UP_TO", 0)
    coin = {"constants": {"unit": 1, "odds": 5}, "state": {"x": {"max": 1}}, "random": {"up": "bernoulli(0.5)"}}
    coin |= {"next": {"x": "up"}, "measures": {"heads": "unit * up"}, "reward": "1 / (odds - up)"}
    rows = compare(declare(coin), average=True, scenarios={"odds": [2, 1], "unit": [4, 6]}).rows
    assert [row.measures["heads"].value for row in rows[:4]] == pytest.approx([2, 2, 3, 3])
    assert figures(rows[:4], "start_value") == pytest.approx([0.75] * 4)
    assert all("divides by zero" in str(row.problem) for row in rows[4:])


def test_a_baseline_is_followed_where_the_start_keeps_it_to_its_own_states():
    model = declare(STOCK | {"start": {"stock": 0, "transit": 0}})
    _, same, _, wider, _, narrow = compare(model, average=True, scenarios={"cap": [8, 10, 2]}).rows
    assert wider.start_value == pytest.approx(same.start_value, abs=2e-6)
    assert "baseline cannot be followed" in str(narrow.problem)


TEMPLATES = [
    ("inventory", {"fixed_cost": 20}, {"demand": [{"mean": 3}, {"mean": 25}], "shortage_cost": [2, 30]}),
    ("inventory", {"demand": [1, 2], "unit_cost": 10}, {"shortage_cost": [0.5, 9]}),
    ("inventory", {"demand": [0, 1, 3], "unmet_demand": "lost", "lead_time": 2}, {"shortage_cost": [1, 40]}),
    ("queue", {"arrival_rate": 2, "service_rates": [3]}, {"rejection_cost": [1, 30]}),
    ("maintenance", {}, {"replacement_cost": [50, 400]}),
]


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"average": True}])
@pytest.mark.parametrize(("name", "parameters", "scenarios"), TEMPLATES)
def test_templates_have_their_own_answers_on_common_states(name, parameters, scenarios, criterion):
    comparer = Comparer(builtin(name, **parameters), CompareOptions(scenarios=scenarios, **criterion))
    rows, counts = (found := run_all(comparer)).rows, set()
    assert (found.status, figures(rows, "problem")) == ("converged", [None] * len(rows))
    for row in rows[::2]:
        alone = markova.solve(builtin(name, **parameters | row.scenario), **criterion)
        assert (row.start_value, row.rule) == (pytest.approx(alone.start_value, abs=1e-5), alone.rule)
        counts.add(len(comparer.shared(bool).bounds.model(row.scenario).terminal))
    assert len(counts) == 1
    assert max(figures(rows[1::2], "loss")) > 0.01


def test_a_policy_of_a_narrower_template_is_followed():
    today = markova.policy_of(solution := markova.solve(builtin("inventory", fixed_cost=30), average=True))
    options = {"policies": {"today": {"policy": today}}, "scenarios": {"fixed_cost": [30, 300]}}
    rows = compare(builtin("inventory", fixed_cost=30), average=True, **options).rows
    assert (rows[2].start_value, rows[5].start_value) == pytest.approx((solution.start_value, rows[4].start_value))


def test_time():
    rows = {"state": ["s", "s"], "action": ["long", "short"], "next_state": ["s", "s"], "duration": [5, 1]}
    model, long = markova.from_table(rows | {"reward": [10, 4]}), {"long": {"policy": {"s": "long"}}}
    for criterion, loss in (({"average": True}, 2), ({"discount": 0.5}, 8 - 10 / (1 - 0.5**5))):
        row = compare(model, policies=long, **criterion).rows[1]
        assert (row.loss, row.suboptimal_state_count) == (pytest.approx(max(loss, 0), abs=1e-6), loss > 0)


def test_totals_may_be_infinite():
    rows = {"state": [0, 0], "action": ["go", "wait"], "next_state": [1, 0], "cost": [3, 1]}
    policies = {"wait": {"policy": {0: "wait"}}}
    row = compare(markova.from_table(rows, terminal_states=[1]), discount=1, policies=policies).rows[1]
    assert (row.start_value, row.loss, row.suboptimal_state_count) == (np.inf, np.inf, 1)


@pytest.mark.parametrize("criterion", [{"discount": 0.5}, {"horizon": 2}])
def test_the_worst_case(criterion):
    rows = {"state": [0] * 3, "action": ["risk", "risk", "safe"], "next_state": [0] * 3, "probability": [0.5, 0.5, 1]}
    model, policies = markova.from_table(rows | {"reward": [10, 0, 4.2]}), {"risk": {"policy": {0: "risk"}}}
    row = compare(model, uncertainty={"relative": 0.2}, policies=policies, **criterion).rows[1]
    assert (row.start_value, row.nominal_start_value, row.loss) == pytest.approx((8, 10, 0.4))
    assert row.suboptimal_state_count == 1


def test_constraints():
    policies = {"rule": {"policy_rule": {"action": "way"}, "tune": {"way": ["splurge", "save"]}}}
    policies["splurge"] = {"policy": {0: "splurge"}}
    limits = [{"measure": "spend", "at_most": 2}]
    rows = compare(PRICED, discount=0.5, constraints=limits, policies=policies, scenarios={"price": [0, 1]}).rows
    assert figures(rows, "start_value") == pytest.approx([3, 3, 2, 6, 2, 1, 2, -2], abs=1e-5)
    assert figures(rows, "loss") == pytest.approx([0, 0, 1, None, 0, 1, 0, None], abs=1e-5)
    assert (rows[2].tuned, figures(rows[:4], "meets_constraints")) == ({"way": "save"}, [True, True, True, False])


def test_a_tuned_name_hides_a_constant_in_the_rule_alone():
    rule = {"order": "clip(cap ** 2 + sum(0 * cap for cap in [7]) - stock - transit, 0, 4)"}
    policies = {"tuned": {"policy_rule": rule, "tune": {"cap": range(-2, -1)}}}
    policies["plain"] = {"policy_rule": {"order": "clip(4 - stock - transit, 0, 4)"}}
    _, tuned, plain = compare(declare(STOCK), average=True, policies=policies).rows
    assert tuned.start_value == pytest.approx(plain.start_value, abs=2e-6)


def test_a_scenario_that_cannot_be_solved_spoils_no_other():
    rows = compare(declare(STOCK), average=True, scenarios={"mean": [-1, 2]}).rows
    assert [row.problem is None for row in rows] == [False, False, True, True]


def test_a_function_may_make_the_model():
    rows = compare(partial(builtin, "garnet", states=20), discount=0.5, scenarios={"seed": [1, 2]}).rows
    assert rows[2].start_value == pytest.approx(
        markova.solve(builtin("garnet", states=20, seed=2), discount=0.5).values.mean()
    )


def test_rows_that_time_does_not_reach_have_no_figures():
    found = compare(declare(STOCK), average=True, scenarios={"penalty": [1, 2]}, max_seconds=1e-9)
    assert (found.status, figures(found.rows, "start_value")) == ("budget_reached", [None] * 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenarios": {"penalti": [1]}}, "scenarios/penalti: There is no such constant. Did you mean 'penalty'"),
        ({"policies": {"p": {"policy_rule": BASE_STOCK}}}, "policies/p/policy_rule/order: .*'level'"),
        ({"policies": {"p": {"policy_rule": {"ordr": 1}}}}, "policies/p/policy_rule/ordr: .*Did you mean 'order'"),
        ({"policies": {"p": {"policy_rule": {"order": 1}, "tune": {"s": [1]}}}}, "tune/s: 's' is not in the rule"),
        ({"policies": {"p": {"policy_rule": {"order": "stock"}, "tune": {"stock": [1]}}}}, "has a meaning"),
        ({"policies": {"p": {"policy": "uniform", "tune": {"s": [1]}}}}, "there is none"),
        ({"policies": {"optimal": {"policy": "uniform"}}}, "cannot name a policy"),
        ({"scenarios": {"mean": range(101), "penalty": range(100)}}, f"limit of {LIMITS.compared_runs:,} runs"),
        ({"horizon": 3}, "neither a discount nor a horizon"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        compare(declare(STOCK), average=True, **options)


def test_a_value_that_a_template_cannot_take_is_refused_at_its_place():
    with pytest.raises(InvalidInput, match="scenarios/holding_cost/1: "):
        compare(builtin("inventory"), average=True, scenarios={"holding_cost": [1, -1]})
    with pytest.raises(InvalidInput, match="no constants to vary"):
        compare(builtin("forest"), average=True, scenarios={"states": [3]})
