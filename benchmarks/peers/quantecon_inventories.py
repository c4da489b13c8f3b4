"""Builds lost-sales inventory models with numpy and solves them with QuantEcon, one after another.

Reads the models' figures and the discount as JSON, and writes its best time, how it was reached, and the values.
"""

import json
import sys
import time
from itertools import product

import numpy as np
import scipy.sparse
from quantecon.markov import DiscreteDP
from scipy.special import gammaln


def solve(figures: dict, discount: float, sparse: bool, method: str) -> np.ndarray:
    mean, levels = figures["demand"]["mean"], np.arange(figures["capacity"] + 1)
    chance = np.exp(levels * np.log(mean) - mean - gammaln(levels + 1))
    sold = levels[:, None] - levels
    moves = np.where(sold >= 0, chance[sold], 0)  # from the level after ordering to what is left
    moves[:, 0] = (1 - moves[:, 1:].sum(axis=1)).clip(0)
    left = moves @ levels
    period_cost = figures["holding_cost"] * left + figures["shortage_cost"] * (mean - levels + left)
    state, level = np.triu_indices(len(levels))
    cost = period_cost[level] + figures["fixed_cost"] * (level > state) + figures["unit_cost"] * (level - state)
    rows = scipy.sparse.csr_matrix(moves * (moves > 1e-15)) if sparse else moves
    problem = DiscreteDP(-cost, rows[level], discount, state, level)
    # Its epsilon is twice the error that it allows.
    return -problem.solve(method, epsilon=2e-6, max_iter=10**6).v


def main() -> None:
    given = json.load(sys.stdin)

    def timed(way: tuple[bool, str], models: list[dict]) -> tuple[float, list[np.ndarray]]:
        began = time.perf_counter()
        values = [solve(figures, given["discount"], *way) for figures in models]
        return time.perf_counter() - began, values

    ways, sample = product((False, True), ("pi", "mpi")), given["models"][:30]
    best = min(ways, key=lambda way: min(timed(way, sample)[0] for _ in range(3)))
    seconds, values = min((timed(best, given["models"]) for _ in range(2)), key=lambda run: run[0])
    way = f"{'sparse' if best[0] else 'dense'} pairs, {best[1]}"
    json.dump({"seconds": seconds, "way": way, "values": [found.tolist() for found in values]}, sys.stdout)


if __name__ == "__main__":
    main()
