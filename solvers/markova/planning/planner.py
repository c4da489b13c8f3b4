"""From a model and options to a solution."""

from collections.abc import Callable
from typing import Any

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model import Model, Policy, policy_probabilities, state_values
from markova.planning import textbook
from markova.planning.backup import Backup, Step
from markova.planning.criteria import average, discounted, horizon
from markova.planning.criteria.total import Total
from markova.planning.dynamics import Dynamics, compact_dynamics_of, dynamics_of, under_policy
from markova.planning.options import EvaluateOptions, PlanOptions, SolveOptions
from markova.planning.presentation import present
from markova.planning.rows import extremes
from markova.planning.run import Answer, Run
from markova.planning.solution import Solution
from markova.planning.structure.reachability import OutOfTime
from markova.types import Floats

LARGEST_VALUE = 1e300
# With no discount, the steps over which amounts must be able to add up without overflow
LONGEST_LIFE = 1e30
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
    policies, discount = options.policy_by_stage or [], options.discount_factor

    def backup(stage: int, values: Floats) -> Step:
        probabilities = policy_probabilities(model, policies[stage], ("policy_by_stage", stage))
        return Backup(_chain(model, probabilities), discount)(values)

    final = model.derived(dynamics_of).padded(_start_values(model, options))
    answer = horizon.induct(backup, discount, len(policies), final, run, stake=model.derived(_largest_reward))
    return present(model, options, run, answer)


def evaluate_probabilities(model: Model, pair_probabilities: Floats, options: PlanOptions) -> Solution:
    """The values of a policy that is held as a probability for each pair."""
    return _plan(model, _chain(model, pair_probabilities), options, Run(options))


def _chain(model: Model, pair_probabilities: Floats) -> Dynamics:
    return under_policy(model.derived(dynamics_of), pair_probabilities)


def _plan(model: Model, dynamics: Dynamics, options: PlanOptions, run: Run) -> Solution:
    discount, values = options.discount_factor, dynamics.padded(_start_values(model, options))
    if options.horizon is not None:
        backup = Backup(dynamics, discount)
        answer = horizon.induct(lambda _, v: backup(v), discount, options.horizon, values, run)
        return present(model, options, run, answer)

    policy, sweeps = None, DEFAULT_SWEEPS
    if isinstance(options, SolveOptions):
        if options.initial_policy is not None:
            policy = policy_probabilities(model, options.initial_policy, ("initial_policy",))
        sweeps = sweeps if options.evaluation_sweeps is None else options.evaluation_sweeps
    room = textbook.ITERATE_NUMBERS if "iterates" in options.include else 0
    lesson = textbook.Lesson(dynamics, discount, values, policy, sweeps, run.interrupted, room)
    try:
        return present(model, options, run, _answer(model, lesson, options, run), lesson)
    except OutOfTime:
        return present(model, options, run, Answer(values, dynamics.first_choice, np.inf, np.inf, 0.0, values))


def _answer(model: Model, lesson: textbook.Lesson, options: PlanOptions, run: Run) -> Answer:
    dynamics, method = lesson.dynamics, options.method
    if options.average:
        return average.solve(dynamics, run)
    if lesson.discount < 1:
        start = lesson.start() if method == "auto" else textbook.steps(method, lesson)
        return run.follow(discounted.answers(dynamics, lesson.discount, run, start))

    kept = model.derived(_kept_totals) if isinstance(options, SolveOptions) else []
    if not kept:
        kept.append(Total(dynamics, model.states, run))
    if method not in ("auto", "linear_system"):
        return run.follow(kept[0].grade(textbook.steps(method, lesson), run))
    # With no discount the linear system is singular until its free loops are taken out, which is what auto does.
    answer = kept[0].solve(run, None if options.initial_values is None else lesson.values)
    lesson.show(answer.values, answer.choice)
    return answer


def _kept_totals(_: Model) -> list[Total]:
    return []


def _start_values(model: Model, options: PlanOptions) -> Floats:
    """The values that a run begins with, once it is clear that none can overflow from there."""
    name = "initial_values" if options.horizon is None else "final_values"
    given, discount = getattr(options, name), options.discount_factor
    values = state_values(model, given or 0.0, (name,))
    steps = min(1 / (1 - discount), options.horizon or np.inf) if discount < 1 else options.horizon or LONGEST_LIFE
    if given and float(abs(values).max()) * steps > LARGEST_VALUE:
        raise InvalidInput(Fault((name,), f"The {name} are so large that values could overflow. Scale them down."))
    if (largest := model.derived(_largest_reward)) * steps > LARGEST_VALUE:
        detail = f"With amounts as large as {largest:.3g}, values could overflow float64. Use a larger unit."
        raise InvalidInput(Fault(("model",), detail))
    return values


def _largest_reward(model: Model) -> float:
    lowest, highest = extremes(model.mean_reward)
    return max(-lowest, highest, 0.0)
