"""A policy of the caller's own. It stays a rule where a declared model's states cannot be listed."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markova.declared import Declaration, Declared, Rule, Space
from markova.declared.evaluation import evaluate
from markova.declared.parsing import Parsed
from markova.errors import Fault, Faults, InvalidInput, quote
from markova.model import Model
from markova.policies import SpacePolicy, TablePolicy
from markova.policies.listed import checked_stage
from markova.signatures import takes_options
from markova.simulators.declared.agents import FormulaAgent, FormulaAgents
from markova.simulators.declared.system import DeclaredSystem
from markova.simulators.system import StateBuffer, System
from markova.solving.given import GivenPolicyOptions, listed_policy
from markova.types import Floats


@dataclass(frozen=True)
class RulePolicy:
    """A rule with the declaration whose names it reads."""

    declaration: dict[str, Any]
    formulas: dict[str, Any]
    horizon: int | None

    def act(self, states: list[Any], stage: int | None = None, seed: int | None = None) -> list[dict[str, Any] | None]:
        """An object for each state's object, or None for a terminal state. A rule draws nothing."""
        stage, rule = checked_stage(stage, self.horizon), self.rule
        parsed, actions = rule.parsed, Space(rule.parsed.action_variables)
        cells = read_states(parsed, Space(parsed.state_variables), states)
        if not states:
            return []
        given: dict[Any, Any] = {parsed.stage: np.full(len(states), float(stage))}
        given |= dict(zip(parsed.state, cells, strict=True))
        terminal, *rest = evaluate([parsed.terminal, *rule.nodes], given)
        chosen = np.array(rest).reshape(-1, len(states))
        (allowed,) = evaluate([parsed.allowed], given | dict(zip(parsed.action, chosen, strict=True)))
        faults, acts = Faults(), terminal != 1
        faults.add_where(
            acts & (np.isnan(chosen).any(0) | (allowed != 1)),
            lambda at: Fault(("states", at), rule.error(cells[:, at].tolist(), stage).faults[0].detail),
        )
        faults.raise_any()
        objects = iter(actions.objects(chosen[:, acts]))
        return [next(objects) if has_action else None for has_action in acts]

    def agent(self, system: System, buffer: StateBuffer) -> FormulaAgent:
        """Refuses a model in which the rule's names mean something else, and so it would be another policy."""
        if not isinstance(system, DeclaredSystem):
            raise InvalidInput(Fault(("policy",), f"This rule is of a declared model, and {system.name} is not one."))
        own, theirs = map(_definitions, (Declaration.model_validate(self.declaration), system.declared.declaration))
        unread, seen = [list(self.formulas.values())], set[str]()
        while unread:
            for name in own.keys() & set(re.findall(r"\w+", str(unread.pop()))) - seen:
                if theirs.get(name) != own[name]:
                    detail = f"The rule reads {quote(name)}, which this model defines differently. Give a policy_rule."
                    raise InvalidInput(Fault(("policy",), detail))
                seen.add(name)
                unread.append(own[name])
        return FormulaAgents(system, system.declared.rule(self.formulas))(buffer)

    @cached_property
    def rule(self) -> Rule:
        return Rule(Declaration.model_validate(self.declaration), self.formulas, ("policy_rule",))


@takes_options(GivenPolicyOptions)
def given_policy(model: Model | Declared | None, **options: Any) -> TablePolicy | SpacePolicy | RulePolicy:
    """A policy or a rule of your own, checked against the model. A map by label needs none."""
    return checked_policy(model, GivenPolicyOptions(**options))


def checked_policy(
    model: Model | Declared | None, options: GivenPolicyOptions
) -> TablePolicy | SpacePolicy | RulePolicy:
    if not isinstance(model, Declared) or model.enumerable or options.policy_rule is None:
        return listed_policy(model, options)
    policy = RulePolicy(model.declaration.model_dump(exclude_defaults=True), options.policy_rule, options.horizon)
    if (policy.rule.uses_stage or model.uses_stage) and not options.horizon:
        raise InvalidInput(Fault(("horizon",), "The rule or its model uses stage, which needs a horizon."))
    return policy


def read_states(parsed: Parsed, space: Space, states: Any) -> Floats:
    """The coordinates of a caller's states, which must be valid."""
    if not isinstance(states, list | tuple | np.ndarray):
        raise InvalidInput(Fault(("states",), "Give a list of states."))
    coordinates, faults = space.read(list(states), ("states",)), Faults()
    if len(states) and not parsed.valid.is_constant:
        faults.add_where(
            evaluate([parsed.valid], dict(zip(parsed.state, coordinates, strict=True)))[0] != 1,
            lambda at: Fault(("states", at), f"{space.written(coordinates[:, at])} is not a valid state."),
        )
    faults.raise_any()
    return coordinates


def _definitions(declaration: Declaration) -> dict[str, Any]:
    return {**declaration.constants, **declaration.let, **declaration.measures}
