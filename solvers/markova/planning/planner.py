"""From a model and options to a solution."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model import Model, state_values
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.constraints import plan_constrained
from markova.planning.criteria import CRITERIA
from markova.planning.listings import in_columns
from markova.planning.measures import add_measures
from markova.planning.methods import METHODS
from markova.planning.methods.method import Task
from markova.planning.operators.dynamics import Dynamics, compact_dynamics_of, dynamics_of, under_policy
from markova.planning.operators.rows import extremes
from markova.planning.operators.sparse import SparseOperator
from markova.planning.options import NEEDS_A_POLICY, EvaluateOptions, PlanOptions, SolveOptions
from markova.planning.partial_policies import check_unreached, hide_unknown, refuse_reached
from markova.planning.presentation import present
from markova.planning.reductions.reachability import Unresolved
from markova.planning.robust import plan_robustly
from markova.planning.solution import Solution
from markova.planning.solvers import backward_induction
from markova.planning.timed import plan_timed
from markova.policies import Choices, Policy, read_policies
from markova.types import Floats

LARGEST_VALUE = 1e300
# With no discount, the steps over which amounts must be able to add up without overflow
LONGEST_LIFE = 1e30


def plan(
    model: Model, options: SolveOptions | EvaluateOptions, should_stop: Callable[[], bool] | None = None
) -> Solution:
    """Solves or evaluates a model as it is given, so a template keeps its states and gets no rule.

    Once `should_stop()` is true, it ends with the best answer so far.
    """
    return plan_within(model, options, options.budget(should_stop))


def plan_within(model: Model, options: SolveOptions | EvaluateOptions, budget: Budget) -> Solution:
    """As `plan`, on a budget that may have begun. `markova.solving` has worked out any formulas."""
    if options.uncertainty:
        return in_columns(_worst_case(model, options, budget), model.spaces)
    if model.is_timed:
        return in_columns(plan_timed(model, options, budget, _solution), model.spaces)
    return in_columns(_solution(model.for_discount(options.discount_factor), options, budget), model.spaces)


def _worst_case(model: Model, options: SolveOptions | EvaluateOptions, budget: Budget) -> Solution:
    if model.is_timed:
        raise InvalidInput(Fault(("uncertainty",), "uncertainty does not apply to a model with durations or rates."))
    model = model.for_discount(options.discount_factor)
    return plan_robustly(model, options, budget, _start_values(model, model.derived(dynamics_of), options), _solution)


def _solution(model: Model, options: SolveOptions | EvaluateOptions, budget: Budget) -> Solution:
    if isinstance(options, SolveOptions) and options.constraints:
        return plan_constrained(model, options, _start_values(model, model.derived(dynamics_of), options), budget)
    if isinstance(options, SolveOptions):
        given = options.initial_policy
        first = None if given is None else read_policies(model, {("initial_policy",): given})
        solution, answer = _plan(model, model.derived(compact_dynamics_of), options, budget, first)
        chosen = answer.choice if answer.choice_by_stage is None else answer.choice_by_stage
        add_measures(solution, model, chosen, options, budget)
        return solution
    if options.policy_by_stage is not None:
        return _evaluate_by_stage(model, options.policy_by_stage, options, budget)
    if options.policy is None:
        raise InvalidInput(Fault(("policy",), NEEDS_A_POLICY))
    choices = read_policies(model, {("policy",): options.policy}, allow_partial=True)
    followed, undecided = under_policy(model, choices), choices.undecided(model)
    if is_partial := np.count_nonzero(undecided):
        refuse_reached(model, followed, undecided, ("policy",))
    solution, _ = _plan(model, followed, options, budget)
    if is_partial:
        hide_unknown(model, followed, undecided, solution)
    add_measures(solution, model, choices, options, budget)
    return solution


def evaluate_probabilities(model: Model, pair_probabilities: Floats, options: PlanOptions) -> Solution:
    """The values of a policy that is held as a probability for each pair, without measures."""
    if model.is_timed:
        given = vars(options) | {"policy": Choices.of(model, pair_probabilities)}
        return plan(replace(model, measures={}), EvaluateOptions(discount=1).model_copy(update=given))
    model = model.for_discount(options.discount_factor)
    return _plan(model, under_policy(model, Choices.of(model, pair_probabilities)), options, options.budget())[0]


def _evaluate_by_stage(model: Model, policies: Sequence[Policy], options: PlanOptions, budget: Budget) -> Solution:
    def choices(stages: range) -> Choices:
        return read_policies(model, {("policy_by_stage", at): policies[at] for at in stages})

    def chains(stages: range) -> Dynamics:
        return under_policy(model, choices(stages))

    check_unreached(model, policies, budget.iterations_left)
    dynamics = model.derived(dynamics_of)
    final, largest = _start_values(model, dynamics, options), model.derived(_largest_reward)
    size = dynamics.size + dynamics.n_states
    answer = backward_induction.follow(chains, size, largest, options.discount_factor, len(policies), final, budget)
    add_measures(solution := present(model, options, budget, answer), model, choices, options, budget)
    return solution


def _plan(
    model: Model, dynamics: Dynamics, options: PlanOptions, budget: Budget, initial_policy: Choices | None = None
) -> tuple[Solution, Answer]:
    task = Task(
        SparseOperator(dynamics, options.discount_factor),
        _start_values(model, dynamics, options),
        options,
        budget,
        model,
    )
    if initial_policy is not None:
        task.policy = under_policy(model, initial_policy)
        if len(initial_policy.pair) == np.count_nonzero(~model.terminal):
            task.choice = dynamics.first_choice
            task.choice[~dynamics.terminal] = initial_policy.pair
    answer = answer_to(task)
    return present(model, options, budget, answer, task), answer


def answer_to(task: Task) -> Answer:
    """The certified answer for any operator. `task.budget.status` gives its status."""
    assert task.operator.discount == task.options.discount_factor
    try:
        with np.errstate(over="ignore"):  # a proposal may overflow, and then fails its certificate
            return CRITERIA[task.options.criterion].solve(task, METHODS[task.options.method])
    except Unresolved:
        bias = task.values if task.options.average else None
        return Answer(task.values, task.rows.first_choice, np.inf, np.inf, 0.0, task.values, bias)


def _start_values(model: Model, dynamics: Dynamics, options: PlanOptions) -> Floats:
    """The values that a run begins with, once it is clear that none can overflow from there."""
    name = "initial_values" if options.horizon is None else "final_values"
    given = getattr(options, name)
    values = np.zeros(dynamics.n_states) if given is None else dynamics.padded(state_values(model, given, (name,)))
    refuse_overflow(model.derived(_largest_reward), 0.0 if given is None else float(abs(values).max()), options)
    return values


def refuse_overflow(largest_reward: float, largest_value: float, options: PlanOptions) -> None:
    """Refuses rewards, or values to begin with, from which a run could overflow."""
    name, discount = "initial_values" if options.horizon is None else "final_values", options.discount_factor
    steps = min(1 / (1 - discount), options.horizon or np.inf) if discount < 1 else options.horizon or LONGEST_LIFE
    if largest_reward * steps > LARGEST_VALUE:
        detail = f"With amounts as large as {largest_reward:.3g}, values could overflow float64. Use a larger unit."
        raise InvalidInput(Fault(("model",), detail))
    if largest_value * steps > LARGEST_VALUE:
        raise InvalidInput(Fault((name,), f"The {name} are so large that values could overflow. Scale them down."))


def _largest_reward(model: Model) -> float:
    lowest, highest = extremes(model.mean_reward)
    return max(-lowest, highest, 0.0)
