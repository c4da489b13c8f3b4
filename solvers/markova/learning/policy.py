"""A policy over points, as plain data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter

from markova.errors import Fault, Faults, InvalidInput, quote
from markova.learning.approximations import OfPoints
from markova.learning.approximations.bases import encoder
from markova.learning.approximations.forest import forest
from markova.learning.approximations.linear import Linear, linear
from markova.learning.approximations.network import Network, network
from markova.learning.approximations.options import ApproximationOption, NeuralNetwork, Specification, Trees
from markova.learning.approximations.pace import Pace
from markova.learning.approximations.space import Space, space_of
from markova.learning.exploration import Ramp
from markova.learning.loop import CLOCK
from markova.learning.memory import Memory
from markova.learning.robbins_monro import Schedule
from markova.types import PLAIN, Floats, Label, Labels

_READ_ONLY = Pace(Schedule(0.0, 0.0, 1.0), Ramp(0.0, 0.0, 0.0, np.zeros(1, CLOCK)), np.zeros(1, np.int64))
# Beyond this, a network's single precision could overflow.
LARGEST_NUMBER = 1e30


@dataclass(frozen=True)
class LearnedPolicy:
    """Takes the first action of the highest score. It needs no simulator, and may be used from many threads.

    To store one, keep `parameters` with `numpy.save`, which pickles nothing, and the other fields as JSON.
    """

    approximation: dict[str, Any]  # the option, with its defaults filled in
    dimensions: int  # the numbers in a state
    actions: list[Label]
    parameters: NDArray[Any]  # weights, or the nodes of trees

    def act(self, states: ArrayLike) -> Labels:
        """An action for each state, which is a list of numbers."""
        chosen: Labels = self._labels[self.scores(states).argmax(axis=1)]
        return chosen

    def scores(self, states: ArrayLike) -> Floats:
        """A row for each state, which ranks the actions."""
        space = space_of(self._read(states), len(self.actions))
        scores: Floats = self.over(space).tabulate()[0]
        return scores.reshape(-1, len(self.actions))

    def over(self, space: Space) -> Any:
        """The approximation, for these states. It shares the parameters, and has working room of its own."""
        return self._built.over(space)

    @cached_property
    def _built(self) -> OfPoints:
        given: Specification = TypeAdapter(ApproximationOption).validate_python(self.approximation)
        space = space_of(np.empty((0, self.dimensions)), len(self.actions))
        if isinstance(given, Trees):
            return forest(space, np.require(self.parameters, requirements=PLAIN))
        built: Linear | Network = (
            network(space, given, 1.0, _READ_ONLY, Memory(), "q")
            if isinstance(given, NeuralNetwork)
            else linear(space, encoder(given, self.dimensions), _READ_ONLY, Memory(), "q")
        )
        built.weights[:] = self.parameters
        return built

    @cached_property
    def _labels(self) -> Labels:
        return np.array(self.actions, object if isinstance(self.actions[0], str) else np.int64)

    def _read(self, states: Any) -> Floats:
        if (points := self._points(states)) is not None:
            return points
        if not isinstance(states, list | tuple | np.ndarray):
            raise InvalidInput(Fault(("states",), "Give a list of states."))
        faults, form = Faults(), f"A state of this policy is a list of {self.dimensions} finite numbers"
        wrong = [position for position, state in enumerate(states) if self._points([state]) is None]
        faults.add_each(wrong, lambda at: Fault(("states", at), f"{form}, not {quote(states[at])}."))
        faults.raise_any()
        return np.array(states, float).reshape(-1, self.dimensions)

    def _points(self, states: Any) -> Floats | None:
        try:
            points = np.asarray(states)
        except ValueError:
            return None
        if points.dtype.kind not in "iuf" or points.shape[1:] != (self.dimensions,):
            return None
        plain: Floats = np.require(points, float, PLAIN)
        return plain if (abs(plain) <= LARGEST_NUMBER).all() else None
