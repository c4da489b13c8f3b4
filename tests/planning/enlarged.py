"""Large models whose answers are known, since they are small ones side by side, repeated, split and shuffled."""

from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from itertools import islice, product
from math import inf

import numpy as np

import markova
from markova import threads
from markova.planning import SolveOptions, plan
from markova.planning.tuning import TUNING
from tests.planning.exact import END, LEAK, Exact, random_rows

AMOUNTS = [(-2, -1, 0, 0, 0, 0, 1), (-3, -1, -1, 0, 2), (0, 0, 0, 0, 0, 1), (0, -1), (0.125, 0.75, -0.375)]
CRITERIA = [{"discount": 0.95}, {"discount": 1}, {"average": True}, {"horizon": 4}]
HUGE = 10**12
# Each size at which planning changes its ways, at a value that always takes the other way and at one that never does
THRESHOLDS = {
    "shared_rows_from": (0, HUGE),
    "parallel_backup_from": (0, HUGE),
    "single_stages_from": (0, HUGE),
    "stage_batch": (0, HUGE),
    "short_row": (0, HUGE),
    "wide_row": (0, HUGE),
    "deflation_leak": (0, HUGE),
    "aggregation_from": (0, HUGE),
    "iterations_before_aggregation": (1, 100),
    "least_coarsening": (1, HUGE),
    "idle_policies": (-1, 300),
    "dense_states": (0, 500),
    "trial_sweeps": (1, 100),
    "plain_krylov_iterations": (1, 100),
    "wavefront_from": (0, HUGE),
    "narrow_front": (-1, HUGE),
    "slow_improvements": (0, HUGE),
    "blow_up": (1, 1e300),
    "free_rounds": (0, HUGE),
    "grain": (1, HUGE),
}


@contextmanager
def tuned(grain=threads.GRAIN, **thresholds):
    usual, usual_grain = asdict(TUNING), threads.GRAIN
    vars(TUNING).update(thresholds)
    threads.GRAIN = grain
    try:
        yield
    finally:
        vars(TUNING).update(usual)
        threads.GRAIN = usual_grain


def random_tuning(rng):
    return {name: rng.choice(np.array(ends, object)) for name, ends in THRESHOLDS.items() if rng.random() < 0.5}


@cache
def small(seed):
    """A model's rows, and its exact values under each criterion. They are None where it may have no total."""
    problem = Exact(rows := random_rows(seed, AMOUNTS[seed % len(AMOUNTS)]))
    patient = problem.best_policy(1 - LEAK)
    gain, bias = problem.gain_and_bias(patient)
    return rows, {
        "discounted": problem.values(problem.best_policy(0.95), 0.95),
        "total": None if problem.has_no_total() else problem.totals(patient),
        "average": gain,
        "bias": bias,
        "finite_horizon": problem.stage_values([problem.policies()] * 4, 1, 0)[0],
    }


class Enlarged:
    """A split state's copies have the same actions, whose chances are dealt out among the next state's copies."""

    def __init__(self, seed, parts=None, pool=40):
        rng, self.rows, self._origin = np.random.default_rng(seed), [], {}
        chosen = (part for part in rng.integers(pool, size=40).tolist() if small(part)[1]["total"] is not None)
        for place, part in enumerate(islice(chosen, parts or rng.integers(1, 9))):
            copies, repeats, spread = rng.choice([1, 2, 7, 12]), rng.choice([1, 5, 9]), rng.choice([1, 2, 4])
            for (number, row), copy in product(enumerate(small(part)[0]), range(copies)):
                state = f"{place}.{row['state']}.{copy}"
                self._origin[state] = part, row["state"]
                for target in np.random.default_rng([seed, number, copy // 2]).integers(copies, size=spread):
                    to = END if row["next_state"] == END else f"{place}.{row['next_state']}.{target}"
                    outcome = row | {"state": state, "next_state": to}
                    self.rows += [outcome | {"action": f"{row['action']}.{each}"} for each in range(repeats)]
        # Pairs come in any order. Their outcomes keep theirs, so that repeated actions have equal rows.
        rank = {pair: rng.random() for pair in dict.fromkeys((row["state"], row["action"]) for row in self.rows)}
        self.rows.sort(key=lambda row: rank[row["state"], row["action"]])

    def build(self):
        ends = [END] if any(row["next_state"] == END for row in self.rows) else []
        return markova.from_table(self.rows, terminal_states=ends, normalize=True)

    def exact(self, states, name):
        origins = map(self._origin.get, states)
        return np.array([float(small(origin[0])[1][name][origin[1]]) if origin else 0.0 for origin in origins])

    def chain(self, states, policy):
        """A policy's mean rewards and matrix, in which one more state stands for the end."""
        index, n = {state: at for at, state in enumerate(states)}, len(states)
        reward, moves = np.zeros(n + 1), np.zeros((n + 1, n + 1))
        for row in self.rows:
            if policy[at := index[row["state"]]] == row["action"]:
                moves[at, n if row["terminated"] else index[row["next_state"]]] += row["probability"]
                reward[at] += row["probability"] * row["reward"]
        ends = moves.sum(1) == 0
        assert np.array_equal(ends[:-1], states == END), "a state has no action of its own"
        moves[ends, n] = 1
        return reward / moves.sum(1), moves / moves.sum(1, keepdims=True)

    def attained(self, solution):
        """What the returned policy earns, by dense linear algebra, and under the average its bias too."""
        reward, moves = self.chain(solution.states, solution.policy)
        identity = np.eye(len(reward))
        if solution.criterion == "discounted":
            return np.linalg.solve(identity - 0.95 * moves, reward)[:-1], None
        limit = (identity + moves) / 2
        for _ in range(24):
            limit = limit @ limit
            limit /= limit.sum(1, keepdims=True)
        gain = (limit @ reward)[:-1]
        bias = np.linalg.solve(identity - moves + limit, reward - limit @ reward)[:-1]
        if solution.criterion == "average":
            return gain, bias
        return np.where(abs(gain) > 1e-11, np.copysign(inf, gain), bias), None

    def assert_true(self, solution):
        """All that a solution claims holds, whatever its status."""
        best = self.exact(solution.states, solution.criterion)
        assert gap(solution.values, best) <= solution.error_bound + 1e-13
        assert solution.status != "converged" or solution.error_bound <= solution.tolerance
        if solution.criterion != "finite_horizon":
            values, bias = self.attained(solution)
            assert gap(values, best) <= solution.policy_loss_bound + 1e-8
            if bias is not None and solution.status == "converged":
                assert gap(solution.bias, bias) <= 2e-6
                assert gap(solution.bias, self.exact(solution.states, "bias")) <= 2e-6


def gap(found, exact):
    return abs(np.subtract(found, exact, out=np.zeros(len(exact)), where=found != exact)).max()


def stopped_at(model, options, poll):
    """The solution of a run that is told to stop from that poll on, and how often it asked."""
    polls = []
    return plan(model, SolveOptions(**options), lambda: polls.append(None) or len(polls) > poll), len(polls)


def check_enlarged(seed, pool=40):
    """One model under a random tuning: each criterion in full, and stopped at a random point."""
    problem, rng = Enlarged(seed, pool=pool), np.random.default_rng(seed)
    with tuned(**random_tuning(rng)):
        for options in CRITERIA:
            solution, polls = stopped_at(problem.build(), options, inf)
            problem.assert_true(solution)
            assert solution.status == "converged"
            assert solution.policy_loss_bound <= 3e-6
            problem.assert_true(stopped_at(problem.build(), options, rng.integers(polls + 1))[0])
