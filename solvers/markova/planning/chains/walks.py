"""Finds the states that a chain often visits, by following it."""

import numpy as np

from markova.compiled import kernel, to_int
from markova.planning.operators.chain import Chain
from markova.planning.operators.dynamics import NONE
from markova.types import Floats, Integers

# A walk takes this many steps for each state of its class, and for each of a few more.
STEPS, MORE = 2, 20


def walked(chain: Chain, label: Integers) -> Floats:
    """Each state's visits on one seeded walk in each recurrent class, which `label` gives. Later ones count more."""
    sizes = np.bincount(label[label != NONE])
    return _walked(chain, label, sizes, np.random.default_rng(0).random(STEPS * (int(sizes.max()) + MORE)))


@kernel(allocates=True)
def _walked(chain: Chain, label: Integers, sizes: Integers, draws: Floats) -> Floats:
    visits, is_done = np.zeros(len(label)), np.zeros(len(sizes), np.bool_)
    for start in range(len(label)):
        if label[start] == NONE or is_done[label[start]] or sizes[label[start]] == 1:
            continue
        state, is_done[label[start]] = start, True
        for step in range(STEPS * (sizes[label[start]] + MORE)):
            left, here = draws[step], state
            for entry in range(chain.first[here], chain.first[here + 1]):
                state, left = to_int(chain.successor[entry]), left - chain.probability[entry]
                if left < 0:
                    break
            visits[state] += step
    return visits
