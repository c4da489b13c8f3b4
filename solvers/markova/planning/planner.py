"""From a model and options to a solution."""

from collections.abc import Callable
from typing import Any

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model import Model, Policy, policy_probabilities, state_values
from markova.planning import textbook
from markova.planning.backup import Backup, Step
from markova.planning.criteria import discounted, horizon
from markova.planning.dynamics import Dynamics, compact_dynamics_of, dynamics_of, under_policy
from markova.planning.options import EvaluateOptions, PlanOptions, SolveOptions
from markova.planning.presentation import present
from markova.planning.run import Run
from markova.planning.solution import Solution
from markova.types import Floats

LARGEST_VALUE = 1e300
DEFAULT_SWEEPS = 20


def solve(model: Model, **options: Any) -> Solution:
    """Optimal values and a policy. The options are the fields of `SolveOptions`."""
    return plan(model, SolveOptions(**options))


def evaluate(model: Model, policy: Policy | None = None, **options: Any) -> Solution:
    """A policy's values. The options are the fields of `EvaluateOptions`."""
    return plan(model, EvaluateOptions(policy=policy, **options))


def plan(
    model: Model, options: SolveOptions | EvaluateOptions, should_stop: Callable[[], bool] | None = None
) -> Solution:
    """Solves or evaluates, as the options say. Once `should_stop()` is true, it ends with the best answer so far."""
    run = Run(options, should_stop)
    if isinstance(options, SolveOptions):
        return _plan(model, model.derived(compact_dynamics_of), options, run)
    if options.policy is not None:
        return _plan(model, _chain(model, policy_probabilities(model, options.policy)), options, run)
    policies, discount = options.policy_by_stage or [], _discount(options)

    def backup(stage: int, values: Floats) -> Step:
        probabilities = policy_probabilities(model, policies[stage], ("policy_by_stage", stage))
        return Backup(_chain(model, probabilities), discount)(values)

    final = model.derived(dynamics_of).padded(_start_values(model, options))
    return present(model, options, run, horizon.induct(backup, discount, len(policies), final, run, stationary=False))


def evaluate_probabilities(model: Model, pair_probabilities: Floats, options: PlanOptions) -> Solution:
    """The values of a policy that is held as a probability for each pair."""
    return _plan(model, _chain(model, pair_probabilities), options, Run(options))


def _chain(model: Model, pair_probabilities: Floats) -> Dynamics:
    return under_policy(model.derived(dynamics_of), pair_probabilities)


def _plan(model: Model, dynamics: Dynamics, options: PlanOptions, run: Run) -> Solution:
    discount, values = _discount(options), dynamics.padded(_start_values(model, options))
    if options.horizon is not None:
        backup = Backup(dynamics, discount)
        answer = horizon.induct(lambda _, v: backup(v), discount, options.horizon, values, run, stationary=True)
        return present(model, options, run, answer)

    policy, sweeps = None, DEFAULT_SWEEPS
    if isinstance(options, SolveOptions):
        if options.initial_policy is not None:
            policy = policy_probabilities(model, options.initial_policy, ("initial_policy",))
        sweeps = sweeps if options.evaluation_sweeps is None else options.evaluation_sweeps
    if options.method == "auto":
        return present(model, options, run, run.follow(discounted.answers(dynamics, discount, run, values)))
    room = textbook.ITERATE_NUMBERS if "iterates" in options.include else 0
    lesson = textbook.Lesson(dynamics, discount, values, policy, sweeps, run.interrupted, room)
    steps = textbook.METHODS[options.method](lesson)
    return present(model, options, run, run.follow(discounted.answers(dynamics, discount, run, steps)), lesson)


def _discount(options: PlanOptions) -> float:
    return 1.0 if options.discount is None else options.discount


def _start_values(model: Model, options: PlanOptions) -> Floats:
    """The values that a run begins with, once it is clear that none can overflow from there."""
    name = "initial_values" if options.horizon is None else "final_values"
    given, discount = getattr(options, name), _discount(options)
    values = state_values(model, given or 0.0, (name,))
    steps = min(1 / (1 - discount), options.horizon or np.inf) if discount < 1 else options.horizon or 1
    if given and float(abs(values).max()) * steps > LARGEST_VALUE:
        raise InvalidInput(Fault((name,), f"The {name} are so large that values could overflow. Scale them down."))
    if (largest := model.derived(_largest_reward)) * steps > LARGEST_VALUE:
        detail = f"With amounts as large as {largest:.3g}, values could overflow float64. Use a larger unit."
        raise InvalidInput(Fault(("model",), detail))
    return values


def _largest_reward(model: Model) -> float:
    return float(max(model.mean_reward.max(initial=0), -model.mean_reward.min(initial=0)))
