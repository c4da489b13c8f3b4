"""The worst case of interval models, against Storm at equal accuracy."""

from dataclasses import replace

import numpy as np

import markova
from benchmarks import families
from benchmarks.harness import best_time, row, table
from benchmarks.planners import CUTOFF, STORM, build, mean_row, race, task_of

DISCOUNT, SPREAD = 0.99, 0.2
STORM_SECONDS = 35  # after which it is stopped
MODELS = {
    "Garnet, 2,000": lambda: families.garnet(2000),
    "Garnet, 20,000": lambda: families.garnet(20_000),
    "Tandem queue, 10,201": lambda: families.tandem(100),
    "Maze, 10,000": lambda: families.maze(100),
    "Inventory, 201": lambda: families.inventory(200, 40),
}


def run() -> None:
    headers = ("Model and states", "Storm's method", "Storm", "Markova", "With no uncertainty", "Ratio")
    table(f"Interval models at a discount of {DISCOUNT}, to 1e-6: seconds", *headers)
    mean_row(4, [_compare(name, family()) for name, family in MODELS.items()])


def _compare(name: str, family: families.Model) -> float:
    """Each probability lies within `SPREAD` of itself, and the rewards are scaled to lie from 0 to 1."""
    family = replace(family, r=(family.r - family.r.min()) / np.ptp(family.r), discount=DISCOUNT)
    chance, width = family.P.data, np.diff(family.P.indptr)
    low, high = (1 - SPREAD) * chance, np.minimum((1 + SPREAD) * chance, 1)
    pairs = {"state": family.state, "action": family.action, "reward": family.r}
    outcomes = {"next_state": family.P.indices, "probability": chance, "probability_low": low, "probability_high": high}
    model = markova.from_table({name: column.repeat(width) for name, column in pairs.items()} | outcomes)
    options, plain = {"discount": DISCOUNT, "tolerance": 1e-6}, build(family)
    markova.solve(model, **options, uncertainty={"intervals": True})
    seconds, solution = best_time(lambda: markova.solve(model, **options, uncertainty={"intervals": True}))
    nominal, _ = best_time(lambda: markova.solve(plain, **options))
    peer = race([STORM], task_of(family, low=low, high=high), solution, STORM_SECONDS / CUTOFF)
    ratio = peer.seconds / seconds
    row(name, peer.method.removeprefix("storm, "), peer.time(), seconds, nominal, peer.ratio(ratio))
    return ratio
