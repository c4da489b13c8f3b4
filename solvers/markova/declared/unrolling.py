"""Unrolls formulas into the graph."""

import ast
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from markova.declared import values
from markova.declared.distributions import CONTINUOUS
from markova.declared.functions import DISTRIBUTIONS, FUNCTIONS, continuous
from markova.declared.graph import FormulaError, Graph, Node, Place
from markova.declared.syntax import Tree, names_used, read, refuse, too_deep
from markova.declared.values import Value
from markova.errors import Path, quote
from markova.limits import LIMITS

Scope = Mapping[str, Value]

_CALLABLE = FUNCTIONS | DISTRIBUTIONS
_ROUNDED = {name: continuous(name, rounded=True) for name in CONTINUOUS}
_signature = cache(inspect.signature)


class Unroller:
    """Holds the names that formulas may use. Each is unrolled once, when it is first used."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.definitions: dict[str, Callable[[], Value]] = {"pi": lambda: self.graph.constant(math.pi)}
        self.uses: dict[Path, set[str]] = {}  # the names in each formula
        self._values: dict[str, Value] = {}
        self._trees: dict[Path, Tree] = {}
        self._characters = self._depth = 0

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Gives a place to the nodes that are made, and to the mistakes that are found."""
        outer, self.graph.place = self.graph.place, place
        try:
            yield
        except FormulaError as error:
            refuse(self.graph.place, str(error))
        except RecursionError:
            refuse(Place(place.path), too_deep())
        finally:
            self.graph.place = outer

    @contextmanager
    def knowing(self, named: Mapping[str, Value]) -> Iterator[None]:
        """Lets the formulas that are read meanwhile use these names too, unless they mean something else."""
        new = {name: value for name, value in named.items() if name not in self.definitions}
        self.definitions |= {name: partial(new.__getitem__, name) for name in new}
        try:
            yield
        finally:
            for name in new:
                del self.definitions[name]
                self._values.pop(name, None)

    def check(self, path: Path, formula: Any) -> set[str]:
        """Checks the syntax and names of a formula, or a list of them, and gives the names."""
        if path not in self.uses:
            with self.at(Place(path)):
                self.uses[path] = self._check(path, formula)
        return self.uses[path]

    def _check(self, path: Path, formula: Any) -> set[str]:
        self.graph.spend(len(path))
        if isinstance(formula, list | tuple):
            return set().union(*(self.check((*path, at), item) for at, item in enumerate(formula)))
        if isinstance(formula, dict) or formula is None:
            raise FormulaError(f"Give a formula as text, or a number, and not {quote(formula)}.")
        if not isinstance(formula, str):
            return set()
        self._trees[path] = tree = read(path, formula)
        self._characters += len(formula)
        if self._characters > LIMITS.declared_characters:
            raise FormulaError(f"The formulas have more than the limit of {LIMITS.declared_characters:,} characters.")
        return names_used(tree, self.definitions, may_draw=path[0] in ("random", "start"))

    def unroll(self, path: Path, formula: Any) -> Value:
        self.check(path, formula)
        with self.at(Place(path)):
            if isinstance(formula, list | tuple):
                return [self.unroll((*path, at), item) for at, item in enumerate(formula)]
            if isinstance(formula, str):
                return self._visit(self._trees[path], self._trees[path].body, {})
            return values.literal(self.graph, formula)

    def named(self, name: str) -> Value:
        if name not in self._values:
            self._values[name] = self.definitions[name]()
        return self._values[name]

    def _visit(self, tree: Tree, part: ast.expr, scope: Scope) -> Value:
        outer, self.graph.place = self.graph.place, tree.place(part)
        self.graph.spend(1)
        self._depth += 1
        if self._depth > LIMITS.formula_depth:
            refuse(Place(tree.path), too_deep())
        value = self._meaning(tree, part, scope)
        self._depth -= 1
        self.graph.place = outer
        return value

    def _meaning(self, tree: Tree, part: ast.expr, scope: Scope) -> Value:
        graph = self.graph

        def visit(child: ast.expr) -> Value:
            return self._visit(tree, child, scope)

        match part:
            case ast.Constant(value):
                return values.literal(graph, value)
            case ast.Name(name):
                return scope[name] if name in scope else self.named(name)
            case ast.List(items) | ast.Tuple(items):
                return self._spread(tree, items, scope)
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return [self._visit(tree, item, inner) for inner in self._scopes(tree, loops, scope)]
            case ast.BinOp(left, operator, right):
                return values.arithmetic(graph, operator, visit(left), visit(right))
            case ast.UnaryOp(ast.Not(), operand):
                return values.negation(graph, visit(operand))
            case ast.UnaryOp(sign, operand):
                op = "subtract" if isinstance(sign, ast.USub) else "add"
                return graph.apply(op, graph.constant(0), values.number(visit(operand)))
            case ast.BoolOp(joint, operands):
                return self._short_circuit(map(visit, operands), stops_if=isinstance(joint, ast.Or))
            case ast.Compare(left, comparisons, rights):
                return values.every(graph, self._comparisons(visit(left), comparisons, map(visit, rights)))
            case ast.IfExp(test, then, otherwise):
                condition = values.condition(graph, visit(test))
                if condition.is_constant:
                    return visit(then if condition.detail else otherwise)
                return values.choose(graph, condition, visit(then), visit(otherwise))
            case ast.Subscript(container, ast.Slice(start, stop, step)):
                whole = visit(container)
                ends: list[Any] = [
                    end and values.known_integer(graph, visit(end), "A slice") for end in (start, stop, step)
                ]
                if ends[2] == 0 or not isinstance(whole, list):
                    raise FormulaError("Only a list can be sliced, and by a step other than 0.")
                return values.items(graph, whole[slice(*ends)])
            case ast.Subscript(container, key):
                return values.subscript(graph, visit(container), visit(key))
            case ast.Call(ast.Name("round"), [ast.Call(ast.Name(name)) as inner]) if name in CONTINUOUS:
                return self._call(tree, name, _ROUNDED[name], inner, scope)
            case ast.Call(ast.Name(name)):
                return self._call(tree, name, _CALLABLE[name], part, scope)
        raise FormulaError("This is not part of the formula language.")

    def _spread(self, tree: Tree, parts: Sequence[ast.expr], scope: Scope) -> list[Value]:
        spread: list[Value] = []
        for part in parts:
            if isinstance(part, ast.Starred):
                spread += values.items(self.graph, self._visit(tree, part.value, scope))
            else:
                spread.append(self._visit(tree, part, scope))
        return spread

    def _scopes(self, tree: Tree, loops: Sequence[ast.comprehension], scope: Scope) -> Iterator[Scope]:
        for item in values.items(self.graph, self._visit(tree, loops[0].iter, scope)):
            inner = {**scope, **self._bound(loops[0].target, item)}
            self.graph.spend(len(inner) // 16)
            yield from self._scopes(tree, loops[1:], inner) if loops[1:] else [inner]

    def _bound(self, target: Any, value: Value) -> Scope:
        if isinstance(target, ast.Name):
            return {target.id: value}
        items = values.items(self.graph, value)
        if len(items) != len(target.elts):
            raise FormulaError(f"There are {len(target.elts)} names for {values.describe(value)}.")
        return {name: v for pair in zip(target.elts, items, strict=True) for name, v in self._bound(*pair).items()}

    def _short_circuit(self, operands: Iterator[Value], *, stops_if: bool) -> Value:
        """Python's `or` stops if an operand is true, and `and` if one is false. Each gives that operand."""
        result = next(operands)
        while True:
            test = values.condition(self.graph, result)
            if (test.is_constant and bool(test.detail) == stops_if) or (following := next(operands, None)) is None:
                return result
            if test.is_constant:
                result = following
            elif isinstance(following, Node) and (following.kind == "text") == (test.kind == "text"):
                result = self.graph.choose(test, *((test, following) if stops_if else (following, test)))
            else:
                raise FormulaError("Both sides of 'and' and 'or' must be numbers, or both text. Compare first.")

    def _comparisons(self, left: Value, operators: Sequence[ast.cmpop], rights: Iterator[Value]) -> Iterator[Node]:
        for operator, right in zip(operators, rights, strict=True):
            yield values.compare(self.graph, operator, left, right)
            left = right

    def _call(self, tree: Tree, name: str, function: Callable[..., Value], call: ast.Call, scope: Scope) -> Value:
        arguments = self._spread(tree, call.args, scope)
        named = {str(keyword.arg): self._visit(tree, keyword.value, scope) for keyword in call.keywords}
        try:
            _signature(function).bind(self.graph, *arguments, **named)
        except TypeError as error:
            expected = ", ".join(list(_signature(function).parameters)[1:])
            raise FormulaError(f"This does not fit {name}({expected}): {error}.") from None
        return function(self.graph, *arguments, **named)
