"""Reads a table whose next states run along the top, with their probabilities under them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from markova.errors import Fault, Faults, quote
from markova.model.columns import Columns
from markova.model.labels import encode, find
from markova.types import Floats, Indices, Integers, Labels


def matrix_outcomes(
    columns: Columns, headers: list[Any], terminal: Iterable[object], faults: Faults
) -> tuple[Labels, Integers, Indices, Indices, Floats]:
    """The states, and each outcome's row, state, next state and probability. An empty cell is 0."""
    labels = columns.labels("state")
    faults.raise_any()
    acting, _ = encode({"state": labels}, faults)
    # Beside states that are integers, 2.0 is the label 2.
    names = [header if acting.dtype == object else re.sub(r"(?<=\d)\.0+$", "", str(header)) for header in headers]
    found, ends = find(acting, names), set(map(str, terminal))
    strays = [headers[at] for at in (found < 0).nonzero()[0] if ends.isdisjoint(map(str, (headers[at], names[at])))]
    if len(strays) == len(headers):
        faults.add(("transitions",), "The transitions need the column 'next_state', or one for each state.")
    advice = "If it is a state without rows, list it in terminal_states. If it is an amount, list it in measures."
    faults.add_each(strays, lambda name: Fault(("transitions",), f"The column {quote(name)} is unknown. {advice}"))
    faults.raise_any()

    rows, chances = [], []
    for header in headers:
        cells = columns.numbers(header, 0.0, fractions=True)
        rows.append(cells.nonzero()[0])
        chances.append(cells[rows[-1]])
    faults.raise_any()
    # An impossible outcome keeps the place of a row of zeros.
    bare = np.setdiff1d(np.arange(columns.n_rows), np.concatenate(rows))
    row, probability = np.concatenate([*rows, bare]), np.concatenate([*chances, np.zeros(len(bare))])
    column = np.append(np.arange(len(headers)).repeat(list(map(len, rows))), np.zeros_like(bare))

    named = [acting[state] if state >= 0 else name for name, state in zip(names, found, strict=True)]
    states, (state,) = encode({"state": _joined(labels, named)}, faults)
    return states, row, state[row], state[columns.n_rows + column], probability


def _joined(labels: Any, headers: list[Any]) -> Any:
    """One column of labels. They are text unless all are integers."""
    texts = pa.array(list(map(str, headers)), pa.large_string())
    if isinstance(labels, list):
        return labels + [header.item() if isinstance(header, np.generic) else header for header in headers]
    if isinstance(labels, np.ndarray):
        try:
            return np.append(labels, texts.cast(pa.int64()))
        except pa.ArrowInvalid:
            labels = pa.chunked_array([labels])
    return pa.chunked_array([*labels.cast(pa.large_string()).chunks, texts])
