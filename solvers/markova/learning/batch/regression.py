"""Fits trees or a network to a batch's targets."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from markova.compiled import kernel
from markova.learning.approximations.forest import NODE, forest, grow, leaves
from markova.learning.approximations.network import Network
from markova.learning.approximations.options import Trees
from markova.learning.batch.samples import Batch
from markova.learning.memory import Memory
from markova.simulators.randomness import Generator
from markova.threads import in_parallel
from markova.types import Floats, Integers

# The samples of all the trees that are grown between two pauses
GROWN_AT_ONCE = 400_000
# An iteration trains a network on each sample once on average, within these limits.
FEWEST_DRAWS, MOST_DRAWS = 20_000, 200_000


class ForestFit:
    """The trees are in `memory.loose`: the finished ones as "nodes", and the next iteration's as "growing"."""

    def __init__(self, given: Trees, batch: Batch, memory: Memory, random: Generator) -> None:
        self._given, self._batch, self._loose, self._random = given, batch, memory.loose, random
        # Where a pair recurs, its mean target is one sample.
        entries, first, self._sample = np.unique(batch.entry, return_index=True, return_inverse=True)
        self._weights = np.bincount(self._sample, batch.weight).astype(float)
        outputs, points = batch.space.outputs[entries], batch.space.points[batch.state[first]].astype(np.float32)
        # With neighbours side by side, the processor can predict which way a split sends each.
        order = KDTree(points, leafsize=4).indices if len(points) > 5000 else np.arange(len(points))
        self._among = [order[outputs[order] == output] for output in range(batch.space.n_actions)]
        self._points = [points[among] for among in self._among]
        self._at_once = max(2, GROWN_AT_ONCE * len(self._among) // (len(entries) + 500 * len(self._among)))
        self.cost = 100 * min(GROWN_AT_ONCE, given.trees * (len(entries) + 500 * len(self._among)))

    def values(self) -> Floats:
        return forest(self._batch.space, self._loose["nodes"]).tabulate()[0]

    def regress(self, targets: Floats) -> bool:
        means = np.bincount(self._sample, self._batch.weight * targets) / self._weights
        growing, total = self._loose["growing"], self._given.trees * len(self._among)
        grown = 2 * int(np.count_nonzero(growing["skip"] == 0)) - len(growing)
        plans = [(tree // self._given.trees, self._random.halves()[0]) for tree in range(grown, total)[: self._at_once]]

        def grow_some(start: int, stop: int) -> list[Any]:
            return [self._grow(output, means, seed) for output, seed in plans[start:stop]]

        shares = in_parallel(grow_some, np.arange(len(plans) + 1, dtype=np.uint32), work=self.cost // 100)
        growing = np.concatenate([growing, *(tree for share in shares for tree in share)])
        finished = grown + len(plans) == total
        self._loose.update({"nodes": growing, "growing": np.empty(0, NODE)} if finished else {"growing": growing})
        return finished

    def _grow(self, output: int, means: Floats, seed: int) -> Any:
        among = self._among[output]
        if not len(among):
            return leaves(1, self._batch.worst)
        return grow(self._points[output], means[among], self._weights[among], self._given.leaf_size or 1, int(seed))


class NetworkFit:
    """Goes on training one network, as neural fitted Q-iteration does (Riedmiller 2005)."""

    def __init__(self, network: Network, batch: Batch, random: Generator) -> None:
        self._network, self._batch, self._random = network._replace(space=batch.space), batch, random
        self._draws = min(max(len(batch.entry), FEWEST_DRAWS), MOST_DRAWS)
        self._actions = batch.entry - batch.first[batch.state]
        self.cost = self._draws * len(network.weights) // 4

    def values(self) -> Floats:
        return self._network.tabulate()[0]

    def regress(self, targets: Floats) -> bool:
        batch, random = self._batch, np.random.default_rng(self._random.halves())
        drawn = random.choice(len(targets), self._draws, p=batch.weight / batch.weight.sum())
        _train(self._network, batch.state[drawn], self._actions[drawn], targets[drawn])
        return True


@kernel()
def _train(network: Network, states: Integers, actions: Integers, targets: Floats) -> None:
    for sample in range(len(states)):
        state, action = states[sample], actions[sample]
        network.update(state, action, targets[sample] - network.value(state, action))
