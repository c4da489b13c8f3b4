"""Lists a model in continuous time one event at a time, so that the events' draws are never combined."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from markova.declared.evaluation import execute, program
from markova.declared.listing import Lister, Outcomes, Pairs
from markova.declared.outcomes import Budget
from markova.declared.parsing import Parsed
from markova.model.groups import offsets
from markova.model.means import weighted_means
from markova.model.measures import Measure
from markova.model.spaces import Space
from markova.types import Floats, Integers


class EventLister(Lister):
    def __init__(self, parsed: Parsed, states: Space, actions: Space) -> None:
        super().__init__(parsed, states, actions)
        assert parsed.events is not None
        self._events = [Lister(parsed.of_event(name), states, actions) for name in parsed.events.steps]
        self._rates = program([*parsed.events.rates, *parsed.timing], self._leaves)

    def prepare(self) -> None:
        _ = self.terminal
        for event in self._events:
            event.prepare()

    def outcomes(self, pairs: Pairs, stage: int | None, budget: Budget) -> Outcomes:
        shares, (exit_rate, reward_rate, *_) = self._rates_of(pairs, budget)
        (stays,), means = (exit_rate == 0).nonzero(), np.zeros_like(shares)
        parts: list[Any] = [(stays, pairs.state[stays], np.ones(len(stays)), np.zeros(len(stays), bool))]
        slack = 0.0
        for at, event, happens in self._happening(shares):
            found = event.outcomes(pairs.take(happens), stage, budget)
            owner, means[at, happens], slack = happens.repeat(found.sizes), found.mean, max(slack, found.slack)
            parts.append((owner, found.next_state, shares[at, owner] * found.probability, found.terminated))
        owner, next_state, probability, terminated = map(np.concatenate, zip(*parts, strict=True))
        order, (mean, cancelled) = owner.argsort(kind="stable"), _mixed(shares, means)
        return Outcomes(
            np.bincount(owner, minlength=len(exit_rate)),
            mean,
            slack + cancelled,
            next_state[order].astype(np.uint32),
            probability[order],
            terminated[order],
            {"exit_rate": exit_rate, "reward_rate": reward_rate},
        )

    def measures(self, pairs: Pairs, stage: int | None, budget: Budget) -> dict[str, Measure]:
        if not self.parsed.measures:
            return {}
        (shares, (_, _, *rates)), measures = self._rates_of(pairs, budget), {}
        found = [
            (at, happens, event.measures(pairs.take(happens), stage, budget))
            for at, event, happens in self._happening(shares)
            if event.parsed.measures
        ]
        for name, rate in zip(self.parsed.measures, rates, strict=True):
            means, slack = np.zeros_like(shares), 0.0
            for at, happens, own in found:
                if name in own:
                    means[at, happens], slack = own[name].mean, max(slack, own[name].slack)
            mean, cancelled = _mixed(shares, means)
            measures[name] = Measure(mean, None, slack + cancelled, rate)
        return measures

    def _rates_of(self, pairs: Pairs, budget: Budget) -> tuple[Floats, Floats]:
        """A row for each event's share of the exit rate, and one for each of `Parsed.timing`."""
        budget.spend(len(pairs.state) * (len(self._rates.code) + len(self._rates.outputs)))
        found = execute(self._rates, pairs.leaves, parallel=False)
        if (failed := np.isnan(found).any(0)).any():
            raise self._witness(pairs.leaves[:, failed.argmax()], None).in_time()
        rates, timing = np.split(found, [len(self._events)])
        return rates / np.where(timing[0] > 0, timing[0], 1), timing

    def _happening(self, shares: Floats) -> Iterator[tuple[int, Lister, Integers]]:
        """Each event, with the pairs in which it can happen."""
        for at, event in enumerate(self._events):
            if len(happens := shares[at].nonzero()[0]):
                yield at, event, happens


def _mixed(shares: Floats, means: Floats) -> tuple[Floats, float]:
    """Each pair's mean over its events, and the slack."""
    if not means.any():
        return np.zeros(means.shape[1]), 0.0
    happens = shares.T > 0
    return weighted_means(offsets(happens.sum(1)), shares.T[happens], means.T[happens])
