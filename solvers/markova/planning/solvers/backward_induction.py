"""Backward induction, which adds up its own rounding stage by stage."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.linear.evaluation import centre
from markova.planning.operators.dynamics import Dynamics
from markova.planning.operators.interface import Backup, Operator
from markova.planning.operators.sparse import compiled_backup
from markova.planning.tuning import TUNING
from markova.types import EPSILON, Floats, Integers


class Stages(NamedTuple):
    """The result, filled in from its last stage."""

    values: Floats  # [stage][state]
    choice: Integers
    error_bound: Floats  # had the run ended with that stage
    discount: float
    # If the stages differ, the size of the largest reward, which bounds what those not reached could add. Else NaN.
    largest_reward: float


class RunningBounds(NamedTuple):
    """What has added up over the stages so far."""

    common: float = 0.0  # Values grow with the horizon. Their common part is carried apart, to add little rounding.
    size: float = 0.0
    error: float = 0.0  # of the latest stage
    loss: float = 0.0
    worst_error: float = 0.0  # of any stage
    worst_loss: float = 0.0
    loss_bound: float = 0.0  # with the stages that are not reached


# Does the stages from `first` up to `stop`, from the values that follow them
Advance = Callable[[Stages, int, int, Floats, RunningBounds], tuple[Floats, RunningBounds]]
BackupAt = Callable[[int, Floats], Backup]


def solve(operator: Operator, horizon: int, final: Floats, budget: Budget) -> Answer:
    stages, size = _blank(horizon, len(final), operator.discount, np.nan), operator.size + operator.n_states
    if operator.rows is not None and size < TUNING.single_stages_from:
        return _induct(
            stages, final, budget, 1 + TUNING.stage_batch // (size + 100), partial(_advance, operator.rows), True
        )

    return _induct(
        stages, final, budget, 1, partial(_advance_by, lambda _, values: operator(values)), operator.rows is not None
    )


def solve_by_stage(
    backup_at: BackupAt, discount: float, horizon: int, final: Floats, budget: Budget, largest_reward: float = np.inf
) -> Answer:
    """For a model that changes. Of the stages that are not reached, only the largest reward may be known."""
    return _induct(
        _blank(horizon, len(final), discount, largest_reward), final, budget, 1, partial(_advance_by, backup_at), False
    )


def _advance_by(
    backup_at: BackupAt, stages: Stages, stage: int, _: int, values: Floats, bounds: RunningBounds
) -> tuple[Floats, RunningBounds]:
    backup = backup_at(stage, values)
    return backup.after, _enter(stages, stage, backup, bounds)


def follow(
    chains: Callable[[range], Dynamics],
    size: int,
    largest_reward: float,
    discount: float,
    horizon: int,
    final: Floats,
    budget: Budget,
) -> Answer:
    """For a policy that changes. `chains` gives some stages' chains end to end, each of `size` entries at most."""

    def advance(
        stages: Stages, first: int, stop: int, values: Floats, bounds: RunningBounds
    ) -> tuple[Floats, RunningBounds]:
        return _advance(chains(range(first, stop)), stages, first, stop, values, bounds)

    return _induct(
        _blank(horizon, len(final), discount, largest_reward),
        final,
        budget,
        1 + TUNING.stage_batch // (size + 100),
        advance,
        True,
    )


def _blank(horizon: int, n: int, discount: float, largest_reward: float) -> Stages:
    return Stages(np.empty((horizon, n)), np.empty((horizon, n), np.int64), np.empty(horizon), discount, largest_reward)


def _induct(stages: Stages, final: Floats, budget: Budget, at_once: int, advance: Advance, by_pair: bool) -> Answer:
    """`by_pair` says whether choices are pairs or actions: an earlier run's serve only if they are the same."""
    values, bounds, stage = final, RunningBounds(), len(stages.values)
    if (done := budget.stages) and done["by_pair"] == by_pair:
        values, bounds, stage = done["next"], RunningBounds(*done["bounds"].tolist()), stage - len(done["values"])
        stages.values[stage:], stages.choice[stage:] = done["values"], done["choice"]
    while stage:
        stage, stop = max(stage - min(at_once, max(budget.iterations_left, 1)), 0), stage
        values, bounds = advance(stages, stage, stop, values, bounds)
        budget.count(*stages.error_bound[stage:stop][::-1].tolist())
        if stage:
            budget.stages = {"values": stages.values[stage:], "choice": stages.choice[stage:], "next": values}
            budget.stages |= {"bounds": np.array(bounds), "by_pair": np.array(by_pair)}
        if stage and budget.exhausted():
            stages.values[:stage], stages.choice[:stage] = stages.values[stage], stages.choice[stage]
            break
    next_values = stages.values[stage + 1] if stage + 1 < len(stages.values) else final
    certificate = stages.error_bound.item(stage), bounds.loss_bound, bounds.size
    first = Answer(stages.values[0], stages.choice[0], *certificate, next_values)
    return first._replace(values_by_stage=stages.values, choice_by_stage=stages.choice)


@kernel(allocates=True)
def _advance(
    dynamics: Dynamics, stages: Stages, first: int, stop: int, values: Floats, bounds: RunningBounds
) -> tuple[Floats, RunningBounds]:
    """`dynamics` serves every stage, or holds the states of each of these in turn."""
    n, first_pair = len(values), dynamics.first_pair
    for stage in range(stop - 1, first - 1, -1):
        one = Dynamics(first_pair[(stage - first) * n % (len(first_pair) - 1) :][: n + 1], *dynamics[1:])
        backup = compiled_backup(one, stages.discount, values)
        values, bounds = backup.after, _enter(stages, stage, backup, bounds)
    return values, bounds


@kernel()
def _enter(stages: Stages, stage: int, backup: Backup, later: RunningBounds) -> RunningBounds:
    """Records a stage and its bounds, and takes the common part out of `step.after`."""
    discount, middle = stages.discount, centre(backup.lowest, backup.highest)
    common = discount * later.common
    for state in range(len(backup.after)):
        stages.values[stage, state], stages.choice[stage, state] = backup.after[state] + common, backup.choice[state]
        backup.after[state] -= middle
    size = max(later.size, abs(backup.lowest + common), abs(backup.highest + common))
    error = discount * later.error + backup.noise + EPSILON * (abs(common) + abs(backup.highest))
    loss = discount * later.loss + 2 * backup.noise + backup.shortfall
    worst_error, worst_loss = max(later.worst_error, error + EPSILON * size), max(later.worst_loss, loss)

    # Were the run to end here, the earlier stages would repeat this one. Each moves by γ times the last at most.
    change = max(-backup.lowest_change, backup.highest_change) + (1 - discount) * abs(later.common)
    ahead = min(stage, discount / (1 - discount))
    unfinished = ahead * (change + 2 * error) * (1 + 8 * EPSILON)
    if stage and stages.largest_reward >= 0:
        unfinished = (ahead + 1) * stages.largest_reward + 3 * (size + error)
    stages.error_bound[stage] = worst_error + unfinished
    loss_bound = worst_loss + 2 * unfinished + ahead * backup.shortfall
    return RunningBounds(common + middle, size, error, loss, worst_error, worst_loss, loss_bound)
