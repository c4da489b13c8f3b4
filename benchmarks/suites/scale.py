"""Time and memory at the usual size and at ten times the transitions."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np
import psutil
from scipy import sparse

import markova
from benchmarks import families
from benchmarks.harness import best_time, row, table
from benchmarks.planners import QUANTECON, build, race, task_of

GIB = 2**30


def large_garnet(n: int, actions: int = 10, k: int = 10) -> families.Model:
    """As `families.garnet`, but with few temporary copies."""
    rng = np.random.default_rng(0)
    probability = rng.standard_exponential((n * actions, k))
    probability /= probability.sum(1, keepdims=True)
    successor = rng.integers(n, size=probability.size, dtype=np.int32)
    first = np.arange(n * actions + 1, dtype=np.int32) * k
    matrix = sparse.csr_matrix((probability.ravel(), successor, first), (n * actions, n))
    return families.Model(*np.divmod(np.arange(n * actions), actions), matrix, rng.random(n * actions), 0.99)


# Each with the methods of QuantEcon that come near its best at the usual size
MODELS = {
    "garnet": (partial(large_garnet, 100_000), ["MPI, k=5", "MPI, k=20"]),
    "garnet ×10": (partial(large_garnet, 1_000_000), ["MPI, k=5", "MPI, k=20"]),
    "maze ×10": (partial(families.maze, 950), ["VI"]),
}


def run() -> None:
    markova.warm_up()
    headers = ("Model", "Transitions", "Arrays, GiB", "Peak ÷ arrays", "Process, GiB", "QuantEcon", "Markova", "Ratio")
    table("Scale: memory, and seconds to 1e-6", *headers)
    for name, (make, methods) in MODELS.items():
        _measure(name, make(), methods)


def _measure(name: str, family: families.Model, methods: list[str]) -> None:
    given = (family.P.data, family.P.indices, family.P.indptr, family.r, family.state, family.action)
    arrays, process = sum(array.nbytes for array in given), psutil.Process()
    before = process.memory_info().rss
    with Peak(lambda: process.memory_info().rss) as peak:
        solve = partial(markova.solve, build(family), discount=family.discount, tolerance=1e-6)
        seconds, solution = best_time(solve, repeats=2, patience=3)
    best = race([QUANTECON], task_of(family), solution, seconds, methods)
    memory = (arrays / GIB, 1 + (peak.most - before) / arrays, peak.most / GIB)
    row(name, f"{family.P.nnz:,}", *memory, best.time(), seconds, best.ratio(best.seconds / seconds))


class Peak(threading.Thread):
    def __init__(self, read: Callable[[], int]) -> None:
        super().__init__()
        self._read, self._done, self.most = read, threading.Event(), 0

    def run(self) -> None:
        while not self._done.wait(0.005):
            self.most = max(self.most, self._read())

    def __enter__(self) -> "Peak":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self.join()
