"""Constraints, against the faster of HiGHS's simplex and interior-point methods on the whole linear program."""

import time
from dataclasses import replace
from statistics import geometric_mean
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog

import markova
from benchmarks import families
from benchmarks.harness import best_time, row, table
from benchmarks.planners import build
from benchmarks.programs import Constrained
from markova.model import Measure

# HiGHS is stopped once it has taken this many times as long as Markova, or after this many seconds.
CUTOFF, MOST_SECONDS = 30, 10
SIZES = (2000, 20_000)


def garnet(n: int) -> tuple[families.Model, list[np.ndarray]]:
    family = families.garnet(n)
    return family, list(np.random.default_rng(1).random((3, len(family.r))))


def inventory(n: int) -> tuple[families.Model, list[np.ndarray]]:
    """Limits on the orders placed, the stock and the chance to run low."""
    family = families.inventory(n - 1, max_order=20, mean=5)
    level = family.state + family.action
    return family, [1.0 * (family.action > 0), level / n, np.exp(-level / 5)]


def tandem(n: int) -> tuple[families.Model, list[np.ndarray]]:
    """Limits on the time that each server runs fast, and on the second queue's length."""
    family = families.tandem(side := round(n**0.5) - 1)
    return family, [1.0 * (family.action >= 2), 1.0 * (family.action % 2), family.state % (side + 1) / side]


def assets(count: int = 1000, conditions: int = 6) -> tuple[families.Model, list[np.ndarray]]:
    """Each wears at its own rate and is left, patched, overhauled or renewed, at its own prices."""
    rng = np.random.default_rng(0)
    wear, harm, price = (rng.uniform(*span, (count, 1, 1)) for span in ((0.1, 0.5), (0.5, 2), (0.5, 2)))
    condition, gain = np.arange(conditions)[:, None], np.array([0, 1, 3, conditions])
    after = (condition - gain).clip(0)
    successor = np.arange(count)[:, None, None, None] * conditions + (after[..., None] + [0, 1, 2]).clip(
        0, conditions - 1
    )
    chances = np.stack([1 - wear, 0.8 * wear, 0.2 * wear], -1) + 0 * successor
    spend = price * np.array([0, 2, 5, 9]) * rng.uniform(0.8, 1.2, (count, conditions, 4))
    shape = count * conditions, 4, 3
    family = families.from_successors(successor.reshape(shape), chances.reshape(shape), -harm * after**2 - spend, 0.95)
    return family, [spend.ravel()]


def built(family: families.Model, amounts: list[np.ndarray]) -> tuple[markova.Model, Constrained]:
    measures = {f"m{at}": each for at, each in enumerate(amounts)}
    model = replace(build(family), measures={name: Measure(each) for name, each in measures.items()})
    return model, Constrained(family.state, sp.csr_array(family.P), family.r, measures, np.full(family.n, 1 / family.n))


def binding_limits(model: markova.Model, problem: Constrained, discount: float) -> list[dict[str, Any]]:
    """Midway between the best policy and the best at a price for each measure, so that the limits can be met."""
    spread = np.ptp(problem.reward) / 5
    price = sum(spread / np.ptp(each) * each for each in problem.measures.values())
    priced = (replace(model, mean_reward=model.mean_reward - share * price) for share in (0, 0.5))
    found = [markova.solve(each, discount=discount).measures for each in priced]
    return [{"measure": name, "at_most": np.mean([each[name].value for each in found])} for name in problem.measures]


def run() -> None:
    markova.warm_up()
    title = "Constraints, to 1e-6: seconds"
    table(title, "Model", "States", "Limits", "Binding", "Rounds", "Faster method", "HiGHS", "Markova", "Ratio")
    ratios = []
    for make in (garnet, inventory, tandem):
        for n in SIZES:
            family, amounts = make(n)
            for count in (1, 3):
                model, problem = built(family, amounts[:count])
                limits = binding_limits(model, problem, family.discount)
                ratios.append(_compare(make.__name__, model, problem, limits, {"discount": family.discount}))
    row("Geometric mean", *[""] * 7, f"{geometric_mean(ratios):.1f}")
    model, problem = built(*assets())
    limits = [{"measure": "m0", "at_most": 0.6, "each_stage": True}]
    _compare("1,000 assets, 20 years", model, problem, limits, {"horizon": 20, "discount": 0.95})


def _compare(name: str, model: markova.Model, problem: Constrained, limits: list[Any], criterion: Any) -> float:
    seconds, solution = best_time(lambda: markova.solve(model, constraints=limits, tolerance=1e-6, **criterion), 3, 1)
    assert solution.status == "converged", solution.status
    program, method, least = problem.program(limits, **criterion), "both stopped", min(CUTOFF * seconds, MOST_SECONDS)
    for each in ("highs-ipm", "highs-ds"):
        began = time.perf_counter()
        found = linprog(**program, method=each, options={"time_limit": least})
        if found.success and (taken := time.perf_counter() - began) < least:
            assert abs(found.fun + solution.start_value) < 1e-4 * (1 + abs(found.fun)), (
                found.fun,
                solution.start_value,
            )
            method, least = each, taken
    prices = np.concatenate([np.ravel(each.shadow_price) for each in solution.constraints])
    over = ">" * (method == "both stopped")
    sizes = f"{model.n_states:,}", len(prices), np.count_nonzero(prices), solution.iterations
    row(name, *sizes, method, f"{over}{least:.3g}", seconds, f"{over}{least / seconds:.1f}")
    return least / seconds
