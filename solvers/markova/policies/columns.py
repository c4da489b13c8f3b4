"""Reads a policy that is given as the columns `state`, `action` and `probability`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from markova.errors import Fault, Faults, InvalidInput, Path
from markova.model.records import Records
from markova.model.spaces import Space
from markova.model.validation import sums_to_one
from markova.policy_columns import is_columns
from markova.types import Flags, Floats, Integers


class PolicyRows(NamedTuple):
    """A row for each state and action that the policy may take there. A state without one is undecided."""

    state: Integers  # among the model's
    action: Integers  # positions in the space
    chance: Floats

    def sure(self, n_states: int) -> Integers:
        """The action in each state, or -1 where there are several or none."""
        actions, used = np.full(n_states, -1), self.chance > 0
        state, action = self.state[used], self.action[used]
        actions[state] = action
        actions[state[actions[state] != action]] = -1
        return actions


def read_columns(
    states: Records, actions: Space, terminal: Flags, policy: Mapping[str, Any], path: Path, allow_partial: bool = False
) -> PolicyRows:
    """Checks all but whether each action is available. A partial policy has null for some action."""
    if not is_columns(policy):
        detail = 'Give "uniform", or columns: {"state": {a list for each variable}, "action": {likewise}}.'
        raise InvalidInput(Fault(path, f"This model's states have variables. {detail}"))
    given = Records.read(states.space, policy["state"], (*path, "state"))
    action = Records.read(actions, policy["action"], (*path, "action"), given.count).positions
    chance = np.ones(given.count) if policy.get("probability") is None else np.asarray(policy["probability"], float)
    if not given.count == len(action) == len(chance):
        raise InvalidInput(Fault(path, "The columns must all have the same length."))
    state, faults = states.rows_of(given, (*path, "state")), Faults()
    acts = (action >= 0) & ~(terminal[state] & (not actions.width))
    faults.add_where(
        ~(chance >= 0), lambda row: Fault((*path, "probability", row), "A probability must be from 0 to 1.")
    )
    faults.add_where(
        acts & terminal[state],
        lambda row: Fault((*path, "action"), f"State {given.written(row)} is terminal: leave it out, or give null."),
    )
    (row,) = acts.nonzero()
    sums, covered = np.bincount(state[row], chance[row], states.count), terminal.copy()
    covered[state[row]] = True
    advice = "" if "probability" in policy else " List each state once, or give the column probability."
    faults.add_where(
        covered & ~terminal & ~sums_to_one(sums),
        lambda at: Fault(
            path, f"The action probabilities in state {states.written(at)} sum to {sums[at]:.10g}, not 1.{advice}"
        ),
    )
    covered[state] |= allow_partial
    faults.add_where(~covered, lambda at: Fault(path, f"The policy needs an action for state {states.written(at)}."))
    faults.raise_any()
    return PolicyRows(state[row], action[row], chance[row])
