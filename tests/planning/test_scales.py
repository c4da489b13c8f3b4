"""Answers whose parts differ in size by many orders of magnitude, against closed forms."""

from math import log

import pytest

import markova
from tests.planning.test_time import table

HOURLY = 1 - 1e-7
FAST_QUEUE = {"arrival_rate": 48, "service_rates": [60, 120], "service_costs": [0, 3], "capacity": 200}


def test_a_slow_way_to_one_of_several_gains_costs_no_digits():
    rows = [("wait", 0, "high", 1e-3, 0), ("wait", 0, "low", 2e-3, 0), ("low", 0, "low", 1e4, 4)]
    rows += [("high", 0, "high", 1e4, 1000), ("quick", 0, "wait", 1e4, 0), ("quick", 0, "low", 2e4, 0)]
    solution = markova.solve(table("state action next_state rate reward_rate", *rows), average=True)
    assert solution.status == "converged"
    assert solution.values == pytest.approx([336, 4, 1000, 344 / 3], abs=solution.error_bound, rel=0)


def test_a_share_keeps_its_digits_beside_costs_of_millions():
    solution = markova.solve(markova.builtin("queue", **FAST_QUEUE), discount=HOURLY)
    assert solution.tolerance > 0.01
    assert solution.measures["turned_away"].value == 0
    assert all(each.error_bound <= 1e-6 for each in solution.measures.values())


def test_a_limit_is_priced_at_a_discount_near_1():
    # One customer at a time, who is present for a share 48 / (48 + rate) of the time
    queue = markova.builtin("queue", **FAST_QUEUE | {"capacity": 1, "rejection_cost": 0, "may_reject": False})
    solution = markova.solve(queue, discount=HOURLY, constraints=[{"measure": "length", "at_most": 0.4}])
    fast = (48 * 0.6 - 60 * 0.4) / 60
    assert solution.status == "converged"
    assert solution.start_value * -log(HOURLY) == pytest.approx(0.4 + 3 * fast, abs=1e-7)


@pytest.mark.parametrize("criterion", [{"average": True}, {"discount": 0.9}])
def test_a_measure_that_is_never_paid_in_the_end_is_0(criterion):
    rows = [(0, 0, 1, 0.3, 1, 0), (0, 0, 0, 0.7, 2, 0), (1, 0, 0, 1, 3, 0), (2, 0, 0, 0.1, 0, 7), (2, 0, 2, 0.9, 0, 3)]
    start = 2 if "average" in criterion else 0
    model = table("state action next_state probability reward paid", *rows, measures=["paid"], start=start)
    assert markova.solve(model, **criterion).measures["paid"].value == 0


def test_a_default_bound_is_widened_until_the_measures_settle():
    parameters = {"arrival_rate": 3, "holding_cost": 1e-7, "rejection_cost": 1e-6}
    default, wide = (
        markova.solve(markova.builtin("queue", **parameters, capacity=room), discount=0.8) for room in (None, 1000)
    )
    assert default.measures["length"].value == pytest.approx(wide.measures["length"].value, abs=2e-6)


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"horizon": 6}])
def test_a_limit_on_a_declared_templates_fill_rate_is_on_its_mean(criterion):
    shop = {"unmet_demand": "lost", "lead_time": 2, "demand": [0, 1, 2], "capacity": 6, "initial_stock": 4}
    limits = [{"measure": "fill_rate", "at_least": 0.99}]
    solution = markova.solve(markova.builtin("inventory", **shop, shortage_cost=1), constraints=limits, **criterion)
    assert solution.measures["fill_rate"].value == pytest.approx(0.99)
    assert solution.constraints[0].value == pytest.approx(0.99)


def test_a_share_must_meet_its_limit_beside_costs_of_billions():
    rows = [(0, "cheap", 0, 1e9, 0.5), (0, "dear", 0, 2e9, 0.9)]
    model = table("state action next_state cost served", *rows, measures=["served"])
    limits = [{"measure": "served", "at_least": 0.8}]
    best, cheap = markova.compare(
        model, average=True, constraints=limits, policies={"a": {"policy": {0: "cheap"}}}
    ).rows
    assert (best.meets_constraints, cheap.meets_constraints) == (True, False)
    assert best.start_value == pytest.approx(1.75e9)
    with pytest.raises(markova.Infeasible):
        markova.solve(model, average=True, constraints=[{"measure": "served", "at_least": 0.901}])
