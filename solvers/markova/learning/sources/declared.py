"""A declared model, of which the learner sees only samples."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from markova.declared import Declared, Rule, TooLarge
from markova.errors import Fault, InvalidInput, InvalidModel
from markova.learning.interfaces.options import LearnerOptions, MethodTraits
from markova.learning.interfaces.source import Source
from markova.learning.loop.exploration import FixedPolicy
from markova.learning.loop.interaction import Clock
from markova.learning.loop.memory import Memory
from markova.learning.sources.system import SimulatedSystem
from markova.learning.sources.time import declared_discounts, listed_discounts
from markova.limits import LIMITS
from markova.model import Model, Spaces
from markova.model.groups import offsets
from markova.planning.reductions.time import mean_rewards
from markova.policies import AnyPolicy
from markova.simulators.declared.system import PAIRS_AT_ONCE, DeclaredSystem, allowed_in
from markova.simulators.sampling import Simulator
from markova.simulators.simulation import simulate
from markova.simulators.simulation.result import SimulatedSteps
from markova.simulators.system import StateBuffer
from markova.simulators.time import drawn_times, mean_times
from markova.solving.formulas import RuleAtStage
from markova.types import Flags, Floats

# What is listed in order to grade a run: outcomes, and operations, of which a billion take about a second
GRADED_OUTCOMES, GRADED_WORK = 20_000_000, 3 * 10**9
# A run's bytes for each pair of a table, with its result, and the most combinations that are searched for the pairs
PAIR_BYTES, TABLE_COMBINATIONS = 100, 10**9
SAMPLED_STARTS, SURVEYED_EPISODES, SURVEYED_STEPS = 10_000, 50, 40


class SampledDeclaration(SimulatedSystem):
    """Its states are listed where it can be graded, or a table is to hold them. Otherwise they are points."""

    problem: DeclaredSystem
    varies_actions = True

    def __init__(self, declared: Declared, options: LearnerOptions) -> None:
        self._rule = None if options.policy_rule is None else declared.rule(options.policy_rule)
        _refuse_unfit(declared, options, self._rule)
        self.declared, size, system = declared, declared.size, DeclaredSystem.of(declared)
        listing, pairs = None, size.pairs or math.inf
        if size.can_be_listed and (size.outcomes or 0) <= GRADED_OUTCOMES and (size.listing_work or 0) <= GRADED_WORK:
            with suppress(TooLarge):
                listing = self.true_model = declared.listed()
        fits = PAIR_BYTES * pairs <= LIMITS.learner_bytes and (size.states or 0) * size.actions <= TABLE_COMBINATIONS
        if listing is None and fits and (not options.generalises or options.approximation.vectors):
            listing = _pairs_of(system)
        if listing is None and self._rule:
            if options.behavior_policy is not None or options.method == "lstd_q":
                detail = "These states are not listed, so a rule is evaluated on-policy, by td, monte_carlo or lstd."
                raise InvalidInput(Fault(("policy_rule",), detail))
            system = DeclaredSystem.of(declared, self._rule)
        super().__init__(replace(system, listing=listing))
        self.spaces = listing.spaces if listing else None
        if self.true_model is not None:
            self.system = None
        self._discount = options.discount
        if declared.is_timed and self.true_model is not None:
            self.step_discounts = listed_discounts(self.true_model, options.discount)
        elif declared.is_timed:
            durations = None if self._survey is None else self._survey.duration
            self.step_discounts = declared_discounts(declared, durations, options.discount)

    @property
    def is_finite(self) -> bool:
        return self.model is not None

    @property
    def can_end(self) -> bool:
        parsed = self.declared.parsed
        if (model := self.true_model) is not None:
            return bool(model.terminal.any()) or model.terminated is not None
        return not all(test.is_constant and not test.detail for test in (parsed.terminal, parsed.terminated))

    @property
    def is_continuing(self) -> bool:
        return self.model is not None and not self.can_end

    @cached_property
    def _survey(self) -> SimulatedSteps | None:
        """A few random episodes."""
        budget: dict[str, Any] = {"episodes": SURVEYED_EPISODES, "max_episode_steps": SURVEYED_STEPS}
        with suppress(InvalidInput):  # a fault counts only if the run meets it
            return simulate(
                self.declared, "uniform", discount=self._discount, seed=0, include=["steps"], **budget
            ).steps
        return None

    @cached_property
    def reward_size(self) -> float:
        """The largest in a few random episodes, or of a pair's mean."""
        model = self.true_model
        largest = 0.0 if model is None else float(abs(mean_rewards(model, self._discount)).max(initial=0))
        if (steps := self._survey) is not None:
            amounts: Any = steps.cost if self.declared.minimise else steps.reward
            largest = float(abs(amounts).max(initial=largest))
        return largest or (self._reward_bound if 0 < self._reward_bound < 1e9 else 1.0)

    @property
    def largest_reward(self) -> float:
        """What the formula's range allows, unless an endless tail makes that say nothing."""
        bound, size = self._reward_bound, self.reward_size
        return max(bound, size) if bound <= 1e7 * size else 1e4 * size

    @property
    def _reward_bound(self) -> float:
        if self.declared.parsed.events:
            return math.inf  # a holding time has no bound
        return float(max(-self.declared.parsed.amount.low, self.declared.parsed.amount.high))

    def defaults(self, method: MethodTraits) -> dict[str, Any]:
        return super().defaults(method) if self.system else Source.defaults(self, method)

    def coordinates(self) -> Floats:
        return np.ascontiguousarray(self.declared.states.coordinates(np.arange(self.declared.states.count)).T)

    def _by_rule(self, rule: dict[str, Any]) -> AnyPolicy:
        """Where the states are points, the simulator offers no other action."""
        assert self._rule is not None
        return "uniform" if self.model is None else RuleAtStage(self.declared, self._rule, None)

    def buffer(self, memory: Memory, steps: int) -> StateBuffer:
        buffer, width = super().buffer(memory, steps), self.most_actions + 1
        if not (self.problem.restricts_actions or self._rule):
            return buffer
        lists = memory.zeros("available", len(buffer.points) * width, np.uint32, lambda: buffer.made.item() * width)
        return buffer._replace(available=lists.reshape(-1, width))

    def simulator(self, buffer: StateBuffer | None, clock: Clock, behavior: FixedPolicy) -> Simulator:
        simulator = super().simulator(buffer, clock, behavior)
        timing = self.problem.readings(simulator)[len(self.declared.parsed.measures) :]
        return mean_times(simulator, timing, self._discount) if len(timing) else simulator

    def playing(self, buffer: StateBuffer) -> Simulator:
        simulator, count = super().playing(buffer), len(self.declared.parsed.measures)
        if not self.declared.is_timed:
            return simulator
        return drawn_times(simulator, self.problem.readings(simulator), count, self._discount, math.inf)

    def first_states(self, count: int) -> Floats:
        return self.problem.starts(count, count)[0]

    def allowed(self, points: Floats) -> Flags:
        return allowed_in(self.declared.stepper(), points)


def _refuse_unfit(declared: Declared, options: LearnerOptions, rule: Rule | None) -> None:
    if declared.uses_stage:
        raise InvalidModel(Fault((), "The model uses stage, and a learner has no horizon. Make it a state variable."))
    if rule and rule.uses_stage:
        raise InvalidInput(Fault(("policy_rule",), "The rule uses stage, and a learner has no horizon."))


def _pairs_of(system: DeclaredSystem) -> Model:
    """The states and their allowed actions, as a model whose outcomes mean nothing."""
    declared, counts, actions = system.declared, [], []
    states, at_once = declared.states, max(PAIRS_AT_ONCE // max(declared.actions.count, declared.states.width), 1)
    for first in range(0, states.count, at_once):
        points = states.coordinates(np.arange(first, min(first + at_once, states.count))).T
        allowed = allowed_in(declared.stepper(), points)
        counts.append(allowed.sum(1))
        actions.append(allowed.nonzero()[1].astype(np.uint32))
    start = None
    if declared.parsed.start is not None:
        drawn = states.positions(system.starts(SAMPLED_STARTS, SAMPLED_STARTS)[0].T)
        start = np.bincount(drawn, minlength=states.count) / SAMPLED_STARTS
    action = np.concatenate(actions)
    nothing: Any = np.broadcast_to(0, len(action))
    return Model(
        states=np.arange(states.count),
        actions=np.arange(declared.actions.count),
        first_pair=offsets(np.concatenate(counts)),
        action=action,
        mean_reward=nothing,
        first_outcome=nothing,
        next_state=nothing,
        probability=nothing,
        reward=None,
        noise_std=None,
        terminated=None,
        start=start,
        minimise=declared.minimise,
        reward_slack=0.0,
        spaces=Spaces(states, declared.actions),
    )
