"""Lays out the arrays of an expectation, and computes them from the last level back to the first.

An array that is much larger than the values is never held whole. It is computed a tile at a time, where a tile is a
range of each of some state axes.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from markova.declared.staging.axes import Axis, cells, offsets_of, strides_of
from markova.declared.staging.elimination import Expectation
from markova.declared.staging.products import Product, multiply
from markova.declared.staging.steps import Meter, Step
from markova.declared.staging.tuning import TUNING
from markova.limits import LIMITS
from markova.threads import cores, in_parallel
from markova.types import Floats, Integers

Result = TypeVar("Result")
_PARTS = 64


class Pass(NamedTuple):
    """A step, as it is carried out."""

    product: Product
    size: int  # of its result
    first_row: list[int]  # for each tile
    base: list[int]
    key: list[int]  # tiles with the same have the same result
    transposed: tuple[list[int], list[int]] | None  # the result's shape, and the order that the next pass wants


class Schedule:
    def __init__(
        self, expectation: Expectation, meter: Meter, states: Sequence[Axis] = (), actions: Sequence[Axis] = ()
    ) -> None:
        """A tile holds some combinations of `states`, with all those of `actions`."""
        levels, self._steps = expectation.levels, expectation.steps
        self.depth, self.extents = _tiling(levels, states, actions)
        meter.require_cells(max(map(cells, levels[self.depth :])))
        meter.require_cells(sum(_cells(axes, self.extents) for axes in levels[: self.depth]))
        self.step_work = [
            cells(axes) // cells(step.before) * (len(step.matrix.outcome) + cells(step.before))
            for axes, step in zip(levels, self._steps, strict=False)
        ]
        self.work = sum(self.step_work) + cells([*states, *actions])
        meter.require(self.work, LIMITS.staged_work, "multiplications in each sweep")

        # The last tile of an axis overlaps the one before, so that all have one shape.
        starts = [[*range(0, axis.size - extent, extent), axis.size - extent] for axis, extent in self.extents.items()]
        self._corners = np.array(list(product(*starts)), np.int64)
        self.n_tiles = len(self._corners)
        self.last_axes = order = self._best_order(levels[-1], len(self._steps))
        self.passes: list[Pass] = []
        self._strides = [strides_of(order)]
        for level in reversed(range(len(self._steps))):
            order = self._lay_out(level, order)

    def shifts(self, strides: Mapping[Axis, int]) -> list[int]:
        """Where each tile starts, in a whole array with these strides."""
        found: list[int] = (self._corners @ np.array([strides.get(a, 0) for a in self.extents], np.int64)).tolist()
        return found

    def places(self, axes: Sequence[Axis]) -> Integers:
        """Where each of a tile's combinations of these axes lies in its array of the first level."""
        return offsets_of(axes, self._strides[0], self.extents)

    def first_step(self, axes: Sequence[Axis]) -> tuple[Integers, Integers]:
        """For each of a tile's combinations of these axes: what it adds to the first step's row, and to its places."""
        before = self._steps[0].before
        carried = {axis: stride for axis, stride in self._strides[1].items() if axis not in before}
        return offsets_of(axes, strides_of(before), self.extents), offsets_of(axes, carried, self.extents)

    def leaders(self, level: int) -> list[int]:
        """The first tile of each run that shares its array of this level, with enough runs for all the cores."""
        part = np.arange(self.n_tiles) * 4 * cores() // self.n_tiles
        key = self.passes[level].key if level < self.depth else part
        return [0, *((np.diff(key) | np.diff(part)).nonzero()[0] + 1).tolist()]

    def tile_of(self, positions: Mapping[Axis, Integers], count: int) -> tuple[Integers, dict[Axis, Integers]]:
        """For combinations given by their positions on the axes: a tile that holds each, and their positions in it."""
        tile, within = np.zeros(count, np.int64), dict(positions)
        for axis, extent in self.extents.items():
            number = positions[axis] // extent
            tile = tile * math.ceil(axis.size / extent) + number
            within[axis] = positions[axis] - np.minimum(number * extent, axis.size - extent)
        return tile, within

    def run(
        self,
        last: Floats,
        visit: Callable[[int, Floats], Result],
        level: int = 0,
        tiles: Sequence[int] | None = None,
    ) -> list[Result]:
        """From the last level's array, in the order of `last_axes`. Each tile is visited with its array of a level."""
        whole, chosen = last, range(self.n_tiles) if tiles is None else tiles
        for each in reversed(self.passes[max(self.depth, level) :]):
            whole = _transposed(each, _whole_product(each, whole))

        def task(start: int, stop: int) -> list[Result]:
            return list(map(visit, chosen[start:stop], self._arrays(whole, level, chosen[start:stop])))

        parts = in_parallel(task, np.arange(len(chosen) + 1, dtype=np.uint32), work=self.work + 1)
        return [result for part in parts for result in part]

    def table(self, last: Floats, axes: Sequence[Axis]) -> Floats:
        """The expectation at each combination of these axes, where there are no tiles."""
        return self.run(last, lambda _, array: array[self.places(axes)])[0]

    def _arrays(self, whole: Floats, level: int, tiles: Sequence[int]) -> Iterator[Floats]:
        passes = self.passes[level : self.depth][::-1]
        buffers, keys = [np.empty(each.size) for each in passes], [-1] * len(passes)
        results = list(buffers)
        for tile in tiles:
            source = whole
            for at, each in enumerate(passes):
                if keys[at] != each.key[tile]:
                    multiply(
                        0, each.product.items, each.product, each.first_row[tile], source, each.base[tile], buffers[at]
                    )
                    keys[at], results[at] = each.key[tile], _transposed(each, buffers[at])
                source = results[at]
            yield source

    def _extents(self, level: int) -> dict[Axis, int]:
        return self.extents if level < self.depth else {}

    def _best_order(self, axes: Sequence[Axis], level: int) -> list[Axis]:
        """First come the axes that are cut, and last those that the steps before this level carry for longest."""
        made = {axis: at for at, step in enumerate(self._steps[:level]) for axis in step.after}
        cut = {axis for axis, extent in self.extents.items() if extent < TUNING.lanes}
        return sorted(axes, key=lambda axis: (axis not in cut, -made.get(axis, -1), axis not in self.extents))

    def _lanes(self, order: Sequence[Axis], level: int) -> list[Axis]:
        """The last axes of the next level's array, as far as this step carries them and they are contiguous."""
        own, lanes = self._extents(level), list[Axis]()
        for axis in reversed(order):
            if (extent := self._extents(level + 1).get(axis, axis.size)) > 1:
                if axis in self._steps[level].after:
                    break
                lanes.insert(0, axis)
                if own.get(axis, axis.size) < extent:
                    break
        return lanes

    def _lay_out(self, level: int, order: list[Axis]) -> list[Axis]:
        """Plans the pass to this level, given the order of the next level's axes. Gives the order of its own."""
        step, own, theirs = self._steps[level], self._extents(level), self._extents(level + 1)
        best = self._best_order(order, level + 1)
        if _cells(self._lanes(order, level), own) < min(TUNING.lanes, _cells(self._lanes(best, level), own) / 2):
            long = [axis for axis in order if theirs.get(axis, axis.size) > 1]
            shape = [theirs.get(axis, axis.size) for axis in long]
            self.passes[0] = self.passes[0]._replace(transposed=(shape, [long.index(a) for a in best if a in long]))
            order, self._strides[0] = best, strides_of(best, theirs)
        strides, lanes = self._strides[0], self._lanes(order, level)
        outer = [axis for axis in order if axis not in step.after and axis not in lanes]
        order, rows = [*outer, *step.before, *lanes], strides_of(step.before)
        found = Product(
            step.matrix,
            _offsets(step, strides),
            offsets_of(step.before, rows, own),
            offsets_of(outer, strides, own),
            _cells(lanes, own),
        )
        # An entry names its outcome's place in the whole array, and a tile's array starts at the tile's corner.
        if level + 1 < self.depth:
            base = self.shifts({axis: -strides[axis] for axis in step.after})
        else:
            base = self.shifts({axis: strides[axis] for axis in (*outer, *lanes)})
        key = self.shifts(strides_of([axis for axis in self.extents if axis in order]))
        self.passes.insert(0, Pass(found, _cells(order, own), self.shifts(rows), base, key, None))
        self._strides.insert(0, strides_of(order, own))
        return order


def _cells(axes: Sequence[Axis], extents: Mapping[Axis, int]) -> int:
    return math.prod(extents.get(axis, axis.size) for axis in axes)


def _tiling(levels: list[list[Axis]], tiled: Sequence[Axis], actions: Sequence[Axis]) -> tuple[int, dict[Axis, int]]:
    """How many levels are computed in tiles, and a tile's extent on each axis that is cut, from the outermost."""
    if not tiled:
        return 0, {}
    life = {axis: sum(axis in axes for axes in levels) for axis in tiled}
    largest = max(TUNING.whole, 2 * cells(levels[-1]))
    depth = 1 + max((at for at in range(max(life.values())) if cells(levels[at]) > largest), default=0)
    extents: dict[Axis, int] = {}
    for axes in [*reversed(levels[:depth]), [*tiled, *actions]]:
        # An axis that is carried to the whole array is cut first while long vectors remain, so that a tile reads
        # little of that array. Else one that is carried further is of more use as a vector.
        carried = [axis for axis in axes if axis in levels[depth]]
        spare = [a for at, a in enumerate(carried) if a in life and cells(carried[at + 1 :]) >= TUNING.long_lanes]
        for axis in [*spare, *sorted((axis for axis in tiled if axis in axes), key=life.__getitem__)]:
            if (size := _cells(axes, extents)) > TUNING.tile:
                most = max(extents.get(axis, axis.size) * TUNING.tile // size, 1)
                extents[axis] = math.ceil(axis.size / math.ceil(axis.size / most))
    return depth, {axis: extents[axis] for axis in sorted(extents, key=lambda axis: -life[axis])}


def _offsets(step: Step, strides: Mapping[Axis, int]) -> Integers:
    parts = (
        position.astype(np.int64) * strides[axis] for axis, position in zip(step.after, step.positions, strict=True)
    )
    return sum(parts, np.zeros(1, np.int64))


def _whole_product(each: Pass, source: Floats) -> Floats:
    target, items, matrix = np.empty(each.size), each.product.items, each.product.matrix

    def task(start: int, stop: int) -> None:
        multiply(items * start // _PARTS, items * stop // _PARTS, each.product, 0, source, 0, target)

    work = each.size * (1 + len(matrix.outcome) // len(matrix.faulty)) // 4
    in_parallel(task, np.arange(_PARTS + 1, dtype=np.uint32), work=work + 1)
    return target


def _transposed(each: Pass, array: Floats) -> Floats:
    return array if each.transposed is None else array.reshape(each.transposed[0]).transpose(each.transposed[1]).ravel()
