"""The long-run reward per step of a model whose transitions are not listed, where every state has the same gain."""

from collections.abc import Iterator

import numpy as np

from markova.errors import Fault
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.certificates.average import certify_constant
from markova.planning.chains.long_run import ACCURACY
from markova.planning.operators.interface import Backup, NotListed, Operator
from markova.planning.solvers.relative import Following, relative_backups
from markova.planning.tuning import TUNING
from markova.types import Floats, Integers

# The residual that is sought, as a share of the tolerance. The bias errs by more than it, and ties must stand out.
RESIDUAL = 1 / 256
# A span of more than this many times its rounding is not kept up by that.
ROUNDINGS = 1000


def optimum(operator: Operator, budget: Budget, values: Floats) -> Answer:
    """Raises `NotListed` where the graph is needed: if gains differ, or the policy has several recurrent classes."""
    answer = budget.follow(_answers(operator, budget, values))
    return answer._replace(values=answer.values.copy())


def gain_alone(operator: Operator, budget: Budget, values: Floats) -> Answer:
    """For an operator with no choices. The bound stays wide where gains differ, and the bias lacks its constant."""

    def enough(backup: Backup) -> float:
        return budget.tolerance(max(backup.lowest_change, -backup.highest_change, 0))

    ends, backups = bool(operator.terminal.any()), relative_backups(operator, budget, values, enough)
    answer = budget.follow(certify_constant(backup, ends)._replace(unverified=False) for backup in backups)
    return answer._replace(values=answer.values.copy())


def _answers(operator: Operator, budget: Budget, values: Floats) -> Iterator[Answer]:
    ends = bool(operator.terminal.any())

    def tolerance(backup: Backup) -> float:
        return budget.tolerance(max(backup.lowest_change, -backup.highest_change, 0))

    best = None
    for backup in relative_backups(operator, budget, values, lambda backup: RESIDUAL * tolerance(backup)):
        if best is None or backup.span + backup.noise < best.span + best.noise:
            best = backup
        yield certify_constant(best, ends)
    assert best is not None
    if budget.accepts(answer := certify_constant(best, ends)):
        yield _with_best_bias(operator, budget.aside(), best, answer, tolerance(best))
    elif best.span > ROUNDINGS * best.noise:
        raise _refusal("The long-run average seems to depend on the starting state, or the chain mixes very slowly.")


def _with_best_bias(operator: Operator, budget: Budget, backup: Backup, answer: Answer, tolerance: float) -> Answer:
    """A policy's bias is h less the long-run mean of h, so of those that tie for h, the best has the least mean.

    That is policy iteration with −h as the reward (Veinott, 1966). If w is its potential, the actions that are greedy
    for h + εw improve on it, and fall short for h by less than the tolerance.
    """
    h, choice, potential, least = backup.before, backup.choice, np.zeros(operator.n_states), np.inf
    accuracy = max(tolerance, ACCURACY * float(np.ptp(h)) / 2, ROUNDINGS * backup.noise)
    for _ in range(TUNING.tie_rounds):
        mean, potential = _long_run_mean(operator, budget, backup, choice, potential, accuracy)
        if budget.interrupted():
            break
        if mean < least - 2 * accuracy:
            if choice is not backup.choice:
                shortfall = float((backup.after - operator.policy(choice).sweep(1.0, h)[0]).max()) + 2 * backup.noise
                answer = answer._replace(choice=choice, loss_bound=2 * answer.error_bound + shortfall)
            least, bias = mean, h - mean
            answer = answer._replace(next_values=bias, bias=bias)
        weight = tolerance / 2 / max(float(np.ptp(potential)), tolerance)
        if (improved := _improved(operator, choice, h + weight * potential, weight * accuracy)) is None:
            return answer._replace(unverified=False)
        choice = improved
    return answer


def _improved(operator: Operator, choice: Integers, values: Floats, doubt: float) -> Integers | None:
    """The greedy policy, unless it beats the given one by no more than the doubt in the values explains."""
    greedy = operator(values)
    gained = (greedy.after - operator.policy(choice).sweep(1.0, values)[0]).max()
    return greedy.choice if gained > 4 * (doubt + greedy.noise) else None


def _long_run_mean(
    operator: Operator, budget: Budget, backup: Backup, choice: Integers, guess: Floats, accuracy: float
) -> tuple[float, Floats]:
    """Of h under a policy, with the potential that shows it."""
    negated = Following(operator, choice, -backup.before, backup.noise)
    for found in relative_backups(negated, budget, guess, lambda _: accuracy):
        if found.span <= accuracy or budget.interrupted():
            middle = 0.0 if operator.terminal.any() else (found.lowest_change + found.highest_change) / 2
            return -middle, found.before
    raise _refusal("The policy seems to have several recurrent classes, or to mix very slowly.")


def _refusal(reason: str) -> NotListed:
    needs = "That needs the model's transitions, which are not listed. Use a discount, or make the model smaller."
    return NotListed(Fault(("average",), f"{reason} {needs}"))
