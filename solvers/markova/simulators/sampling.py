"""What a simulator is, and the one that samples a finite model."""

from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from markova.compiled import to_int
from markova.errors import Fault, InvalidInput
from markova.model import Model
from markova.simulators.parts import part, unshared, unsigned
from markova.simulators.randomness import AliasTables, Generator, alias_tables
from markova.types import Flags, Floats, Indices

# A count of steps or episodes that is never reached
NEVER = 2**62

OUTCOME = np.dtype([("reward", np.float64), ("next_state", np.uint32), ("ends", np.bool_)], align=True)


class Simulator(Protocol):
    """A source of steps. A state is a whole number, and an action a position among the state's available ones.

    A cost is a negative reward.
    """

    def reset(self, random: Generator) -> int:
        """The first state of an episode."""

    def step(self, state: int, action: int, random: Generator) -> tuple[float, int, bool, bool]:
        """The reward, the next state, whether the episode has ended, and whether the source has cut it short."""


@part
class ModelSampler(NamedTuple):
    """Samples a finite model, in constant time a step."""

    first_pair: Indices
    starts: AliasTables
    chances: AliasTables
    outcomes: NDArray[Any]
    noise_std: Floats  # empty if there is none

    def reset(self, random: Generator) -> int:
        return self.starts.draw(0, random)

    def step(self, state: int, action: int, random: Generator) -> tuple[float, int, bool, bool]:
        return self.arrival(self.drawn_outcome(state, action, random), random)

    def drawn_outcome(self, state: int, action: int, random: Generator) -> int:
        return unsigned(self.chances.draw(self.first_pair[unsigned(state)] + action, random))

    def arrival(self, drawn: int, random: Generator) -> tuple[float, int, bool, bool]:
        outcome = self.outcomes[drawn]
        reward = outcome["reward"]
        if len(self.noise_std) and self.noise_std[drawn]:
            reward += self.noise_std[drawn] * random.normal()
        return reward, to_int(outcome["next_state"]), outcome["ends"], False


@part
class MeasuredSampler(NamedTuple):
    sampler: ModelSampler
    by_outcome: Floats  # [outcome][measure], and then in a timed model what `simulators.time` reads
    measures: Floats  # of the latest step

    def reset(self, random: Generator) -> int:
        return self.sampler.reset(random)

    def step(self, state: int, action: int, random: Generator) -> tuple[float, int, bool, bool]:
        drawn = self.sampler.drawn_outcome(state, action, random)
        for measure in range(len(self.measures)):
            self.measures[measure] = self.by_outcome[drawn, measure]
        return self.sampler.arrival(drawn, random)


def measured_sampler(model: Model) -> MeasuredSampler:
    """For one core."""
    by_outcome = model.derived(_readings)
    return MeasuredSampler(model.derived(model_sampler), by_outcome, unshared(by_outcome.shape[1]))


def _readings(model: Model) -> Floats:
    columns = [_by_outcome(model, each.mean, each.by_outcome) for each in model.measures.values()]
    if model.duration is not None:
        columns.append(model.duration)
    elif model.exit_rate is not None:
        rates = model.exit_rate, model.reward_rate, *(each.rate for each in model.measures.values())
        columns += [_by_outcome(model, 0 * model.exit_rate if rate is None else rate, None) for rate in rates]
    return np.column_stack(columns) if columns else np.zeros((0, 0))


def _by_outcome(model: Model, mean: Floats, own: Floats | None) -> Floats:
    return mean.repeat(np.diff(model.first_outcome)) if own is None else own


def model_sampler(model: Model) -> ModelSampler:
    outcomes = np.zeros(len(model.next_state), OUTCOME)
    outcomes["reward"] = _by_outcome(model, model.mean_reward, model.reward)
    outcomes["next_state"] = model.next_state
    outcomes["ends"] = endings(model)
    return ModelSampler(
        model.first_pair,
        alias_tables(np.array([0, model.n_states], np.uint32), restart_probabilities(model)),
        alias_tables(model.first_outcome, model.probability),
        outcomes,
        np.empty(0) if model.noise_std is None else model.noise_std,
    )


def endings(model: Model) -> Flags:
    """Whether each outcome ends the episode. A stay for ever does too."""
    ends = model.terminal[model.next_state]
    if model.exit_rate is not None:
        ends[model.first_outcome[:-1][model.exit_rate == 0]] = True
    return ends if model.terminated is None else ends | model.terminated


def restart_probabilities(model: Model) -> Floats:
    """The initial distribution, without terminal states: an episode that starts in one has no steps."""
    weights = np.where(model.terminal, 0.0, 1.0 if model.start is None else model.start)
    if not weights.any():
        detail = "Every episode would start in a terminal state. Give a start that has actions."
        raise InvalidInput(Fault(("model", "start"), detail))
    return cast(Floats, weights / weights.sum())
