"""Builds a model from SciPy's sparse matrices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from markova.compiled import kernel, to_int
from markova.errors import Faults, Path
from markova.model.arrays import as_floats, choose_amounts, further_arrays, further_path, refuse
from markova.model.labels import encode
from markova.model.mdp import Model
from markova.model.unchecked import UncheckedModel
from markova.model.validation import Start, TerminalValues, validate
from markova.threads import in_parallel
from markova.types import PLAIN, Floats, Indices, Integers, Label


def from_sparse(
    probabilities: Any,
    *,
    rewards: ArrayLike | None = None,
    costs: ArrayLike | None = None,
    measures: Mapping[str, ArrayLike] | None = None,
    durations: ArrayLike | None = None,
    state: ArrayLike | None = None,
    action: ArrayLike | None = None,
    terminal_states: Sequence[Label] = (),
    terminal_values: TerminalValues = None,
    start: Start = None,
    normalize: bool = False,
) -> Model:
    """A model from a matrix with one row for each pair, whose `state`, `action` and reward are given row by row.

    Or from a list of square matrices, one for each action, with rewards indexed [state][action]. `durations`, and
    each of `measures`, is shaped as the rewards are.

    As SciPy's own constructors do, it shares memory with its arguments where it can: do not change them afterwards.
    """
    name, given = choose_amounts(rewards, costs)
    amount = as_floats(name, given)
    shape = amount.shape
    if isinstance(probabilities, Sequence):
        probabilities, amount, state, action = _stack(probabilities, name, amount)
    matrix = sparse.csr_array(probabilities, dtype=float)
    n_pairs, n_states = matrix.shape
    if not n_pairs or amount.shape != (n_pairs,):
        refuse(name, f"The {name} have the shape {amount.shape}. Give one for each of the matrix's {n_pairs} rows.")
    state, action = _integers("state", state, n_pairs), _integers("action", action, n_pairs)
    if state.min() < 0 or state.max() >= n_states:
        refuse("state", f"Each state must be one of the matrix's columns, from 0 to {n_states - 1}.")

    row = None
    if (state[1:] < state[:-1]).any():
        row = state.argsort(kind="stable")
        matrix, amount, state, action = matrix[row], amount[row], state[row], action[row]
    first_outcome, next_state = _unsigned(matrix.indptr), _unsigned(matrix.indices)
    if (first_outcome[1:] < first_outcome[:-1]).any() or max(
        in_parallel(_largest, first_outcome, first_outcome, next_state)
    ) >= n_states:
        refuse("probabilities", "The matrix's index arrays point outside it.")
    actions, (action_code,) = encode({"action": action}, Faults())
    first_pair = _first_pairs(state, n_states)
    if (repeat := _repeated_pair(first_pair, action_code, len(actions))) >= 0:
        refuse("action", f"Action {action[repeat]} in state {state[repeat]} has more than one row. Add them up.")

    def by_outcome(further: str, array: Floats) -> Floats:
        if array.shape != shape:
            refuse(further, f"The {further} have the shape {array.shape}. It must be that of the {name}, {shape}.")
        return array.T.ravel()[slice(None) if row is None else row].repeat(np.diff(first_outcome))

    def locate(field: str, pair: int, outcome: int) -> Path:
        if path := further_path(field, measures):
            return path
        where = (name if field == "amount" else "probabilities", pair if row is None else int(row[pair]))
        return where if field in ("amount", "sum") else (*where, int(next_state[outcome]))

    draft = UncheckedModel(
        states=np.arange(n_states),
        actions=actions,
        first_pair=first_pair,
        action=action_code,
        first_outcome=first_outcome,
        next_state=next_state,
        probability=as_floats("probabilities", matrix.data),
        amount=amount,
        amount_per_pair=True,
        minimise=costs is not None,
        locate=locate,
        **further_arrays(measures, durations, by_outcome),
    )
    return validate(draft, terminal_states, terminal_values, start, normalize)


def _stack(matrices: Sequence[Any], name: str, amount: Any) -> tuple[Any, Any, Integers, Integers]:
    n_actions, n_states = len(matrices), len(amount)
    if amount.shape != (n_states, n_actions) or any(matrix.shape != (n_states, n_states) for matrix in matrices):
        refuse("probabilities", f"Give a square matrix for each action, and {name} indexed [state][action].")
    action, state = np.divmod(np.arange(amount.size), n_states)
    return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices]), amount.T.ravel(), state, action


def _integers(name: str, given: ArrayLike | None, n_pairs: int) -> Integers:
    array = np.asarray(given)
    if array.shape != (n_pairs,) or array.dtype.kind not in "iu":
        refuse(name, f"Give an integer {name} for each of the matrix's {n_pairs} rows.")
    return np.require(array, np.int64, PLAIN)


def _unsigned(indices: Any) -> Indices:
    return np.require(indices.view(np.uint32) if indices.dtype == np.int32 else indices, np.uint32, PLAIN)


@kernel()
def _largest(start: int, stop: int, first: Indices, items: Indices) -> int:
    largest = np.uint32(0)
    for position in range(first[start], first[stop]):
        largest = max(largest, items[position])
    return int(largest)


@kernel(allocates=True)
def _first_pairs(sorted_state: Integers, n_states: int) -> Indices:
    first_pair = np.empty(n_states + 1, np.uint32)
    pair = 0
    for s in range(n_states + 1):
        while pair < len(sorted_state) and sorted_state[pair] < s:
            pair += 1
        first_pair[s] = pair
    return first_pair


@kernel(allocates=True)
def _repeated_pair(first_pair: Indices, action: Indices, n_actions: int) -> int:
    """The first pair whose state already has its action, or -1."""
    last_state = np.full(n_actions, -1)
    for s in range(len(first_pair) - 1):
        for pair in range(first_pair[s], first_pair[s + 1]):
            if last_state[action[pair]] == s:
                return to_int(pair)
            last_state[action[pair]] = s
    return -1
