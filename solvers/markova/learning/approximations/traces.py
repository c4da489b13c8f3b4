"""Weights with eligibility traces, at a cost for each step that does not grow with the traces' length.

All traces fade alike, so e is kept as `faded·trace`. All weights then move along `trace`, so the sum of their moves is
kept as one number, `pending`, and added to the weights only now and then.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markova.compiled import kernel
from markova.learning.interfaces.context import Role, RunContext
from markova.learning.loop.memory import Memory
from markova.simulators.parts import part, unsigned
from markova.types import Floats, Indices

SCALARS = np.dtype([("faded", np.float64), ("pending", np.float64), ("n_marked", np.int64)])
# What is pending is added when `faded` is this far from 1, before rounding can matter.
FADED = 1e-6
# A trace below this is dropped. Features come in any unit, so it is far below what matters.
GONE = 1e-30


@part
class Weights(NamedTuple):
    stored: Floats  # a weight is stored + pending·trace
    trace: Floats  # empty without traces
    marked: Indices  # the weights whose trace is not 0
    scalars: NDArray[Any]
    decay: float  # γλ, or in a timed model λ
    kept: float  # the share of its old trace that a visit keeps: 1 accumulates, 0 replaces
    last_discount: Floats = np.zeros(0)  # the γ of the step before, in a timed model

    def at(self, entry: int) -> float:
        pending, stored = self.scalars[0]["pending"], self.stored[unsigned(entry)]
        return float(stored + pending * self.trace[unsigned(entry)] if pending else stored)

    def fade(self, ratio: float) -> None:
        """e ← ratio·γλ·e"""
        scalars = self.scalars[0]
        scalars["faded"] *= self.decay * ratio * (self.last_discount[0] if len(self.last_discount) else 1.0)
        if not FADED < scalars["faded"] < 1 / FADED:
            _flush(self.stored, self.trace, self.marked, self.scalars)

    def visit(self, entry: int, rescale: float, amount: float) -> None:
        """e(entry) ← kept·rescale·e(entry) + amount"""
        scalars, entry = self.scalars[0], unsigned(entry)
        old = self.trace[entry]
        new = self.kept * rescale * old + amount / scalars["faded"]
        self.trace[entry] = new if new else GONE * GONE
        self.stored[entry] -= scalars["pending"] * (new - old)
        if not old:
            self.marked[scalars["n_marked"]] = entry
            scalars["n_marked"] += 1

    def shift(self, amount: float) -> None:
        """w ← w + amount·e"""
        scalars = self.scalars[0]
        scalars["pending"] += amount * scalars["faded"]

    def reset_traces(self) -> None:
        if self.decay:
            self.scalars[0]["faded"] = 0.0
            _flush(self.stored, self.trace, self.marked, self.scalars)

    @property
    def current(self) -> Floats:
        pending = self.scalars[0]["pending"]
        return self.stored + pending * self.trace if pending else self.stored


@kernel()
def _flush(stored: Floats, trace: Floats, marked: Indices, scalars: NDArray[Any]) -> None:
    """Brings the marked weights and traces up to date."""
    faded, pending, left = scalars[0]["faded"], scalars[0]["pending"], 0
    for position in range(scalars[0]["n_marked"]):
        entry = marked[position]
        stored[entry] += pending * trace[entry]
        stays = abs(trace[entry]) * faded > GONE
        trace[entry] = trace[entry] * faded if stays else 0.0
        marked[left] = entry
        left += stays
    scalars[0]["faded"], scalars[0]["pending"], scalars[0]["n_marked"] = 1.0, 0.0, left


def weights(stored: Floats, memory: Memory, name: str, decay: float = 0.0, replaces: bool = False) -> Weights:
    scalars, traced = memory.zeros(f"{name}_ledger", 1, SCALARS), len(stored) if decay else 0
    scalars["faded"] = 1
    marked = memory.zeros(f"{name}_marked", traced, np.uint32, scalars["n_marked"].item)
    return Weights(stored, memory.zeros(f"{name}_trace", traced), marked, scalars, float(decay), float(not replaces))


def weights_for(stored: Floats, context: RunContext, role: Role) -> Weights:
    options, last = context.options, context.last_discount
    decay = (1.0 if len(last) else options.discount) * (options.lambda_ or 0.0) * role.traced
    made = weights(stored, context.memory, role.name, decay, replaces=options.traces == "replacing")
    return made._replace(last_discount=last)
