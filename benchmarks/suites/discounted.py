"""`auto` on the eight families, against the best method of QuantEcon and mdpsolver for each."""

from collections.abc import Callable
from functools import partial

import markova
from benchmarks import families
from benchmarks.harness import best_time, row, table
from benchmarks.planners import MDPSOLVER, QUANTECON, build, mean_row, race, task_of


def run() -> None:
    compare("The eight families, to 1e-6: seconds", families.FAMILIES)


def compare(title: str, makers: dict[str, Callable[[], families.Model]]) -> None:
    markova.warm_up()
    table(title, "Model", "Best peer", "Peer", "Markova", "With building", "Ratio", "Ratio with building")
    ratios = [_compare(name, make()) for name, make in makers.items()]
    mean_row(4, *map(list, zip(*ratios, strict=True)))


def _compare(name: str, family: families.Model) -> tuple[float, float]:
    solve = partial(markova.solve, discount=family.discount, tolerance=1e-6)
    cold, _ = best_time(lambda: solve(build(family)), repeats=3, patience=0.5)
    model = build(family)
    solve(model, max_iterations=1)
    seconds, solution = best_time(lambda: solve(model), patience=0.5)
    peer = race([QUANTECON, MDPSOLVER], task_of(family), solution, seconds)
    ratios = peer.seconds / seconds, (peer.seconds + peer.building) / cold
    row(name, peer.method, peer.time(), seconds, cold, *map(peer.ratio, ratios))
    return ratios
