"""Models with one gain, against Howard's policy iteration by dense algebra, with each shortcut forced on and off."""

from functools import cache

import numpy as np
import pytest

import markova
from benchmarks import families
from benchmarks.planners import build
from benchmarks.survey import subjects
from markova.planning.linear import evaluation
from tests.planning.enlarged import random_tuning, stopped_at, tuned

MAKERS = {
    "garnet": lambda: families.garnet(200, 4, 3, seed=5),
    "tandem": lambda: families.tandem(16),
    "routing": lambda: families.routing(5),
    "banded": lambda: families.epidemic(150),
    "inventory": lambda: families.inventory(160, 30, 6),
}


@cache
def howard(name):
    """The family, its gain and bias, and its discounted values."""
    family = MAKERS[name]()
    moves, n = family.P.toarray(), family.n

    def best(evaluate, discount):
        pairs = family.first[1:] - 1
        while True:
            values = evaluate(moves[pairs], family.r[pairs])
            q = family.r + discount * moves @ values
            greedy = np.lexsort((-q, family.state))[family.first[:-1]]
            if not (better := q[greedy] > q[pairs] + 1e-10).any():
                return pairs, values
            pairs = np.where(better, greedy, pairs)

    def stationary(chain):
        return np.linalg.solve((np.eye(n) - chain + 1).T, np.ones(n))

    def bias(chain, reward):
        shares = stationary(chain)
        return np.linalg.solve(np.eye(n) - chain + shares, reward - shares @ reward)

    pairs, h = best(bias, 1)
    _, values = best(lambda chain, reward: np.linalg.solve(np.eye(n) - 0.999 * chain, reward), 0.999)
    return family, stationary(moves[pairs]) @ family.r[pairs], h, values


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", MAKERS)
def test_the_gain_the_bias_and_the_values(name, seed):
    (family, gain, bias, values), rng = howard(name), np.random.default_rng(seed)
    with tuned(**(random_tuning(rng) if seed else {})):
        solution, polls = stopped_at(build(family), {"average": True}, np.inf)
        early, _ = stopped_at(build(family), {"average": True}, rng.integers(polls))
        discounted = markova.solve(build(family), discount=0.999, tolerance=1e-6)
    assert solution.status == discounted.status == "converged"
    assert solution.bias == pytest.approx(bias, abs=1e-6 * max(1, abs(bias).max()))
    for each, exact in ((solution, gain), (early, gain), (discounted, values)):
        assert abs(each.values - exact).max() <= each.error_bound + 1e-11 * (1 + np.abs(exact).max())


def test_a_coarse_correction_solves_what_the_factors_alone_are_given_no_time_for(monkeypatch):
    family, gain, _, _ = howard("tandem")
    made, two_level = [], evaluation.TwoLevel
    monkeypatch.setattr(evaluation, "TwoLevel", lambda *given: made.append(given) or two_level(*given))
    with tuned(aggregation_from=0, iterations_before_aggregation=6, least_coarsening=1):
        solution = markova.solve(build(family), average=True)
    assert len(made) > 1
    assert solution.status == "converged"
    assert solution.values == pytest.approx(gain, abs=1e-9)


def test_a_bias_is_checked_from_a_state_that_the_chain_often_visits():
    """A few steps from everywhere crowd the states at a far edge, which take astronomically long to come back to."""
    solution = markova.solve(markova.declare(subjects.workshop(30_000).given), average=True, tolerance=1e-6)
    assert solution.status == "converged"
    assert "elimination" not in solution.trace.linear_solver
