"""Sweeps of one chain for several rewards at once, which read its rows once for every four."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count

import numpy as np

from markova.compiled import kernel
from markova.planning.operators.chain import Chain
from markova.planning.tuning import TUNING
from markova.threads import in_parallel
from markova.types import Floats

LANES = 4
# The sweeps after which their pace is judged
TRIAL = 4


def propose(chain: Chain, rewards: Floats, discount: float, targets: Floats, interrupted: Callable[[], bool]) -> Floats:
    """Values for each row of rewards, but for a common part. Their residuals meet the targets if that is quick."""
    if len(chain.reward) <= TUNING.dense_states:
        with suppress(np.linalg.LinAlgError):
            values = _directly(chain, rewards, discount)
            if abs(values).max() < 1e12 * abs(rewards).max():
                return values
        return np.zeros_like(rewards)
    groups = [slice(first, first + LANES) for first in range(0, len(rewards), LANES)]
    return np.concatenate([_swept(chain, rewards[at], discount, targets[at], interrupted) for at in groups])


def _directly(chain: Chain, rewards: Floats, discount: float) -> Floats:
    acts = chain.first[1:] > chain.first[:-1]
    # With no terminal state the common part is free, and its eigenvalue of 1 − γ can be moved to 1.
    system = _system(chain, discount, discount / len(acts) * bool(acts.all()))
    return np.ascontiguousarray(np.linalg.solve(system, rewards.T).T * acts)


def _swept(chain: Chain, rewards: Floats, discount: float, targets: Floats, interrupted: Callable[[], bool]) -> Floats:
    width = len(rewards)
    reward = np.zeros((len(chain.reward), LANES))
    reward[:, :width] = rewards.T
    values, after, excess = reward.copy(), np.empty_like(reward), list[float]()
    for sweeps in count(1):
        spans = np.max(in_parallel(_sweep, chain.first, chain, reward, discount, values, after), 0).sum(0)
        values, after = after, values
        excess.append(float((spans[:width] / targets).max()))
        if not excess[-1] > 1 or interrupted():
            break
        if sweeps >= TRIAL and not excess[-1] * min(excess[-1] / excess[-3], 1) ** (TUNING.shared_sweeps / 2) <= 1:
            break
    return np.ascontiguousarray(values[:, :width].T)


@kernel(allocates=True)
def _system(chain: Chain, discount: float, common: float) -> Floats:
    system = np.full((len(chain.reward), len(chain.reward)), common)
    for state in range(len(system)):
        system[state, state] += 1.0
        for entry in range(chain.first[state], chain.first[state + 1]):
            system[state, chain.successor[entry]] -= discount * chain.probability[entry]
    return system


@kernel(allocates=True, reorders=True)
def _sweep(
    start: int, stop: int, chain: Chain, reward: Floats, discount: float, values: Floats, after: Floats
) -> Floats:
    """Gives the most that each lane's values fall, and gain."""
    most, flat, successor, probability = (
        np.full((2, LANES), -np.inf),
        values.ravel(),
        chain.successor,
        chain.probability,
    )
    for state in range(np.uint64(start), np.uint64(stop)):
        a = b = c = d = 0.0
        for entry in range(chain.first[state], chain.first[state + np.uint64(1)]):
            chance, at = probability[entry], np.uint64(LANES) * successor[entry]
            a, b = a + chance * flat[at], b + chance * flat[at + np.uint64(1)]
            c, d = c + chance * flat[at + np.uint64(2)], d + chance * flat[at + np.uint64(3)]
        expected = (a, b, c, d)
        for lane in range(LANES):
            after[state, lane] = value = reward[state, lane] + discount * expected[lane]
            change = value - values[state, lane]
            most[0, lane], most[1, lane] = max(most[0, lane], -change), max(most[1, lane], change)
    return most
