"""Mean rewards whose rounding error is known."""

import numpy as np

from markova.compiled import kernel
from markova.threads import in_parallel
from markova.types import EPSILON, Floats, Indices


def weighted_means(first: Indices, probability: Floats, reward: Floats) -> tuple[Floats, float]:
    """Each group's mean reward, and a slack. A mean is exact to within 4ε of its size, plus the slack."""
    means = np.empty(len(first) - 1)
    return means, max(in_parallel(_weighted_means, first, first, probability, reward, means))


@kernel(inline=True)
def _add_exactly(total: float, lost: float, term: float) -> tuple[float, float]:
    """Adds `term` to `total`, and what that rounds away to `lost` (Knuth's two-sum)."""
    rounded = total + term
    taken = rounded - total
    return rounded, lost + ((total - (rounded - taken)) + (term - taken))


@kernel()
def _weighted_means(start: int, stop: int, first: Indices, probability: Floats, reward: Floats, means: Floats) -> float:
    slack = 0.0
    for group in range(start, stop):
        weight = weight_lost = mean = mean_lost = gains = losses = 0.0
        lowest, highest = np.inf, -np.inf
        for item in range(first[group], first[group + 1]):
            term = probability[item] * reward[item]
            weight, weight_lost = _add_exactly(weight, weight_lost, probability[item])
            mean, mean_lost = _add_exactly(mean, mean_lost, term)
            gains += max(term, 0.0)
            losses -= min(term, 0.0)
            lowest, highest = min(lowest, reward[item]), max(highest, reward[item])
        mean = lowest if lowest == highest else (mean + mean_lost) / (weight + weight_lost)
        doubt = 4 * EPSILON * min(gains, losses)
        # A fair bet is worth 0, not whichever sign rounding leaves it. So is an empty group, whose mean is NaN.
        means[group] = mean if abs(mean) > doubt else 0.0
        slack = max(slack, 3 * doubt)
    return slack
