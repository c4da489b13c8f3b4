"""Tells whether two models differ only in their amounts, so that one can use the other's transitions."""

from collections.abc import Sequence
from typing import Any

from markova.declared.graph import Complaint, Node, needed
from markova.declared.parsing import Parsed


def moves_alike(one: Parsed, other: Parsed) -> bool:
    """In all but the reward and the measures. Events have amounts within them, and are never taken to."""
    return one.events is None and other.events is None and _dynamics(one) == _dynamics(other)


def measures_alike(one: Parsed, other: Parsed) -> bool:
    measured = [(list(each.measures), _written(list(each.measures.values()))) for each in (one, other)]
    return moves_alike(one, other) and measured[0] == measured[1]


def _dynamics(parsed: Parsed) -> Any:
    roots = [parsed.valid, parsed.terminal, parsed.allowed, parsed.terminated, *parsed.next, *parsed.timing]
    sizes = len(parsed.timing), parsed.start is None
    return parsed.state_variables, parsed.action_variables, sizes, _written([*roots, *(parsed.start or ())])


def _written(roots: Sequence[Node]) -> list[Any]:
    """A constant stands for itself, since its place in the graph depends on the other constants' values."""
    name, lines = dict[Node, Any](), list[Any]()
    for node in needed(roots):
        name[node] = (node.kind, node.detail) if node.is_constant else len(lines)
        if not node.is_constant:
            detail = None if isinstance(node.detail, Complaint) else node.detail
            lines.append((node.op, node.kind, detail, [name[operand] for operand in node.operands]))
    return [*lines, [name[root] for root in roots]]
