"""Simulating timed models, against the planner and closed forms."""

from math import exp, inf

import numpy as np
import pytest

from markova import builtin, declare, evaluate, simulate
from markova.errors import InvalidInput
from tests.declared.test_time import ADMISSION, WEAR, wear_as_a_table, with_event
from tests.planning.exact_time import FORMS, ExactTimed, timed_rows
from tests.planning.test_time import table

STOPS = table(
    "state action next_state rate cost_rate", ("on", "run", "off", 2, 1), ("off", "idle", "off", 0, 3), start="on"
)


def assert_agrees(model, discount):
    exact, played = evaluate(model, "uniform", discount=discount), simulate(model, "uniform", discount=discount, seed=0)
    assert played.mean_return == pytest.approx(exact.start_value, abs=4.5 * played.std_error + 1e-4)
    for name, measure in played.measures.items():
        assert measure.value == pytest.approx(exact.measures[name].value, abs=4.5 * measure.std_error + 1e-4)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("discount", [0, 0.7])
def test_a_tables_returns_and_measures_are_discounted_by_time(form, discount):
    for seed in range(15):
        assert_agrees(ExactTimed(timed_rows(seed, form), terminal_value=5, start=0).model, discount)


@pytest.mark.parametrize(("declaration", "discount"), [(ADMISSION, 0.7), (WEAR, 0.7), (WEAR, 1)])
def test_a_declarations_are_too(declaration, discount):
    assert_agrees(declare({"start": {"wear": 0}} | declaration), discount)


@pytest.mark.parametrize("limit", [{}, {"max_episode_time": 300}])
def test_with_no_discount_averages_are_per_unit_of_time(limit):
    model = declare(ADMISSION)
    exact, played = evaluate(model, "uniform", average=True), simulate(model, "uniform", seed=0, episodes=200, **limit)
    assert played.per_time.value == pytest.approx(exact.start_value, abs=4 * played.per_time.std_error + 0.01)
    assert played.per_time.std_error < 0.05
    assert played.per_time.measures["lost"].value == pytest.approx(exact.measures["lost"].value, rel=0.03)
    assert played.mean_time == pytest.approx(limit.get("max_episode_time", 1000 / 3), rel=0.02)


def test_holding_times_are_exponential_and_listed_steps_are_the_same_episodes():
    played = simulate(STOPS, "uniform", discount=exp(-1), episodes=4000, seed=0, include=["steps"])
    steps = played.steps
    first, second = steps.duration.reshape(-1, 2).T
    assert (first.mean(), first.std()) == pytest.approx((0.5, 0.5), rel=0.06)
    assert first + second == pytest.approx(played.max_episode_time)
    assert steps.cost == pytest.approx(steps.duration * np.tile([1, 3], 4000))
    assert played.mean_return == pytest.approx(np.mean(1 + 2 * np.exp(-first)), abs=1e-5)


def test_a_stay_for_ever_is_paid_in_full_or_refused():
    assert simulate(STOPS, "uniform", discount=exp(-1), max_episode_steps=5, seed=0).mean_return == pytest.approx(
        7 / 3, abs=0.06
    )
    assert simulate(STOPS, "uniform", max_episode_time=100, seed=0).mean_return == pytest.approx(299, abs=0.2)
    with pytest.raises(InvalidInput, match="for ever"):
        simulate(STOPS, "uniform")
    free = simulate(table("state action next_state rate cost_rate", (0, 0, 0, 0, 0)), "uniform")
    assert (free.mean_return, free.mean_time, free.per_time, free.cut_share) == (0, inf, None, 0)


def test_a_continuous_duration_can_be_simulated():
    renewal = {"state": {"x": {"max": 0}}, "random": {"t": "uniform(1, 3)"}, "duration": "t", "reward": "t * t"}
    assert simulate(declare(renewal), seed=0, episodes=100).per_time.value == pytest.approx(13 / 6, rel=0.01)


def test_a_cut_that_leaves_much_out_is_pointed_out():
    assert "Allow more" in simulate(builtin("queue"), "uniform", discount=0.99, max_episode_steps=10).warnings[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"rate": "3 - present"}, "leaves/next/present"), ({"rate": "present * (2 - present)"}, "leaves/rate.*0 or more")],
)
def test_a_fault_that_only_a_simulation_meets_is_explained(changes, words):
    unlisted = {"state": ADMISSION["state"] | {"x": {"max": 1, "continuous": True}}, "start": {"present": 0, "x": 0}}
    with pytest.raises(InvalidInput, match=words):
        simulate(declare(with_event("leaves", **changes) | unlisted), "uniform", seed=0)


def test_a_horizon_needs_steps_and_a_time_limit_needs_time():
    with pytest.raises(InvalidInput, match="horizon counts decisions"):
        simulate(wear_as_a_table(), "uniform", horizon=3)
    with pytest.raises(InvalidInput, match="needs a model with durations or rates"):
        simulate(builtin("forest"), "uniform", max_episode_time=3)
