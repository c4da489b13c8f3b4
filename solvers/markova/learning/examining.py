"""Judges what is learned in a system, where no planner can, by playing it."""

from functools import cached_property
from typing import Any

import numpy as np

from markova.learning.approximations.network import NOTHING, Network
from markova.learning.approximations.options import NeuralNetwork
from markova.learning.driving import Player, Playground
from markova.learning.kit import Kit
from markova.learning.result import Performance

TEST = np.dtype([("return", np.float64), ("length", np.int64), ("cut", np.bool_)])
# A network's policy is tried on so many episodes after every so many rows of the trace.
TRIED_EPISODES, TRIED_ROWS, TRIED_ROWS_INTERPRETED = 20, 2, 10
STARTS = 100


class Examiner:
    def __init__(self, kit: Kit, seed: int) -> None:
        self._kit, self._task, self._seed, memory = kit, kit.task, seed, kit.memory
        self._played = memory.zeros("n_tests", 1, np.int64)
        self._tests = memory.zeros("tests", kit.options.test_episodes or 0, TEST, self._played.item)
        # A network often unlearns a good policy, so the best that it has had is kept.
        self._networks: list[Network] = []
        if isinstance(kit.options.approximation, NeuralNetwork) and len(self._tests) and self._task.model is None:
            self._networks = [] if self._task.method.batch else list(kit.made.values())
        self._best = [memory.zeros(f"best_{n}", len(net.weights), np.float32) for n, net in enumerate(self._networks)]
        self._best_return = memory.zeros("best_return", 1)
        self._best_return[0] = -np.inf

    @cached_property
    def _ground(self) -> Playground:
        return Playground(self._task)

    @property
    def done(self) -> bool:
        return bool(self._played[0] == len(self._tests))

    def keep_best(self, row: int, last: bool) -> int:
        """Called after each row of the trace. Gives the steps that it played."""
        if not self._networks or (row % (TRIED_ROWS if self._task.compiled else TRIED_ROWS_INTERPRETED) and not last):
            return 0
        player = self._ground.player(self._kit.policy())
        tried = np.array([self._play(player, -1 - episode) for episode in range(TRIED_EPISODES)], TEST)
        if tried["return"].mean() >= self._best_return[0]:
            self._best_return[0] = tried["return"].mean()
            for network, best in zip(self._networks, self._best, strict=True):
                best[:] = network.weights
        if last:
            for network, best in zip(self._networks, self._best, strict=True):
                network.weights[:], network.shown[0] = best, NOTHING
        return int(tried["length"].sum())

    def advance(self, player: Player, steps: float) -> int:
        """Tests the final policy on about so many steps, and says on how many."""
        played = 0
        while played <= steps and not self.done:
            self._tests[self._played[0]] = test = self._play(player, int(self._played[0]))
            self._played[0] += 1
            played += test[1] + 100
        return played

    def player(self, scores: Any) -> Player:
        """For a policy over points, or the greedy one of a table."""
        return Player(scores) if self._task.model is not None else self._ground.player(scores)

    def performance(self, player: Player) -> Performance:
        """A run that has not finished is tested on fewer episodes, so as to answer soon."""
        tests = self._tests
        if not self.done:
            tests = np.array([self._play(player, episode) for episode in range(min(len(tests), TRIED_EPISODES))], TEST)
        returns = self._task.problem.signed(tests["return"])
        return Performance(
            episodes=len(tests),
            mean_return=float(returns.mean()),
            std_error=float(returns.std(ddof=1) / np.sqrt(len(tests))),
            mean_length=float(tests["length"].mean()),
            cut_share=float(tests["cut"].mean()),
        )

    @cached_property
    def starts(self) -> Any:
        return self._ground.starts(STARTS)

    def _play(self, player: Player, episode: int) -> tuple[float, int, bool]:
        # Beyond 64 bits, where no run's own seed lies
        return self._ground.play(player, self._seed + ((episode + TRIED_EPISODES + 1) << 64))
