"""What a report says, and in what order."""

import json
import re

import numpy as np
import pytest

import markova
from markova.declared import declare
from markova_service import reports
from tests.service.reading import (
    PRICING,
    builtin,
    learned,
    legend,
    page,
    planned,
    plot,
    plots,
    shares,
    table,
    text,
    ticks,
)
from tests.service.support import MACHINE, columns, loops

TABLE = {"transitions": columns(MACHINE)}
# With no decision, n climbs with a chance of 1/3 and else falls, so its long-run shares halve at each step up.
WALK = {
    "constants": {"top": 3},
    "state": {"n": {"max": "top"}},
    "random": {"up": "bernoulli(1 / 3)"},
    "next": {"n": "clip(n + 2 * up - 1, 0, top)"},
    "cost": "n",
    "start": {"n": 0},
}
QUEUE = {
    "state": {"n": {"max": 3}},
    "events": {"in": {"rate": "n < 3", "next": {"n": "n + 1"}}, "out": {"rate": "2 * (n > 0)", "next": {"n": "n - 1"}}},
    "cost_rate": "n",
}
REPAIRS = {"transitions": columns(MACHINE) | {"repairs": [0, 0, 0, 1]}, "measures": ["repairs"], "start": "worn"}


def test_the_decision_its_worth_the_measures_and_the_warnings_come_first_and_convergence_last():
    shown = text(page(planned(builtin("inventory", demand={"mean": 21}, fixed_cost=64, capacity=45), average=True)))
    parts = ["order up to 45", "Average cost", "per period, in the long run", "fill rate", "capacity of 45"]
    places = [shown.index(part) for part in [*parts, "Order quantity by", "Error bound", "Convergence"]]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("start", "options", "worth"),
    [
        ("good", {"discount": 0.5}, "Expected reward 18 in total, discounted by 0.5 per period From the start."),
        (None, {"discount": 0.5}, "12 in total, discounted by 0.5 per period The mean over all starting states"),
        ("worn", {"horizon": 2}, "Expected reward 9 in total over 2 periods"),
        (None, {"average": True}, "Average reward 7 per period, in the long run"),  # 12 · 2/3 − 3 · 1/3
    ],
)
def test_the_worth_has_its_unit(start, options, worth):
    assert worth in text(page(planned(TABLE | {"start": start}, **options)))


def test_a_horizon_gives_every_period_its_own_rule():
    rules = [rule["text"] for rule in markova.solve(markova.builtin("pricing"), horizon=10).rule_by_stage]
    data = planned(builtin("pricing"), horizon=10)
    assert data.decision.headline.startswith("The rule changes over the 10 periods")
    stated = []
    for when, rule in data.decision.cases:
        first, *last = map(int, re.findall(r"\d+", when))
        stated += [rule] * (max([first, *last]) - first + 1)
    assert stated == rules
    assert plots(page(data))[:3:2] == ["Price by units left and period", "Price by units left, in period 1"]


def test_a_horizon_says_when_a_tables_action_changes():
    # In the last period a repair has no time to pay for itself.
    plan = "repair in periods 1 to 2;\nrun in period 3"
    data = planned(TABLE, horizon=3)
    assert "depends on the period" in data.decision.headline
    assert data.decision.cases == [("good", "run"), ("worn", plan)]
    given = [{"good": "run", "worn": action} for action in ("repair", "repair", "run")]
    assert planned(TABLE, horizon=3, policy_by_stage=given).decision.cases[1] == ("worn", plan)


def test_a_long_plan_is_led_by_its_first_period_and_says_so():
    model = {"state": {"n": {"max": 3}}, "action": {"go": {"max": 9}}, "reward": "go == n + stage"}
    data = planned(model, horizon=5)
    assert data.decision.headline.endswith("In period 1 of 5 only:")
    assert data.decision.cases == [(f"n = {n}", f"go = {n}") for n in range(4)]


def test_the_table_has_the_states_that_take_most_time():
    # A forest that is never cut is of age a for 0.1 · 0.9^a of the time.
    data = planned(builtin("forest", states=1000), discount=0.5, policy_rule={"action": "'wait'"})
    assert [row[0] for row in table(page(data))[:3]] == ["0", "1", "2"]
    assert [shares(data)[str(age)] for age in range(9)] == pytest.approx(0.1 * 0.9 ** np.arange(9), abs=0.02)


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        (TABLE, {"discount": 0.5}, {"good": 2 / 3, "worn": 1 / 3}),
        (TABLE, {"discount": 0.5, "policy": "uniform"}, {"good": 1 / 2, "worn": 1 / 2}),
        (TABLE, {"average": True, "policy": {"good": "run", "worn": {"run": 0.75, "repair": 0.25}}}, {"good": 1 / 3}),
        (TABLE | {"start": "worn"}, {"horizon": 3}, {"good": (0 + 1 + 0.5) / 3}),
        ({"transitions": columns(MACHINE) | {"duration": [1, 1, 4, 4]}}, {"average": True}, {"good": 2 / 6}),
        ({"transitions": columns(loops(4))}, {"discount": 0.5}, dict.fromkeys("0123", 1 / 4)),
        (WALK, {"average": True}, {f"n = {n}": 8 / 15 / 2**n for n in range(4)}),
        (QUEUE, {"average": True}, {f"n = {n}": 8 / 15 / 2**n for n in range(4)}),
        (builtin("queue", arrival_rate=0.5, capacity=3, may_reject=False), {"average": True}, {"0": 8 / 15}),
        (WALK | {"duration": "2**n"}, {"average": True}, {f"n = {n}": 1 / 4 for n in range(4)}),
    ],
)
def test_the_shares_of_time_are_the_policys(model, options, expected):
    found = shares(planned(model, **options))
    assert {state: found[state] for state in expected} == pytest.approx(expected, abs=0.02)


def test_a_template_that_was_widened_is_simulated_as_it_was_solved():
    model = builtin("queue", rejection_cost=30, arrival_rate=2)
    data = planned(model, discount=0.5)
    assert data.state_count > markova.builtin("queue", **model["parameters"]).n_states
    assert max(int(row.state) for row in data.rows if row.share) > 40


@pytest.mark.parametrize(
    ("parameters", "options", "limit"),
    [
        ({}, {"discount": 0.9}, {"measure": "fill_rate", "at_least": 0.99}),
        (
            {"demand": [0, 1, 2], "unmet_demand": "lost", "lead_time": 2},
            {"average": True},
            {"measure": "held", "at_least": 6},
        ),
    ],
)
def test_a_template_that_was_widened_for_a_limit_is_simulated_as_it_was_solved(parameters, options, limit):
    data = planned(builtin("inventory", **parameters), constraints=[limit], **options)
    template = markova.builtin("inventory", **parameters)
    policy = markova.solve(template, constraints=[limit], **options).policy_probabilities
    exact = markova.evaluate(template, policy, include=["occupancy"], **options).occupancy
    assert data.state_count == len(exact) > len(markova.solve(template, **options).values)
    assert data.rows[0].share == pytest.approx(exact.max(), abs=0.02)


def test_what_a_limited_template_does_at_its_default_bound_is_no_advice():
    options = {"discount": 0.9, "constraints": [{"measure": "turned_away", "at_most": 0.01}]}
    data = planned(builtin("queue"), **options)
    assert "default capacity" in data.decision.note
    assert data.groups["Measures"][0].value == "< 0.0001%"
    assert "default" not in planned(builtin("queue", capacity=30), **options).decision.note


def test_a_range_that_was_cut_short_is_pointed_out():
    (warning,) = planned(WALK, average=True).warnings
    assert re.match("n is 3, the top of its range, [67]% of the time", warning)  # 1/15
    assert not planned(WALK | {"constants": {"top": 9}}, average=True).warnings

    greedy = {"state": {"kind": {"max": 4}}, "action": {"order": {"min": -2, "max": 5}}, "reward": "order"}
    (warning,) = planned(greedy, discount=0.5).warnings
    assert warning.startswith("order is 5, the top of its range, 100% of the time. If")
    (warning,) = planned(greedy | {"reward": "-order"}, discount=0.5).warnings
    assert warning.startswith("order is −2, the bottom of its range")
    assert not planned(greedy, discount=0.5, policy_rule={"order": "5"}).warnings


def test_a_calendar_is_no_range_that_was_cut_short_but_an_age_is():
    year = {"state": {"n": {"min": 1, "max": 12}}, "action": {"go": {"max": 1}}, "start": {"n": 1}}
    months = year | {"next": {"n": "n % 12 + 1"}, "reward": "go == n % 2"}
    assert planned(months, average=True).warnings == planned(months, horizon=12).warnings == []
    ages = year | {"allowed": "go or n < 12", "next": {"n": "1 if go else n + 1"}, "cost": "go"}
    assert planned(ages, average=True).warnings[0].startswith("n is 12, the top of its range")


def test_a_tables_numbered_states_are_a_range():
    def climbing(label):
        moves = [(label(n), "go", label(min(n + 1, 9)), 1, 0) for n in range(10)]
        return planned({"transitions": columns(moves)}, discount=0.5).warnings

    assert climbing(int)[0].startswith("The state is 9, the top of its range, 99% of the time")
    assert climbing("s{}".format) == climbing(lambda n: n * n) == []


def test_a_learners_states_that_cannot_be_listed_are_those_it_passes_through():
    model = {
        "state": {"x": {"max": 10, "continuous": True}},
        "action": {"go": {"max": 1}},
        "next": {"x": "min(x + 5, 10)"},
        "reward": "go",
        "start": {"x": 0},
    }
    data = learned(declare(model), discount=0.5, steps=2000, approximation={"kind": "tiles"}, seed=0)
    assert {row.state for row in data.rows} == {"x = 0", "x = 10"}
    assert "x is 10, the top of its range, 99% of the time" in data.warnings[-1]


def test_a_log_has_its_lift_intervals_and_coverage():
    # The log earns 1 and 3 equally often, and the policy always 3. At a discount of 1/2 they are worth 4 and 6.
    steps = {"state": ["on"] * 200, "action": ["low", "high"] * 100, "reward": [1, 3] * 100, "next_state": ["on"] * 200}
    log = markova.from_log(steps)
    gain = markova.learn(log, discount=0.5, seed=0).intervals.gain
    shown = page(learned(log, discount=0.5, seed=0))
    ends = re.search(r"Lift over the logged practice 2 in total.*?95% interval: (\S+) to (\S+)\. (.*?\.)", text(shown))
    assert [float(ends[1]), float(ends[2])] == pytest.approx([gain.lower, gain.upper], rel=1e-3)
    assert ends[3] == "The log is evidence that this policy is better."
    for part in (
        "of this policy 6 ",
        "of the logged practice 4 ",
        "Steps 200 in 1 episode",
        "Tried 2 of 2",
        "risks 3%",
    ):
        assert part in text(shown)
    ((*cells, interval, count),) = table(shown)
    assert (cells, " to " in interval, count) == (["on", "high", "100%", "6"], True, "200")
    assert "Tried 2 of 2" in text(page(learned(log, discount=0.5, seed=0, method="q_learning")))


def names(shown):
    return list(map(text, re.findall('<span class="job">(.*?)</span></span>', shown.partition("</section>")[0])))


def test_jobs_are_named_by_what_the_caller_changed():
    # The default tolerance follows the values, so it differs too.
    shown = page(*(planned(builtin("inventory", fixed_cost=cost), discount=0.999) for cost in (30, 60)))
    assert names(shown) == ["fixed cost 30", "fixed cost 60"]
    assert table(shown, "differences") == [["model.fixed_cost", "30", "60"]]


@pytest.mark.parametrize(
    ("one", "other", "differing"),
    [
        (builtin("inventory", demand=[*[5] * 30, 4, 6]), builtin("inventory", demand=[5] * 32), ["model.demand"]),
        (WALK | {"constants": {"top": 3, "k": 1}}, WALK | {"constants": {"k": 1.0, "top": 3}}, []),
        (WALK | {"constants": {"top": 3, "k": [1] * 20}}, WALK | {"constants": {"top": 3, "k": [1.0] * 20}}, []),
        (WALK | {"cost": "0 + " * 40 + "n"}, WALK | {"cost": "0 + " * 40 + "1"}, ["model.cost"]),
        (TABLE, {"transitions": columns([*MACHINE[:3], ("worn", "repair", "good", 1, -4)])}, ["model.table"]),
        (TABLE, TABLE, []),
    ],
)
def test_settings_are_compared_whole(one, other, differing):
    shown = page(planned(one, discount=0.5), planned(other, discount=0.5))
    assert [row[0] for row in table(shown, "differences")] == differing
    assert len(set(names(shown))) == 2


def choosing(*actions):
    """A table whose state s does best with the action at s."""
    return {"transitions": columns([(state, action, state, 1, 1) for state, action in enumerate(actions)])}


def test_a_comparison_marks_the_states_that_changed_and_gives_each_action_one_colour():
    shown = page(planned(choosing("b", "c", "c"), discount=0.5), planned(choosing("a", "b", "c"), discount=0.5))
    assert sorted(row[:3] for row in table(shown, "changes")) == [["0", "b", "a"], ["1", "c", "b"]]
    assert sorted(re.findall("<mark>(.*?)</mark>", shown)) == ["a", "b"]
    assert "The action differs in 2 of the 3 states." in shown
    first, second = (legend(plot(shown, "Action by state", number)) for number in (0, 1))
    assert first.items() <= second.items()
    assert len(set(second.values())) == 3
    assert ["dark mark" in plot(shown, "Action by state", number) for number in (0, 1)] == [False, True]


def test_more_actions_than_the_usual_colours_still_differ():
    shown = page(*(planned(choosing(*letters), discount=0.5) for letters in ("abcdefgh", "ijklmnop")))
    assert (
        len({colour for number in (0, 1) for colour in legend(plot(shown, "Action by state", number)).values()}) == 16
    )


def test_a_change_in_a_later_period_counts():
    early, late = ([{"good": "run", "worn": action} for action in ("run", each)] for each in ("run", "repair"))
    shown = page(*(planned(TABLE, horizon=2, policy_by_stage=given) for given in (early, late)))
    assert table(shown, "changes")[0][:3] == ["worn", "run", "run in period 1; repair in period 2"]


def test_prices_and_labels_with_numbers_are_in_order_along_a_labelled_axis():
    shown = page(planned(builtin("pricing", **PRICING), horizon=12))
    assert ticks(plot(shown, "Price by units left, in period 1"), "up") == ["9", "12.5", "20"]
    assert list(legend(plot(shown, "Price by units left and period"))) == ["9", "12.5", "20"]
    ascending = ["at -3", "at 2.25", "at 2.5", "at 10"]
    assert ticks(plot(page(planned(choosing(*ascending[::-1]), discount=0.5)), "Action by state"), "up") == ascending
    (many,) = planned(choosing(*(f"{price}.5" for price in range(5, 15))), discount=0.5).pictures
    assert many.choices == [price + 0.5 for price in range(5, 15)]
    (listed,) = planned({"state": {"price": {"values": [20, 9, 12.5]}}, "reward": "price"}, discount=0).pictures
    assert (listed.across.labels, listed.values) == (["9", "12.5", "20"], [9, 12.5, 20])


def test_numbered_actions_have_their_names():
    assert {row.state: row.action for row in planned({"gymnasium": "CliffWalking-v1"}, discount=1).rows}[
        "36"
    ] == "up (0)"
    taxi = planned({"gymnasium": "Taxi-v4"}, discount=0.9)
    assert {row.state: row.action for row in taxi.rows}["16"] == "drop off (5)"  # with the passenger, at their goal


@pytest.mark.parametrize("form", ["{0}{1}", "{1}{0}", "{0}{1}{0}"])
def test_long_labels_never_look_alike(form):
    labels = [form.format("overhaul the pump " * 9, letter) for letter in "ABC"]
    shown = page(planned(choosing(*labels), discount=0.5))
    drawn = plot(shown, "Action by state")
    assert len({row[1] for row in table(shown)}) == len(legend(drawn)) == len(set(ticks(drawn, "up"))) == 3


def test_an_infinite_policy_loss_is_explained_beside_what_the_start_is_worth():
    # Off the way from the start, staying for a few hundred steps still looks better than the costly exit.
    steps = [("start", "go", "end", 1, -1), ("start", "stray", "corner", 1, -100)]
    steps += [("corner", "stay", "corner", 1, -1), ("corner", "exit", "end", 1, -1e6)]
    model = markova.from_table(columns(steps), start="start", terminal_states=["end"])
    data = learned(model, discount=1, steps=500, exploration={"epsilon": 1}, seed=0)
    assert data.figures["Policy loss"] == np.inf
    shown = text(page(data))
    assert shown.index("Expected reward −1 ") < shown.index("Best possible −1 ") < shown.index("goes round in circles")


def test_measures_have_their_values_and_periods():
    assert "Measures repairs 0.33333 per period, in the long run" in text(page(planned(REPAIRS, average=True)))
    data = planned(REPAIRS, horizon=4)
    assert data.by_period[0].values == pytest.approx([1, 0, 0.5, 0])
    assert "repairs by period" in plots(page(data))


def test_a_limit_has_its_shadow_price_and_the_policy_its_chances():
    # Each repair brings 2 good periods. At r repairs a period the gain is 24 r − 3 r + (1 − 3 r) = 1 + 18 r.
    limits = [{"measure": "repairs", "at_most": 0.2}, {"measure": "repairs", "at_least": 0.1}]
    data = planned(REPAIRS, average=True, constraints=limits)
    assert data.decision.cases == [("good", "run"), ("worn", "at random: run (66.67%) or repair (33.33%)")]
    assert shares(data)["good"] == pytest.approx(0.4, abs=0.02)
    for part in ("Average reward 4.6 ", "repairs: at most 0.2 0.2 per period", "gain 18 for each", "gain nothing"):
        assert part in text(page(data))


def test_a_limit_on_each_period_is_drawn_with_the_amounts():
    # A repair in the first of two periods earns 9 in place of 2.
    limits = [{"measure": "repairs", "at_most": [0.25, 1], "each_stage": True}]
    data = planned(REPAIRS, horizon=2, constraints=limits)
    amounts, prices = data.by_period
    assert (amounts.values, amounts.limits, prices.values) == (
        pytest.approx([0.25, 0]),
        [0.25, 1],
        pytest.approx([7, 0]),
    )
    assert data.rows[0].action == "at random: run (75%) or repair (25%) in period 1;\nrun in period 2"
    assert "limit" in legend(plot(page(data), "repairs by period"))
    (unmet,) = planned(REPAIRS, horizon=2, constraints=limits, max_iterations=1).groups["Limits"]
    assert (unmet.value, unmet.note) == (1, "This limit is not met.")


def test_a_policy_that_is_arbitrary_or_unfinished_is_not_recommended():
    assert "cannot tell which policy is best" in planned(builtin("inventory"), discount=1).decision.headline
    assert planned(builtin("pricing"), horizon=50, max_iterations=1).decision.note.startswith("This is not final")


def test_a_timed_model_is_valued_per_unit_of_time():
    shown = text(page(planned(WALK | {"duration": 2}, average=True)))
    assert "Average cost 0.36667 per unit of time" in shown  # (4 + 2 · 2 + 3) / 15 a step


def test_the_worst_case_stands_beside_the_estimate():
    bet = {"transitions": columns([("in", "bet", "in", 0.5, 10), ("in", "bet", "out", 0.5, 0)])}
    shown = text(page(planned(bet | {"terminal_states": ["out"]}, horizon=1, uncertainty={"relative": 0.2})))
    assert "Expected reward in the worst case 4 " in shown
    assert "Expected reward as estimated 5 " in shown


def test_the_released_report_of_a_horizon_does_not_pass_its_first_rule_off_as_the_plan():
    def released(stock, tolerance):
        across, stages = {"name": "Units left", "points": [1, 2]}, {"name": "Stage", "points": [0, 1]}
        picture = {"across": across, "up": stages, "values": [1, 2, 3, 4], "choices": [0, 1, 1, 1]}
        stored = {
            "method": "auto",
            "model": "pricing",
            "has_costs": False,
            "figures": {"Status": "converged", "Start value": 40.0},
            "rule": "Charge 20.",
            "warnings": ["The job was cancelled. This is what it had learned by then."],
            "config": {"model.stock": stock, "horizon": "2", "tolerance": tolerance},
            "curves": {},
            "pictures": [picture | {"actions": ["20", "12.5"], "action_name": "Price"}],
            "rows": [{"state": "1", "action": "20", "value": 1.0}],
            "state_count": 3,
        }
        return reports.read(json.dumps(stored).encode(), "failed")

    shown = reports.write([released("2", "1e-06"), released("2.0", "2e-06")]).decode()
    assert "In period 1 of 2 only: Charge 20." in shown
    assert "Start value 40 in total over 2 periods" in text(shown)
    assert list(legend(plot(shown, "Price by units left and period"))) == ["12.5", "20"]
    assert table(shown, "differences") == []
    assert ("ran out of time" in shown, "cancelled" in shown) == (True, False)
