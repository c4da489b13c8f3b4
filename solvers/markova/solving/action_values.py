"""What each action is worth in the states of a solved or learned policy: a table, or the means to look a step ahead."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from markova.declared import Declared, TooLarge
from markova.declared.staging import prefers_listing, staged
from markova.errors import Fault, InvalidInput
from markova.limits import LIMITS
from markova.model import Model, Records, state_values
from markova.model.groups import offsets
from markova.planning import Solution, SolveOptions
from markova.planning.answer import Answer
from markova.planning.operators.dynamics import dynamics_of
from markova.planning.planner import plan_within
from markova.planning.presentation import q_values
from markova.planning.rules import Describable
from markova.planning.widening import as_solved
from markova.policies.listed import count_of, ranges
from markova.policies.results import actions_of, distinct, positions_in
from markova.solving.declared import plan_declared
from markova.solving.formulas import for_declared, for_table
from markova.types import Floats, Indices, Integers, Labels


class Valued(NamedTuple):
    """A row for each available action of some states in turn."""

    counts: Integers  # of each state's rows
    action: Any  # labels or records
    value: Floats  # as a reward, and NaN where it is not known


@dataclass(frozen=True)
class QTable:
    first_pair: Indices  # for each state
    action: NDArray[Any]  # for each pair, among `actions`
    actions: Labels | Records
    values: Floats  # [stage][pair], as rewards
    minimise: bool

    @classmethod
    def of(cls, result: Any, minimise: bool) -> Self:
        """From a result's `q_values`."""
        q = result.q_values
        order = (state := positions_in(result.states, q.state)).argsort(kind="stable")
        actions, codes = distinct(q.action.take(order))
        first_pair = offsets(np.bincount(state, minlength=count_of(result.states)))
        return cls(first_pair, codes, actions, q.value[None, order] * (-1 if minimise else 1), minimise)

    @classmethod
    def over(cls, model: Model, values: Floats) -> Self:
        return cls(model.first_pair, model.action, actions_of(model), values, model.minimise)

    def compact(self) -> "QTable":
        return self

    def at(self, states: Integers, stage: int) -> Valued:
        first = self.first_pair[states].astype(np.int64)
        counts = self.first_pair[states + 1] - first
        require_few(int(counts.sum()))
        pairs = ranges(first, counts)
        return Valued(counts, self.actions.take(self.action[pairs]), self.values[stage, pairs])


@dataclass(frozen=True)
class Lookahead:
    """Gives Q = r + γPv when asked, which takes one backup. It keeps a number for each state, and not for each pair."""

    model: Model | Declared
    options: SolveOptions  # those that say what a value is
    next_values: Floats  # [stage][state]: what follows each stage, as rewards. Under the average criterion, the bias.
    gains: Floats | None  # under the average criterion: for each state, or one for them all
    error_bound: float

    @classmethod
    def of(cls, model: Model | Declared, options: SolveOptions, solution: Solution) -> Self:
        sign, gains = -1 if model.minimise else 1, None
        values = sign * (solution.values if solution.bias is None else solution.bias)[None]
        if options.average:
            gains = sign * solution.values
            gains = gains if np.ptp(gains) else gains[:1]
        if solution.values_by_stage is not None:
            final = _final_values(as_solved(model, values.shape[1]), options)
            values = np.append(sign * solution.values_by_stage[1:], final[None], 0)
        criterion = options.model_dump(include={"discount", "horizon", "average", "uncertainty"}, exclude_defaults=True)
        return cls(model, SolveOptions.model_validate(criterion), values, gains, solution.error_bound)

    @property
    def minimise(self) -> bool:
        return self.model.minimise

    def at(self, states: Integers, stage: int) -> Valued:
        model = self._solved
        if not _is_plain(model, self.options):
            return self._by_planning(states, stage)
        if isinstance(model, Declared):
            # An operator that lists no rows knows of neither infinite totals nor gains that differ.
            can_stage = np.isfinite(self.next_values[stage]).all() and (
                self.gains is None or np.ptp(self.gains) <= 2 * self.error_bound
            )
            try:
                if can_stage and not prefers_listing(model):
                    return self._by_staging(model, states, stage)
            except TooLarge:
                if not model.size.can_be_listed:
                    raise
            model = model.listed(stage)
        return QTable.over(model, self.of_pairs(model, stage)[None]).at(states, 0)

    def compact(self) -> "Lookahead | QTable":
        """Whichever form is smaller. A declaration or a template takes next to no room, and a table may take much."""
        model, stages = self.model, len(self.next_values)
        if isinstance(model, Declared | Describable) or not _is_plain(model, self.options):
            return self
        if stages * (model.n_pairs - model.n_states) > 2 * (model.n_outcomes + model.n_pairs):
            return self
        return QTable.over(model, np.array([self.of_pairs(model, stage) for stage in range(stages)]))

    @cached_property
    def _solved(self) -> Model | Declared:
        return as_solved(self.model, self.next_values.shape[1])

    def of_pairs(self, model: Model, stage: int) -> Floats:
        """The Q-value of each of a plain model's pairs."""
        model = model.for_discount(self.options.discount_factor)
        padded = model.derived(dynamics_of).padded
        following = padded(np.where(model.terminal, 0.0, self.next_values[stage]))
        gains = following if self.gains is None else padded(np.broadcast_to(self.gains, model.n_states))
        answer = Answer(gains, np.zeros(0, np.int64), self.error_bound, 0, 0, following)
        return q_values(model, self.options, answer)

    def _by_planning(self, states: Integers, stage: int) -> Valued:
        """Leaves time and uncertainty to the planner, which from the answer itself has little left to do."""
        model, values = self._solved, self.next_values[stage] * (-1 if self.minimise else 1)
        start = {"initial_values": values if np.isfinite(values).all() else None}
        start = {"horizon": 1, "final_values": values} if self.options.horizon else start
        at = Records(model.states, states).objects() if isinstance(model, Declared) else None
        options = self.options.model_copy(update=start | {"include": ["q_values"], "at": at})
        if isinstance(model, Declared):
            return QTable.of(plan_declared(model, options, options.budget()), self.minimise).at(states, 0)
        return QTable.of(plan_within(model, options, options.budget()), self.minimise).at(states, 0)

    def _by_staging(self, model: Declared, states: Integers, stage: int) -> Valued:
        require_few(len(states) * model.actions.count)
        staging, values = staged(model, stage), self.next_values[stage]
        q = staging.q_values(self.options.discount_factor, np.pad(values, (0, staging.n_states - len(values))), states)
        if self.gains is not None:
            q -= np.broadcast_to(self.gains, len(values))[states, None]
        is_available = ~np.isnan(q)
        return Valued(is_available.sum(1), Records(model.actions, is_available.nonzero()[1]), q[is_available])


ActionValues = QTable | Lookahead


def action_values_of(model: Model | Declared, options: SolveOptions, solution: Solution) -> ActionValues | None:
    """None under constraints, where an action's worth depends on what it leaves of the limits for other states."""
    if solution.policy_probabilities:
        return None
    if solution.q_values and needs_q_values(model, options):
        return QTable.of(solution, model.minimise)
    return Lookahead.of(model, options, solution)


def needs_q_values(model: Model | Declared, options: SolveOptions) -> bool:
    """Whether a solve should list its Q-values, since all that could be kept in their place is a whole table."""
    is_table = not isinstance(model, Declared | Describable)
    return is_table and not (_is_plain(model, options) or options.horizon or vars(options).get("constraints"))


def _is_plain(model: Model | Declared, options: SolveOptions) -> bool:
    return not (model.is_timed or options.uncertainty)


def require_few(count: int) -> None:
    if count > LIMITS.listed_q_values:
        detail = f"These states have {count:,} Q-values, and up to {LIMITS.listed_q_values:,} can be listed."
        raise InvalidInput(Fault(("states",), f"{detail} Ask about fewer."))


def _final_values(model: Model | Declared, options: SolveOptions) -> Floats:
    given: Any = (
        for_declared(model, options) if isinstance(model, Declared) else for_table(model, options)
    ).final_values
    given = 0.0 if given is None else given
    if isinstance(model, Model):
        return state_values(model, given)
    return np.where(model.terminal, 0.0, given) * (-1 if model.minimise else 1)
