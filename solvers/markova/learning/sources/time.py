"""What a learner needs to know in advance of a timed model's steps."""

import numpy as np

from markova.declared import Declared
from markova.learning.interfaces.source import StepDiscounts
from markova.model import Model
from markova.planning.reductions.time import Discounting, interest_of
from markova.types import Floats


def listed_discounts(model: Model, discount: float) -> StepDiscounts:
    kept = Discounting.of(model, discount).kept
    return _within(float(kept.min()), float(kept @ model.probability) / model.n_pairs, float(kept.max()), discount)


def declared_discounts(declared: Declared, durations: Floats | None, discount: float) -> StepDiscounts:
    """From the range of the formula, and a sample of durations."""
    pace, interest = declared.parsed.timing[0], interest_of(discount)
    if discount in (0, 1):
        return StepDiscounts(discount, discount, discount)
    least, most = discount**pace.high, discount ** max(pace.low, 0)
    if declared.parsed.events:
        least, most = (rate / (interest + rate) for rate in (pace.low, pace.high))
    usual = discount if durations is None or not len(durations) else float(np.mean(discount**durations))
    return _within(least, usual, most, discount)


def _within(least: float, usual: float, most: float, discount: float) -> StepDiscounts:
    """A discount below 1 stays so, however short a step may be."""
    if discount == 1:
        return StepDiscounts(1.0, 1.0, 1.0)
    return StepDiscounts(*(min(each, 1 - 1e-12) for each in (least, usual, most)))
