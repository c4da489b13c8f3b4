"""Grids, walks and queues on which some policy takes astronomically long to end, and ties that rounding could break."""

from contextlib import suppress
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy import sparse

import markova
from markova.planning import SolveOptions, plan
from markova.planning.methods import METHODS, value_iteration
from tests.model.test_building import rows
from tests.planning.enlarged import tuned


def swept(model, discount=1):
    """Plain value iteration in SciPy, until nothing changes."""
    going = model.probability * (True if model.terminated is None else ~model.terminated)
    moves = sparse.csr_array((going, model.next_state, model.first_outcome), (model.n_pairs, model.n_states))
    values, acts = np.zeros(model.n_states), ~model.terminal
    while True:
        last = values.copy()
        values[acts] = np.maximum.reduceat(model.mean_reward + discount * (moves @ last), model.first_pair[:-1][acts])
        if abs(values - last).max() < 1e-13:
            return model.signed(values)


def policy_of(solution):
    return dict(zip(solution.states.tolist(), solution.policy.tolist(), strict=True))


def noisy_grid(side, control, pay, holes=()):
    """Each move goes astray but for a share `control`. Cell 0 and the holes end the episode."""
    outcomes = []
    for cell, action in product(set(range(1, side * side)) - set(holes), range(4)):
        y, x = divmod(cell, side)
        moves = [cell - (x > 0), cell - side * (y > 0), cell + (x < side - 1), cell + side * (y < side - 1)]
        outcomes += [
            (cell, action, t, (1 - control) / 4 + control * (j == action), pay(t)) for j, t in enumerate(moves)
        ]
    return markova.from_table(rows(*outcomes), terminal_states=[0, *holes])


SLOW_POLICIES = {
    "cliff": lambda: markova.builtin("cliff_walking", height=25, width=25, slip=0.3),
    "long cliff": lambda: markova.builtin("cliff_walking", height=5, width=80, slip=0.45),
    "steps to a corner": lambda: noisy_grid(30, 0.6, lambda _: -1),
    "a sure goal": lambda: noisy_grid(25, 0.9, lambda cell: int(cell == 0)),
    "a goal among holes": lambda: noisy_grid(25, 0.8, lambda cell: int(cell == 0), holes=(26, 300, 410)),
}


@pytest.mark.parametrize("name", SLOW_POLICIES)
def test_auto_converges_wherever_sweeps_do(name):
    model = SLOW_POLICIES[name]()
    for discount in (1 - 1e-10, 1):
        solution, best = markova.solve(model, discount=discount), swept(model, discount)
        assert solution.status == "converged"
        assert abs(solution.values - best).max() <= solution.error_bound + 1e-9
    average = markova.solve(model, average=True)
    assert (average.status, abs(average.values).max()) == ("converged", 0)
    assert average.bias == pytest.approx(best, abs=1e-5)
    assert markova.solve(model, discount=1, method="policy_iteration").values == pytest.approx(best, abs=2e-6)


def test_a_cost_that_no_policy_can_put_off_for_ever():
    solution = markova.solve(noisy_grid(20, 0.9, lambda cell: -(cell == 0)), discount=1)
    assert solution.status == "converged"
    assert abs(solution.values[1:] + 1).max() <= solution.error_bound


def two_basins(n, ridge, rest=None):
    """A walk that drifts down below the ridge and up from there, and its shares of time by detailed balance."""
    ups, outcomes, weights = [Fraction(1 if s < ridge else 9, 10) for s in range(n)], [], [Fraction(1)]
    for s, up in enumerate(ups):
        moves = (min(s + 1, n - 1), up), (max(s - 1, 0), 1 - up)
        outcomes += [(s, "go", to, float(chance), int(s >= ridge)) for to, chance in moves]
        outcomes += [] if rest is None else [(s, "rest", s, 1, rest)]
    for s in range(n - 1):
        weights.append(weights[-1] * ups[s] / (1 - ups[s + 1]))
    return markova.from_table(rows(*outcomes)), np.array([float(weight / sum(weights)) for weight in weights])


@pytest.mark.parametrize("narrow_front", [-1, 300])
@pytest.mark.parametrize(("n", "ridge", "rest"), [(41, 15, None), (41, 20, None), (61, 35, None), (41, 15, 0.1)])
def test_a_chain_with_two_basins(n, ridge, rest, narrow_front):
    model, shares = two_basins(n, ridge, rest)
    with tuned(narrow_front=narrow_front):
        solution = markova.solve(model, average=True, include=["occupancy"])
    assert solution.status == "converged"
    assert abs(solution.values - shares[ridge:].sum()).max() <= solution.error_bound + 1e-13
    assert solution.occupancy == pytest.approx(shares, abs=1e-9)


def test_an_occupancy_that_cannot_be_checked_is_not_converged():
    with tuned(narrow_front=-1, widest_front=-1):
        assert markova.solve(two_basins(41, 20)[0], discount=0.9, include=["occupancy"]).status == "precision_limit"


def test_equal_gains_go_to_the_better_bias():
    # Stopping costs 1, and the loop, whose costs cancel, has a bias of 8/3.
    loop = [("a", "go", "b", 1, 2), ("b", "go", "c", 1, 1), ("c", "go", "a", 1, -3)]
    outcomes = rows(("s", "go", "a", 1, 1), ("s", "stop", "s", 1, 1, True), *loop, amount="cost")
    assert policy_of(markova.solve(markova.from_table(outcomes), average=True))["s"] == "stop"


def test_running_out_of_time_is_no_fault_of_the_model():
    ring = [(s, "go", (s + 1) % 20, 1, -1 if s else 5) for s in range(20)]
    model = markova.from_table(rows(*ring, *((s, "quit", s, 1, 0, True) for s in range(20))))
    for method in ("auto", "value_iteration", "policy_iteration"):
        solution = plan(model, SolveOptions(discount=1, method=method), should_stop=lambda: True)
        assert (solution.status, solution.error_bound) == ("budget_reached", np.inf)


def test_policy_iteration_from_a_random_policy_on_the_textbooks_gridworld():
    """Sutton and Barto (2018), figure 4.1: the policy that is greedy for the random one's values is optimal."""
    options = {"discount": 1, "method": "policy_iteration", "initial_policy": "uniform", "include": ["iterates"]}
    moves = [(0, -1), (-1, 0), (0, 1), (1, 0)]
    cells = [
        (4 * y + x, a, 4 * min(max(y + dy, 0), 3) + min(max(x + dx, 0), 3), 1, -1)
        for y, x, (a, (dy, dx)) in product(range(4), range(4), enumerate(moves))
        if 0 < 4 * y + x < 15
    ]
    first, second = markova.solve(markova.from_table(rows(*cells), terminal_states=[0, 15]), **options).iterates.values
    assert first[:4] == pytest.approx([0, -14, -20, -22])
    assert second[:4] == pytest.approx([0, -1, -2, -3])


SWAP = markova.from_table(rows(("a", "stay", "a", 1, 1), ("a", "go", "b", 1, 0), ("b", "back", "a", 1, 3)))


def test_the_textbook_methods_under_the_average():
    shown = markova.solve(SWAP, average=True, method="policy_iteration", include=["iterates"]).iterates
    assert np.array(shown.values) == pytest.approx(np.array([[1, 1], [1.5, 1.5]]))
    assert np.array(shown.bias) == pytest.approx(np.array([[0, 2], [-0.75, 0.75]]))
    # The best policy is periodic.
    solution = markova.solve(SWAP, average=True, method="value_iteration", include=["iterates"])
    assert np.array(solution.iterates.values[:3]).tolist() == [[1, 3], [3, 4], [4, 6]]
    assert (solution.status, solution.policy[0]) == ("converged", "go")
    assert solution.values == pytest.approx([1.5, 1.5], abs=1e-6)


@pytest.mark.parametrize(("off", "status"), [(0, "converged"), (1, "precision_limit")])
def test_a_method_that_is_registered_for_a_horizon_is_run_and_checked(monkeypatch, off, status):
    def backups(task):
        return (backup._replace(after=backup.after + off) for backup in value_iteration.backups(task))

    monkeypatch.setitem(METHODS["backward_induction"].backups, "finite_horizon", backups)
    solution = markova.solve(SWAP, horizon=3, method="backward_induction")
    assert (solution.status, solution.values.tolist()) == (status, [4 + off, 6 + off])
    assert solution.error_bound == pytest.approx(off, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_an_inventory_from_past_sales(seed):
    """Against the best (s, S) rule's cost by renewal theory, with holding at 1 and shortage at 9."""
    rng, top = np.random.default_rng(seed), 150
    sales, fixed_cost = rng.integers(1, 26, rng.integers(2, 7)), float(rng.choice([5, 64, 200]))
    chance, visits = np.bincount(sales, minlength=top) / len(sales), np.eye(top)[0]
    for sold in range(1, top):
        visits[sold] = chance[1 : sold + 1] @ visits[sold - 1 :: -1]
    left = np.arange(top)[:, None, None] - np.arange(top)[:, None] - sales
    costs = fixed_cost + (visits * np.maximum(left, -9 * left).mean(2)).cumsum(1)
    solution = markova.solve(markova.builtin("inventory", demand=sales.tolist(), fixed_cost=fixed_cost), average=True)
    assert solution.start_value == pytest.approx((costs / visits.cumsum()).min(), abs=2e-6)
    assert None not in solution.policy.tolist()


def weighted(*outcomes):
    return markova.from_table(rows(*outcomes), normalize=True)


@pytest.mark.parametrize("chance", [1e-6, 1e-12, 1e-17])
def test_a_bias_that_rounded_rewards_could_falsify_is_not_converged(chance):
    solution = markova.solve(weighted((0, 0, 0, 1, 1), (0, 0, 1, chance, 2), (1, 0, 1, 1, 1)), average=True)
    assert solution.status != "converged" or solution.bias[0] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("chance", [1e-9, 1e-12, 1e-20])
@pytest.mark.parametrize("wait", [[(0, "wait", 0, 1, 0)], [(0, "wait", 3, 1, 0), (3, "back", 0, 1, 0)]])
def test_a_rare_way_to_a_better_bias_is_waited_for(chance, wait):
    ends = [(0, "pay", 2, 1, -1000), (1, "on", 2, 1, -1), (2, "on", 2, 1, 0)]
    solution = markova.solve(weighted(*wait, (0, "wait", 1, chance, 0), *ends), average=True)
    assert (solution.policy[0], solution.bias[0]) == ("wait", pytest.approx(-1))


def test_rewards_that_cancel_give_no_infinity_of_the_wrong_sign():
    model = weighted((0, 0, 0, 0.3, 7e14 + 3.25), (0, 0, 0, 0.7, -3e14), (0, 1, 0, 1, -0.97))
    assert markova.evaluate(model, "uniform", discount=1).values[0] != -np.inf


def test_a_large_gain_elsewhere_hides_no_gamble():
    loops = [(1, 0, 1, 1, 2), (2, 0, 2, 1, -1), (3, 0, 3, 1, 1e15)]
    model = weighted((0, "stop", 0, 1, 5, True), (0, "bet", 1, 1, 0), (0, "bet", 2, 1, 0), *loops)
    with suppress(markova.InvalidInput):
        assert markova.solve(model, discount=1).error_bound == np.inf


def test_actions_that_all_but_tie_need_no_exact_policy_iteration():
    tandem = {
        "state": {"queue": {"max": 200, "size": 2}},
        "action": {"fast": {"max": 1, "size": 2}},
        "random": {"moves": "[bernoulli(0.4), *[bernoulli(0.35 + 0.25 * fast[i] if queue[i] else 0) for i in [0, 1]]]"},
        "next": {"queue": "[min(queue[i] + moves[i] - moves[i + 1], 200) for i in [0, 1]]"},
        "cost": "sum(queue) + 5 * sum(fast)",
    }
    solution = markova.solve(markova.declare(tandem).listed(), average=True)
    assert solution.status == "converged"
    assert "elimination" not in solution.trace.linear_solver
    assert "elimination" not in solution.trace.linear_solver
