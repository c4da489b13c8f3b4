"""From a model and options to a simulation."""

import inspect
import math
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from markova.errors import Fault, InvalidInput, Path
from markova.model import Model, Policy, policy_probabilities, state_values
from markova.model.groups import offsets
from markova.simulators.environment import default_episode_steps
from markova.simulators.gaps import followable
from markova.simulators.randomness import lotteries, seed_word
from markova.simulators.sampling import Simulator, model_sampler
from markova.simulators.simulation.episodes import (
    EPISODE,
    LANE,
    NEVER,
    SPACING,
    STEP,
    Records,
    Rules,
    TablePolicy,
    play,
)
from markova.simulators.simulation.options import SimulateOptions
from markova.simulators.simulation.result import Quantiles, Simulation, Steps
from markova.simulators.systems import System
from markova.simulators.templates import Template
from markova.threads import cores, in_parallel
from markova.types import Flags, Labels

# What each lane does between two looks at the clock
ROUND_STEPS = 2**20
# Pairs that a policy may take, over all its stages
MOST_CHOICES = 50_000_000


def run(model: Model, options: SimulateOptions, should_stop: Callable[[], bool] | None = None) -> Simulation:
    """Once `should_stop()` is true, it ends with the episodes that are complete."""
    interrupted = interruption(options, should_stop)
    policy, used = table_policy(model, options, interrupted)
    simulator = (model.for_sampling(used) if isinstance(model, Template) else model).derived(model_sampler)
    return conduct(model, simulator, policy, options, interrupted, partial(labelled, model))


def interruption(options: SimulateOptions, should_stop: Callable[[], bool] | None) -> Callable[[], bool]:
    deadline = time.perf_counter() + (options.max_seconds or math.inf)
    return lambda: time.perf_counter() > deadline or bool(should_stop and should_stop())


def conduct(
    model: Model | System,
    simulator: Simulator,
    policy: Any,
    options: SimulateOptions,
    interrupted: Callable[[], bool],
    label: Callable[[Records], Steps],
) -> Simulation:
    """`policy` is a part with the methods of `TablePolicy`."""
    stages, most_steps = len(options.policy_by_stage or []), options.max_episode_steps
    if "max_episode_steps" not in options.model_fields_set:
        most_steps = stages or default_episode_steps(model)
    seed = secrets.randbits(32) if options.seed is None else options.seed
    block = 1 << min((options.episodes // (64 * cores())).bit_length(), 8)
    rules = Rules(float(options.discount), stages or NEVER, most_steps or NEVER, seed_word(seed), block)

    empty = _empty_episodes(model, options.episodes, seed)
    count = options.episodes - empty
    episodes = _play_all(model, simulator, policy, rules, count, interrupted)
    if len(episodes) < count:
        empty = round(empty * len(episodes) / count)
    simulation = _summarise(model, options, np.append(episodes, np.zeros(empty, EPISODE)), most_steps, seed)
    if "steps" in options.include:
        total = int(episodes["length"].sum())
        steps = np.zeros(min(total, options.max_listed_steps), STEP)
        _loop(model)(
            0, 1, simulator, policy, rules, np.zeros(1, LANE), np.zeros(1, np.uint64), episodes, steps, len(steps)
        )
        simulation.steps, simulation.steps_left_out = label(steps), total - len(steps)
    return simulation


def table_policy(model: Model, options: SimulateOptions, interrupted: Callable[[], bool]) -> tuple[TablePolicy, Flags]:
    """The policy, and whether it ever takes each pair."""
    given: list[tuple[Policy, Path]] = [(options.policy, ("policy",))] if options.policy is not None else []
    given += [(policy, ("policy_by_stage", stage)) for stage, policy in enumerate(options.policy_by_stage or [])]
    used, counts, actions, chances = np.zeros(model.n_pairs, bool), [], [], []
    for stage, (policy, path) in enumerate(given):
        if stage and interrupted():
            raise _out_of_time()
        probability = (followable if len(given) == 1 else policy_probabilities)(model, policy, path)
        pairs = probability.nonzero()[0]
        used[pairs] = True
        counts.append(np.bincount(model.state[pairs], minlength=model.n_states))
        actions.append((pairs - model.first_pair[model.state[pairs]]).astype(np.uint32))
        chances.append(probability[pairs])
        if len(pairs) * len(given) > MOST_CHOICES:
            raise InvalidInput(Fault(path, "The stages mix too many actions between them. Give fewer."))
    choices = lotteries(offsets(np.concatenate(counts)), np.concatenate(chances))
    final_values = state_values(model, options.final_values or 0.0, ("final_values",))
    return TablePolicy(choices, np.concatenate(actions), model.n_states * (options.policy is None), final_values), used


def _empty_episodes(model: Model | System, count: int, seed: int) -> int:
    """How many start in a terminal state. The simulator skips them, but they return 0, as they do in a start value."""
    if isinstance(model, System) or model.start is None:
        return 0
    return int(np.random.default_rng(seed).binomial(count, min(model.start[model.terminal].sum(), 1)))


def _loop(model: Model | System) -> Callable[..., None]:
    if isinstance(model, Model) or model.compiled:
        return play
    interpreted: Callable[..., None] = inspect.unwrap(play)
    return np.errstate(over="ignore")(interpreted)  # seeds are meant to wrap around


def _play_all(
    model: Model | System, simulator: Simulator, policy: Any, rules: Rules, count: int, interrupted: Callable[[], bool]
) -> Records:
    """The first episodes, up to the first that is incomplete. Keeping later ones would favour short episodes."""
    # A system's simulator holds its states, so it serves one lane, and its steps may be far slower than a model's.
    n_lanes, steps = (
        (cores(), ROUND_STEPS) if isinstance(model, Model) else (1, ROUND_STEPS >> (6 if model.compiled else 11))
    )
    episodes, lanes = np.zeros(count, EPISODE), np.zeros(n_lanes, LANE)
    lanes["episode"] = np.arange(len(lanes)) * rules.block
    shared = (simulator, policy, rules, lanes, np.zeros(len(lanes) * SPACING, np.uint64), episodes, np.zeros(0, STEP))
    work = count * min(rules.stages, rules.most_steps, ROUND_STEPS)
    while True:
        in_parallel(
            _loop(model), np.arange(len(lanes) + 1, dtype=np.uint32), *shared, steps, work=work if n_lanes > 1 else 0
        )
        if (complete := int(lanes["episode"].min())) >= count or interrupted():
            break
    if count and not complete:
        raise _out_of_time()
    return episodes[:complete]


def _out_of_time() -> InvalidInput:
    return InvalidInput(Fault(("max_seconds",), "No episode ended in time. Lower max_episode_steps, or allow longer."))


def _summarise(
    model: Model | System, options: SimulateOptions, episodes: Records, most_steps: int | None, seed: int
) -> Simulation:
    returns, count = model.signed(episodes["gathered"].copy()), len(episodes)
    if not math.isfinite(largest := float(abs(returns).max())):
        raise InvalidInput(Fault(("model",), "The returns overflow float64. Use a larger unit."))
    # A power of two changes no digit, and keeps sums and squares from overflowing.
    unit = math.ldexp(0.5, math.frexp(largest)[1])
    scaled = returns / unit
    spread = unit * float(scaled.std(ddof=1)) if count > 1 else math.inf
    return Simulation(
        status="completed" if count == options.episodes else "budget_reached",
        episodes=count,
        mean_return=unit * float(scaled.mean()),
        std_error=spread / math.sqrt(count),
        std_return=spread,
        quantiles=Quantiles(options.quantiles, np.quantile(returns, options.quantiles, method="inverted_cdf")),
        mean_length=float(episodes["length"].mean()),
        cut_share=float(episodes["cut"].mean()),
        max_episode_steps=most_steps,
        seed=seed,
        warnings=(model.figures.simulation_warnings() or None) if isinstance(model, Template) else None,
    )


def labelled(model: Model, steps: Records) -> Steps:
    actions = model.action_labels(model.first_pair[steps["state"]] + steps["action"])
    return listed(model, steps, model.states[steps["state"]], actions, model.states[steps["next_state"]])


def listed(model: Model | System, steps: Records, state: Labels, action: Labels, next_state: Labels) -> Steps:
    amounts = model.signed(steps["reward"])
    return Steps(
        episode=steps["episode"],
        time=steps["time"],
        state=state,
        action=action,
        reward=None if model.minimise else amounts,
        cost=amounts if model.minimise else None,
        next_state=next_state,
        terminated=steps["terminated"],
        truncated=steps["truncated"],
    )
