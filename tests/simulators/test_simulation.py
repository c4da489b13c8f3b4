import numpy as np
import pytest
from scipy import stats

from markova import InvalidInput, builtin, evaluate, from_gymnasium, from_table, simulate
from markova.simulators.simulation import runner

COIN = from_table({"state": [0, 0], "action": [0, 0], "next_state": [0, 0], "probability": [0.3, 0.7], "cost": [1, 0]})
WALK = builtin("random_walk")


def test_returns_have_their_distribution():
    played, exact = simulate(COIN, {0: 0}, episodes=50_000, max_episode_steps=20, seed=0), stats.binom(20, 0.3)
    assert played.mean_return == pytest.approx(6, abs=4 * played.std_error)
    assert played.std_error == pytest.approx(exact.std() / 50_000**0.5, rel=0.02)
    assert played.quantiles.value.tolist() == exact.ppf(played.quantiles.probability).tolist()
    assert (played.status, played.mean_length, played.cut_share) == ("completed", 20, 1)


def test_the_mean_is_the_exact_value_of_a_mixed_policy():
    lake = from_gymnasium("FrozenLake-v1")
    policy = {state: {1: 0.6, 2: 0.4} for state in lake.states[~lake.terminal].tolist()}
    played = simulate(lake, policy, discount=0.9, episodes=100_000, seed=0)
    assert played.mean_return == pytest.approx(
        evaluate(lake, policy, discount=0.9).start_value, abs=4 * played.std_error
    )
    assert played.max_episode_steps == 100


def test_an_episode_that_ends_on_its_last_step_is_not_cut():
    # The walk's ends are three steps away, and two of its eight paths go straight there.
    played = simulate(WALK, "uniform", episodes=40_000, max_episode_steps=3, seed=0)
    assert played.cut_share == pytest.approx(0.75, abs=0.01)


def test_stages_are_followed_in_order_and_end_with_the_final_values():
    model = from_table({"state": [0, 0], "action": ["a", "b"], "next_state": [0, 0], "cost": [1, 8]})
    played = simulate(model, policy_by_stage=[{0: "a"}, {0: "b"}], final_values=100, discount=0.5)
    assert (played.mean_return, played.std_error, played.cut_share) == (1 + 4 + 25, 0, 0)


@pytest.mark.parametrize(("cores", "round_steps"), [(1, 2**20), (5, 37)])
def test_a_seed_decides_the_result_however_the_work_is_split(monkeypatch, cores, round_steps):
    expected = simulate(WALK, "uniform", episodes=3000, discount=0.9)
    monkeypatch.setattr(runner, "cores", lambda: cores)
    monkeypatch.setattr(runner, "ROUND_STEPS", round_steps)
    again = simulate(WALK, "uniform", episodes=3000, discount=0.9, seed=expected.seed)
    assert (again.mean_return, again.std_error) == (expected.mean_return, expected.std_error)


def test_the_steps_are_those_behind_the_figures():
    played = simulate(WALK, "uniform", episodes=50, max_episode_steps=8, include=["steps"], seed=1)
    steps, over = played.steps, played.steps.terminated | played.steps.truncated
    assert (steps.reward.sum() / 50, steps.truncated.sum() / 50) == (played.mean_return, played.cut_share)
    assert np.array_equal(steps.state[1:][~over[:-1]], steps.next_state[:-1][~over[:-1]])
    assert steps.episode[over].tolist() == list(range(50))
    few = simulate(WALK, "uniform", episodes=50, max_episode_steps=8, include=["steps"], seed=1, max_listed_steps=5)
    assert (few.steps.state.tolist(), few.steps_left_out) == (steps.state[:5].tolist(), len(over) - 5)


def test_time_runs_out_between_episodes_or_within_one():
    played = simulate(COIN, "uniform", episodes=10**6, max_seconds=1e-9, seed=0)
    assert played.status == "budget_reached"
    assert played.mean_return == simulate(COIN, "uniform", episodes=played.episodes, seed=0).mean_return
    with pytest.raises(InvalidInput, match="No episode ended"):
        simulate(COIN, "uniform", max_episode_steps=None, max_seconds=0.01)


def test_huge_returns_are_summarised_or_refused():
    model = from_table({"state": [0], "action": [0], "next_state": [0], "reward": [1e306]})
    assert simulate(model, "uniform", max_episode_steps=10).mean_return == pytest.approx(1e307)
    with pytest.raises(InvalidInput, match="overflow"):
        simulate(model, "uniform")


def test_episodes_that_start_in_a_terminal_state_return_nothing():
    table = {"state": ["on"], "action": ["go"], "next_state": ["off"], "reward": [4]}
    model = from_table(table, terminal_states=["off"], start={"on": 0.25, "off": 0.75})
    played = simulate(model, "uniform", episodes=10_000, seed=0)
    assert played.mean_return == pytest.approx(1, abs=4 * played.std_error)
    assert (played.status, played.mean_length) == ("completed", played.mean_return / 4)
    assert {simulate(model, "uniform", episodes=1, seed=seed).mean_return for seed in range(30)} == {0, 4}
