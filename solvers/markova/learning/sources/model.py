"""A finite model, of which the learner sees only samples."""

from functools import cached_property

from markova.learning.interfaces.source import Source
from markova.learning.loop.exploration import FixedPolicy
from markova.learning.loop.interaction import Clock
from markova.learning.sources.time import listed_discounts
from markova.model import Model
from markova.planning.reductions.time import mean_rewards
from markova.simulators.sampling import Simulator, measured_sampler, model_sampler, restart_probabilities
from markova.simulators.system import StateBuffer
from markova.simulators.time import mean_times


class SampledModel(Source):
    true_model: Model

    def __init__(self, model: Model, discount: float) -> None:
        super().__init__(model)
        self.true_model, self.spaces = model, model.spaces
        restart_probabilities(model)  # refuses a model in which no episode has a step
        self._discount = discount
        if model.is_timed:
            self.step_discounts = listed_discounts(model, discount)

    @cached_property
    def reward_size(self) -> float:
        model = self.true_model
        means = mean_rewards(model, self._discount)
        noise = 0.0 if model.noise_std is None else float(model.noise_std.max())
        return float(max(abs(each).max() for each in (means, model.reward) if each is not None)) + 10 * noise

    def simulator(self, buffer: StateBuffer | None, clock: Clock, behavior: FixedPolicy) -> Simulator:
        if not (model := self.true_model).is_timed:
            return model.derived(model_sampler)
        sampler = measured_sampler(model)
        return mean_times(sampler, sampler.measures[len(model.measures) :], self._discount)
