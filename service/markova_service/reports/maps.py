"""Picks what a page shows of a policy whose states and actions have variables: a line, a map, or a slice of more."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from markova.model import Records, Space
from markova.model.spaces import ListedSpace
from markova.model.variables import Variable
from markova.types import Floats, Integers
from markova_service.reports import sampling
from markova_service.reports.names import Names
from markova_service.reports.policy import ShownPolicy, cell_text, written, written_action
from markova_service.reports.report_data import Axis, Picture, Row
from markova_service.reports.sampling import MOST_POINTS, MOST_SIDE, PLANE_SIDE, Sample, spread
from markova_service.reports.wording import as_number, number, short

MOST_ACTION_VARIABLES = 4  # that have a picture each

# The values and the actions of the states with these coordinates. Where there is no state, NaN and -1.
Lookup = Callable[[Floats], tuple[Floats, Records | None]]
# The second axis, if there is one, and the values and the actions at every point
View = tuple[Axis | None, Floats, Records | None]


def of_stages(policy: ShownPolicy, values: Floats, anchor: int) -> list[Picture]:
    """Pictures of the first stage, through the anchor state. Over one variable, the stages are drawn too."""
    states, actions = policy.states, policy.actions
    assert isinstance(states, Records)
    assert isinstance(actions, Space)
    plane = _Plane(states.space, states.space.coordinates([anchor])[:, 0], MOST_SIDE)
    if not plane.axes:
        return []
    found = states.space.positions(plane.points)

    def at(stages: Integers) -> tuple[Floats, Records]:
        chosen = np.where(found < 0, -1, [policy.likeliest(stage, found) for stage in stages.tolist()])
        return np.where(found < 0, np.nan, values[np.ix_(stages, found)]).ravel(), Records(actions, chosen.ravel())

    views: list[View] = [(plane.up, *at(np.array([0])))]
    if len(values) > 1 and not plane.up:
        stages = spread(len(values), MOST_SIDE)
        views.append((sampling.period_axis(stages), *at(stages)))
    return list(_pictures(plane, views))


def of_function(space: Space, anchor: Floats, look_up: Lookup) -> tuple[list[Picture], list[Row]]:
    """Samples states that are continuous, or too many to list."""
    plane = _Plane(space, anchor, PLANE_SIDE)
    values, actions = look_up(plane.points)
    states = np.flatnonzero(~np.isnan(values))
    shown = states[spread(len(states), 20)]
    rows = _rows(space.objects(plane.points[:, shown]), values[shown], None if actions is None else actions.take(shown))
    return list(_pictures(plane, [(plane.up, values, actions)])) if plane.axes else [], rows


class _Plane:
    """A grid over the two coordinates with the most values. The others are as in the anchor state."""

    def __init__(self, space: Space, anchor: Floats, most_side: int) -> None:
        variables = [variable for variable in space.variables for _ in range(variable.width)]
        counts = [np.inf if v.continuous else v.high - v.low + 1 for v in variables]
        varying = [at for at, count in enumerate(counts) if count > 1]
        drawn = sorted(sorted(varying, key=lambda at: -counts[at])[:2])
        most = most_side if len(drawn) > 1 or space.continuous else MOST_POINTS
        sides = [_side(space, at, variables[at], most) for at in drawn]
        self.axes = [_axis(space.headers[at], variables[at], side) for at, side in zip(drawn, sides, strict=True)]
        self.up = self.axes[1] if len(drawn) > 1 else None
        self.points = np.repeat(anchor[:, None], np.prod([len(side) for side in sides], dtype=int), 1)
        for at, grid in zip(drawn, np.meshgrid(*sides), strict=True):
            self.points[at] = grid.ravel()
        fixed = [f"{space.headers[at]} = {_label(variables[at], anchor[at])}" for at in varying if at not in drawn]
        is_thinned = any(len(side) == most < counts[at] < np.inf for at, side in zip(drawn, sides, strict=True))
        notes = [f"The slice where {short(', '.join(fixed))}."] * bool(fixed)
        self.note = " ".join(notes + [f"Drawn at up to {most} values a side, evenly spaced."] * is_thinned)


def _side(space: Space, at: int, variable: Variable, most: int) -> Floats:
    if variable.continuous:
        return np.linspace(variable.low, variable.high, most)
    if variable.values and all(as_number(value) is not None for value in variable.values):
        ascending = np.argsort(np.array(list(map(as_number, variable.values))))
        return ascending[spread(len(ascending), most)].astype(np.float64)
    if isinstance(space, ListedSpace):  # whose numbers may lie far apart
        occurring = np.unique(space.coordinates(np.arange(space.count))[at])
        return occurring[spread(len(occurring), most)]
    return np.asarray(spread(int(variable.high - variable.low) + 1, most) + variable.low, float)


def _axis(header: str, variable: Variable, side: Floats) -> Axis:
    if variable.values is None:
        return Axis(name=short(header), points=side.tolist())
    return Axis(name=short(header), points=list(range(len(side))), labels=[_label(variable, each) for each in side])


def _label(variable: Variable, coordinate: float) -> str:
    if variable.values is None:
        return number(float(coordinate)) if variable.continuous else str(int(coordinate))
    return cell_text(variable.values[int(coordinate)])


def _pictures(plane: _Plane, views: list[View]) -> Iterator[Picture]:
    """A set for each of the action's coordinates. Only the last draws the values, which are the same in all."""
    columns = [{} if actions is None else actions.flat() for _, _, actions in views]
    headers = [header for header in columns[0] if all(header in each for each in columns)]
    headers = headers[:MOST_ACTION_VARIABLES] or [""]
    for header in headers:
        samples = [
            Sample(plane.axes[0], up, values, each[header].to_pylist() if header else [None] * len(values), plane.note)
            for (up, values, _), each in zip(views, columns, strict=True)
        ]
        for picture in sampling.pictures(samples, Names(action=short(header))):
            yield picture.model_copy(update={"has_variables": True} | ({} if header == headers[-1] else {"values": []}))


def _rows(states: Sequence[Any], values: Floats, actions: Records | None) -> list[Row]:
    chosen = [None] * len(states) if actions is None else actions.objects()
    return [
        Row(state=written(state, 5), action=written_action(action) if action else None, value=value)
        for state, action, value in zip(states, chosen, values.tolist(), strict=True)
    ]
