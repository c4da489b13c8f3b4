"""Lists the distribution of one node over the draws, and the mean of another, for many pairs at once.

The draws are taken one at a time. After each, a pair keeps only the values that later operations read, and its rows
that agree in those are merged. The terms of the mean are added as soon as they are known, and so are never kept.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from markova.compiled import kernel, to_int
from markova.declared.distributions import Tables, TooLarge, tables
from markova.declared.evaluation import Program, execute, program
from markova.declared.graph import LARGEST, Graph, Node, Reads, needed
from markova.declared.operations import run
from markova.errors import Fault
from markova.model.spaces import Space
from markova.types import EPSILON, Floats, Integers

ENDED = -1.0  # in place of a terminated outcome's code
_CELLS_AT_ONCE = 2**21
_CELLS_OF_ONE_PAIR = 2**26


class Rows(NamedTuple):
    """Outcomes so far, in order of the pair that owns them."""

    owner: Integers
    chance: Floats
    kept: Floats  # a row for each value that is kept. At the end: the code, any duration, and any draws traced.


class Budget:
    """Operations that may still be evaluated."""

    def __init__(self, limit: int) -> None:
        self.limit, self.spent = limit, 0

    def spend(self, work: int) -> None:
        self.spent += work
        if self.spent > self.limit:
            raise too_large("random", f"Listing the outcomes takes more than the limit of {self.limit:,} operations.")


def too_large(field: str, detail: str) -> TooLarge:
    return TooLarge(Fault((field,), f"{detail} Make the model smaller, or simulate it and learn on it."))


class _Level(NamedTuple):
    draw: Node
    before: list[Node]  # kept from the level before
    plan: Program  # from the draw, `before` and `reads`, to the level's term and what it keeps
    reads: Integers  # of the values that depend on no draw
    keys: int  # how many of the kept values tell rows apart
    tables: Tables | None  # if the arguments are constants


class Expansion:
    """Gives the code of the state at `coordinates`, or `ENDED`, and the mean of `amount`.

    Outcomes that differ in `duration` are not merged. Where that fails, so does the code.

    One that is made to `trace` a fault gives NaN as the code where the amount fails, and keeps an example of `draws`.
    """

    def __init__(
        self,
        graph: Graph,
        leaves: Sequence[Node],
        space: Space,
        coordinates: Sequence[Node],
        terminated: Node,
        amount: Node,
        *,
        duration: Node | None = None,
        trace: bool = False,
    ) -> None:
        graph = graph.extended()
        timing = [] if duration is None else [duration]
        terminated = terminated if duration is None else graph.choose(duration, terminated, terminated)
        # Each coordinate's draws come together, so that few values are kept at a time.
        self.draws, level = _in_order([terminated, *coordinates, amount, *timing])
        zero, total = graph.constant(0), partial(reduce, partial(graph.apply, "add"))
        digits = [
            graph.apply("multiply", graph.apply("subtract", node, graph.constant(int(low))), graph.constant(stride))
            for node, low, stride in sorted(
                zip(coordinates, space.numbering.lows, space.strides.tolist(), strict=True), key=lambda d: level[d[0]]
            )
        ]
        code = graph.choose(terminated, graph.constant(int(ENDED)), total(digits, zero))
        terms: list[list[Node]] = [[] for _ in range(len(self.draws) + 1)]
        for node, weight in (_terms(amount) if len(self.draws) > 1 else {amount: 1.0}).items():
            terms[level[node]].append(graph.apply("multiply", node, graph.constant(weight)))
        sums = [total(group, zero) for group in terms]
        if trace:
            failures = [graph.apply("unequal", part, part) for part in sums]
            code = graph.apply("add", code, total(failures, zero))

        # A node is kept from its own level until the last that reads it.
        results = [code] if trace else [code, *timing]
        until = dict.fromkeys(results, len(self.draws) + 1)
        for node in needed([*results, *sums, *self.draws]):
            if node.op != "draw":
                level[node] = max((level[operand] for operand in node.operands), default=0)
            for operand in node.operands:
                until[operand] = max(until.get(operand, 0), level[node])
        for at, part in enumerate(sums):
            until[part] = max(until.get(part, 0), at)
        fixed = [node for node, last in until.items() if not level[node] and last and not node.is_constant]
        self._fixed = {node: row for row, node in enumerate(fixed)}
        self._first = program([sums[0], *(zero if level[node] else node for node in results), *fixed], leaves)
        self._levels = []
        born = defaultdict(list)
        for node in until:
            born[level[node]].append(node)
        keys, before, known = list[Node](), list[Node](), set(self._fixed)
        for at, draw in enumerate(self.draws, 1):
            keys = [node for node in keys + born[at] if until[node] > at]
            roots = [sums[at], *keys, *(self.draws[:at] if trace else ())]
            known.update([draw, *before])
            read = [node for node in needed(roots, known) if node in self._fixed]
            reads, plan = [self._fixed[node] for node in read], program(roots, [draw, *before, *read])
            constants = np.array([[operand.detail] for operand in draw.operands if operand.is_constant])
            own = tables(draw, constants) if len(constants) == len(draw.operands) else None
            self._levels.append(_Level(draw, before, plan, np.array(reads, np.int64), len(keys), own))
            before = roots[1:]
            if len(before) * at > _CELLS_OF_ONE_PAIR // 256:
                raise too_large("random", "Too many draws bear on one another for their outcomes to be listed.")
        # Each result's row among the keys of the last level, unless it depends on no draw
        self._results, self._n_keys = [keys.index(node) if level[node] else None for node in results], len(keys)

    def expand(self, leaves: Floats, budget: Budget) -> tuple[list[Rows], Floats]:
        """For pairs given as columns of the leaves: their outcomes, and two rows with the mean amount and a bound on
        its rounding error."""
        count = leaves.shape[1]
        first = execute(self._first, leaves, parallel=False)
        budget.spend(count * (len(self._first.code) + 1))
        amounts = np.stack([first[0], np.zeros(count), np.zeros(count)])
        rows = Rows(np.arange(count), np.ones(count), np.empty((0, count)))
        found = list(self._through(rows, first[1 + len(self._results) :], amounts, budget))

        def in_order(part: Rows) -> Rows:
            kept = [first[at, part.owner] if key is None else part.kept[key] for at, key in enumerate(self._results, 1)]
            return part._replace(kept=np.stack([*kept, *part.kept[self._n_keys :]]))

        found = found if self._results == [0] else list(map(in_order, found))
        return found, _with_doubt(first[0], amounts)

    def _through(self, rows: Rows, fixed: Floats, amounts: Floats, budget: Budget) -> Iterator[Rows]:
        waiting = [(0, rows)]
        while waiting:
            at, rows = waiting.pop()
            if at == len(self._levels):
                yield rows
                continue
            level = self._levels[at]
            n_kept, can_split = len(level.plan.outputs) - 1, rows.owner[0] < rows.owner[-1]
            try:
                found = self._tables(level, rows, fixed)
            except TooLarge:
                if not can_split:
                    raise
                waiting += [(at, part) for part in _split(rows, 8)]
                continue
            sizes = np.diff(found.first)[found.which]
            raw = int(sizes.sum())
            if can_split and raw * (n_kept + 2) > _CELLS_AT_ONCE:
                waiting += [(at, part) for part in _split(rows, 2 * raw * (n_kept + 2) // _CELLS_AT_ONCE)]
                continue
            budget.spend(raw * (len(level.plan.code) + len(level.plan.inputs) + 10))
            if raw * (n_kept + 2) > _CELLS_OF_ONE_PAIR:
                raise too_large("random", f"One state and action has {raw:,} outcomes, which is too many to list.")
            out = Rows(np.empty(raw, np.int64), np.empty(raw), np.empty((n_kept, raw)))
            most = int(np.bincount(rows.owner - rows.owner[0], sizes).max())
            seen = np.full(1 << (2 * most).bit_length(), -1, np.int32)
            lanes = Rows(np.empty(level.plan.lanes, np.int64), np.empty(level.plan.lanes), out.kept)
            plan = level.plan._replace(cells=level.plan.cells.copy())
            count = _draw(plan, found, rows, fixed, level.reads, level.keys, lanes, seen, amounts, out)
            waiting.append(
                (at + 1, Rows(out.owner[:count].copy(), out.chance[:count].copy(), out.kept[:, :count].copy()))
            )

    def _tables(self, level: _Level, rows: Rows, fixed: Floats) -> Tables:
        if level.tables:
            return level.tables._replace(which=np.zeros(len(rows.owner), np.int64))
        arguments = np.empty((len(level.draw.operands), len(rows.owner)))
        for row, node in zip(arguments, level.draw.operands, strict=True):
            if node in level.before:
                row[:] = rows.kept[level.before.index(node)]
            else:
                row[:] = node.detail if node.is_constant else fixed[self._fixed[node], rows.owner]
        return tables(level.draw, arguments)


def _split(rows: Rows, parts: int) -> list[Rows]:
    """By pair, with the last part first."""
    cuts = np.linspace(rows.owner[0], rows.owner[-1] + 1, parts + 1).astype(np.int64)
    spans = [slice(*span) for span in pairwise(np.unique(rows.owner.searchsorted(cuts)))]
    return [Rows(rows.owner[span], rows.chance[span], rows.kept[:, span].copy()) for span in reversed(spans)]


def _in_order(roots: Sequence[Node]) -> tuple[list[Node], dict[Node, int]]:
    """The draws, root by root, and for each node the number of draws after which it is known."""
    order, level = list[Node](), dict[Node, int]()
    for root in roots:
        waiting = [root]
        while waiting:
            node = waiting[-1]
            if unknown := [operand for operand in node.operands if operand not in level]:
                # The latest first, so that a running sum takes in each draw as it comes
                waiting += sorted(unknown, key=lambda operand: operand.index)
            elif waiting.pop() not in level:
                order += [node] * (node.op == "draw")
                level[node] = len(order) if node.op == "draw" else max(map(level.__getitem__, node.operands), default=0)
    return order, level


def _terms(amount: Node) -> dict[Node, float]:
    """The amount as a weighted sum. An operation that may overflow is left whole, to report that."""
    weights = defaultdict(float, {amount: 1.0})
    for node in reversed(needed([amount])):
        if node not in weights or not node.reads & Reads.DRAW or max(-node.low, node.high) >= LARGEST[node.kind]:
            continue
        x, y = node.operands[0], node.operands[-1]
        if node.op in ("add", "subtract"):
            weights[x] += weights[node]
            weights[y] += weights.pop(node) * (1 if node.op == "add" else -1)
        elif node.op == "multiply" and y.is_constant and abs(weights[node] * y.detail) < 1e100:
            weights[x] += weights.pop(node) * y.detail
    return weights


def _with_doubt(known: Floats, amounts: Floats) -> Floats:
    """From each pair's mean, the mean size of its terms and their number: the mean, and what cancellation costs it."""
    mean, size, count = amounts
    with np.errstate(all="ignore"):
        doubt = np.where(count > 0, (count.clip(max=64) + count / 64 + 8) * EPSILON * (size + abs(known)), 0.0)
        # A fair bet is worth 0, not whichever sign rounding leaves it.
        return np.stack([np.where(abs(mean) < doubt, 0.0, mean), 2 * doubt])


@kernel()
def _draw(
    plan: Any,
    found: Any,
    rows: Any,
    fixed: Floats,
    reads: Integers,
    keys: int,
    lanes: Any,
    seen: Any,
    amounts: Floats,
    out: Any,
) -> int:
    """Takes each row through each value of a draw, and gives the number of merged rows in `out`."""
    cells, n_before = plan.cells, np.uint64(len(rows.kept))
    used, count, first, latest = np.uint64(0), 0, 0, -1
    for row in range(len(rows.owner)):
        owner, chance = rows.owner[row], rows.chance[row]
        item, stop = np.uint64(found.first[found.which[row]]), np.uint64(found.first[found.which[row] + 1])
        while item < stop:
            n = min(stop - item, np.uint64(plan.lanes) - used)
            for lane in range(n):
                cells[used + lane] = found.values[item + lane]
            for lane in range(n):
                lanes.chance[used + lane] = chance * found.chances[item + lane]
            for lane in range(n):
                lanes.owner[used + lane] = owner
            for k in range(np.uint64(len(plan.inputs) - 1)):
                value = rows.kept[k, row] if k < n_before else fixed[reads[k - n_before], owner]
                place = np.uint64(plan.inputs[k + np.uint64(1)]) + used
                for lane in range(n):
                    cells[place + lane] = value
            item += n
            used += n
            if used == plan.lanes or (item == stop and row == len(rows.owner) - 1):
                run(plan.code, plan.largest, plan.tables, cells, to_int(used))
                count, first, latest = _merge(plan, used, keys, lanes, seen, amounts, out, count, first, latest)
                used = np.uint64(0)
    return count


@kernel(reorders=True)
def _weigh(chances: Floats, cells: Floats, place: Any, start: Any, stop: Any) -> tuple[float, float]:
    mean = size = 0.0
    for lane in range(start, stop):
        term = chances[lane] * cells[place + lane]
        mean += term
        size += abs(term)
    return mean, size


@kernel(inline=True)
def _merge(
    plan: Any,
    used: Any,
    keys: int,
    lanes: Any,
    seen: Any,
    amounts: Floats,
    out: Any,
    count: int,
    first: int,
    latest: int,
) -> tuple[int, int, int]:
    """`seen` is a hash table of rows of `out`. Those before `first` are of earlier pairs, and count as empty."""
    cells, places, mask, one = plan.cells, plan.outputs, np.uint64(len(seen) - 1), np.uint64(1)
    start, key_place = np.uint64(0), np.uint64(places[min(1, keys)])
    while start < used:
        owner, stop = lanes.owner[start], start + one
        while stop < used and lanes.owner[stop] == owner:
            stop += one
        if owner != latest:
            first, latest = count, owner
        mean, size = _weigh(lanes.chance, cells, np.uint64(places[0]), start, stop)
        amounts[0, owner] += mean
        amounts[1, owner] += size
        amounts[2, owner] += (stop - start) * (size != 0)
        lane = start
        while lane < stop:
            chance, after = lanes.chance[lane], lane + one
            while keys <= 1 and after < stop and (not keys or cells[key_place + after] == cells[key_place + lane]):
                chance += lanes.chance[after]
                after += one
            mixed = np.uint64(0)
            for k in range(keys):
                bits = np.float64(cells[np.uint64(places[k + 1]) + lane] + 0.0).view(np.uint64)
                mixed = (mixed ^ bits ^ ((mixed ^ bits) >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            slot = (mixed >> np.uint64(36)) & mask
            while chance > 0:
                if seen[slot] < first:
                    seen[slot], new = count, np.uint64(count)
                    out.owner[new], out.chance[new] = owner, chance
                    for k in range(len(places) - 1):
                        out.kept[k, new] = cells[np.uint64(places[k + 1]) + lane] + 0.0
                    count += 1
                    break
                other, same = np.uint64(seen[slot]), True
                for k in range(keys):
                    mine, theirs = cells[np.uint64(places[k + 1]) + lane], out.kept[k, other]
                    same &= mine == theirs or (mine != mine and theirs != theirs)
                if same:
                    out.chance[other] += chance
                    break
                slot = (slot + one) & mask
            lane = after
        start = stop
    return count, first, latest
