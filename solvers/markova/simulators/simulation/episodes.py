"""The loop that plays episodes. It can pause anywhere, and an episode depends only on the seed and its number."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.compiled import kernel, to_int
from markova.simulators.parts import part, unsigned
from markova.simulators.randomness import Generator, Lotteries, Words
from markova.simulators.sampling import Simulator
from markova.types import Floats, Indices

NEVER = 2**62
# Lanes keep their generators this many words apart, so that no two cores write to one cache line.
SPACING = 16

# A lane plays every so-manyth block of episodes, on one core at a time.
LANE = np.dtype([("episode", "i8"), ("length", "i8"), ("state", "i8"), ("weight", "f8"), ("gathered", "f8")])
EPISODE = np.dtype([("gathered", "f8"), ("length", "i8"), ("cut", "?")], align=True)
STEP = np.dtype(
    [(name, "i8") for name in ("episode", "time", "state", "action", "next_state")]
    + [("reward", "f8"), ("terminated", "?"), ("truncated", "?")],
    align=True,
)
Records = NDArray[Any]


@part
class TablePolicy(NamedTuple):
    """A lottery over actions for each stage and state. A stationary policy has one stage, and a stride of 0."""

    choices: Lotteries
    actions: Indices  # for each item, its position among the state's available actions
    stride: int
    final_values: Floats  # empty without stages

    def action_at(self, stage: int, state: int, random: Generator) -> int:
        return to_int(self.actions[unsigned(self.choices.draw(stage * self.stride + state, random))])

    def worth_at_end(self, state: int) -> float:
        return float(self.final_values[unsigned(state)])


class Rules(NamedTuple):
    discount: float
    stages: int  # after which an episode is over
    most_steps: int  # after which it is cut
    seed: Words
    block: int


@kernel()
def play(
    start: int,
    stop: int,
    simulator: Simulator,
    policy: TablePolicy,
    rules: Rules,
    lanes: Records,
    words: Words,
    episodes: Records,
    steps: Records,
    budget: int,
) -> None:
    """Advances each of these lanes by `budget` steps, which go into `steps` unless that is empty."""
    for number in range(start, stop):
        lane, random = lanes[number], Generator(words[number * SPACING : number * SPACING + 1])
        episode, length, state = lane["episode"], lane["length"], lane["state"]
        weight, gathered = lane["weight"], lane["gathered"]
        for taken in range(budget):
            if episode >= len(episodes):
                break
            if length == 0:
                # Scrambled, or neighbouring episodes could share a stream.
                random.word[0] = rules.seed[0] + unsigned(episode) * unsigned(0xD1342543DE82EF95)
                high, low = random.halves()
                random.word[0] = (high << 32) | low
                state, weight, gathered = simulator.reset(random), 1.0, 0.0
            action = policy.action_at(length, state, random)
            reward, next_state, ended, cut = simulator.step(state, action, random)
            gathered += weight * reward
            # Arithmetic on subnormal numbers is slow, and a weight would stay among them for ever.
            weight = weight * rules.discount if weight > 1e-280 else 0.0
            length += 1
            if length == rules.stages and not ended:
                gathered, ended = gathered + weight * policy.worth_at_end(next_state), True
            cut = (cut or length == rules.most_steps) and not ended
            if len(steps):
                step = steps[taken]
                step["episode"], step["time"], step["state"], step["action"] = episode, length - 1, state, action
                step["reward"], step["next_state"] = reward, next_state
                step["terminated"], step["truncated"] = ended, cut
            state = next_state
            if ended or cut:
                played = episodes[episode]
                played["gathered"], played["length"], played["cut"] = gathered, length, cut
                episode, length = episode + 1, 0
                if episode & (rules.block - 1) == 0:
                    episode += (len(lanes) - 1) * rules.block
        lane["episode"], lane["length"], lane["state"] = episode, length, state
        lane["weight"], lane["gathered"] = weight, gathered
