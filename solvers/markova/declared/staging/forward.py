"""Moves a distribution of the state on by one step: a policy's sweep, transposed.

Many chances can meet in one cell, so each cell has a second number, for what its sum has rounded away.
"""

from typing import Any

import numpy as np

from markova.compiled import kernel
from markova.declared.staging.backups import FirstStep, Tile
from markova.declared.staging.rewards import Rewards
from markova.declared.staging.schedule import Pass, Schedule
from markova.planning.measures.horizon import NEGLIGIBLE, add_exactly
from markova.types import Floats, Integers

# In place of each state's action: all that it allows, alike
UNIFORM = np.empty(0, np.int64)


def forward(
    schedule: Schedule,
    tile: Tile,
    step: FirstStep,
    batches: dict[int, Integers],
    next_state: Any,
    rewards: Rewards,
    choice: Integers,
    chances: Floats,
) -> Floats:
    """The chance of each next state. What is in a terminal state, or ends, is left out."""
    passes, depth, left = schedule.passes[1:], schedule.depth - 1, chances.copy()
    sizes = [*(each.size for each in passes), len(next_state)]
    arrays, held = [np.zeros((size, 2)) for size in sizes[: depth + 1]], [-1] * depth

    def flush(tile: int | None) -> None:
        """Passes on the tiles' arrays that this tile does not share."""
        for at, each in enumerate(passes[:depth]):
            if held[at] >= 0 and (tile is None or each.key[tile] != each.key[held[at]]):
                _pass_on(each, each.first_row[held[at]], arrays[at], each.base[held[at]], arrays[at + 1])
                arrays[at].fill(0)
            held[at] = tile or 0

    for leader, corners in batches.items():
        flush(leader)
        _first_step(tile, corners, step, rewards, choice, left, arrays[0])
    flush(None)
    whole = arrays.pop()
    for each, size in zip(passes[depth:], sizes[depth + 1 :], strict=True):
        _pass_on(each, 0, whole, 0, whole := np.zeros((size, 2)))
    _arrive(next_state, whole, arrivals := np.zeros((len(chances), 2)))
    return arrivals[:, 0] + arrivals[:, 1]


def _pass_on(each: Pass, first_row: int, array: Floats, base: int, target: Floats) -> None:
    chances = array[:, 0] + array[:, 1]
    if each.transposed:
        shape, order = each.transposed
        chances = chances.reshape([shape[axis] for axis in order]).transpose(np.argsort(order)).ravel()
    _spread(each.product, first_row, chances, base, target)


@kernel()
def _first_step(
    tile: Any, corners: Integers, step: Any, rewards: Any, choice: Integers, chances: Floats, target: Floats
) -> None:
    """Takes the chances out as it goes, since the last tile of an axis overlaps the one before."""
    matrix, offset, n_actions = step.product.matrix, step.product.offset, len(step.action_rows)
    for corner in range(len(corners)):
        first, first_row, base = corners[corner, 0], corners[corner, 1], corners[corner, 2]
        for item in range(len(tile.combinations)):
            position = tile.position[np.uint64(first + tile.combinations[item])]
            if position < 0 or not chances[np.uint64(position)] > NEGLIGIBLE:
                continue
            chance, chances[position] = chances[position], 0.0
            low, high = (choice[position], choice[position] + 1) if len(choice) else (0, n_actions)
            allowed = 0
            for action in range(low, high):
                allowed += len(choice) > 0 or _is_allowed(rewards, position, action)
            for action in range(low, high):
                if len(choice) or _is_allowed(rewards, position, action):
                    row, share = (
                        np.uint64(first_row + step.state_rows[item] + step.action_rows[action]),
                        chance / allowed,
                    )
                    origin = base + step.state_places[item] + step.action_places[action]
                    for entry in range(matrix.first[row], matrix.first[row + np.uint64(1)]):
                        place = np.uint64(origin + offset[matrix.outcome[entry]])
                        add_exactly(target, place, share * matrix.chance[entry])


@kernel(inline=True)
def _is_allowed(rewards: Any, state: int, action: int) -> bool:
    total = 0.0
    for term in range(len(rewards.rows)):
        total += rewards.tables[rewards.rows[term, state], action]
    return total == total


@kernel()
def _spread(product: Any, first_row: int, chances: Floats, base: int, target: Floats) -> None:
    """The transpose of `multiply`."""
    matrix, lanes, at = product.matrix, np.uint64(product.lanes), np.uint64(0)
    for outer in product.outer:
        for own in product.rows:
            row, low, high = np.uint64(first_row + own), np.uint64(0), lanes
            while low < high and not chances[at + low] > NEGLIGIBLE:
                low += np.uint64(1)
            while low < high and not chances[at + high - np.uint64(1)] > NEGLIGIBLE:
                high -= np.uint64(1)
            if low < high:
                for entry in range(matrix.first[row], matrix.first[row + np.uint64(1)]):
                    chance, origin = (
                        matrix.chance[entry],
                        np.uint64(base + outer + product.offset[matrix.outcome[entry]]),
                    )
                    for lane in range(low, high):
                        add_exactly(target, origin + lane, chance * chances[at + lane])
            at += lanes


@kernel()
def _arrive(next_state: Any, cells: Floats, arrivals: Floats) -> None:
    for cell in range(len(next_state)):
        if cells[cell, 0] and next_state[cell] >= 0:
            add_exactly(arrivals, np.uint64(next_state[cell]), cells[cell, 0] + cells[cell, 1])


@kernel(allocates=True)
def expected(rewards: Any, choice: Integers, chances: Floats) -> tuple[float, float]:
    """The mean amount of the states' actions, and its mean size."""
    total, size = np.zeros((1, 2)), 0.0
    for state in range(len(rewards.of_state)):
        if chances[state] > NEGLIGIBLE and choice[state] >= 0:
            amount = rewards.of_state[state]
            for term in range(len(rewards.rows)):
                amount += rewards.tables[rewards.rows[term, state], np.uint64(choice[state])]
            add_exactly(total, 0, chances[state] * amount)
            size += chances[state] * abs(amount)
    return total[0, 0] + total[0, 1], size
