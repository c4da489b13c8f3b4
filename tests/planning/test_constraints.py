"""Constraints, against the whole linear program and closed forms."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import scipy.sparse as sp

import markova
from benchmarks import families
from benchmarks.planners import build
from benchmarks.programs import Constrained
from markova.model.measures import Measure
from markova.planning import SolveOptions, plan
from markova.planning.constraints import master, whole
from markova.policies import policy_of

SEEDS = 16
CRITERIA = {
    "discounted": {"discount": 0.9},
    "horizon": {"horizon": 5, "discount": 0.8, "final_values": 2.0},
    "total": {"discount": 1},
    "average": {"average": True},
}


def random_problem(seed, n=8, ends=0.0, kinds=1, successors=3, amounts=None):
    """`kinds` of asset that never meet. With `amounts`, ties and loops are common."""
    rng, size = np.random.default_rng(seed), n * kinds
    state = np.arange(size).repeat(rng.integers(1, 4, size))
    P = np.zeros((len(state), size))
    for _ in range(successors):
        P[np.arange(len(state)), state // n * n + rng.integers(n, size=len(state))] += rng.integers(1, 4, len(state))
    P *= (
        1 - (rng.random(len(state)) < 0.3) * rng.choice([0.5, 1], len(state)) if ends is None else 1 - ends + 0 * state
    )[:, None] / P.sum(1, keepdims=True)
    reward, *measures = rng.choice(amounts, (4, len(state))) * 1.0 if amounts else rng.normal(size=(4, len(state)))
    start = np.full(size, 1 / size) if seed % 2 or ends is None else np.eye(size)[::n].mean(0)
    return Constrained(state, sp.csr_array(P), reward, dict(zip("abc", measures, strict=True)), start)


def model_of(problem, amount="reward"):
    """Endings are `terminated` rows."""
    moves, lacks = problem.P.tocoo(), 1 - problem.P.sum(1)
    (ending,) = (lacks > 1e-9).nonzero()
    pair, first = np.append(moves.row, ending), problem.state.searchsorted(problem.state)
    columns = {
        "state": problem.state[pair],
        "action": pair - first[pair],
        "next_state": np.append(moves.col, 0 * ending),
    }
    columns |= {"probability": np.append(moves.data, lacks[ending]), "terminated": np.arange(len(pair)) >= moves.nnz}
    columns |= {amount: problem.reward[pair] * (1 if amount == "reward" else -1)}
    columns |= {name: each[pair] for name, each in problem.measures.items()}
    order = pair.argsort(kind="stable")
    start = {state: chance for state, chance in enumerate(problem.start.tolist()) if chance}
    return markova.from_table({k: v[order] for k, v in columns.items()}, measures=list(problem.measures), start=start)


def followed(problem, rows, discount=1.0, horizon=None, average=False, final_values=0.0):
    """What a result's policy earns from each state, and its measures from the start, by dense algebra."""
    n, P = len(problem.start), problem.P.toarray()
    chances = np.zeros((horizon or 1, n, len(problem.state)))
    chances[
        0 if rows.stage is None else rows.stage, rows.state, problem.state.searchsorted(rows.state) + rows.action
    ] = rows.probability
    assert (rows.probability > 0).all()
    assert chances.sum(2) == pytest.approx(1, abs=1e-12)
    amounts = np.column_stack([problem.reward, *problem.measures.values()])
    if horizon:
        values, at, by_stage = np.outer(np.full(n, final_values), np.eye(amounts.shape[1])[0]), problem.start, []
        for now, later in zip(chances, chances[::-1], strict=True):
            values, at, by_stage = (
                later @ (amounts + discount * P @ values),
                at @ now @ P,
                [*by_stage, at @ now @ amounts],
            )
        return values, np.array(by_stage)
    moves, step = chances[0] @ P, chances[0] @ amounts
    if not average:
        return np.linalg.lstsq(np.eye(n) - discount * moves, step)[0], None
    limit = (np.eye(n) + moves) / 2
    for _ in range(45):
        limit = limit @ limit
        limit /= limit.sum(1, keepdims=True)
    return limit @ step, None


def limits_for(problem, seed, criterion):
    """Near what a random policy has, so that most can be met and bind."""
    rng, model = np.random.default_rng(seed), model_of(problem)
    constraints, measures = [], markova.evaluate(model, "uniform", **criterion).measures
    for name in rng.choice(list("abc"), rng.integers(1, 4)).tolist():
        each_stage = "horizon" in criterion and bool(rng.integers(2))
        usual, sign = measures[name].by_stage if each_stage else measures[name].value, rng.choice([-1, 1])
        limit = usual + sign * rng.choice([0, 0, 0.1, -0.1, -1])
        constraints.append({"measure": name, "at_most" if sign > 0 else "at_least": np.array(limit).tolist()})
        constraints[-1]["each_stage"] = each_stage
    return constraints


def assert_certified(problem, constraints, criterion, solution, best, sign=1):
    values, by_stage = followed(problem, solution.policy_probabilities, **criterion)
    if solution.error_bound == np.inf:
        assert solution.status != "converged"
        return
    assert sign * solution.values == pytest.approx(values[:, 0], abs=solution.error_bound + 1e-10)
    assert sign * solution.start_value == pytest.approx(best, abs=solution.error_bound + 2e-9)
    for asked, found in zip(constraints, solution.constraints, strict=True):
        column = 1 + list(problem.measures).index(asked["measure"])
        value = by_stage[:, column] if asked.get("each_stage") else problem.start @ values[:, column]
        assert found.value == pytest.approx(value, abs=1e-6)
        assert np.all(value <= np.add(asked.get("at_most", np.inf), 1e-8))
        assert np.all(value >= np.add(asked.get("at_least", -np.inf), -1e-8))


def assert_prices_are_dual(problem, constraints, criterion, solution, best):
    """However the limits move, the optimum gains no more than the prices say."""
    rng = np.random.default_rng(0)
    for size in (0.01, -0.01):
        moved, promised = [], 0.0
        for asked, found in zip(constraints, solution.constraints, strict=True):
            side, step = "at_most" if "at_most" in asked else "at_least", size * rng.random(np.shape(found.value))
            moved.append(asked | {side: asked[side] + (step if side == "at_most" else -step)})
            promised += np.sum(step * found.shadow_price)
            assert np.all(found.shadow_price >= 0)
        assert problem.optimum(moved, **criterion) <= best + promised + 1e-6


def case(name, seed):
    problem = random_problem(
        seed, ends=0.2 * (name == "total" or (name != "average" and seed % 3 == 0)), kinds=1 + seed % 4 // 2 * 3
    )
    constraints = limits_for(problem, seed, CRITERIA[name])
    return problem, constraints, problem.optimum(constraints, **CRITERIA[name])


@pytest.mark.parametrize("name", CRITERIA)
def test_the_optimum_and_the_prices_are_the_linear_programs(name):
    criterion, solved, infeasible = CRITERIA[name], 0, 0
    for seed in range(SEEDS):
        problem, constraints, best = case(name, seed)
        amount, sign = ("cost", -1) if seed % 5 == 0 else ("reward", 1)
        given = criterion | {key: sign * criterion[key] for key in criterion.keys() & {"final_values"}}
        try:
            solution = markova.solve(model_of(problem, amount), constraints=constraints, **given)
        except markova.Infeasible:
            assert best == -np.inf, seed
            infeasible += 1
            continue
        except markova.InvalidInput as error:
            assert "several recurrent classes" in str(error)  # noqa: PT017
            continue
        assert (solution.status, solution.policy) == ("converged", None), seed
        assert_certified(problem, constraints, criterion, solution, best, sign)
        assert_prices_are_dual(problem, constraints, criterion, solution, best)
        solved += 1
    assert solved >= SEEDS / 3
    assert infeasible


@pytest.mark.parametrize("name", CRITERIA)
def test_a_run_that_is_cut_short_has_a_bound_that_holds(name):
    criterion, bounded = CRITERIA[name], 0
    problem = random_problem(2, n=40, ends=0.1 * (name == "total"))
    problem.measures["a"] += problem.reward
    model = model_of(problem)
    usual = markova.evaluate(model, "uniform", **criterion).measures
    constraints = [{"measure": each, "at_most": usual[each].value - 0.1} for each in "ab"]
    best = problem.optimum(constraints, **criterion)
    solutions = [markova.solve(model, constraints=constraints, max_iterations=n, **criterion) for n in (1, 2, 3, 5)]
    for polls in (0, 10, 30, 100):
        asked, options = count(), SolveOptions(constraints=constraints, **criterion)
        solutions.append(plan(model, options, lambda: next(asked) >= polls))  # noqa: B023
    for solution in solutions:
        assert_certified(problem, constraints, criterion, solution, best)
        is_within = all(each.value <= usual[each.measure].value - 0.1 + 1e-6 for each in solution.constraints)
        assert is_within or solution.warnings
        bounded += solution.status == "budget_reached" and solution.error_bound < np.inf
    assert bounded >= 2


@pytest.mark.parametrize(
    ("family", "criterion"),
    [
        (families.garnet(150, 4, 5), {"discount": 0.99}),
        (families.tandem(13), {"discount": 0.999}),
        (families.tandem(13), {"average": True}),
        (families.inventory(140, 12, 4), {"discount": 0.99}),
        (families.tandem(4), {"horizon": 12, "each_stage": True}),
    ],
)
def test_larger_models_with_few_columns_kept(family, criterion, monkeypatch):
    monkeypatch.setattr(master, "SPARE_COLUMNS", 2)
    each_stage, criterion = "each_stage" in criterion, {k: v for k, v in criterion.items() if k != "each_stage"}
    measures = {"a": family.action * 1.0, "b": np.random.default_rng(0).random(len(family.r))}
    problem = Constrained(family.state, sp.csr_array(family.P), family.r, measures, np.full(family.n, 1 / family.n))
    model = replace(build(family), measures={name: Measure(each) for name, each in measures.items()})
    usual = markova.evaluate(model, "uniform", **criterion).measures
    constraints = [
        {"measure": name, side: 0.9 * np.mean(usual[name].by_stage if each_stage else usual[name].value)}
        | {"each_stage": each_stage}
        for name, side in (("a", "at_least"), ("b", "at_most"))
    ]
    solution = markova.solve(model, constraints=constraints, **criterion)
    assert solution.status == "converged"
    assert_certified(problem, constraints, criterion, solution, problem.optimum(constraints, **criterion))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_many_limits_start_from_the_whole_program(seed, monkeypatch):
    monkeypatch.setattr(whole, "LEAST_LIMITS", 1)
    problem, criterion = random_problem(seed, ends=0.05 * (seed % 2), kinds=seed), CRITERIA["horizon"] | {"horizon": 12}
    usual = markova.evaluate(model := model_of(problem), "uniform", **criterion).measures
    constraints = [{"measure": "a", "at_most": usual["a"].by_stage, "each_stage": True}]
    constraints.append({"measure": "b", "at_least": usual["b"].value})
    solution = markova.solve(model, constraints=constraints, **criterion)
    assert (solution.status, solution.iterations) == ("converged", 1)
    assert_certified(problem, constraints, criterion, solution, problem.optimum(constraints, **criterion))


def table(*cells, **fields):
    names = ("state", "action", "next_state", "reward", "use")
    return markova.from_table([dict(zip(names, row, strict=True)) for row in cells], measures=["use"], **fields)


def solved(model, criterion, **limit):
    return markova.solve(model, constraints=[{"measure": "use"} | limit], **criterion)


def chances(solution):
    rows = solution.policy_probabilities
    return dict(zip(zip(rows.state, rows.action, strict=True), rows.probability, strict=True))


SPENDING = table(("s", "save", "s", 1, 0), ("s", "splurge", "s", 3, 4))
TOTAL, AVERAGE, ENDS = {"discount": 1}, {"average": True}, {"terminal_states": ["end"], "start": "s"}


@pytest.mark.parametrize(("limit", "value", "price"), [(0, 2, 0.5), (2, 3, 0.5), (9, 6, 0), (-5e-7, 2, 0.5)])
def test_a_limit_at_the_edge_has_the_least_price(limit, value, price):
    solution = solved(SPENDING, {"discount": 0.5}, at_most=limit)
    assert solution.status == "converged"
    assert (solution.start_value, solution.constraints[0].shadow_price) == pytest.approx((value, price))


def test_a_huge_limit_costs_the_others_no_digits():
    solution = solved(SPENDING, {"horizon": 3}, at_most=[1e30, 1, 3], each_stage=True)
    assert (solution.status, solution.start_value) == ("converged", pytest.approx(3 + 1.5 + 2.5, abs=1e-12))


def test_a_measure_can_be_held_to_one_value():
    limits = [{"measure": "use", side: 1} for side in ("at_most", "at_least")]
    solution = markova.solve(SPENDING, average=True, constraints=limits)
    assert chances(solution) == pytest.approx({("s", "save"): 0.75, ("s", "splurge"): 0.25})


def test_an_infeasible_limit_says_how_near_one_can_come():
    with pytest.raises(markova.Infeasible, match=r"The nearest has 'use' at 8, where at_least is 8\.001"):
        solved(SPENDING, {"discount": 0.5}, at_least=8.001)
    with pytest.raises(markova.Infeasible, match="at 4 in stage 1, where at_least is 6, and misses in 1 more"):
        solved(SPENDING, {"horizon": 3}, at_least=[1, 6, 5], each_stage=True)
    cut_short = solved(SPENDING, {"discount": 0.5, "max_iterations": 1}, at_most=-1)
    assert (cut_short.status, cut_short.error_bound) == ("budget_reached", np.inf)


def test_a_state_that_is_never_reached_takes_the_best_action_at_the_prices():
    cells = [("far", action, "s", reward, use) for action, reward, use in [("a", 9, 20), ("b", 4, 2), ("c", 0, 0)]]
    model = table(("s", "save", "s", 1, 0), ("s", "splurge", "s", 3, 4), *cells, start="s")
    assert chances(solved(model, {"discount": 0.5}, at_most=2))["far", "b"] == 1


def test_terminal_values_count_in_the_value_alone():
    model = table(("s", "a", "end", 0, 1), ("s", "b", "out", 0, 0), terminal_values={"end": 10, "out": 2})
    assert solved(model, {"discount": 0.5}, at_most=0.25).start_value == pytest.approx(0.5 * (2.5 + 1.5))


def test_a_total_goes_round_a_loop_as_often_as_the_limit_allows():
    solution = solved(table(("s", "fish", "s", 3, 2), ("s", "stop", "end", 1, 0), **ENDS), TOTAL, at_most=8)
    assert (solution.status, solution.start_value) == ("converged", pytest.approx(13))
    assert chances(solution) == pytest.approx({("s", "fish"): 0.8, ("s", "stop"): 0.2})
    solution = solved(table(("s", "train", "s", -2, 1), ("s", "stop", "end", 0, 0), **ENDS), TOTAL, at_least=3)
    assert (solution.start_value, solution.constraints[0].shadow_price) == pytest.approx((-6, 2))


def test_a_total_leaves_a_free_loop_whose_measure_would_be_infinite():
    solution = solved(table(("s", "wait", "s", 0, 1), ("s", "go", "end", -5, 1), **ENDS), TOTAL, at_most=10)
    assert (solution.status, solution.start_value, chances(solution)) == ("converged", -5, {("s", "go"): 1})
    solution = solved(table(("s", "wait", "s", 0, 1), ("s", "go", "end", -5, 1), **ENDS), TOTAL, at_least=10)
    assert (solution.status, solution.start_value, solution.constraints[0].value) == ("converged", 0, np.inf)


@pytest.mark.parametrize(
    ("cells", "criterion", "message"),
    [
        ([("s", "stay", "s", 0, 0), ("s", "go", "end", 1, 1)], TOTAL, "No stationary policy"),
        ([("s", "stay", "s", 1, 0), ("s", "go", "end", 1, 1)], TOTAL, "without limit"),
        ([("s", "stay", "s", -1, 0), ("s", "go", "end", -1, 1)], TOTAL, "No policy whose total reward is above"),
        ([("s", "stay", "s", 0, 1), ("t", "go", "end", 0, 0)], TOTAL, "infinite"),
        ([("s", "stay", "s", 0, 0), ("s", "go", "t", 0, 0), ("t", "stay", "t", 1, 1), ("u", "go", "end", 0, 0)],
         {"average": True}, "several recurrent classes"),
    ],
)  # fmt: skip
def test_what_no_stationary_policy_attains_is_refused(cells, criterion, message):
    with pytest.raises(markova.InvalidInput, match=message):
        solved(table(*cells, **ENDS), criterion, at_most=0.5)


def test_an_average_may_draw_its_recurrent_class_on_the_way():
    stays = ("low", "stay", "low", 0, 0), ("high", "stay", "high", 1, 1)
    moves = ("s", "down", "low", 0, 0), ("s", "up", "high", 0, 0)
    solution = solved(table(*moves, *stays, start="s"), {"average": True}, at_most=0.3)
    assert (solution.start_value, chances(solution)["s", "up"]) == pytest.approx((0.3, 0.3))
    # The policies that are mixed also move from one class to the other, which the returned one must not.
    across = ("low", "cross", "high", 0, 0), ("high", "cross", "low", 0, 0)
    model = table(*moves, *stays, *across, start={"s": 0.8, "low": 0.1, "high": 0.1})
    assert chances(solved(model, {"average": True}, at_most=0.3))["s", "up"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({"constraints": [{"measure": "used", "at_most": 1}]}, ("constraints", 0, "measure")),
        ({"constraints": [{"measure": "use"}]}, ("constraints", 0)),
        ({"constraints": [{"measure": "use", "at_most": [1, 2]}]}, ("constraints", 0, "at_most")),
        ({"constraints": [{"measure": "use", "at_most": 1, "each_stage": True}]}, ("constraints", 0, "each_stage")),
        ({"method": "policy_iteration"}, ("method",)),
        ({"initial_values": 0}, ("initial_values",)),
        ({"include": ["q_values"]}, ("include",)),
    ],
)
def test_options_that_do_not_apply_are_refused(options, path):
    with pytest.raises(ValueError, match="/".join(map(str, path)) + ": "):
        markova.solve(SPENDING, **{"discount": 0.5, "constraints": [{"measure": "use", "at_most": 1}]} | options)


@pytest.mark.parametrize("least_limits", [1, 64])
def test_a_declared_model_that_changes_by_stage(least_limits, monkeypatch):
    """Each stage may sell one unit with some chance, at a price that falls. The dearest stages use the stock."""
    monkeypatch.setattr(whole, "LEAST_LIMITS", least_limits)
    monkeypatch.setattr(whole, "ENTRIES_PER_SQUARE", 100)
    declared = markova.declare(
        {"state": {"open": {"max": 1}}, "action": {"sell": {"max": 1}}, "allowed": "not (sell and stage == 1)"}
        | {"reward": "(9 - stage) * sell * open", "measures": {"sold": "sell"}, "start": {"open": 1}}
        | {"terminated": "stage == 3"}
    )
    solution = markova.solve(declared, horizon=5, constraints=[{"measure": "sold", "at_most": 2.5}], at=[{"open": 1}])
    assert (solution.start_value, solution.constraints[0].shadow_price) == pytest.approx((9 + 7 + 6 / 2, 6))
    assert solution.measures["sold"].by_stage == pytest.approx([1, 0, 1, 0.5, 0])
    rows = solution.policy_probabilities
    assert (rows.stage.tolist(), rows.action["sell"].tolist()) == ([0, 1, 2, 3, 3, 4], [1, 0, 1, 0, 1, 0])


@pytest.mark.parametrize(
    ("name", "parameters", "bounds", "limit", "criterion"),
    [
        ("inventory", {}, {"capacity": 150, "max_backorders": 80}, {"orders": 0.04}, AVERAGE),
        ("inventory", {"unmet_demand": "lost"}, {"capacity": 60}, {"fill_rate": 0.9999}, {"discount": 0.9}),
        ("inventory", {"unmet_demand": "lost", "lead_time": 2}, {"capacity": 22}, {"fill_rate": 0.99}, AVERAGE),
    ],
)  # fmt: skip
def test_a_templates_default_bounds_do_not_shape_the_answer(name, parameters, bounds, limit, criterion):
    (measure, number), parameters = *limit.items(), parameters | {"demand": {"mean": 2}}
    constraints = [{"measure": measure, "at_least" if measure == "fill_rate" else "at_most": number}]
    template = markova.builtin(name, **parameters)
    solution = markova.solve(template, constraints=constraints, **criterion)
    wide = markova.solve(markova.builtin(name, **parameters, **bounds), constraints=constraints, **criterion)
    assert (solution.status, solution.start_value) == ("converged", pytest.approx(wide.start_value, abs=2e-6))
    again = markova.evaluate(template, policy_of(solution), **criterion)
    assert (again.start_value, again.measures[measure].value) == pytest.approx((solution.start_value, number), abs=2e-6)
    assert "_in_full" not in vars(template)


def test_a_queue_is_widened_until_it_turns_few_enough_away():
    """Admitting below a limit of n turns away (1 − ρ)ρⁿ / (1 − ρⁿ⁺¹), and the best policy mixes two such limits."""
    weights = [0.8 ** np.arange(n + 1) for n in range(60)]
    away, length = np.array([(each[-1], each @ np.arange(len(each))) / each.sum() for each in weights]).T[:, ::-1]
    limits = [{"measure": "turned_away", "at_most": 0.001}]
    solution = markova.solve(markova.builtin("queue"), average=True, constraints=limits)
    assert solution.start_value == pytest.approx(np.interp(0.001, away, length) + 10 * 0.8 * 0.001, abs=1e-6)
