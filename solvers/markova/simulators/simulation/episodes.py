"""The loop that plays episodes. It can pause anywhere, and an episode depends only on the seed and its number."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from markova.compiled import kernel
from markova.simulators.parts import part, unshared, unsigned
from markova.simulators.randomness import Generator, Words
from markova.simulators.sampling import NEVER, Simulator
from markova.types import Floats

PLACE = np.dtype([("episode", "i8"), ("length", "i8"), ("state", "i8"), ("weight", "f8"), ("total", "f8")])
EPISODE = np.dtype([("total", "f8"), ("length", "i8"), ("cut", "?")], align=True)
STEP = np.dtype(
    [(name, "i8") for name in ("episode", "time", "state", "action", "next_state")]
    + [("reward", "f8"), ("terminated", "?"), ("truncated", "?")],
    align=True,
)
Records = NDArray[Any]
_UNLISTED, _UNMEASURED = np.zeros(0, STEP), np.zeros((0, 0))


class Agent(Protocol):
    """A part that follows a policy."""

    def action_at(self, stage: int, state: int, random: Generator) -> int: ...


class FinalValues(Protocol):
    """A part that says what a state is worth after the last stage."""

    def final_value(self, state: int, random: Generator) -> float: ...


@part
class ListedValues(NamedTuple):
    values: Floats  # empty if all are 0

    def final_value(self, state: int, random: Generator) -> float:
        return self.values[state] if len(self.values) else 0.0


class Players(NamedTuple):
    """The parts of one stream."""

    simulator: Simulator
    agent: Agent
    final_values: FinalValues = ListedValues(np.zeros(0))
    measures: Floats = np.zeros(0)  # where the simulator leaves those of its latest step


class EpisodeSettings(NamedTuple):
    seed: Words
    most_steps: int  # after which an episode is cut
    stages: int = NEVER  # after which it is over
    discount: float = 1.0
    # Streams take turns at blocks of episodes, whose size is a power of two.
    streams: int = 1
    block: int = 1


class EpisodeStream:
    """Plays its share of `episodes` and fills in their records, from the `first` on. Use it on one core at a time."""

    def __init__(
        self,
        players: Players,
        settings: EpisodeSettings,
        episodes: Records,
        first: int,
        compiled: bool,
        measured: Floats = _UNMEASURED,
    ) -> None:
        """`measured` gets each episode's discounted sum of each measure."""
        self._place = unshared(1, PLACE)
        self._place["episode"] = first
        random, sums = Generator(unshared(1, np.uint64)), unshared(measured.shape[1])
        self._arguments = (*players, settings, random, self._place, sums, episodes, measured)
        self._play: Callable[..., None] = play if compiled else _play_interpreted

    @property
    def episode(self) -> int:
        """The first of its episodes that is not complete."""
        return int(self._place[0]["episode"])

    def advance(self, budget: int, steps: Records = _UNLISTED) -> None:
        self._play(*self._arguments, steps, budget)


@kernel()
def play(
    simulator: Simulator,
    agent: Agent,
    final_values: FinalValues,
    measures: Floats,
    settings: EpisodeSettings,
    random: Generator,
    place: Records,
    sums: Floats,
    episodes: Records,
    measured: Floats,
    steps: Records,
    budget: int,
) -> None:
    """Plays on from `place` for `budget` steps, which go into `steps` unless that is empty."""
    now = place[0]
    episode, length, state = now["episode"], now["length"], now["state"]
    weight, total = now["weight"], now["total"]
    for taken in range(budget):
        if episode >= len(episodes):
            break
        if length == 0:
            # Scrambled, or neighbouring episodes could share a stream.
            random.word[0] = settings.seed[0] + unsigned(episode) * unsigned(0xD1342543DE82EF95)
            high, low = random.halves()
            random.word[0] = (high << 32) | low
            state, weight, total = simulator.reset(random), 1.0, 0.0
        action = agent.action_at(length, state, random)
        reward, next_state, ended, cut = simulator.step(state, action, random)
        total += weight * reward
        for measure in range(len(sums)):
            sums[measure] += weight * measures[measure]
        # Arithmetic on subnormal numbers is slow, and a weight would stay among them for ever.
        weight = weight * settings.discount if weight > 1e-280 else 0.0
        length += 1
        if length == settings.stages and not ended:
            total, ended = total + weight * final_values.final_value(next_state, random), True
        cut = (cut or length == settings.most_steps) and not ended
        if len(steps):
            step = steps[taken]
            step["episode"], step["time"], step["state"], step["action"] = episode, length - 1, state, action
            step["reward"], step["next_state"] = reward, next_state
            step["terminated"], step["truncated"] = ended, cut
        state = next_state
        if ended or cut:
            played = episodes[episode]
            played["total"], played["length"], played["cut"] = total, length, cut
            for measure in range(len(sums)):
                measured[episode, measure], sums[measure] = sums[measure], 0.0
            episode, length = episode + 1, 0
            if episode & (settings.block - 1) == 0:
                episode += (settings.streams - 1) * settings.block
    now["episode"], now["length"], now["state"] = episode, length, state
    now["weight"], now["total"] = weight, total


def _play_interpreted(*arguments: Any) -> None:
    with np.errstate(over="ignore"):  # seeds are meant to wrap around
        inspect.unwrap(play)(*arguments)
