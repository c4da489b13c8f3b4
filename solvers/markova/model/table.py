"""Builds a model from a table with one row for each outcome."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from markova.compiled import kernel, to_int
from markova.errors import Faults, InvalidModel, Path
from markova.model.columns import Columns, Table, by_name
from markova.model.combinations import numbered, written, written_states
from markova.model.groups import sort_by
from markova.model.labels import encode
from markova.model.layouts import INTERVAL, required_names, transition_columns
from markova.model.matrix import matrix_outcomes
from markova.model.mdp import Model
from markova.model.roles import check_measures, roles_of
from markova.model.spaces import Space
from markova.model.unchecked import UncheckedModel
from markova.model.validation import Start, TerminalValues, validate
from markova.types import Indices, State


def from_table(
    transitions: Table,
    *,
    terminal_states: Sequence[State] = (),
    terminal_values: TerminalValues = None,
    start: Start = None,
    normalize: bool = False,
    measures: Sequence[str] = (),
    measure_rates: Sequence[str] = (),
    computed: Collection[str] = (),
) -> Model:
    """`markova.from_table` without its formulas. The amounts that they stand for are `computed` later, and 0 here."""
    check_measures(measures, measure_rates)
    known = transition_columns([*measures, *measure_rates])
    faults, table, spaces = Faults(InvalidModel), by_name(transitions), None
    if "next_state" in table and (combined := numbered(table, faults)):
        table, spaces = combined
    across = [] if "next_state" in table else [name for name in table if name not in known]
    required = [name for name in required_names(known) if not (across and name == "next_state")]
    columns = Columns(table, (*known, *across), required, faults)
    roles = roles_of(table, measures, measure_rates, computed, is_matrix=bool(across))
    cells = {name: columns.read(name, column) for name, column in known.items() if name in columns}
    faults.raise_any()

    actions, (action,) = encode({"action": cells["action"]}, faults)
    if across:
        terminal = [*terminal_states, *(terminal_values or ())]
        states, source, state, next_state, probability = matrix_outcomes(columns, across, terminal, faults)
        action = action[source]
    else:
        states, (state, next_state) = encode({name: cells[name] for name in ("state", "next_state")}, faults)
        probability = cells[roles.weight] if roles.weight in cells else np.ones(columns.n_rows)
    faults.raise_any()
    order, first_pair, pair_action, first_outcome = group_rows(state, action, len(states), len(actions))
    row = source[order] if across else order

    def grouped(name: str) -> Any:
        return cells[name].take(row) if name in cells else None

    def amounts(name: str) -> Any:
        return grouped(name) if name in cells and name not in computed else np.zeros(len(row))

    further = {name: grouped(name) for name in ("duration", "count", *INTERVAL) if name in cells}
    minimise, unavailable = roles.objective == "cost", None
    if roles.weight == "rate":
        paid = further[f"{roles.objective}_rate"] = amounts(f"{roles.objective}_rate")
        unavailable = np.logical_or.reduceat(paid == (np.inf if minimise else -np.inf), first_outcome[:-1])

    def locate(field: str, _pair: int, outcome: int) -> Path:
        column = {"sum": (), "amount": (roles.amount,)}.get(field, (field,))
        if across and field in ("probability", "next_state"):
            column = ()
        return ("transitions", int(row[outcome]), *column)

    draft = UncheckedModel(
        states=states,
        actions=actions,
        first_pair=first_pair,
        action=pair_action,
        first_outcome=first_outcome,
        next_state=next_state.take(order),
        probability=probability.take(order),
        amount=amounts(roles.amount),
        amount_per_pair=False,
        minimise=minimise,
        locate=locate,
        noise_std=grouped("noise_std"),
        terminated=grouped("terminated"),
        unavailable=unavailable,
        weight=roles.weight,
        columns=further,
        measures={name: grouped(name) for name in measures},
        measure_rates={name: grouped(name) for name in measure_rates},
    )
    if spaces is None:
        return validate(draft, terminal_states, terminal_values, start, normalize)
    draft = replace(draft, states=written(spaces.states, states), actions=written(spaces.actions, actions))
    model = validate(draft, *_as_written(spaces.states, terminal_states, terminal_values, start), normalize)
    return replace(model, states=states, actions=actions, spaces=spaces)


def _as_written(
    space: Space, terminal_states: Sequence[State], terminal_values: TerminalValues, start: Start
) -> tuple[Sequence[State], TerminalValues, Start]:
    def keyed(amounts: Mapping[Any, Any], field: str) -> dict[Any, float]:
        return dict(zip(written_states(space, amounts, field, InvalidModel), amounts.values(), strict=True))

    if isinstance(start, Mapping) and start.keys().isdisjoint(space.headers):
        start = keyed(start, "start")
    elif start is not None:
        (start,) = written_states(space, [start], "start", InvalidModel)
    listed = written_states(space, terminal_states, "terminal_states", InvalidModel)
    return listed, keyed(terminal_values or {}, "terminal_values"), start


@kernel(allocates=True)
def group_rows(state: Indices, action: Indices, n_states: int, n_actions: int) -> tuple[Indices, ...]:
    """The rows by state and pair, as first listed; each state's first pair; each pair's action and first row."""
    by_state, first_row = sort_by(state, n_states)
    first_pair = np.zeros(n_states + 1, np.uint32)
    pair_of_row = np.empty(len(state), np.uint32)
    pair_action = np.empty(len(state), np.uint32)
    latest_pair = np.full(n_actions, -1)
    n_pairs = to_int(0)
    for s in range(n_states):
        for position in range(first_row[s], first_row[s + 1]):
            row = by_state[position]
            if latest_pair[action[row]] < first_pair[s]:
                latest_pair[action[row]] = n_pairs
                pair_action[n_pairs] = action[row]
                n_pairs += 1
            pair_of_row[row] = latest_pair[action[row]]
        first_pair[s + 1] = n_pairs
    by_pair, first_outcome = sort_by(pair_of_row, n_pairs)
    return by_pair, first_pair, pair_action[:n_pairs].copy(), first_outcome
