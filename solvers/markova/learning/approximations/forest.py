"""Regression trees as plain arrays. scikit-learn grows them, and is not needed to read them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.compiled import kernel, to_int
from markova.learning.approximations.row import Row
from markova.learning.approximations.space import ALL, Space
from markova.model.groups import owners
from markova.simulators.parts import part, unsigned
from markova.types import Floats, Indices, Integers

# A split sends a point to the next node if its number on `axis` is at most `number`, and else `skip` nodes on. A leaf
# has a `skip` of 0, and its value in `number`.
NODE = np.dtype([("number", np.float64), ("axis", np.uint32), ("skip", np.uint32)])


# Each step down a tree waits for the last, so the processor is given this many points to take down at once.
WALKERS = 16


@kernel()
def _predict(nodes: NDArray[Any], roots: Integers, points: Floats, means: Floats, walkers: Indices) -> None:
    """One tree at a time, which then stays in the cache."""
    for row in range(len(points)):
        means[row] = 0
    for root in roots:
        for first in range(0, len(points), WALKERS):
            count, moved = min(WALKERS, len(points) - first), 1
            for walker in range(count):
                walkers[walker] = root
            while moved:
                moved = 0
                for walker in range(count):
                    node = nodes[walkers[walker]]
                    # In single precision, as the trees were grown
                    beyond = np.float32(points[unsigned(first + walker), node["axis"]]) > node["number"]
                    move = max(to_int(node["skip"]) * beyond, min(to_int(node["skip"]), 1))
                    walkers[walker] += move
                    moved |= move
            for walker in range(count):
                means[unsigned(first + walker)] += nodes[walkers[walker]]["number"] / len(roots)


@part
class Forest(NamedTuple):
    """Can only be read: fitted Q-iteration grows a new one each time."""

    space: Space
    nodes: NDArray[Any]
    roots: Integers  # a row for each action
    scratch: Floats
    walkers: Indices

    def row(self, state: int) -> Row:
        row, first = Row(self.scratch, 0, self.space.n_available(state)), state & self.space.wrap
        for action in range(row.width):
            roots = self.roots[self.space.output(state, action)]
            _predict(self.nodes, roots, self.space.points[first : first + 1], self.scratch[action:], self.walkers)
        return row

    def tabulate(self) -> tuple[Floats, Integers]:
        space = self.space
        points = space.points if space.wrap == ALL else space.points[np.array(space.states, int) & space.wrap]
        values = np.empty((space.n_actions, len(points)))
        for roots, row in zip(self.roots, values, strict=True):
            _predict(self.nodes, roots, points, row, self.walkers.copy())
        listed = values[space.outputs, owners(space.first_entry)] if len(space.first_pair) else values.T.ravel()
        return listed, np.ones(len(listed), np.int64)

    def over(self, space: Space) -> "Forest":
        return self._replace(space=space, scratch=self.scratch.copy(), walkers=self.walkers.copy())

    def parameters(self) -> NDArray[Any]:
        return self.nodes


def forest(space: Space, nodes: NDArray[Any]) -> Forest:
    """`nodes` holds as many trees for each action in turn, each in depth-first order."""
    # A tree has one more leaf than it has splits, so each ends where the running surplus of leaves sets a record.
    surplus = np.maximum.accumulate(np.cumsum(np.where(nodes["skip"] == 0, 1, -1)))
    roots = np.r_[0, surplus.searchsorted(np.arange(1, surplus[-1])) + 1]
    return Forest(
        space, nodes, roots.reshape(space.n_actions, -1), np.zeros(space.n_actions), np.zeros(WALKERS, np.uint32)
    )


def leaves(count: int, value: float) -> NDArray[Any]:
    """So many trees that give the same value everywhere."""
    return np.array([(value, 0, 0)] * count, NODE)


def grow(points: NDArray[np.float32], targets: Floats, weights: Floats, leaf_size: int, seed: int) -> NDArray[Any]:
    from sklearn import config_context  # slow to import, and seldom needed
    from sklearn import tree as trees

    # scikit-learn does not split targets whose variance is below 2e-16, whatever their unit.
    unit = float(abs(targets).max()) or 1.0
    grower = trees.ExtraTreeRegressor(min_samples_leaf=leaf_size, random_state=seed)
    with config_context(skip_parameter_validation=True):
        tree = grower.fit(points, targets / unit, weights if weights.max() > 1 else None, check_input=False).tree_
    splits, nodes = tree.children_right >= 0, np.empty(tree.node_count, NODE)
    nodes["number"] = np.where(splits, tree.threshold, tree.value[:, 0, 0] * unit)
    nodes["axis"] = np.where(splits, tree.feature, 0)
    nodes["skip"] = np.where(splits, tree.children_right - np.arange(tree.node_count), 0)
    return nodes
