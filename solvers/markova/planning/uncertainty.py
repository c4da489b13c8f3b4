"""The option that asks for the worst case."""

from typing import Literal

from pydantic import Field

from markova.errors import Faults
from markova.options import CheckedOptions


class Uncertainty(CheckedOptions):
    """The set from which an opponent picks each pair's probabilities, at every step. Give one of these."""

    relative: float | None = Field(default=None, ge=0)
    """Each probability is within this share of itself."""
    l1: float | None = Field(default=None, ge=0, le=2)
    """The absolute changes in a pair's probabilities sum to at most this."""
    intervals: Literal[True] | None = None
    """Each probability lies between the columns `probability_low` and `probability_high`."""
    confidence: float | None = Field(default=None, gt=0, lt=1)
    """From the column `count`: sets that all hold the true probabilities together with at least this chance, if every
    possible outcome has a row."""

    def _find_conflicts(self, faults: Faults) -> None:
        if sum(value is not None for _, value in self) != 1:
            faults.add((), 'Give just one of relative, l1, intervals and confidence, as in {"relative": 0.2}.')
