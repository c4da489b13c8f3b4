"""The average against a discount of nearly 1, and as the model grows."""

from functools import partial

import markova
from benchmarks import families
from benchmarks.harness import best_time, row, table
from benchmarks.planners import build
from markova.simulators import BUILTINS


def run() -> None:
    markova.warm_up()
    table("The inventory template: milliseconds", "Mean demand", "States", "At 0.9999", "Average", "Times as long")
    for mean, fixed_cost in ((21, 64), (75, 300), (200, 640), (450, 900)):
        parameters = {"demand": {"mean": mean}, "fixed_cost": fixed_cost, "holding_cost": 1, "shortage_cost": 9}
        model = BUILTINS.build("inventory", parameters)
        discounted, average = (_seconds(model, **options) for options in ({"discount": 0.9999}, {"average": True}))
        row(mean, model.n_states, 1e3 * discounted, 1e3 * average, average / discounted)
    table("A tandem queue's average: seconds", "States", "Time", "At ten times the states", "Times as long")
    for caps in ((39, 125), (99, 315), (199, 631)):
        small, large = (_seconds(build(families.tandem(cap)), average=True, tolerance=1e-6) for cap in caps)
        row((caps[0] + 1) ** 2, small, large, large / small)


def _seconds(model: markova.Model, **options: object) -> float:
    seconds, solution = best_time(partial(markova.solve, model, **options), repeats=10, patience=1)
    assert solution.status == "converged"
    return seconds
