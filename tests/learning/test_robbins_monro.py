import math

import numpy as np
import pytest

from markova.learning import StepSize
from markova.learning.robbins_monro import fixed_point, mean, root


@pytest.mark.parametrize(
    ("step_size", "expected"),
    [
        (None, 6),
        (StepSize(constant=0.5), 5),
        (StepSize(power=0.5), 4 + 4 / math.sqrt(2)),
        (StepSize(power=1, stretch=3), 4 + 4 * 3 / 4),
    ],
)
def test_two_samples(step_size, expected):
    assert mean([4, 8], step_size) == pytest.approx(expected)


def test_a_root_and_a_fixed_point_are_found_through_noise():
    noise = np.random.default_rng(0).normal
    assert root(lambda x: math.tanh(x - 2) + noise(), 20_000) == pytest.approx(2, abs=0.07)
    assert fixed_point(lambda x: math.cos(x) + noise(), 20_000) == pytest.approx(0.739085, abs=0.07)
