"""The mean of one formula over the draws, for many pairs at once."""

from collections.abc import Sequence

import numpy as np

from markova.declared.distinct import distinct
from markova.declared.evaluation import execute, program
from markova.declared.graph import Node, Reads, needed
from markova.declared.outcomes import Budget, Expansion
from markova.declared.parsing import Parsed
from markova.model.spaces import Space
from markova.types import Floats


class Mean:
    """Pairs that agree in all that the formula reads of them share one enumeration of the draws."""

    def __init__(self, parsed: Parsed, formula: Node, leaves: Sequence[Node]) -> None:
        self._expansion, read = None, [formula]
        if formula.reads & Reads.DRAW:
            drawn = [node for node in needed([formula]) if node.reads & Reads.DRAW]
            operands = dict.fromkeys(operand for node in drawn for operand in node.operands)
            read = [node for node in operands if node.reads and not node.reads & Reads.DRAW]
            self._expansion = expansion_of(parsed, formula, leaves)
        self._read = program(read, leaves)

    def __call__(self, leaves: Floats, budget: Budget) -> Floats:
        """For pairs given as columns of the leaves: a row of means, which are not finite at a fault, and of slacks."""
        read = execute(self._read, leaves, parallel=False)
        if self._expansion is None or not leaves.shape[1]:
            return np.concatenate([read[:1], np.zeros((2 - len(read[:1]), leaves.shape[1]))])
        kinds, kind = distinct(read)
        example = np.empty(kinds.shape[1], np.int64)
        example[kind] = np.arange(len(kind))
        return self._expansion.expand(leaves.take(example, 1), budget)[1].take(kind, 1)


def expansion_of(parsed: Parsed, formula: Node, leaves: Sequence[Node], *, trace: bool = False) -> Expansion:
    """With no next state, so that all outcomes merge."""
    graph = parsed.graph.extended()
    return Expansion(graph, leaves, Space(()), (), graph.constant(0), formula, trace=trace)
