"""Regression trees as plain arrays. scikit-learn grows them, and is not needed to read them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.learning.approximations.row import Row
from markova.learning.approximations.space import Space, tabulate
from markova.simulators.parts import part, unsigned
from markova.types import Floats, Integers

# A split sends a point to the next node if its number on `axis` is at most `number`, and else `skip` nodes on. A leaf
# has a `skip` of 0, and its value in `number`.
NODE = np.dtype([("number", np.float64), ("axis", np.uint32), ("skip", np.uint32)])


@part
class Forest(NamedTuple):
    """Can only be read: fitted Q-iteration grows a new one each time."""

    space: Space
    nodes: NDArray[Any]
    roots: Integers  # a row for each action
    scratch: Floats

    def row(self, state: int) -> Row:
        row = Row(self.scratch, 0, self.space.n_available(state))
        for action in range(row.width):
            output, total = self.space.output(state, action), 0.0
            for tree in range(self.roots.shape[1]):
                total += self.descend(self.roots[output, tree], state)
            row.put(action, total / self.roots.shape[1])
        return row

    def descend(self, position: int, state: int) -> float:
        point, node = self.space.points[state & self.space.wrap], self.nodes[unsigned(position)]
        while node["skip"]:
            # In single precision, as the trees were grown
            position += 1 + (node["skip"] - 1) * (np.float32(point[node["axis"]]) > node["number"])
            node = self.nodes[unsigned(position)]
        return float(node["number"])

    def tabulate(self) -> tuple[Floats, Integers]:
        return tabulate(self, np.ones(self.space.n_actions, np.int64))

    def over(self, space: Space) -> "Forest":
        return self._replace(space=space, scratch=self.scratch.copy())

    def parameters(self) -> NDArray[Any]:
        return self.nodes


def forest(space: Space, nodes: NDArray[Any]) -> Forest:
    """`nodes` holds as many trees for each action in turn, each in depth-first order."""
    # A tree has one more leaf than it has splits, so each ends where the running surplus of leaves sets a record.
    surplus = np.maximum.accumulate(np.cumsum(np.where(nodes["skip"] == 0, 1, -1)))
    roots = np.r_[0, surplus.searchsorted(np.arange(1, surplus[-1])) + 1]
    return Forest(space, nodes, roots.reshape(space.n_actions, -1), np.zeros(space.n_actions))


def leaves(count: int, value: float) -> NDArray[Any]:
    """So many trees that give the same value everywhere."""
    return np.array([(value, 0, 0)] * count, NODE)


def grow(points: NDArray[np.float32], targets: Floats, weights: Floats, leaf_size: int, seed: int) -> NDArray[Any]:
    from sklearn.tree import ExtraTreeRegressor  # slow to import, and seldom needed

    # scikit-learn does not split targets whose variance is below 2e-16, whatever their unit.
    unit = float(abs(targets).max()) or 1.0
    grower = ExtraTreeRegressor(min_samples_leaf=leaf_size, random_state=seed)
    tree = grower.fit(points, targets / unit, weights, check_input=False).tree_
    splits, nodes = tree.children_right >= 0, np.empty(tree.node_count, NODE)
    nodes["number"] = np.where(splits, tree.threshold, tree.value[:, 0, 0] * unit)
    nodes["axis"] = np.where(splits, tree.feature, 0)
    nodes["skip"] = np.where(splits, tree.children_right - np.arange(tree.node_count), 0)
    return nodes
