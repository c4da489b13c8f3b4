"""Judges what is learned in a system, where no planner can, by playing it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from markova.learning.evaluation.readout import read
from markova.learning.interfaces.builder import Builder
from markova.learning.interfaces.space import space_of
from markova.learning.loop.interaction import LearnedValues
from markova.learning.policy import LearnedPolicy, greedy_policy
from markova.learning.result import Performance
from markova.simulators.parts import part
from markova.simulators.randomness import Generator, seed_word
from markova.simulators.sampling import NEVER
from markova.simulators.simulation.episodes import EPISODE, Agent, EpisodeSettings, EpisodeStream, Players, Records
from markova.simulators.simulation.runner import point_agent
from markova.simulators.system import new_buffer
from markova.types import Floats, Integers

# Cuts a test episode that nothing else would
LONGEST_TEST = 10_000
# A policy that may be the best is tried on so many episodes after every so many rows of the trace.
TRIED_EPISODES, TRIED_ROWS, TRIED_ROWS_INTERPRETED = 20, 2, 10
FIRST_STATES = 100
# Streams of episodes, apart from those that are learned from
TRIES, TESTS = 1, 2


@part
class _DeterministicAgent(NamedTuple):
    actions: Integers

    def action_at(self, stage: int, state: int, random: Generator) -> int:
        return int(self.actions[state])


class PolicyTester:
    def __init__(self, builder: Builder, learned: Callable[[], LearnedValues], seed: int) -> None:
        self._builder, self._config, self._learned, self._seed, memory = (
            builder,
            builder.config,
            learned,
            seed,
            builder.memory,
        )
        self._n_tests = memory.zeros("n_tests", 1, np.int64)
        self._tests = memory.zeros("tests", builder.options.test_episodes or 0, EPISODE, self._n_tests.item)
        self.keeps_best = bool(
            len(self._tests) and builder.kind.is_unstable and builder.buffer and not builder.config.method.batch
        )
        if self.keeps_best:
            first = greedy_policy(builder).parameters
            self._best, self._best_return = memory.zeros("best", len(first), first.dtype), memory.zeros("its_return", 1)
            self._best_return[0] = -np.inf
        self.invalidate()

    def invalidate(self) -> None:
        """Drops the test that is under way, which is not saved and would start again."""
        self._testing: EpisodeStream | None = None

    @property
    def done(self) -> bool:
        return bool(self._n_tests[0] == len(self._tests))

    def keep_best(self, row: int, last: bool) -> int:
        """Keeps the policy if it plays best so far, after a row of the trace. Gives the steps that it played."""
        every = TRIED_ROWS if self._config.source.compiled else TRIED_ROWS_INTERPRETED
        if not self.keeps_best or (row % every and not last):
            return 0
        tried, policy = np.zeros(TRIED_EPISODES, EPISODE), greedy_policy(self._builder)
        self._stream(policy, TRIES, tried).advance(NEVER)
        if tried["total"].mean() >= self._best_return[0]:
            self._best_return[0], self._best[:] = tried["total"].mean(), policy.parameters
        return int(tried["length"].sum())

    def policy(self) -> LearnedPolicy | None:
        """The result's policy, where the states are not listed."""
        if self._config.model is not None:
            return None
        latest = greedy_policy(self._builder)
        has_best = self.keeps_best and self._best_return[0] > -np.inf
        return replace(latest, parameters=self._best.copy()) if has_best else latest

    def advance(self, steps: int) -> int:
        """Tests the final policy on at least so many steps, and on as many as complete an episode."""
        before, played = int(self._n_tests[0]), 0
        self._testing = self._testing or self._stream(self.policy(), TESTS, self._tests, before)
        while self._testing.episode == before:
            self._testing.advance(steps)
            played += steps
        self._n_tests[0] = self._testing.episode
        return played

    def performance(self) -> Performance | None:
        """The test episodes' returns. An unfinished run is tested on fewer, so as to answer soon."""
        if not len(tests := self._tests):
            return None
        if not self.done:
            tests = np.zeros(min(len(tests), TRIED_EPISODES), EPISODE)
            self._stream(self.policy(), TESTS, tests).advance(NEVER)
        returns = self._config.source.problem.signed(tests["total"])
        return Performance(
            episodes=len(tests),
            mean_return=float(returns.mean()),
            std_error=float(returns.std(ddof=1) / np.sqrt(len(tests))),
            mean_length=float(tests["length"].mean()),
            cut_share=float(tests["cut"].mean()),
        )

    def _stream(self, policy: LearnedPolicy | None, purpose: int, episodes: Records, first: int = 0) -> EpisodeStream:
        system, limit = self._config.source.system, self._config.options.max_episode_steps
        assert system is not None
        longest = min(limit or system.time_limit or LONGEST_TEST, max(system.time_limit or 0, LONGEST_TEST))
        rules = EpisodeSettings(
            seed_word(self._seed + (purpose << 64)), longest
        )  # beyond 64 bits, where no run's own seed lies
        buffer = new_buffer(system)
        agent = self._listed_policy() if policy is None else point_agent(system, policy, buffer)
        players = Players(self._config.source.playing(buffer), agent)
        return EpisodeStream(players, rules, episodes, first, system.compiled)

    def _listed_policy(self) -> Agent:
        """The greedy agent over listed states, which takes the first action where it has no experience."""
        model, pairs = self._config.model, read(self._config, self._learned()).pairs
        assert model is not None
        assert pairs is not None
        return _DeterministicAgent(np.maximum(pairs - model.first_pair[:-1], 0))

    def start_value(self) -> float:
        """The mean value over a sample of first states."""
        source = self._config.source
        return float(self.values_at(self._config.shared("first", lambda: source.first_states(FIRST_STATES))).mean())

    def values_at(self, points: Floats) -> Floats:
        space = space_of(points, self._builder.space(self._builder.values_are_of_pairs).n_actions)
        values = np.mean([built.values_in(space) for built in self._builder.value_functions()], axis=0)
        allowed, values = self._config.source.allowed(points), values.reshape(len(points), -1)
        best = np.where(allowed, values, -np.inf).max(axis=1)
        return np.where(allowed.any(axis=1), best, 0.0)
