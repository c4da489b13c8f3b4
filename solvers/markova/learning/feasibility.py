"""Refuses a task that can be known never to end, never to learn, or not to fit."""

import numpy as np

from markova.errors import Fault, Faults, quote, quote_some
from markova.learning.episodes import MOST_STEPS_HELD, VISIT, horizon
from markova.learning.task import Task
from markova.limits import LIMITS
from markova.model import Model
from markova.simulators import System
from markova.simulators.chains import Chain

BYTES_A_PAIR = 40
# Leaves room to square a value and to add up many
LARGEST_VALUE = 1e140


def refuse_hopeless(task: Task) -> None:
    faults = Faults()
    check_size(task, faults)
    if task.model is not None:
        _check_coverage(task, task.model, faults)
    if isinstance(task.problem, System):
        _check_system(task, task.problem, faults)
    else:
        _check_episodes_end(task, task.problem, faults)
        _check_returns_are_seen(task, task.problem, faults)
        if task.options.test_episodes is not None:
            faults.add(("test_episodes",), "This model's policy is graded exactly. To play it, simulate it.")
    faults.raise_any()


def check_size(task: Task, faults: Faults) -> None:
    layout, entries = task.layout, 0 if task.model is None else task.model.n_pairs
    # A batch takes memory only as it fills, and under a budget of episodes most are far shorter than they might be.
    a_step, held = VISIT.itemsize, min(task.steps_held, 100 * task.budget) if task.method.batch else task.steps_held
    if layout is not None:
        entries += layout.n_features * layout.pairs.n_outputs + 10 * layout.cost
        a_step += 32 * layout.dimensions * (task.model is None) + 8 * layout.cost * task.method.batch
    fitting = max(1, LIMITS.learner_bytes // (BYTES_A_PAIR * entries + a_step * held))
    if task.options.runs > fitting:
        faults.add(("runs",), f"That many runs would not fit in memory. Ask for at most {fitting}.")
    if not task.largest_value < LARGEST_VALUE:
        faults.add(("model",), "The values could overflow while learning. Scale down the rewards and initial_values.")


def _check_system(task: Task, system: System, faults: Faults) -> None:
    options = task.options
    if options.max_episode_steps is None and (options.episodes is not None or not system.compiled):
        faults.add(("max_episode_steps",), f"An episode of {system.name} might never end. Set max_episode_steps.")
    if task.method.batch and task.model is None and (options.steps or options.episodes or 0) > task.steps_held:
        detail = f"{options.method} keeps every step, and at most {task.steps_held:,} fit with this approximation."
        faults.add(("steps" if options.steps else "episodes",), detail)


def _check_coverage(task: Task, model: Model, faults: Faults) -> None:
    if task.policy is None or task.behavior is None:
        return

    def describe(pair: int) -> Fault:
        state, action = model.states[model.state[pair]], model.actions[model.action[pair]]
        detail = f"policy takes action {quote(action)} in state {quote(state)}, so behavior_policy must take it too."
        return Fault(("behavior_policy", str(state)), detail)

    faults.add_where((task.policy > 0) & (task.behavior == 0), describe)


def _chain(task: Task, model: Model) -> Chain:
    """Where the learner can go. One that explores may take any action."""
    return Chain(model, np.ones(model.n_pairs) if task.behavior is None else task.behavior)


def _check_episodes_end(task: Task, model: Model, faults: Faults) -> None:
    if task.options.episodes is None or task.options.max_episode_steps is not None:
        return
    chain = _chain(task, model)
    trapped = np.isfinite(chain.steps_from_start()) & np.isinf(chain.steps_to_end())
    if trapped.any():
        faults.add(
            ("max_episode_steps",),
            f"An episode never ends once it reaches {quote_some(model.states[trapped])}, so the episodes might "
            "never be used up. Set max_episode_steps, or give the budget in steps.",
        )


def _check_returns_are_seen(task: Task, model: Model, faults: Faults) -> None:
    """Monte Carlo needs an episode to end, or to run on until the rest is negligible."""
    options = task.options
    if options.visits is None:
        return
    needed, seen = horizon(options.discount), task.longest_episode
    if seen >= MOST_STEPS_HELD:
        seen = MOST_STEPS_HELD if needed <= MOST_STEPS_HELD // 2 else min(MOST_STEPS_HELD, needed - 1)
    if needed <= seen and (options.max_episode_steps is not None or options.visits == "every"):
        return
    shortest = _chain(task, model).steps_to_end()[task.restarts > 0].min()
    if shortest <= seen:
        return
    if needed > seen:
        field = "steps" if task.limits.total_steps < min(task.limits.episode_steps, needed) else "max_episode_steps"
        enough = min(needed, shortest)
        advice = f"Raise {field} to at least {enough:,.0f}" if enough <= MOST_STEPS_HELD // 2 else "Lower the discount"
        faults.add(
            (field,),
            f"monte_carlo would never see a whole return: no episode ends within {seen:,} steps, and the discount "
            f"does not make the rest negligible. {advice}, or use td.",
        )
    elif np.isinf(shortest):
        detail = "One endless episode gives each state at most one return. Use visits: every, or max_episode_steps."
        faults.add(("visits",), detail)
