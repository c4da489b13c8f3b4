"""The long-run reward per step of a listed model, where one policy is best and it has one recurrent class."""

from math import inf

import numpy as np

from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.certificates.average import certify_constant, certify_greedy, largest_mean
from markova.planning.chains.long_run import ACCURACY, LongRun
from markova.planning.operators.dynamics import Dynamics
from markova.planning.operators.sparse import SparseOperator
from markova.planning.solvers.relative import Following, RelativeEvaluator, relative_search
from markova.planning.tuning import TUNING
from markova.types import Floats


def is_promising(dynamics: Dynamics) -> bool:
    """Whether no state is terminal or looks absorbing. Where one does, the graph leaves a far easier problem."""
    if dynamics.terminal.any():
        return False
    stays = np.arange(dynamics.n_states)
    for pairs in (dynamics.first_pair[:-1], dynamics.first_pair[1:] - 1):
        rows = dynamics.row[pairs[stays]]
        begin, end = dynamics.first_entry[rows], dynamics.first_entry[rows + 1]
        stays = stays[(end - begin == 1) & (dynamics.successor[begin] == stays)]
    return not len(stays)


def optimum(dynamics: Dynamics, budget: Budget, guess: Floats | None) -> Answer:
    """For a model with no terminal state. The bounds hold for any such model, but in another the bias is unverified."""
    operator = SparseOperator(dynamics, 1.0)
    evaluate, best, bound = RelativeEvaluator(operator, budget), None, inf
    h = np.zeros(dynamics.n_states) if guess is None else guess
    for backup in relative_search(operator, evaluate, budget, h, lambda each: each.noise / 2, TUNING.idle_policies):
        answer = certify_constant(backup, ends=False)
        if best is None or answer.error_bound <= bound:
            best, bound = backup, answer.error_bound
            budget.report(answer)
        budget.count(bound)
        if budget.exhausted():
            break
    assert best is not None
    tolerance = budget.tolerance(max(best.lowest_change, -best.highest_change, 0))
    answer, has_ties = certify_greedy(dynamics, best, tolerance)
    answer, h = answer._replace(values=answer.values.copy()), best.before
    if has_ties or not budget.accepts(answer) or budget.interrupted():
        return answer
    long_run = LongRun(followed := dynamics.following(answer.choice), budget)
    if long_run.n_classes > 1:
        return answer

    # The bias is h less its long-run mean, which is the gain of the same chain with h as its reward.
    aim = max(tolerance, ACCURACY * float(np.ptp(h)) / 2) / 1000
    negated = Following(operator, answer.choice, -h, best.noise)
    for found in relative_search(negated, evaluate, budget, np.zeros(len(h)), lambda _: aim, TUNING.idle_policies):  # noqa: B007
        if budget.interrupted():
            break
    bias = h + (found.lowest_change + found.highest_change) / 2
    error = largest_mean(followed, long_run.recurrent, bias, [found.before])
    error += long_run.bias_error(long_run.reward, answer.values, bias)
    if not error <= max(tolerance, ACCURACY * float(abs(bias).max())):
        return answer
    return answer._replace(next_values=bias, bias=bias, unverified=False)
