"""What planning needs of a model: a mean reward and a row of transition probabilities for each pair."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markova.compiled import kernel, to_int
from markova.errors import Fault, InvalidInput
from markova.model import Model
from markova.model.groups import offsets, owners
from markova.model.means import weighted_means
from markova.planning.tuning import TUNING
from markova.policies import Choices
from markova.threads import in_parallel
from markova.types import EPSILON, Flags, Floats, Indices, Integers

# The choice of a state that has no pairs
NONE = -1
# The most entries that shared rows may be spelled out to
MOST_COPIED = 50_000_000


class Dynamics(NamedTuple):
    """Every row sums to 1: outcomes that end the episode lead to one more state, which is terminal."""

    first_pair: Indices
    reward: Floats  # for each pair
    row: Indices  # for each pair
    first_entry: Indices  # for each row
    successor: Indices
    probability: Floats
    # A computed Q-value is off by at most `rounding` times the size of the numbers in it, plus `slack`.
    rounding: float
    slack: float
    shared: bool = False  # whether any row serves several pairs
    ascending: bool = False  # whether rows are wide, and every row's successors ascend strictly

    @property
    def n_states(self) -> int:
        return len(self.first_pair) - 1

    @property
    def size(self) -> int:
        """About how many entries the pairs have between them."""
        return len(self.row) * len(self.successor) // max(len(self.first_entry) - 1, 1)

    @property
    def terminal(self) -> Flags:
        terminal: Flags = self.first_pair[1:] == self.first_pair[:-1]
        return terminal

    @property
    def state(self) -> Indices:
        """The state of each pair."""
        return owners(self.first_pair)

    @property
    def first_choice(self) -> Integers:
        return np.where(self.terminal, NONE, self.first_pair[:-1].astype(np.int64))

    def with_reward(self, reward: Floats) -> "Dynamics":
        """With other rewards, which are taken to be exact."""
        return self._replace(reward=reward, slack=0.0)

    @property
    def unrewarded(self) -> "Dynamics":
        return self.with_reward(np.zeros(len(self.row)))

    def following(self, choice: Integers) -> "Dynamics":
        """With only the pairs that a policy chooses."""
        pairs = choice[choice != NONE]
        return self._replace(first_pair=offsets(choice != NONE), reward=self.reward[pairs], row=self.row[pairs])

    def mask_of(self, choice: Integers) -> Flags:
        """The pairs that a policy chooses."""
        pairs = np.zeros(len(self.row), bool)
        pairs[choice[choice != NONE]] = True
        return pairs

    def padded(self, values: Floats | Flags) -> Floats:
        """A model's values, and 0 for the extra terminal state if there is one."""
        return np.append(values, np.zeros(self.n_states - len(values)))

    def restricted(self, keep: Flags) -> "Dynamics":
        """With only these pairs. A state that loses them all becomes terminal."""
        return self._replace(first_pair=offsets(keep)[self.first_pair], reward=self.reward[keep], row=self.row[keep])


def dynamics_of(model: Model) -> Dynamics:
    """The model's own arrays, with no copy unless some outcomes end the episode."""
    first_pair, successor = model.first_pair, model.next_state
    if model.terminated is not None:
        first_pair = np.append(first_pair, first_pair[-1])
        successor = np.where(model.terminated, np.uint32(model.n_states), successor)
    row = np.arange(model.n_pairs, dtype=np.uint32)
    first = model.first_outcome
    allowances = _rounding(first) + model.rounding, model.reward_slack
    dynamics = Dynamics(first_pair, model.mean_reward, row, first, successor, model.probability, *allowances)
    return dynamics._replace(ascending=_is_ascending(first, successor))


def sharing_rows(
    first_pair: Indices, reward: Floats, row: Indices, first_entry: Indices, successor: Indices, probability: Floats
) -> Dynamics:
    """For a model that knows which of its pairs have the same row."""
    dynamics = Dynamics(first_pair, reward, row, first_entry, successor, probability, _rounding(first_entry), 0.0)
    return dynamics._replace(shared=True, ascending=_is_ascending(first_entry, successor))


def from_matrix(moves: sparse.csr_array) -> Dynamics:
    """A Markov chain with no rewards. A state with an empty row is terminal."""
    first = moves.indptr.astype(np.uint32)
    acts = first[1:] > first[:-1]
    row, successor = acts.nonzero()[0].astype(np.uint32), moves.indices.astype(np.uint32)
    return Dynamics(offsets(acts), np.zeros(len(row)), row, first, successor, moves.data, _rounding(first), 0.0)


def compact_dynamics_of(model: Model) -> Dynamics:
    """With equal rows stored once, where that leaves a quarter of them or fewer.

    It often does: in an inventory, all orders that bring the stock to one level have the same row.
    """
    dynamics = model.derived(dynamics_of)
    if len(dynamics.successor) < max(TUNING.shared_rows_from, TUNING.short_row * model.n_pairs):
        return dynamics
    bits = dynamics.probability.view(np.uint64)
    row, originals = _distinct_rows(dynamics.first_entry, dynamics.successor, bits, model.n_pairs // 4)
    if not len(originals):
        return dynamics
    first_entry, successor, probability = copy_rows(dynamics, originals)
    return dynamics._replace(
        row=row, first_entry=first_entry, successor=successor, probability=probability, shared=True
    )


def under_policy(model: Model, choices: Choices) -> Dynamics:
    """The Markov chain that a policy makes, as dynamics in which no state has a choice.

    Several policies give their states end to end, each with the extra terminal state if there is one.
    """
    dynamics, first = model.derived(dynamics_of), choices.first
    if dynamics.n_states > model.n_states:
        ends = np.arange(model.n_states, len(first), model.n_states)
        first = np.insert(first, ends, first[ends])
    chosen = Dynamics(first, dynamics.reward.take(choices.pair), dynamics.row.take(choices.pair), *dynamics[3:])
    acts = ~chosen.terminal
    if len(chosen.row) == np.count_nonzero(acts):
        return chosen
    if chosen.shared and chosen.size > MOST_COPIED:
        detail = "The policy mixes too many actions for a model of this size. Give fewer in each state."
        raise InvalidInput(Fault(("policy",), detail))
    first_chosen = np.append(first[:-1][acts], first[-1])
    reward, slack = weighted_means(first_chosen, choices.chance, chosen.reward)
    first_copied, successor, probability = copy_rows(dynamics, chosen.row)
    probability *= choices.chance.repeat(np.diff(first_copied))
    row, first_entry = np.arange(len(reward), dtype=np.uint32), first_copied[first_chosen]
    allowances = _rounding(first_entry) + model.rounding, dynamics.slack + 2 * slack
    return Dynamics(offsets(acts), reward, row, first_entry, successor, probability, *allowances)


def ending_by_chance(dynamics: Dynamics, chance: float) -> Dynamics:
    """With one more terminal state, to which every pair leads with this chance. That is what a discount does."""
    ends = dynamics.first_entry[1:].astype(np.int64)
    first_entry = offsets(np.diff(dynamics.first_entry) + 1)
    return dynamics._replace(
        first_pair=np.append(dynamics.first_pair, dynamics.first_pair[-1]),
        first_entry=first_entry,
        successor=np.insert(dynamics.successor, ends, dynamics.n_states),
        probability=np.insert((1 - chance) * dynamics.probability, ends, chance),
        rounding=dynamics.rounding + 2 * EPSILON,
        ascending=False,
    )


def copy_rows(dynamics: Dynamics, rows: Indices, node: Indices | None = None) -> tuple[Indices, Indices, Floats]:
    """These rows laid end to end, as `first_entry`, `successor` and `probability`. `node` renumbers the states."""
    first = _laid_out(dynamics.first_entry, rows)
    successor, probability = np.empty(first[-1], np.uint32), np.empty(first[-1])
    node = np.arange(dynamics.n_states, dtype=np.uint32) if node is None else node
    in_parallel(_copy_rows, first, dynamics, rows, node, first, successor, probability)
    return first, successor, probability


def renumbered(dynamics: Dynamics, pairs: Integers, first_pair: Indices, node: Indices) -> Dynamics:
    """Dynamics of just these pairs, in this order, in which state s has become `node[s]`."""
    rows, row = dynamics.row.take(pairs), np.arange(len(pairs), dtype=np.uint32)
    if dynamics.shared:
        rows, row = np.arange(len(dynamics.first_entry) - 1, dtype=np.uint32), rows
    kept = dynamics.rounding, dynamics.slack, dynamics.shared
    return Dynamics(first_pair, dynamics.reward.take(pairs), row, *copy_rows(dynamics, rows, node), *kept)


@kernel(allocates=True)
def _laid_out(first_entry: Indices, rows: Indices) -> Indices:
    first = np.zeros(len(rows) + 1, np.uint32)
    for i in range(len(rows)):
        first[i + 1] = first[i] + (first_entry[rows[i] + 1] - first_entry[rows[i]])
    return first


@kernel()
def _copy_rows(
    start: int,
    stop: int,
    dynamics: Dynamics,
    rows: Indices,
    node: Indices,
    first: Indices,
    successor: Indices,
    probability: Floats,
) -> None:
    for i in range(start, stop):
        source = dynamics.first_entry[rows[i]]
        for offset in range(first[i + 1] - first[i]):
            successor[first[i] + offset] = node[dynamics.successor[source + offset]]
            probability[first[i] + offset] = dynamics.probability[source + offset]


def _rounding(first_entry: Indices) -> float:
    """A row of k entries costs kε/2 to sum and kε in its probabilities. The mean reward and the rest cost 12ε."""
    return (2 * _widest(first_entry) + 12) * EPSILON


def _is_ascending(first: Indices, successor: Indices) -> bool:
    return len(successor) >= TUNING.wide_row * (len(first) - 1) and all(in_parallel(_ascend, first, first, successor))


@kernel()
def _ascend(start: int, stop: int, first: Indices, successor: Indices) -> bool:
    for row in range(start, stop):
        entries, falls = successor[first[row] : first[row + 1]], False
        for i in range(len(entries) - 1):
            falls |= entries[i] >= entries[i + 1]
        if falls:
            return False
    return True


@kernel()
def _widest(first: Indices) -> int:
    widest = 0
    for row in range(len(first) - 1):
        widest = max(widest, to_int(first[row + 1] - first[row]))
    return widest


@kernel(allocates=True)
def _distinct_rows(first: Indices, successor: Indices, bits: Any, most: int) -> tuple[Indices, Indices]:
    """Each row's number among the distinct rows, and a row of each number. No rows if there are more than `most`."""
    n_rows = len(first) - 1
    number = np.empty(n_rows, np.uint32)
    original = np.empty(most, np.uint32)
    size = 2
    while size < 2 * most:
        size *= 2
    table = np.zeros(size, np.uint32)  # a hash table of numbers, from 1
    count = 0
    for row in range(n_rows):
        begin, end = first[row], first[row + 1]
        digest = np.uint64(0)
        for entry in range(begin, end):
            digest += (np.uint64(successor[entry]) + bits[entry]) * (np.uint64(successor[entry]) | np.uint64(1))
        digest = (digest ^ (digest >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(digest >> np.uint64(32)) & (size - 1)
        while table[slot] and not _same_row(first, successor, bits, original[table[slot] - 1], row):
            slot = (slot + 1) & (size - 1)
        if not table[slot]:
            if count == most:
                return number, original[:0]
            original[count] = row
            count += 1
            table[slot] = count
        number[row] = table[slot] - 1
    return number, original[:count]


@kernel(inline=True)
def _same_row(first: Indices, successor: Indices, bits: Any, one: int, other: int) -> bool:
    size = first[one + 1] - first[one]
    if size != first[other + 1] - first[other]:
        return False
    differs = np.uint64(0)
    for offset in range(size):
        left, right = first[one] + offset, first[other] + offset
        differs |= (bits[left] ^ bits[right]) | np.uint64(successor[left] ^ successor[right])
    return not differs
