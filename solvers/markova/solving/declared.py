"""Plans a declared model: as a table where it can be one, and else through its operators."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from markova.declared import Declared, TooLarge
from markova.declared.staging import prefers_listing
from markova.errors import Fault, InvalidInput, Path
from markova.limits import LIMITS
from markova.model import Records, Spaces
from markova.planning import EvaluateOptions, PlanOptions, Solution, SolveOptions
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.listings import in_columns, rows_at
from markova.planning.measures import attach
from markova.planning.measures.horizon import Sums
from markova.planning.methods.method import Task
from markova.planning.operators.interface import Backup, NotListed, Operator
from markova.planning.options import NEEDS_A_POLICY
from markova.planning.planner import answer_to, plan_within, refuse_overflow
from markova.planning.presentation import labelled
from markova.planning.reductions.reachability import Unresolved
from markova.planning.solution import MeasureValue, QValues
from markova.planning.solvers.backward_induction import solve_by_stage
from markova.planning.timed import refuse_horizon
from markova.policies import AnyPolicy
from markova.solving.constrained import listed_for
from markova.solving.stages import Following, ListedStage, Stage, UnlistedStage, at_stage, not_listed
from markova.types import Floats, Integers, Labels

KEPT_NUMBERS = 30_000_000


def plan_declared(declared: Declared, options: SolveOptions | EvaluateOptions, budget: Budget) -> Solution:
    if declared.is_timed:
        refuse_horizon(options)
    run = _Run(declared, options, budget)
    try:
        if isinstance(options, SolveOptions) and options.constraints:
            return plan_within(listed_for(declared, options, budget.interrupted), options, budget)
        if declared.uses_stage or not prefers_listing(declared):
            try:
                return run.solution()
            except (NotListed, TooLarge):
                if declared.uses_stage or not declared.size.can_be_listed:
                    raise
        return plan_within(declared.listed(None, budget.interrupted), options, budget)
    except Unresolved:
        return run.unstarted()


@dataclass
class _Run:
    """A run whose choices are the actions' positions. It is `Labelled`."""

    declared: Declared
    options: SolveOptions | EvaluateOptions
    budget: Budget
    _stage: Stage | None = None  # the latest
    # The policy at the stages that measures will need again, while there is room for them
    _kept: dict[int, Following] = field(default_factory=dict)
    _room: int = KEPT_NUMBERS

    def solution(self) -> Solution:
        declared, options, task = self.declared, self.options, None
        declared.check_stage(options.horizon)
        self._check_options()
        wanted, values = self._with_q_values(), self._given_values()
        if declared.uses_stage or vars(options).get("policy_by_stage"):
            answer = solve_by_stage(self._backup, options.discount_factor, options.horizon or 0, values, self.budget)
        else:
            operator = self._operator(0)
            answer = answer_to(task := Task(operator, values[: operator.n_states], options, self.budget))
        solution = labelled(self, options, self.budget, answer, task)
        if wanted is not None:
            self._add_q_values(solution, answer, wanted)
        if declared.parsed.measures and options.has_measures:
            found = self._measures(answer, self.budget.within(solution.tolerance))
            attach(solution, dict(zip(declared.parsed.measures, found, strict=True)), self.budget)
        return in_columns(solution, Spaces(declared.states, declared.actions))

    def unstarted(self) -> Solution:
        """Where time ran out before the first backup: no action, and no bound."""
        values, choice = self._given_values() * (not self.options.average), np.full(len(self.states), -1)
        solution = labelled(self, self.options, self.budget, Answer(values, choice, np.inf, np.inf, 0.0, values), None)
        solution.measures = {name: MeasureValue(0.0, np.inf) for name in self.declared.parsed.measures} or None
        return in_columns(solution, Spaces(self.declared.states, self.declared.actions))

    @cached_property
    def states(self) -> Labels:
        return np.arange(self.declared.states.count)

    @cached_property
    def start(self) -> Floats | None:
        start = self.declared.start
        return start and np.bincount(*start, len(self.states)).astype(float)

    def signed(self, amounts: Floats) -> Floats:
        return 0.0 - amounts if self.declared.minimise else amounts

    def with_terminal_values(self, values: Floats) -> Floats:
        return values

    def action_labels(self, choice: Integers) -> Labels:
        return choice

    def _check_options(self) -> None:
        options = self.options
        needs = {
            "discount": (options.criterion == "total", "The total reward", "Use a discount below 1, or a horizon"),
            "include": ("occupancy" in options.include, "occupancy", "Simulate the policy"),
            "initial_policy": (vars(options).get("initial_policy"), "initial_policy", "Use initial_values"),
        }
        for name, (is_asked, subject, advice) in needs.items():
            if is_asked:
                raise not_listed((name,), subject, advice)

    def _with_q_values(self) -> Integers | None:
        """The states whose Q-values are needed."""
        declared, at = self.declared, self.options.at
        if {"q_values", "action_gaps"}.isdisjoint(self.options.include):
            return None
        states = self.states if at is None else np.unique(rows_at(Records(declared.states), at))
        if len(states) * declared.actions.count > LIMITS.listed_q_values:
            sizes = f"{len(states):,} states and {declared.actions.count:,} actions"
            detail = (
                f"{sizes} have over the {LIMITS.listed_q_values:,} Q-values that can be listed. Choose some with at."
            )
            raise InvalidInput(Fault(("include",), detail))
        return states

    def _add_q_values(self, solution: Solution, answer: Answer, states: Integers) -> None:
        assert self._stage
        q = self._stage.q_values(self.options.discount_factor, answer.next_values, states)
        if self.options.average:
            q -= answer.values[states, None]
        if "q_values" in self.options.include:
            row, action = (~np.isnan(q)).nonzero()
            solution.q_values = QValues(states[row], action, self.signed(q[row, action]))
        if "action_gaps" in self.options.include:
            solution.action_gaps = np.full(len(self.states), np.nan)
            solution.action_gaps[states] = _gaps(q)

    def _measures(self, answer: Answer, budget: Budget) -> list[MeasureValue]:
        options, terminal, start = self.options, self.declared.terminal, np.zeros(len(answer.values))
        start[: len(terminal)] = ~terminal / (int((~terminal).sum()) or 1) if self.start is None else self.start
        if answer.choice_by_stage is None:
            assert isinstance(self._stage, UnlistedStage)
            found = self._stage.followed(*self._policy(0), answer.choice).in_the_limit(start, options, budget)
            is_wide = any(each.error_bound > budget.tolerance(0.0) + 1e-9 * abs(each.value) for each in found)
            if options.average and is_wide and self.declared.size.can_be_listed and not self.budget.exhausted():
                raise not_listed(("average",), "A measure that depends on the starting state", "Use a discount")
            return found
        sums = Sums(len(self.declared.parsed.measures), horizon := len(answer.choice_by_stage))
        # The actions of a stage that was not reached may not even be allowed there.
        is_known = not self.declared.uses_stage or self.budget.iterations >= horizon
        while is_known and sums.done < horizon and not (sums.done and budget.interrupted()):
            start = self._followed(sums.done, answer.choice_by_stage[sums.done]).advance(start, sums)
        return sums.values(options.discount_factor, np.inf)

    def _followed(self, stage: int, actions: Integers) -> Following:
        if stage in self._kept:
            return self._kept.pop(stage)
        if self.declared.uses_stage:
            self._any_operator(stage)
        assert self._stage
        return self._stage.followed(*self._policy(stage), actions)

    def _operator(self, stage: int) -> Operator:
        if self._stage is None or self.declared.uses_stage:
            self._stage = None  # so that two are never held at once
            # A stage is finished once it is begun, since those after it make an answer already.
            interrupted = self._goes_on if self.budget.iterations and self.options.horizon else self.budget.interrupted
            self._stage = at_stage(self.declared, stage, interrupted)
            refuse_overflow(self._stage.largest_reward, 0.0, self.options)
        return self._stage.operator(self.options.discount_factor, *self._policy(stage))

    def _goes_on(self) -> bool:
        self.budget.interrupted()  # in which the caller may raise
        return False

    def _any_operator(self, stage: int) -> Operator:
        """Lists the stage if need be."""
        try:
            return self._operator(stage)
        except (NotListed, TooLarge):
            if not self.declared.size.can_be_listed:
                raise
            self._stage = ListedStage(self.declared.listed(stage))
            return self._stage.operator(self.options.discount_factor, *self._policy(stage))

    def _backup(self, stage: int, values: Floats) -> Backup:
        operator = self._any_operator(stage)
        assert self._stage
        backup, after, choice = operator(values[: operator.n_states]), np.zeros(len(values)), np.full(len(values), -1)
        after[: operator.n_states], choice[: operator.n_states] = backup.after, self._stage.actions(backup.choice)
        if self.declared.parsed.measures and self.declared.uses_stage and self._room > 0:
            self._kept[stage] = kept = self._stage.followed(*self._policy(stage), choice)
            self._room -= kept.size
        return Backup.of(values, after, choice, backup.noise, backup.shortfall)

    def _policy(self, stage: int) -> tuple[AnyPolicy | None, Path]:
        options: PlanOptions = self.options
        if not isinstance(options, EvaluateOptions):
            return None, ()
        if options.policy_by_stage is not None:
            return options.policy_by_stage[stage], ("policy_by_stage", stage)
        if options.policy is None:
            raise InvalidInput(Fault(("policy",), NEEDS_A_POLICY))
        return options.policy, ("policy",)

    def _given_values(self) -> Floats:
        name = "initial_values" if self.options.horizon is None else "final_values"
        if isinstance(given := getattr(self.options, name), Mapping):
            raise InvalidInput(Fault((name,), "This model's states have variables. Give a number or a formula."))
        values = np.where(self.declared.terminal, 0.0, 0.0 if given is None else given)
        refuse_overflow(0.0, float(abs(values).max()), self.options)
        # Outcomes that end the episode lead to one more state, which a stage without any lacks.
        ending = self.declared.parsed.terminated
        return np.append(self.signed(values), [0.0] * (not ending.is_constant or bool(ending.detail)))


def _gaps(q: Floats) -> Floats:
    """How far each row's second largest is below its largest. NaN is an action that is not available."""
    known = np.pad(np.nan_to_num(q, nan=-np.inf), ((0, 0), (1, 0)), constant_values=-np.inf)
    second, best = np.partition(known, -2, axis=1)[:, -2:].T
    gaps: Floats = np.subtract(best, second, out=np.full(len(q), np.inf), where=second > -np.inf)
    return gaps
