"""The discounted measures of a small chain, in one call: there the calls cost more than the work."""

import numpy as np

from markova.compiled import kernel
from markova.planning.linear.direct import eliminate
from markova.planning.operators.chain import compiled_chain_of
from markova.planning.operators.dynamics import NONE, Dynamics
from markova.planning.operators.sparse import compiled_backup
from markova.types import EPSILON, Flags, Floats

# Each measure takes an elimination, so more than this do better to share one factorisation.
MOST_MEASURES = 8


@kernel(allocates=True)
def valued_exactly(
    followed: Dynamics, amounts: Floats, slack: Floats, start: Floats, reached: Flags, discount: float
) -> Floats:
    """Each measure's value from the start, and its bound: no value is off by more than |Tv − v| / (1 − γ)."""
    n, found = len(start), np.empty((len(amounts), 2))
    # The states that are not reached become terminal, and the others' pairs are numbered as they come.
    choice, first_pair, row = np.full(n, NONE), np.zeros(n + 1, np.uint32), np.empty(n, np.uint32)
    for state in range(n):
        acts = reached[state] and followed.first_pair[state] < followed.first_pair[state + 1]
        first_pair[state + 1] = first_pair[state] + acts
        if acts:
            choice[state], row[first_pair[state]] = followed.first_pair[state], state
    chain, reward = compiled_chain_of(followed, choice), np.empty(n)
    for measure in range(len(amounts)):
        for pair in range(first_pair[n]):
            reward[pair] = chain.reward[row[pair]] = amounts[measure, choice[row[pair]]]
        values = eliminate(chain, discount, chain.reward)
        entries = chain.first, chain.successor, chain.probability
        rows = Dynamics(first_pair, reward, row, *entries, followed.rounding, slack[measure], False, False)
        backup = compiled_backup(rows, discount, values)
        error = (max(backup.highest_change, -backup.lowest_change) + backup.noise) / (1 - discount)
        value = size = 0.0
        for state in range(n):
            value, size = value + start[state] * values[state], size + start[state] * abs(values[state])
        found[measure, 0], found[measure, 1] = value, error + (n + 64) * EPSILON * (size + error)
    return found
