"""A rule with each combination of its candidates written in, which leaves the model's own names as they are."""

import ast
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from markova.comparing.options import ComparedPolicy
from markova.comparing.result import Settings
from markova.declared import Declared, values
from markova.declared.graph import Place
from markova.declared.parsing import Parser
from markova.declared.rules import of_the_request
from markova.declared.syntax import nearest, read
from markova.declared.unrolling import Unroller
from markova.errors import Fault, InvalidInput, Path, quote
from markova.model import Model


def check_rule(model: Model | Declared, given: ComparedPolicy, path: Path) -> None:
    """Refuses what no scenario could mend: bad syntax, unknown names, and candidates that are of no use."""
    if (rule := given.policy_rule) is None:
        return
    if isinstance(model, Declared):
        reader: Unroller = Parser(model.declaration)
        fixed, actions = {*reader.definitions} - {*model.declaration.constants}, [*model.declaration.action]
    else:
        reader, spaces = Unroller(), model.spaces
        states, actions = (
            ([each.name for each in space.variables] for space in spaces) if spaces else (["state"], ["action"])
        )
        fixed = {*reader.definitions, *states, "stage"}
    reader.definitions |= dict.fromkeys([*fixed, *given.tune], float)  # type: ignore[arg-type]  # which are never called
    with of_the_request(path):
        used = {
            name for action, formula in rule.items() for name in reader.check((*path, "policy_rule", action), formula)
        }
        for name, candidates in given.tune.items():
            for at, candidate in enumerate(candidates):
                with reader.at(Place((*path, "tune", name, at))):
                    values.literal(reader.graph, candidate)
    if unknown := [name for name in rule if name not in actions]:
        detail = f"There is no such variable here. {nearest(unknown[0], actions)}"
        raise InvalidInput(Fault((*path, "policy_rule", unknown[0]), detail))
    for name in given.tune:
        if name in fixed or name not in used:
            detail = (
                "has a meaning in the model. Use another name" if name in fixed else "is not in the rule. Leave it out"
            )
            raise InvalidInput(Fault((*path, "tune", name), f"{quote(name)} {detail}."))


def candidates(given: ComparedPolicy) -> Iterator[tuple[Settings, dict[str, Any]]]:
    """Each combination, and the options of evaluate that give its policy. One with nothing to tune has one."""
    for combination in product(*given.tune.values()):
        tuned = dict(zip(given.tune, combination, strict=True))
        rule = given.policy_rule and {name: _with(tuned, formula) for name, formula in given.policy_rule.items()}
        yield tuned, {"policy": given.policy, "policy_by_stage": given.policy_by_stage, "policy_rule": rule}


def _with(tuned: Mapping[str, Any], formula: Any) -> Any:
    if isinstance(formula, list | tuple):
        return [_with(tuned, item) for item in formula]
    if not (tuned and isinstance(formula, str)):
        return formula
    return ast.unparse(_Substitution(tuned).visit(read((), formula).body))


class _Substitution(ast.NodeTransformer):
    def __init__(self, tuned: Mapping[str, Any]) -> None:
        self._tuned = tuned

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_tuned = node.id in self._tuned and isinstance(node.ctx, ast.Load)
        return ast.parse(repr(self._tuned[node.id]), mode="eval").body if is_tuned else node

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        """A comprehension's own variable hides a tuned name."""
        inner = self
        for loop in node.generators:
            loop.iter, own = inner.visit(loop.iter), {getattr(each, "id", None) for each in ast.walk(loop.target)}
            inner = _Substitution({name: value for name, value in inner._tuned.items() if name not in own})
        node.elt = inner.visit(node.elt)
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        return self.visit_ListComp(node)
