"""Measures under every criterion and kind of policy, against exact arithmetic."""

from dataclasses import replace
from fractions import Fraction
from math import inf, isnan

import numpy as np
import pytest

import markova
from markova.model import Measure
from markova.planning import SolveOptions
from markova.planning.tuning import TUNING
from markova.solving import plan
from tests.planning.exact import Exact, largest_gap, random_rows
from tests.planning.test_conformance import ORACLE, random_mix

AMOUNTS = {"mixed": (-2, -1, 0, 0, 1, 3), "rare": (0, 0, 0, 0, 1), "large": (1e3 / 7, 0.1, 2e3)}


class Measured:
    """A random model, and for each measure the same model with that as its reward."""

    def __init__(self, seed, most_states=4):
        rng, rows = np.random.default_rng(seed), random_rows(seed, (-1, -2, -3), most_states)
        self.problem = Exact(rows)
        self.twins = {
            name: Exact([row | {"reward": float(rng.choice(amounts))} for row in rows])
            for name, amounts in AMOUNTS.items()
        }
        model, n = self.problem.model, len(self.problem.states)
        self.start = [Fraction(1, n)] * n if seed % 2 else [Fraction(state == 0) for state in range(n)]
        start = None if seed % 2 else np.eye(model.n_states)[0]
        measures = {name: Measure(t.model.mean_reward, slack=t.model.reward_slack) for name, t in self.twins.items()}
        self.model = replace(model, measures=measures, start=start)

    def from_start(self, values):
        return sum(chance * value for chance, value in zip(self.start, values, strict=True) if chance)

    def check(self, solution, values_of, oracle=0):
        for name, twin in self.twins.items():
            found = solution.measures[name]
            assert largest_gap([found.value], [self.from_start(values_of(twin))]) <= found.error_bound + oracle
            assert solution.status != "converged" or found.error_bound <= solution.tolerance


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("criterion", [{"discount": 0}, {"discount": 0.95}, {"average": True}])
def test_a_stationary_policy(seed, criterion):
    case, discount = Measured(seed), criterion.get("discount")

    def exact(policy):
        return lambda twin: twin.gain_and_bias(policy)[0] if discount is None else twin.values(policy, discount)

    mix = random_mix(case.problem, seed)
    case.check(evaluated := markova.evaluate(case.model, mix, **criterion), exact(mix), ORACLE)
    solved = markova.solve(case.model, **criterion)
    assert solved.status == evaluated.status == "converged"
    cut_short = markova.solve(case.model, max_iterations=1, **criterion)
    for solution in (solved, cut_short, plan(case.model, SolveOptions(**criterion), lambda: True)):
        case.check(solution, exact(case.problem.policy_of(solution.policy)), ORACLE)


@pytest.mark.parametrize("seed", range(60))
def test_totals(seed):
    case = Measured(seed)
    for policy in (case.problem.policies()[seed % len(case.problem.policies())], random_mix(case.problem, seed)):
        solution = markova.evaluate(case.model, policy, discount=1)
        assert solution.status == "converged"
        for name, twin in case.twins.items():
            found, exact = solution.measures[name], case.from_start(twin.totals(policy))
            if isnan(found.value):
                assert isnan(exact) or twin.has_no_total()
                assert any(name in warning for warning in solution.warnings)
            else:
                assert largest_gap([found.value], [exact]) <= found.error_bound + ORACLE


def chain(*rows, start):
    table = [dict(zip(("state", "next_state", "probability", "reward"), row, strict=True), action=0) for row in rows]
    model = markova.from_table(table, start=start)
    return replace(model, mean_reward=0 * model.mean_reward, reward=None, measures={"m": Measure(model.mean_reward)})


@pytest.mark.parametrize(("start", "total"), [("rest", 0), ("once", 7), ("gain", inf), ("bet", None), ("up", None)])
def test_a_total_depends_only_on_what_the_start_reaches(start, total):
    rows = [("rest", "rest", 1, 0), ("once", "rest", 1, 7), ("gain", "gain", 1, 1), ("lose", "lose", 1, -1)]
    rows += [("bet", "gain", 0.5, 0), ("bet", "lose", 0.5, 0), ("up", "down", 1, 1), ("down", "up", 1, -1)]
    solution = markova.solve(chain(*rows, start=start), discount=1)
    value = solution.measures["m"].value
    assert (solution.status, None if isnan(value) else value) == ("converged", total and pytest.approx(total))
    assert (total is None) == any("'m' has no total" in warning for warning in solution.warnings or ())


def amounts_by_stage(case, twin, policies):
    chances, amounts = np.array(case.start), []
    for rewards, moves in map(twin.chain, policies):
        amounts.append(chances @ np.array(rewards))
        chances = chances @ np.array(moves)
    return amounts


@pytest.mark.parametrize("seed", range(30))
def test_a_horizon(seed):
    case, horizon, discount = Measured(seed), 1 + seed % 5, [1, 0.9, 0][seed % 3]
    options = {"horizon": horizon, "discount": discount, "final_values": 100}
    mixes = [random_mix(case.problem, seed + stage) for stage in range(horizon)]
    runs = [
        (markova.evaluate(case.model, mixes[0], **options), mixes[:1] * horizon),
        (markova.evaluate(case.model, policy_by_stage=mixes, **options), mixes),
    ]
    for limits in ({}, {"max_iterations": 1}, {"tolerance": 1e-300}, {"max_seconds": 1e-9}):
        solution = markova.solve(case.model, **options, **limits)
        runs.append((solution, list(map(case.problem.policy_of, solution.policy_by_stage))))
    assert all(solution.status == "converged" for solution, _ in runs[:3])
    for solution, policies in runs:
        case.check(solution, lambda twin: twin.stage_values([[each] for each in policies], discount, 0)[0])  # noqa: B023
        for name, twin in case.twins.items():
            found, exact = solution.measures[name].by_stage, np.array(amounts_by_stage(case, twin, policies), float)
            known = ~np.isnan(found) | (solution.status == "converged")
            assert found[known] == pytest.approx(exact[known], rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("shared_sweeps", [0, 150])
def test_every_way_to_propose_values(seed, shared_sweeps, monkeypatch):
    for name, value in {"dense_states": 0, "single_stages_from": 0, "shared_sweeps": shared_sweeps}.items():
        monkeypatch.setattr(TUNING, name, value)
    test_a_stationary_policy(seed, {"discount": 0.95})
    test_a_stationary_policy(seed, {"average": True})
    test_totals(seed)
    test_a_horizon(seed)


@pytest.mark.parametrize("criterion", [{"discount": 0.999}, {"average": True}, {"discount": 1}, {"horizon": 300}])
def test_a_slow_walk(criterion):
    """A fair walk from k steps k (n − k) times before it reaches 0 or n, and each measure is also a reward."""
    n, ends = 400, "average" not in criterion
    state = np.arange(ends, n + (not ends)).repeat(2)
    rows = {"state": state, "action": 0 * state, "next_state": (state + np.tile([-1, 1], len(state) // 2)).clip(0, n)}
    amounts = {f"m{at}": (state / n) ** at for at in range(5)}
    given = {"normalize": True, "start": 100, "terminal_states": [0, n] * ends}
    solution = markova.solve(
        markova.from_table(rows | amounts | {"reward": state * 1.0}, measures=[*amounts], **given), **criterion
    )
    assert solution.status == "converged"
    assert criterion != {"discount": 1} or solution.measures["m0"].value == pytest.approx(100 * 300)
    for name, found in solution.measures.items():
        alone = markova.solve(markova.from_table(rows | {"reward": amounts[name]}, **given), **criterion)
        assert abs(found.value - alone.start_value) <= found.error_bound + alone.error_bound


def test_a_very_long_horizon_converges():
    model = chain((0, 1, 1, 0.3), (1, 0, 0.5, 0.3), (1, 1, 0.5, 0.3), start=0)
    solution = markova.solve(model, horizon=20_000, tolerance=1e-7)
    assert (solution.status, solution.measures["m"].value) == ("converged", pytest.approx(6000, abs=1e-7))


def test_a_partial_policy_and_terminal_values():
    table = {"state": ["a", "a", "b"], "action": ["go", "stray", "go"], "next_state": ["end", "b", "end"]}
    model = markova.from_table(table | {"reward": [1, 2, 3]}, terminal_values={"end": 50}, start="a")
    model = replace(model, measures={"m": Measure(np.array([4.0, 5, 6]))})
    for criterion in ({"discount": 0.5}, {"discount": 1}, {"horizon": 3}):
        assert markova.evaluate(model, {"a": "go", "b": None}, **criterion).measures["m"].value == pytest.approx(4)


def test_a_measure_decides_the_status_and_may_widen_a_default_tolerance():
    model = chain((0, 1, 1, 1e12 / 3), (1, 0, 1, 1e11 / 7), start=0)
    assert markova.solve(model, discount=0.9, tolerance=1e-6).status == "precision_limit"
    solution = markova.solve(model, discount=0.9)
    assert solution.status == "converged"
    assert solution.measures["m"].error_bound <= solution.tolerance <= 1e-9 * solution.measures["m"].value * 1.01
