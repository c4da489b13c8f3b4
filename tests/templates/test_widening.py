"""A default bound must not shape an answer. The references are closed forms, or bounds that are far too wide."""

from itertools import islice

import numpy as np
import pytest

from markova import InvalidModel, builtin, evaluate, learn, simulate, solve
from markova.limits import LIMITS
from markova.planning import SolveOptions
from markova.planning.widening import as_solved
from markova.solving import plan

DEAR = {"demand": [0, 1, 1, 2, 5], "unit_cost": 1000, "shortage_cost": 1}


def by_state(solution, listed):
    return dict(zip(solution.states.tolist(), listed.tolist(), strict=True))


@pytest.mark.parametrize("discount", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("lead_time", [0, 2])
def test_never_ordering_has_its_closed_form(discount, lead_time):
    model = builtin("inventory", **DEAR, lead_time=lead_time)
    solution = solve(model, discount=discount)
    owed = 1.8 * (1 / (1 - discount) ** 2 + lead_time / (1 - discount))
    assert (solution.status, solution.rule["kind"], solution.warnings) == ("converged", "never_order", None)
    assert solution.start_value == pytest.approx(owed, abs=solution.tolerance)
    policy = by_state(solution, solution.policy)
    assert evaluate(model, policy, discount=discount).start_value == pytest.approx(owed, abs=2 * solution.tolerance)
    played = simulate(model, policy, discount=discount, episodes=300, max_episode_steps=2000, seed=0)
    assert played.mean_return == pytest.approx(owed, abs=5 * played.std_error)
    assert solve(model, discount=discount, initial_policy=policy).rule == solution.rule


def test_always_admitting_has_its_closed_form():
    # Nobody is served, and at time t, t customers are expected to have come.
    solution = solve(builtin("queue", service_rates=[0], arrival_rate=1), discount=0.9)
    assert (solution.rule["kind"], solution.rule["text"], solution.warnings) == ("always_admit", "Always admit.", None)
    assert solution.start_value == pytest.approx(1 / np.log(0.9) ** 2, abs=1e-6)


def test_a_limit_too_far_off_to_change_the_start_value_is_still_found():
    # An endless wait costs 10.0001, and a rejection 10.
    criterion = {"discount": np.exp(-1 / 10.0001), "tolerance": 1e-10}
    wide = solve(builtin("queue", capacity=500), **criterion)
    assert 20 < wide.rule["admit_below"] < 100
    assert solve(builtin("queue"), **criterion).rule == wide.rule


def random_template(random):
    if random.random() < 0.5:
        figures = {"arrival_rate": random.uniform(0.3, 4), "rejection_cost": random.uniform(0.2, 6)}
        figures |= {
            "servers": random.integers(1, 3),
            "service_rates": [1, 2],
            "service_costs": [0, random.uniform(0, 6)],
        }
        return "queue", figures, {"capacity": 600}
    figures = {"demand": random.integers(1, 5, 3).tolist(), "fixed_cost": random.uniform(0, 12)}
    figures |= {
        "unit_cost": random.uniform(1, 12),
        "shortage_cost": random.uniform(1, 2),
        "lead_time": random.integers(2),
    }
    return "inventory", figures, {"max_backorders": 700}


@pytest.mark.parametrize("seed", range(16))
def test_a_default_bound_answers_as_a_far_wider_one(seed):
    random = np.random.default_rng(seed)
    name, figures, wide = random_template(random)
    model = builtin(name, **figures)
    others = [{"discount": 0.3}] if name == "queue" else [{"horizon": 7}, {"horizon": 12, "discount": 0.8}]
    for criterion in ({"discount": random.uniform(0.6, 0.92)}, *others):
        ours, theirs = solve(model, **criterion), solve(builtin(name, **figures, **wide), **criterion)
        assert (ours.status, ours.warnings) == ("converged", None)
        found, expected = by_state(ours, ours.values), by_state(theirs, theirs.values)
        assert [found[s] for s in model.states] == pytest.approx([expected[s] for s in model.states], abs=3e-5)
        policies = theirs.policy_by_stage if "horizon" in criterion else [theirs.policy]
        for rule, policy in zip(ours.rule_by_stage or [ours.rule], policies, strict=True):
            states, actions = (listed[abs(theirs.states) < 300] for listed in (theirs.states, policy))
            if name == "inventory":
                assert (actions == (rule.get("S", 0) - states) * (states <= rule.get("s", -np.inf))).all()
            elif rule:
                assert [a.startswith("admit") for a in actions] == list(states < rule.get("admit_below", np.inf))
                assert "admit_below" in rule or actions[-1] == f"admit at {rule['service_rates'][-1]['rate']:g}"


def test_a_bound_that_is_wide_enough_or_was_chosen_stays():
    for model in (builtin("queue"), builtin("inventory"), builtin("inventory", **DEAR, max_backorders=5)):
        assert solve(model, discount=0.99).states.tolist() == model.states.tolist()


def test_a_learner_evaluates_a_widened_policy():
    solution = solve(model := builtin("queue"), discount=0.5)
    learned = learn(model, method="td", policy=by_state(solution, solution.policy), discount=0.5, steps=10**5, seed=0)
    assert learned.start_value == pytest.approx(solution.start_value, rel=0.1)


def test_final_values_by_state_keep_the_bound_and_say_so():
    model = builtin("inventory", **DEAR)
    solution = solve(model, horizon=3, final_values=dict.fromkeys(model.states.tolist(), 1))
    assert len(solution.states) == model.n_states
    assert "final_values" in solution.warnings[0]


@pytest.mark.parametrize(
    ("limit", "criterion"), [("template_outcomes", {"discount": 0.99}), ("stage_values", {"horizon": 90})]
)
def test_a_value_that_does_not_settle_within_the_limits_is_refused(monkeypatch, limit, criterion):
    monkeypatch.setattr(LIMITS, limit, 5000)
    with pytest.raises(InvalidModel, match=r"not settled.*max_backorders"):
        solve(builtin("inventory", **DEAR), **criterion)


def test_at_the_limits_a_settled_start_value_is_enough(monkeypatch):
    figures = {"demand": [3, 9], "unit_cost": 20, "fixed_cost": 30}
    model, wide = builtin("inventory", **figures), solve(builtin("inventory", **figures, max_backorders=200), horizon=6)
    monkeypatch.setattr(LIMITS, "widened_states", 2 * model.n_states)
    solution = solve(model, horizon=6)
    assert (solution.status, solution.rule, solution.start_value) == (
        "converged",
        wide.rule,
        pytest.approx(wide.start_value),
    )


def test_a_run_that_is_stopped_at_any_point_claims_no_more_than_it_knows():
    model, statuses = builtin("inventory", **DEAR), set()
    for polls in (*range(0, 60, 3), 10**5):
        answers = iter([False] * polls)
        solution = plan(model, SolveOptions(discount=0.8), lambda answers=answers: next(answers, True))
        statuses.add(solution.status)
        if solution.status == "converged" or not solution.warnings:
            assert abs(solution.start_value - 1.8 / 0.2**2) <= solution.error_bound + solution.tolerance
    assert statuses == {"budget_reached", "converged"}


@pytest.mark.parametrize("mean", [1, 2, 3, 5, 8])
def test_the_number_of_states_tells_how_an_inventory_was_widened(mean):
    model = builtin("inventory", demand={"mean": mean})
    doubled = [model.default_bound.widened(growth * model.n_states) for growth in (1, 3, 7)]
    for wide in [*doubled, *islice(model.wider(), 3)]:
        assert list(as_solved(model, wide.n_states).states) == list(wide.states)
