"""Sends each form of model to its planner."""

from collections.abc import Callable
from typing import Any

from markova.declared import Declared
from markova.errors import Fault, InvalidInput, in_the_model
from markova.model import Model, Records
from markova.planning import EvaluateOptions, Solution, SolveOptions
from markova.planning.listings import at_states, rows_at
from markova.planning.measures.averaged import with_means
from markova.planning.planner import plan_within
from markova.planning.rules import Describable, Widening
from markova.planning.widening import fitted, plan_template
from markova.policies import ListedPolicy, Policy
from markova.signatures import takes_options, takes_policy_and_options
from markova.solving.constrained import plan_widening
from markova.solving.declared import plan_declared
from markova.solving.formulas import for_declared, for_table
from markova.solving.progress import Progress

ShouldStop = Callable[[], bool] | None


@takes_options(SolveOptions)
def solve(model: Model | Declared, **options: Any) -> Solution:
    """Optimal values and a policy."""
    given = SolveOptions(**options)
    return at_states(plan(model, given), given.at)


@takes_policy_and_options(EvaluateOptions)
def evaluate(model: Model | Declared, policy: Policy | ListedPolicy | None = None, **options: Any) -> Solution:
    """A policy's values, and NaN where it can reach a choice of None."""
    written = policy.as_options() if isinstance(policy, ListedPolicy) else {"policy": policy}
    given = EvaluateOptions.model_validate(options | written)
    return at_states(plan(model, given), given.at)


def plan(
    model: Model | Declared,
    options: SolveOptions | EvaluateOptions,
    should_stop: ShouldStop = None,
    progress: Progress | None = None,
) -> Solution:
    """Solves or evaluates in every state: `at_states` applies the option `at`.

    Once `should_stop()` is true, it ends with the best answer so far. A template keeps no `progress`.
    """
    if options.uncertainty and isinstance(model, Declared | Describable):
        detail = "uncertainty applies to tables and arrays, and not to a declared model or a template."
        raise InvalidInput(Fault(("uncertainty",), f"{detail} Vary its figures with /v1/compare instead."))
    if isinstance(options, SolveOptions) and options.constraints and isinstance(model, Widening):
        with in_the_model():
            return plan_widening(model, options, should_stop, lambda each, stop: _plan(each, options, stop))
    if isinstance(model, Declared):
        model = fitted(model, options)
        with in_the_model():
            model.require_solvable()
            rows_at(Records(model.states), options.at or ())
            return _plan(model, options, should_stop, progress)
    if not isinstance(model, Model):
        detail = f"Planning needs a Model, not a {type(model).__name__}. Build one with from_table, or use learn."
        raise InvalidInput(Fault(("model",), detail))
    # A template that may widen has no last word on its states yet.
    if options.at and not (isinstance(model, Describable) and model.default_bound):
        rows_at(model.state_list, options.at)
    if isinstance(model, Describable):
        return plan_template(model, options, should_stop, _plan)
    return _plan(model, options, should_stop, progress)


def _plan(
    model: Model | Declared,
    options: SolveOptions | EvaluateOptions,
    should_stop: ShouldStop,
    progress: Progress | None = None,
) -> Solution:
    budget = progress.budget(options, should_stop) if progress else options.budget(should_stop)
    if progress:
        n_states = model.n_states if isinstance(model, Model) else model.states.count
        options = progress.resumed(options, n_states, model.minimise)
    if isinstance(model, Declared):
        return with_means(model, options, plan_declared(model, for_declared(model, options), budget))
    return with_means(model, options, plan_within(model, for_table(model, options), budget))
