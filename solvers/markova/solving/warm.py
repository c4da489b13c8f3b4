"""Compiles the kernels of planning, or loads them from the cache, before anyone has to wait for them."""

import numpy as np

from markova import planning
from markova.declared import declare
from markova.declared.staging import staged
from markova.planning.measures.horizon import Sums
from markova.solving.interface import solve

_STOCK = {
    "state": {"stock": {"max": 3, "size": 2}},
    "valid": "sum(stock) < 6",
    "action": {"order": {"max": 1}},
    "random": {"demand": "poisson(2)", "kept": "binomial(stock[0], 0.5)"},
    "next": {"stock": "[order, clip(kept + stock[1] - demand, 0, 3)]"},
    "measures": {"spoiled": "stock[0] - kept"},
    "reward": "min(demand, sum(stock)) - order",
}


def warm_up() -> None:
    """Solves small models that between them take every compiled path."""
    planning.warm_up()
    declared = declare(_STOCK)
    solve(declared, discount=0.5, at=[{"stock": [0, 0]}])
    solve(declare(_STOCK | {"cost": "stage", "reward": None}), horizon=1)
    staging = staged(declared)
    backup = staging.operator(0.5)(np.zeros(staging.n_states))
    staging.operator(0.5, "uniform")(backup.after)
    staging.operator(0.5, backup.choice)(backup.after)
    staging.followed(backup.choice).advance(np.ones(staging.n_states), Sums(1, 1))
