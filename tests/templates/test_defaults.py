"""A stored template keeps only the figures that were given, so the others must go on meaning what they did.

Each default is solved here from the manual's words, without the library.
"""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from markova import builtin, solve

UNITS = np.arange(120)


def test_inventory():
    # With no cost to order, each period is the newsvendor's, for Poisson demand of mean 10 at costs of 1 and 9.
    best = min(stats.poisson(10).pmf(UNITS) @ np.maximum(level - UNITS, 9 * (UNITS - level)) for level in range(40))
    assert solve(builtin("inventory"), horizon=3).start_value == pytest.approx(3 * best)


def test_maintenance():
    @cache
    def cost(condition, periods):
        def running(now):
            return [0, 10, 25, 50, 100][now] + 0.7 * cost(now, periods - 1) + 0.3 * cost(min(now + 1, 4), periods - 1)

        return periods and min(running(condition), 200 + running(0))

    assert solve(builtin("maintenance"), horizon=30).start_value == pytest.approx(cost(0, 30))


def test_queue():
    def cost_per_time(limit):
        shares = 0.8 ** np.arange(limit + 1)
        return (shares @ np.arange(limit + 1) + 10 * 0.8 * shares[-1]) / shares.sum()

    best = min(map(cost_per_time, range(20)))
    assert solve(builtin("queue"), average=True).start_value == pytest.approx(best, abs=1e-5)


def test_pricing():
    values, left = np.zeros(51), np.arange(51)[:, None]
    for _ in range(9):
        sold, offers = np.minimum(left, UNITS), {60: 8, 80: 5, 100: 3}
        values = np.max(
            [(p * sold + values[left - sold]) @ stats.poisson(offers[p]).pmf(UNITS) for p in offers], axis=0
        )
    assert solve(builtin("pricing"), horizon=9).start_value == pytest.approx(values[50])
