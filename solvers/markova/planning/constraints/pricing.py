"""The subproblem under each criterion: the best policy at given prices, and what it earns and uses."""

from abc import ABC, abstractmethod
from math import inf
from typing import NamedTuple

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model.groups import offsets, sort_by
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.certificates.average import certify_constant
from markova.planning.certificates.graph import recurrent_classes
from markova.planning.chains.long_run import LongRun
from markova.planning.constraints.kernels import chances_by_stage
from markova.planning.constraints.master import Policy
from markova.planning.constraints.problem import Problem, StagedModel
from markova.planning.constraints.visits import Visits
from markova.planning.criteria import CRITERIA
from markova.planning.criteria.total import NEGLIGIBLE
from markova.planning.measures.stationary import from_start, reachable
from markova.planning.methods import AUTO
from markova.planning.methods.method import Task
from markova.planning.operators.chain import chain_of
from markova.planning.operators.dynamics import NONE, Dynamics
from markova.planning.operators.interface import Backup
from markova.planning.operators.rows import pair_expectations
from markova.planning.operators.sparse import SparseOperator
from markova.planning.reductions.components import end_components
from markova.planning.reductions.reachability import TransitionGraph, Unresolved
from markova.planning.solvers import backward_induction
from markova.planning.solvers.relative import relative_backups
from markova.planning.tuning import TUNING
from markova.types import Floats, Integers

# Visits that count only in a state that has no larger ones
FAINT = 1e-100
_ALL_PAIRS = np.empty(0, np.uint32)
_NO_TOTAL = "Use a discount below 1, a horizon, or average: true."

Column = tuple[Policy, Floats]  # with its totals


class Priced(NamedTuple):
    most: float  # that the Lagrangian is worth to any policy from the start
    choice: Integers  # [stage][state]


def optimum(problem: Problem, dynamics: Dynamics, values: Floats, budget: Budget) -> Answer:
    """The planner's answer for other dynamics, from these values, which are final ones with a horizon."""
    options = problem.options
    task = Task(SparseOperator(dynamics, options.discount_factor), values, options, budget, problem.model)
    try:
        with np.errstate(over="ignore"):
            return CRITERIA[options.criterion].solve(task, AUTO)
    except Unresolved:
        return Answer(values, dynamics.first_choice, inf, inf, 0.0, values, values if options.average else None)


class Pricer(ABC):
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self._problem, self._budget = problem, budget
        self._values, self._guess = np.zeros(len(problem.start)), problem.start
        self._visits = Visits(problem.options.discount_factor, budget.interrupted)

    def price(self, weight: float, prices: Floats, budget: Budget) -> Priced:
        problem = self._problem
        lagrangian = problem.lagrangian(problem.weights(weight, prices), problem.dynamics, _ALL_PAIRS)
        answer = self._optimum(lagrangian, weight, budget)
        if answer.error_bound < inf:
            self._values = answer.checkpoint
        return self._priced(answer, answer.choice[None] if answer.choice_by_stage is None else answer.choice_by_stage)

    def first_column(self, priced: Priced) -> Column:
        return self.columns(priced.choice)[0]

    @abstractmethod
    def columns(self, choice: Integers) -> list[Column]: ...

    def visits(self, policy: Policy) -> Floats:
        """[stage][state], by which policies are mixed into one."""
        assert policy.visits is not None
        return policy.visits

    def obstacle(self, followed: Dynamics) -> Fault | None:
        """Why the stationary policy with this chain may not do what the mixture that it was made from does."""
        return None

    def _optimum(self, lagrangian: Dynamics, weight: float, budget: Budget) -> Answer:
        return optimum(self._problem, lagrangian, self._values, budget)

    def _priced(self, answer: Answer, choice: Integers) -> Priced:
        found = from_start(answer, self._problem.start)
        most = found.value + found.error_bound
        return Priced(most if most < inf else inf, choice)

    def _column(self, choice: Integers, visits: Floats) -> Column:
        block = self._problem.block
        return Policy(choice, visits[None], block), self._problem.totals(choice, visits[None], block)

    def _visits_until(self, choice: Integers) -> Floats:
        """The visits from the start, until a state is reached that has no choice."""
        dynamics, start = self._problem.dynamics, self._problem.start
        guess = self._guess * reachable(dynamics.following(choice), start)
        self._guess = self._visits(chain_of(dynamics, choice), start, guess)
        return self._guess

    def _classes(self, choice: Integers) -> Integers:
        """The recurrent class of each state that the start can reach and that is not terminal, else NONE."""
        dynamics = self._problem.dynamics
        counts = reachable(dynamics.following(choice), self._problem.start) & (choice != NONE)
        label = np.where(counts, recurrent_classes(chain_of(dynamics, choice).matrix()), NONE)
        return np.unique(np.append(label, NONE), return_inverse=True)[1][:-1] + NONE

    def _long_run(self, choice: Integers) -> Floats:
        return LongRun(self._problem.dynamics.following(choice), self._budget).distribution(self._problem.start)[0]


class Discounted(Pricer):
    def __init__(self, problem: Problem, budget: Budget) -> None:
        super().__init__(problem, budget)
        discount, terminal = problem.options.discount_factor, problem.dynamics.terminal
        ends = pair_expectations(problem.dynamics, terminal.astype(float)) if terminal.any() else np.zeros(1)
        self._leak = np.broadcast_to(1 - discount + discount * ends, len(problem.dynamics.row))

    def columns(self, choice: Integers) -> list[Column]:
        problem, visits = self._problem, self._visits_until(choice[0])
        # Near a discount of 1, most of the error is a common factor. All that starts must end, which gives that.
        flows, acts = (problem.start, self._leak.take(choice[0]) * visits), choice[0] != NONE
        started, ended = (np.bincount(problem.block, acts * each) for each in flows)
        return [self._column(choice, visits * (started / np.where(ended > 0, ended, 1))[problem.block])]


class Average(Pricer):
    def __init__(self, problem: Problem, budget: Budget) -> None:
        super().__init__(problem, budget)
        self._has_one_gain = not (problem.block.any() or problem.dynamics.terminal.any())  # until shown otherwise
        self._shares = np.zeros(len(problem.start))  # of the last policy

    def columns(self, choice: Integers) -> list[Column]:
        shares = self._between_returns(choice[0])
        self._shares = self._long_run(choice[0]) if shares is None else shares
        return [self._column(choice, self._shares)]

    def visits(self, policy: Policy) -> Floats:
        """The long-run shares, and far below those, the visits on the way to the recurrent classes."""
        recurs = self._classes(choice := policy.choice[0]) != NONE
        on_the_way = self._visits_until(np.where(recurs, NONE, choice)).clip(max=1 / np.sqrt(FAINT))
        return np.where(recurs, super().visits(policy).clip(FAINT), FAINT**2 * on_the_way)

    def obstacle(self, followed: Dynamics) -> Fault | None:
        if not recurrent_classes(chain_of(followed, followed.first_choice).matrix()).max():
            return None
        detail = (
            "No stationary policy was found that attains the optimum. The best within these limits ends up in one of "
            "several recurrent classes, by a choice that is drawn once and not at every visit. Use a discount or a "
            "horizon."
        )
        return Fault(("average",), detail)

    def _between_returns(self, choice: Integers) -> Floats | None:
        """The shares of a large chain that has one recurrent class, if it often returns to the last one's mode."""
        dynamics, reference = self._problem.dynamics, int(self._shares.argmax())
        if len(choice) <= TUNING.dense_states or not (self._has_one_gain and self._shares.any()):
            return None
        label = self._classes(choice)
        if label.max() or label[reference]:
            return None
        departures = chain_of(dynamics, choice).matrix()[[reference]].toarray()[0]
        cut = chain_of(dynamics, np.where(np.arange(len(choice)) == reference, NONE, choice))
        visits = self._visits(cut, departures, (label == 0) * self._shares / self._shares[reference])
        # It returns once, and a reference that is seldom visited costs digits.
        return visits / visits.sum() if abs(visits[reference] - 1) < 1e-9 and visits.max() < 1e3 else None

    def _optimum(self, lagrangian: Dynamics, weight: float, budget: Budget) -> Answer:
        """Prices need no bias, and where all states have one gain, no graph either."""

        def enough(backup: Backup) -> float:
            return budget.tolerance(max(backup.lowest_change, -backup.highest_change, 0))

        if self._has_one_gain:
            with np.errstate(over="ignore"):
                for backup in relative_backups(SparseOperator(lagrangian, 1.0), budget, self._values, enough):
                    if budget.accepts(answer := certify_constant(backup, ends=False)) or budget.interrupted():
                        return answer
        self._has_one_gain = False
        return super()._optimum(lagrangian, weight, budget)


class Total(Pricer):
    """A column is a policy that ends, or stays in a loop that costs nothing and uses up no limit. A ray is a loop."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        super().__init__(problem, budget)
        usage = problem.limits.factor[:, None] * problem.amounts[problem.limits.amount]
        self._harm = np.vstack([-problem.amounts[0], usage])  # [cost, then each limit's usage][pair]

    def price(self, weight: float, prices: Floats, budget: Budget) -> Priced:
        try:
            return super().price(weight, prices, budget)
        except InvalidInput:
            detail = "This model has loops whose gains and losses, with the limits priced in, add up to no total."
            raise InvalidInput(Fault(("discount",), f"{detail} {_NO_TOTAL}")) from None

    def first_column(self, priced: Priced) -> Column:
        policy, totals = self.columns(priced.choice)[0]
        return self.columns(self._ending()[None])[0] if policy.is_ray else (policy, totals)

    def columns(self, choice: Integers) -> list[Column]:
        problem, rays, ends = self._problem, list[Column](), True
        recurs = (label := self._classes(pairs := choice[0])) != NONE
        if problem.amounts[:, pairs[recurs]].any():
            shares, group = np.where(recurs, self._long_run(pairs).clip(FAINT), 0), label.clip(0)
            visits = (shares / np.bincount(group, shares)[group])[None]
            rays = [(Policy(choice, visits, group, is_ray=True), means := problem.totals(choice, visits, group))]
            means = np.column_stack([-means[:, 0], means[:, 1:]])[label[recurs]].T
            harm = self._harm[:, pairs[recurs]]
            ends = bool(((harm <= 0) | (means < -NEGLIGIBLE * abs(harm).max(1, keepdims=True))).all())
        if not ends:
            return rays
        policy, totals = self._column(choice, self._visits_until(np.where(recurs, NONE, pairs)) * ~recurs)
        return [(policy._replace(visits=self.visits(policy) + FAINT**2 * recurs), totals), *rays]

    def obstacle(self, followed: Dynamics) -> Fault | None:
        dynamics = self._problem.dynamics
        if not end_components(TransitionGraph(dynamics), np.ones(len(dynamics.row), bool), lambda: False).number:
            return None
        detail = (
            "No stationary policy was found that attains the optimum. The best within these limits decides once, and "
            "not at every visit, whether to enter a loop or to stay in it."
        )
        return Fault(("discount",), f"{detail} {_NO_TOTAL}")

    def _ending(self) -> Integers:
        """A policy that makes a column."""
        graph, problem = TransitionGraph(self._problem.dynamics), self._problem
        loops = end_components(graph, self._harm.max(0) <= 0, lambda: False)
        safe, allowed = graph.attract_surely(ends := problem.dynamics.terminal | loops.members, lambda: False)
        if problem.start[~safe].any():
            detail = (
                "Every policy has a chance to go on for ever, and its total or a limited measure's is then infinite."
            )
            raise InvalidInput(Fault(("discount",), f"{detail} {_NO_TOTAL}"))
        choice = np.where(loops.members, graph.first_of(loops.inside), graph.attract(ends, allowed)[1])
        return np.where(safe, choice, problem.dynamics.first_choice)


class Horizon(Pricer):
    def __init__(self, problem: Problem, budget: Budget) -> None:
        super().__init__(problem, budget)
        self._horizon, model = problem.options.horizon or 0, problem.model
        self._by_stage = sort_by(model.stage, self._horizon) if isinstance(model, StagedModel) else None

    def price(self, weight: float, prices: Floats, budget: Budget) -> Priced:
        problem, dynamics = self._problem, self._problem.dynamics
        if self._by_stage is None and (problem.limits.stage == NONE).all():
            return super().price(weight, prices, budget)
        # A stage's own limit is not discounted, so the discount goes into the weights.
        discounts = (problem.options.discount_factor ** np.arange(self._horizon + 1)).clip(FAINT**2)
        weights, (_, amount, stage, factor, _) = (
            np.outer(discounts[:-1], problem.weights(weight, prices)),
            problem.limits,
        )
        np.subtract.at(weights, (stage, amount), factor * prices * (stage != NONE))

        def lagrangians(stages: range) -> Dynamics:
            if self._by_stage is None:
                pairs, own = _ALL_PAIRS, self._repeated(len(stages))
            else:
                pairs = self._by_stage[0][slice(*self._by_stage[1][stages.start : stages.stop + 1])]
                counts = np.bincount(problem.model.state[pairs], minlength=dynamics.n_states)
                own = dynamics._replace(first_pair=offsets(counts), row=dynamics.row[pairs], shared=False)
            return problem.lagrangian(weights[stages.start : stages.stop], own, pairs)

        size = dynamics.size + dynamics.n_states if self._by_stage is None else TUNING.stage_batch + 1
        final = weight * discounts[-1] * problem.final
        answer = backward_induction.follow(lagrangians, size, inf, 1.0, self._horizon, final, budget)
        assert answer.choice_by_stage is not None
        return self._priced(answer, self._among_all(answer.choice_by_stage))

    def columns(self, choice: Integers) -> list[Column]:
        problem = self._problem
        chances = chances_by_stage(problem.dynamics, choice, problem.start)
        totals = problem.totals(choice, chances[:-1], problem.block)
        totals[:, 0] += problem.options.discount_factor**self._horizon * np.bincount(
            problem.block, chances[-1] * problem.final
        )
        return [(Policy(choice, None, problem.block), totals)]

    def visits(self, policy: Policy) -> Floats:
        return chances_by_stage(self._problem.dynamics, policy.choice, self._problem.start)[:-1]

    def _optimum(self, lagrangian: Dynamics, weight: float, budget: Budget) -> Answer:
        return optimum(self._problem, lagrangian, weight * self._problem.final, budget)

    def _repeated(self, times: int) -> Dynamics:
        """The dynamics of several stages, end to end."""
        dynamics = self._problem.dynamics
        if times == 1:
            return dynamics
        first_pair = offsets(np.tile(np.diff(dynamics.first_pair), times))
        return dynamics._replace(first_pair=first_pair, row=np.tile(dynamics.row, times))

    def _among_all(self, choice: Integers) -> Integers:
        """The model's own pairs, from those of the stages' dynamics."""
        model, terminal = self._problem.model, self._problem.dynamics.terminal
        if self._by_stage is None:
            return np.where(terminal, NONE, choice % model.n_pairs)
        pairs, first = self._by_stage
        chosen = pairs.take(first[:-1, None] + choice, mode="clip").astype(np.int64)
        for stage in (model.state[chosen] != np.arange(len(terminal)))[:, ~terminal].any(1).nonzero()[0]:
            own = pairs[first[stage] : first[stage + 1]]  # a stage that time did not reach takes any of its own
            chosen[stage, model.state[own]] = own
        return np.where(terminal, NONE, chosen)


PRICERS: dict[str, type[Pricer]] = {
    "discounted": Discounted,
    "average": Average,
    "total": Total,
    "finite_horizon": Horizon,
}
