"""A request's options and its model as lines of text, which are equal only where the settings are."""

import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from itertools import islice
from typing import Any

import numpy as np
from pydantic import BaseModel

from markova import Model
from markova.declared import Declared
from markova.model import Records, Space
from markova.simulators import System
from markova.simulators.templates import Template
from markova_service.reports.wording import LONGEST_TEXT, code, counted, number, short

MOST_ITEMS = 12
# Smaller differences between jobs show better with a line for each field.
_SPREAD = ("model", "parameters", "constants", "approximation", "log")


def settings(config: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """The options that were set, each on one short line."""
    lines: dict[str, str] = {}
    for name, value in config.items():
        if name in _SPREAD and isinstance(value, Mapping) and prefix in ("", "model."):
            lines |= settings(value, prefix or f"{name}.")
        elif value is not None and not (isinstance(value, list | dict) and not value):
            text = _written(value)
            is_whole = len(text) <= LONGEST_TEXT and "…" not in text
            lines[prefix + name] = (
                text if is_whole else f"{_summary(value) or text[:100].rstrip('…') + '…'} {_code(value)}"
            )
    return lines


def of_model(model: Model | Declared | System, reference: Mapping[str, Any] | None) -> dict[str, Any]:
    """The request's short way to name a model, and whatever else tells it from another."""
    named = dict(reference or {})
    if isinstance(model, System) or "parameters" in named:
        return named
    if isinstance(model, Template):
        return named | {"builtin": model.parameters.name, "parameters": model.parameters.model_dump()}
    if isinstance(model, Declared):
        return named | model.declaration.model_dump(exclude_defaults=True)
    return named | {"table": model.derived(_of_table)}


def _of_table(model: Model) -> str:
    content = [getattr(model, field.name) for field in fields(Model) if field.init]
    return f"{counted(model.n_states, 'state')}, {counted(model.n_outcomes, 'outcome')} {_code(content)}"


def _summary(value: Any) -> str:
    """A long list of numbers, such as observed demands, is told by its mean better than by its first items."""
    if isinstance(value, list) and all(isinstance(item, int | float) for item in value):
        return f"mean {number(float(np.mean(value)), 4)} of {len(value):,}"
    return ""


def _written(value: Any) -> str:
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_defaults=True)
    if isinstance(value, Records):  # whose columns may be very long, and are not built yet
        return f"{value.count:,} rows…"
    if isinstance(value, bool | float):
        return repr(value + 0 if isinstance(value, float) else value).lower().removesuffix(".0")
    if not isinstance(value, Mapping | list | tuple | np.ndarray):
        return short(value)

    def inner(item: Any) -> str:
        return f"({_written(item)})" if isinstance(item, Mapping | list | tuple | BaseModel) else _written(item)

    if isinstance(value, Mapping):
        items = sorted(islice(value.items(), MOST_ITEMS), key=lambda item: str(item[0]))
        shown = [f"{short(key)}: {inner(item)}" for key, item in items if item is not None]
    else:
        shown = [inner(item.item() if isinstance(item, np.generic) else item) for item in value[:MOST_ITEMS]]
    return ", ".join(shown + ["…"] * (len(value) > MOST_ITEMS))


def _code(value: Any) -> str:
    """Of the whole of a value, in which 1 is 1.0 and a map has no order."""
    return code(re.sub(r"\.0(?=[,\]}])", "", json.dumps(value, sort_keys=True, default=_plain)).encode())


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype == object else zlib.crc32(np.ascontiguousarray(value).data)
    if isinstance(value, Records):
        return value.positions
    if isinstance(value, Space):
        return value.description()
    if isinstance(value, BaseModel):
        return value.model_dump()
    return dict(value) if isinstance(value, Mapping) else vars(value) if is_dataclass(value) else str(value)
