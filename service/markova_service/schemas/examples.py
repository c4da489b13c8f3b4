"""Requests that the OpenAPI document offers to try."""

from typing import Any

_NAMES = ("state", "action", "next_state", "probability", "reward")
_ROWS = [
    ("good", "run", "good", 0.8, 10),
    ("good", "run", "worn", 0.2, 10),
    ("worn", "run", "worn", 1, 4),
    ("worn", "repair", "good", 0.9, -5),
    ("worn", "repair", "worn", 0.1, -5),
]
_MACHINE = {"transitions": [dict(zip(_NAMES, row, strict=True)) for row in _ROWS]}
_MACHINE_COLUMNS = {"transitions": dict(zip(_NAMES, map(list, zip(*_ROWS, strict=True)), strict=True))}
_MACHINE_ARRAYS = {
    "probabilities": [[[0.8, 0.2], [0, 0]], [[0, 1], [0.9, 0.1]]],
    "rewards": [[10, None], [4, -5]],
    "axes": "state,action,next_state",
}

_LOST_SALES = {
    "constants": {"penalty": 4},
    "state": {"stock": {"max": 18}, "transit": {"max": 7}},
    "valid": "stock + transit <= 18",
    "action": {"order": {"max": 7}},
    "allowed": "stock + transit + order <= 18",
    "random": {"demand": "poisson(5)"},
    "next": {"stock": "max(stock - demand, 0) + transit", "transit": "order"},
    "cost": "max(stock - demand, 0) + penalty * max(demand - stock, 0)",
}

MACHINE_CSV = "".join(",".join(map(str, row)) + "\n" for row in [_NAMES, *_ROWS])

SOLVE_EXAMPLES: dict[str, Any] = {
    "Rows": {"model": _MACHINE, "discount": 0.95},
    "Columns, with Q-values": {"model": _MACHINE_COLUMNS, "discount": 0.95, "include": ["q_values"]},
    "Arrays, with an unavailable action": {"model": _MACHINE_ARRAYS, "discount": 0.95},
    "A finite horizon": {"model": _MACHINE, "horizon": 4, "final_values": {"good": 20}},
    "An inventory, from its figures": {
        "model": {"builtin": "inventory", "parameters": {"demand": {"mean": 10}, "fixed_cost": 64}},
        "average": True,
    },
    "Variables and formulas": {"model": _LOST_SALES, "average": True, "at": [{"stock": 3, "transit": 5}]},
    "The steps of policy iteration": {
        "model": _MACHINE,
        "discount": 0.95,
        "method": "policy_iteration",
        "include": ["iterates"],
    },
}
BATCH_EXAMPLES = {
    "a sweep of the discount": {"requests": [{"model": {"builtin": "forest"}, "discount": d} for d in (0.1, 0.9)]}
}
EVALUATE_EXAMPLES: dict[str, Any] = {
    "Never repair": {"model": _MACHINE, "discount": 0.95, "policy": {"good": "run", "worn": "run"}},
    "A rule": {"model": _LOST_SALES, "average": True, "policy_rule": {"order": "clip(16 - stock - transit, 0, 7)"}},
    "Repair half the time": {
        "model": _MACHINE,
        "discount": 0.95,
        "policy": {"good": "run", "worn": {"run": 0.5, "repair": 0.5}},
    },
}
SIMULATE_EXAMPLES: dict[str, Any] = {
    "A year of repairs": {
        "model": _MACHINE,
        "policy": {"good": "run", "worn": "repair"},
        "max_episode_steps": 52,
        "seed": 1,
    },
    "The steps of two random walks": {
        "model": {"builtin": "random_walk"},
        "policy": "uniform",
        "episodes": 2,
        "include": ["steps"],
    },
}
COMPARE_EXAMPLES: dict[str, Any] = {
    "A tuned rule, in three scenarios": {
        "model": _LOST_SALES,
        "average": True,
        "policies": {
            "base stock": {
                "policy_rule": {"order": "clip(level - stock - transit, 0, 7)"},
                "tune": {"level": [14, 15, 16, 17, 18]},
            }
        },
        "scenarios": {"penalty": [2, 4, 6]},
    },
    "Never repair": {
        "model": _MACHINE,
        "discount": 0.95,
        "policies": {"today": {"policy": {"good": "run", "worn": "run"}}},
    },
}
LEARN_EXAMPLES: dict[str, Any] = {
    "Q-learning": {"model": _MACHINE, "discount": 0.95, "method": "q_learning", "steps": 100_000, "seed": 1},
    "SARSA on the cliff, five times": {
        "model": {"builtin": "cliff_walking"},
        "discount": 1,
        "method": "sarsa",
        "episodes": 500,
        "exploration": {"epsilon": 0.1},
        "runs": 5,
    },
    "TD(λ) on a frozen lake": {
        "model": {"gymnasium": "FrozenLake-v1", "parameters": {"map_name": "8x8"}},
        "discount": 0.99,
        "method": "td",
        "lambda": 0.8,
        "policy": "uniform",
        "steps": 100_000,
    },
}
MODEL_EXAMPLES: dict[str, Any] = {
    "Rows": _MACHINE,
    "Variables and formulas": _LOST_SALES,
    "A built-in": {"builtin": "garnet", "parameters": {"states": 1000}},
}

LOG_CSV = """episode,time,state,action,cost
pump 1,2024-01-01,good,run,0
pump 2,2024-01-01,worn,run,4
pump 1,2024-01-08,worn,repair,6
pump 2,2024-01-08,worn,repair,6
pump 1,2024-01-15,good,run,0
pump 2,2024-01-15,good,run,0
"""
_LOG = {
    "transitions": [
        {"state": "good", "action": "run", "cost": 0, "next_state": "worn"},
        {"state": "worn", "action": "run", "cost": 4, "next_state": "worn"},
        {"state": "worn", "action": "repair", "cost": 6, "next_state": "good"},
    ]
}
LOG_EXAMPLES = {"A machine's record": _LOG}
LOG_LEARN_EXAMPLES = {"A policy from a machine's record": {"log": _LOG, "discount": 0.9, "method": "model_based"}}
