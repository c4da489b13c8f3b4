"""Builds a model from dense arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NoReturn, get_args

import numpy as np
from numpy.typing import ArrayLike

from markova.compiled import kernel
from markova.errors import Fault, InvalidModel, Path
from markova.model.mdp import Model
from markova.model.roles import check_measures
from markova.model.unchecked import UncheckedModel
from markova.model.validation import Start, TerminalValues, validate
from markova.types import PLAIN, Flags, Floats, Indices, Label

Axes = Literal["state,action,next_state", "action,state,next_state"]


def from_arrays(
    probabilities: ArrayLike,
    *,
    axes: Axes,
    rewards: ArrayLike | None = None,
    costs: ArrayLike | None = None,
    measures: Mapping[str, ArrayLike] | None = None,
    durations: ArrayLike | None = None,
    terminal_states: Sequence[Label] = (),
    terminal_values: TerminalValues = None,
    start: Start = None,
    normalize: bool = False,
) -> Model:
    """A model whose states and actions are numbered from 0.

    `rewards` or `costs` is indexed [state][action], where None or a mask marks an unavailable action, or is shaped
    like `probabilities`. A reward of -inf, or a cost of inf, marks one too. `durations`, and each of `measures`, has
    either shape as well.
    """
    name, given = choose_amounts(rewards, costs)
    if axes not in get_args(Axes):
        refuse("axes", f"The axes must be {' or '.join(map(repr, get_args(Axes)))}.")
    dense, amounts = as_floats("probabilities", probabilities), as_floats(name, given)
    by_action = axes.startswith("action")
    if dense.ndim != 3 or not dense.size or dense.shape[by_action] != dense.shape[2]:
        refuse("probabilities", f"The shape {dense.shape} does not fit the axes {axes}: both state axes need one size.")
    n_states, n_actions = dense.shape[2], dense.shape[not by_action]

    def check_shape(name: str, array: Floats) -> None:
        if array.shape not in ((n_states, n_actions), dense.shape):
            shapes = f"{(n_states, n_actions)}, as [state][action], or {dense.shape}, like the probabilities"
            refuse(name, f"The {name} have the shape {array.shape}. It must be {shapes}.")

    check_shape(name, amounts)
    per_pair = amounts.ndim == 2
    available = ~_nulls(given, amounts) if per_pair else np.ones((n_states, n_actions), bool)
    first_pair, action, first_outcome, cell, next_state = _nonzero_cells(dense, available, by_action)

    def by_outcome(name: str, array: Floats) -> Floats:
        check_shape(name, array)
        return array[available].repeat(np.diff(first_outcome)) if array.ndim == 2 else array.take(cell)

    def locate(field: str, pair: int, outcome: int) -> Path:
        if path := further_path(field, measures):
            return path
        s, a = int(first_pair.searchsorted(pair, "right")) - 1, int(action[pair])
        if field == "amount" and per_pair:
            return (name, s, a)
        row = (name if field == "amount" else "probabilities", *((a, s) if by_action else (s, a)))
        return row if field == "sum" else (*row, int(next_state[outcome]))

    barred = None
    if not per_pair and np.isinf(amounts).any():  # the amounts of a row of zeros belong to no outcome
        rows = (amounts == (-np.inf if costs is None else np.inf)).all(axis=2)
        barred = (rows.T if by_action else rows).ravel()
    draft = UncheckedModel(
        states=np.arange(n_states),
        actions=np.arange(n_actions),
        first_pair=first_pair,
        action=action,
        first_outcome=first_outcome,
        next_state=next_state,
        probability=dense.take(cell),
        amount=amounts[available] if per_pair else amounts.take(cell),
        amount_per_pair=per_pair,
        minimise=costs is not None,
        locate=locate,
        unavailable=barred,
        empty_advice=f" If the action is not available there, give null for it in {name}[state][action].",
        **further_arrays(measures, durations, by_outcome),
    )
    return validate(draft, terminal_states, terminal_values, start, normalize)


def further_arrays(
    measures: Mapping[str, ArrayLike] | None, durations: ArrayLike | None, by_outcome: Callable[[str, Floats], Floats]
) -> dict[str, Any]:
    """The fields of `UncheckedModel` for these. `by_outcome` takes an argument's name and one of its arrays."""
    if measures:
        check_measures(list(measures), ())
    return {
        "measures": {
            name: by_outcome("measures", as_floats("measures", each)) for name, each in (measures or {}).items()
        },
        "columns": {}
        if durations is None
        else {"duration": by_outcome("durations", as_floats("durations", durations))},
    }


def further_path(field: str, measures: Mapping[str, ArrayLike] | None) -> Path:
    """The argument with a fault, if it is one of those."""
    return ("measures", field) if field in (measures or ()) else ("durations",) * (field == "duration")


def refuse(argument: str, detail: str) -> NoReturn:
    raise InvalidModel(Fault((argument,), detail))


def choose_amounts(rewards: ArrayLike | None, costs: ArrayLike | None) -> tuple[str, Any]:
    if rewards is None and costs is None:
        refuse("rewards", "The model needs 'rewards' or 'costs'.")
    if rewards is not None and costs is not None:
        refuse("rewards", "Give either 'rewards' or 'costs', and not both.")
    return ("rewards", rewards) if costs is None else ("costs", costs)


def as_floats(name: str, array: ArrayLike) -> Floats:
    if type(array) is np.ndarray and array.dtype == float and array.flags.carray:
        return array
    try:
        return np.require(array, float, PLAIN)
    except (TypeError, ValueError, OverflowError):
        refuse(name, f"The {name} must be an array of numbers, with lists of equal length at each depth.")


def _nulls(given: Any, amounts: Floats) -> Flags:
    """The amounts that were given as None or masked. A NaN that was computed by mistake must not pass for one."""
    if given is amounts:
        return np.zeros(amounts.shape, bool)
    if np.ma.isMaskedArray(given):
        return np.ma.getmaskarray(given)
    nulls: Flags = np.isnan(amounts)
    return np.equal(np.array(given, object), np.array(None)) if nulls.any() else nulls


@kernel(allocates=True)
def _nonzero_cells(dense: Floats, available: Flags, by_action: bool) -> tuple[Indices, Indices, Indices, Any, Indices]:
    """The layout of the available pairs, and each outcome's flat position in `dense` and its next state."""
    n_states, n_actions = available.shape
    flat = dense.reshape(dense.size)
    n_nonzero = 0
    for position in range(len(flat)):
        n_nonzero += flat[position] != 0
    first_pair = np.zeros(n_states + 1, np.uint32)
    action = np.empty(available.size, np.uint32)
    first_outcome = np.zeros(available.size + 1, np.uint32)
    cell, next_state = np.empty(n_nonzero, np.int64), np.empty(n_nonzero, np.uint32)
    pair = outcome = 0
    for s in range(n_states):
        for a in range(n_actions):
            if available[s, a]:
                row = (a * n_states + s if by_action else s * n_actions + a) * n_states
                for successor in range(n_states):
                    if flat[row + successor] != 0:
                        cell[outcome], next_state[outcome] = row + successor, successor
                        outcome += 1
                action[pair] = a
                pair += 1
                first_outcome[pair] = outcome
        first_pair[s + 1] = pair
    return first_pair, action[:pair], first_outcome[: pair + 1], cell[:outcome], next_state[:outcome]
