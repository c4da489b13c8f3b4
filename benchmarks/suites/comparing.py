"""Twenty scenarios in one comparison, which also follows the baseline in each, against twenty separate solves.

`python -m benchmarks.suites.comparing perishable` runs the rows with that word.
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import markova
from benchmarks import declarations, families
from benchmarks.harness import row, table

COUNT = 20
# Of the separate solves, every so many is timed.
SAMPLED = 4


def run(words: Sequence[str] = ()) -> None:
    markova.warm_up()
    headers = ("Model", "What varies", "Criterion", "Separate solves", "Comparison", "Share", "Share of CPU time")
    table(f"{COUNT} scenarios: seconds", *headers)
    for name, make, constant, (low, high), options in CASES:
        if not words or any(word in f"{name} {constant} {options}" for word in words):
            model, values = make(), np.linspace(low, high, COUNT).tolist()
            scenarios = [{constant: value} for value in values[SAMPLED // 2 :: SAMPLED]]
            apart, expected = _timed(partial(_solve_each, model, scenarios, options))
            together, found = _timed(partial(markova.compare, model, scenarios={constant: values}, **options))
            assert found.status == "converged", found.status
            optimal = [each.start_value for each in found.rows[::2]]
            np.testing.assert_allclose(optimal[SAMPLED // 2 :: SAMPLED], expected, rtol=1e-8, atol=2e-6)
            criterion = ", ".join(f"{key} {value}" for key, value in options.items())
            row(name, constant, criterion, SAMPLED * apart[0], together[0], *(together / (SAMPLED * apart)).tolist())


def _solve_each(model: Any, scenarios: list[dict[str, float]], options: dict[str, Any]) -> list[float]:
    return [markova.solve(markova.with_constants(model, each), **options).values.mean() for each in scenarios]


def _timed(work: Callable[[], Any]) -> tuple[Any, Any]:
    """The wall time and the CPU time, and the result."""
    began = np.array([time.perf_counter(), time.process_time()])
    result = work()
    return [time.perf_counter(), time.process_time()] - began, result


def _lost_sales(lead: int, cap: int) -> markova.Declared:
    declaration = declarations.lost_sales(lead, cap)
    measures = {"held": "unsold", "lost": "max(demand - stock, 0)"}
    changes = {"random": {"demand": "poisson(mean)"}, "measures": measures, "cost": "held + penalty * lost"}
    return markova.declare(declaration | changes | {"constants": declaration["constants"] | {"penalty": 4, "mean": 5}})


def _perishable() -> markova.Declared:
    declaration = declarations.perishable(5)
    cost = declaration["cost"].replace("7 *", "waste_cost *")
    return markova.declare(declaration | {"cost": cost, "constants": declaration["constants"] | {"waste_cost": 7}})


def _tandem() -> markova.Model:
    """Fast service has a price."""
    family = families.tandem(300)
    moves = family.P.tocoo()
    state, action, fast = family.state[moves.row], family.action[moves.row], np.array([0, 1, 1, 2])
    columns = {"state": state, "action": action, "next_state": moves.col, "probability": moves.data}
    columns |= {"waiting": (state // 301 + 1.5 * (state % 301)) / 100, "fast": fast[action]}
    formula: dict[str, Any] = {"constants": {"price": 0.3}, "cost": "waiting + price * fast"}
    return markova.from_table(columns, measures=["waiting", "fast"], **formula)


CASES: list[tuple[str, Callable[[], Any], str, tuple[float, float], dict[str, Any]]] = [
    ("lost_sales(5, 35)", partial(_lost_sales, 5, 35), "penalty", (2, 11.5), {"discount": 0.99}),
    ("lost_sales(5, 35)", partial(_lost_sales, 5, 35), "penalty", (2, 11.5), {"average": True}),
    ("lost_sales(5, 35)", partial(_lost_sales, 5, 35), "mean", (4, 5), {"discount": 0.99}),
    ("perishable(5, 1)", _perishable, "waste_cost", (2, 11.5), {"discount": 0.99}),
    ("tandem(300)", _tandem, "price", (0.1, 0.5), {"discount": 0.999}),
]

if __name__ == "__main__":
    run(sys.argv[1:])
