"""What measures add to a solve. `python -m benchmarks.suites.measures tandem` runs the rows with that word."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import markova
from benchmarks import declarations, families
from benchmarks.harness import best_time, row, table
from benchmarks.planners import build
from markova.model import Measure

# A name, the criteria, and what gives the model without measures and with them
Case = tuple[str, list[dict[str, Any]], Callable[[], Any], Callable[[], Any]]
AVERAGE, HORIZON = {"average": True}, {"horizon": 50}


def run(words: Sequence[str] = ()) -> None:
    markova.warm_up()
    table("A solve with three measures, to 1e-6: seconds", "Model", "Criterion", "Alone", "With measures", "Ratio")
    for name, criteria, plain, measured in _cases(words):
        for options in criteria:
            alone, full = (_seconds(model, options) for model in (plain, measured))
            row(name, ", ".join(f"{key} {value}" for key, value in options.items()), alone, full, full / alone)


def _seconds(model: Callable[[], Any], options: dict[str, Any]) -> float:
    seconds, solution = best_time(lambda: markova.solve(model(), tolerance=1e-6, **options), patience=0.6)
    assert solution.status == "converged", solution.status
    return seconds


def _cases(words: Sequence[str]) -> Iterator[Case]:
    def wanted(name: str) -> bool:
        return not words or any(word in name for word in words)

    for name in filter(wanted, ("garnet", "dense", "maze", "tandem", "inventory", "epidemic")):
        model = build(family := families.FAMILIES[name]())
        measured = replace(model, measures=_three(model))
        criteria = [{"discount": family.discount}, AVERAGE, HORIZON]
        yield name, criteria, partial(replace, model), partial(replace, measured)
    for name in filter(wanted, DECLARED):
        declaration, measures, criteria = DECLARED[name]
        plain, full = (partial(markova.declare, declaration | {"measures": each}) for each in ({}, measures))
        yield name, criteria, plain, full


def _three(model: markova.Model) -> dict[str, Measure]:
    """One of the state, one of the action, and one at random."""
    means = [model.state / model.n_states, (model.action > 0) * 1.0, np.random.default_rng(0).random(model.n_pairs)]
    return {f"m{at}": Measure(mean) for at, mean in enumerate(means)}


_STOCK = {"held": "max(stock - demand, 0)", "lost": "max(demand - stock, 0)", "orders": "order > 0"}
_PERISHABLE = {"wasted": "unsold[-1]", "lost": "max(demand - sum(stock), 0)", "orders": "order > 0"}
_TWO = {"orders": "order_a + order_b", "held": "sum(a) + sum(b)", "switched": "instead"}
_ALL = [{"discount": 0.99}, AVERAGE, {"horizon": 20}]
DECLARED: dict[str, tuple[dict[str, Any], dict[str, str], list[dict[str, Any]]]] = {
    "lost_sales(3, 24)": (declarations.lost_sales(3, 24), _STOCK, _ALL),
    "lost_sales(5, 35)": (declarations.lost_sales(5, 35), _STOCK, _ALL),
    "lost_sales(6, 40)": (declarations.lost_sales(6, 40), _STOCK, _ALL[:1]),
    "perishable(5, 1)": (declarations.perishable(5, 1), _PERISHABLE, _ALL),
    "two_products(2, 15)": (declarations.two_products(2, 15), _TWO, _ALL),
}

if __name__ == "__main__":
    run(sys.argv[1:])
