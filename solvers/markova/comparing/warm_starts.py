"""Guesses a policy's values in one scenario from those in its neighbours."""

from typing import Any, NamedTuple

import numpy as np

from markova.comparing.result import Settings
from markova.planning import Solution
from markova.types import Floats

# The most steps ahead to which a line is followed
FURTHEST = 4


class Known(NamedTuple):
    scenario: Settings
    values: Floats  # or under the average criterion, the bias

    @classmethod
    def of(cls, scenario: Settings, solution: Solution) -> "list[Known]":
        """None where they would be no start."""
        values = solution.values if solution.bias is None else solution.bias
        return [cls(scenario, values)] if solution.values_by_stage is None and np.isfinite(values).all() else []


def guess(known: list[Known], scenario: Settings, n_states: int) -> Floats | None:
    """The latest values, moved on along the line from those before. A policy's values are linear in a price."""
    if not (known := [each for each in known if len(each.values) == n_states]):
        return None
    before, last = known[0], known[-1]
    if before.scenario.keys() == last.scenario.keys() == scenario.keys():
        lines = [(before.scenario[name], last.scenario[name], value) for name, value in scenario.items()]
        moving = [line for line in lines if not line[0] == line[1] == line[2]]
        if len(moving) == 1 and all(map(_is_number, moving[0])) and moving[0][0] != moving[0][1]:
            ((x0, x1, x2),) = moving
            if abs(steps := float((x2 - x1) / (x1 - x0))) <= FURTHEST:
                return last.values + steps * (last.values - before.values)
    return last.values


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
