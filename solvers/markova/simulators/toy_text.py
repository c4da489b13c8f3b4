"""Gymnasium's toy-text environments, read from their tables."""

from functools import partial
from typing import Annotated, Any, Literal

from markova.model import from_table
from markova.options import Options
from markova.simulators.catalogue import Entry, Probability
from markova.simulators.drawings import drawing
from markova.simulators.environment import Environment, Grid

LEFT, DOWN, RIGHT, UP = (0, -1), (1, 0), (0, 1), (-1, 0)


class FrozenLake(Options):
    map_name: Literal["4x4", "8x8"] = "4x4"
    desc: Annotated[list[str], *drawing("SFHG", "S", 10_000)] | None = None
    """A lake of your own, in place of `map_name`: S start, F frozen, H hole, G goal."""
    is_slippery: bool = True
    success_rate: Probability = 1 / 3
    """The chance of moving as intended on slippery ice."""
    reward_schedule: tuple[float, float, float] = (1, 0, 0)
    """The rewards for reaching the goal, a hole and frozen ground."""


class LargeFrozenLake(FrozenLake):
    map_name: Literal["4x4", "8x8"] = "8x8"


class CliffWalking(Options):
    is_slippery: bool = False


class SlipperyCliffWalking(Options):
    is_slippery: bool = True


class Taxi(Options):
    is_rainy: bool = False
    rainy_probability: Probability = 0.8
    """The chance of moving as intended in the rain."""
    fickle_passenger: Literal[False] = False
    """A fickle passenger is not part of the environment's table."""


def _read(name: str, parameters: Options) -> Environment:
    import gymnasium  # slow to import, and seldom needed

    made: Any = gymnasium.make(name, **parameters.model_dump())
    game = made.unwrapped
    rows = [
        (int(state), int(action), int(next_state), float(probability), float(reward), bool(terminated))
        for state, actions in game.P.items()
        for action, outcomes in actions.items()
        for probability, next_state, reward, terminated in outcomes
    ]
    names = ("state", "action", "next_state", "probability", "reward", "terminated")
    model = from_table(
        dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)),
        start=dict(enumerate(game.initial_state_distrib.tolist())),
    )
    return Environment.of(model, time_limit=made.spec.max_episode_steps, grid=_grid(game, parameters))


def _grid(game: Any, parameters: Options) -> Grid | None:
    if isinstance(parameters, FrozenLake):
        cells = tuple(row.tobytes().decode().replace("F", ".") for row in game.desc)
        return Grid(cells, {0: LEFT, 1: DOWN, 2: RIGHT, 3: UP})
    if isinstance(parameters, CliffWalking | SlipperyCliffWalking):
        return Grid((*["." * 12] * 3, f"S{'C' * 10}G"), {0: UP, 1: RIGHT, 2: DOWN, 3: LEFT})
    return None


def _entry(name: str, description: str, parameters: type[Options]) -> Entry:
    return Entry(name, description, parameters, partial(_read, name))


TOY_TEXT = (
    _entry("FrozenLake-v1", "Cross a slippery lake without falling into a hole.", FrozenLake),
    _entry("FrozenLake8x8-v1", "The larger lake, with a longer time limit.", LargeFrozenLake),
    _entry("CliffWalking-v1", "Walk along a cliff to the goal.", CliffWalking),
    _entry("CliffWalkingSlippery-v1", "The cliff, on slippery ground.", SlipperyCliffWalking),
    _entry("Taxi-v4", "Fetch a passenger and drive them to their destination.", Taxi),
)
