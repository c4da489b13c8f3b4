"""One step of a staged expectation: a sparse matrix from the values known before a draw to those needed after it."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markova.compiled import kernel, to_int
from markova.declared.distinct import Distinct
from markova.declared.distributions import Tables, tables
from markova.declared.evaluation import execute, program
from markova.declared.graph import Node, needed
from markova.declared.outcomes import too_large
from markova.declared.staging.axes import Axis, cells, columns_of
from markova.declared.staging.tuning import TUNING
from markova.limits import LIMITS
from markova.model.groups import offsets
from markova.planning.reductions.reachability import Unresolved
from markova.threads import in_parallel
from markova.types import Flags, Floats, Indices, Integers

_SAMPLE = 256  # rows, from which a step's size is estimated
_PARTS = 64


class Matrix(NamedTuple):
    """Row i owns the entries from `first[i]`. Its chances sum to less than 1 where the episode can end."""

    first: Indices
    outcome: Indices
    chance: Floats
    faulty: (
        Flags  # for each row. No allowed pair may reach one, but a product of axes holds combinations that none does.
    )


class Step(NamedTuple):
    before: list[Axis]  # whose combinations are the rows. The step carries all other axes along.
    after: list[Axis]
    matrix: Matrix
    positions: list[Indices]  # of each outcome, on each axis of `after`
    longest: int  # row, before its outcomes were merged


class Meter:
    """Holds a derivation to the limits on memory and work."""

    def __init__(self, subject: str, interrupted: Callable[[], bool]) -> None:
        self.entries = 0
        self._subject, self._interrupted, self._work = subject, interrupted, 0.0

    def spend(self, work: float) -> None:
        self._work += work
        self.require(self._work, LIMITS.enumeration_work, "operations to prepare")

    def require_entries(self, more: float) -> None:
        self.require(self.entries + more, LIMITS.staged_entries, "entries in its tables")

    def require_cells(self, count: float) -> None:
        self.require(count, LIMITS.staged_cells, "intermediate values")

    def require(self, amount: float, limit: int, what: str) -> None:
        if amount > limit:
            need = (
                f"Even one draw at a time, it needs {float(amount):.2g} {what} or more, and the limit is {limit:.2g}."
            )
            raise too_large("state", f"{self._subject} {need}")
        if self._interrupted():
            raise Unresolved


class Tabulated(NamedTuple):
    matrix: Matrix
    values: Floats  # of the nodes, with a column for each outcome
    longest: int


class Tabulator:
    """Evaluates nodes at every combination of some axes and every value of a draw, and merges equal outcomes.

    An outcome at which `ends` is true is left out. NaN in `ends`, or else in a `strict` node, makes its row faulty.
    """

    def __init__(
        self,
        before: Sequence[Axis],
        nodes: Sequence[Node],
        meter: Meter,
        draw: Node | None = None,
        ends: Node | None = None,
        strict: Sequence[Node] = (),
    ) -> None:
        self._before, self._height, self._meter, self._draw = before, len(nodes), meter, draw
        self._ends, self._strict = ends is not None, [nodes.index(node) for node in strict if node.can_fail]
        given, roots = [node for axis in before for node in axis.nodes], [*nodes, *([ends] if ends else [])]
        self._by_outcome, self._n_fixed = None, len(roots)
        if draw is not None:
            # What the draw does not change is evaluated once for each row.
            varies, known = {draw}, set(given)
            for node in needed(roots, [draw, *given]):
                if node not in known and not varies.isdisjoint(node.operands):
                    varies.add(node)
            read = {*roots, *(operand for node in varies - {draw} for operand in node.operands)}
            fixed = sorted((node for node in read - varies if not node.is_constant), key=lambda node: node.index)
            self._by_outcome, self._n_fixed = program(roots, [*fixed, draw]), len(fixed)
            roots = [*fixed, *draw.operands]
        self._by_row = program(roots, given)

    def tabulate(self, most: float = math.inf) -> Tabulated | None:
        """None if there are more than `most` distinct outcomes."""
        rows, meter = cells(self._before), self._meter
        meter.require_entries(rows)
        sample = np.arange(rows) if rows <= _SAMPLE else np.random.default_rng(0).integers(rows, size=_SAMPLE)
        found = self._rows(sample)[1]
        width = float(np.diff(found.first)[found.which].mean())
        work = rows * (len(self._by_row.code) + width * (len((self._by_outcome or self._by_row).code) + 30))
        if rows > _SAMPLE and rows * width > LIMITS.staged_entries - meter.entries:
            meter.require_entries(rows / _SAMPLE * len(self._part(sample, Distinct(self._height))[0].outcome))
        meter.spend(work)
        batch = max(int(TUNING.chunk / width), 1)

        def task(start: int, stop: int) -> tuple[list[tuple[Matrix, int]], Distinct]:
            own, parts, entries, last = Distinct(self._height), [], 0, rows * stop // _PARTS
            for first in range(rows * start // _PARTS, last, batch):
                parts.append(self._part(np.arange(first, min(first + batch, last)), own))
                meter.require_entries(entries := entries + len(parts[-1][0].outcome))
                meter.require_cells(own.count * self._height)
                if own.count > most:
                    break
            return parts, own

        (parts, known), *others = in_parallel(task, np.arange(_PARTS + 1, dtype=np.uint32), work=int(rows * width))
        for more, own in others:
            numbers = known.number(own.values)
            for part, _ in more:
                part.outcome[:] = numbers[part.outcome]
            parts += more
        if known.count > most:
            return None
        meter.require_entries(entries := sum(len(part.outcome) for part, _ in parts))
        meter.entries += entries
        values = known.values if known.count else np.full((self._height, 1), np.nan)
        return Tabulated(_joined([part for part, _ in parts]), values, max(longest for _, longest in parts))

    def _rows(self, rows: Integers) -> tuple[Floats, Tables]:
        found = execute(self._by_row, columns_of(self._before, rows), parallel=False)
        if self._draw is None:
            return found, Tables(np.zeros(len(rows), np.int64), np.arange(2), np.zeros(1), np.ones(1))
        return found[: self._n_fixed], tables(self._draw, found[self._n_fixed :])

    def _part(self, rows: Integers, known: Distinct) -> tuple[Matrix, int]:
        fixed, found = self._rows(rows)
        sizes = np.diff(found.first)[found.which]
        # The estimate of a row's length may be far off.
        cuts = [0, *(np.diff(sizes.cumsum() // (4 * TUNING.chunk)).nonzero()[0] + 1).tolist(), len(rows)]
        parts = [
            self._merged(fixed[:, a:b].copy(), found._replace(which=found.which[a:b]), sizes[a:b], known)
            for a, b in pairwise(cuts)
        ]
        return _joined(parts), int(sizes.max())

    def _merged(self, fixed: Floats, found: Tables, sizes: Integers, known: Distinct) -> Matrix:
        count, values = int(sizes.sum()), fixed
        chance = np.ones(count)
        if self._by_outcome is not None:
            _expand(fixed, found, inputs := np.empty((len(fixed) + 1, count)), chance)
            values = execute(self._by_outcome, inputs, parallel=False)
        faulty, first = np.zeros(len(sizes), bool), offsets(sizes)
        if self._ends or self._strict:
            ends = values[-1] if self._ends else np.zeros(count)
            fails = np.isnan(ends) | ((ends == 0) & np.isnan(values[self._strict]).any(0))
            if not (goes_on := (ends == 0) & ~fails).all():
                faulty, first = np.logical_or.reduceat(fails, first[:-1].astype(np.int64)), offsets(goes_on)[first]
                values, chance = values.compress(goes_on, 1), chance[goes_on]
        outcome = known.number(values[: self._height])
        if self._draw is not None:
            kept = _merge(first, outcome, chance, np.empty(known.count, np.uint32))
            outcome, chance = outcome[:kept].copy(), chance[:kept].copy()
        return Matrix(first, outcome, chance, faulty)


def _joined(parts: list[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    _, outcome, chance, faulty = zip(*parts, strict=True)
    first = offsets(np.concatenate([np.diff(part.first) for part in parts]))
    return Matrix(first, np.concatenate(outcome), np.concatenate(chance), np.concatenate(faulty))


@kernel()
def _expand(fixed: Floats, found: Tables, inputs: Floats, chance: Floats) -> None:
    """Repeats each row's fixed values for each value of its draw, which goes into the last row of `inputs`."""
    at = np.uint64(0)
    for row in range(len(found.which)):
        first = np.uint64(found.first[found.which[row]])
        size = np.uint64(found.first[found.which[row] + 1]) - first
        for k in range(len(fixed)):
            value = fixed[k, row]
            for item in range(size):
                inputs[k, at + item] = value
        for item in range(size):
            inputs[len(fixed), at + item], chance[at + item] = found.values[first + item], found.chances[first + item]
        at += size


@kernel()
def _merge(first: Indices, outcome: Indices, chance: Floats, place: Indices) -> int:
    """Adds up each row's entries for one outcome, in place. `place` may hold anything at first."""
    kept, start = 0, to_int(0)
    for row in range(len(first) - 1):
        own, stop = kept, to_int(first[row + 1])
        for entry in range(np.uint64(start), np.uint64(stop)):
            earlier = place[outcome[entry]]
            if own <= earlier < kept and outcome[earlier] == outcome[entry]:
                chance[earlier] += chance[entry]
            else:
                place[outcome[entry]] = kept
                outcome[np.uint64(kept)], chance[np.uint64(kept)] = outcome[entry], chance[entry]
                kept += 1
        start, first[row + 1] = stop, kept
    return kept
