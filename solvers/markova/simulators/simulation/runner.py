"""From a problem and a policy to a simulation."""

import math
import secrets
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from markova.declared import Declared, table_values
from markova.errors import Fault, InvalidInput
from markova.model import Model, state_values
from markova.planning.measures.averaged import Averaging, periods
from markova.planning.operators.dynamics import under_policy
from markova.planning.partial_policies import refuse_reached
from markova.planning.widening import fitted
from markova.policies import ListedPolicy, Policy
from markova.signatures import takes_policy_and_options
from markova.simulators.declared.system import DeclaredSystem
from markova.simulators.environment import default_episode_steps
from markova.simulators.randomness import seed_word
from markova.simulators.sampling import NEVER, MeasuredSampler, measured_sampler
from markova.simulators.simulation.agents import (
    CompiledAgent,
    PartialAgent,
    PointPolicy,
    UniformAgent,
    read_choices,
    tabular_agent,
)
from markova.simulators.simulation.declared import declared_players
from markova.simulators.simulation.episodes import (
    EPISODE,
    STEP,
    Agent,
    EpisodeSettings,
    EpisodeStream,
    ListedValues,
    Players,
    Records,
)
from markova.simulators.simulation.options import NEEDS_POLICY, SimulateOptions
from markova.simulators.simulation.result import Simulation, listed_steps, simulated_measure, summarise
from markova.simulators.simulation.time import add_times, ratio, timed_players, with_default_limits
from markova.simulators.system import StateBuffer, System, listed_model, new_buffer
from markova.simulators.templates.inventory_model import InventoryModel
from markova.simulators.templates.inventory_sampler import InventorySampler
from markova.threads import cores, in_parallel
from markova.types import Floats

# What each stream does between two looks at the clock, in a model. A system's steps may be far slower.
ROUND_STEPS = 2**20
# Episodes times measures
MOST_MEASURED = 60_000_000

# Makes one stream's parts, which keep the states of so many steps
Factory = Callable[[int], Players]


@takes_policy_and_options(SimulateOptions)
def simulate(
    problem: Model | Declared | System, policy: Policy | ListedPolicy | PointPolicy | None = None, **options: Any
) -> Simulation:
    """The returns of a policy over sampled episodes."""
    if isinstance(policy, PointPolicy):
        horizon = {"horizon": stages} if (stages := getattr(policy, "horizon", None)) else {}
        return run(problem, SimulateOptions.model_validate(horizon | options), policy)
    given = policy.as_options() if isinstance(policy, ListedPolicy) else {"policy": policy}
    return run(problem, SimulateOptions.model_validate(options | given))


def run(
    problem: Model | Declared | System,
    options: SimulateOptions,
    over_points: PointPolicy | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> Simulation:
    """`over_points` takes the place of the options' policy. Once `should_stop()`, only complete episodes count."""
    deadline = time.perf_counter() + (options.max_seconds or math.inf)

    def interrupted() -> bool:
        return time.perf_counter() > deadline or bool(should_stop and should_stop())

    problem = fitted(problem, options)
    problem = DeclaredSystem.of(problem) if isinstance(problem, Declared) else problem
    problem = problem.for_discount(options.discount) if isinstance(problem, Model) else problem
    if over_points is None and options.policy_rule is None and not options.policies:
        if not isinstance(problem, DeclaredSystem) or problem.declared.actions.width:
            raise InvalidInput(Fault(("policy",), NEEDS_POLICY))
        options = options.model_copy(update={"policy": "uniform"})
    with problem.explaining() if isinstance(problem, System) else nullcontext():
        return _run(problem, options, over_points, interrupted)


def _run(
    problem: Model | System, options: SimulateOptions, over_points: PointPolicy | None, interrupted: Callable[[], bool]
) -> Simulation:
    source = problem.declared if isinstance(problem, DeclaredSystem) else problem
    options, names = with_default_limits(source, options), _measure_names(source, options.episodes)
    plain, compiled = _factory(problem, options, over_points), isinstance(problem, Model) or problem.compiled
    is_timed = not isinstance(source, System) and source.is_timed

    def factory(steps: int) -> Players:
        return timed_players(plain(steps), len(names), options, steps) if is_timed else plain(steps)

    stages, most_steps = options.stages, options.max_episode_steps
    if "max_episode_steps" not in options.model_fields_set:
        most_steps = stages or default_episode_steps(problem)
    seed = secrets.randbits(32) if options.seed is None else options.seed
    discount = 1.0 if is_timed else float(options.discount)
    settings = EpisodeSettings(seed_word(seed), most_steps or NEVER, stages or NEVER, discount)

    empty = _empty_episodes(problem, options.episodes, seed)
    episodes = np.zeros(options.episodes - len(empty), EPISODE)
    measured = np.zeros((len(episodes), len(names) + 2 * is_timed))
    round_steps = ROUND_STEPS >> (0 if isinstance(problem, Model) else 6 if compiled else 11)
    if isinstance(problem, System):
        round_steps = max(round_steps // (1 + problem.step_work // 1000), 1)
    complete = _play_all(factory, compiled, settings, episodes, measured, round_steps, interrupted)
    if complete < len(episodes):
        if not complete:
            detail = "No episode ended in time. Lower max_episode_steps, or allow longer."
            raise InvalidInput(Fault(("max_seconds",), detail))
        episodes, empty = episodes[:complete], empty[: round(len(empty) * complete / len(episodes))]
    simulation = summarise(problem, options, every := np.append(episodes, empty), most_steps, seed)
    measured = np.pad(measured[:complete], ((0, len(empty)), (0, 0))) if len(empty) else measured[:complete]
    sums, averaged = (
        dict(zip(names, measured.T, strict=False)),
        source.averaged if isinstance(source, Averaging) else (),
    )
    if is_timed:
        add_times(simulation, options, every, problem.signed(every["total"]), sums, measured[:, -2])
    count = periods(options.discount, min(settings.stages, settings.most_steps))
    counts = measured[:, -1] if is_timed else np.full(len(measured), count)
    simulation.measures = {
        name: ratio(each, counts) if name in averaged else simulated_measure(each)
        for name, each in sums.items()
        if name not in averaged or counts.any()
    } or None

    if "steps" in options.include:
        # Steps are listed by playing them again.
        total = int(episodes["length"].sum())
        steps = np.zeros(min(total, options.max_listed_steps), STEP)
        players = factory(len(steps))
        stream = EpisodeStream(players, settings, episodes, 0, compiled)
        for first in range(0, len(steps), round_steps):
            if first and interrupted():
                steps = steps[:first]
                break
            stream.advance(len(piece := steps[first : first + round_steps]), piece)
        simulation.steps = listed_steps(problem, players.simulator, steps)
        simulation.steps_left_out = total - len(steps)
    return simulation


def _measure_names(source: Model | Declared | System, episodes: int) -> list[str]:
    names = (
        [] if isinstance(source, System) else [*(source.parsed if isinstance(source, Declared) else source).measures]
    )
    if episodes * len(names) > MOST_MEASURED:
        detail = f"With {len(names):,} measures there can be {MOST_MEASURED // len(names):,} episodes at most."
        raise InvalidInput(Fault(("episodes",), detail))
    return names


def point_agent(system: System, policy: PointPolicy, buffer: StateBuffer) -> Agent:
    return policy.agent(system, buffer) if system.compiled else CompiledAgent(policy.agent(system, buffer))


def _factory(problem: Model | System, options: SimulateOptions, over_points: PointPolicy | None) -> Factory:
    if isinstance(problem, DeclaredSystem):
        return declared_players(problem, options, over_points)
    if over_points is not None and listed_model(problem) is not None:
        raise InvalidInput(Fault(("policy",), "This policy is over continuous states, and the model lists its states."))
    final = _final_values(listed_model(problem), options.final_values)
    if isinstance(problem, Model):
        choices = read_choices(problem, options)
        if options.policy is not None and (gaps := choices.undecided(problem)).any():
            refuse_reached(problem, under_policy(problem, choices), gaps, ("policy",))
        table = tabular_agent(problem, choices)
        samplers: Callable[[], InventorySampler | MeasuredSampler] = (
            problem.samplers() if isinstance(problem, InventoryModel) else partial(measured_sampler, problem)
        )
        return lambda _: Players(sampler := samplers(), table, final, sampler.measures)

    given: Agent = UniformAgent(len(problem.actions))
    if (listing := problem.listing) is not None:
        choices = read_choices(listing, options)
        given = CompiledAgent(tabular_agent(listing, choices))
        given = given if options.policy is None else PartialAgent(given, listing, choices.undecided(listing))
    elif over_points is None and options.policy != "uniform":
        detail = f"The states of {problem.name} are not listed. Give 'uniform', or a policy learned over such states."
        raise InvalidInput(Fault(("policy",), detail))

    def factory(steps: int) -> Players:
        buffer = new_buffer(problem, steps)
        agent = given if over_points is None else point_agent(problem, over_points, buffer)
        return Players(problem.simulator(buffer), agent, final)

    return factory


def _final_values(model: Model | None, given: Any) -> ListedValues:
    if not given and given != "":
        return ListedValues(np.zeros(0))
    if model is None:
        raise InvalidInput(Fault(("final_values",), "These states are not listed, so they take no final values."))
    if isinstance(given, str):
        return ListedValues(model.signed(np.where(model.terminal, 0.0, table_values(model, given))))
    return ListedValues(state_values(model, given, ("final_values",)))


def _empty_episodes(problem: Model | System, count: int, seed: int) -> Records:
    """The episodes that start in a terminal state. The simulator skips them, but they count, as in a start value."""
    if isinstance(problem, DeclaredSystem) and problem.can_start_terminal:
        return np.zeros(problem.starts(count, seed=seed)[1], EPISODE)
    if isinstance(problem, System) or problem.start is None or not (share := problem.start[problem.terminal].sum()):
        return np.zeros(0, EPISODE)
    random = np.random.default_rng(seed)
    empty = np.zeros(random.binomial(count, min(share, 1)), EPISODE)
    if problem.terminal_values is not None:
        empty["total"] = random.choice(problem.terminal_values, len(empty), p=problem.start * problem.terminal / share)
    return empty


def _play_all(
    factory: Factory,
    compiled: bool,
    settings: EpisodeSettings,
    episodes: Records,
    measured: Floats,
    round_steps: int,
    interrupted: Callable[[], bool],
) -> int:
    """Counts the episodes before the first that is incomplete. Keeping later ones would favour short episodes."""
    count = cores() if compiled else 1
    settings = settings._replace(streams=count, block=1 << min((len(episodes) // (64 * count)).bit_length(), 8))
    streams = [
        EpisodeStream(factory(0), settings, episodes, number * settings.block, compiled, measured)
        for number in range(count)
    ]

    def advance(start: int, stop: int) -> None:
        for stream in streams[start:stop]:
            stream.advance(round_steps)

    work = len(episodes) * min(settings.stages, settings.most_steps, ROUND_STEPS) if compiled else 0
    while True:
        in_parallel(advance, np.arange(count + 1, dtype=np.uint32), work=work)
        if (complete := min(stream.episode for stream in streams)) >= len(episodes) or interrupted():
            return complete
