"""Derives the steps of an expectation from the graph, by summing out one draw at a time (variable elimination).

What is known between two steps is a list of axes. A step replaces the axes that it reads by axes of the values that
later operations still need. The product of the axes holds every combination that can occur, and may hold others.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from markova.declared.distinct import Distinct, distinct
from markova.declared.distributions import tables
from markova.declared.evaluation import evaluate
from markova.declared.graph import Node, needed
from markova.declared.staging.axes import Axis, cells
from markova.declared.staging.steps import Meter, Step, Tabulator
from markova.declared.staging.tuning import TUNING
from markova.limits import LIMITS
from markova.types import Floats, Indices

_USUAL_WIDTH = 30  # of a draw whose arguments vary
_NODES_TO_CHOOSE_AN_ORDER = 500_000  # visited in all
_MOST_TRIALS = 6
_FEW_MORE_ROWS = 2
_WORK_OF_A_VISIT = 10_000  # in Python, as operations on columns


class Expectation(NamedTuple):
    levels: list[list[Axis]]  # the axes before each step, and after the last
    steps: list[Step]  # one at least
    # The roots' values, a row for each, along the axis of the last level that decides them. None has the constant ones.
    roots: dict[Axis | None, dict[int, Floats]]

    @property
    def roundings(self) -> int:
        """The most that lie between a value at the last level and its expectation."""
        return sum(step.longest + 2 for step in self.steps)


def eliminate(axes: Sequence[Axis], roots: Sequence[Node], meter: Meter, ends: Node | None = None) -> Expectation:
    """The steps from what the axes give to the roots. Outcomes at which `ends` is true are left out."""
    return _Elimination(axes, roots, ends, meter).finish()


class _Move(NamedTuple):
    """A step that has not been tabulated."""

    draw: Node | None
    targets: Sequence[Node]
    before: list[Axis]
    kept: list[Node]
    resolves_ending: bool


class _Elimination:
    def __init__(self, axes: Sequence[Axis], roots: Sequence[Node], ends: Node | None, meter: Meter) -> None:
        self._roots, self._meter = roots, meter
        self._ends = None if ends is None or (ends.is_constant and not ends.detail) else ends
        self._widths: dict[Node, float] = {}
        self._steps: list[Step] = []
        read = set(needed(self._goals(), [node for axis in axes for node in axis.nodes]))
        self._know([axis for axis in axes if not read.isdisjoint(axis.nodes)])
        self._levels = [self._axes]

    def finish(self) -> Expectation:
        self._compress(self._inputs_of([node for node in self._order if self._awaits[node]], self._goals()))
        while self._draws:
            draw = self._next_draw()
            self._compress(self._inputs_of(self._move_of(draw)[1].targets))
            self._take(self._move_of(draw)[1])
        while self._ends is not None:
            self._take(self._move([self._ends]))
        while spread := [root for root in self._roots if self._reads[root].bit_count() > 1]:
            self._take(self._move(spread[:1]))
        if not self._steps:
            self._take(self._move([]))
        found: dict[Axis | None, dict[int, Floats]] = {}
        for at, root in enumerate(self._roots):
            axis = next(iter(self._axes_in(self._reads[root])), None)
            found.setdefault(axis, {})[at] = (axis.evaluate([root]) if axis else evaluate([root], {}))[0]
        return Expectation(self._levels, self._steps, found)

    def _goals(self) -> list[Node]:
        return [*self._roots, *([self._ends] if self._ends else [])]

    def _know(self, axes: Sequence[Axis]) -> None:
        """Finds, as bit masks, which axes each node that is still needed reads, and which draws it awaits."""
        self._axes = list(axes)
        self._order = needed(self._goals(), [node for axis in axes for node in axis.nodes])
        self._meter.spend(len(self._order) * _WORK_OF_A_VISIT)
        self._home = {node: axis for axis in axes for node in axis.nodes}
        self._bit = {axis: 1 << at for at, axis in enumerate(axes)}
        self._reads, self._awaits, self._draws = dict[Node, int](), dict[Node, int](), dict[Node, int]()
        for node in self._order:
            reads = awaits = 0
            if node in self._home:
                reads = self._bit[self._home[node]]
            else:
                for operand in node.operands:
                    reads, awaits = reads | self._reads[operand], awaits | self._awaits[operand]
                if node.op == "draw":
                    self._draws[node] = 1 << len(self._draws)
                    awaits |= self._draws[node]
            self._reads[node], self._awaits[node] = reads, awaits

    def _axes_in(self, mask: int) -> list[Axis]:
        return [axis for axis in self._axes if self._bit[axis] & mask]

    def _inputs_of(self, users: Iterable[Node], others: Iterable[Node] = ()) -> list[Node]:
        """The operands of the users, and the others, that vary and await no draw."""
        read = {*others, *(operand for node in users for operand in node.operands)}
        return [node for node in self._order if node in read and self._reads[node] and not self._awaits[node]]

    def _move(self, targets: Sequence[Node], draw: Node | None = None) -> _Move:
        """Computes the targets, and whatever else follows from a single one of the axes that they read."""
        before = self._axes_in(reduce(or_, (self._reads[node] for node in targets), 0))
        singles = {self._bit[axis] for axis in before}
        done = {*needed(targets, self._home)}
        done.update(node for node in self._order if self._reads[node] in singles and not self._awaits[node])
        later = [node for node in self._order if node not in done and node not in self._home]
        wanted = {*self._roots, *(operand for node in later for operand in node.operands)}
        kept = [node for node in self._order if node in done and node in wanted]
        kept = [node for node in kept if self._reads[node] or self._awaits[node]]
        return _Move(draw, targets, before, kept, self._ends in done)

    def _next_draw(self) -> Node:
        """Of the draws whose arguments are known, the one that seems to leave the smallest array."""
        ready = [draw for draw, bit in self._draws.items() if self._awaits[draw] == bit]
        most = max(_NODES_TO_CHOOSE_AN_ORDER // (len(self._order) * (len(self._draws) + len(self._steps))), 1)
        scored = {draw: self._move_of(draw) for draw in ready[:most]}
        if 1 < len(scored) <= _MOST_TRIALS:
            return min(scored, key=lambda draw: self._tried(*scored[draw]))
        return min(scored, key=lambda draw: scored[draw][0])

    def _tried(self, estimate: float, move: _Move) -> float:
        """A small move's true growth. The estimate misses that kept values may go together."""
        assert move.draw is not None
        if cells(move.before) * self._width(move.draw) > TUNING.small_step:
            return estimate
        found = Tabulator(move.before, move.kept, self._meter, move.draw).tabulate()
        assert found is not None
        self._meter.entries -= len(found.matrix.outcome)
        return int(found.values.shape[1]) / cells(move.before)

    def _move_of(self, draw: Node) -> tuple[float, _Move]:
        """The factor by which the array seems to grow, and the move. That either computes all that the draw decides,
        or, where no outcomes would merge by that, leaves the draw as an axis."""
        eager = self._move([node for node in self._order if self._awaits[node] == self._draws[draw]], draw)
        lazy = self._move([draw], draw)
        growth, lazy_growth, outcomes = self._growth(eager), self._growth(lazy), cells(eager.before) * self._width(draw)
        is_cheap = outcomes <= TUNING.small_step or cells(eager.before) <= _FEW_MORE_ROWS * cells(lazy.before)
        if is_cheap or (growth < lazy_growth and cells(eager.before) <= LIMITS.staged_entries / 4):
            return growth, eager
        return lazy_growth, lazy

    def _growth(self, move: _Move) -> float:
        assert move.draw is not None
        count: dict[Node, float] = {}
        for node in needed(move.kept, self._home):
            if node in self._home or node is move.draw:
                most = self._width(node) if node is move.draw else self._home[node].size
            else:
                counts = [count[operand] for operand in node.operands]
                adds = node.op in ("min", "max", "if") or (node.op in ("add", "subtract") and node.kind == "whole")
                most = sum(counts) - 1 if adds else math.prod(counts)
            count[node] = min(most, 1e30, node.high - node.low + 1 if node.kind != "real" else math.inf)
        after = 1.0
        for block, axis in self._blocks(move):
            after *= min(math.prod(count[node] for node in block), axis.size if axis else math.inf)
        return min(after / cells(move.before), self._width(move.draw))

    def _width(self, draw: Node) -> float:
        if draw not in self._widths:
            self._widths[draw] = min(draw.high - draw.low + 1, _USUAL_WIDTH)
            if all(operand.is_constant for operand in draw.operands):
                self._widths[draw] = len(tables(draw, np.array([[node.detail] for node in draw.operands])).values)
        return self._widths[draw]

    def _blocks(self, move: _Move) -> list[tuple[list[Node], Axis | None]]:
        """What is kept, by the one axis that decides it, and then the rest."""
        own: dict[int, list[Node]] = {self._bit[axis]: [] for axis in move.before}
        rest: list[Node] = []
        for node in move.kept:
            (rest if self._awaits[node] else own.get(self._reads[node], rest)).append(node)
        return [*zip(own.values(), move.before, strict=True), (rest, None)]

    def _compress(self, nodes: list[Node]) -> None:
        """Takes a step to each group of the nodes that shares axes, if many combinations meet there."""
        varies = sum(self._bit[axis] for axis in self._axes if axis.size > 1)
        groups: dict[int, list[Node]] = {}
        for node in nodes:
            if mask := self._reads[node] & varies:
                joined = [other for other in groups if other & mask]
                members = [member for other in joined for member in groups.pop(other)]
                groups[reduce(or_, joined, mask)] = [*members, node]
        for group in groups.values():
            move = self._move([node for node in group if node in self._reads])
            if cells(move.before) <= TUNING.trial_rows:
                self._take(move, TUNING.compression * cells(move.before))

    def _take(self, move: _Move, most: float = math.inf) -> None:
        """Does nothing if more than `most` combinations would be left."""
        *own, (rest, _) = self._blocks(move)
        # An axis that loses no combination stays as it is, and what follows from such axes is not kept beside them.
        stay = [
            axis for block, axis in own if axis and block and distinct(axis.evaluate(block))[0].shape[1] == axis.size
        ]
        if cells(stay) > most:
            return
        follows, targets = sum(self._bit[axis] for axis in stay), set(move.targets)
        rest = [node for node in rest if self._awaits[node] or self._reads[node] & ~follows or node in targets]
        computed = {*needed(move.kept, self._home), *self._home}
        read_later = {operand for node in self._order if node not in computed for operand in node.operands}
        blocks = [(list(axis.nodes), axis) if axis in stay else (block, None) for block, axis in own if axis]
        blocks += [([node for node in rest if node not in read_later], None)]
        blocks += [([node], None) for node in rest if node in read_later]
        nodes = [node for block, _ in blocks for node in block]

        ends = self._ends if move.resolves_ending else None
        strict = [node for node in nodes if node in self._roots] if ends is self._ends else []
        found = Tabulator(move.before, nodes, self._meter, move.draw, ends, strict).tabulate(most)
        if found is None:
            return
        if not len(found.matrix.outcome):  # so that the axes which stay are given a combination that they have
            found.values[[nodes.index(node) for axis in stay for node in axis.nodes], 0] = [
                value for axis in stay for value in axis.values[:, 0]
            ]
        after, positions = _split([(block, axis) for block, axis in blocks if block], found.values)
        self._steps.append(Step(move.before, after, found.matrix, positions, found.longest))
        self._ends = None if ends else self._ends
        self._know([*(axis for axis in self._axes if axis not in move.before), *after])
        self._levels.append(self._axes)


def _split(blocks: list[tuple[list[Node], Axis | None]], values: Floats) -> tuple[list[Axis], list[Indices]]:
    """Axes for a step's outcomes, and each outcome's position on them. A block that varies freely is an axis alone."""
    nodes = [node for block, _ in blocks for node in block]
    row, room = {node: at for at, node in enumerate(nodes)}, TUNING.padding * values.shape[1]
    axes, positions = [], []
    joint, position = values, np.arange(values.shape[1], dtype=np.uint32)
    for block, staying in blocks:
        own, others = Distinct(len(block)), [node for node in nodes if node not in block]
        if staying:
            own.number(staying.values)
        own_position = own.number(values[[row[node] for node in block]])
        left, left_position = distinct(joint[[nodes.index(node) for node in others]])
        if own.count * left.shape[1] <= room:
            axes.append(staying or Axis(tuple(block), own.values))
            positions.append(own_position)
            nodes, joint, position, room = others, left, left_position[position], room / own.count
    return ([*axes, Axis(tuple(nodes), joint)], [*positions, position]) if nodes else (axes, positions)
