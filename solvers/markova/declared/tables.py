"""Tables whose rewards or costs are formulas of their measures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from markova import model as listed
from markova.declared import values
from markova.declared.evaluation import evaluate
from markova.declared.faults import cause, located
from markova.declared.graph import Node, Place
from markova.declared.model import Declared, replaced_constants
from markova.declared.parsing import check_name
from markova.declared.unrolling import Unroller
from markova.errors import Fault, InvalidModel, quote
from markova.model.columns import Table
from markova.model.groups import owners
from markova.model.layouts import AMOUNTS
from markova.model.mdp import Formulas, Model
from markova.model.means import weighted_means
from markova.model.validation import Start, TerminalValues
from markova.types import Floats, Indices, State

Formula = str | float | None


def from_table(
    transitions: Table,
    *,
    terminal_states: Sequence[State] = (),
    terminal_values: TerminalValues = None,
    start: Start = None,
    normalize: bool = False,
    measures: Sequence[str] = (),
    measure_rates: Sequence[str] = (),
    constants: Mapping[str, Any] | None = None,
    reward: Formula = None,
    cost: Formula = None,
    reward_rate: Formula = None,
    cost_rate: Formula = None,
    event_reward: Formula = None,
    event_cost: Formula = None,
) -> Model:
    """A model from rows, columns or a data frame. A state's available actions are those it has rows for.

    In place of `next_state` and `probability`, each state may have a column, with the chances of going there. A
    state or an action with several variables is a map of columns, and the combinations that occur are the states.

    `measures` lists further columns of amounts, and in a table of rates `measure_rates` lists those that are paid for
    each unit of time. A formula of them and of `constants` can take the place of any column of rewards or costs.
    """
    given = zip(AMOUNTS, (reward, cost, reward_rate, cost_rate, event_reward, event_cost), strict=True)
    amounts = {name: formula for name, formula in given if formula is not None}
    if constants and not amounts:
        raise InvalidModel(Fault(("constants",), "Nothing uses these. Give the reward or the cost as a formula."))
    model = listed.from_table(
        transitions,
        terminal_states=terminal_states,
        terminal_values=terminal_values,
        start=start,
        normalize=normalize,
        measures=measures,
        measure_rates=measure_rates,
        computed=amounts,
    )
    return _with_amounts(model, Formulas(amounts, dict(constants or {}))) if amounts else model


def with_constants(model: Model | Declared, constants: Mapping[str, Any]) -> Model | Declared:
    """A declared model, or a table with a formula, with some of its constants replaced.

    The new table shares all but its rewards with the old.
    """
    if not constants:
        return model
    if isinstance(model, Declared):
        return model.with_constants(constants)
    if model.formulas is None:
        detail = (
            "The model has no constants. Only a declared model, or a table whose reward or cost is a formula, does."
        )
        raise InvalidModel(Fault(("constants",), detail))
    return _with_amounts(
        model, model.formulas._replace(constants=replaced_constants(model.formulas.constants, constants))
    )


def _with_amounts(model: Model, formulas: Formulas) -> Model:
    changes: dict[str, Any] = {"formulas": formulas}
    by_time = {name: each.rate for name, each in model.measures.items() if each.rate is not None}
    by_outcome = {name: each.by_outcome for name, each in model.measures.items() if each.by_outcome is not None}
    for field in formulas.amounts:
        rewards = partial(_rewards, model, formulas, field)
        if field.endswith("_rate"):
            changes["reward_rate"] = rewards(by_time, np.arange(model.n_pairs, dtype=np.uint32))
            continue
        pair, reward = owners(model.first_outcome), np.zeros(model.n_outcomes)
        # A pair whose rates are all 0 has no event to pay for.
        happens: Any = slice(None) if model.exit_rate is None else model.exit_rate[pair] > 0
        reward[happens] = rewards({name: cells[happens] for name, cells in by_outcome.items()}, pair[happens])
        mean_reward, slack = weighted_means(model.first_outcome, model.probability, reward)
        changes |= {"reward": reward, "mean_reward": mean_reward, "reward_slack": slack}
        if (rows := model.impossible) is not None:
            changes["impossible"] = rows._replace(reward=rewards(rows.measures, rows.pair))
    return replace(model, **changes)


def _rewards(model: Model, formulas: Formulas, field: str, columns: Mapping[str, Floats], pair: Indices) -> Floats:
    """One formula on each of some rows, which belong to these pairs."""
    unroller, path, given = Unroller(), (field,), dict[Node, Any]()
    graph = unroller.graph

    def leaf_of(name: str) -> Node:
        if (cells := columns.get(name)) is None:
            kind = "for each event" if field.endswith("_rate") else "for each unit of time"
            raise InvalidModel(Fault(path, f"{quote(name)} is paid {kind}, and the {field} is not."))
        leaf = graph.leaf("state", len(given), "real", cells.min(initial=0).item(), cells.max(initial=0).item())
        given[leaf] = cells
        return leaf

    definitions: dict[str, Callable[[], Any]] = {name: partial(leaf_of, name) for name in model.measures}
    unroller.definitions |= definitions
    for name, constant in formulas.constants.items():
        check_name(("constants", name), name, "measures" if name in definitions else None)
        unroller.definitions[name] = partial(values.literal, graph, constant)
        with unroller.at(Place(("constants", name))):
            unroller.named(name)
    with unroller.at(Place(path)):
        root = values.number(unroller.unroll(path, formulas.amounts[field]))
    found = np.broadcast_to(evaluate([root], given)[0], len(pair))
    if (failed := np.isnan(found)).any():
        row = failed.argmax()
        node, detail = cause(graph, root, {leaf: cells[row] for leaf, cells in given.items()})
        detail = located(node.places.get(path, Place(path)), detail)
        raise InvalidModel(Fault(path, f"{detail} This happens on a row of {model.written_pair(pair[row])}."))
    return model.signed(found.copy())
