"""The four kinds of uncertainty as one kind of set: intervals, and a limit on the probability that is moved."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from markova.errors import Fault, InvalidInput
from markova.model import Model
from markova.model.groups import offsets, owners
from markova.planning.operators.dynamics import dynamics_of
from markova.planning.robust.confidence import confidence_sets
from markova.planning.uncertainty import Uncertainty
from markova.types import EPSILON, TINY, Flags, Floats, Indices

LARGEST_REWARD = 1e200


class UncertaintySets(NamedTuple):
    """A set of distributions for each pair, around the nominal one. Successors are as in `Dynamics`."""

    first_outcome: Indices
    movable: Floats  # for each pair, the most probability that can move: half of the radius in the L1 norm
    # For each outcome
    successor: Indices
    reward: Floats
    nominal: Floats
    rise: Floats  # the most that its probability can
    fall: Floats
    # A computed Q-value is off by at most `rounding` times the range of r + γv, a few ε of its size, and `slack`.
    rounding: float
    slack: float


class _Rows(NamedTuple):
    """A table's outcomes, possible or not."""

    pair: Indices
    next_state: Indices
    reward: Floats
    terminated: Flags
    probability: Floats
    seen: Floats  # its count
    low: Floats
    high: Floats

    def take(self, rows: Any) -> "_Rows":
        return _Rows(*(column[rows] for column in self))

    def first_outcome(self) -> Indices:
        return offsets(np.bincount(self.pair))


def sets_of(
    model: Model, uncertainty: Uncertainty, discount: float, interrupted: Callable[[], bool] = lambda: False
) -> tuple[UncertaintySets, Model]:
    """The sets, and a model with just the outcomes that they allow, whose probabilities mean nothing.

    The model has been through `for_discount`. Confidence sets raise `Unresolved` once `interrupted()`.
    """
    _check_columns(model, uncertainty)
    rows, movable = _rows(model, uncertainty, discount), np.ones(model.n_pairs)
    if uncertainty.relative is not None:
        rise, fall = uncertainty.relative * rows.probability, min(uncertainty.relative, 1) * rows.probability
    elif uncertainty.l1 is not None:
        rise, fall, movable = np.ones(len(rows.pair)), rows.probability, movable * uncertainty.l1 / 2
    else:
        low, high = rows.low, rows.high
        if uncertainty.confidence is not None and model.n_pairs:
            rows = _merged(rows)
            low, high, radius = confidence_sets(rows.first_outcome(), rows.seen, uncertainty.confidence, interrupted)
            movable = radius / 2
        rise, fall = (high - rows.probability).clip(0), (rows.probability - low).clip(0)

    if (wrong := ~(abs(rows.reward) <= LARGEST_REWARD)).any():
        amount = f"{'cost' if model.minimise else 'reward'} of {model.signed(rows.reward[wrong])[0]:g}"
        found = f"The opponent could give a chance to a {amount}, for {model.written_pair(rows.pair[wrong][0])}."
        _refuse(f"{found} Give an amount within ±{LARGEST_REWARD:g}, or leave out that row.")
    first = (
        model.first_outcome
        if len(rows.pair) == model.n_outcomes and not uncertainty.confidence
        else rows.first_outcome()
    )
    support = replace(
        model,
        first_outcome=first,
        next_state=rows.next_state,
        probability=np.ones(len(rows.pair)),
        reward=None,
        terminated=rows.terminated if rows.terminated.any() else None,
    )
    slack = TINY + (0.0 if model.terminal_values is None else 2 * EPSILON * float(abs(model.terminal_values).max()))
    outcomes = support.derived(dynamics_of).successor, rows.reward, rows.probability, rise, fall
    # Of k probabilities, each is off by kε. The nominal mean adds up once more, and the opponent's gain twice.
    rounding = (4 * int(np.diff(first).max(initial=0)) + 6) * EPSILON
    return UncertaintySets(first, movable, *outcomes, rounding, slack), support


def _check_columns(model: Model, uncertainty: Uncertainty) -> None:
    if uncertainty.intervals and model.probability_low is None:
        _refuse("Intervals need a table with the columns probability_low and probability_high.", "intervals")
    if uncertainty.confidence is None:
        return
    if model.count is None:
        _refuse("Confidence sets need a table with the column count in place of probability.", "confidence")
    if (wrong := (model.count % 1 != 0) | (model.count > 2**53)).any():
        pair = model.written_pair(owners(model.first_outcome)[wrong][0])
        _refuse(
            f"Confidence sets need whole counts up to 2**53. One is {model.count[wrong][0]:g}, for {pair}.",
            "confidence",
        )


def _refuse(detail: str, *field: str) -> NoReturn:
    raise InvalidInput(Fault(("uncertainty", *field), detail))


def _rows(model: Model, uncertainty: Uncertainty, discount: float) -> _Rows:
    """With those of probability 0 that the opponent can use."""
    pair, chance = owners(model.first_outcome), model.probability
    reward = model.mean_reward[pair] if model.reward is None else model.reward
    ends = np.zeros(len(pair), bool) if model.terminated is None else model.terminated
    known = (
        chance if column is None else column for column in (model.count, model.probability_low, model.probability_high)
    )
    rows = _Rows(pair, model.next_state, reward, ends, chance, *known)
    if (others := model.impossible) is None or uncertainty.relative is not None or uncertainty.l1 == 0:
        return rows
    reward, zeros = others.reward, np.zeros(len(others.pair))
    if model.terminal_values is not None:
        reward = reward + discount * model.terminal_values[others.next_state]
    more = _Rows(
        others.pair, others.next_state, reward, others.terminated, zeros, zeros, zeros, others.probability_high
    )
    more = more.take(more.high > 0) if uncertainty.intervals else more
    places = model.first_outcome[1:][more.pair].astype(np.int64)
    columns: Any = zip(rows, more, strict=True)
    return _Rows(*(np.insert(column, places, cells) for column, cells in columns))


def _merged(rows: _Rows) -> _Rows:
    """With the rows that give the same outcome as one, since each would only widen the others' intervals."""
    rows = rows.take(
        np.lexsort((rows.reward, (rows.pair.astype(np.int64) << 32) + 2 * rows.next_state + rows.terminated))
    )
    differs = [column[1:] != column[:-1] for column in (rows.pair, rows.next_state, rows.reward, rows.terminated)]
    firsts = np.append(True, np.any(differs, axis=0)).nonzero()[0]
    count, chance = (np.add.reduceat(column, firsts) for column in (rows.seen, rows.probability))
    return rows.take(firsts)._replace(seen=count, probability=chance)
