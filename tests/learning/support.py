from dataclasses import asdict

import numpy as np

from markova import from_table


def table(*rows, amount="reward", **fields):
    """A model from rows of (state, action, next state, probability, amount[, terminated])."""
    names = ("state", "action", "next_state", "probability", amount, "terminated")
    return from_table([dict(zip(names, row, strict=False)) for row in rows], **fields)


def values(result):
    return dict(zip(result.states.tolist(), result.values.tolist(), strict=True))


def policy(result):
    return dict(zip(result.states.tolist(), result.policy.tolist(), strict=True))


def assert_identical(result, other):
    np.testing.assert_equal(asdict(result), asdict(other))
