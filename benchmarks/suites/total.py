"""Total reward on the Quantitative Verification Benchmark Set, against Storm's sound mode."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import markova
from benchmarks.harness import ROOT, best_time, row, table
from benchmarks.planners import STORM, mean_row, race

# Tables converted from the set (Hartmanns et al., 2019). They are not part of this project.
FOLDER = ROOT.parent / "shared" / "data" / "qvbs"


def run() -> None:
    paths = sorted(FOLDER.glob("*.parquet"))
    if not paths:
        print(f"\nTotal reward is skipped: there are no Parquet tables in {FOLDER}.")
        return
    markova.warm_up()
    headers = ("Model", "Storm's best", "Storm", "First solve", "Solved again", "Ratio", "Ratio again")
    table("Total reward, to 1e-6: seconds", *headers)
    mean_row(4, *map(list, zip(*map(_compare, paths), strict=True)))


def _compare(path: Path) -> tuple[float, float]:
    """A first solve includes the analysis of the graph, as Storm's time does. A stored model keeps it."""
    transitions = pq.read_table(path)
    models = [markova.from_table(transitions) for _ in range(3)]
    fresh, model = iter(models), models[0]
    first, solution = best_time(lambda: markova.solve(next(fresh), discount=1, tolerance=1e-6), repeats=3)
    again, _ = best_time(lambda: markova.solve(model, discount=1, tolerance=1e-6), repeats=3)
    task = {
        "shape": (model.n_pairs, model.n_states),
        "state": model.state,
        "reward": model.signed(model.mean_reward),
        "first": model.first_outcome,
        "successor": np.where(model.terminated, model.n_states, model.next_state),
        "probability": model.probability,
        "minimise": model.minimise,
        "is_probability": np.array_equal(model.signed(model.reward), model.terminated),
    }
    peer = race([STORM], task, solution, first)
    ratios = peer.seconds / first, peer.seconds / again
    row(path.stem, peer.method.removeprefix("storm, "), peer.time(), first, again, *map(peer.ratio, ratios))
    return ratios
