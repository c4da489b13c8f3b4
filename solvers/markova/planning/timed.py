"""Plans a timed model as a plain one, and puts the result back into the caller's unit of time."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model import Measure, Model, state_values
from markova.model.labels import find
from markova.model.mappings import find_pairs
from markova.planning.answer import Answer
from markova.planning.budget import Budget
from markova.planning.measures.averaged import Averaging
from markova.planning.occupancy import occupancy
from markova.planning.operators.dynamics import under_policy
from markova.planning.options import EvaluateOptions, PlanOptions, SolveOptions
from markova.planning.presentation import action_gaps
from markova.planning.reductions.time import ROUNDING, discounted_time, embedded, holding_times, uniformised, with_sinks
from markova.planning.solution import PolicyProbabilities, QValues, Solution
from markova.policies import Choices, read_policies
from markova.types import Floats, Integers, Labels

Options = SolveOptions | EvaluateOptions


def refuse_horizon(options: PlanOptions) -> None:
    if options.horizon is not None:
        raise InvalidInput(no_horizon("Give a discount, or average: true."))


def no_horizon(advice: str) -> Fault:
    return Fault(("horizon",), f"A horizon counts decisions, and this model's steps take unequal times. {advice}")


def plan_timed(
    model: Model, options: Options, budget: Budget, plan: Callable[[Model, Options, Budget], Solution]
) -> Solution:
    """`plan` takes a plain model."""
    refuse_horizon(options)
    field = "initial_policy" if options.is_solving else "policy"
    given = vars(options)[field]
    choices = None if given is None else read_policies(model, {(field,): given}, allow_partial=not options.is_solving)
    mixes = choices is not None and not options.is_solving and np.diff(choices.first).max() > 1
    reduction = _Reduction(model, options, randomised=bool(mixes or vars(options).get("constraints")))
    chances = None if choices is None else choices.probabilities(model)
    report = budget.report
    budget.report = lambda answer: report(reduction.checkpoint(answer))
    solution = plan(reduction.plain, reduction.options(field, chances), budget)
    reduction.lift(solution)
    if "occupancy" in options.include:
        taken = _chances_of(model, solution) if options.is_solving or chances is None else chances
        solution.occupancy, accurate = _shares_of_time(model, taken, budget)
        if not accurate:
            solution.status = "budget_reached" if budget.exhausted() else "precision_limit"
    return solution


class _Reduction:
    def __init__(self, model: Model, given: Options, *, randomised: bool) -> None:
        self.model, self.given = model, given
        # A randomised policy must not draw again during a stay for ever. Under a discount, that stay is an ending.
        whole = with_sinks(model)[0] if randomised and given.discount_factor == 1 else model
        self._discount, self._tick, self._times = given.discount, 1.0, np.ones(whole.n_pairs)
        if given.average:
            (self.plain, self._tick), self._times = uniformised(whole), holding_times(whole)
        else:
            self.plain, self._discount = embedded(whole, given.discount_factor)
        if isinstance(model, Averaging) and not given.average:
            self.plain = replace(self.plain, measures=_as_means(self.plain.measures, model.averaged, given))
        self._n_sinks = whole.n_states - model.n_states

    def options(self, field: str, chances: Floats | None) -> Options:
        given, model = self.given, self.model
        include = ["q_values" if extra == "action_gaps" else extra for extra in given.include if extra != "occupancy"]
        update: dict[str, Any] = {"discount": self._discount, "include": include}
        if chances is not None:
            update[field] = _by_time(self.plain, chances, self._times)
        if given.initial_values is not None:
            values = model.signed(state_values(model, given.initial_values, ("initial_values",)))  # type: ignore[arg-type]
            update["initial_values"] = np.pad(values / self._tick, (0, self._n_sinks))
        return given.model_copy(update=update)

    def checkpoint(self, answer: Answer) -> Answer:
        """In the unit of `initial_values`, from which another run resumes."""
        return answer if answer.bias is None else answer._replace(bias=self._tick * answer.bias)

    def lift(self, solution: Solution) -> None:
        model, include, n = self.model, self.given.include, self.model.n_states
        solution.states, solution.values = model.states, solution.values[:n]
        if model.start is None and solution.constraints is None:
            solution.start_value = None
        if solution.policy is not None:
            solution.policy = solution.policy[:n]
        if solution.policy_probabilities is not None:
            solution.policy_probabilities = self._by_decision(solution.policy_probabilities)
        if solution.q_values is not None:
            q = self._q_values(solution, solution.q_values.value[: model.n_pairs])
            listed = QValues(model.states[model.state], model.actions[model.action], q)
            solution.q_values = listed if "q_values" in include else None
            if "action_gaps" in include:
                chosen = _pairs(model, np.arange(n), solution.policy)
                solution.action_gaps = action_gaps(model, model.signed(q), chosen)
        if solution.bias is not None:
            solution.bias = self._relative(solution.bias)
        if (iterates := solution.iterates) is not None:
            are_relative = self.given.average and iterates.bias is None
            iterates.values = [self._relative(each) if are_relative else each[:n] for each in iterates.values]
            iterates.bias = iterates.bias and list(map(self._relative, iterates.bias))
            iterates.q_values = iterates.q_values and [each[: model.n_pairs] for each in iterates.q_values]

    def _relative(self, values: Floats) -> Floats:
        model = self.model
        return model.signed(model.with_terminal_values(model.signed(self._tick * values[: model.n_states])))

    def _q_values(self, solution: Solution, q: Floats) -> Floats:
        model = self.model
        if solution.bias is not None:
            # The plain model's advantage is per unit of time.
            bias = solution.bias[model.state]
            q = self._tick * bias + self._times[: model.n_pairs] * (q - bias)
        if model.exit_rate is None or self.given.discount_factor < 1:
            return q
        # A stay for ever is worth its rate, above any gain, without limit.
        rate = model.signed(np.zeros(model.n_pairs) if model.reward_rate is None else model.reward_rate)
        above, doubt = rate, np.zeros(1)
        if self.given.average:
            above, doubt = rate - solution.values[model.state], solution.error_bound + ROUNDING * abs(rate)
        stay = np.where(abs(above) > doubt, np.copysign(np.inf, above), above - above)
        return np.where(model.exit_rate == 0, stay, q)

    def _by_decision(self, rows: PolicyProbabilities) -> PolicyProbabilities:
        """The inverse of `_by_time`."""
        model, kept = self.model, slice(len(rows.probability) - self._n_sinks)
        states = find(model.states, rows.state[kept].tolist())
        weights = rows.probability[kept] / self._times[_pairs(model, states, rows.action[kept])]
        chances = weights / np.bincount(states, weights)[states]
        return replace(rows, state=rows.state[kept], action=rows.action[kept], probability=chances)


def _as_means(measures: Mapping[str, Measure], averaged: Collection[str], options: Options) -> dict[str, Measure]:
    """Divides these measures by the discounted time. Where that is 0 or has no end, they are left out."""
    time = discounted_time(options.discount_factor)
    sums = {name: each for name, each in measures.items() if name not in averaged}
    if 0 < time < np.inf:
        means = {name: Measure(each.mean / time, None, each.slack / time) for name, each in measures.items()}
        return means | sums
    for at, constraint in enumerate(vars(options).get("constraints") or ()):
        if constraint.measure in averaged:
            detail = f"{constraint.measure} is a mean over time. Use average: true, or a discount between 0 and 1."
            raise InvalidInput(Fault(("constraints", at, "measure"), detail))
    return sums


def _by_time(plain: Model, chances: Floats, times: Floats) -> Choices:
    """A policy that is drawn at every tick, and takes each action for the same share of a state's time."""
    weights = np.pad(chances, (0, plain.n_pairs - len(chances)), constant_values=1) * times
    return Choices.of(plain, weights / np.where(weights > 0, np.bincount(plain.state, weights)[plain.state], 1))


def _pairs(model: Model, states: Integers, actions: Labels | None) -> Integers:
    assert actions is not None
    return find_pairs(model, states, find(model.actions, actions.tolist()))


def _chances_of(model: Model, solution: Solution) -> Floats:
    """The probability of each pair under a solve's policy."""
    if (rows := solution.policy_probabilities) is not None:
        pairs = _pairs(model, find(model.states, rows.state.tolist()), rows.action)
        return np.bincount(pairs, rows.probability, model.n_pairs).astype(float)
    pairs = _pairs(model, np.arange(model.n_states), solution.policy)
    return np.bincount(pairs[pairs >= 0], minlength=model.n_pairs).astype(float)


def _shares_of_time(model: Model, chances: Floats, budget: Budget) -> tuple[Floats, bool]:
    whole, origin = with_sinks(replace(model, measures={}))
    plain = uniformised(whole)[0]
    followed = under_policy(plain, _by_time(plain, chances, holding_times(whole)))
    shares, accurate = occupancy(plain, followed, followed.first_choice, budget.interrupted)
    return np.bincount(origin, shares).astype(float), accurate
