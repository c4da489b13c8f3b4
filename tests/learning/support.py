import io
from dataclasses import asdict

import numpy as np

from markova import from_table
from markova.learning import LearnOptions, Run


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


def resumed(model, config, chunks):
    """The result of a run that is rebuilt from its checkpoint after every chunk."""
    options = LearnOptions.model_validate(config)
    run, pauses = Run(model, options), 0
    while not run.done:
        run.advance(chunks)
        np.savez(file := io.BytesIO(), **run.checkpoint())
        run, pauses = Run(model, options), pauses + 1
        run.restore(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    assert pauses > 2
    return run.result()
