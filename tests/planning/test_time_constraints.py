"""Constraints on timed models, against linear programs over how often each pair is chosen."""

from math import exp

import numpy as np
import pytest
from scipy.optimize import linprog

import markova
from markova.errors import InvalidInput
from tests.planning.exact import LEAK
from tests.planning.exact_time import FORMS, ExactTimed
from tests.planning.test_time import CRITERIA, table


def connected_rows(seed, form, ends):
    """Every pair can lead to every state, and with `ends` to an ending. Steps differ a hundredfold or fivefold."""
    rng, rows = np.random.default_rng(seed), []
    for state, action in np.ndindex(3, 2):
        pace, of_pair = rng.choice([0.1, 1, 10]), {"reward_rate": rng.normal(), "load": rng.random()}
        for to in range(3 + ends):
            row = {"state": state, "action": action, "next_state": to % 3, "terminated": to == 3, "wear": rng.random()}
            if form == "rate":
                rows.append(row | of_pair | {"rate": float(pace * rng.random()), "event_reward": rng.normal()})
            else:
                steps = {"probability": int(rng.integers(1, 4)), "duration": int(rng.integers(1, 3)) + 3 * action}
                rows.append(row | steps | {"reward": rng.normal() + 2 * action})
    return rows


def program(exact, options, measure):
    """Each pair's reward and measure, and the equations that their frequencies meet."""
    pairs, discount = list(np.ndindex(3, 2)), options.get("discount", 1) % 1 or 1 - LEAK
    rewards, moves = zip(*(exact.step(*pair, discount) for pair in pairs), strict=True)
    exact.amount = measure
    usage, flows = [exact.step(*pair, discount)[0] for pair in pairs], np.eye(3).repeat(2, 1) - np.array(moves, float).T
    exact.amount, totals = None, [1, 0, 0]
    if "average" in options:  # the mean times add up to 1
        flows[0] = [(1 - sum(move)) / LEAK for move in moves]
    return np.array(rewards, float), np.array(usage, float), {"A_eq": flows, "b_eq": totals}


def policy_of(solution):
    rows, policy = solution.policy_probabilities, {}
    for state, action, chance in zip(rows.state.tolist(), rows.action.tolist(), rows.probability.tolist(), strict=True):
        policy.setdefault(state, {})[action] = chance
    return policy


@pytest.mark.parametrize("options", CRITERIA, ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_the_returned_chances_for_each_decision_attain_the_programs_optimum(form, options):
    mixed = 0
    for seed in range(8):
        exact = ExactTimed(connected_rows(seed, form, options.get("discount") == 1), start=0)
        measure = "load" if form == "rate" and seed % 2 else "wear"
        rewards, usage, flows = program(exact, options, measure)
        limit = (linprog(usage, **flows).fun + usage @ linprog(-rewards, **flows).x) / 2 + 1e-4
        best, asked = linprog(-rewards, [usage], [limit], **flows), [{"measure": measure, "at_most": limit}]
        found = markova.solve(exact.model, **options, constraints=asked)
        assert (found.status, found.start_value) == ("converged", pytest.approx(-best.fun, abs=2e-6))
        assert found.constraints[0].shadow_price == pytest.approx(-best.ineqlin.marginals[0], rel=1e-3, abs=1e-4)
        assert exact.worth(policy := policy_of(found), options)[0] == pytest.approx(found.start_value, abs=2e-6)
        cut = markova.solve(exact.model, **options, constraints=asked, max_iterations=2)
        assert -best.fun - exact.worth(policy_of(cut), options)[0] <= cut.error_bound + 1e-7
        exact.amount = measure
        assert exact.worth(policy, options)[0] == pytest.approx(found.constraints[0].value, abs=2e-6)
        assert found.constraints[0].value <= limit + 1e-6
        mixed += len(found.policy_probabilities.state) > 3
    assert mixed > 2


def test_half_of_the_time_is_not_half_of_the_decisions():
    cells = [("s", "rest", "s", 0, 0, 1), ("s", "work", "s", 9, 9, 9)]
    model = table("state action next_state reward hours duration", *cells, measures=["hours"])
    found = markova.solve(
        model, average=True, constraints=[{"measure": "hours", "at_most": 0.5}], include=["occupancy"]
    )
    assert policy_of(found) == {"s": pytest.approx({"rest": 0.9, "work": 0.1})}
    assert (found.start_value, *found.occupancy) == pytest.approx((0.5, 1))


def test_a_stay_for_ever_is_chosen_once():
    cells = [("s", "stop", "s", 0, 0, 0), ("s", "go", "s", 2, 2, 1)]
    model = table("state action next_state rate reward_rate wear", *cells, measures=["wear"])
    asked = [{"measure": "wear", "at_most": 1}]
    found = markova.solve(model, discount=exp(-1), constraints=asked)
    assert (found.start_value, policy_of(found)) == (pytest.approx(1), {"s": pytest.approx({"stop": 0.25, "go": 0.75})})
    # Whoever stops with any chance at each decision ends up stopped.
    with pytest.raises(InvalidInput, match="No stationary policy"):
        markova.solve(model, average=True, constraints=asked)
    slack = markova.solve(model, average=True, constraints=[{"measure": "wear", "at_most": 3}])
    assert (slack.values.tolist(), policy_of(slack)) == (pytest.approx([2]), {"s": {"go": 1}})


@pytest.mark.parametrize("options", [{"average": True}, {"discount": 0.9}], ids=str)
def test_a_queues_share_turned_away_can_be_limited(options):
    figures, asked = {"rejection_cost": 1}, [{"measure": "turned_away", "at_most": 0.002}]
    found = markova.solve(markova.builtin("queue", **figures), **options, constraints=asked)
    wide = markova.solve(markova.builtin("queue", **figures, capacity=300), **options, constraints=asked)
    assert (found.status, found.start_value) == ("converged", pytest.approx(wide.start_value, abs=1e-5))
    again = markova.evaluate(markova.builtin("queue", **figures), policy_of(found), **options)
    assert again.measures["turned_away"].value == pytest.approx(0.002, abs=1e-6) == found.constraints[0].value
