"""The templates' measures against closed forms, and the same measures in simulation."""

import numpy as np
import pytest
from scipy import stats

from markova import InvalidInput, InvalidModel, builtin, declare, evaluate, from_table, simulate, solve

COSTS = {"fixed_cost": 6, "unit_cost": 1.5, "holding_cost": 0.7, "shortage_cost": 4}


def values(result):
    return {name: measure.value for name, measure in result.measures.items()}


def assert_agree(played, planned):
    assert list(played.measures) == list(planned.measures)
    for name, found in played.measures.items():
        assert found.value == pytest.approx(planned.measures[name].value, abs=4.5 * found.std_error + 1e-9), name


@pytest.mark.parametrize("lead_time", [0, 2])
@pytest.mark.parametrize("criterion", [{"average": True}, {"discount": 0.9}, {"horizon": 7}])
def test_a_base_stock_rule_has_one_fill_rate_under_every_criterion(lead_time, criterion):
    """The position is 17 in every period, so the period's new backorders are (D[L + 1] − 17)⁺ − (D[L] − 17)⁺."""
    model = builtin("inventory", demand={"mean": 5}, lead_time=lead_time, capacity=30)
    found = values(evaluate(model, policy_rule={"action": "max(17 - state, 0)"}, **criterion))
    units, periods = np.arange(100), {"average": 1, "discount": 10, "horizon": 7}[next(iter(criterion))]
    short, owed = (stats.poisson.pmf(units, 5 * n) @ (units - 17).clip(0) for n in (lead_time + 1, lead_time))
    assert found["fill_rate"] == pytest.approx(1 - (short - owed) / 5, abs=1e-7)
    assert found["backordered"] == pytest.approx(periods * short, abs=1e-6)
    assert found["held"] == pytest.approx(periods * (17 - 5 * (lead_time + 1) + short), abs=1e-6)
    assert found["stockouts"] == pytest.approx(periods * stats.poisson.sf(17, 5 * (lead_time + 1)), abs=1e-6)


@pytest.mark.parametrize("unmet", ["backordered", "lost"])
@pytest.mark.parametrize("lead_time", [0, 1, 2])
def test_an_inventorys_measures_add_up_to_its_cost_and_agree_with_simulation(unmet, lead_time):
    model = builtin("inventory", demand=[0, 1, 1, 2, 5], unmet_demand=unmet, lead_time=lead_time, capacity=14, **COSTS)
    for criterion in ({"average": True}, {"discount": 0.9}, {"horizon": 5}):
        found = values(solution := solve(model, **criterion))
        parts = 6 * found["orders"] + 1.5 * found["ordered"] + 0.7 * found["held"] + 4 * found[unmet]
        assert (solution.status, parts) == ("converged", pytest.approx(solution.start_value, abs=2e-5))
    if unmet == "lost":
        assert found["fill_rate"] == pytest.approx(1 - found["lost"] / (5 * 1.8))
    options = {"horizon": 6, "discount": 0.9}
    assert_agree(simulate(model, "uniform", episodes=4000, seed=1, **options), evaluate(model, "uniform", **options))


def test_a_total_has_no_fill_rate():
    assert "fill_rate" not in solve(builtin("inventory", demand=[1]), discount=1).measures


def test_breakdowns_under_an_age_limit():
    """A cycle lasts one period, or two if the first has no breakdown."""
    figures = {"operating_costs": [0, 0, 0], "wear": [0, 1], "failure_probabilities": [0.2, 0.5, 1]}
    model, policy = builtin("maintenance", **figures), {0: "run", 1: "run", 2: "replace"}
    expected = {"breakdowns": 0.6 / 1.8, "repairs": 0, "replacements": 0.4 / 1.8}
    assert values(evaluate(model, policy, average=True)) == pytest.approx(expected)
    assert_agree(simulate(model, policy, horizon=9, seed=2), evaluate(model, policy, horizon=9))


def test_units_sold_at_one_price():
    solution = solve(builtin("pricing", stock=12, prices=[3], demands=[{"mean": 2}], unit_cost=1), horizon=5)
    sold = stats.poisson.sf(np.arange(12), 10).sum()
    assert values(solution) == pytest.approx({"sold": sold, "revenue": 3 * sold})


def test_a_simulated_measure_has_the_spread_of_its_outcomes():
    rows = {"state": [0, 0], "action": [0, 0], "next_state": [0, 0], "probability": [0.5, 0.5], "reward": [0, 0]}
    table = from_table(rows | {"heads": [0, 1]}, measures=["heads"])
    coin = {"state": {"x": {"max": 0}}, "random": {"up": "bernoulli(0.5)"}, "measures": {"heads": "up"}, "reward": 0}
    for model in (table, declare(coin)):
        heads = simulate(model, "uniform", horizon=16, episodes=10_000, seed=3).measures["heads"]
        assert (heads.value, heads.std_error) == (pytest.approx(8, abs=0.08), pytest.approx(0.02, rel=0.03))
    with pytest.raises(InvalidInput, match="episodes at most"):
        simulate(declare(coin | {"measures": {f"m{at}": at for at in range(7)}}), episodes=10**7)


def test_a_fault_in_a_measure_stops_a_simulation():
    model = {"state": {"x": {"max": 1, "continuous": True}}, "random": {"up": "bernoulli(0.5)"}, "reward": 0}
    with pytest.raises(InvalidModel, match=r"measures/odds.*divides by zero.*draws 0"):
        simulate(declare(model | {"measures": {"odds": "x / up"}}), seed=1)
