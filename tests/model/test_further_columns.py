"""Measures, formulas, durations, rates, counts and intervals, as a table or arrays give them."""

import numpy as np
import pytest
from scipy import sparse

import markova


def rows(names, *cells):
    return [dict(zip(names.split(), row, strict=True)) for row in cells]


def two_rows(**columns):
    return {"state": ["s", "s"], "action": ["a", "a"], "next_state": ["s", "s"]} | columns


def test_further_columns_follow_their_rows_past_all_that_is_dropped():
    table = rows(
        "state action next_state count cost spend duration",
        ("b", "go", "a", 1, 1, 8, 4),
        ("a", "barred", "a", 1, np.inf, 90, 9),
        ("a", "go", "end", 0, 5, 70, 0),
        ("end", "rest", "end", 1, 0, 50, 9),
        ("a", "go", "b", 1, 2, 4, 1),
        ("a", "go", "b", 3, 2, 0, 3),
    )
    model = markova.from_table(table, measures=["spend"], terminal_states=["end"], start="a")
    found = markova.solve(model, average=True)
    assert (found.start_value, found.measures["spend"].value) == pytest.approx((3 / 6.5, 9 / 6.5))


def test_a_formula_applies_to_each_row_and_not_to_the_means():
    table = two_rows(probability=[0.5, 0.5], late=[0, 4], grade=[0, 1], cost=[1, 3])
    constants = {"fee": [10, 20], "free": 1}
    formula = "-cost - fee[grade] * max(late - free, 0)"
    model = markova.from_table(table, measures=["late", "grade", "cost"], constants=constants, reward=formula)
    assert markova.solve(markova.with_constants(model, {"free": 3}), horizon=1).values == pytest.approx([-12])
    assert markova.solve(model, horizon=1).values == pytest.approx([-32])


def test_a_cost_can_be_a_measure_beside_the_reward_or_the_objective_too():
    for columns, value in (({"reward": [3, 3]}, 3), ({}, 2)):
        model = markova.from_table(two_rows(count=[1, 1], cost=[1, 3], **columns), measures=["cost"])
        found = markova.solve(model, horizon=1)
        assert (found.values[0], found.measures["cost"].value) == pytest.approx((value, 2))


RATES = rows(
    "state action next_state rate staff parts",
    ("up", "run", "down", "1/2", 1, 6),
    ("up", "run", "up", 0, 1, 99),
    ("down", "mend", "up", 2, 3, 1),
    ("down", "leave", "up", 0, 9, 0),
)


@pytest.mark.parametrize(("wage", "action", "gain"), [(10, "mend", 14 + 0.4 * (2 + 12)), (0, "leave", 0)])
def test_rates_with_formulas_for_both_kinds_of_cost(wage, action, gain):
    formulas = {"cost_rate": "wage * staff", "event_cost": "12 / parts"}
    model = markova.from_table(RATES, measures=["parts"], measure_rates=["staff"], constants={"wage": 1}, **formulas)
    found = markova.solve(markova.with_constants(model, {"wage": wage}), average=True)
    assert (found.policy[1], found.values[0]) == (action, pytest.approx(gain))


def test_an_infinite_cost_rate_marks_an_action_as_unavailable():
    table = rows("state action next_state rate cost_rate", ("s", "a", "s", 0, "Infinity"), ("s", "b", "s", 0, 2))
    assert markova.from_table(table).actions_of(0).tolist() == ["b"]


def test_a_matrix_and_states_of_several_columns_have_them_too():
    matrix = {"state": ["a", "b"], "action": [0, 0], "a": [0.5, 1], "b": [0.5, 0], "spend": [3, 6], "duration": [1, 4]}
    several = {"state": {"x": [0, 0, 1]}, "action": [0, 0, 0], "next_state": {"x": [0, 1, 0]}, "count": [2, 2, 1]}
    for table in (matrix, several | {"spend": [3, 3, 6], "duration": [1, 1, 4]}):
        model = markova.from_table(table, measures=["spend"], cost="2 * spend")
        assert markova.solve(model, average=True).values == pytest.approx([4, 4])


def test_arrays_take_measures_and_durations():
    chances = np.array([[[1, 0], [0.5, 0.5]], [[1, 0], [1, 0]]])
    further = {
        "rewards": [[0, 5], [1, -np.inf]],
        "measures": {"spend": [[9, 3], [6, 9]]},
        "durations": [[1, 1], [4, 1]],
    }
    by_outcome = {"measures": {"spend": [[[9, 9], [2, 4]], [[6, 9], [9, 9]]]}}
    for model in (
        markova.from_arrays(chances, axes="state,action,next_state", **further),
        markova.from_arrays(chances, axes="state,action,next_state", **further | by_outcome),
        markova.from_sparse([sparse.csr_array(chances[:, action]) for action in (0, 1)], **further),
    ):
        found = markova.solve(model, average=True)
        assert (found.values[0], found.measures["spend"].value) == pytest.approx((11 / 6, 2))
    with pytest.raises(markova.InvalidModel, match=r"durations: For action 0 in state 1, the duration is 0"):
        markova.from_arrays(chances, axes="state,action,next_state", **further | {"durations": [[1, 1], [0, 1]]})


HALVES = {"probability": [0.5, 0.5], "cost": [1, 1]}
EVENTS = {"rate": [1, 2], "cost_rate": [1, 1]}
SPEND = {"count": [1, 1], "x": [1, 0]}
ROW = ("transitions", 1)


@pytest.mark.parametrize(
    ("columns", "options", "path", "mention"),
    [
        ({"rate": [1, 2], "cost": [1, 1]}, {}, ("transitions",), "'cost_rate' if it is paid for each unit of time"),
        ({"rate": [1, 2], "x": [1, 1]}, {"measures": ["x"], "reward": "x"}, ("transitions",), "or 'event_reward'"),
        (EVENTS | {"cost_rate": [1, 2]}, {}, (*ROW, "cost_rate"), "the same on all"),
        (EVENTS | {"x": [1, 2]}, {"measure_rates": ["x"]}, (*ROW, "x"), "the same on all"),
        (EVENTS | {"rate": [1, -2]}, {}, (*ROW, "rate"), "0 or more"),
        (EVENTS | {"rate": [1e308, 1e308]}, {}, ("transitions", 0), "rates of action 'a' in state 's' sum to inf"),
        (EVENTS | {"event_reward": [1, 1]}, {}, ("transitions",), "mix rewards and costs"),
        (EVENTS | {"duration": [1, 1]}, {}, ("transitions",), "Leave out the column 'duration'"),
        (EVENTS | {"x": [1, 1]}, {"measure_rates": ["x"], "event_cost": "x"}, ("event_cost",), "each unit of time"),
        ({"rate": [1, 2]}, {}, ("transitions",), "need the column 'cost_rate'"),
        (HALVES | {"event_cost": [1, 1]}, {}, ("transitions",), "only to a table with the column 'rate'"),
        (HALVES | {"x": [1, 1]}, {"measure_rates": ["x"]}, ("measure_rates",), "in measures"),
        (HALVES | {"count": [1, 1]}, {}, ("transitions",), "Keep one"),
        ({"count": [0, 0], "cost": [1, 1]}, {}, ("transitions", 0), "counts of action 'a' in state 's' sum to 0"),
        (HALVES | {"duration": [1, 0]}, {}, (*ROW, "duration"), "above 0"),
        (HALVES | {"duration": [1, None]}, {}, (*ROW, "duration"), "missing"),
        (HALVES | {"probability_low": [0, 0]}, {}, ("transitions",), "'probability_high'"),
        (HALVES | {"probability_low": [0, 0.6], "probability_high": [1, None]}, {}, (*ROW, "probability_low"), "0.6"),
        (HALVES | {"probability_low": [0, 0], "probability_high": [1, 60]}, {}, (*ROW, "probability_high"), "to 1"),
        (HALVES | {"x": [1, np.inf]}, {"measures": ["x"]}, (*ROW, "x"), "finite"),
        (HALVES | {"x": [1, 1]}, {}, ("transitions",), "list it in measures"),
        (HALVES, {"measures": ["x"]}, ("measures", 0), "no column 'x'"),
        (HALVES, {"measures": ["probability"]}, ("measures", 0), "meaning of its own"),
        (HALVES, {"measures": "spend"}, ("measures",), "a list"),
        (HALVES, {"cost": "1"}, ("cost",), "the column or the formula"),
        (HALVES, {"constants": {"k": 1}}, ("constants",), "Nothing uses these"),
        (SPEND, {"measures": ["x", "x"], "cost": "x"}, ("measures", 0), "twice"),
        (
            SPEND,
            {"measures": ["x"], "cost": "1 / x"},
            ("cost",),
            "divides by zero. This happens on a row of action 'a'",
        ),
        (SPEND, {"measures": ["x"], "cost": "prize", "constants": {"price": 1}}, ("cost",), "Did you mean 'price'"),
        (SPEND, {"measures": ["x"], "cost": "x", "constants": {"x": 1}}, ("constants", "x"), "in measures already"),
        (SPEND, {"measures": ["x"], "cost": "poisson(x)"}, ("cost",), "random"),
    ],
)
def test_a_fault_has_its_place(columns, options, path, mention):
    with pytest.raises(markova.InvalidModel) as refusal:
        markova.from_table(two_rows(**columns), **options)
    (fault,) = refusal.value.faults
    assert (fault.path, mention in fault.detail) == (path, True), fault
