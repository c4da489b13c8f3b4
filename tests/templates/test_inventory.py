"""The inventory template against published optima, and against the problem written out row by row."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import stats

from markova import InvalidInput, InvalidModel, builtin, evaluate, from_table, learn, simulate, solve

OBSERVED = [0, 1, 1, 2, 5]
COSTS = {"fixed_cost": 6, "unit_cost": 1.5, "holding_cost": 0.7, "shortage_cost": 4}


def by_state(solution, field="values"):
    return dict(zip(solution.states.tolist(), getattr(solution, field).tolist(), strict=True))


def cost(order, left):
    return 6 * (order > 0) + 1.5 * order + 0.7 * max(left, 0) + 4 * max(-left, 0)


def table(rows, start):
    names = ("state", "action", "next_state", "cost")
    return from_table([dict(zip(names, row, strict=True), probability=1) for row in rows], normalize=True, start=start)


# Zheng and Federgruen (1991), Operations Research 39(4), as tabulated in the tests of Snyder's stockpyl
@pytest.mark.parametrize(
    ("mean", "s", "up_to", "average"),
    [(10, 6, 40, 35.022), (21, 15, 65, 50.406), (23, 17, 52, 52.757), (61, 52, 131, 77.929), (63, 54, 73, 78.287)],
)
def test_the_published_s_S_optima(mean, s, up_to, average):
    solution = solve(builtin("inventory", demand={"mean": mean}, fixed_cost=64), average=True)
    assert (solution.rule["kind"], solution.rule["s"], solution.rule["S"]) == ("s_S", s, up_to)
    assert solution.start_value == pytest.approx(average, abs=5e-4)
    assert solution.warnings is None


@pytest.mark.parametrize(
    ("demand", "lead_time", "covered"),
    [
        ({"mean": 400}, 0, stats.poisson(400)),
        ({"mean": 6}, 9, stats.poisson(60)),
        ({"distribution": "negative_binomial", "mean": 4, "std": 4}, 2, stats.nbinom(4, 0.25)),
        ({"distribution": "uniform", "low": 3, "high": 14}, 0, stats.randint(3, 15)),
        ({"distribution": "table", "probabilities": [0.7, 0.3]}, 19, stats.binom(20, 0.3)),
    ],
)
def test_without_a_fixed_cost_it_is_the_newsvendor(demand, lead_time, covered):
    solution = solve(builtin("inventory", demand=demand, lead_time=lead_time), average=True)
    level, units = covered.ppf(0.9), np.arange(2000)
    assert (solution.rule["s"], solution.rule["S"]) == (level - 1, level)
    expected = covered.pmf(units) @ np.maximum(level - units, 9 * (units - level))
    assert solution.start_value == pytest.approx(expected, abs=2e-6)


def test_normal_demand_is_rounded():
    demand = {"distribution": "normal", "mean": 50, "std": 8}
    assert solve(builtin("inventory", demand=demand), average=True).rule["S"] == round(stats.norm(50, 8).ppf(0.9))


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"horizon": 4}])
@pytest.mark.parametrize(("lead_time", "capacity"), [(0, 12), (1, 12), (1, 3)])
def test_lost_sales_match_the_rows(criterion, lead_time, capacity):
    rows = [
        (stock, order, max(left, 0) + lead_time * order, cost(order, left))
        for stock in range(capacity + 1)
        for order in range(capacity + 1 - stock)
        for left in (stock + (1 - lead_time) * order - demand for demand in OBSERVED)
    ]
    model = builtin("inventory", demand=OBSERVED, unmet_demand="lost", lead_time=lead_time, capacity=capacity, **COSTS)
    written = table(rows, 0)
    assert by_state(solve(model, **criterion)) == pytest.approx(by_state(solve(written, **criterion)), abs=3e-6)
    ours, theirs = (simulate(one, "uniform", episodes=40_000, max_episode_steps=4, seed=0) for one in (model, written))
    assert ours.mean_return == pytest.approx(theirs.mean_return, abs=6 * theirs.std_error)
    assert ours.std_return == pytest.approx(theirs.std_return, rel=0.03)


def test_a_discounted_lead_time_matches_a_model_that_tracks_the_order_in_transit():
    # A state is the net stock and what is due, which is paid for now. Deep backorders must be cleared.
    rows = [
        (f"{net} {due}", order, f"{net + due - demand} {order}", cost(due, net + due - demand))
        for net, due in itertools.product(range(-20, 15), range(30))
        if -15 <= net + due <= 14
        for order in range(max(-10 - net - due, 0), 15 - net - due)
        for demand in OBSERVED
    ]
    tracked = solve(table(rows, "3 0"), discount=0.8)
    ours = solve(builtin("inventory", demand=OBSERVED, lead_time=1, initial_stock=3, **COSTS), discount=0.8)
    first_period = np.mean([cost(0, 3 - demand) for demand in OBSERVED])
    assert first_period + 0.8 * ours.start_value == pytest.approx(tracked.start_value, abs=3e-6)
    assert [by_state(ours, "policy")[x] for x in range(-5, 8)] == [
        by_state(tracked, "policy")[f"{x} 0"] for x in range(-5, 8)
    ]


@pytest.mark.parametrize("seed", range(24))
def test_the_default_bounds_change_nothing(seed):
    random = np.random.default_rng(seed)
    lost = seed % 4 == 0
    figures = {
        "demand": random.integers(0, 7, 3).tolist(),
        "fixed_cost": random.choice([0, 3, 40]),
        "unit_cost": random.choice([0, 1, 5]),
        "holding_cost": random.choice([0.1, 2]),
        "shortage_cost": random.choice([2, 30]),
        "lead_time": random.integers(2 if lost else 4),
        "unmet_demand": "lost" if lost else "backordered",
    }
    wide = builtin("inventory", **figures, capacity=200, max_backorders=None if lost else 150)
    for criterion in ({"discount": 0.9}, {"discount": 0.999}, {"horizon": 9}):
        ours, theirs = solve(builtin("inventory", **figures), **criterion), solve(wide, **criterion)
        assert ours.start_value == pytest.approx(theirs.start_value, abs=ours.tolerance + theirs.tolerance)
        assert ours.warnings is None
        listed = builtin("inventory", **figures).states[::5]
        found, expected = by_state(ours), by_state(theirs)
        assert [found[state] for state in listed] == pytest.approx([expected[state] for state in listed], abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_a_simulated_lead_time_has_the_real_spread(seed):
    random = np.random.default_rng(seed)
    lead_time, demands, periods = 1 + seed % 3, [0, *random.integers(1, 9, 1).tolist()], 5
    model = builtin("inventory", demand=demands, lead_time=lead_time, **COSTS)
    policy = by_state(solve(model, average=True), "policy")

    def total(path):
        """Follows the stock on hand and the orders in transit, and pays from the first delivery on."""
        net, due, costs = 0, [0] * lead_time, []
        for demand in path:
            due.append(policy[net + sum(due)])
            net += (arriving := due.pop(0)) - demand
            costs.append(cost(arriving, net))
        return sum(costs[lead_time:])

    totals = [total(path) for path in itertools.product(demands, repeat=periods + lead_time)]
    played = simulate(model, policy, episodes=100_000, max_episode_steps=periods, quantiles=[0, 1], seed=seed)
    assert played.mean_return == pytest.approx(np.mean(totals), abs=5 * played.std_error)
    assert played.std_return == pytest.approx(np.std(totals), rel=0.02)
    assert played.quantiles.value == pytest.approx([min(totals), max(totals)])


def test_each_stage_has_its_rule():
    # Demand is 5 a period, and one order for all that is left beats two.
    model = builtin("inventory", demand=[5], fixed_cost=30)
    solution = solve(model, horizon=3)
    assert [rule["S"] for rule in solution.rule_by_stage] == [15, 10, 5]
    assert solution.start_value == pytest.approx(30 + 10 + 5)


def test_a_policy_of_another_shape_has_no_rule():
    model = builtin("inventory", demand={"mean": 5}, unmet_demand="lost", lead_time=1)
    solution = solve(model, discount=0.95)
    assert len({state + order for state, order in by_state(solution, "policy").items() if order}) > 1
    assert solution.rule is None


def test_a_full_size_inventory_is_solved_evaluated_and_simulated():
    model = builtin("inventory", demand={"mean": 300}, fixed_cost=2000, lead_time=1, capacity=2000, max_backorders=0)
    solution = solve(model, discount=0.9)
    policy = by_state(solution, "policy")
    assert evaluate(model, policy, discount=0.9).start_value == pytest.approx(solution.start_value)
    played = simulate(model, policy, discount=0.9, max_episode_steps=200, seed=0)
    assert played.mean_return == pytest.approx(solution.start_value, abs=4 * played.std_error)
    with pytest.raises(InvalidModel, match="outcomes"):
        learn(builtin("inventory", demand={"mean": 300}, capacity=2000), method="q_learning", discount=0.9, steps=1)
    with pytest.raises(InvalidInput, match="too many actions"):
        evaluate(model, "uniform", discount=0.9)


def test_an_inventory_can_be_sent_to_another_process():
    model = builtin("inventory", demand=[5], fixed_cost=30)
    assert solve(pickle.loads(pickle.dumps(model)), horizon=3).start_value == pytest.approx(45)


@pytest.mark.parametrize(
    ("figures", "mention"),
    [
        ({"demand": 5}, "list of observed demands"),
        ({"demand": [3, -1]}, "parameters/demand/1"),
        ({"demand": [2.5]}, "parameters/demand/0"),
        ({"demand": {"mean": 5, "std": 2}}, "takes mean"),
        ({"demand": {"distribution": "negative_binomial", "mean": 5, "std": 2}}, "Use poisson"),
        ({"demand": {"distribution": "negative_binomial", "mean": 1e-3, "std": 1e3}}, "larger units"),
        ({"demand": {"mean": 50_000}}, "too large"),
        ({"demand": {"mean": 5000}, "lead_time": 1000}, "larger units"),
        ({"fixed_cost": 1e15, "holding_cost": 1e-300, "shortage_cost": 1e-300}, "too large"),
        ({"holding_cost": 0}, "Give a capacity"),
    ],
)
def test_bad_figures_are_refused(figures, mention):
    with pytest.raises(InvalidModel, match=mention):
        builtin("inventory", **figures)


@pytest.mark.parametrize("demand", [[0], [2], [2, 4], [0, 1, 5]])
def test_averages_match_the_rows_where_some_levels_are_never_reached_again(demand):
    rows = [
        (stock, order, max(stock + order - units, 0), cost(order, stock + order - units))
        for stock in range(10)
        for order in range(10 - stock)
        for units in demand
    ]
    ours = solve(builtin("inventory", demand=demand, unmet_demand="lost", capacity=9, **COSTS), average=True)
    theirs = solve(table(rows, 0), average=True)
    assert ours.values == pytest.approx(theirs.values, abs=3e-6)
    assert ours.bias == pytest.approx(theirs.bias, abs=1e-4)
