"""A result or a policy as a table, with a row for each state and stage."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from markova.model import Records, Space
from markova.planning import Solution
from markova.planning.listings import rows_at
from markova.policies import ListedPolicy, policy_of
from markova.policies.listed import count_of
from markova.types import Floats, Integers, Labels
from markova_service.errors import ServiceError

_StoredResult = msgspec.defstruct(
    "_StoredResult",
    [(name, Any, None) for name in ("status", "error_bound", "states", "values", "policy")]
    + [("values_by_stage", msgspec.Raw, None), ("policy_by_stage", list[msgspec.Raw], None)],
)


class ResultTable(NamedTuple):
    """A table whose actions and values run through the states, stage after stage."""

    states: Labels | Records
    actions: Labels | Records
    values: Floats | None
    has_stages: bool
    # A randomised policy has a row for each action that it may take: its place in that order, and its chance.
    slots: Integers | None = None
    probabilities: Floats | None = None

    def pieces(
        self,
        most_rows: int,
        labels: Callable[[Any, Any], Any],
        numbers: Callable[[Floats], Any],
        poll: Callable[[], object] | None,
    ) -> Iterator[Any]:
        """Arrow tables of one schema. `labels` converts a column, given too with null for its integers if it mixes."""
        n_states, n_rows = count_of(self.states), count_of(self.actions)
        states, actions = _cells("state", self.states, labels), _cells("action", self.actions, labels)
        for first in range(0, n_rows, most_rows):
            if poll and first:
                poll()
            rows = np.arange(first, min(first + most_rows, n_rows))
            slots = rows if self.slots is None else self.slots[rows]
            stage, state = np.divmod(slots, n_states)
            columns = [*states(state), *actions(rows)]
            own = {} if self.probabilities is None else {"probability": numbers(self.probabilities[rows])}
            own |= {} if self.values is None else {"value": numbers(self.values.take(slots))}
            own |= {"stage": stage} if self.has_stages else {}
            # A file's variable may have the name of one of the table's own columns.
            names = [f"{name} (variable)" if name in own else name for name, _ in columns]
            yield pa.table([*(cells for _, cells in columns), *own.values()], [*names, *own])


def _cells(
    name: str, items: Labels | Records, convert: Callable[[Any, Any], Any]
) -> Callable[[Integers], list[tuple[str, Any]]]:
    """What gives the named columns of some rows."""
    if isinstance(items, Records):
        return lambda rows: [(header, convert(cells, None)) for header, cells in items.take(rows).flat().items()]
    labels, texts = items.ravel(), None
    try:
        cells = pa.array(labels)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # some are integers and some are text
        cells = pa.array([None if label is None else str(label) for label in labels])
        texts = pa.array([label if isinstance(label, str) else None for label in labels])
    cells = convert(cells, texts)
    return lambda rows: [(name, cells.take(rows))]


def of_policy(policy: ListedPolicy) -> ResultTable:
    states, has_stages = _array(policy.states), bool(policy.horizon)
    if not policy.mixtures:
        return ResultTable(states, policy.actions_at(policy.choice.ravel()), None, has_stages)
    return _with_probabilities(policy, np.arange(count_of(states)), None)


def of_randomised(solution: Solution, at: Sequence[Any] | None) -> ResultTable:
    """The table of a solution that lists every state and has `policy_probabilities`, in the states `at`."""
    _require_converged(vars(solution))
    states = np.arange(count_of(solution.states)) if at is None else rows_at(solution.states, at)
    values = solution.values if solution.values_by_stage is None else solution.values_by_stage
    return _with_probabilities(policy_of(solution), states, values[..., states])


def _with_probabilities(policy: ListedPolicy, states: Integers, values: Floats | None) -> ResultTable:
    slots = np.add.outer(np.arange(len(policy.choice)) * policy.choice.shape[1], states).ravel()
    rows = policy.rows(slots)
    actions = policy.actions_at(rows.action)
    is_idle = actions.positions < 0 if isinstance(actions, Records) else np.equal(actions, np.array(None))
    places = np.arange(len(slots)).repeat(policy.counts(slots))
    probabilities = np.where(is_idle, np.nan, rows.probability)
    return ResultTable(policy.states_at(states), actions, values, bool(policy.horizon), places, probabilities)


def of_stored(result: bytes, options: Mapping[str, Any]) -> ResultTable:
    """The table of a job's result, given as JSON."""
    fields = msgspec.structs.asdict(msgspec.json.decode(result, type=_StoredResult))
    # A list for each stage of a long horizon would take many times the memory of its items.
    if values := fields["values_by_stage"]:
        fields["values_by_stage"] = msgspec.json.decode(b"[%b]" % bytes(values).translate(None, b"[]"))
    if stages := fields["policy_by_stage"]:
        read = lru_cache(1)(msgspec.json.decode)
        fields["policy_by_stage"] = [action for stage in stages for action in read(bytes(stage))]
    _require_converged(fields)
    if fields.get("values") is None or isinstance(fields["states"], dict):
        detail = "This result has no table of states and values to write. Ask for JSON."
        raise ServiceError("not-acceptable", detail)
    return of_result(fields, options)


def of_result(result: Mapping[str, Any], options: Mapping[str, Any]) -> ResultTable:
    """The table of a converged run or of a learner."""
    _require_converged(result)
    states, has_stages = _array(result["states"]), result.get("values_by_stage") is not None
    values = np.asarray(result["values_by_stage" if has_stages else "values"], float)
    actions = result.get("policy_by_stage" if has_stages else "policy")
    if isinstance(states, Records):
        stages = (
            actions
            if isinstance(actions, list)
            else [Records(Space(()), np.zeros(states.count)) if actions is None else actions]
        )
        return ResultTable(
            states, Records(stages[0].space, np.concatenate([each.positions for each in stages])), values, has_stages
        )
    if actions is None:
        policies = options.get("policy_by_stage") or [options.get("policy")]
        actions = np.array([given_actions(policy, states) for policy in policies], object)
        actions = np.broadcast_to(actions, (values.size // len(states), len(states)))
    return ResultTable(states, _array(actions), values, has_stages)


def _require_converged(result: Mapping[str, Any]) -> None:
    """A table has no place for a status or a bound."""
    if (status := result.get("status") or "converged") != "converged":
        detail = (
            f"The run did not converge: its status is {status}, with an error bound of "
            f"{float(result['error_bound']):.3g}. Allow it more, raise the tolerance, or ask for JSON to get the "
            "answer so far."
        )
        raise ServiceError("not-converged", detail)


def _array(labels: Any) -> Any:
    return labels if isinstance(labels, np.ndarray | Records) else np.array(labels, object)


def given_actions(policy: Mapping[str, Any] | str | None, states: Labels) -> list[Any]:
    """What a request's policy does in each state, or None where it draws at random."""
    given = policy if isinstance(policy, Mapping) else {}
    return [None if isinstance(action, Mapping) else action for action in map(given.get, map(str, states.tolist()))]
