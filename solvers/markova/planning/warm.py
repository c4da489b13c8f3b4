"""Compiles the kernels, or loads them from the cache, before anyone has to wait for them."""

import numpy as np
from scipy import sparse

from markova.model import from_arrays, from_sparse, from_table
from markova.planning.certificates.graph import has_no_loop
from markova.planning.chains.elimination import Elimination
from markova.planning.linear.direct import solve_directly
from markova.planning.linear.order import in_waves, stranded
from markova.planning.operators.advantages import advantages
from markova.planning.operators.chain import chain_of
from markova.planning.operators.dynamics import dynamics_of
from markova.planning.options import EvaluateOptions, SolveOptions
from markova.planning.planner import plan
from markova.planning.reductions.reachability import TransitionGraph
from markova.planning.solvers.gauss_seidel import improve_in_order


def warm_up() -> None:
    """Solves small models that between them take every compiled path."""
    n, n_actions = 200, 21
    state, action, side = (axis.ravel() for axis in np.indices((n, n_actions, 5)))
    # A walk round a ring mixes slowly, and its jumps share rows.
    ring = {"state": state, "action": action, "next_state": (state + action + side - 2) % n}
    ring |= {"probability": side / 20 + 0.1, "reward": state / n - 100 * action}
    measured = from_table(ring | {"side": side}, measures=["side"])
    plan(measured, SolveOptions(discount=0.9999, include=["occupancy"]))
    plan(measured, SolveOptions(horizon=1))

    chances = np.random.default_rng(0).dirichlet(np.ones(80), (80, 4))
    dense = from_arrays(chances, rewards=np.eye(80, 4), axes="state,action,next_state")
    plan(dense, SolveOptions(horizon=2))
    plan(dense, SolveOptions(discount=0.5))
    plan(dense, SolveOptions(discount=0.5, uncertainty={"l1": 0.1}, include=["q_values"]))
    plan(dense, EvaluateOptions(policy=dict.fromkeys(range(80), 0), average=True))
    plan(dense, EvaluateOptions(policy_by_stage=["uniform"], horizon=1))

    loop = {"state": [0, 0, 1, 1], "action": [0, 1, 0, 1], "next_state": [1, 2, 0, 1], "reward": [0, -1, 0, -1]}
    plan(from_table(loop | {"steps": [1] * 4}, terminal_states=[2], measures=["steps"]), SolveOptions(discount=1))

    spending = from_table(loop | {"spend": [1, 0, 1, 0]}, measures=["spend"], terminal_states=[2])
    plan(spending, SolveOptions(discount=0.99, constraints=[{"measure": "spend", "at_most": 1}]))
    plan(spending, SolveOptions(horizon=2, constraints=[{"measure": "spend", "at_most": 0.1, "each_stage": True}]))

    # Only harder models come to these.
    dynamics = dynamics_of(from_sparse([sparse.eye_array(1)], rewards=[[0]]))
    chain = chain_of(dynamics, dynamics.first_choice)
    solve_directly(chain, 0.5, chain.reward)
    Elimination(chain)
    has_no_loop(dynamics, np.ones(1, bool))
    advantages(dynamics._replace(shared=True), 1.0, np.arange(2.0))
    stranded(chain)
    TransitionGraph(dynamics).peel(np.ones(1, bool), np.ones(1, bool), dynamics.row)
    in_waves(chain, dynamics.row)
    improve_in_order(dynamics, 0.5, 0.0, dynamics.row, np.zeros(1), dynamics.first_choice)
