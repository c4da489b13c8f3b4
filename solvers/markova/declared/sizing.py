"""Estimates how large a declared model is, from a sample of its pairs."""

from dataclasses import dataclass

import numpy as np

from markova.declared.distributions import TooLarge
from markova.declared.listing import Lister, Pairs
from markova.declared.outcomes import Budget
from markova.limits import LIMITS

# In operations, of which a billion take about a second
_COUNTING_WORK, _SAMPLING_WORK, _ONE_PAIR_WORK = 10**7, 3 * 10**6, 3 * 10**8


@dataclass(frozen=True)
class Size:
    """A count is None where the model is continuous, or too large for it to be known."""

    states: int | None
    actions: int  # combinations of the action variables
    pairs: int | None  # exact in a small model, or where every action is allowed
    outcomes: int | None  # about how many, once those of a pair that lead to one state are merged
    listing_work: int | None  # about how many operations it takes to list them

    @property
    def can_be_listed(self) -> bool:
        if self.outcomes is None or self.listing_work is None:
            return False
        return self.outcomes <= LIMITS.listed_outcomes and self.listing_work <= LIMITS.enumeration_work


def measure(lister: Lister, stage: int | None, *, discrete: bool) -> Size:
    """Raises any fault that the sample shows."""
    n_states, n_actions, random = lister.states.count, lister.actions.count, np.random.default_rng(0)
    n_sampled = min(max(_COUNTING_WORK // (n_actions * lister.pair_work), 1), n_states)
    sampled = np.arange(n_states) if n_sampled == n_states else random.integers(n_states, size=n_sampled)
    n_acting, counts, chosen = n_states - int(np.count_nonzero(lister.terminal)), 0, []
    if lister.parsed.allowed.is_constant and n_sampled < n_states:
        sampled = sampled[: lister.states_at_once]
    for first in range(0, len(sampled), lister.states_at_once):
        pairs = lister.pairs(sampled[first : first + lister.states_at_once], stage)
        counts += len(pairs.state)
        chosen.append(pairs.take(random.integers(len(pairs.state) or 1, size=min(len(pairs.state), 512))))
    acting = len(sampled) - int(lister.terminal[sampled].sum())
    n_pairs = counts * n_acting // acting if acting else n_acting * n_actions
    if not discrete:
        return Size(n_states, n_actions, n_pairs, None, None)

    pairs = Pairs(*(np.concatenate(parts, -1) for parts in zip(*chosen, strict=True)))
    order, budget, done, n_outcomes = random.permutation(len(pairs.state)), Budget(_ONE_PAIR_WORK), 0, 0
    try:
        while done < len(order) and budget.spent < _SAMPLING_WORK:
            batch = order[done : done + 1 + done * (_SAMPLING_WORK - budget.spent) // (budget.spent or 1)][
                : 1 + 64 * done
            ]
            n_outcomes += len(lister.outcomes(pairs.take(batch), stage, budget).next_state)
            done += len(batch)
    except TooLarge:
        return Size(n_states, n_actions, n_pairs, None, None)
    work = n_pairs * budget.spent // (done or 1) + n_states * n_actions * lister.pair_work
    return Size(n_states, n_actions, n_pairs, n_pairs * n_outcomes // done if done else n_pairs, work)
