"""A finite MDP as flat arrays: states own pairs, and pairs own outcomes."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from markova.errors import quote
from markova.model.groups import owners
from markova.model.means import weighted_means
from markova.model.measures import Measure
from markova.model.records import Records, Spaces
from markova.types import EPSILON, Flags, Floats, Indices, Integers, Labels

Derived = TypeVar("Derived")


class ImpossibleOutcomes(NamedTuple):
    """A table's rows of probability 0, in the order of their pairs. Only the worst case can give them a chance."""

    pair: Indices
    next_state: Indices
    reward: Floats  # which may be -inf
    terminated: Flags
    probability_high: Floats
    measures: Mapping[str, Floats]


class Formulas(NamedTuple):
    """How a table's amounts follow from its measures."""

    amounts: Mapping[str, Any]  # by the name of the column that each stands for
    constants: Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A validated MDP. Build one with `from_table`, `from_arrays` or `from_sparse`.

    A pair is a state with one of its available actions. State s owns the pairs from `first_pair[s]` up to
    `first_pair[s + 1]`, in the order the caller listed them, and a terminal state owns none. Pairs own outcomes in
    the same way. Costs are held as negative rewards, so every algorithm maximises.
    """

    states: Labels
    actions: Labels
    first_pair: Indices

    # For each pair
    action: Indices
    mean_reward: Floats
    first_outcome: Indices

    # For each outcome. Probabilities are positive, and a pair's sum to 1 up to rounding.
    next_state: Indices
    probability: Floats
    reward: Floats | None  # None where it is the pair's mean
    noise_std: Floats | None
    terminated: Flags | None

    start: Floats | None  # a probability for each state
    minimise: bool
    reward_slack: float  # the most that cancellation between gains and losses has cost any mean reward

    _: KW_ONLY
    terminal_values: Floats | None = None  # for each state, as a reward, and 0 where it has actions
    paid_on_arrival: bool = False  # the rewards include the terminal values: see `for_discount`
    rounding: float = 0.0  # the relative error of its probabilities and mean amounts, where a reduction made them
    warnings: tuple[str, ...] = ()  # about what the caller wrote
    ignored_columns: tuple[str, ...] = ()  # of the file that it was read from
    spaces: Spaces | None = None  # where the labels are ascending positions in these, and results are columns
    measures: Mapping[str, Measure] = field(default_factory=dict)

    # A step takes one unit of time, unless the model has one of these two.
    duration: Floats | None = None  # for each outcome
    # For each pair, the sum of its events' rates, of which `probability` holds the shares. At 0 it stays for ever,
    # and its one outcome is its own state.
    exit_rate: Floats | None = None
    reward_rate: Floats | None = None  # for each pair, with `exit_rate`. The other rewards are paid at the events.

    # For each outcome: how well its probability is known
    count: Floats | None = None
    probability_low: Floats | None = None
    probability_high: Floats | None = None
    impossible: ImpossibleOutcomes | None = None

    formulas: Formulas | None = None  # see `markova.with_constants`

    _derived: dict[Any, Any] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"Model({self.n_states} states, {self.n_pairs} pairs, {self.n_outcomes} outcomes)"

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_pairs(self) -> int:
        return len(self.action)

    @property
    def n_outcomes(self) -> int:
        return len(self.next_state)

    @cached_property
    def state(self) -> Indices:
        """The state of each pair."""
        return owners(self.first_pair)

    @cached_property
    def terminal(self) -> Flags:
        return cast(Flags, self.first_pair[1:] == self.first_pair[:-1])

    @cached_property
    def state_list(self) -> Labels | Records:
        """The states as a result lists them."""
        return Records.of(self.spaces.states, self.states) if self.spaces else self.states

    @property
    def is_timed(self) -> bool:
        return self.duration is not None or self.exit_rate is not None

    def written(self, state: int) -> str:
        """A state, for a message."""
        return self.state_list.written(state) if isinstance(self.state_list, Records) else quote(self.states[state])

    def written_pair(self, pair: int) -> str:
        """A pair, for a message."""
        action = self.actions[self.action[pair : pair + 1]]
        name = Records.of(self.spaces.actions, action).written(0) if self.spaces else quote(action[0])
        return f"action {name} in state {self.written(self.state[pair])}"

    def signed(self, amounts: Floats) -> Floats:
        """Turns rewards into the caller's amounts, or back."""
        return 0.0 - amounts if self.minimise else amounts

    def for_discount(self, discount: float) -> "Model":
        """The model with each terminal value added, one step discounted, to the rewards that lead to its state.

        Algorithms can then take terminal states to be worth 0, and get the right value for every other state.
        """
        if self.terminal_values is None or self.paid_on_arrival:
            return self
        own = self.mean_reward.repeat(np.diff(self.first_outcome)) if self.reward is None else self.reward
        # An event's reward is paid on arrival too.
        steps = self.duration if self.duration is not None else int(self.exit_rate is None)
        reward = own + discount**steps * self.terminal_values[self.next_state]
        mean_reward, slack = weighted_means(self.first_outcome, self.probability, reward)
        slack += self.reward_slack + 2 * EPSILON * float(abs(self.terminal_values).max())
        return replace(self, reward=reward, mean_reward=mean_reward, reward_slack=slack, paid_on_arrival=True)

    def with_terminal_values(self, values: Floats) -> Floats:
        """Adds the terminal values to values, as rewards, in which terminal states are worth 0."""
        return values if self.terminal_values is None else values + self.terminal_values

    def measures_at(self, pairs: Integers | slice) -> tuple[Floats, Floats]:
        """The measures' means in these pairs, as [measure][pair], and each measure's slack."""
        measures = self.measures.values()
        return np.array([each.mean[pairs] for each in measures]), np.array([each.slack for each in measures], float)

    def actions_of(self, state: int) -> Labels:
        return self.actions[self.action[self.first_pair[state] : self.first_pair[state + 1]]]

    def action_labels(self, pairs: Integers) -> Labels:
        """The action of each of these pairs, and None for -1."""
        labels = np.append(self.actions, np.array(None)) if pairs.min(initial=0) < 0 else self.actions
        if pairs.size > self.n_pairs:
            return labels.take(np.append(self.action, -1)).take(pairs)
        return labels.take(np.where(pairs < 0, -1, self.action.take(pairs).astype(np.int64)))

    def derived(self, derive: Callable[..., Derived], *aids: Any) -> Derived:
        """The result of `derive(self, *aids)`, cached for as long as the model lives. The aids must not affect it."""
        if derive not in self._derived:
            self._derived[derive] = derive(self, *aids)
        return cast(Derived, self._derived[derive])
