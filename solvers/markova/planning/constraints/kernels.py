"""Passes over a constrained problem's pairs."""

import numpy as np

from markova.compiled import kernel, to_int
from markova.planning.operators.dynamics import NONE, Dynamics
from markova.types import EPSILON, Floats, Indices, Integers

# A state with a smaller chance is passed over, since subnormal numbers are very slow.
NEGLIGIBLE = 1e-200


@kernel(allocates=True)
def combine(amounts: Floats, weights: Floats, pairs: Indices, count: int) -> tuple[Floats, float]:
    """`count` weighted sums of amounts, as many for each row of `weights`, and the most that cancels in any."""
    sums, cancelled, each = np.empty(count), 0.0, count // len(weights)
    for stage in range(len(weights)):
        for at in range(each):
            pair, gains, losses = to_int(pairs[at]) if len(pairs) else at, 0.0, 0.0
            for amount in range(len(amounts)):
                term = weights[stage, amount] * amounts[amount, pair]
                gains, losses = gains + max(term, 0.0), losses - min(term, 0.0)
            # A fair bet is worth 0, not whichever sign rounding leaves it.
            sums[stage * each + at] = gains - losses if abs(gains - losses) > 4 * EPSILON * gains else 0.0
            cancelled = max(cancelled, min(gains, losses))
    return sums, cancelled


@kernel()
def add_totals(amounts: Floats, choice: Integers, visits: Floats, group: Integers, totals: Floats) -> None:
    """To `totals[stage][group][amount]`. `choice` and `visits` are [stage][state]."""
    for stage in range(len(visits)):
        for state in range(len(group)):
            if visits[stage, state] and choice[stage, state] != NONE:
                for amount in range(len(amounts)):
                    totals[stage, group[state], amount] += visits[stage, state] * amounts[amount, choice[stage, state]]


@kernel(allocates=True)
def chances_by_stage(dynamics: Dynamics, choice: Integers, start: Floats) -> Floats:
    """Of each state, at each stage of a policy and after the last."""
    chances = np.zeros((len(choice) + 1, len(start)))
    chances[0] = start
    for stage in range(len(choice)):
        after = chances[stage + 1]
        for state in range(len(start)):
            chance = chances[stage, state]
            if chance > NEGLIGIBLE and choice[stage, state] != NONE:
                row = dynamics.row[choice[stage, state]]
                for entry in range(dynamics.first_entry[row], dynamics.first_entry[row + 1]):
                    after[dynamics.successor[entry]] += chance * dynamics.probability[entry]
    return chances


@kernel(allocates=True)
def weak_components(dynamics: Dynamics) -> Integers:
    """Numbers the sets of states that moves join, by union-find. A terminal state joins none, and has the number 0."""
    first, n = dynamics.first_pair, len(dynamics.first_pair) - 1
    parent, user, count = np.arange(n), np.full(len(dynamics.first_entry), NONE), 0
    for state in range(n):
        count += first[state] < first[state + 1]
    for state in range(n):
        if count == 1:
            break
        for pair in range(first[state], first[state + 1]):
            row = dynamics.row[pair]
            if user[row] != NONE:
                count -= _join(parent, state, user[row])
                continue
            user[row] = state
            for entry in range(dynamics.first_entry[row], dynamics.first_entry[row + 1]):
                target = to_int(dynamics.successor[entry])
                if first[target] < first[target + 1]:
                    count -= _join(parent, state, target)
    label, count = np.zeros(n, np.int64), 0
    for state in range(n):
        if parent[state] != state:
            label[state] = label[parent[state]]
        elif first[state] < first[state + 1]:
            label[state], count = count, count + 1
    return label


@kernel(inline=True)
def _join(parent: Integers, one: int, other: int) -> bool:
    """Whether they were apart. A parent is never a later state."""
    while parent[one] != one:
        parent[one] = parent[parent[one]]
        one = parent[one]
    while parent[other] != other:
        parent[other] = parent[parent[other]]
        other = parent[other]
    parent[max(one, other)] = min(one, other)
    return one != other
