"""Policies that leave states undecided.

A learned policy is null wherever the learner never went, which does no harm off its path.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from markova.errors import Fault, Faults, Path
from markova.model import Model
from markova.planning.operators.dynamics import Dynamics, dynamics_of
from markova.planning.operators.rows import pair_expectations
from markova.planning.reductions.reachability import TransitionGraph
from markova.planning.solution import Solution
from markova.policies import AnyPolicy, read_policies
from markova.types import Flags, Floats


def check_unreached(model: Model, policies: Sequence[AnyPolicy], stages_left: int) -> None:
    """The policies of stages that a run will not reach are checked all the same."""
    if stages_left < len(policies):
        written = {id(each): at for at, each in reversed(list(enumerate(policies))) if isinstance(each, Mapping)}
        read_policies(model, {("policy_by_stage", at): policies[at] for at in sorted(written.values())})


def refuse_reached(model: Model, followed: Dynamics, undecided: Flags, path: Path) -> None:
    """Refuses the undecided states that an episode can reach by the pairs of `followed`."""
    n, n_rows = followed.n_states, len(followed.first_entry) - 1
    takes = sparse.csr_array((np.ones(len(followed.row)), followed.row, followed.first_pair), (n, n_rows))
    leads = sparse.csr_array((followed.probability, followed.successor, followed.first_entry), (n_rows, n))
    (starts,) = (~model.terminal if model.start is None else model.start).nonzero()
    steps = csgraph.dijkstra(takes @ leads, indices=starts, unweighted=True, min_only=True)
    faults = Faults()
    faults.add_where(undecided & np.isfinite(steps[: len(undecided)]), lambda state: reached(model, state, path))
    faults.raise_any()


def reached(model: Model, state: int, path: Path) -> Fault:
    return needs_action(model.written(state), path)


def needs_action(state: str, path: Path) -> Fault:
    detail = f"The policy needs an action for state {state}, which an episode can reach."
    return Fault(path, f"{detail} Give it one or, if it was learned, learn for longer.")


def hide_unknown(model: Model, followed: Dynamics, undecided: Flags, solution: Solution) -> None:
    """Makes NaN of every value that depends on an undecided state."""
    unknown, _ = TransitionGraph(followed).attract(followed.padded(undecided) > 0, np.ones(len(followed.row), bool))

    def hidden(values: Floats) -> Floats:
        return np.where(unknown[: model.n_states], np.nan, values)

    solution.values = hidden(solution.values)
    if solution.bias is not None:
        solution.bias = hidden(solution.bias)
    if solution.values_by_stage is not None:
        solution.values_by_stage = hidden(solution.values_by_stage)
    if solution.iterates is not None:
        solution.iterates.values = list(map(hidden, solution.iterates.values))
        solution.iterates.bias = solution.iterates.bias and list(map(hidden, solution.iterates.bias))
    if solution.q_values is not None:
        leads_there = pair_expectations(model.derived(dynamics_of), unknown.astype(float)) > 0
        # Under the average criterion a pair is compared with its own state's gain as well.
        leads_there |= unknown[model.state] & (solution.criterion == "average")
        solution.q_values = replace(solution.q_values, value=np.where(leads_there, np.nan, solution.q_values.value))
