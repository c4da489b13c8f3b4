"""Durations and rates, against exact arithmetic and closed forms."""

from contextlib import suppress
from math import exp, inf

import numpy as np
import pytest

import markova
from benchmarks.suites.continuous_time import tandem
from markova.errors import InvalidInput
from markova.planning import SolveOptions, bellman
from markova.solving import Progress, plan
from tests.planning.exact import LEAK, largest_gap
from tests.planning.exact_time import FORMS, ExactTimed, timed_rows

CRITERIA = [{"discount": 0.9}, {"discount": 1}, {"average": True}]
SEEDS = range(25)


def table(names, *cells, **fields):
    return markova.from_table([dict(zip(names.split(), row, strict=True)) for row in cells], **fields)


def solved_or_refused(solve, model, *policy, **options):
    """Only a total may have no value."""
    with suppress(*[InvalidInput] * (options.get("discount") == 1)):
        return solve(model, *policy, **options)


@pytest.mark.parametrize("options", CRITERIA, ids=str)
@pytest.mark.parametrize(("form", "spread"), [("duration", 1), ("rate", 1), ("rate", 1e6)])
def test_bounds_hold_wherever_a_run_stops(form, spread, options):
    statuses = []
    for seed in SEEDS:
        exact = ExactTimed(timed_rows(seed, form, spread), terminal_value=seed % 3)
        best = exact.optimum(options)
        for limit in ({}, {"max_iterations": 1}, {"max_iterations": 3, "method": "value_iteration"}):
            if found := solved_or_refused(markova.solve, exact.model, **options, **limit):
                assert largest_gap(found.values, best) <= found.error_bound + 1e-27
                earned = exact.worth(exact.policy_of(found.policy), options)
                assert largest_gap(earned, best) <= found.policy_loss_bound + 1e-27
                # A million steps on the way to a gain of a million may pass the limit of precision.
                statuses += [] if limit or 1e5 < abs(found.values).max() < inf else [found.status]
    assert set(statuses) == {"converged"}
    assert len(statuses) > 10


@pytest.mark.parametrize("options", CRITERIA, ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_a_randomised_policy_is_drawn_once_for_each_decision(form, options):
    answered = 0
    for seed in SEEDS:
        exact = ExactTimed(timed_rows(seed, form, 100), terminal_value=seed % 3)
        policy = exact.random_policy(seed)
        if found := solved_or_refused(markova.evaluate, exact.model, policy, **options):
            assert (found.status, len(found.values), found.start_value) == ("converged", exact.model.n_states, None)
            assert largest_gap(found.values, exact.worth(policy, options)) <= found.error_bound + 1e-27
            for name, measure in found.measures.items():
                exact.amount = name
                assert (
                    largest_gap([measure.value], [np.mean(exact.worth(policy, options))]) <= measure.error_bound + 1e-27
                )
            answered += 1
    assert answered > 20


@pytest.mark.parametrize("options", CRITERIA, ids=str)
def test_q_values_gaps_and_bias_are_in_the_callers_units(options):
    for seed in SEEDS:
        exact = ExactTimed(timed_rows(seed, "rate", 10), terminal_value=2)
        found = solved_or_refused(markova.solve, exact.model, **options, include=["q_values", "action_gaps"])
        if not found or not np.isfinite(found.values).all() or np.ptp(found.values) * ("average" in options):
            continue
        discount = options.get("discount", 1) % 1 or 1 - LEAK
        values = exact.values(policy := exact.best_policy(discount), discount)
        bias = exact.gain_and_bias(policy)[1] if "average" in options else None
        common = 0 if bias is None else values[0] - bias[0]
        steps = [exact.step(state, action, discount) for state in exact.states for action in exact.outcomes[state]]
        q = np.array([float(amount + np.dot(move, values) - common) for amount, move in steps])
        q = np.where(abs(q) > 1e20, np.copysign(inf, q), q)
        assert found.q_values.value == pytest.approx(q, abs=1e-5)
        first = sorted([-inf, *q[: len(exact.outcomes[0])]])
        assert found.action_gaps[0] == pytest.approx(first[-1] - first[-2], abs=1e-5)
        assert bias is None or largest_gap(found.bias, bias) < 1e-5


@pytest.mark.parametrize("options", CRITERIA, ids=str)
def test_occupancy_is_a_share_of_time(options):
    cells = [("a", "quick", "b", 0, 1), ("a", "slow", "b", -1, 7), ("b", "back", "a", 0, 2)]
    model = table("state action next_state reward duration", *cells)
    assert markova.solve(model, **options, include=["occupancy"]).occupancy == pytest.approx([1 / 3, 2 / 3])
    assert markova.evaluate(model, "uniform", **options, include=["occupancy"]).occupancy == pytest.approx(
        [4 / 6, 2 / 6]
    )


def test_a_stay_for_ever_takes_all_the_time():
    cells = [("a", "stay", "a", 0, 5), ("a", "go", "b", 1, 0), ("b", "back", "a", 1, 1)]
    found = markova.evaluate(
        table("state action next_state rate cost_rate", *cells), "uniform", average=True, include=["occupancy"]
    )
    assert (found.values, found.occupancy) == (pytest.approx([5, 5]), pytest.approx([1, 0]))


def test_with_no_future_only_what_is_paid_at_once_counts():
    steps = table("state action next_state reward duration", (0, 0, 1, 3, 0.5), terminal_values={1: 8})
    events = table("state action next_state rate event_reward reward_rate", (0, 0, 0, 2, 3, 4))
    assert markova.solve(steps, discount=0).values == pytest.approx([3, 8])
    assert markova.solve(events, discount=0).values == pytest.approx([0])
    assert bellman.q_from_v(steps, [0, 0], 0.25) == pytest.approx([3 + 8 / 2])


def test_iterates_and_initial_values_are_in_the_callers_units():
    model = table("state action next_state reward duration", (0, 0, 1, 12, 4), (1, 0, 0, 0, 8))
    bias = markova.solve(model, average=True).bias
    assert bias == pytest.approx([16 / 3, -8 / 3])
    again = markova.solve(
        model, average=True, method="value_iteration", initial_values=dict(enumerate(bias)), include=["iterates"]
    )
    assert again.iterates.values[0] == pytest.approx(bias + 4)  # the gain of the shortest step


@pytest.mark.parametrize("criterion", [{"discount": 0.99}, {"average": True}], ids=str)
def test_a_run_resumes_from_values_in_the_callers_units(criterion):
    model, options, progress = markova.declare(tandem(30)), SolveOptions(**criterion), Progress()
    whole = plan(model, options, None, progress)
    latest, final = -progress.found["values"][: 31**2], whole.values if whole.bias is None else whole.bias
    assert np.ptp(latest - final) < 0.01 * np.ptp(final)
    resumed = plan(model, options, None, Progress.of(progress.checkpoint()))
    assert (resumed.status, resumed.values) == ("converged", pytest.approx(whole.values, abs=2e-6))
    assert len(resumed.trace.iteration) < whole.iterations


@pytest.mark.parametrize("fast", [1e6, 1e9])
def test_a_long_queue_with_rates_far_apart(fast):
    """A server that flips between two equal modes very quickly is an M/M/1 queue."""
    room, cells = 200, []
    for n, mode in np.ndindex(room + 1, 2):
        moves = [(min(n + 1, room), mode, 0.9), (max(n - 1, 0), mode, 1), (n, 1 - mode, fast)]
        cells += [(2 * n + mode, 0, 2 * to + other, rate, n) for to, other, rate in moves]
    model, present = table("state action next_state rate cost_rate", *cells), np.arange(room + 1)
    found = markova.solve(model, average=True)
    assert found.status == "converged"
    assert found.values == pytest.approx(np.average(present, weights=0.9**present), abs=1e-6)
    generator = np.diag(np.full(room, 0.9), 1) + np.diag(np.ones(room), -1)
    values = np.linalg.solve(np.diag(0.05 + generator.sum(1)) - generator, present)
    found = markova.solve(model, discount=exp(-0.05))
    assert found.status == "converged"
    assert found.values[::2] == pytest.approx(values, abs=found.error_bound + 1e-9)


@pytest.mark.parametrize(
    ("duration", "options", "words"),
    [
        (2, {"horizon": 3}, "horizon"),
        (1e-20, {"discount": 0.9}, "so short"),
        (1e-305, {"average": True}, "another unit"),
    ],
)
def test_what_cannot_be_answered_is_refused(duration, options, words):
    with pytest.raises(InvalidInput, match=words):
        markova.solve(table("state action next_state reward duration", (0, 0, 0, 1e9, duration)), **options)
