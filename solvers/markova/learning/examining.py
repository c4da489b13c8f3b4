"""Judges what is learned in a system, where no planner can, by playing it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from markova.learning.approximations.network import Network
from markova.learning.approximations.space import space_of
from markova.learning.approximations.table import fixed_table
from markova.learning.driving import Player, Playground
from markova.learning.kit import Kit
from markova.learning.loop import Learned
from markova.learning.policy import LearnedPolicy
from markova.learning.reading import read
from markova.learning.result import Performance
from markova.types import Floats

TEST = np.dtype([("return", np.float64), ("length", np.int64), ("cut", np.bool_)])
# A network's policy is tried on so many episodes after every so many rows of the trace.
TRIED_EPISODES, TRIED_ROWS, TRIED_ROWS_INTERPRETED = 20, 2, 10
STARTS = 100


class Examiner:
    def __init__(self, kit: Kit, learned: Callable[[], Learned], seed: int) -> None:
        self._learned = learned
        self._kit, self._task, self._seed, memory = kit, kit.task, seed, kit.memory
        self._played = memory.zeros("n_tests", 1, np.int64)
        self._tests = memory.zeros("tests", kit.options.test_episodes or 0, TEST, self._played.item)
        # A network often unlearns a good policy, so the best that it has had is kept.
        network = next((made for made in kit.made.values() if isinstance(made, Network)), None)
        keeps = len(self._tests) and self._task.model is None and not self._task.method.batch
        self._best = memory.zeros("best_network", len(network.weights) if network and keeps else 0, np.float32)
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
        every = TRIED_ROWS if self._task.compiled else TRIED_ROWS_INTERPRETED
        if not len(self._best) or (row % every and not last):
            return 0
        policy = self._kit.policy()
        player = self._ground.player(policy)
        tried = np.array([self._play(player, -1 - episode) for episode in range(TRIED_EPISODES)], TEST)
        if tried["return"].mean() >= self._best_return[0]:
            self._best_return[0], self._best[:] = tried["return"].mean(), policy.parameters
        return int(tried["length"].sum())

    def policy(self) -> LearnedPolicy:
        latest = self._kit.policy()
        return latest if self._best_return[0] == -np.inf else replace(latest, parameters=self._best.copy())

    def advance(self, steps: float) -> int:
        """Tests the final policy on about so many steps, and says on how many."""
        player, played = self._player(), 0
        while played <= steps and not self.done:
            self._tests[self._played[0]] = test = self._play(player, int(self._played[0]))
            self._played[0] += 1
            played += test[1] + 100
        return played

    def _player(self) -> Player:
        if (model := self._task.model) is None:
            return self._ground.player(self.policy())
        pairs, marks = read(self._task, self._learned()).pairs, np.zeros(model.n_pairs)
        assert pairs is not None
        marks[pairs[pairs >= 0]] = 1
        return Player(fixed_table(model.first_pair, marks))

    def performance(self) -> Performance:
        """A run that has not finished is tested on fewer episodes, so as to answer soon."""
        tests = self._tests
        if not self.done:
            player = self._player()
            tests = np.array([self._play(player, episode) for episode in range(min(len(tests), TRIED_EPISODES))], TEST)
        returns = self._task.problem.signed(tests["return"])
        return Performance(
            episodes=len(tests),
            mean_return=float(returns.mean()),
            std_error=float(returns.std(ddof=1) / np.sqrt(len(tests))),
            mean_length=float(tests["length"].mean()),
            cut_share=float(tests["cut"].mean()),
        )

    def start_value(self) -> float:
        """The mean over a sample of first states."""
        return float(self.values_at(self._kit.starts(STARTS)).mean())

    def values_at(self, points: Floats) -> Floats:
        valuers = self._kit.valuers()
        space = space_of(points, valuers[0].space.n_actions)
        values = np.mean([made.over(space).tabulate()[0] for made in valuers], axis=0)
        best: Floats = values.reshape(len(points), -1).max(axis=1)
        return best

    def _play(self, player: Player, episode: int) -> tuple[float, int, bool]:
        # Beyond 64 bits, where no run's own seed lies
        return self._ground.play(player, self._seed + ((episode + TRIED_EPISODES + 1) << 64))
