"""Carries a policy over to a model with other states. It is undecided in those that it does not know."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from markova.comparing.scenarios import AnyModel
from markova.declared import Declared
from markova.declared.likeness import measures_alike
from markova.errors import Fault, InvalidInput
from markova.model import Model, Records, Spaces
from markova.planning import Solution
from markova.planning.solution import MeasureValue
from markova.policies import policy_of, read_policies
from markova.policies.differences import common_states
from markova.policy_columns import is_columns

_MOVES = ("first_pair", "next_state", "probability", "terminated", "start", "duration", "exit_rate")


class Baseline:
    """A solution's policy, to be followed in other scenarios."""

    def __init__(self, model: AnyModel, solution: Solution) -> None:
        self._model, self._options = model, policy_of(solution).as_options()
        self._measures = solution.measures if solution.status == "converged" else None

    def measures_in(self, model: AnyModel) -> dict[str, MeasureValue] | None:
        """Those that it has already, where a scenario changes only the reward."""
        own = self._model
        if isinstance(own, Declared) and isinstance(model, Declared):
            return self._measures if measures_alike(own.parsed, model.parsed) else None
        is_shared = isinstance(own, Model) and isinstance(model, Model) and own.measures is model.measures
        return (
            self._measures
            if is_shared and all(vars(own).get(name) is vars(model).get(name) for name in _MOVES)
            else None
        )

    def options_for(self, model: AnyModel) -> dict[str, Any]:
        own = self._model
        if isinstance(own, Model) and isinstance(model, Model):
            fields = ("states", "actions", "first_pair", "action")
            if own.spaces == model.spaces and all(
                np.array_equal(vars(own)[name], vars(model)[name]) for name in fields
            ):
                return self._by_pair
        return carried(self._options, model, drops=True)

    @cached_property
    def _by_pair(self) -> dict[str, Any]:
        """Which is far quicker to read than labels."""
        model = self._model
        assert isinstance(model, Model)
        return _each_policy(self._options, lambda policy: read_policies(model, {("policy",): policy}))


def carried(options: dict[str, Any], model: AnyModel, *, drops: bool = False) -> dict[str, Any]:
    """The options of evaluate. Unless it `drops` them, states that the model lacks are left for evaluate to refuse."""
    spaces = Spaces(model.states, model.actions) if isinstance(model, Declared) else model.spaces

    def one(policy: Any) -> Any:
        if not isinstance(policy, dict) or is_columns(policy) != bool(spaces):
            return policy
        if spaces:
            return _columns(policy, model, spaces) if isinstance(policy["state"], Records) else policy
        assert not isinstance(model, Declared)
        given = {str(state): choice for state, choice in policy.items()}
        known = {state: given.get(state) for state in map(str, model.states[~model.terminal].tolist())}
        return known if drops else known | given

    return _each_policy(options, one)


def _each_policy(options: dict[str, Any], one: Callable[[Any], Any]) -> dict[str, Any]:
    """Stages that share a policy go on sharing it."""
    policy, stages = options.get("policy"), options.get("policy_by_stage")
    distinct = {key: one(each) for key, each in {id(each): each for each in stages or ()}.items()}
    return options | {
        "policy": policy and one(policy),
        "policy_by_stage": stages and [distinct[id(s)] for s in stages],
    }


def _columns(policy: dict[str, Any], model: AnyModel, spaces: Spaces) -> dict[str, Any]:
    if (states := policy["state"]).space == spaces.states:
        return policy
    if set(states.space.headers) != set(spaces.states.headers):
        raise InvalidInput(Fault(("policy",), "This scenario's states have other variables than the policy's."))
    rows, state = common_states(states, Records(spaces.states))
    rows, state = rows[~model.terminal[state]], state[~model.terminal[state]]
    action = Records.read(spaces.actions, policy["action"].take(rows), ("policy", "action"), len(rows)).positions
    chance = np.asarray(policy.get("probability", np.ones(states.count)))[rows]
    unknown = np.setdiff1d(np.arange(spaces.states.count), state)
    return {
        "state": Records(spaces.states, np.append(state, unknown)),
        "action": Records(spaces.actions, np.append(action, np.full(len(unknown), -1))),
        "probability": np.append(chance, np.ones(len(unknown))),
    }
