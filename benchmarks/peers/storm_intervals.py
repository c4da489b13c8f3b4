"""Storm's robust value iteration on an interval MDP whose rewards lie from 0 to 1.

Storm's interval models have no discount, so each step ends with chance 1 − γ: in a goal with the reward as its share,
and else in a sink. The chance of the goal is then (1 − γ) times the value.
"""

import tempfile
from itertools import pairwise

import numpy as np
import stormpy


def entrants(task):
    n, leak = task["shape"][1], 1 - task["discount"]

    def entrant():
        with tempfile.NamedTemporaryFile("w", suffix=".drn") as file:
            file.writelines(_drn(task))
            file.flush()
            model = stormpy.build_model_from_drn[stormpy.Interval](file.name)
        query, environment = stormpy.parse_property('Pmax=? [F "goal"]'), stormpy.environments.Environment()
        options = environment.solver().min_max()
        options.method = stormpy.environments.MinMaxMethod.VALUE_ITERATION
        # It stops at a change of this size, which leaves the values off by 1e-6.
        options.precision, options.relative_termination_criterion = stormpy.Rational(1e-6 * leak**2), False
        mode = stormpy.UncertaintyResolutionMode.ROBUST

        def solve():
            result = stormpy.model_checking(model, query, environment=environment, uncertainty_resolution_mode=mode)
            return lambda: np.array(result.get_finite_value_vector())[:n] / leak

        return solve

    return {"value iteration": entrant}


def _drn(task):
    (n_pairs, n), discount = task["shape"], task["discount"]
    first, successor = task["first"].tolist(), task["successor"].tolist()
    low, high = ((discount * task[name]).tolist() for name in ("low", "high"))
    goal, sink = (((1 - discount) * share).tolist() for share in (task["reward"], 1 - task["reward"]))
    yield "@type: MDP\n@value_type: double-interval\n@parameters\n\n@reward_models\n\n"
    yield f"@nr_states\n{n + 2}\n@nr_choices\n{n_pairs + 2}\n@model\n"
    for state, (begin, end) in enumerate(pairwise(np.searchsorted(task["state"], np.arange(n + 1)).tolist())):
        yield f"state {state}{' init' * (state == 0)}\n"
        for pair in range(begin, end):
            yield f"\taction {pair - begin}\n"
            yield from (
                f"\t\t{successor[i]} : [{low[i]!r}, {high[i]!r}]\n" for i in range(first[pair], first[pair + 1])
            )
            yield from (f"\t\t{to} : [{p!r}, {p!r}]\n" for to, p in ((n, goal[pair]), (n + 1, sink[pair])) if p)
    yield f"state {n} goal\n\taction 0\n\t\t{n} : [1, 1]\nstate {n + 1}\n\taction 0\n\t\t{n + 1} : [1, 1]\n"
