"""Notices a policy that often sits at the end of a range, which the caller may have cut too short."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from markova.declared import Declared
from markova.model import Records, Space
from markova.model.variables import Variable
from markova.simulators.visits import Visits
from markova.types import Flags, Floats, Integers
from markova_service.reports.policy import ShownPolicy
from markova_service.reports.wording import as_number, number, percent

OFTEN = 0.05  # of the time
MOST_ENDS = 6
FEWEST_NUMBERED = 5  # states of a table. Fewer are more likely cases than a count.
ADVICE = (
    "If that is not a real limit, widen the range and run again: it may be holding the policy back or hiding a cost."
)


Ends = Iterator[tuple[str, Flags]]  # what holds at each end, and the steps that are there


def of_listed(policy: ShownPolicy, visits: Visits, model: Mapping[str, Any], is_chosen: bool) -> list[str]:
    """`model` is as `settings.of_model` gives it. The actions count only if the policy `is_chosen`, and not given."""
    return _warnings(_ends(policy, visits, model, is_chosen), visits.share)


def of_points(model: Declared, stage: Integers, points: Floats, action: Integers, share: Floats) -> list[str]:
    """Of simulated steps in states that are too many to list, with a column of `points` for each."""
    steps = Visits(stage, np.arange(len(stage)), action, share)
    ends = chain(_of_space(model.states, points, steps.state, steps), _of_positions(model.actions, action))
    return _warnings(ends, share)


def _warnings(ends: Ends, shares: Floats) -> list[str]:
    often = [(subject, share) for subject, at_end in ends if (share := float(shares[at_end].sum())) >= OFTEN]
    found = [f"{subject}, {percent(share)} of the time." for subject, share in often]
    return [" ".join([*found[:MOST_ENDS], ADVICE])] if found else []


def _ends(policy: ShownPolicy, visits: Visits, model: Mapping[str, Any], is_chosen: bool) -> Ends:
    if "builtin" in model:
        yield from _of_template(policy, visits, model["builtin"], model["parameters"], is_chosen)
    elif isinstance(policy.states, Records) and isinstance(policy.actions, Space):
        yield from _of_positions(policy.states.space, policy.states.take(visits.state).positions, visits)
        if is_chosen:
            yield from _of_positions(policy.actions, visits.action)
    elif "gymnasium" not in model and _is_range(labels := np.asarray(policy.states)):
        yield from _of_states("The state", labels, len(labels), labels[visits.state][None], visits)


def _is_range(labels: Any) -> bool:
    return len(labels) >= FEWEST_NUMBERED and labels.dtype.kind in "iu" and np.ptp(labels) == len(labels) - 1


def _of_positions(space: Space, positions: Integers, steps: Visits | None = None) -> Ends:
    distinct, at = np.unique(positions, return_inverse=True)
    return _of_space(space, space.coordinates(distinct), at, steps)


def _of_space(space: Space, points: Floats, at: Integers, steps: Visits | None) -> Ends:
    """Each step is `at` a column of `points`. States come with their `steps`, and actions without."""
    coordinates = iter(points)
    for variable in space.variables:
        cells, scale = np.array([next(coordinates) for _ in range(variable.width)]), _scale(variable)
        # A state's listed `values` name cases. An action's, such as prices, are a range that could be wider.
        if not variable.width or scale is None or (variable.values and steps is not None):
            continue
        name = variable.name if variable.size is None else f"An item of {variable.name}"
        numbers = cells if variable.values is None else scale[cells.astype(int)]
        count = np.inf if variable.continuous else variable.high - variable.low + 1
        if steps is None:
            yield from ((subject, (numbers == end).any(0)[at]) for subject, end in _open_ends(name, scale, count))
        else:
            yield from _of_states(name, scale, count, numbers[:, at], steps)


def _of_states(name: str, scale: Any, count: float, numbers: Floats, steps: Visits) -> Ends:
    """`numbers` has a row for each of the variable's items, and a column for each step."""
    goes_on = steps.stage[1:] > 0
    if np.isfinite(count) and all(
        _is_cyclic(np.diff(row)[goes_on], count, steps.action[:-1][goes_on]) for row in numbers
    ):
        return
    for subject, end in _open_ends(name, scale, count):
        at_end = (numbers == end).any(0)
        # An end that the process only starts at, such as an asset's kind or a stock to sell off, cuts nothing.
        if (at_end[1:] & ~at_end[:-1] & goes_on).any():
            yield subject, at_end


def _is_cyclic(moves: Floats, count: float, actions: Integers) -> bool:
    """Whether a variable counts round, as a month does. An age that a special action resets at its top does not."""
    wraps = moves == 1 - count
    if not wraps.any():  # as when the horizon ends within a year
        return bool((moves == 1).all())
    return bool(np.isin(moves[~wraps], (0, 1)).all() and np.isin(actions[wraps], actions[~wraps]).any())


def _scale(variable: Variable) -> Floats | None:
    numbers = [variable.low, variable.high] if variable.values is None else list(map(as_number, variable.values))
    return None if None in numbers else np.array(numbers, float)


def _open_ends(name: str, scale: Floats, count: float) -> Iterator[tuple[str, float]]:
    """A count begins at 0 or 1 by nature, and a variable of two values is always at an end."""
    low, high = float(scale.min()), float(scale.max())
    if count > 2 and high != 0:
        yield f"{name} is {number(high)}, the top of its range", high
    if count > 2 and low not in (0, 1):
        yield f"{name} is {number(low)}, the bottom of its range", low


def _of_template(
    policy: ShownPolicy, visits: Visits, name: str, parameters: Mapping[str, Any], is_chosen: bool
) -> Ends:
    """Only the limits that the caller gave, since a default one is wide enough."""
    states, actions, capacity = policy.states, policy.actions, parameters.get("capacity")
    if isinstance(states, Records) and isinstance(actions, Space):
        state = states.space.coordinates(states.take(visits.state).positions).sum(0)  # on hand and in transit
        action: Any = actions.coordinates(visits.action).sum(0)
    else:
        state, action = np.asarray(states)[visits.state], np.asarray(actions)[visits.action]
    if name == "queue" and capacity:
        yield f"The queue is at its capacity of {capacity:,}", state == capacity
    if name == "inventory" and capacity:
        yield f"The position after ordering is at the capacity of {capacity:,}", state + action == capacity
    if name == "inventory" and (deepest := parameters["max_backorders"]):
        yield f"The backorders are at the limit of {deepest:,} or past it", state <= -deepest
    if name == "pricing" and is_chosen:
        prices = np.array(parameters["prices"])
        for subject, end in _open_ends("The price", prices, len(prices)):
            yield subject, (np.asarray(actions, float) == end)[visits.action]
