"""Answers in Python's terms."""

from collections.abc import Iterable
from functools import cached_property
from itertools import repeat
from typing import Any

Label = int | str
Action = Label | dict[str, Any] | None  # an object where actions have variables
Document = dict[str, Any]


class Result:
    """The result of a solve, an evaluation or a learner. `result["error_bound"]` gives any field as it was sent.

    In a map, a state or an action that has variables is a tuple of their values, such as `(3, (0, 1, 2))`.
    """

    def __init__(self, document: Document) -> None:
        self.document = document

    def __getitem__(self, field: str) -> Any:
        if field not in self.document and "state_count" in self.document and "states" not in self.document:
            raise KeyError(f"{field!r}. {' '.join(self.document.get('warnings', ()))}")
        return self.document[field]

    def __contains__(self, field: str) -> bool:
        return field in self.document

    def __repr__(self) -> str:
        shown = ("status", "method", "error_bound", "start_value", "saved")
        return f"Result({', '.join(f'{field}={self[field]!r}' for field in shown if field in self)})"

    @cached_property
    def policy(self) -> dict[Any, Any]:
        """The policy as `evaluate` and `simulate` take it: a map from state to action, or else columns.

        Under constraints it is the columns of `policy_probabilities`.
        """
        return self.document.get("policy_probabilities") or self._policy(self["policy"])

    @cached_property
    def values(self) -> dict[Any, float | None]:
        """Each state's value, or None where a learner had no experience."""
        return self._by_state(map(_number, self["values"]))

    @cached_property
    def policy_by_stage(self) -> list[dict[Any, Any]]:
        return [self._policy(policy) for policy in self["policy_by_stage"]]

    @cached_property
    def values_by_stage(self) -> list[dict[Any, float]]:
        return [self._by_state(map(_number, values)) for values in self["values_by_stage"]]

    @cached_property
    def q_values(self) -> dict[tuple[Any, Any], float | None]:
        """The Q-values, by state and action."""
        table = self["q_values"]
        pairs = zip(_keys(table["state"]), _keys(table["action"]), strict=False)
        return dict(zip(pairs, map(_number, table["value"]), strict=True))

    def _by_state(self, items: Iterable[Any]) -> dict[Any, Any]:
        return dict(zip(_keys(self["states"]), items, strict=False))

    def _policy(self, actions: Any) -> dict[Any, Any]:
        return {"state": self["states"], "action": actions} if isinstance(actions, dict) else self._by_state(actions)


def _keys(sent: list[Label] | dict[str, list[Any]]) -> Iterable[Any]:
    if isinstance(sent, list):
        return map(_key, sent) if sent and isinstance(sent[0], list | dict) else sent
    columns = ([tuple(cell) if isinstance(cell, list) else cell for cell in column] for column in sent.values())
    return zip(*columns, strict=True) if sent else repeat(())


def _key(sent: Any) -> Any:
    """A point, or an object with a value for each variable, as a tuple."""
    parts = sent.values() if isinstance(sent, dict) else sent
    return tuple(map(_key, parts)) if isinstance(sent, list | dict) else sent


def _number(sent: float | str | None) -> float | None:
    """A number as it was sent, where JSON has an infinity as text."""
    return float(sent) if isinstance(sent, str) else sent
