"""Storm's sound mode, with each of its sound methods, to an absolute error of 1e-6."""

import tempfile
from functools import partial
from itertools import pairwise

import numpy as np
import stormpy

from benchmarks.peers import storm_intervals, storm_long_run
from benchmarks.peers.racing import serve

METHODS = ["TOPOLOGICAL", "OPTIMISTIC_VALUE_ITERATION", "SOUND_VALUE_ITERATION", "INTERVAL_ITERATION"]


def entrants(task):
    if "low" in task:
        return storm_intervals.entrants(task)
    if "exit_rate" in task:
        return storm_long_run.entrants(task)
    n = task["shape"][1]
    with tempfile.NamedTemporaryFile("w", suffix=".drn") as file:
        file.writelines(_drn(task))
        file.flush()
        model = stormpy.build_model_from_drn(file.name)
    kind = "P" if task["is_probability"] else "R"
    query = stormpy.parse_property(f'{kind}{"min" if task["minimise"] else "max"}=? [F "goal"]')

    def solve(environment):
        result = stormpy.model_checking(model, query, environment=environment, extract_scheduler=False)
        # A goal state reaches the goal with probability 1, but has nothing left to earn.
        return lambda: np.array(result.get_finite_value_vector())[:n] * np.isin(np.arange(n), task["state"])

    def entrant(method):
        environment = stormpy.environments.sound()
        options = environment.solver().min_max()
        options.method = getattr(stormpy.environments.MinMaxMethod, method)
        options.relative_termination_criterion = False
        return partial(solve, environment)

    return {method.lower().replace("_", " "): partial(entrant, method) for method in METHODS}


def _drn(task):
    """Storm's explicit format. Outcomes that end the episode lead to one more state, the goal."""
    n_pairs, n = task["shape"]
    first_pair = np.searchsorted(task["state"], np.arange(n + 2)).tolist()
    first, successor, probability, reward = (
        task[name].tolist() for name in ("first", "successor", "probability", "reward")
    )
    n_ends = int(np.count_nonzero(np.diff(first_pair) == 0))
    yield "@type: MDP\n@parameters\n\n@reward_models\nr\n"
    yield f"@nr_states\n{n + 1}\n@nr_choices\n{n_pairs + n_ends}\n@model\n"
    for state, (begin, end) in enumerate(pairwise(first_pair)):
        yield f"state {state} [0]{' init' * (state == 0)}{' goal' * (begin == end)}\n"
        if begin == end:
            yield f"\taction 0 [0]\n\t\t{state} : 1\n"
        for pair in range(begin, end):
            yield f"\taction {pair - begin} [{reward[pair]!r}]\n"
            chances = {}
            for entry in range(first[pair], first[pair + 1]):
                chances[successor[entry]] = chances.get(successor[entry], 0) + probability[entry]
            yield from (f"\t\t{target} : {chances[target]!r}\n" for target in sorted(chances))


if __name__ == "__main__":
    serve(entrants)
