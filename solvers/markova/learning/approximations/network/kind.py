"""What can be asked of a network, and how one is set up and fitted to a batch."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from markova.compiled import kernel
from markova.errors import Faults
from markova.learning.approximations.network.replay import STEP, Replay
from markova.learning.approximations.network.values import NOTHING, Network, Training
from markova.learning.approximations.points import Scaled
from markova.learning.interfaces.batch import Batch
from markova.learning.interfaces.config import Layout, Workload
from markova.learning.interfaces.context import Role, RunContext
from markova.learning.interfaces.options import LearnerOptions, MethodTraits
from markova.learning.interfaces.space import Space
from markova.learning.loop.exploration import Exploration
from markova.learning.loop.interaction import Learner
from markova.learning.loop.memory import Memory
from markova.learning.loop.schedules import NO_UPDATES, StepSizeSchedule
from markova.learning.robbins_monro import StepSize
from markova.limits import LIMITS
from markova.simulators.parts import unshared
from markova.simulators.randomness import Generator
from markova.types import Floats, Integers

REPLAY_WARM_UP = 1000
# An iteration of a batch method trains on each sample once on average, within these limits.
FEWEST_DRAWS, MOST_DRAWS = 20_000, 200_000


class NeuralNetwork(Scaled):
    """Layers of rectified linear units with an output for each action, trained by Adam."""

    fits_by_steps = True
    is_unstable = True

    kind: Literal["network"]
    hidden: list[Annotated[int, Field(ge=1, le=1024)]] = Field(default=[64, 64], max_length=4)
    """The width of each hidden layer."""
    batch_size: int = Field(default=64, ge=1, le=4096)
    """The updates that make one step of Adam."""
    replay_size: int = Field(default=50_000, ge=1, le=2_000_000)
    """How many of the latest steps Q-learning draws its updates from."""
    replays: int = Field(default=16, ge=1, le=1024)
    """How many it draws after each step."""
    target_period: int = Field(default=100, ge=1, le=10**9)
    """The steps of Adam between copies to Q-learning's target network."""

    def _sizes(self, space: Space) -> Integers:
        return np.array([space.points.shape[1], *self.hidden, space.n_actions])

    def _n_weights(self, space: Space) -> int:
        sizes = self._sizes(space)
        return int(sizes[1:] @ (sizes[:-1] + 1))

    def _check(self, layout: Layout, method: MethodTraits, faults: Faults) -> None:
        super()._check(layout, method, faults)
        if self._n_weights(layout.pairs) > (most := LIMITS.approximation_weights):
            faults.add(("approximation", "hidden"), f"That makes over {most:,} weights. Use narrower layers.")

    def defaults(self, options: LearnerOptions, method: MethodTraits, layout: Layout) -> dict[str, Any]:
        if method.batch:
            return {"step_size": StepSize(constant=1e-3)}
        steps = dict.fromkeys(("step_size", "actor_step_size"), StepSize(constant=1e-3, decay_to=0))
        return steps | ({} if len(layout.pairs.points) else {"exploration": Exploration(epsilon=0.3, decay_to=0)})

    def costs(self, layout: Layout, method: MethodTraits, most_actions: int) -> Workload:
        weights = self._n_weights(layout.pairs)
        value = 50 + weights // 10  # the processor takes several at once
        updates = self.replays if method.replays else most_actions
        return Workload(
            weights, value, 2 * value, (2 + 5 * updates) * value, replayed=self.replay_size * method.replays
        )

    def build(self, context: RunContext, role: Role) -> Network:
        # Between the size of a reward and that of a value, so that the outputs suit rewards in any unit
        unit = (context.config.source.reward_size or 1.0) / math.sqrt(max(1 - context.config.discounts.usual, 0.01))
        space = context.space(role.of_pairs)
        network = self._network(
            space, unit if role.are_values else 1.0, context.step_sizes(role), context.memory, role.name
        )
        network.initialise(
            context.config.initial_value * role.are_values, np.random.default_rng(context.random.halves())
        )
        return network

    def restored(self, space: Space, parameters: NDArray[Any]) -> Network:
        network = self._network(space, 1.0, NO_UPDATES, Memory(), "q")
        network.weights[:] = parameters
        return network

    def _network(self, space: Space, unit: float, step_sizes: StepSizeSchedule, memory: Memory, name: str) -> Network:
        def zeros(length: int, dtype: type, *arrays: str) -> list[Any]:
            return [memory.zeros(f"{name}_{array}", length, dtype) for array in arrays]

        low, high, sizes = np.array(self.low, float), np.array(self.high, float), self._sizes(space)
        weights, target, *adam = zeros(self._n_weights(space), np.float32, "weights", "target", "sum", "mean", "square")
        units, slopes = zeros(sizes.sum(), np.float32, "units", "slopes")
        shown, gathered = zeros(1, np.int64, "shown", "gathered")
        shown[0] = NOTHING
        return Network(
            space=space,
            centre=(low + high) / 2,
            scale=2 / (high - low),
            unit=unit,
            sizes=sizes,
            weights=weights,
            target=target,
            units=units,
            shown=shown,
            training=Training(self.batch_size, self.target_period, gathered, slopes, *adam),
            step_sizes=step_sizes,
            tried=memory.zeros(f"{name}_tried", space.n_actions, np.int64),
            scratch=unshared(space.n_actions),
        )

    def replayed(self, rule: Learner, context: RunContext) -> Learner:
        past = context.memory.zeros("past", context.config.steps_held, STEP, context.clock["steps"].item)
        return Replay(
            rule, past, self.replays, min(REPLAY_WARM_UP, context.config.budget // 10), context.clock, context.random
        )

    def estimator(self, built: Network, batch: Batch, context: RunContext) -> "NetworkFit":
        return NetworkFit(built, batch, context.random)


class NetworkFit:
    """Neural fitted Q-iteration's regression, which goes on training one network (Riedmiller 2005)."""

    def __init__(self, network: Network, batch: Batch, random: Generator) -> None:
        self._network, self._batch, self._random = network._replace(space=batch.space), batch, random
        self._draws = min(max(len(batch.entry), FEWEST_DRAWS), MOST_DRAWS)
        self._actions = batch.entry - batch.first[batch.state]
        self.cost = self._draws * len(network.weights) // 4

    def values(self) -> Floats:
        return self._network.values_in(self._batch.space)

    def regress(self, targets: Floats) -> bool:
        batch, random = self._batch, np.random.default_rng(self._random.halves())
        drawn = random.choice(len(targets), self._draws, p=batch.weight / batch.weight.sum())
        _train(self._network, batch.state[drawn], self._actions[drawn], targets[drawn])
        return True


@kernel()
def _train(network: Network, states: Integers, actions: Integers, targets: Floats) -> None:
    for sample in range(len(states)):
        state, action = states[sample], actions[sample]
        network.update(state, action, targets[sample] - network.value(state, action))
