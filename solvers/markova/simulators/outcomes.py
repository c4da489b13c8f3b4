"""Writes a model one kind of outcome at a time."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markova.model import Model, from_table

# A state, an action, a next state, a probability, an amount and any measures, each as an array or as one value for all
Outcome = tuple[ArrayLike, ...]


def from_outcomes(*outcomes: Outcome, amount: str = "reward", **options: Any) -> Model:
    """The actions are all numbers, or else each outcome has a single one, as text. The options are `from_table`'s.

    With `measure_rates`, the probability is a rate, the amount is the event's, and the amount's rate comes next.
    """
    # Text is numbered here, once for each outcome and not for each row.
    names = list(dict.fromkeys(action for _, action, *_ in outcomes if isinstance(action, str)))
    blocks = [
        np.broadcast_arrays(state, names.index(action) if isinstance(action, str) else action, *rest)
        for state, action, *rest in outcomes
    ]
    rates = options.get("measure_rates", ())
    amounts = ("rate", f"event_{amount}", f"{amount}_rate", *rates) if rates else ("probability", amount)
    columns = enumerate(("state", "action", "next_state", *amounts, *options.get("measures", ())))
    model = from_table(
        {name: np.concatenate([block[at].ravel() for block in blocks]) for at, name in columns}, **options
    )
    actions = np.array(names, object)[model.actions] if names else model.actions
    return replace(model, actions=actions, warnings=(), impossible=None)  # they are about rows that no caller wrote


def fields_of(model: Model) -> dict[str, Any]:
    """The model's fields, from which to make a subclass with the same arrays."""
    return {field.name: getattr(model, field.name) for field in fields(Model) if field.init}
