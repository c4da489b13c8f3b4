"""Learners discount each step of a timed model by its time."""

from math import exp

import pytest

from markova import builtin, declare, evaluate, learn, solve
from markova.errors import InvalidInput
from markova.learning import METHODS, start
from tests.declared.test_time import ADMISSION, WEAR
from tests.learning.support import assert_identical, resumed
from tests.planning.test_time import table
from tests.simulators.test_time import STOPS

# The long way pays more for each step, and the short way more for each unit of time.
WAYS = table(
    "state action next_state probability reward duration",
    *[("a", "long", "b", 1, 10, 6), ("a", "short", "b", 0.5, 4, 0.5), ("a", "short", "a", 0.5, 2, 2)],
    ("b", "back", "a", 1, 3, 0.25),
    start="a",
)


@pytest.mark.parametrize(
    "options",
    [
        *({"method": name} for name in ("q_learning", "reinforce", "fitted_q")),
        *({"method": name, "policy": "uniform"} for name in ("monte_carlo", "lstd")),
        {"method": "td", "policy": "uniform", "lambda_": 0.95},
    ],
    ids=lambda options: options["method"],
)
def test_each_kind_of_method_learns_and_is_graded_by_time(options):
    exact = (
        evaluate(WAYS, "uniform", discount=0.8) if METHODS[options["method"]].evaluates else solve(WAYS, discount=0.8)
    )
    result = learn(WAYS, discount=0.8, steps=200_000, seed=0, **options)
    assert result.values == pytest.approx(exact.values, rel=0.02)
    assert result.trace.value_error[-1] == pytest.approx(abs(result.values - exact.values).max(), abs=1e-4)


def test_traces_fade_by_the_time_of_the_step_before():
    """With λ = 1 and a step size of 1, one episode leaves each state's return."""
    line = table(
        "state action next_state reward duration",
        (0, 0, 1, 0, 1),
        (1, 0, 2, 0, 3),
        (2, 0, 3, 16, 7),
        start=0,
        terminal_states=[3],
    )
    options = {"method": "td", "policy": "uniform", "lambda_": 1, "step_size": {"constant": 1}}
    assert learn(line, discount=0.5, episodes=1, **options).values == pytest.approx([1, 2, 16, 0])


@pytest.mark.parametrize(("declaration", "discount"), [(ADMISSION, 0.9), (WEAR | {"start": {"wear": 0}}, 0.8)])
def test_a_declared_model_is_learned(declaration, discount):
    best = solve(model := declare(declaration), discount=discount).start_value
    result = learn(model, discount=discount, steps=500_000, seed=0)
    assert (result.start_value, result.exact.start_value) == pytest.approx((best, best), rel=0.02)


def test_a_model_that_cannot_be_listed_is_learned_and_tested_by_time():
    renewal = {"state": {"x": {"max": 1}}, "action": {"slow": {"max": 1}}, "random": {"t": "exponential(1 + 3 * slow)"}}
    model = declare(renewal | {"next": {"x": "1 - x"}, "duration": "t + 1e-9", "reward": "1 + slow"})
    result = learn(model, discount=exp(-0.25), steps=200_000, seed=0)
    assert (result.start_value, result.performance.mean_return) == pytest.approx((5, 5), rel=0.1)


def test_a_stay_for_ever_is_worth_its_discounted_rate():
    assert learn(STOPS, discount=exp(-1), steps=2000, seed=0).values == pytest.approx([7 / 3, 3], rel=1e-3)
    with pytest.raises(InvalidInput, match="for ever"):
        learn(STOPS, discount=1, steps=10)


def test_a_run_resumes_exactly_but_not_from_values_per_step():
    options = {"method": "td", "policy": "uniform", "lambda_": 0.9, "discount": 0.9, "steps": 3000}
    whole = learn(model := builtin("queue"), **options)
    assert_identical(resumed(model, whole.config, 3e-4), whole)
    (begun := start(model, whole.config)).advance(3e-4)
    per_step = {name: array for name, array in begun.checkpoint().items() if name != "last_discount"}
    (again := start(model, whole.config)).restore(per_step)
    assert again.progress == 0 < begun.progress
