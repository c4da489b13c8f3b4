"""What a job needs of any learning."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import NDArray

from markova.learning.loop.memory import Arrays
from markova.learning.result import LearnResult
from markova.model import Model
from markova.simulators import System


class Resumable(ABC):
    """An experiment that can be paused. Making one checks the request, draws the seed and fills in the defaults.

    To resume in another process, make one from the same problem and `config`, and `restore` a checkpoint. That
    changes nothing in the result. Use it from one thread at a time.
    """

    problem: Model | System

    @property
    @abstractmethod
    def config(self) -> dict[str, Any]:
        """The options with their defaults and the seed filled in, as plain data."""

    @property
    @abstractmethod
    def progress(self) -> float:
        """The share of the work that is done, from 0 to 1."""

    @property
    @abstractmethod
    def done(self) -> bool: ...

    @abstractmethod
    def advance(self, chunks: float = 1.0) -> None:
        """Learns for a bounded time, which for one chunk is about a tenth of a second. May raise `Diverged`."""

    @abstractmethod
    def checkpoint(self) -> Arrays:
        """A copy of all that has changed, which `numpy.savez` stores without pickling."""

    @abstractmethod
    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None: ...

    @abstractmethod
    def result(self) -> LearnResult:
        """The result so far. Asking changes nothing. May raise `Diverged`."""

    @property
    def independent_runs(self) -> int:
        """How many runs there are that can be taken forward apart, even in different processes."""
        return 1

    def only(self, runs: range) -> Self:
        """A view of some of the `independent_runs`, through which to advance, checkpoint and restore them."""
        return self

    def finish(self) -> LearnResult:
        while not self.done:
            self.advance()
        return self.result()
