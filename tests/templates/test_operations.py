"""Maintenance, queueing and pricing against closed forms and enumeration."""

import itertools
import math
from functools import cache

import numpy as np
import pytest

from markova import InvalidModel, builtin, simulate, solve


def test_age_replacement_matches_the_best_renewal_cycle():
    operating, failure = 3.0 * np.arange(12), np.linspace(0.01, 0.6, 12)
    reaches = np.append(1, np.cumprod(1 - failure))[:-1]
    # A cycle ends in one replacement, at a breakdown or at age t.
    averages = {t: (100 + reaches[:t] @ (operating + 150 * failure)[:t]) / reaches[:t].sum() for t in range(1, 12)}
    figures = {"operating_costs": operating.tolist(), "failure_probabilities": failure.tolist(), "failure_cost": 150}
    solution = solve(builtin("maintenance", wear=[0, 1], replacement_cost=100, **figures), average=True)
    assert solution.rule["replace_from"] == min(averages, key=averages.get)
    assert solution.start_value == pytest.approx(min(averages.values()), abs=2e-6)


def test_repairs_match_the_best_of_all_policies():
    operating, states = np.array([0, 4, 12, 40, 90]), np.arange(5)
    moves = 0.5 * np.eye(5) + 0.3 * np.eye(5)[(states + 1).clip(max=4)] + 0.2 * np.eye(5)[(states + 2).clip(max=4)]

    def values(policy):
        runs_in = np.choose(policy, [states, (states - 2).clip(0), 0])
        return np.linalg.solve(np.eye(5) - 0.9 * moves[runs_in], np.choose(policy, [0, 35, 60]) + operating[runs_in])

    best = min(itertools.product(range(3), repeat=5), key=lambda policy: values(policy).sum())
    figures = {"wear": [0.5, 0.3, 0.2], "repair_cost": 35, "repair_gain": 2, "replacement_cost": 60}
    solution = solve(builtin("maintenance", operating_costs=operating.tolist(), **figures), discount=0.9)
    assert solution.values == pytest.approx(values(best), abs=2e-6)
    assert (solution.rule["repair_from"], solution.rule["replace_from"]) == (best.index(1), best.index(2))


def cost_per_time(arrival_rate, rates, running_costs, rejection_cost):
    """Of a birth-and-death process that rejects once len(rates) customers are present, each at a cost of 1."""
    shares = np.append(1, np.cumprod(arrival_rate / np.array(rates, float)))
    shares /= shares.sum()
    return shares @ np.add(range(len(shares)), [0, *running_costs]) + arrival_rate * rejection_cost * shares[-1]


@pytest.mark.parametrize(("arrival_rate", "servers"), [(0.8, 1), (1.7, 1), (2.5, 3)])
def test_admission_matches_the_best_limit(arrival_rate, servers):
    costs = {n: cost_per_time(arrival_rate, np.arange(1, n + 1).clip(max=servers), [0] * n, 20) for n in range(90)}
    solution = solve(builtin("queue", arrival_rate=arrival_rate, servers=servers, rejection_cost=20), average=True)
    assert solution.rule["admit_below"] == min(costs, key=costs.get)
    assert solution.start_value == pytest.approx(min(costs.values()), abs=1e-5)
    assert solution.warnings is None


def test_a_queue_reports_the_share_turned_away_and_its_length():
    model, shares = (
        builtin("queue", arrival_rate=3, service_rates=[2], capacity=4, may_reject=False),
        1.5 ** np.arange(5),
    )
    expected = {"turned_away": shares[-1] / shares.sum(), "length": np.average(range(5), weights=shares)}
    solved, played = solve(model, average=True), simulate(model, "uniform", max_episode_time=2000, episodes=50, seed=0)
    assert {name: each.value for name, each in solved.measures.items()} == pytest.approx(expected, abs=1e-6)
    assert {name: each.value for name, each in played.measures.items()} == pytest.approx(expected, rel=0.02)
    # Under a discount they are means over discounted time, so they still add up to the cost.
    solved, played = solve(model, discount=np.exp(-0.1)), simulate(model, "uniform", discount=np.exp(-0.1), seed=0)
    turned_away, length = (each.value for each in solved.measures.values())
    assert solved.start_value == pytest.approx((length + 10 * 3 * turned_away) / 0.1)
    assert played.measures["length"].value == pytest.approx(length, abs=4 * played.measures["length"].std_error)


@pytest.mark.parametrize("may_reject", [True, False])
def test_service_rates_match_the_best_of_all_policies(may_reject):
    speeds = {1: 0, 2.5: 4, 4: 10}
    costs = {
        rates: cost_per_time(2, rates, [speeds[rate] for rate in rates], 4)
        for limit in (range(7) if may_reject else [6])
        for rates in itertools.product(speeds, repeat=limit)
    }
    best = min(costs, key=costs.get)
    figures = {"service_rates": list(speeds), "service_costs": list(speeds.values()), "may_reject": may_reject}
    solution = solve(builtin("queue", arrival_rate=2, rejection_cost=4, capacity=6, **figures), average=True)
    assert solution.start_value == pytest.approx(costs[best], abs=1e-5)
    assert solution.policy[1 : len(best)].tolist() == [f"admit at {rate}" for rate in best[:-1]]
    assert solution.rule["admit_below"] == len(best)


def test_pricing_matches_the_recursion_and_its_simulation():
    offers = {9.99: [1, 2, 9], 15: [0, 0, 1, 3]}

    @cache
    def value(left, periods):
        def earned(price, sold):
            return (price - 2) * sold - 0.25 * (left - sold) + value(left - sold, periods - 1)

        return periods and max(np.mean([earned(p, min(d, left)) for d in demands]) for p, demands in offers.items())

    model = builtin("pricing", stock=7, prices=[*offers], demands=[*offers.values()], unit_cost=2, holding_cost=0.25)
    solution = solve(model, horizon=4)
    assert solution.values == pytest.approx([value(left, 4) for left in range(8)])
    # With one period left, one unit earns 7.99 at the low price, and 6.375 at the high one.
    assert solution.rule_by_stage[-1]["prices"] == [{"from": 1, "price": 9.99}]
    stages = [dict(enumerate(policy)) for policy in solution.policy_by_stage]
    played = simulate(model, policy_by_stage=stages, episodes=20_000, seed=0)
    assert played.mean_return == pytest.approx(value(7, 4), abs=4 * played.std_error)


def test_pricing_nears_the_closed_form_for_exponential_demand():
    # In continuous time, with buyers at the rate a·exp(−price), n units are worth log Σ (a·t/e)^i / i! over i ≤ n.
    prices = np.arange(1, 4, 0.05).tolist()
    demands = [{"mean": 20 * math.exp(-price) / 500} for price in prices]
    solution = solve(builtin("pricing", stock=5, prices=prices, demands=demands), horizon=500)
    expected = math.log(sum((20 / math.e) ** i / math.factorial(i) for i in range(6)))
    assert solution.start_value == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(
    ("name", "figures", "mention"),
    [
        ("maintenance", {"wear": [0.5, 0.4]}, "sum to 0.9"),
        ("maintenance", {"failure_probabilities": [0.1]}, "Give 5"),
        ("queue", {"service_rates": [1, 2]}, "Give 2 service_costs"),
        ("queue", {"may_reject": False}, "Give a capacity"),
        ("queue", {"holding_cost": 1e-300}, "Give a capacity"),
        ("pricing", {"prices": [1, 2, 3]}, "together"),
        ("pricing", {"stock": 100_000, "prices": [1], "demands": [{"mean": 5000}]}, "too large"),
    ],
)
def test_bad_figures_are_refused(name, figures, mention):
    with pytest.raises(InvalidModel, match=mention):
        builtin(name, **figures)
