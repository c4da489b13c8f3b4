"""What the library needs to know of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from markova.learning.batch.fitting import Fitting
from markova.learning.kit import Kit
from markova.learning.loop import Learner
from markova.model import Model
from markova.simulators import System

if TYPE_CHECKING:
    from markova.learning.options import LearnOptions


@dataclass(frozen=True)
class Method:
    name: str
    build: Callable[[Kit], Learner | Fitting]
    # The options that it takes besides those of every method. One that takes `policy` evaluates it.
    takes: tuple[str, ...]
    # Its defaults, given the caller's options
    defaults: Callable[["LearnOptions", Model | System], dict[str, Any]]
    holds_episodes: bool = False
    # Whether it learns the values of its `behavior_policy`, if given one, and not the optimal ones
    on_policy: bool = False
    # Whether it trains a network on replayed steps
    replays: bool = False
    # Whether it gathers all its steps before it fits them, and whether it then solves for its values by least squares
    batch: bool = False
    solves: bool = False

    @property
    def evaluates(self) -> bool:
        return "policy" in self.takes

    @property
    def ranks_actions(self) -> bool:
        return not self.evaluates or "exploration" in self.takes
