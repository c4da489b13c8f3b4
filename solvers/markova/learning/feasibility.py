"""Refuses a task that can be known never to end, never to learn, or not to fit."""

import numpy as np

from markova.errors import Fault, Faults, quote, quote_some
from markova.learning.episodes import MOST_STEPS_HELD, VISIT, horizon
from markova.learning.task import Task
from markova.simulators.chains import Chain

MOST_BYTES = 2**31
BYTES_A_PAIR = 40
# Leaves room to square a value and to add up many
LARGEST_VALUE = 1e140


def refuse_hopeless(task: Task) -> None:
    faults = Faults()
    for check in (_check_size, _check_coverage, _check_episodes_end, _check_returns_are_seen):
        check(task, faults)
    faults.raise_any()


def _check_size(task: Task, faults: Faults) -> None:
    fitting = max(1, MOST_BYTES // (BYTES_A_PAIR * task.model.n_pairs + VISIT.itemsize * task.steps_held))
    if task.options.runs > fitting:
        faults.add(("runs",), f"That many runs would not fit in memory. Ask for at most {fitting}.")
    if not task.largest_value < LARGEST_VALUE:
        faults.add(("model",), "The values could overflow while learning. Scale down the rewards and initial_values.")


def _check_coverage(task: Task, faults: Faults) -> None:
    if task.policy is None or task.behavior is None:
        return
    model = task.model

    def describe(pair: int) -> Fault:
        state, action = model.states[model.state[pair]], model.actions[model.action[pair]]
        detail = f"policy takes action {quote(action)} in state {quote(state)}, so behavior_policy must take it too."
        return Fault(("behavior_policy", str(state)), detail)

    faults.add_where((task.policy > 0) & (task.behavior == 0), describe)


def _chain(task: Task) -> Chain:
    """Where the learner can go. One that explores may take any action."""
    return Chain(task.model, np.ones(task.model.n_pairs) if task.behavior is None else task.behavior)


def _check_episodes_end(task: Task, faults: Faults) -> None:
    if task.options.episodes is None or task.options.max_episode_steps is not None:
        return
    chain = _chain(task)
    trapped = np.isfinite(chain.steps_from_start()) & np.isinf(chain.steps_to_end())
    if trapped.any():
        faults.add(
            ("max_episode_steps",),
            f"An episode never ends once it reaches {quote_some(task.model.states[trapped])}, so the episodes might "
            "never be used up. Set max_episode_steps, or give the budget in steps.",
        )


def _check_returns_are_seen(task: Task, faults: Faults) -> None:
    """Monte Carlo needs an episode to end, or to run on until the rest is negligible."""
    options = task.options
    if options.visits is None:
        return
    needed, seen = horizon(options.discount), task.longest_episode
    if seen >= MOST_STEPS_HELD:
        seen = MOST_STEPS_HELD if needed <= MOST_STEPS_HELD // 2 else min(MOST_STEPS_HELD, needed - 1)
    if needed <= seen and (options.max_episode_steps is not None or options.visits == "every"):
        return
    shortest = _chain(task).steps_to_end()[task.restarts > 0].min()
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
