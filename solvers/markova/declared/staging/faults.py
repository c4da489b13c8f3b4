"""Finds a state, an action and draws at which a staged model fails."""

from collections.abc import Callable, Sequence

import numpy as np

from markova.declared.diagnosis import Witness
from markova.declared.distributions import tables
from markova.declared.evaluation import evaluate
from markova.declared.graph import Node, draws
from markova.declared.model import Declared
from markova.declared.staging.axes import Axis
from markova.declared.staging.elimination import eliminate
from markova.declared.staging.rewards import Rewards, Term, mean, terms_of
from markova.declared.staging.schedule import Schedule
from markova.declared.staging.steps import Meter
from markova.declared.staging.sweeps import Sweeps
from markova.types import Flags


class Checks:
    def __init__(self, declared: Declared, stage: int | None, meter: Meter) -> None:
        self._declared, self._stage, self._meter = declared, stage, meter

    def allowed(self, conditions: Sequence[Term]) -> None:
        for row, table, *_ in conditions:
            fails = np.isinf(table)
            if (wrong := fails.max(1)[row] & ~self._declared.terminal).any():
                raise self._witness(state := int(wrong.argmax()), int(fails[row[state]].argmax())).in_allowed()

    def step(self, sweeps: Sweeps, rewards: Rewards) -> None:
        """A fault is an infinity in the tables, so one sweep carries it to every allowed pair that can meet it."""
        may_fail = sweeps.may_fail or np.isinf(rewards.tables).any() or np.isinf(rewards.of_state).any()
        if not (may_fail or np.isnan(rewards.tables).any(0).all()):  # unless one action is allowed everywhere
            return
        of_state, marks = (np.where(np.isfinite(each), 0.0, each) for each in (rewards.of_state, rewards.tables))
        after, choice, _ = sweeps.maximum(Rewards(of_state, rewards.rows, marks), 1.0, np.zeros(len(sweeps.terminal)))
        if (stuck := np.isnan(rewards.under(choice))).any():
            raise self._witness(int(stuck.argmax())).without_action()
        if after.max() == np.inf:
            state = int(after.argmax())
            pair = self._witness(state, choice.item(state))
            raise self._witness(state, choice.item(state), self._failing_draws(pair, sweeps)).in_step()

    def measure(self, sweeps: Sweeps, amounts: Rewards) -> None:
        if np.isinf(amounts.tables).any() or np.isinf(amounts.of_state).any():
            self.step(sweeps, amounts)

    def _witness(self, state: int, action: int | None = None, drawn: dict[Node, float] | None = None) -> Witness:
        declared = self._declared
        coordinates = None if action is None else declared.actions.coordinates([action])[:, 0].tolist()
        own = declared.states.coordinates([state])[:, 0].tolist()
        return Witness(declared.parsed, own, coordinates, self._stage, drawn or {})

    def _failing_draws(self, pair: Witness, sweeps: Sweeps) -> dict[Node, float]:
        """Fixes one draw after another, at its first value from which a fault can still be reached."""
        parsed, meter = pair.parsed, self._meter
        leaves = (*parsed.state, *parsed.action, parsed.stage)
        given = dict(zip(leaves, (*(pair.state or ()), *(pair.action or ()), self._stage or 0.0), strict=True))

        def arrival_fails(axes: Sequence[Axis]) -> Flags:
            entries, expectation = meter.entries, eliminate(axes, parsed.next, meter, parsed.terminated)
            schedule, meter.entries = Schedule(expectation, meter), entries
            last = np.where(sweeps.pairs.positions(schedule.last_axes, expectation.roots) < 0, np.inf, 0.0)
            return np.isinf(schedule.table(last, axes))

        def failure_of(node: Node) -> Callable[[Sequence[Axis]], Flags]:
            return lambda axes: np.isinf(mean(node, axes, meter)[0])

        def fixed() -> Axis:
            return Axis(tuple(given), np.array([*given.values()], float)[:, None])

        amounts = [parsed.amount, *parsed.measures.values()]
        suspects = [arrival_fails, *(failure_of(node) for each in amounts for node in (*terms_of(each)[0], each))]
        fails = next((suspect for suspect in suspects if suspect([fixed()]).any()), arrival_fails)
        for draw in draws([parsed.terminated, *amounts, *parsed.next]):
            values = tables(draw, evaluate(draw.operands, given)).values
            given[draw] = values.item(fails([fixed(), Axis((draw,), values[None])]).argmax())
        return {node: value for node, value in given.items() if node.op == "draw"}
