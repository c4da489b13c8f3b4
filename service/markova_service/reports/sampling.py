"""Picks as much of a policy and its values as a page can show, laid out to suit the model."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markova.learning import LearnedPolicy
from markova.simulators import Environment, Grid, System
from markova.types import Floats, Integers
from markova_service.reports.names import Names
from markova_service.reports.policy import ShownPolicy
from markova_service.reports.report_data import Axis, Picture, Row
from markova_service.reports.wording import as_number, in_order, number, short

MOST_POINTS = 500  # along a line
MOST_SIDE = 100  # of a heat map
PLANE_SIDE = 48  # of a heat map whose every point has to be worked out
MOST_ARROWS_A_SIDE = 32
MOST_ACTIONS = 8  # that have a colour each

ANY_OTHER, PERIOD = "any other", "Period"


class Sample(NamedTuple):
    """A picture before its actions are given colours."""

    across: Axis
    up: Axis | None
    values: Floats
    actions: list[Any]
    note: str


def spread(count: int, most: int) -> Integers:
    """Evenly spaced positions, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def of_states(policy: ShownPolicy, values: Floats, model: object) -> list[Picture]:
    """`values` has a row for each stage. Text has no order to be drawn in, unless it is all numbers."""
    states, names = np.asarray(policy.states), policy.names
    if isinstance(model, Environment) and model.grid is not None:
        return [_of_grid(policy, values[0], model.grid)]
    order = np.arange(len(states))
    if states.dtype == object:
        if any(as_number(state) is None for state in states):
            return []
        states = np.array(list(map(as_number, states)))
        order = states.argsort()
    if len(states) < 2:
        return []
    shown = order[spread(len(states), MOST_POINTS)]
    across, note = Axis(name=names.state, points=states[shown].tolist()), _thinning(len(shown), len(states), "states")
    samples = [Sample(across, None, values[0, shown], policy.labels(0, shown), note)]
    if len(values) > 1:
        stages, shown = spread(len(values), MOST_SIDE), order[spread(len(states), 2 * MOST_SIDE)]
        actions = [action for stage in stages.tolist() for action in policy.labels(stage, shown)]
        across, note = (
            Axis(name=names.state, points=states[shown].tolist()),
            _thinning(len(actions), values.size, "points"),
        )
        samples.append(Sample(across, period_axis(stages), values[np.ix_(stages, shown)].ravel(), actions, note))
    return pictures(samples, names)


def period_axis(stages: Integers) -> Axis:
    return Axis(name=PERIOD, points=(stages + 1).tolist())


def of_points(
    system: System, values_at: Callable[[Floats], Floats], policy: LearnedPolicy | None, names: Names
) -> tuple[list[Picture], list[Row]]:
    """Samples a continuous state's first two numbers, with any others at the middle of their range."""
    low, high = np.array(system.low), np.array(system.high)
    sides = [np.linspace(bottom, top, PLANE_SIDE) for bottom, top in zip(low[:2], high[:2], strict=True)]
    points = np.tile((low + high) / 2, (PLANE_SIDE ** len(sides), 1))
    points[:, : len(sides)] = np.column_stack([side.ravel() for side in np.meshgrid(*sides)])
    values, actions = values_at(points), policy.act(points).tolist() if policy else [None] * len(points)

    axes = system.names or ("First number of the state", "Second number of the state")
    across, *up = (Axis(name=name, points=side.tolist()) for name, side in zip(axes, sides, strict=False))
    note = "The state's other numbers are at the middle of their range." if len(low) > 2 else ""
    drawn = pictures([Sample(across, up[0] if up else None, values, actions, note)], names)
    shown = spread(len(points), 20)
    states = [", ".join(number(part, 3) for part in point[:8]) for point in points[shown].tolist()]
    taken = [None if actions[at] is None else names.of_action(actions[at]) for at in shown]
    rows = zip(states, taken, values[shown].tolist(), strict=True)
    return drawn, [Row(state=short(state), action=action, value=value) for state, action, value in rows]


def _of_grid(policy: ShownPolicy, values: Floats, grid: Grid) -> Picture:
    states = np.asarray(policy.states)
    height, width = grid.shape
    rows, columns = spread(height, MOST_SIDE), spread(width, MOST_SIDE)
    labels = (rows[:, None] * width + columns).ravel()
    found = np.searchsorted(states, labels).clip(max=len(states) - 1)
    is_floor = np.array([grid.cells[row][column] in "S." for row in rows for column in columns])
    is_state = is_floor & (states[found] == labels)
    actions = [action if kept else None for action, kept in zip(policy.labels(0, found), is_state, strict=True)]
    across, up = Axis(name="Column", points=columns.tolist()), Axis(name="Row", points=rows.tolist())
    values, note = np.where(is_state, values[found], np.nan), _thinning(len(labels), height * width, "cells")
    (picture,) = pictures([Sample(across, up, values, actions, note)], policy.names)
    if max(grid.shape) <= MOST_ARROWS_A_SIDE:
        moves = {policy.names.of_action(action): move for action, move in grid.moves.items()}
        picture.cells, picture.moves = list(grid.cells), [moves[action] for action in picture.actions]
    return picture


def pictures(samples: list[Sample], names: Names) -> list[Picture]:
    """The samples as pictures. Actions that are quantities are drawn as such, and others get a colour each."""
    counts = Counter(action for sample in samples for action in sample.actions if action is not None)
    numbers = {action: as_number(action) for action in counts}
    is_quantity = names.action != "Action" and not any(isinstance(action, str) for action in counts)
    choice: dict[Any, Any] = numbers
    labels: list[str] = []
    if None in numbers.values() or not (is_quantity or len(counts) > MOST_ACTIONS):
        coloured = sorted((action for action, _ in counts.most_common(MOST_ACTIONS)), key=in_order)
        labels = [*map(names.of_action, coloured), *[ANY_OTHER] * (len(counts) > MOST_ACTIONS)]
        choice = dict.fromkeys(counts, MOST_ACTIONS) | {action: at for at, action in enumerate(coloured)}
    return [
        Picture(
            across=sample.across,
            up=sample.up,
            values=sample.values.tolist(),
            choices=[choice.get(action, np.nan) for action in sample.actions],
            actions=labels,
            action_name=names.action,
            note=sample.note,
        )
        for sample in samples
    ]


def _thinning(shown: int, count: int, what: str) -> str:
    return f"Drawn at {shown:,} of {count:,} {what}, evenly spaced." if shown < count else ""
