import io
import json
from dataclasses import asdict

import numpy as np

from markova import from_table
from markova.learning import LearnedPolicy, LearnOptions, start
from markova.learning.approximations import kind_of
from markova.learning.experiments.experiment import configure
from markova.learning.interfaces.builder import Builder
from markova.learning.methods import METHODS
from markova.learning.sources.model import SampledModel


def table(*rows, amount="reward", **fields):
    """A model from rows of (state, action, next state, probability, amount[, terminated])."""
    names = ("state", "action", "next_state", "probability", amount, "terminated")
    return from_table([dict(zip(names, row, strict=False)) for row in rows], **fields)


def rule_and_builder(model, **options):
    """A learner, to be fed steps one at a time, and its builder, which reads what it has learned."""
    config = configure(SampledModel(model, options["discount"]), LearnOptions.model_validate(options))
    builder = Builder(config, kind_of(config.options), 0)
    return METHODS[config.method.name].build(builder), builder


def values(result):
    return dict(zip(result.states.tolist(), result.values.tolist(), strict=True))


def policy(result):
    return dict(zip(result.states.tolist(), result.policy.tolist(), strict=True))


def assert_identical(result, other):
    np.testing.assert_equal(*(asdict(each) | {"estimated_model": None} for each in (result, other)))


def stored(learned):
    np.save(file := io.BytesIO(), learned.parameters, allow_pickle=False)
    fields = json.loads(json.dumps([learned.approximation, learned.dimensions, learned.actions]))
    return LearnedPolicy(*fields, np.load(io.BytesIO(file.getvalue())))


def resumed(model, config, chunks, least_pauses=3):
    """The result of a run that is rebuilt from its checkpoint after every chunk."""
    options = json.loads(json.dumps(config))
    run, pauses = start(model, options), 0
    while not run.done:
        run.advance(chunks)
        np.savez(file := io.BytesIO(), **run.checkpoint())
        run, pauses = start(model, options), pauses + 1
        run.restore(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    assert pauses >= least_pauses
    return run.result()
