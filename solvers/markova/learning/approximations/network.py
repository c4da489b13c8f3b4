"""A small neural network: rectified linear layers in single precision, trained by Adam (Kingma and Ba 2015)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.compiled import kernel
from markova.learning.approximations.options import NeuralNetwork
from markova.learning.approximations.pace import Pace
from markova.learning.approximations.row import Row
from markova.learning.approximations.space import Space, tabulate
from markova.learning.memory import Memory
from markova.simulators.parts import part
from markova.types import Floats, Integers

Singles = NDArray[np.float32]

MOMENTUM, SMOOTHING = 0.9, 0.999
NOTHING = -1


@kernel(reorders=True)
def forward(sizes: Integers, weights: Singles, units: Singles) -> None:
    """`units` holds the layers one after another, inputs first. `weights` holds each unit's weights, then its bias."""
    first_weight = first_unit = 0
    for layer in range(1, len(sizes)):
        fan_in = sizes[layer - 1]
        inputs, outputs = units[first_unit:], units[first_unit + fan_in :]
        for unit in range(sizes[layer]):
            own, total = weights[first_weight:], np.float32(0)
            for source in range(fan_in):
                total += own[source] * inputs[source]
            total += own[fan_in]
            outputs[unit] = total if layer == len(sizes) - 1 else max(total, np.float32(0))
            first_weight += fan_in + 1
        first_unit += fan_in


@kernel(reorders=True)
def backward(sizes: Integers, weights: Singles, units: Singles, slopes: Singles, gradient: Singles) -> None:
    """Adds the gradient of the outputs, each times its number in `slopes`, which is shaped like `units` and left 0."""
    first_weight, first_unit = len(weights), len(units)
    for layer in range(len(sizes) - 1, 0, -1):
        fan_in = sizes[layer - 1]
        first_unit -= sizes[layer]
        inputs, earlier = units[first_unit - fan_in :], slopes[first_unit - fan_in :]
        for unit in range(first_unit + sizes[layer] - 1, first_unit - 1, -1):
            first_weight -= fan_in + 1
            slope, slopes[unit] = slopes[unit], 0
            if slope != 0 and (layer == len(sizes) - 1 or units[unit] > 0):
                own, sums = weights[first_weight:], gradient[first_weight:]
                for source in range(fan_in):
                    sums[source] += slope * inputs[source]
                sums[fan_in] += slope
                for source in range(fan_in if layer > 1 else 0):
                    earlier[source] += slope * own[source]


@kernel(reorders=True)
def _adam(weights: Singles, gradient: Singles, mean: Singles, square: Singles, rate: float, steps: int) -> None:
    step = np.float32(rate * math.sqrt(1 - SMOOTHING ** float(steps)) / (1 - MOMENTUM ** float(steps)))
    for entry in range(len(weights)):
        # The tiny addition keeps an idle weight's averages from becoming subnormal, which is very slow.
        slope, gradient[entry] = gradient[entry] + np.float32(1e-15), 0
        mean[entry] += np.float32(1 - MOMENTUM) * (slope - mean[entry])
        square[entry] += np.float32(1 - SMOOTHING) * (slope * slope - square[entry])
        weights[entry] += step * mean[entry] / (np.sqrt(square[entry]) + np.float32(1e-8))


class Training(NamedTuple):
    batch_size: int
    target_period: int
    slopes: Singles
    gradient: Singles
    mean: Singles
    square: Singles
    gathered: Integers  # the updates in `gradient`


@part
class Network(NamedTuple):
    space: Space
    # The inputs are (point − centre)·scale, and a value is `unit` times an output.
    centre: Floats
    scale: Floats
    unit: float
    sizes: Integers
    weights: Singles
    target: Singles  # an older copy of the weights
    units: Singles
    shown: Integers  # the state that `units` are of, under the present weights
    training: Training
    pace: Pace
    tried: Integers  # the updates of each output
    scratch: Floats

    def row(self, state: int) -> Row:
        row = Row(self.scratch, 0, self.space.n_available(state))
        for action in range(row.width):
            row.put(action, self.value(state, action))
        return row

    def outlook(self, state: int) -> float:
        """The target network's value of the action that this one prefers (van Hasselt, Guez and Silver 2016)."""
        row = self.row(state)
        if row.width == 0:
            return 0.0
        forward(self.sizes, self.target, self.units)
        self.shown[0] = NOTHING
        return self.unit * float(self.units[self.output_unit(state, row.first_best())])

    def value(self, state: int, action: int) -> float:
        self.show(state)
        return self.unit * float(self.units[self.output_unit(state, action)])

    def update(self, state: int, action: int, error: float) -> None:
        training = self.training
        self.show(state)
        self.tried[self.space.output(state, action)] += 1
        training.slopes[self.output_unit(state, action)] = error / self.unit
        backward(self.sizes, self.weights, self.units, training.slopes, training.gradient)
        training.gathered[0] += 1
        if training.gathered[0] == training.batch_size:
            rate = self.pace.next_step()
            _adam(self.weights, training.gradient, training.mean, training.square, rate, self.pace.updates[0])
            training.gathered[0], self.shown[0] = 0, NOTHING
            if self.pace.updates[0] % training.target_period == 0:
                for entry in range(len(self.weights)):
                    self.target[entry] = self.weights[entry]

    def show(self, state: int) -> None:
        if self.shown[0] != state:
            for axis in range(self.sizes[0]):
                self.units[axis] = (self.space.points[state & self.space.wrap, axis] - self.centre[axis]) * self.scale[
                    axis
                ]
            forward(self.sizes, self.weights, self.units)
            self.shown[0] = state

    def output_unit(self, state: int, action: int) -> int:
        return len(self.units) - self.space.n_actions + self.space.output(state, action)

    def tabulate(self) -> tuple[Floats, Integers]:
        return tabulate(self.over(self.space), self.tried)

    def over(self, space: Space) -> "Network":
        return self._replace(
            space=space, units=self.units.copy(), shown=np.array([NOTHING]), scratch=self.scratch.copy()
        )

    def parameters(self) -> Singles:
        return self.weights.copy()

    def initialise(self, value: float, random: np.random.Generator) -> None:
        """Random weights, but for the last layer's, so that every value starts as given."""
        layers = []
        for fan_in, width in zip(self.sizes[:-1], self.sizes[1:], strict=True):
            layers.append(random.uniform(-1, 1, (width, fan_in + 1)) * math.sqrt(3 / fan_in))
        layers[-1][:, :-1], layers[-1][:, -1] = 0, value / self.unit
        self.weights[:] = self.target[:] = np.concatenate([layer.ravel() for layer in layers])


def network(space: Space, given: NeuralNetwork, unit: float, pace: Pace, memory: Memory, name: str) -> Network:
    low, high = np.array(given.low, float), np.array(given.high, float)
    sizes = np.array([len(low), *given.hidden, space.n_actions])
    weights, target, gradient, mean, square = (
        memory.zeros(f"{name}_{role}", sizes[1:] @ (sizes[:-1] + 1), np.float32)
        for role in ("weights", "target", "gradient", "mean", "square")
    )
    units, slopes = (memory.zeros(f"{name}_{role}", sizes.sum(), np.float32) for role in ("units", "slopes"))
    shown, gathered = (memory.zeros(f"{name}_{role}", 1, np.int64) for role in ("shown", "gathered"))
    shown[0] = NOTHING
    training = Training(given.batch_size, given.target_period, slopes, gradient, mean, square, gathered)
    tried, scratch = memory.zeros(f"{name}_tried", space.n_actions, np.int64), np.zeros(space.n_actions)
    scaling = (low + high) / 2, 2 / (high - low), unit
    return Network(space, *scaling, sizes, weights, target, units, shown, training, pace, tried, scratch)
