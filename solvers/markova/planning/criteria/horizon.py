"""The expected sum over a fixed number of decisions, by backward induction."""

from collections.abc import Callable

import numpy as np

from markova.planning.backup import Step
from markova.planning.run import Answer, Run
from markova.planning.search.evaluation import centre
from markova.types import EPSILON, Floats


def induct(
    backup: Callable[[int, Floats], Step],
    discount: float,
    horizon: int,
    final: Floats,
    run: Run,
    stake: float | None = None,
) -> Answer:
    """`backup(stage, v)` applies that stage's operator, which is the same for all unless there is a `stake`.

    That is the size of the largest reward, which then bounds what the stages that are not reached could add.
    """
    values_by_stage = np.empty((horizon, len(final)))
    choice_by_stage = np.empty((horizon, len(final)), np.int64)
    # Values grow with the horizon. Their common part is carried apart, so that it adds little rounding.
    values, common = final, 0.0
    error = loss = worst_error = worst_loss = size = 0.0
    for stage in reversed(range(horizon)):
        step = backup(stage, values)
        change = max(-step.lowest_change, step.highest_change) + (1 - discount) * abs(common)
        common *= discount
        np.add(step.after, common, out=values_by_stage[stage])
        choice_by_stage[stage] = step.choice
        size = max(size, abs(step.lowest + common), abs(step.highest + common))
        error = discount * error + step.noise + EPSILON * (abs(common) + abs(step.highest))
        loss = discount * loss + 2 * step.noise + step.shortfall
        worst_error, worst_loss = max(worst_error, error + EPSILON * size), max(worst_loss, loss)
        middle = centre(step.lowest, step.highest)
        values, common = step.after - middle if middle else step.after, common + middle

        # Were the run to end here, the earlier stages would repeat this one. Each moves by γ times the last at most.
        ahead = min(stage, discount / (1 - discount)) if discount < 1 else stage
        unfinished = ahead * (change + 2 * error) * (1 + 8 * EPSILON)
        if stage and stake is not None:
            unfinished = (ahead + 1) * stake + 3 * (size + error)
        run.count(worst_error + unfinished)
        if stage and run.exhausted():
            values_by_stage[:stage], choice_by_stage[:stage] = values_by_stage[stage], step.choice
            break
    next_values = values_by_stage[stage + 1] if stage + 1 < horizon else final
    loss_bound = worst_loss + 2 * unfinished + ahead * step.shortfall
    return Answer(
        values_by_stage[0], step.choice, worst_error + unfinished, loss_bound, size, next_values,
        values_by_stage=values_by_stage, choice_by_stage=choice_by_stage,
    )  # fmt: skip
