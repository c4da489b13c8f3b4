"""What the library needs to know of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from markova.learning.kit import Kit
from markova.learning.loop import Learner
from markova.model import Model

if TYPE_CHECKING:
    from markova.learning.options import LearnOptions


@dataclass(frozen=True)
class Method:
    name: str
    build: Callable[[Kit], Learner]
    # The options that it takes besides those of every method. One that takes `policy` evaluates it.
    takes: tuple[str, ...]
    # Its defaults, given the caller's options
    defaults: Callable[["LearnOptions", Model], dict[str, Any]]
    holds_episodes: bool = False
    # Whether it learns the values of its `behavior_policy`, if given one, and not the optimal ones
    on_policy: bool = False

    @property
    def evaluates(self) -> bool:
        return "policy" in self.takes
