"""Puts an answer back into the caller's labels and signs."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from markova.model import Model
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.methods.method import ITERATE_NUMBERS, Task
from markova.planning.occupancy import occupancy
from markova.planning.operators.dynamics import NONE, dynamics_of
from markova.planning.operators.rows import maxima, q_from
from markova.planning.options import PlanOptions
from markova.planning.solution import Iterates, QValues, Solution
from markova.planning.solvers.multichain import gain_changes
from markova.types import Floats, Integers, Labels


class Labelled(Protocol):
    """What it takes to put an answer in a caller's terms. A `Model` has it."""

    @property
    def states(self) -> Labels: ...
    @property
    def start(self) -> Floats | None: ...
    def signed(self, amounts: Floats) -> Floats: ...
    def with_terminal_values(self, values: Floats) -> Floats: ...
    def action_labels(self, choice: Integers, /) -> Labels: ...


def present(
    model: Model,
    options: PlanOptions,
    budget: Budget,
    answer: Answer,
    task: Task | None = None,
    find_q: Callable[[], Floats] | None = None,
) -> Solution:
    """`find_q` gives the Q-values, where they are not those of the model's own transitions."""
    find_q = find_q or partial(q_values, model, options, answer)
    solution = labelled(model, options, budget, answer, task)
    solution.warnings = list(model.warnings or ()) or None
    if "action_gaps" in options.include:
        solution.action_gaps = action_gaps(model, find_q(), answer.choice)
    if "occupancy" in options.include and task is not None:
        solution.occupancy, accurate = occupancy(model, task.rows, answer.choice, budget.interrupted)
        if not accurate:
            solution.status = budget.status(answer._replace(unverified=True))
    if "q_values" in options.include:
        solution.q_values = QValues(model.states[model.state], model.actions[model.action], model.signed(find_q()))
    return solution


def labelled(model: Labelled, options: PlanOptions, budget: Budget, answer: Answer, task: Task | None) -> Solution:
    """The parts of a solution that need no transitions."""
    solving, n_states = options.is_solving, len(model.states)

    def amounts(values: Floats) -> Floats:
        return model.signed(model.with_terminal_values(values[..., :n_states]))

    def actions(choice: Integers) -> Labels:
        return model.action_labels(choice[..., :n_states])

    solution = Solution(
        status=budget.status(answer),
        criterion=options.criterion,
        method=options.method,
        states=model.states,
        values=model.signed(answer.values[:n_states]) if options.average else amounts(answer.values),
        tolerance=budget.tolerance(answer.size),
        error_bound=answer.error_bound,
        iterations=budget.iterations,
        trace=budget.trace(answer),
    )
    if solving:
        solution.policy, solution.policy_loss_bound = actions(answer.choice), answer.loss_bound
    if model.start is not None:
        starts = model.start > 0
        with np.errstate(invalid="ignore"):
            solution.start_value = float((model.start[starts] * solution.values[starts]).sum())
    if answer.bias is not None:
        solution.bias = amounts(answer.bias)
    if answer.values_by_stage is not None and answer.choice_by_stage is not None:
        solution.values_by_stage = amounts(answer.values_by_stage)
        solution.policy_by_stage = actions(answer.choice_by_stage) if solving else None
    if "iterates" in options.include and task is not None:
        solution.iterates = Iterates(
            values=[amounts(each.values) for each in task.iterates],
            policy=[actions(each.choice) for each in task.iterates] if solving else None,
            q_values=[model.signed(each.q_values) for each in task.iterates if each.q_values is not None] or None,
            bias=[amounts(each.bias) for each in task.iterates if each.bias is not None] or None,
            truncated=task.shown > ITERATE_NUMBERS,
        )
    return solution


def action_gaps(model: Model, q: Floats, choice: Integers) -> Floats:
    dynamics, chosen = model.derived(dynamics_of), choice[choice != NONE]
    # A gamble between the two infinities has no value, and is never chosen.
    others = np.where(np.isnan(q), -np.inf, q)
    best = maxima(dynamics, others)
    others[chosen] = -np.inf
    next_best = maxima(dynamics, others)
    gaps = np.subtract(best, next_best, out=np.zeros(len(best)), where=best != next_best)
    return np.where(np.diff(dynamics.first_pair) > 1, gaps, np.inf)[: model.n_states]


def q_values(model: Model, options: PlanOptions, answer: Answer) -> Floats:
    dynamics = model.derived(dynamics_of)
    q = q_from(dynamics, options.discount_factor, answer.next_values)
    if options.average:
        # What is earned above the state's gain, in all. That is without limit if the action changes the gain.
        change, doubt = gain_changes(dynamics, answer.values, answer.error_bound)
        return np.where(abs(change) > doubt, np.copysign(np.inf, change), q - answer.values[model.state])
    return q
