"""Solves Markov decision processes, with error bounds that hold."""

from markova.errors import Fault, InvalidInput, InvalidModel, MarkovaError
from markova.model import Model, from_arrays, from_sparse, from_table
from markova.planning import Solution, evaluate, solve, warm_up
from markova.planning.operators import bellman_q, bellman_v, greedy_q, greedy_v, q_from_v, v_from_q

__all__ = [
    "Fault",
    "InvalidInput",
    "InvalidModel",
    "MarkovaError",
    "Model",
    "Solution",
    "bellman_q",
    "bellman_v",
    "evaluate",
    "from_arrays",
    "from_sparse",
    "from_table",
    "greedy_q",
    "greedy_v",
    "q_from_v",
    "solve",
    "v_from_q",
    "warm_up",
]
