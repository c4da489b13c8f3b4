"""The one check of a model's numbers, whatever form they came in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from markova.compiled import kernel
from markova.errors import Fault, Faults, InvalidModel, quote, quote_some
from markova.model import further_columns
from markova.model.groups import offsets, owners
from markova.model.labels import find, find_states
from markova.model.mdp import Model
from markova.model.means import weighted_means
from markova.model.unchecked import SUM_TOLERANCE, UncheckedModel, keep_outcomes, keep_pairs, name_pair, outcome_fault
from markova.threads import in_parallel
from markova.types import EPSILON, Flags, Floats, Indices, Labels, State

LARGEST_TERMINAL_VALUE = 1e200

Start = State | Mapping[Any, float] | None
TerminalValues = Mapping[Any, float] | None


def validate(
    draft: UncheckedModel,
    terminal_states: Sequence[State],
    terminal_values: TerminalValues,
    start: Start,
    normalize: bool,
) -> Model:
    faults, warnings = Faults(InvalidModel), tuple[str, ...]()
    terminal, worth = _terminals(draft.states, terminal_states, terminal_values, faults)
    if len(terminal_states) or terminal_values:
        warnings = _ignored_amounts(draft, terminal, worth)
        draft = keep_pairs(draft, ~terminal[owners(draft.first_pair)])
    if draft.unavailable is not None or not np.isfinite(draft.amount).all():
        draft = _without_unavailable(draft, faults)

    totals = np.empty(len(draft.action))
    scans = in_parallel(_sum_probabilities, draft.first_outcome, draft.first_outcome, draft.probability, totals)
    positive, exact = map(all, zip(*scans, strict=True))
    if not (positive and exact):
        _check_probabilities(draft, totals, normalize, faults)
    _check_amounts(draft, faults)
    further_columns.check(draft, faults)
    _check_dead_ends(draft, terminal, faults)
    start_probability = None if start is None else _start_probability(draft.states, start, faults)
    faults.raise_any()
    if not exact:
        draft = _normalized(draft, totals)
        positive = bool(draft.probability.all())
    draft = further_columns.with_intervals(draft)
    further: dict[str, Any] = {"exit_rate": totals} if draft.weight == "rate" else {}
    if not positive:
        further["impossible"], draft = further_columns.impossible_outcomes(draft), _without_impossible(draft)
    model = _finish(draft, start_probability, further | further_columns.fields(draft))
    if terminal_values or warnings:
        return replace(model, terminal_values=model.signed(worth) if worth.any() else None, warnings=warnings)
    return model


def sums_to_one(totals: Any) -> Any:
    # The margin admits 0.33333 three times over, whose float sum is a hair past the tolerance.
    return abs(totals - 1) <= SUM_TOLERANCE * (1 + 1e-9)


def _terminals(states: Labels, listed: Sequence[State], values: TerminalValues, faults: Faults) -> tuple[Flags, Floats]:
    """Whether the caller calls each state terminal, and its terminal value."""
    terminal, worth = np.zeros(len(states), bool), np.zeros(len(states))
    if len(listed):
        found = find_states(states, listed, ("terminal_states",), faults, keyed=False)
        terminal[found[found >= 0]] = True
    if values:
        keys, given = list(values), np.array(list(values.values()), float)
        found = find_states(states, keys, ("terminal_values",), faults)
        terminal[found[found >= 0]], worth[found[found >= 0]] = True, given[found >= 0]
        detail = f"A terminal value must be a finite number, within ±{LARGEST_TERMINAL_VALUE:g}."
        faults.add_where(
            ~(abs(given) <= LARGEST_TERMINAL_VALUE), lambda at: Fault(("terminal_values", str(keys[at])), detail)
        )
    return terminal, worth


def _ignored_amounts(draft: UncheckedModel, terminal: Flags, worth: Floats) -> tuple[str, ...]:
    """Warns of amounts in terminal states' own rows, which is where many people write what they are worth."""
    state = owners(draft.first_pair if draft.amount_per_pair else draft.first_outcome[draft.first_pair])
    matters = terminal[state] & np.isfinite(draft.amount) & (draft.amount != 0) & (draft.amount != worth[state])
    if not matters.any():
        return ()
    amounts, names = "costs" if draft.minimise else "rewards", quote_some(draft.states[np.unique(state[matters])])
    return (
        f"The {amounts} on the rows of these terminal states are ignored: {names}. To make such a state worth an "
        "amount, give it in terminal_values.",
    )


def _without_unavailable(draft: UncheckedModel, faults: Faults) -> UncheckedModel:
    """Drops the pairs with a reward of -inf, or a cost of inf, on an outcome that can happen or on all of them."""
    marked = draft.amount == (np.inf if draft.minimise else -np.inf)
    barred = np.zeros(len(draft.action), bool) if draft.unavailable is None else draft.unavailable
    if draft.amount_per_pair:
        barred = barred | marked
    else:
        possible, any_, other = (
            np.diff(offsets(flags)[draft.first_outcome]) > 0
            for flags in (marked & (draft.probability != 0), marked, ~marked)
        )
        barred = barred | possible | (any_ & ~other)
        draft = replace(draft, amount=np.where(marked, 0.0, draft.amount), infinite=marked)
    kept = keep_pairs(draft, ~barred)

    def describe(state: int) -> Fault:
        pair = int(draft.first_pair[state])
        detail = f"No action is available in state {quote(draft.states[state])}. List it in terminal_states."
        return Fault(draft.locate("sum", pair, int(draft.first_outcome[pair])), detail)

    faults.add_where((np.diff(draft.first_pair) > 0) & (np.diff(kept.first_pair) == 0), describe)
    return kept


def _normalized(draft: UncheckedModel, totals: Floats) -> UncheckedModel:
    if not totals.all():
        draft, totals = further_columns.staying(draft, totals == 0), np.where(totals == 0, 1, totals)
    return replace(draft, probability=draft.probability / totals.repeat(np.diff(draft.first_outcome)))


def _without_impossible(draft: UncheckedModel) -> UncheckedModel:
    possible = draft.probability > 0
    return replace(keep_outcomes(draft, possible), first_outcome=offsets(possible)[draft.first_outcome])


@kernel(reorders=True)
def _sum_probabilities(start: int, stop: int, first: Indices, probability: Floats, totals: Floats) -> tuple[bool, bool]:
    """Fills `totals`. Says whether all probabilities are positive, and whether all sums are 1 up to rounding."""
    positive = exact = True
    for pair in range(start, stop):
        total = 0.0
        for outcome in range(first[pair], first[pair + 1]):
            total += probability[outcome]
            positive &= probability[outcome] > 0
        totals[pair] = total
        exact &= abs(total - 1) <= (first[pair + 1] - first[pair] + 2) * EPSILON / 2
    return positive, exact


def _check_probabilities(draft: UncheckedModel, totals: Floats, normalize: bool, faults: Faults) -> None:
    probability = draft.probability
    wrong = ~((probability >= 0) & (probability < np.inf))
    name, is_share = draft.weight, draft.weight == "probability"
    allowed = "from 0 to 1" if is_share else "finite and 0 or more"
    faults.add_where(
        wrong, lambda i: outcome_fault(draft, name, i, f"a {name} is {probability[i]}: it must be {allowed}")
    )
    usable = (
        sums_to_one(totals) if is_share and not normalize else ((totals > 0) | (name == "rate")) & (totals < np.inf)
    )
    plural, wanted = ("probabilities", "not 1") if is_share else (f"{name}s", "which gives no probabilities")
    usable[draft.first_outcome.searchsorted(wrong.nonzero()[0], "right") - 1] = True
    faults.add_where(
        ~usable,
        lambda pair: Fault(
            draft.locate("sum", pair, int(draft.first_outcome[pair])),
            f"The {plural} of {name_pair(draft, pair)} sum to {totals[pair]:.10g}, {wanted}."
            + ("" if totals[pair] else draft.empty_advice),
        ),
    )


def _check_amounts(draft: UncheckedModel, faults: Faults) -> None:
    def describe(i: int) -> Fault:
        complaint = f"the {'cost' if draft.minimise else 'reward'} is {draft.amount[i]}: it must be a finite number"
        if draft.amount_per_pair:
            path = draft.locate("amount", i, int(draft.first_outcome[i]))
            return Fault(path, f"For {name_pair(draft, i)}, {complaint}.")
        return outcome_fault(draft, "amount", i, complaint)

    faults.add_where(~np.isfinite(draft.amount), describe)
    if (noise := draft.noise_std) is not None:
        faults.add_where(
            ~((noise >= 0) & (noise < np.inf)),
            lambda i: outcome_fault(draft, "noise_std", i, f"noise_std is {noise[i]}: it must be finite and 0 or more"),
        )


def _check_dead_ends(draft: UncheckedModel, terminal: Flags, faults: Faults) -> None:
    """Refuses a state without actions that the process can go on to, which is likely a typing mistake."""
    dead_end = (draft.first_pair[1:] == draft.first_pair[:-1]) > terminal
    if not np.count_nonzero(dead_end):
        return
    enters = dead_end[draft.next_state]
    if draft.terminated is not None:
        enters &= ~draft.terminated
    entering = enters.nonzero()[0]

    def describe(outcome: int) -> Fault:
        label = quote(draft.states[draft.next_state[outcome]])
        complaint = f"the next state {label} has no actions. Check its spelling, or list it in terminal_states"
        return outcome_fault(draft, "next_state", int(outcome), complaint)

    first_mentions: Any = np.sort(entering[np.unique(draft.next_state[entering], return_index=True)[1]])
    faults.add_each(first_mentions, describe)


def _start_probability(states: Labels, start: State | Mapping[Any, float], faults: Faults) -> Floats:
    probability = np.zeros(len(states))
    if not isinstance(start, Mapping):
        (state,) = find(states, [start])
        if state < 0:
            faults.add(("start",), f"There is no state {quote(start)}.")
        probability[state] = 1
        return probability
    if any(isinstance(chance, str) for chance in start.values()):
        faults.add(("start",), "Give a state, or a map from state to probability.")
        return probability
    given = np.array(list(start.values()), float)
    np.add.at(probability, find_states(states, list(start), ("start",), faults), given)
    if (given >= 0).all() and sums_to_one(given.sum()):
        return probability / float(probability.sum())
    faults.add(("start",), f"The start probabilities must be 0 or more and sum to 1. They sum to {given.sum():.10g}.")
    return probability


def _finish(draft: UncheckedModel, start: Floats | None, further: Mapping[str, Any]) -> Model:
    first, probability = draft.first_outcome, draft.probability
    reward = 0.0 - draft.amount if draft.minimise else draft.amount
    mean_reward, slack = (reward, 0.0) if draft.amount_per_pair else weighted_means(first, probability, reward)
    return Model(
        states=draft.states,
        actions=draft.actions,
        first_pair=draft.first_pair,
        action=draft.action,
        mean_reward=mean_reward,
        first_outcome=first,
        next_state=draft.next_state,
        probability=probability,
        reward=None if draft.amount_per_pair else reward,
        noise_std=draft.noise_std if draft.noise_std is not None and draft.noise_std.any() else None,
        terminated=draft.terminated if draft.terminated is not None and draft.terminated.any() else None,
        start=start,
        minimise=draft.minimise,
        reward_slack=slack,
        **further,
    )
