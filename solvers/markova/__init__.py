"""Solves Markov decision processes, with error bounds that hold."""

from markova.comparing import Comparison, compare
from markova.declared import Declared, declare, from_table, with_constants
from markova.errors import Fault, Infeasible, InvalidInput, InvalidLog, InvalidModel, MarkovaError
from markova.learning import LearnResult, learn
from markova.learning.logs import Log, from_log
from markova.model import Model, Records, from_arrays, from_sparse
from markova.planning import Solution
from markova.planning.bellman import bellman_q, bellman_v, greedy_q, greedy_v, q_from_v, v_from_q
from markova.policies import changes, policy_of
from markova.simulators import builtin, from_gymnasium, simulator
from markova.simulators.declared.rules import given_policy
from markova.simulators.simulation import Simulation, simulate
from markova.solving import evaluate, solve, warm_up
from markova.solving.explaining import explain

__all__ = [
    "Comparison",
    "Declared",
    "Fault",
    "Infeasible",
    "InvalidInput",
    "InvalidLog",
    "InvalidModel",
    "LearnResult",
    "Log",
    "MarkovaError",
    "Model",
    "Records",
    "Simulation",
    "Solution",
    "bellman_q",
    "bellman_v",
    "builtin",
    "changes",
    "compare",
    "declare",
    "evaluate",
    "explain",
    "from_arrays",
    "from_gymnasium",
    "from_log",
    "from_sparse",
    "from_table",
    "given_policy",
    "greedy_q",
    "greedy_v",
    "learn",
    "policy_of",
    "q_from_v",
    "simulate",
    "simulator",
    "solve",
    "v_from_q",
    "warm_up",
    "with_constants",
]
