"""The long-run reward per step, on periodic and multichain models too.

Most models have one gain and no ties, and need no graph. In the others, the process stays in one end component in the
long run. So first each component's own best gain is found, then the
best component to end up in, and last, among the policies that do as well, the one with the highest bias.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.certificates import average as certificate
from markova.planning.certificates import total
from markova.planning.certificates.graph import is_policy
from markova.planning.certificates.total import Enclosure
from markova.planning.chains.long_run import ACCURACY, LongRun
from markova.planning.criteria import constant_gain, unichain
from markova.planning.criteria.criterion import Criterion
from markova.planning.criteria.grading import graded, reference_budget
from markova.planning.methods.method import PlanningMethod, Task
from markova.planning.operators.advantages import advantages
from markova.planning.operators.dynamics import Dynamics
from markova.planning.reductions.components import Components, end_components
from markova.planning.reductions.jumps import jumps
from markova.planning.reductions.quotient import Quotient
from markova.planning.reductions.reachability import TransitionGraph, Unresolved
from markova.planning.solvers.gains import ComponentGains, Gains, best_loops, greedy
from markova.planning.solvers.multichain import evaluations, gain_changes, rare_improvements
from markova.planning.solvers.shortest_path import Proposal, ShortestPath
from markova.types import EPSILON, Flags, Floats, Integers


class Destination(NamedTuple):
    """Each state's best expected gain, of the component in which it ends up."""

    gain: Floats
    error: float
    enclosure: Enclosure
    choice: Integers


def solve(task: Task, method: PlanningMethod) -> Answer:
    def best(budget: Budget) -> Answer:
        operator = task.operator
        return (
            optimum(operator.rows, budget, task.values)
            if operator.rows
            else constant_gain.optimum(operator, budget, task.values)
        )

    if not task.options.has_bias:
        answer = constant_gain.gain_alone(task.operator, task.budget, task.values)
        if task.budget.accepts(answer):
            return answer
    if backups := method.backups["average"]:
        reference = best(reference_budget(task.budget))
        return task.budget.follow(graded(backups(task), reference, task.budget))
    answer = best(task.budget)
    task.show(answer.values, answer.choice, bias=answer.bias)
    return answer


def optimum(dynamics: Dynamics, budget: Budget, guess: Floats | None = None) -> Answer:
    """`guess` is at the bias."""
    found = unichain.optimum(dynamics, budget, guess) if unichain.is_promising(dynamics) else None
    if found and (not found.unverified or budget.exhausted()):
        return found
    graph, everything = TransitionGraph(dynamics), np.ones(len(dynamics.row), bool)
    if found and budget.accepts(found):  # where all states have one gain, the whole model serves as a component
        whole = Components(np.zeros(dynamics.n_states, np.int64), everything, 1)
        return _by_components(graph, whole, budget, found.bias)
    return _by_components(graph, end_components(graph, everything, budget.interrupted), budget, None)


def _by_components(graph: TransitionGraph, components: Components, budget: Budget, guess: Floats | None) -> Answer:
    dynamics = graph.dynamics
    for gains in ComponentGains(graph, dynamics.reward, components, budget).bounds(budget.tolerance, guess):
        budget.count(gains.width / 2)
        if budget.exhausted():
            break
    own_gain, doubt = _merged(gains)
    best = _destination(graph, components, own_gain, greedy(graph, gains), budget)
    gain, size = best.gain, float(abs(best.gain).max())
    excess = certificate.excess(dynamics, gain, components.of_state, best.enclosure.upper, gains.potential.upper)

    def certified(choice: Integers, bias: Floats, long_run: LongRun, verified: bool) -> Answer:
        followed = dynamics.following(choice)
        deficit = certificate.deficit(followed, gain, long_run.recurrent, best.enclosure.lower, gains.potential.lower)
        if choice is not best.choice and deficit > budget.tolerance(size):
            # The lower side was found for other pairs, so this policy needs one of its own.
            chain = TransitionGraph(followed)
            classes = end_components(chain, np.ones(len(followed.row), bool), budget.interrupted)
            attained = np.zeros(classes.number)
            attained[classes.of_state[classes.members]] = gain[classes.members]
            lower = _destination(chain, classes, attained, followed.first_choice, budget).enclosure.lower
            deficit = certificate.deficit(followed, gain, long_run.recurrent, lower, gains.potential.lower)
        return Answer(gain, choice, max(excess, deficit), excess + deficit, size, bias, bias, unverified=not verified)

    def accuracy(bias: Floats) -> float:
        return max(budget.tolerance(size), ACCURACY * float(abs(bias).max()))

    change, window = gain_changes(dynamics, gain, doubt + min(best.error, budget.tolerance(size)))
    conserving, unverified = change + window >= 0, None
    if len(gains.potential.lower) == 1 and not budget.interrupted():
        tie = certificate.tie_window(gains.width, budget.tolerance(size))
        loops = best_loops(graph, gains, tie, budget.interrupted)
        loops = loops.only(
            graph, loops.members & (np.append(own_gain, 0)[components.of_state] >= gain - 2 * best.error)
        )
        # With one loop that every state can reach, h is already the bias but for a constant.
        one_loop = loops.number == 1 and components.number == 1 and components.members.all()
        allowed = gains.shortfall <= tie if one_loop else conserving | components.inside
        bias, choice, offsets = _best_bias(graph, allowed, loops, gain, gains.potential.lower[0], budget)
        if is_policy(dynamics, choice):
            long_run = LongRun(followed := dynamics.following(choice), budget)
            error = long_run.bias_error(long_run.reward, gain, bias)
            error += certificate.largest_mean(followed, long_run.recurrent, bias, offsets.lower)
            better, tied = certificate.bias_improvement(
                dynamics, conserving, gain, bias, tie / 4, loops.of_state, offsets.upper
            )
            if rare_improvements(dynamics, tied & ~dynamics.mask_of(choice), gain, bias).any():
                better = inf
            if budget.accepts(answer := certified(choice, bias, long_run, True)):
                if error <= accuracy(bias) >= better:
                    return answer
                unverified = answer._replace(unverified=True)

    # Exact policy iteration takes over, from a policy that has the best gain.
    if not is_policy(dynamics, choice := unverified.choice if unverified else best.choice):
        raise Unresolved
    for number, found in enumerate(evaluations(dynamics, choice, budget)):
        if not number:
            bias = found.bias
        if found.is_stable and found.bias_error <= accuracy(found.bias):
            answer = certified(choice, found.bias, LongRun(dynamics.following(choice), budget), True)
            if budget.accepts(answer):
                return answer
        if budget.exhausted():
            break
        choice = found.improved
        budget.count(gains.width / 2)
    return unverified or certified(best.choice, bias, LongRun(dynamics.following(best.choice), budget), False)


def _merged(gains: Gains) -> tuple[Floats, float]:
    """Each component's gain, and the most that any is off. Those that cannot be told apart, or from 0, are equal."""
    low, high = np.append(gains.low, 0), np.append(gains.high, 0)
    order = low.argsort()
    low, high = low[order], np.maximum.accumulate(high[order])
    apart = np.append(True, low[1:] > high[:-1])
    low, high = low[apart], high[np.roll(apart, -1)]
    middle, gain = np.where((low <= 0) & (high >= 0), 0, (low + high) / 2), np.empty(len(order))
    gain[order] = middle[apart.cumsum() - 1]
    return gain[:-1], float((np.maximum(high - middle, middle - low) + EPSILON * abs(high)).max())


def _destination(
    graph: TransitionGraph, components: Components, gain: Floats, staying: Integers, budget: Budget
) -> Destination:
    """A total-reward problem, in which to stop in a component pays its gain. `staying` is how to earn that."""
    dynamics, everything = graph.dynamics, np.ones(len(graph.state), bool)
    gains = np.append(gain, 0) if dynamics.terminal.any() else gain
    if not np.ptp(gains):
        values, ends = np.full(dynamics.n_states, gains[0]), components.members | dynamics.terminal
        choice = np.where(ends, staying, graph.attract(ends, everything)[1])
        return Destination(values, 0.0, Enclosure([values], [values]), choice)
    quotient = Quotient(graph, everything, components, gain, dynamics.unrewarded)
    quotient.dynamics = jumps(quotient.dynamics)
    reduced, found = TransitionGraph(quotient.dynamics), list[tuple[Answer, Proposal]]()

    def certify(proposal: Proposal) -> Answer:
        values, choice, enclosure = proposal.values, reduced.first_of(proposal.good), proposal.enclosure
        if not np.isfinite(values).all():
            raise Unresolved
        bounds = total.certify(reduced.dynamics, values, choice, enclosure) if enclosure else (inf, inf)
        found.append((Answer(values, choice, *bounds, float(abs(values).max()), values), proposal))
        return found[-1][0]

    # Ties in gain are to be settled by the bias, so they must be known to the last digits.
    aside = budget.aside(lambda size: min(budget.tolerance(size) / 4, 1e-9 * float(abs(gains).max())))
    best = ShortestPath(quotient, may_loop=False).solve(certify, aside)
    values, good, enclosure = next(proposal for answer, proposal in found if answer is best)
    enclosure = (enclosure or Enclosure([values], [values])).at(quotient.node)
    return Destination(values[quotient.node], best.error_bound, enclosure, quotient.policy(good, staying))


def _best_bias(
    graph: TransitionGraph, allowed: Flags, loops: Components, gain: Floats, potential: Floats, budget: Budget
) -> tuple[Floats, Integers, Enclosure]:
    """The most that can be earned above the gain in all, by allowed pairs that lead to one of the loops.

    In a loop the bias is h less its long-run mean, so the best way round is the one on which −h gains most
    (Veinott, 1966). With h as a potential, moving round is free and the rest is a stopping problem. Also returns the
    policy, and the potential that shows the mean.
    """
    dynamics = graph.dynamics
    exact = TransitionGraph(dynamics._replace(slack=0.0))
    tightening = ComponentGains(exact, -potential[graph.state], loops, budget).bounds(lambda _: inf)
    for offsets in tightening:  # noqa: B007
        if budget.interrupted():
            break
    least, most = advantages(dynamics, 1.0, potential)
    excess = dynamics._replace(reward=(least + most) / 2 - gain.take(graph.state))
    quotient = Quotient(graph, allowed, loops, (offsets.low + offsets.high) / 2, excess)
    best = ShortestPath(quotient, may_loop=True).best_found(budget)
    policy = quotient.policy(best.good, staying=greedy(graph, offsets))
    return potential + best.values[quotient.node], policy, offsets.potential


CRITERION = Criterion("average", lambda options: options.average, solve)
