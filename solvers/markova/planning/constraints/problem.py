"""A constrained problem as arrays: the most reward for which each limit's usage is at most its `most`."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np

from markova.errors import Fault, Faults, InvalidInput, quote, quote_some
from markova.model import Model
from markova.planning.constraint_options import Constraint
from markova.planning.constraints.kernels import add_totals, combine, weak_components
from markova.planning.measures import start_of
from markova.planning.measures.averaged import Averaging, periods
from markova.planning.operators.dynamics import NONE, Dynamics, compact_dynamics_of
from markova.planning.options import PlanOptions, SolveOptions
from markova.types import EPSILON, Floats, Indices, Integers

# Blocks are merged so that there are at most this many, times the limits or the stages.
BLOCK_NUMBERS = 100_000
MOST_BLOCKS = 4000
PAIRS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StagedModel(Model):
    """A model that changes over a horizon. It has the pairs of every stage, and each is available in its own alone."""

    stage: Indices  # for each pair


class Limits(NamedTuple):
    """One for each constraint, or for each of its stages."""

    constraint: Integers
    amount: Integers  # its row in `Problem.amounts`
    stage: Integers  # NONE for the sum over all
    factor: Floats  # Usage is the amount times this: negative for `at_least`, and less than 1 for a mean.
    most: Floats

    def signed(self, usage: Floats) -> Floats:
        """As the caller's measures."""
        return 0.0 + np.sign(self.factor) * usage


class Problem(NamedTuple):
    model: Model
    options: PlanOptions  # the criterion alone
    constraints: list[Constraint]
    limits: Limits
    dynamics: Dynamics
    amounts: Floats  # [reward, then each limited measure][pair]
    slack: Floats  # for each amount
    start: Floats
    final: Floats  # the values after a horizon
    block: Integers  # for each state. No move leads from one block to another, as between the assets of a fleet.

    @classmethod
    def of(cls, model: Model, options: SolveOptions, final: Floats) -> "Problem":
        constraints = options.constraints or []
        check_names(model.measures, constraints)
        names = list(dict.fromkeys(each.measure for each in constraints))
        limits = _limits(model, options, names)
        dynamics = model.derived(compact_dynamics_of)
        most_blocks = np.clip(BLOCK_NUMBERS // max(len(limits.most), options.horizon or 0), 1, MOST_BLOCKS)
        return cls(
            model,
            PlanOptions(discount=options.discount, horizon=options.horizon, average=options.average),
            constraints,
            limits,
            dynamics,
            *_amounts(model, names),
            dynamics.padded(start_of(model)),
            final,
            weak_components(dynamics) % most_blocks,
        )

    def weights(self, weight: float, prices: Floats) -> Floats:
        """Of each amount in the Lagrangian, which is `weight` times the reward less the price of the usage."""
        limits = self.limits
        weights = np.bincount(limits.amount, -limits.factor * prices * (limits.stage == NONE), len(self.amounts))
        return np.append(weight, weights[1:])

    def lagrangian(self, weights: Floats, dynamics: Dynamics, pairs: Indices) -> Dynamics:
        """These dynamics with the weighted amounts as rewards. `pairs` gives theirs among the model's, stage by stage
        if the weights are [stage][amount], or is empty if each stage has them all."""
        reward, cancelled = combine(self.amounts, np.atleast_2d(weights), pairs, len(dynamics.row))
        rounding = (len(self.amounts) + 8) * EPSILON
        slack = float((abs(weights) @ self.slack).max()) + 3 * rounding * cancelled
        return dynamics._replace(reward=reward, rounding=dynamics.rounding + rounding, slack=slack)

    def totals(self, choice: Integers, visits: Floats, group: Integers) -> Floats:
        """[group of states][reward, then each limit's usage], from a policy and its visits as [stage][state]."""
        by_stage = np.zeros((len(visits), group.max() + 1, len(self.amounts)))
        add_totals(self.amounts, choice, visits, group, by_stage)
        overall = np.einsum("t,tga->ga", self.options.discount_factor ** np.arange(len(visits)), by_stage)
        _, amount, stage, factor, _ = self.limits
        usage = np.where(stage == NONE, overall[:, amount], by_stage[stage, :, amount].T)
        return np.column_stack([overall[:, 0], factor * usage])


def check_names(measures: Collection[str], constraints: list[Constraint]) -> None:
    faults, known = Faults(), f"Its measures are {quote_some(measures)}."
    for at, each in enumerate(constraints):
        if each.measure not in measures:
            advice = known if measures else "Name the amounts to limit in its measures."
            faults.add(("constraints", at, "measure"), f"The model has no measure {quote(each.measure)}. {advice}")
    faults.raise_any()


def _limits(model: Model, options: SolveOptions, names: list[str]) -> Limits:
    count = 1.0 if options.average else periods(options.discount_factor, options.horizon)

    def of(at: int, constraint: Constraint) -> list[Any]:
        is_mean = isinstance(model, Averaging) and constraint.measure in model.averaged and not constraint.each_stage
        if is_mean and count == inf:
            detail = f"{constraint.measure} is a mean over the periods, of which a total has no end. Use average: true."
            raise InvalidInput(Fault(("constraints", at, "measure"), detail))
        stage = np.arange(options.horizon or 0) if constraint.each_stage else np.array([NONE])
        amount, sign = 1 + names.index(constraint.measure), 1.0 if constraint.side == "at_most" else -1.0
        factor = sign / count if is_mean else sign
        return list(np.broadcast_arrays(at, amount, stage, factor, sign * np.array(constraint.limit)))

    each = (of(at, constraint) for at, constraint in enumerate(options.constraints or ()))
    return Limits(*map(np.concatenate, zip(*each, strict=True)))


def _amounts(model: Model, names: list[str]) -> tuple[Floats, Floats]:
    """With each one's slack. A model may work its measures out when asked, so it is asked for some pairs at a time."""
    amounts, rows = np.empty((1 + len(names), model.n_pairs)), [list(model.measures).index(name) for name in names]
    amounts[0] = model.mean_reward
    for first in range(0, model.n_pairs, PAIRS_AT_ONCE):
        means, slack = model.measures_at(np.arange(first, min(first + PAIRS_AT_ONCE, model.n_pairs)))
        amounts[1:, first : first + PAIRS_AT_ONCE] = means[rows]
    return amounts, np.append(model.reward_slack, slack[rows])
