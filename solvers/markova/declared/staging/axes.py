"""The axes of staged arrays. Each runs over the combinations of some nodes' values that occur."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from markova.declared.evaluation import evaluate
from markova.declared.graph import Node
from markova.types import Floats, Integers


@dataclass(frozen=True, eq=False)
class Axis:
    nodes: tuple[Node, ...]
    values: Floats  # a row for each node, and a column for each combination

    @classmethod
    def of_leaf(cls, leaf: Node) -> "Axis":
        return cls((leaf,), np.arange(leaf.low, leaf.high + 1, dtype=float)[None])

    @property
    def size(self) -> int:
        return int(self.values.shape[1])

    def evaluate(self, nodes: Sequence[Node]) -> Floats:
        """Nodes that depend on this axis alone."""
        return evaluate(nodes, dict(zip(self.nodes, self.values, strict=True)))


def cells(axes: Iterable[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def strides_of(axes: Sequence[Axis], extents: Mapping[Axis, int] | None = None) -> dict[Axis, int]:
    """In an array whose last axis is contiguous. An axis has its size unless `extents` says otherwise."""
    strides, stride = {}, 1
    for axis in reversed(axes):
        strides[axis] = stride
        stride *= (extents or {}).get(axis, axis.size)
    return strides


def outer_sum(parts: Iterable[Integers]) -> Integers:
    """The sum for each choice of one item from each part, with the first part changing slowest."""
    total = np.zeros(1, np.int64)
    for part in parts:
        total = np.add.outer(total, part).ravel()
    return total


def offsets_of(
    axes: Iterable[Axis], strides: Mapping[Axis, int], extents: Mapping[Axis, int] | None = None
) -> Integers:
    """Where each combination of the axes lies in an array with these strides, which may lack some of them."""
    return outer_sum(np.arange((extents or {}).get(axis, axis.size)) * strides.get(axis, 0) for axis in axes)


def columns_of(axes: Sequence[Axis], rows: Integers) -> Floats:
    """The values of the axes' nodes, in these combinations of the axes."""
    strides = strides_of(axes)
    parts = (axis.values.take(rows // strides[axis] % axis.size, 1) for axis in axes)
    return np.concatenate([np.empty((0, len(rows))), *parts])
