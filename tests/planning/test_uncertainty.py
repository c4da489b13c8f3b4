"""The worst case, against rational arithmetic and linear programs."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import binom, binomtest

import markova
from markova.planning import SolveOptions
from markova.solving import Progress, plan
from tests.planning.exact import END, Exact, random_rows

SETS = [{"relative": 0.25}, {"relative": 1.5}, {"l1": 0.375}, {"l1": 2.0}, {"intervals": True}]
WORTH = 2  # of the terminal state


class Game(Exact):
    """A small model in which the opponent fills the outcomes from the worst, and moves until it gains nothing."""

    def __init__(self, seed, sign=1):
        rng, rows = np.random.default_rng(seed), random_rows(seed, most_states=3)
        rows += [row | {"probability": 0, "reward": -4.0, "next_state": END} for row in rows if rng.random() < 0.2]
        rows.append(rows[0] | {"next_state": END})
        super().__init__(rows)
        self.uncertainty, self.sign = SETS[seed % len(SETS)], sign
        for pair in self.pairs():
            total = sum(row["probability"] for row in pair)
            for row in pair:
                p = row["nominal"] = row["probability"] = Fraction(row["probability"], total)
                low, high = np.floor(8 * float(p)) - rng.integers(3), np.ceil(8 * float(p)) + rng.integers(3)
                row |= {"probability_low": max(low / 8, 0.0), "probability_high": min(high / 8, 1.0)}
        table = {name: [row[name] for row in rows] for name in rows[0] if name not in ("nominal", "reward")}
        table["probability"] = list(map(float, table["probability"]))
        table["reward" if sign > 0 else "cost"] = [sign * row["reward"] for row in rows]
        self.model = markova.from_table(table, terminal_values={END: sign * WORTH}, start=0)
        for row in rows:
            row["paid"] = Fraction(row["reward"])

    def pairs(self):
        return [rows for actions in self.outcomes.values() for rows in actions.values()]

    def q(self, state, action, values, discount):
        """Also leaves the opponent's choice in the rows."""
        rows = self.outcomes[state][action]

        def target(row):
            row["reward"] = row["paid"] + discount * WORTH * (row["next_state"] == END)
            goes_on = row["next_state"] != END and not row["terminated"]
            return row["reward"] + (discount * values[row["next_state"]] if goes_on else 0)

        ordered = sorted(rows, key=target)
        limits = [self._limits(row, row is ordered[0]) for row in ordered]
        left = 1 - sum(low for low, _ in limits)
        for row, (low, high) in zip(ordered, limits, strict=True):
            row["probability"], left = low + min(high - low, left), max(left - (high - low), 0)
        return sum(row["probability"] * target(row) for row in rows)

    def _limits(self, row, is_worst):
        ((kind, size),), p = self.uncertainty.items(), row["nominal"]
        if kind == "relative":
            return max(p * (1 - Fraction(size)), 0), p * (1 + Fraction(size))
        if kind == "l1":
            return 0, p + is_worst * Fraction(size) / 2
        return Fraction(row["probability_low"]), Fraction(row["probability_high"])

    def backup(self, values, discount, policy=None):
        q = {s: {a: self.q(s, a, values, discount) for a in self.outcomes[s]} for s in self.states}
        if policy is None:
            return [max(q[s].values()) for s in self.states]
        mixes = {s: each if isinstance(each, dict) else {each: 1} for s, each in policy.items()}
        return [sum(Fraction(chance) * q[s][a] for a, chance in mixes[s].items()) for s in self.states]

    def worst(self, policy, discount):
        values = [0] * len(self.states)
        while self.backup(values, discount, policy) != values:
            values = list(self.values(policy, discount))
        return values

    def stages(self, policies, discount, final):
        values = [[final] * len(self.states)]
        for policy in reversed(policies):
            values.insert(0, self.backup(values[0], discount, policy))
        return values[:-1]

    def nominal(self, policy, discount):
        self.backup([0] * len(self.states), discount)
        for row in (row for pair in self.pairs() for row in pair):
            row["probability"] = row["nominal"]
        return self.values(policy, discount)[0]

    def own(self, listed):
        """A result's list, in the order of `states` and as rewards."""
        return [listed[self.model.states.tolist().index(state)] for state in self.states]

    def gap(self, found, exact):
        return max(abs(self.sign * Fraction(x) - y) for x, y in zip(self.own(found), exact, strict=True))

    def chosen(self, actions):
        return dict(zip(self.states, self.own(actions), strict=True))

    def mixed(self, seed):
        rng, sizes = np.random.default_rng(seed), {1: [1], 2: [0.25, 0.75], 3: [0.5, 0.125, 0.375]}
        return {s: dict(zip(a, rng.permutation(sizes[len(a)]).tolist(), strict=True)) for s, a in self.outcomes.items()}


@pytest.mark.parametrize("seed", range(30))
def test_discounted_values_and_their_bounds_at_every_stop(seed):
    game, discount = Game(seed, (-1) ** seed), Fraction([0.0, 0.5, 0.875, 1 - 2**-10][seed % 4])
    worst = {str(policy): game.worst(policy, discount) for policy in game.policies()}
    best = list(map(max, zip(*worst.values(), strict=True)))
    options = {"discount": float(discount), "uncertainty": game.uncertainty}
    stops = [{"max_iterations": 1}, {"max_iterations": 2}, {"method": "value_iteration", "max_iterations": 9}]
    for stop in [*stops, {"tolerance": 1e-300}, {}]:
        found = markova.solve(game.model, **options, **stop, include=["q_values"])
        policy = game.chosen(found.policy)
        assert game.gap(found.values, best) <= found.error_bound
        assert max(x - y for x, y in zip(best, worst[str(policy)], strict=True)) <= found.policy_loss_bound
    assert found.status == "converged"
    assert game.sign * found.nominal_start_value == pytest.approx(game.nominal(policy, discount), abs=1e-6)
    q = found.q_values
    exact = [game.q(state, action, best, discount) for state, action in zip(q.state, q.action, strict=True)]
    assert game.sign * q.value == pytest.approx(np.array(exact, float), abs=3e-6)

    for stop in ({"max_iterations": 1}, {}):
        found = markova.evaluate(game.model, game.mixed(seed), **options, **stop)
        assert game.gap(found.values, game.worst(game.mixed(seed), discount)) <= found.error_bound
    assert found.status == "converged"


@pytest.mark.parametrize("seed", range(15))
def test_a_horizon_and_its_bounds_at_every_stop(seed):
    game, discount, horizon = Game(seed, (-1) ** seed), Fraction(1, 1 + seed % 2), 4
    options = {"horizon": horizon, "discount": float(discount), "final_values": game.sign * 3}
    options |= {"uncertainty": game.uncertainty}
    best, policies = game.stages([None] * horizon, discount, 3), [game.mixed(seed + at) for at in range(horizon)]
    for stop in (1, 3, None):
        found = markova.solve(game.model, **options, max_iterations=stop)
        assert max(map(game.gap, found.values_by_stage, best)) <= found.error_bound
        attained = game.stages(list(map(game.chosen, found.policy_by_stage)), discount, 3)
        assert max(x - y for x, y in zip(best[0], attained[0], strict=True)) <= found.policy_loss_bound
        followed = markova.evaluate(game.model, policy_by_stage=policies, **options, max_iterations=stop)
        assert game.gap(followed.values, game.stages(policies, discount, 3)[0]) <= followed.error_bound < np.inf
    assert (found.status, followed.status) == ("converged", "converged")
    stages = list(map(game.chosen, found.policy_by_stage))
    plain = markova.evaluate(game.model, policy_by_stage=stages, **options | {"uncertainty": None})
    assert found.nominal_start_value == pytest.approx(plain.start_value, abs=1e-9)


def garnet(n, n_actions, width, seed=0):
    rng = np.random.default_rng(seed)
    state, action, _ = (axis.ravel() for axis in np.indices((n, n_actions, width)))
    table = {"state": state, "action": action, "next_state": (state + rng.integers(-3, n // 4, len(state))) % n}
    count = rng.multinomial(200, rng.dirichlet(np.full(width, 0.7), n * n_actions)).ravel()
    return table | {"count": count, "reward": rng.random(len(state)) + rng.random(n * n_actions).repeat(width)}


def least(targets, nominal, low, high, radius):
    """By a linear program over the probabilities and the sizes of their changes."""
    one, eye = np.ones(len(targets)), np.eye(len(targets))
    limits = np.block([[eye, -eye], [-eye, -eye], [0 * one, one]]), np.r_[nominal, -nominal, radius]
    bounds = [*zip(low * one, high * one, strict=True), *[(0, 1)] * len(one)]
    return linprog(np.r_[targets, 0 * one], *limits, [np.r_[one, 0 * one]], [1], bounds).fun


@pytest.mark.parametrize(
    ("uncertainty", "n", "width"),
    [({"l1": 0.3}, 300, 60), ({"relative": 0.4}, 3000, 7), ({"confidence": 0.9}, 200, 3), ({"confidence": 0.9}, 30, 9)],
)
def test_larger_models_meet_the_equation_of_the_linear_programs(uncertainty, n, width):
    table = garnet(n, 4, width)
    found = markova.solve(markova.from_table(table), discount=0.99, uncertainty=uncertainty)
    assert found.status == "converged"
    counts = table["count"].reshape(n, 4, width)
    targets = (table["reward"] + 0.99 * found.values[table["next_state"]]).reshape(counts.shape)

    def limits(count):
        if "l1" in uncertainty:
            return 0, 1, 0.3
        if "relative" in uncertainty:
            return 0.6 * count / 200, 1.4 * count / 200, 2
        risk = 0.1 / (4 * n) / (2 if width > 3 else 1)
        low, high = np.transpose([binomtest(each, 200).proportion_ci(1 - risk / width) for each in count])
        return low, high, np.sqrt(2 * np.log(2**width / risk) / 200) if width > 3 else 2

    for state in range(0, n, n // 3):
        q = [least(z, count / 200, *limits(count)) for z, count in zip(targets[state], counts[state], strict=True)]
        assert (found.values[state], found.policy[state]) == (pytest.approx(max(q), abs=1e-7), np.argmax(q))


def test_confidence_sets_cover_the_truth_and_not_by_far():
    """Each action's worst case is a lower limit on its mean, and with the rewards negated an upper one."""
    rng, chances, misses = np.random.default_rng(0), np.array([0.3, 0.8, 0.5]), 0
    table = {"state": [0] * 6, "action": [0, 0, 1, 1, 2, 2], "next_state": [0] * 6}
    for wins in rng.binomial(400, chances, (150, 3)):
        counted, limits = table | {"count": np.c_[wins, 400 - wins].ravel()}, []
        for name in ("reward", "cost"):
            model = markova.from_table(counted | {name: [1, 0] * 3})
            found = markova.solve(model, horizon=1, uncertainty={"confidence": 0.7}, include=["q_values"])
            limits.append(found.q_values.value)
        misses += not ((limits[0] <= chances) & (chances <= limits[1])).all()
    assert 0.15 < misses / 150 < 0.35


def gambles(wins, losses):
    """One state, and an action for each pair of counts."""
    actions = np.arange(len(wins)).repeat(2)
    table = {"state": 0 * actions, "action": actions, "next_state": 0 * actions, "count": np.c_[wins, losses].ravel()}
    return markova.from_table(table | {"reward": np.tile([1, 0], len(wins))})


@pytest.mark.parametrize("confidence", [0.01, 0.95, 1 - 1e-12])
def test_large_counts_widen_an_interval_by_less_than_one_trial(confidence):
    wins, losses = (10 ** np.random.default_rng(0).uniform(2.8, 7, (2, 200))).round()
    options = {"horizon": 1, "uncertainty": {"confidence": confidence}, "include": ["q_values"]}
    limits, tail = markova.solve(gambles(wins, losses), **options).q_values.value, (1 - confidence) / 400
    assert (binom.sf(wins - 1, wins + losses, limits) <= tail).all()
    assert (binom.sf(wins - 2, wins + losses, limits + 1e-10) >= tail).all()


@pytest.mark.parametrize("criterion", [{"horizon": 1}, {"discount": 0}])
def test_time_that_runs_out_while_confidence_sets_are_built_leaves_no_bound(criterion):
    model = gambles(np.full(40_000, 5000), np.full(40_000, 5000))
    found = markova.solve(model, **criterion, uncertainty={"confidence": 0.9}, max_seconds=1e-9)
    assert (found.status, found.error_bound, found.policy_loss_bound) == ("budget_reached", np.inf, np.inf)


def rows(names, *cells):
    return [dict(zip(names.split(), row, strict=True)) for row in cells]


def test_an_outcome_that_was_never_seen_is_feared_and_repeated_rows_are_one():
    counted = rows("state action next_state count cost", *[("s", "run", "s", 10, 0)] * 5, ("s", "run", "s", 0, 100))
    found = markova.solve(markova.from_table(counted), horizon=1, uncertainty={"confidence": 0.9})
    assert (found.start_value, found.nominal_start_value) == pytest.approx((100 * (1 - 0.05 ** (1 / 50)), 0))


def test_a_huge_penalty_on_a_bad_action_costs_no_accuracy():
    gamble = [
        ("s", "bad", "s", 0.5, -1e15),
        ("s", "bad", "s", 0.5, 0),
        ("s", "good", "s", 0.5, 3),
        ("s", "good", "s", 0.5, 1),
    ]
    model = markova.from_table(rows("state action next_state probability reward", *gamble))
    found = markova.solve(model, discount=0.99, uncertainty={"l1": 0.5})
    assert (found.status, found.values[0]) == ("converged", pytest.approx(150, abs=1e-6))


SLIPS = rows(
    "state action next_state probability reward spend",
    ("a", "go", "a", 1, 1, 2),
    ("a", "go", "b", 0, 0, 50),
    ("b", "go", "b", 1, 0, 7),
)


def test_measures_are_nominal_and_a_policy_must_cover_what_the_opponent_can_reach():
    model, partial = markova.from_table(SLIPS, measures=["spend"], start="a"), {"a": "go", "b": None}
    found = markova.solve(model, discount=0.5, uncertainty={"l1": 1})
    assert (found.start_value, found.nominal_start_value, found.measures["spend"].value) == pytest.approx((2 / 3, 2, 4))
    found = markova.evaluate(model, partial, discount=0.5, uncertainty={"relative": 1})
    np.testing.assert_allclose(found.values, [2, np.nan])
    with pytest.raises(markova.InvalidInput, match="needs an action for state 'b'"):
        markova.evaluate(model, partial, discount=0.5, uncertainty={"l1": 1})


def test_other_constants_reach_the_rows_that_only_the_opponent_uses():
    table = [{name: cell for name, cell in row.items() if name != "reward"} for row in SLIPS]
    model = markova.from_table(table, measures=["spend"], constants={"price": 1}, cost="price * spend")
    found = markova.solve(markova.with_constants(model, {"price": 3}), horizon=1, uncertainty={"l1": 1})
    assert found.values == pytest.approx([3 * 26, 3 * 7])


@pytest.mark.parametrize("criterion", [{"discount": 0.99}, {"horizon": 6}])
def test_a_run_goes_on_from_its_checkpoint(criterion):
    model, progress = markova.from_table(garnet(200, 3, 4)), Progress()
    options = SolveOptions(**criterion, uncertainty={"l1": 0.4})
    stopped = plan(model, options, lambda: progress.iterations >= 2, progress)
    assert stopped.status == "budget_reached"
    assert "horizon" in criterion or np.isnan(stopped.nominal_start_value)
    resumed, whole = plan(model, options, None, Progress.of(progress.checkpoint())), plan(model, options)
    assert resumed.trace.iteration[0] > 2
    assert resumed.values == pytest.approx(whole.values, abs=2e-6)
    assert abs(stopped.values - whole.values).max() <= stopped.error_bound


def one_loop(**columns):
    table = {"state": [0, 0], "action": [0, 0], "next_state": [0, 0], "reward": [1, 2]} | columns
    return markova.from_table(table, normalize=True)


@pytest.mark.parametrize(
    ("model", "options", "mention"),
    [
        (one_loop, {"discount": None, "average": True}, "discount below 1, or a horizon"),
        (one_loop, {"discount": 1}, "discount below 1, or a horizon"),
        (one_loop, {"method": "policy_iteration"}, "does not apply with uncertainty"),
        (one_loop, {"include": ["occupancy"]}, "does not apply with uncertainty"),
        (one_loop, {"constraints": [{"measure": "x", "at_most": 1}]}, "cannot be combined with constraints"),
        (one_loop, {"uncertainty": {}}, "just one of"),
        (one_loop, {"uncertainty": {"l1": 0.1, "relative": 0.1}}, "just one of"),
        (one_loop, {"uncertainty": {"intervals": True}}, "probability_low and probability_high"),
        (one_loop, {"uncertainty": {"confidence": 0.9}}, "the column count"),
        (lambda: one_loop(count=[1.5, 2]), {"uncertainty": {"confidence": 0.9}}, "whole counts"),
        (lambda: one_loop(duration=[1, 2]), {}, "durations or rates"),
        (lambda: one_loop(probability=[1, 0], reward=[1, -np.inf]), {}, "a chance to a reward of -inf"),
        (lambda: markova.declare({"state": {"x": {"max": 1}}, "reward": "x"}), {}, "tables and arrays"),
        (lambda: markova.builtin("maintenance"), {}, "tables and arrays"),
    ],
)
def test_what_is_not_served_is_refused(model, options, mention):
    with pytest.raises(ValueError, match=mention):
        markova.solve(model(), **{"discount": 0.5, "uncertainty": {"l1": 0.1}} | options)


def test_the_model_of_a_log_fears_an_actions_worst_outcome_in_every_state():
    steps = [("new", "run", 1, "old")] * 20 + [("old", "run", 1, "new")] * 19 + [("old", "run", -50, "new")]
    learned = markova.learn(markova.from_log(rows("state action reward next_state", *steps)), discount=0.5)
    found = markova.solve(learned.estimated_model, horizon=1, uncertainty={"confidence": 0.9})
    unseen, means = 1 - 0.025 ** (1 / 20), np.array([1, (19 - 50) / 20])
    assert found.values == pytest.approx((1 - unseen) * means - unseen * 50)
