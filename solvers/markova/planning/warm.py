"""Compiles the kernels, or loads them from the cache, before anyone has to wait for them."""

import numpy as np

from markova.model import from_arrays, from_table
from markova.planning.planner import evaluate, solve


def warm_up() -> None:
    """Solves small models that between them take every compiled path."""
    from_arrays([[[1.0]]], rewards=[[0.0]], axes="state,action,next_state")
    # A walk round a ring mixes slowly, and its states can share rows by jumping.
    n, n_actions = 200, 51
    state, action, side = (axis.ravel() for axis in np.indices((n, n_actions, 2)))
    columns = {"state": state, "action": action, "next_state": (state + action + 2 * side - 1) % n}
    ring = from_table(columns | {"probability": side / 2 + 0.25, "reward": state / n - action})
    solve(ring, discount=0.99, tolerance=1e-30, include=["q_values"])
    coin = from_table({"state": [0], "action": [0], "next_state": [0], "reward": [1]})
    evaluate(coin, {0: 0}, discount=0.5, method="linear_system")
