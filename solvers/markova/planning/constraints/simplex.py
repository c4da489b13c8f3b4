"""The primal simplex method with generalised upper bounds (Dantzig and Van Slyke, 1967).

The weights of each block's columns sum to 1. One column in each block is its key, and takes what the others leave, so
the working basis has a row for each limit however many blocks there are. It holds differences from the keys, which
keeps the digits in which nearly equal policies differ.
"""

from typing import NamedTuple

import numpy as np

from markova.compiled import kernel
from markova.planning.operators.dynamics import NONE
from markova.types import Flags, Floats, Integers

# The block whose weights need not sum to anything. Its key is a column of zeros.
FREE = 0
# How far below 0 a weight may fall, so that a larger pivot can be chosen (Harris, 1973)
FEASIBILITY = 1e-14
# The share of its terms below which a reduced cost, or a pivot, is taken for rounding
NOISE = 1e-12
# Pricing takes the best column of the first window that has any.
WINDOW = 128


class Columns(NamedTuple):
    objective: Floats  # to maximise
    usage: Floats  # [column][limit]
    block: Integers


class Basis(NamedTuple):
    key: Integers  # for each block
    other: Integers  # as many more columns as there are limits
    weight: Floats  # of those
    inverse: Floats  # of the matrix of their usage less their keys'


@kernel(allocates=True)
def pivot(columns: Columns, basis: Basis, most: int) -> int:
    """Improves the basis in place. Gives the pivots made, fewer than `most` if it is optimal, or NONE if unbounded."""
    n, key, other, block = len(basis.other), basis.key, basis.other, columns.block
    prices, direction, noise, position = np.empty(n), np.empty(n), np.empty(n), 0
    is_other = np.zeros(len(block), np.bool_)
    is_other[other] = True
    for count in range(most):
        _set_prices(columns, basis, prices)
        entering, position = _entering(columns, key, is_other, prices, position)
        if entering == NONE:
            return count
        _set_direction(columns, basis, entering, direction, noise)
        leaving, step = _leaving(block, basis, entering, direction, noise)
        if leaving == NONE:
            return NONE
        heir = _member(block, other, _block_at(block, other, entering, leaving - n)) if leaving >= n else NONE
        if heir != NONE:
            is_other[other[heir]] = False
            _swap_with_key(block, basis, heir)
            _set_direction(columns, basis, entering, direction, noise)
            leaving = heir
        for row in range(n):
            basis.weight[row] -= step * direction[row]
        if leaving >= n:
            key[block[entering]] = entering
            continue
        is_other[other[leaving]], is_other[entering] = False, True
        other[leaving], basis.weight[leaving] = entering, step
        _eliminate(basis.inverse, direction, leaving)
    return most


@kernel(reorders=True)
def _set_prices(columns: Columns, basis: Basis, prices: Floats) -> None:
    prices[:] = 0.0
    for row, column in enumerate(basis.other):
        gain = columns.objective[column] - columns.objective[basis.key[columns.block[column]]]
        if gain:
            for limit in range(len(prices)):
                prices[limit] += gain * basis.inverse[row, limit]


@kernel(reorders=True)
def _entering(columns: Columns, key: Integers, is_other: Flags, prices: Floats, column: int) -> tuple[int, int]:
    """A column that would gain, or NONE, and where the next search begins."""
    objective, usage, block = columns
    best, chosen, highest = 0.0, NONE, 0.0
    for price in prices:
        highest = max(highest, abs(price))
    for seen in range(1, len(block) + 1):
        column = column + 1 if column + 1 < len(block) else 0
        own = key[block[column]]
        if column != own and not is_other[column]:
            gain, size = objective[column] - objective[own], 0.0
            for limit in range(len(prices)):
                more = usage[column, limit] - usage[own, limit]
                gain, size = gain - prices[limit] * more, size + abs(more)
            if gain > max(best, NOISE * highest * size):
                best, chosen = gain, column
        if chosen != NONE and seen % WINDOW == 0:
            break
    return chosen, column


@kernel(reorders=True)
def _set_direction(columns: Columns, basis: Basis, entering: int, direction: Floats, noise: Floats) -> None:
    """How fast each other column's weight falls as this one's rises, and how much of that may be rounding."""
    usage, own, size = columns.usage, basis.key[columns.block[entering]], 0.0
    for limit in range(len(direction)):
        size = max(size, abs(usage[entering, limit] - usage[own, limit]))
    for row in range(len(direction)):
        total = width = 0.0
        for limit in range(len(direction)):
            total += basis.inverse[row, limit] * (usage[entering, limit] - usage[own, limit])
            width += abs(basis.inverse[row, limit])
        direction[row], noise[row] = total, NOISE * width * size


@kernel(inline=True)
def _block_at(block: Integers, other: Integers, entering: int, row: int) -> int:
    """That of an other column, or after those, of the entering one."""
    found: int = block[other[row]] if row < len(other) else block[entering]
    return found


@kernel(allocates=True)
def _leaving(block: Integers, basis: Basis, entering: int, direction: Floats, noise: Floats) -> tuple[int, float]:
    """The ratio test, over the other columns, the keys of their blocks and the entering column's key, in that order."""
    n, other = len(direction), basis.other
    weight, fall = np.ones(2 * n + 1), np.zeros(2 * n + 1)
    for row in range(n):
        weight[row], fall[row] = basis.weight[row], direction[row] if direction[row] > noise[row] else 0.0
    for row in range(n + 1):
        own = _block_at(block, other, entering, row)
        if own != FREE and (_member(block, other, own) == row or _member(block, other, own) == NONE):
            rate, doubt = 1.0 if own == block[entering] else 0.0, 0.0
            for member in range(row, n):
                if block[other[member]] == own:
                    rate, doubt = rate - direction[member], doubt + noise[member]
                    weight[n + row] -= basis.weight[member]
            fall[n + row] = rate if rate > doubt else 0.0
    furthest, chosen = np.inf, NONE
    for at in range(2 * n + 1):
        if fall[at]:
            furthest = min(furthest, (max(weight[at], 0.0) + FEASIBILITY) / fall[at])
    for at in range(2 * n + 1):
        if fall[at] and weight[at] <= furthest * fall[at] and (chosen == NONE or fall[at] > fall[chosen]):
            chosen = at
    return chosen, max(weight[chosen], 0.0) / fall[chosen]


@kernel(inline=True)
def _member(block: Integers, other: Integers, wanted: int) -> int:
    """The row of the first other column in a block."""
    for row in range(len(other)):
        if block[other[row]] == wanted:
            return row
    return NONE


@kernel()
def _swap_with_key(block: Integers, basis: Basis, heir: int) -> None:
    """Makes the first other column of a block its key, and the key an other column in its place."""
    key, other, weight, inverse = basis
    own = block[other[heir]]
    key[own], other[heir], weight[heir] = other[heir], key[own], 1 - weight[heir]
    for limit in range(len(other)):
        inverse[heir, limit] = -inverse[heir, limit]
    for row in range(heir + 1, len(other)):
        if block[other[row]] == own:
            weight[heir] -= weight[row]
            for limit in range(len(other)):
                inverse[heir, limit] -= inverse[row, limit]


@kernel(reorders=True)
def _eliminate(inverse: Floats, direction: Floats, leaving: int) -> None:
    for limit in range(len(direction)):
        inverse[leaving, limit] /= direction[leaving]
    for row in range(len(direction)):
        factor = direction[row]
        if row != leaving and factor:
            for limit in range(len(direction)):
                inverse[row, limit] -= factor * inverse[leaving, limit]
