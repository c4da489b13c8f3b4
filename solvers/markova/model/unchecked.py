"""A model as its builders hand it to the validator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from markova.errors import Fault, Path, quote
from markova.model.groups import offsets
from markova.types import Flags, Floats, Indices, Labels

SUM_TOLERANCE = 1e-5


@dataclass(frozen=True)
class UncheckedModel:
    """A model in `Model`'s layout whose numbers are not yet checked."""

    states: Labels
    actions: Labels
    first_pair: Indices
    action: Indices
    first_outcome: Indices
    next_state: Indices
    probability: Floats
    amount: Floats  # rewards or costs
    amount_per_pair: bool  # else per outcome
    minimise: bool
    # Where the caller wrote a field (amount, sum, or a column's name) of a pair's outcome
    locate: Callable[[str, int, int], Path]
    noise_std: Floats | None = None
    terminated: Flags | None = None
    unavailable: Flags | None = None  # pairs that are so, besides those whose own amounts say it
    empty_advice: str = ""  # for a pair whose probabilities are all 0
    weight: str = "probability"  # what `probability` holds, which may be a "count" or a "rate"
    # For each outcome: any of duration, count, probability_low, probability_high, and reward_rate or cost_rate
    columns: Mapping[str, Floats] = field(default_factory=dict)
    measures: Mapping[str, Floats] = field(default_factory=dict)
    measure_rates: Mapping[str, Floats] = field(default_factory=dict)
    infinite: Flags | None = None  # outcomes that cannot happen, whose infinite amount has been set to 0


def keep_pairs(draft: UncheckedModel, keep: Flags) -> UncheckedModel:
    if keep.all():
        return draft
    sizes = np.diff(draft.first_outcome)
    kept_outcome = keep.repeat(sizes)
    return replace(
        keep_outcomes(draft, kept_outcome),
        first_pair=offsets(keep)[draft.first_pair],
        action=draft.action[keep],
        first_outcome=offsets(sizes[keep]),
        unavailable=None if draft.unavailable is None else draft.unavailable[keep],
        amount=draft.amount[keep if draft.amount_per_pair else kept_outcome],
        locate=lambda field, pair, outcome: draft.locate(field, _nth(keep, pair), _nth(kept_outcome, outcome)),
    )


def _nth(kept: Flags, position: int) -> int:
    """The position among all items of one that was kept."""
    return int(kept.cumsum().searchsorted(position + 1))


def keep_outcomes(draft: UncheckedModel, keep: Flags) -> UncheckedModel:
    return replace(
        draft,
        next_state=draft.next_state[keep],
        probability=draft.probability[keep],
        amount=draft.amount if draft.amount_per_pair else draft.amount[keep],
        noise_std=None if draft.noise_std is None else draft.noise_std[keep],
        terminated=None if draft.terminated is None else draft.terminated[keep],
        infinite=None if draft.infinite is None else draft.infinite[keep],
        columns={name: cells[keep] for name, cells in draft.columns.items()},
        measures={name: cells[keep] for name, cells in draft.measures.items()},
        measure_rates={name: cells[keep] for name, cells in draft.measure_rates.items()},
    )


def name_pair(draft: UncheckedModel, pair: int) -> str:
    state = draft.first_pair.searchsorted(pair, "right") - 1
    return f"action {quote(draft.actions[draft.action[pair]])} in state {quote(draft.states[state])}"


def outcome_fault(draft: UncheckedModel, field: str, outcome: int, complaint: str) -> Fault:
    pair = int(draft.first_outcome.searchsorted(outcome, "right")) - 1
    return Fault(draft.locate(field, pair, outcome), f"For {name_pair(draft, pair)}, {complaint}.")
