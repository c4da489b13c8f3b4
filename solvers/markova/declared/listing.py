"""Enumerates a declared model's states, pairs and outcomes, and meets every fault on the way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from markova.compiled import kernel, to_int
from markova.declared.diagnosis import Witness
from markova.declared.evaluation import execute, program
from markova.declared.faults import located
from markova.declared.graph import Node, draws
from markova.declared.means import Mean, expansion_of
from markova.declared.outcomes import ENDED, Budget, Expansion, Rows, too_large
from markova.declared.parsing import Parsed
from markova.errors import Fault, InvalidModel
from markova.limits import LIMITS
from markova.model.groups import offsets
from markova.model.mdp import Model
from markova.model.measures import Measure
from markova.model.numbering import position_of
from markova.model.records import Spaces
from markova.model.spaces import Space
from markova.planning.reductions.reachability import Unresolved
from markova.threads import cores, in_parallel
from markova.types import Flags, Floats, Indices, Integers

_CELLS_AT_ONCE = 2**19


def over_states(
    roots: Sequence[Node], leaves: Sequence[Node], space: Space, *extra: float
) -> Iterator[tuple[int, Floats]]:
    """The roots' values in every state, some at a time, after the first one's position. `leaves` may end in `extra`."""
    plan = program(roots, leaves)
    if space.count * (len(plan.code) + space.width) > LIMITS.enumeration_work:
        raise too_large("state", f"A formula takes over {LIMITS.enumeration_work:,} operations across all states.")
    step = 64 * max(_CELLS_AT_ONCE // 64 // (space.width + len(roots)), 1)
    for first in range(0, space.count, step):
        coordinates = space.coordinates(np.arange(first, min(first + step, space.count)))
        columns = np.concatenate([coordinates, *(np.full((1, coordinates.shape[1]), x) for x in extra)])
        yield first, execute(plan, columns)


def valid_states(parsed: Parsed) -> Space:
    every = Space(parsed.state_variables)
    if every.continuous:
        name = next(variable.name for variable in every.variables if variable.continuous)
        detail = f"{name} is continuous, so the model can be simulated and learned on, but not solved."
        raise InvalidModel(Fault(("state", name), detail))
    if not every.finite or every.combinations > LIMITS.declared_combinations:
        raise too_large(
            "state",
            f"The state variables have {every.written_size} combinations, and the limit for solving is "
            f"{LIMITS.declared_combinations:,}.",
        )
    if parsed.valid.is_constant and parsed.valid.detail:
        return every
    bits = []
    for first, (valid,) in over_states([parsed.valid], parsed.state, every):
        if (failed := np.isnan(valid)).any():
            raise Witness(parsed, every.coordinates([first + failed.argmax()])[:, 0].tolist()).in_state()
        bits.append(np.packbits(valid > 0, bitorder="little").tobytes())
    states = Space(parsed.state_variables, b"".join(bits))
    if not states.count:
        raise InvalidModel(Fault(("valid",), "No combination of the state variables is valid."))
    return states


class Pairs(NamedTuple):
    state: Integers  # positions
    action: Integers
    leaves: Floats  # the coordinates of both, and the stage

    def take(self, chosen: Integers) -> "Pairs":
        return Pairs(self.state[chosen], self.action[chosen], self.leaves.take(chosen, 1))


class Outcomes(NamedTuple):
    sizes: Integers  # for each pair, as is the mean
    mean: Floats
    slack: float
    next_state: Indices
    probability: Floats
    terminated: Flags
    timing: dict[str, Floats]  # the fields of a timed `Model`


class Lister:
    def __init__(self, parsed: Parsed, states: Space, actions: Space) -> None:
        self.parsed, self.states, self.actions = parsed, states, actions
        self._leaves = [*parsed.state, *parsed.action, parsed.stage]
        self._allowed = program([parsed.allowed], self._leaves)
        self.states_at_once = max(_CELLS_AT_ONCE // (actions.count * len(self._leaves)), 1)
        # For each combination of a state and an action
        self.pair_work = len(self._allowed.code) + len(self._leaves)

    @cached_property
    def terminal(self) -> Flags:
        if self.parsed.terminal.is_constant:
            return (np.ones if self.parsed.terminal.detail else np.zeros)(self.states.count, bool)  # zeros cost nothing
        flags = []
        for first, (terminal,) in over_states([self.parsed.terminal], self.parsed.state, self.states):
            if (failed := np.isnan(terminal)).any():
                raise Witness(self.parsed, self.states.coordinates([first + failed.argmax()])[:, 0].tolist()).in_state()
            flags.append(terminal > 0)
        return np.concatenate(flags)

    def pairs(self, positions: Integers, stage: int | None) -> Pairs:
        """The allowed pairs of these states, which should be about `states_at_once`."""
        positions, width, n_actions = positions[~self.terminal[positions]], self.states.width, self.actions.count
        grid = np.empty((len(self._leaves), len(positions), n_actions))
        grid[:width] = self.states.coordinates(positions)[:, :, None]
        grid[width:-1], grid[-1] = self._every_action[:, None, :], stage or 0
        leaves = grid.reshape(len(grid), -1)
        (allowed,) = execute(self._allowed, leaves, parallel=False)
        if (failed := np.isnan(allowed)).any():
            raise self._witness(leaves[:, failed.argmax()], stage).in_allowed()
        if (stuck := ~allowed.reshape(-1, n_actions).any(1)).any():
            raise Witness(self.parsed, grid[:width, stuck.argmax(), 0].tolist(), None, stage).without_action()
        kept = allowed.nonzero()[0]
        return Pairs(positions[kept // n_actions], kept % n_actions, leaves.take(kept, 1))

    def outcomes(self, pairs: Pairs, stage: int | None, budget: Budget) -> Outcomes:
        parts, (mean, slack) = self._step.expand(pairs.leaves, budget) if len(pairs.state) else ([], np.empty((2, 0)))
        outcomes, failed = self._located(parts, pairs.state, mean, slack)
        if self.parsed.duration is not None:
            outcomes.timing["duration"] = np.concatenate([np.empty(0), *(rows.kept[1] for rows in parts)])
        if failed >= 0:
            leaves = pairs.leaves[:, failed : failed + 1].copy()
            drawn = self._failing_draws(self._expansion(self.parsed.next, trace=True), leaves)
            raise self._witness(leaves[:, 0], stage, drawn).in_step()
        return outcomes

    def measures(self, pairs: Pairs, stage: int | None, budget: Budget) -> dict[str, Measure]:
        found = {}
        for name, mean_in in self._means.items():
            mean, slack = mean_in(pairs.leaves, budget)
            if (failed := ~np.isfinite(mean + slack)).any():
                formula, leaves = self.parsed.measures[name], pairs.leaves[:, [failed.argmax()]].copy()
                drawn = self._failing_draws(expansion_of(self.parsed, formula, self._leaves, trace=True), leaves, False)
                raise self._witness(leaves[:, 0], stage, drawn).in_measure(name)
            found[name] = Measure(mean, slack=float(slack.max(initial=0)))
        return found

    @cached_property
    def start(self) -> tuple[Indices, Floats] | None:
        """The positions of the states that an episode can start in, and their chances."""
        if (start := self.parsed.start) is None:
            return None
        leaves, nothing = np.zeros((len(self._leaves), 1)), np.zeros(1)
        parts, _ = self._expansion(start).expand(leaves, Budget(LIMITS.enumeration_work))
        outcomes, failed = self._located(parts, np.zeros(1, np.int64), nothing, nothing)
        if failed >= 0:
            raise Witness(self.parsed, drawn=self._failing_draws(self._expansion(start, trace=True), leaves)).in_start()
        return outcomes.next_state, outcomes.probability

    def listed(self, stage: int | None, outcomes_expected: int, interrupted: Callable[[], bool]) -> Model:
        count, total, by_pair, measured, timing = self.states.count, 0, [], [], []
        # Filled as the outcomes come, so that they are never held twice. Room that is not used is never touched.
        room = outcomes_expected * 3 // 2
        columns: list[Any] = [np.empty(room, np.uint32), np.empty(room), np.zeros(room, bool)]
        for pairs, outcomes, measures in self._in_order(stage, outcomes_expected):
            if total and interrupted():
                raise Unresolved
            first, total = total, total + len(outcomes.next_state)
            if total > LIMITS.listed_outcomes:
                raise too_large(
                    "state", f"The model has over the {LIMITS.listed_outcomes:,} outcomes that can be listed."
                )
            if total > len(columns[0]):
                columns = [np.pad(column[:first], (0, 2 * total - first)) for column in columns]
            for column, part in zip(columns, outcomes[3:6], strict=True):
                column[first:total] = part
            by_pair.append((pairs.state, pairs.action, outcomes.sizes, outcomes.mean, [outcomes.slack]))
            measured.append(measures)
            timing.append(outcomes.timing)
        state, action, sizes, mean, slack = map(np.concatenate, zip(*by_pair, strict=True))
        timed: dict[str, Any] = {name: np.concatenate([part[name] for part in timing]) for name in timing[0]}
        next_state, probability, terminated = (column[:total] for column in columns)
        return Model(
            states=np.arange(count),
            actions=np.arange(self.actions.count),
            first_pair=offsets(np.bincount(state, minlength=count)),
            action=action.astype(np.uint32),
            mean_reward=0.0 - mean if self.parsed.minimise else mean,
            first_outcome=offsets(sizes),
            next_state=next_state,
            probability=probability,
            reward=None,
            noise_std=None,
            terminated=terminated if terminated.any() else None,
            start=self.start and np.bincount(*self.start, count).astype(float),
            minimise=self.parsed.minimise,
            reward_slack=float(slack.max()),
            spaces=Spaces(self.states, self.actions),
            measures={name: _joined([part[name] for part in measured]) for name in self.parsed.measures},
            **timed,
        )

    def with_own_amounts(self, table: Model) -> Model:
        """From the table of a model that moves alike."""
        amount, budget = Mean(self.parsed, self.parsed.amount, self._leaves), Budget(LIMITS.enumeration_work)
        amounts, measured, batch = [], [], max(_CELLS_AT_ONCE // len(self._leaves), 1)
        for first in range(0, max(table.n_pairs, 1), batch):
            state, action = (each[first : first + batch].astype(np.int64) for each in (table.state, table.action))
            leaves = np.concatenate([self.states.coordinates(state), self._every_action[:, action], [0.0 * state]])
            mean, slack = amount(leaves, budget)
            if not np.isfinite(mean + slack).all():
                return self.listed(None, table.n_outcomes, lambda: False)  # which shows the fault
            amounts.append(Measure(0.0 - mean if self.parsed.minimise else mean, slack=float(slack.max(initial=0))))
            measured.append(self.measures(Pairs(state, action, leaves), None, budget))
        measures = {name: _joined([part[name] for part in measured]) for name in self.parsed.measures}
        mean, _, slack, _ = _joined(amounts)
        return replace(table, mean_reward=mean, reward_slack=slack, measures=measures)

    def prepare(self) -> None:
        """Works out what threads will share."""
        _ = self.terminal, self._step, self._means

    def _in_order(
        self, stage: int | None, outcomes_expected: int
    ) -> Iterator[tuple[Pairs, Outcomes, dict[str, Measure]]]:
        """Every state's pairs and outcomes, with a batch of states for each core at a time."""
        count, budget = self.states.count, Budget(LIMITS.enumeration_work)
        batch = max(min(self.states_at_once, count * _CELLS_AT_ONCE // (outcomes_expected + 1)), 1)
        self.prepare()

        def task(start: int, stop: int, first: int) -> tuple[Pairs, Outcomes, dict[str, Measure]]:
            pairs = self.pairs(np.arange(first + start, first + stop), stage)
            return pairs, self.outcomes(pairs, stage, budget), self.measures(pairs, stage, budget)

        for first in range(0, count, batch * cores()):
            size = min(batch * cores(), count - first)
            yield from in_parallel(task, np.arange(size + 1, dtype=np.uint32), first, work=outcomes_expected + 1)

    @cached_property
    def _every_action(self) -> Floats:
        return self.actions.coordinates(np.arange(self.actions.count))

    @cached_property
    def _step(self) -> Expansion:
        return self._expansion(self.parsed.next)

    @cached_property
    def _means(self) -> dict[str, Mean]:
        return {name: Mean(self.parsed, formula, self._leaves) for name, formula in self.parsed.measures.items()}

    def _expansion(self, coordinates: tuple[Node, ...], *, trace: bool = False) -> Expansion:
        parsed, graph = self.parsed, self.parsed.graph.extended()
        is_step = coordinates is parsed.next
        ends = (parsed.terminated, parsed.amount) if is_step else (graph.constant(0),) * 2
        require_discrete([*coordinates, *ends, *parsed.timing * is_step])
        duration = parsed.duration if is_step else None
        return Expansion(graph, self._leaves, self.states, coordinates, *ends, duration=duration, trace=trace)

    def _located(self, parts: list[Rows], state: Integers, mean: Floats, slack: Floats) -> tuple[Outcomes, int]:
        """The outcomes with positions in place of codes, and the first pair that fails, or -1."""
        probability = np.concatenate([np.empty(0), *(rows.chance for rows in parts)])
        count, sizes = len(probability), np.zeros(len(state), np.int64)
        next_state, terminated = np.empty(count, np.uint32), np.empty(count, bool)
        found = Outcomes(sizes, mean, float(slack.max(initial=0)), next_state, probability, terminated, {})
        failed, first = (~np.isfinite(mean + slack)).nonzero()[0][:1].tolist(), 0
        for rows in parts:
            failed.append(_locate(self.states.numbering, rows, state, first, (sizes, *found[3:6])))
            first += len(rows.owner)
        return found, min((pair for pair in failed if pair >= 0), default=-1)

    def _failing_draws(self, expansion: Expansion, leaves: Floats, moves: bool = True) -> dict[Node, float]:
        (rows,), _ = expansion.expand(leaves, Budget(LIMITS.enumeration_work))
        code = rows.kept[0]
        failed = np.isnan(code)
        if moves:
            failed[code >= 0] = self.states.positions_of_codes(code[code >= 0]) < 0
        return dict(zip(expansion.draws, rows.kept[1:, failed.argmax()].tolist(), strict=True))

    def _witness(self, leaves: Floats, stage: int | None, drawn: dict[Node, float] | None = None) -> Witness:
        width = self.states.width
        return Witness(self.parsed, leaves[:width].tolist(), leaves[width:-1].tolist(), stage, drawn or {})


def _joined(parts: Sequence[Measure]) -> Measure:
    rates = [part.rate for part in parts if part.rate is not None]
    mean, slack = np.concatenate([part.mean for part in parts]), max(part.slack for part in parts)
    return Measure(mean, None, slack, np.concatenate(rates) if rates else None)


def require_discrete(roots: Sequence[Node]) -> None:
    for draw in draws(roots):
        if not draw.detail.is_discrete:
            place = next(iter(draw.places.values()))
            detail = (
                f"A model with a continuous draw cannot be solved. Write round({draw.detail.name}(…)), or simulate."
            )
            raise InvalidModel(Fault(place.path, located(place, detail)))


@kernel()
def _locate(numbers: Any, rows: Any, state: Integers, first: int, found: Any) -> int:
    """Also makes each pair's chances sum to 1 as nearly as they can. A terminated outcome stays in its state."""
    start, codes = 0, rows.kept[0]
    sizes, next_state, probability, terminated = found
    while start < len(codes):
        pair, stop, total = rows.owner[start], start, 0.0
        while stop < len(codes) and rows.owner[np.uint64(stop)] == pair:
            code, at = codes[np.uint64(stop)], np.uint64(first + stop)
            position = -1 if code != code else state[pair] if code == ENDED else position_of(numbers, to_int(code))
            if position < 0:
                return to_int(pair)
            next_state[at], terminated[at] = position, code == ENDED
            total += probability[at]
            stop += 1
        for item in range(np.uint64(first + start), np.uint64(first + stop)):
            probability[item] /= total
        sizes[pair], start = stop - start, stop
    return -1
