"""Storm's sound long-run average of a model in continuous time, to its default relative error of 1e-6.

Storm is given the model in two forms: a Markov automaton, in which each action leads to a state that waits, and the
uniformised MDP.
"""

import tempfile
from functools import partial
from itertools import pairwise

import numpy as np
import stormpy


def entrants(task):
    def entrant(form):
        with tempfile.NamedTemporaryFile("w", suffix=".drn") as file:
            file.writelines(form(task))
            file.flush()
            model = stormpy.build_model_from_drn(file.name)
        query, environment = stormpy.parse_property("Rmin=? [LRA]"), stormpy.environments.sound()

        def solve():
            result = stormpy.model_checking(model, query, environment=environment, extract_scheduler=False)
            return lambda: np.array(result.get_finite_value_vector())[: task["shape"][1]]

        return solve

    return {"uniformised MDP": partial(entrant, _uniformised), "Markov automaton": partial(entrant, _automaton)}


def _header(kind, n_states, n_choices):
    return (
        f"@type: {kind}\n@parameters\n\n@reward_models\nr\n@nr_states\n{n_states}\n@nr_choices\n{n_choices}\n@model\n"
    )


def _pairs_by_state(task):
    return enumerate(pairwise(np.searchsorted(task["state"], np.arange(task["shape"][1] + 1)).tolist()))


def _row(task, pair, share, own):
    """A pair's outcomes, which together have this share of the chance. The rest goes to the state `own`."""
    chances, entries = {own: 1 - share}, slice(*task["first"][pair : pair + 2])
    for target, chance in zip(task["successor"][entries].tolist(), task["probability"][entries].tolist(), strict=True):
        chances[target] = chances.get(target, 0) + share * chance
    return "".join(f"\t\t{target} : {chances[target]!r}\n" for target in sorted(chances) if chances[target] > 0)


def _uniformised(task):
    shares, costs = (task["exit_rate"] / task["exit_rate"].max()).tolist(), task["cost_rate"].tolist()
    yield _header("MDP", *task["shape"][::-1])
    for state, (begin, end) in _pairs_by_state(task):
        yield f"state {state} [0]{' init' * (state == 0)}\n"
        for pair in range(begin, end):
            yield f"\taction {pair - begin} [{costs[pair]!r}]\n{_row(task, pair, shares[pair], state)}"


def _automaton(task):
    n_pairs, n = task["shape"]
    yield _header("Markov Automaton", n + n_pairs, 2 * n_pairs)
    for state, (begin, end) in _pairs_by_state(task):
        yield f"state {state} !0 [0]{' init' * (state == 0)}\n"
        yield from (f"\taction {pair - begin} [0]\n\t\t{n + pair} : 1\n" for pair in range(begin, end))
    for pair, (rate, cost) in enumerate(zip(task["exit_rate"].tolist(), task["cost_rate"].tolist(), strict=True)):
        yield f"state {n + pair} !{rate!r} [{cost!r}]\n\taction 0 [0]\n{_row(task, pair, 1, 0)}"
