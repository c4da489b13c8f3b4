"""Reduces a model whose steps take time to one whose steps do not, with the same states, pairs and values."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model import Measure, Model
from markova.model.groups import offsets
from markova.model.means import weighted_means
from markova.types import EPSILON, TINY, Floats, Indices

# At least the relative error that a reduction adds to a mean amount, a probability, or a step's 1 − γ
ROUNDING = 24 * EPSILON
# Of a step, so that no ratio of two times underflows
LONGEST = 1e50

Weights = Floats | float


class Discounting(NamedTuple):
    """The expected effect of a discount on each outcome of a timed model."""

    kept: Floats  # what an amount counts at the end of the step
    lost: Floats  # 1 − kept, to full relative precision

    @classmethod
    def of(cls, model: Model, discount: float) -> "Discounting":
        interest = interest_of(discount)
        if model.duration is not None:
            return cls(discount**model.duration, -np.expm1(-interest * model.duration))
        assert model.exit_rate is not None
        rate = model.exit_rate.repeat(np.diff(model.first_outcome))
        if discount in (0, 1):
            return cls(np.full(len(rate), float(discount)), np.full(len(rate), 1.0 - discount))
        return cls(rate / (interest + rate), interest / (interest + rate))


def interest_of(discount: float) -> float:
    """The rate β for which γ^t is exp(−βt)."""
    return 0.0 - math.log(discount) if discount else math.inf


def discounted_time(discount: float) -> float:
    """The worth of 1 for each unit of time, for ever."""
    return 1 / interest_of(discount) if discount < 1 else math.inf


def holding_times(model: Model) -> Floats:
    """Each pair's mean time. One that stays for ever is taken to repeat a step as short as any."""
    if (rates := model.exit_rate) is None:
        assert model.duration is not None
        times = weighted_means(model.first_outcome, model.probability, model.duration)[0]
    else:
        times = 1 / np.where(rates > 0, rates, rates.max(initial=0) or 1.0).clip(TINY)
    if not ((times > 1 / LONGEST) & (times < LONGEST)).all():
        detail = f"A step's mean time must be from {1 / LONGEST:g} to {LONGEST:g}. Use another unit, or a rate of 0."
        raise InvalidInput(Fault(("model",), detail))
    return times


def embedded(model: Model, discount: float) -> tuple[Model, float]:
    """The model from one decision to the next, and its one discount. Q-values and policies carry over as they are.

    A discount of γ^t is the largest such discount and a chance of ending (Puterman, 1994, section 11.3).
    """
    if discount == 1:
        return _with_amounts(model, 1.0, holding_times(model), 1.0), 1.0
    kept, lost = Discounting.of(model, discount)
    if model.exit_rate is None:
        plain = _with_amounts(model, 1.0, 0.0, kept)
    else:
        at_event = kept[model.first_outcome[:-1]]
        plain = _with_amounts(model, at_event, 1 / (interest_of(discount) + model.exit_rate), kept)
    if discount == 0:
        return plain, 0.0
    leak = weighted_means(model.first_outcome, model.probability, lost)[0]
    # From a half up, 1 − γ is exact, so each pair's leak keeps its digits.
    largest = 1 - (least := float(leak.min(initial=0.5)))
    largest = math.nextafter(largest, 1) if 1 - largest > least else largest
    if largest == 1:
        detail = (
            "Some steps are so short that their discount cannot be told from 1. Make them slower, or use average: true."
        )
        raise InvalidInput(Fault(("discount",), detail))
    goes_on, ends = model.probability * kept / largest, (leak - (1 - largest)) / largest
    return _with_outcome(plain, goes_on, ends, terminated=True), largest


def mean_rewards(model: Model, discount: float) -> Floats:
    """Each pair's, in any model: all that its step pays, discounted to where it begins."""
    return (embedded(model, discount)[0] if model.is_timed else model).mean_reward


def uniformised(model: Model) -> tuple[Model, float]:
    """The model seen at the ticks of a clock, and the time between ticks (Schweitzer, 1971).

    Its amounts are per unit of time. So are its gains, and its shares of steps are shares of time. Its bias is the
    model's divided by the tick, without terminal values.
    """
    times = holding_times(model)
    tick = float(times.min()) if len(times) else 1.0
    frequency = (1 / times).repeat(np.diff(model.first_outcome))
    plain = replace(_with_amounts(model, 1 / times, 1.0, frequency), terminal_values=None)
    return _with_outcome(plain, model.probability * (tick * frequency), 1 - tick / times, terminated=False), tick


def with_sinks(model: Model) -> tuple[Model, Indices]:
    """Sends each pair that stays for ever to a copy of its state that has no other, where it is never drawn again.

    Also gives the state that each state is, or is a copy of. A copy has its label.
    """
    origin = np.arange(model.n_states, dtype=np.uint32)
    if model.exit_rate is None:
        return model, origin
    (stays,) = ((model.exit_rate == 0) & (np.diff(model.first_pair)[model.state] > 1)).nonzero()
    if not len(stays):
        return model, origin
    origin, own = np.append(origin, model.state[stays]), model.first_outcome[stays]
    pairs, outcomes = np.append(np.arange(model.n_pairs), stays), np.append(np.arange(model.n_outcomes), own)
    next_state = model.next_state.copy()
    next_state[own] = np.arange(model.n_states, len(origin))
    start = ~model.terminal / np.count_nonzero(~model.terminal) if model.start is None else model.start

    def of_pairs(amounts: Floats | None) -> Floats | None:
        return None if amounts is None else amounts[pairs]

    def extended(first: Indices) -> Indices:
        return offsets(np.append(np.diff(first), np.ones(len(stays), np.uint32)))

    return Model(
        states=model.states[origin],
        actions=model.actions,
        first_pair=extended(model.first_pair),
        action=model.action[pairs],
        mean_reward=model.mean_reward[pairs],
        first_outcome=extended(model.first_outcome),
        next_state=next_state[outcomes],
        probability=model.probability[outcomes],
        reward=None,
        noise_std=None,
        terminated=None if model.terminated is None else model.terminated[outcomes],
        start=np.pad(start, (0, len(stays))),
        minimise=model.minimise,
        reward_slack=model.reward_slack,
        terminal_values=None if model.terminal_values is None else model.terminal_values[origin],
        paid_on_arrival=model.paid_on_arrival,
        warnings=model.warnings,
        spaces=model.spaces,
        measures={
            name: Measure(each.mean[pairs], None, each.slack, of_pairs(each.rate))
            for name, each in model.measures.items()
        },
        exit_rate=model.exit_rate[pairs],
        reward_rate=of_pairs(model.reward_rate),
    ), origin


def _with_amounts(model: Model, of_amounts: Weights, of_rates: Weights, of_terminal_values: Weights) -> Model:
    """A plain model with the same outcomes, whose mean amounts are weighted sums of the timed one's.

    Amounts and rates have a weight for each pair, and terminal values one for each outcome.
    """
    largest_weight = float(np.max(of_amounts, initial=0))

    @np.errstate(over="ignore", invalid="ignore")  # the planner refuses what is too large
    def combined(amount: Measure, *others: Measure) -> Measure:
        terms = [of_amounts * amount.mean, *(other.mean for other in others)]
        total, slack = _summed(terms if amount.rate is None else [*terms, of_rates * amount.rate])
        return Measure(total, None, slack + largest_weight * amount.slack + 2 * sum(other.slack for other in others))

    arrival = []
    if model.terminal_values is not None and not model.paid_on_arrival:
        worth = of_terminal_values * model.terminal_values[model.next_state]
        mean, slack = weighted_means(model.first_outcome, model.probability, worth)
        arrival.append(Measure(mean, None, slack))
    reward = combined(Measure(model.mean_reward, None, model.reward_slack, model.reward_rate), *arrival)
    return Model(
        states=model.states,
        actions=model.actions,
        first_pair=model.first_pair,
        action=model.action,
        mean_reward=reward.mean,
        first_outcome=model.first_outcome,
        next_state=model.next_state,
        probability=model.probability,
        reward=None,
        noise_std=None,
        terminated=model.terminated,
        start=model.start,
        minimise=model.minimise,
        reward_slack=reward.slack,
        terminal_values=model.terminal_values,
        paid_on_arrival=True,
        warnings=model.warnings,
        spaces=model.spaces,
        measures={name: combined(each) for name, each in model.measures.items()},
        rounding=model.rounding + ROUNDING,
    )


def _summed(terms: list[Floats]) -> tuple[Floats, float]:
    """The sum, and the most that cancellation has cost it. As in a mean, what is 0 up to rounding is taken as 0."""
    if len(terms) == 1:
        return terms[0], 0.0
    gains, losses = np.maximum(terms, 0).sum(0), -np.minimum(terms, 0).sum(0)
    total, doubt = gains - losses, ROUNDING * np.minimum(gains, losses)
    return np.where(np.isnan(total), np.inf, np.where(abs(total) > doubt, total, 0.0)), 3 * float(doubt.max(initial=0))


def _with_outcome(model: Model, probability: Floats, rest: Floats, *, terminated: bool) -> Model:
    """With these probabilities, and for each pair that has a `rest` one more outcome, in its own state."""
    added = rest > 0
    first_outcome = model.first_outcome + offsets(added)
    is_old = np.ones(first_outcome[-1], bool)
    is_old[first_outcome[1:][added] - 1] = False

    def merged(old: Any, new: Any) -> Any:
        column = np.empty(len(is_old), np.asarray(old).dtype)
        column[is_old], column[~is_old] = old, new
        return column

    ends = merged(False if model.terminated is None else model.terminated, terminated)
    return replace(
        model,
        first_outcome=first_outcome,
        next_state=merged(model.next_state, model.state[added]),
        probability=merged(np.maximum(probability, TINY), rest[added]),  # none may underflow to 0
        terminated=ends if ends.any() else None,
    )
