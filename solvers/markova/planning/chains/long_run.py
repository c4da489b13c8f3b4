"""The stationary distribution, gain and bias of a Markov chain, each with its error.

The chain is cut at one reference state in each recurrent class. The cut chain ends, and all three follow from its
expected visits and totals.
"""

from functools import cached_property
from math import inf

import numpy as np

from markova.planning.budget import Budget
from markova.planning.certificates.graph import recurrent_classes
from markova.planning.chains.elimination import Elimination
from markova.planning.chains.iteration import IterativeSolver
from markova.planning.chains.walks import walked
from markova.planning.linear.factors import factorise
from markova.planning.linear.order import flow_order
from markova.planning.operators.advantages import advantages
from markova.planning.operators.chain import chain_of
from markova.planning.operators.dynamics import NONE, Dynamics
from markova.planning.tuning import TUNING
from markova.types import EPSILON, Floats, Integers

# A distribution is accepted within this in total, and a bias within this share of its largest value.
ACCURACY = 1e-6
# The relative error allowed for in what elimination finds
ELIMINATION_ERROR = 1e-13


class LongRun:
    """Of dynamics in which no state has a choice."""

    def __init__(self, dynamics: Dynamics, budget: Budget) -> None:
        self._dynamics, self._budget = dynamics, budget
        chain = self._chain = chain_of(dynamics, dynamics.first_choice)
        self.reward, self._moves = chain.reward, chain.matrix()
        self._label = recurrent_classes(self._moves)
        self.recurrent = self._label != NONE
        self.n_classes = int(self._label.max()) + 1
        self._elimination: Elimination | None = None
        self._references: Integers | None = None

    def distribution(self, start: Floats) -> tuple[Floats, float]:
        """The long-run share of time in each state from this start, and its error in total."""
        stationary, error = self._stationary
        if len(self._cut_at) == 1:
            return stationary, error
        if self._elimination is None:
            visits, residual = self._iteration.visits(start)
            error += float(residual.sum())
            if not error <= ACCURACY and self._can_eliminate:
                self._stationary = self._eliminated()
                return self.distribution(start)
        else:
            visits = self._elimination.visits(start)
            error = inf if self._elimination.underflowed.any() else error
        return stationary * np.append(visits[self._cut_at], 0)[self._label], error

    def gain_and_bias(self, reward: Floats) -> tuple[Floats, Floats, float]:
        """Of these rewards in each state, with the error of the bias."""
        stationary, error = self._stationary
        # A part that all rewards share changes no bias, and would only add rounding.
        common = float(reward[self._cut_at[0]]) if len(self._cut_at) == 1 else 0.0
        with np.errstate(all="ignore"):
            gain = self._limit(stationary * (reward - common))
            relative = self._total(reward - common - gain)
            bias = relative - self._limit(stationary * relative)
            size = float(abs(bias).max())
            if self._elimination is None:
                error = self.bias_error(reward, gain + common, bias) + error * float(abs(relative).max())
                if not error <= ACCURACY * size and self._can_eliminate:
                    self._stationary = self._eliminated()
                    return self.gain_and_bias(reward)
            elif not self._elimination.underflowed.any():
                # A mean reward is itself rounded, and that adds up over the steps as well.
                doubt = ELIMINATION_ERROR * abs(reward - common) + 4 * EPSILON * abs(reward) + self._dynamics.slack
                error = float(self._total(doubt + self._limit(stationary * doubt)).max())
            else:
                error = inf
        return gain + common, bias, error if error < inf else inf

    def bias_error(self, reward: Floats, gain: Floats, bias: Floats) -> float:
        """The most that a bias is off, but for its mean in each class: its residual, over the steps to a reference."""
        acts = ~self._dynamics.terminal
        least, most = advantages(self._dynamics._replace(reward=reward[acts]), 1.0, bias)
        residual = float(np.maximum(most - gain[acts], gain[acts] - least).max(initial=0))
        drift = float(abs(np.array(advantages(self._dynamics.unrewarded, 1.0, gain))).max(initial=0))
        if not residual and not drift:
            return 0.0
        steps = float(self._iteration.steps.max())
        return 4 * steps * (residual + drift * steps) if steps < inf else inf

    @property
    def _cut_at(self) -> Integers:
        if self._references is None:
            self._references = self._most_visited(walked(self._chain, self._label))
        return self._references

    def _most_visited(self, shares: Floats) -> Integers:
        """A reference that is seldom visited is slow to reach, which costs digits."""
        (states,) = self.recurrent.nonzero()
        label, shares = self._label[states], np.nan_to_num(shares[states], nan=inf)
        most, chosen = np.zeros(label.max() + 1), np.empty(label.max() + 1, np.int64)
        np.maximum.at(most, label, shares)
        chosen[label] = states
        chosen[label[shares == most[label]]] = states[shares == most[label]]
        return chosen

    @cached_property
    def _iteration(self) -> IterativeSolver:
        choice = self._dynamics.first_choice
        choice[self._cut_at] = NONE
        return IterativeSolver(self._dynamics.following(choice), self._budget)

    @cached_property
    def _front(self) -> int:
        chain = self._iteration.chain
        return factorise(chain, 0.5, flow_order(chain, chain.reward)).front

    @property
    def _can_eliminate(self) -> bool:
        return self._front <= TUNING.widest_front and not self._budget.interrupted()

    @cached_property
    def _stationary(self) -> tuple[Floats, float]:
        """Each class's own distribution, which is that of the visits between returns to its reference."""
        if self._front > TUNING.narrow_front or self._budget.interrupted():
            visits, residual = self._iteration.visits(self._departures())
            stationary = self._shares(visits)
            with np.errstate(all="ignore"):
                errors = self._by_class(np.where(residual > 0, residual * self._iteration.steps, 0))
                error = 2 * float((errors / self._by_class(visits).clip(1)).max())
            if error <= ACCURACY or not self._can_eliminate:
                return stationary, error if error < inf else inf
        return self._eliminated()

    def _eliminated(self) -> tuple[Floats, float]:
        self._budget.linear_solver = "elimination"
        for attempts_left in reversed(range(4)):
            self._elimination = factors = Elimination(self._iteration.chain)
            visits = factors.visits(self._departures())
            if (visits < 1 / ACCURACY).all() or not attempts_left:
                break
            self._references = self._most_visited(visits)
            del self._iteration
        sound = np.isfinite(visits).all() and not factors.underflowed[self.recurrent].any()
        return self._shares(visits), ELIMINATION_ERROR if sound else inf

    def _departures(self) -> Floats:
        departures: Floats = self._moves[self._cut_at].sum(axis=0)
        return departures

    def _shares(self, visits: Floats) -> Floats:
        visits = np.where(self.recurrent, np.nan_to_num(visits, nan=0, posinf=1).clip(0, 1e280), 0)
        visits[self._cut_at] = 1
        shares: Floats = visits / self._by_class(visits)[self._label]
        return shares

    def _by_class(self, numbers: Floats) -> Floats:
        return np.bincount(self._label[self.recurrent], numbers[self.recurrent]).astype(float)

    def _total(self, reward: Floats) -> Floats:
        """The expected sum of the rewards before a reference is reached."""
        reward = reward.copy()
        reward[self._cut_at] = 0
        return (self._elimination or self._iteration).solve(reward)

    def _limit(self, weighted: Floats) -> Floats:
        """The sum of these numbers over the class in which the chain ends up, as expected from each state."""
        sums = self._by_class(weighted)
        if (sums == sums[0]).all():
            return np.full(len(weighted), sums[0])
        at_references = np.zeros(len(weighted))
        at_references[self._cut_at] = sums
        return np.where(self.recurrent, sums[self._label], self._total(self._moves @ at_references))
