"""A limit on a measure, as a request gives it."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from markova.errors import Faults
from markova.limits import LIMITS
from markova.options import Options

# Picking the branch by shape gives one error for one mistake.
Limit = Annotated[
    Annotated[float, Tag("[single]")] | Annotated[list[float], Field(fail_fast=True), Tag("[other]")],
    Discriminator(
        lambda given: "[other]" if isinstance(given, list | tuple) or getattr(given, "ndim", 0) else "[single]"
    ),
]


class Constraint(Options):
    """A limit on a measure's value, which holds in expectation."""

    measure: str
    """One of the model's measures."""
    at_most: Limit | None = None
    """A number. With `each_stage` it may be a list, with one for each decision."""
    at_least: Limit | None = None
    """In place of `at_most`."""
    each_stage: bool = False
    """With a horizon, limits each stage's expected amount, undiscounted, in place of their sum."""

    @property
    def limit(self) -> float | list[float] | None:
        return self.at_least if self.at_most is None else self.at_most

    @property
    def side(self) -> str:
        return "at_least" if self.at_most is None else "at_most"


def find_constraint_conflicts(options: Any, faults: Faults) -> None:
    """Of a solve that has constraints."""
    horizon = options.horizon
    for at, each in enumerate(options.constraints):
        path = ("constraints", at)
        if (each.at_most is None) == (each.at_least is None):
            faults.add(path, "Give either at_most or at_least. A range is two constraints, each with its own price.")
        elif each.each_stage and horizon is None:
            faults.add((*path, "each_stage"), "each_stage needs a horizon.")
        elif isinstance(each.limit, list) and not each.each_stage:
            faults.add((*path, each.side), "A list has a limit for each stage. Add each_stage: true, or give a number.")
        elif isinstance(each.limit, list) and len(each.limit) != horizon:
            faults.add((*path, each.side), f"Give a limit for each of the {horizon:,} stages, not {len(each.limit):,}.")
    if (count := sum(horizon or 1 if each.each_stage else 1 for each in options.constraints)) > LIMITS.constraints:
        detail = f"These are {count:,} limits, counting each stage's, and a solve takes up to {LIMITS.constraints:,}."
        faults.add(("constraints",), f"{detail} Use longer stages, or limit a measure's sum.")
    if options.method != "auto":
        faults.add(("method",), f"{options.method} does not apply with constraints. Use auto.")
    for name in ("initial_values", "initial_policy"):
        if getattr(options, name) is not None:
            faults.add((name,), f"{name} does not apply with constraints. Leave it out.")
    if extras := [extra for extra in options.include if extra in ("q_values", "action_gaps")]:
        faults.add(("include",), f"With constraints no action is best on its own, so {extras[0]} does not apply.")
