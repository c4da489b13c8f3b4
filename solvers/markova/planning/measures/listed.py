"""The measures of a model whose transitions are listed."""

from collections.abc import Callable

import numpy as np

from markova.model import Model
from markova.model.groups import offsets
from markova.model.means import weighted_means
from markova.planning.budget import Budget
from markova.planning.measures.horizon import Stages, over_horizon
from markova.planning.measures.result import attach
from markova.planning.measures.stationary import Amounts, Process, in_the_limit
from markova.planning.operators.dynamics import NONE, Dynamics, dynamics_of, under_policy
from markova.planning.operators.rows import extremes
from markova.planning.options import PlanOptions
from markova.planning.solution import MeasureValue, Solution
from markova.policies import Choices
from markova.types import Floats, Integers

# Each state's pair or -1, for all stages or as [stage][state]; or one policy's choices; or a function that gives the
# choices of some stages, end to end
AnyChoices = Integers | Choices | Callable[[range], Choices]


def start_of(model: Model) -> Floats:
    """The model's start, or else every state that is not terminal alike."""
    return ~model.terminal / (int((~model.terminal).sum()) or 1) if model.start is None else model.start


def add_measures(solution: Solution, model: Model, policy: AnyChoices, options: PlanOptions, budget: Budget) -> None:
    """Gives a solution the measures of its policy, and the status that their bounds allow."""
    if model.measures and options.has_measures:
        attach(solution, value_measures(model, policy, options, budget.within(solution.tolerance)), budget)


def value_measures(model: Model, policy: AnyChoices, options: PlanOptions, budget: Budget) -> dict[str, MeasureValue]:
    """Under the options' criterion, from `start_of(model)`. The bounds hold even if the budget's time runs out."""
    if not model.measures:
        return {}
    dynamics, discount = model.derived(dynamics_of), options.discount_factor
    start = dynamics.padded(start_of(model))
    if options.horizon:
        stages = stages_of(model, policy)
        found = over_horizon(stages, start, discount, options.horizon, model.derived(_largest), budget)
    else:
        assert not callable(policy), "Only a horizon has stages."
        found = in_the_limit(Process(*_followed(model, policy), start), options, budget, model)
    return dict(zip(model.measures, found, strict=True))


def _amounts(model: Model, pairs: Integers | slice) -> Amounts:
    return Amounts(*model.measures_at(pairs))


def _every_pair(model: Model) -> Amounts:
    return _amounts(model, slice(None))


def _largest(model: Model) -> Floats:
    mean, slack = model.derived(_every_pair)
    return np.add([max(-lowest, highest, 0.0) for lowest, highest in map(extremes, mean)], slack)


def _followed(model: Model, policy: Integers | Choices) -> tuple[Dynamics, Amounts]:
    """The dynamics in which no state has a choice, and the amounts of their pairs."""
    if not isinstance(policy, Choices):
        acts = policy[: model.n_states] != NONE
        pairs = policy[: model.n_states][acts]
        policy = Choices(offsets(acts), pairs, np.ones(len(pairs)))
    followed, amounts = under_policy(model, policy), _amounts(model, policy.pair)
    if len(followed.row) == len(policy.pair):
        return followed, amounts
    means, slacks = zip(
        *(weighted_means(np.unique(policy.first), policy.chance, each) for each in amounts.mean), strict=True
    )
    return followed, Amounts(np.array(means), amounts.slack + 2 * np.array(slacks))


def stages_of(model: Model, policy: AnyChoices) -> Callable[[range], Stages]:
    dynamics = model.derived(dynamics_of)

    def under(choices: Integers | Choices) -> Stages:
        followed, amounts = _followed(model, choices)
        return Stages(followed, followed.first_choice.reshape(-1, dynamics.n_states), amounts)

    if callable(policy):
        return lambda stages: under(policy(stages))
    if isinstance(policy, Choices) or policy.ndim == 1:
        always = under(policy)
        return lambda _: always

    def chosen(stages: range) -> Stages:
        choice = policy[stages.start : stages.stop]
        if ends := dynamics.n_states - choice.shape[1]:
            choice = np.pad(choice, ((0, 0), (0, ends)), constant_values=NONE)
        return Stages(dynamics, np.ascontiguousarray(choice), model.derived(_every_pair))

    return chosen
