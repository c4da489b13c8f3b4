"""Checks a policy or a rule of the caller's own, and lists it, so that it can act and be compared as a solve's can."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from markova.declared import Declared
from markova.declared.evaluation import evaluate
from markova.errors import Fault, Faults, InvalidInput, Path, in_the_model
from markova.model import Model, Records, from_table
from markova.model.labels import PLAIN_INTEGER
from markova.options import CheckedOptions, PolicyOption, RuleOption
from markova.planning import EvaluateOptions
from markova.planning.widening import fitted
from markova.policies import SpacePolicy, TablePolicy, read_policies
from markova.policies.columns import PolicyRows, read_columns
from markova.policies.listed import count_of
from markova.policies.results import actions_of, from_rows
from markova.policy_columns import is_columns, split_stages
from markova.solving.formulas import RuleAtStage, for_declared, for_table

ROWS_AT_ONCE = 2**16


class GivenPolicyOptions(CheckedOptions):
    policy: PolicyOption | None = None
    """A map from state to an action or to a map of action probabilities, columns, or `uniform`."""
    policy_rule: RuleOption | None = None
    """In place of `policy`, each action variable as a formula of the state. For a table or a template, `action` as a
    formula of `state`."""
    policy_by_stage: list[PolicyOption] | None = Field(default=None, min_length=1)
    """One policy for each decision, in place of `policy`."""
    horizon: int | None = Field(default=None, ge=1)
    """The number of decisions, for a rule or a model that reads `stage`."""

    _split_stages = model_validator(mode="before")(split_stages)

    @property
    def stages(self) -> int | None:
        return len(self.policy_by_stage) if self.policy_by_stage else self.horizon

    def _find_conflicts(self, faults: Faults) -> None:
        if sum(each is not None for each in (self.policy, self.policy_by_stage, self.policy_rule)) != 1:
            faults.add(("policy",), "Give one of policy, policy_by_stage and policy_rule.")
        if self.horizon not in (None, self.stages):
            faults.add(("horizon",), f"The policy has {self.stages} stages. Leave horizon out.")


def listed_policy(model: Model | Declared | None, options: GivenPolicyOptions) -> TablePolicy | SpacePolicy:
    """The policy in each of the model's states. With no model, its states and actions are those that it names."""
    model = fitted(model, options) if model else _named_by(options)
    fields = {name: vars(options)[name] for name in GivenPolicyOptions.model_fields} | {"horizon": options.stages}
    asked = EvaluateOptions(discount=1).model_copy(update=fields)
    with in_the_model():
        asked = for_declared(model, asked) if isinstance(model, Declared) else for_table(model, asked)
        stages: list[Any] = asked.policy_by_stage or [asked.policy] * (asked.horizon or 1)
        paths = [("policy_by_stage", at) if asked.policy_by_stage else ("policy",) for at in range(len(stages))]
        if isinstance(model, Model):
            parts = [_in_table(model, *each) for each in zip(stages, paths, strict=True)]
        elif options.policy_rule is not None:
            by_stage = [Records(model.actions, rule.actions()) for rule in stages if isinstance(rule, RuleAtStage)]
            return SpacePolicy.of(Records(model.states), by_stage if asked.horizon else by_stage[0])
        else:
            numbers = range(len(stages)) if asked.horizon else [None]
            parts = [_in_declared(model, *each) for each in zip(stages, paths, numbers, strict=True)]
    states = model.state_list if isinstance(model, Model) else Records(model.states)
    actions = Records(model.actions) if isinstance(model, Declared) else actions_of(model)
    slot = np.concatenate([rows.state + at * count_of(states) for at, rows in enumerate(parts)])
    _, action, chance = map(np.concatenate, zip(*parts, strict=True))
    return from_rows(states, slot, actions.take(action), chance, asked.horizon)


def _in_table(model: Model, policy: Any, path: Path) -> PolicyRows:
    choices = read_policies(model, {path: policy}, allow_partial=path == ("policy",))
    state, action = (column[choices.pair].astype(np.int64) for column in (model.state, model.action))
    return PolicyRows(state, action, choices.chance)


def _in_declared(declared: Declared, policy: Any, path: Path, stage: int | None) -> PolicyRows:
    declared.check_stage(stage)
    if policy == "uniform":
        return _in_table(declared.listed(stage), policy, path)
    terminal = declared.terminal  # which refuses states that cannot be listed
    states, actions, parsed = Records(declared.states), Records(declared.actions), declared.parsed
    given = read_columns(states, declared.actions, terminal, policy, path, path == ("policy",))
    pairs, which = np.unique(given.state * actions.count + given.action, return_inverse=True)
    chance = np.bincount(which, given.chance) / np.bincount(given.state, given.chance)[pairs // actions.count]
    state, action = np.divmod(pairs[chance > 0], actions.count)
    for first in range(0, len(state), ROWS_AT_ONCE):
        some = slice(first, first + ROWS_AT_ONCE)
        cells = *declared.states.coordinates(state[some]), *declared.actions.coordinates(action[some]), stage or 0
        leaves = dict(zip([*parsed.state, *parsed.action, parsed.stage], cells, strict=True))
        if (refused := evaluate([parsed.allowed], leaves)[0] != 1).any():
            row = first + refused.argmax()
            detail = f"State {states.written(state[row])} has no action {actions.written(action[row])}."
            raise InvalidInput(Fault((*path, "action"), detail))
    return PolicyRows(state, action, chance[chance > 0])


def _named_by(options: GivenPolicyOptions) -> Model:
    """A model that has just the policy's states and actions, against which it is checked like any other."""
    policies: list[Any] = options.policy_by_stage or [options.policy]
    if not all(isinstance(policy, Mapping) and not is_columns(policy) for policy in policies):
        detail = "A rule, 'uniform' and states that have variables need the model that they are for. Give model."
        raise InvalidInput(Fault(("model",), detail))
    choices = [(state, choice) for policy in policies for state, choice in policy.items()]
    named = [(state, each if isinstance(each, Mapping) else [each]) for state, each in choices if each is not None]
    if not (pairs := dict.fromkeys((str(state), str(action)) for state, actions in named for action in actions)):
        raise InvalidInput(Fault(("policy",), "Give an action for at least one state."))
    acting, anything = {state for state, _ in pairs}, next(iter(pairs))[1]
    idle = dict.fromkeys((str(state), anything) for state, _ in choices if str(state) not in acting)
    states, actions = map(_labels, zip(*pairs, *idle, strict=True))
    table = {"state": states, "action": actions, "next_state": states, "reward": [0] * len(states)}
    return from_table(table, terminal_states=states[len(pairs) :])


def _labels(texts: tuple[str, ...]) -> list[Any]:
    """JSON's keys are text, so labels that are all written as integers are those integers."""
    return (
        list(map(int, texts)) if all(len(text) < 19 and PLAIN_INTEGER.fullmatch(text) for text in texts) else [*texts]
    )
