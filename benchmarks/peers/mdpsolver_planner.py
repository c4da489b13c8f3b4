"""mdpsolver, with each of its methods, on all cores."""

from functools import partial
from itertools import pairwise

import mdpsolver
import numpy as np

from benchmarks.peers.racing import serve

METHODS = [("mpi", "standard"), ("pi", "standard"), ("vi", "standard"), ("mpi", "gs"), ("vi", "gs")]


def entrants(task):
    # It keeps its last answer as the next start, so a second run of one model would be no measure.
    task["repeatable"] = False
    first_pair = np.searchsorted(task["state"], np.arange(task["shape"][1] + 1)).tolist()

    def by_state(items):
        return [items[begin:end] for begin, end in pairwise(first_pair)]

    def by_pair(entries):
        return by_state([entries[begin:end] for begin, end in pairwise(task["first"].tolist())])

    lists = {
        "rewards": by_state(task["reward"].tolist()),
        "tranMatProbs": by_pair(task["probability"].tolist()),
        "tranMatColumns": by_pair(task["successor"].tolist()),
    }
    average = task["work"] == "average"

    def solve(model, algorithm, update):
        model.solve(algorithm, 2e-6, update, "average" if average else "discounted")
        return partial(read, model)

    def read(model):
        values = np.array(model.getValueVector())
        if not average:
            return values
        # Its values are relative ones, whose growth in one step is the gain.
        ahead = np.add.reduceat(task["probability"] * values[task["successor"]], task["first"][:-1])
        return np.maximum.reduceat(task["reward"] + ahead, first_pair[:-1]) - values

    def entrant(algorithm, update):
        model = mdpsolver.model()
        model.mdp(discount=task["discount"], **lists)
        return partial(solve, model, algorithm, update)

    methods = [method for method in METHODS if not average or method[1] == "standard"]
    return {f"{algorithm.upper()}, {update}": partial(entrant, algorithm, update) for algorithm, update in methods}


if __name__ == "__main__":
    serve(entrants)
