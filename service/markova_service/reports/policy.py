"""The policy that a report is about, whether it was found or given, as one table and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from markova import Model, Solution
from markova.declared import Declared
from markova.learning.logs import LogResult
from markova.learning.logs.mappings import by_json_text
from markova.model import Records, Space, Spaces
from markova.model.labels import find
from markova.planning.solution import PolicyProbabilities
from markova.policies.listed import runs
from markova.policy_columns import is_columns
from markova.simulators.visits import MIXED, NO_ACTION, UNIFORM, ActionTable
from markova.types import Floats, Integers, Labels
from markova_service.reports.names import Names
from markova_service.reports.wording import code, number, periods, short

MOST_CHANGES = 12  # of a state's action over a horizon, that are written out
MOST_MIXED = 4  # actions that are written out in a state that draws among them


@dataclass(frozen=True)
class ShownPolicy:
    states: Labels | Records
    actions: Labels | Space
    terminal: Any
    names: Names
    table: ActionTable

    @classmethod
    def of(cls, result: Any, config: Mapping[str, Any], model: Model | Declared, names: Names) -> "ShownPolicy":
        """The result's own policy, or else the one that the options give. It may have no action at all."""
        states: Any = result.states
        fields = vars(result)
        given = config.get("policy_by_stage") or [config.get("policy")] * bool(config.get("policy"))
        found = fields.get("policy_by_stage") if fields.get("policy_by_stage") is not None else result.policy
        actions = _actions(result, model)
        if isinstance(actions, Space) and not actions.width:  # a chain has one action, which needs no words
            table = ActionTable(np.zeros(1, np.int64), np.where(model.terminal, NO_ACTION, 0)[None])
        elif drawn := fields.get("policy_probabilities"):
            table = _drawn(drawn, states, actions, (config.get("horizon") or 1, len(result.values)))
        elif given and (found is None or isinstance(result, Solution)):
            labels = states, actions
            if isinstance(result, LogResult) and isinstance(model, Model) and isinstance(actions, Space):
                spaces, labels = Spaces(states.space, actions), (model.states, model.actions)
                given = [each if each == "uniform" else by_json_text(spaces, each) for each in given]
            table = _given(given, *labels, model.terminal)
        elif found is not None:
            table = _found(found, actions)
        else:
            table = ActionTable(np.zeros(1, np.int64), np.full((1, len(result.values)), NO_ACTION))
        return cls(states, actions, model.terminal, names, table)

    @property
    def changes_by_stage(self) -> bool:
        codes = self.table.codes
        moving = np.flatnonzero((codes != codes[0]).any(0))
        # Equal mixtures have different codes, so only their words tell.
        return bool((codes[:, moving] > MIXED).any()) or any(
            " in period" in str(each) for each in self.written_actions(moving[:100])
        )

    @property
    def is_random(self) -> bool:
        return bool((self.table.codes < NO_ACTION).any())

    def likeliest(self, stage: int, rows: Integers) -> Integers:
        """The action's position in each of these states, or -1 if it has none or picks uniformly."""
        codes: Integers = self.table.codes[self.table.row[min(stage, len(self.table.row) - 1)], rows]
        codes[codes <= MIXED] = self.table.actions[MIXED - codes[codes <= MIXED]]
        return codes.clip(NO_ACTION)

    def labels(self, stage: int, rows: Integers) -> list[Any]:
        assert not isinstance(self.actions, Space)
        chosen = self.likeliest(stage, rows)
        return list(np.where(chosen < 0, np.array(None), self.actions[chosen]).tolist())

    def in_first_stage(self) -> "ShownPolicy":
        return replace(self, table=self.table._replace(row=self.table.row[:1]))

    def written_states(self, rows: Integers) -> list[str]:
        if isinstance(self.states, Records):
            return list(map(written, self.states.take(rows).objects()))
        return list(map(short, self.states[rows].tolist()))

    def written_actions(self, rows: Integers) -> list[str | None]:
        """What is done in each of these states, over all the stages."""
        table = self.table
        firsts, lengths = runs(table.row[:, None])
        codes = table.codes[np.ix_(table.row[firsts], rows)]
        distinct, at = np.unique(codes, return_inverse=True)
        # Equal mixtures have different codes.
        texts, same = np.unique(np.array(self._written_codes(distinct), object), return_inverse=True)
        chosen = same[at.reshape(codes.shape)]
        plans = texts[chosen[0]].tolist()
        begins, horizon = np.diff(chosen, axis=0, prepend=-1).T != 0, int(lengths.sum())
        for column in np.flatnonzero(begins[:, 1:].any(1)).tolist():
            changes = begins[column]
            plans[column] = _plan(texts[chosen[changes, column]].tolist(), firsts[changes].tolist(), horizon)
        return [plan or None for plan in plans]

    def _written_codes(self, codes: Integers) -> list[str]:
        def mixture(first: int) -> list[int]:
            stop = first + 1 + int(self.table.is_last[first:].argmax())
            return list(range(first, stop))

        mixtures = {each: mixture(MIXED - each) for each in codes[codes <= MIXED].tolist()}
        entries = [entry for each in mixtures.values() for entry in each[:MOST_MIXED]]
        used = np.unique(np.append(codes[codes >= 0], self.table.actions[entries]))
        if isinstance(self.actions, Space):
            labels = list(map(written_action, Records(self.actions, used).objects()))
        else:
            labels = list(map(self.names.of_action, self.actions[used].tolist()))
        texts = dict(zip(used.tolist(), labels, strict=True)) | {NO_ACTION: "", UNIFORM: "any action, at random"}
        for each, at in mixtures.items():
            odds = [
                f"{texts[self.table.actions[e]]} ({number(100 * self.table.chances[e], 4)}%)" for e in at[:MOST_MIXED]
            ]
            texts[each] = "at random: " + " or ".join(odds + ["another"] * (len(at) > MOST_MIXED))
        return [texts[each] for each in codes.tolist()]


def written(item: dict[str, Any] | None, digits: int = 12) -> str:
    """A state or an action that has variables."""
    return short(", ".join(f"{name} = {cell_text(cell, digits)}" for name, cell in (item or {}).items() if cell != []))


def written_action(item: dict[str, Any] | None) -> str:
    """An action that is one word, such as "repair", needs no variable's name."""
    cells = list((item or {}).values())
    is_word = len(cells) == 1 and isinstance(cells[0], str) and cells[0][:1].isalpha()
    return short(cells[0]) if is_word else written(item)


def cell_text(cell: Any, digits: int = 12) -> str:
    if isinstance(cell, list):
        return f"[{', '.join(cell_text(each, digits) for each in cell)}]"
    return number(cell, digits) if isinstance(cell, float) else short(cell)


def _plan(actions: list[str], firsts: list[int], horizon: int) -> str:
    stops = [*firsts[1:], horizon]
    shown = zip(actions[:MOST_CHANGES], firsts, stops, strict=False)
    text = ";\n".join(f"{action or 'no action'} in {periods(first, stop - 1)}" for action, first, stop in shown)
    return (
        text if len(actions) <= MOST_CHANGES else f"{text};\nand more changes {code(repr((actions, firsts)).encode())}"
    )


def _actions(result: Any, model: Model | Declared) -> Labels | Space:
    # A log's model knows nothing of its variables.
    if (
        isinstance(result, LogResult)
        and result.coverage
        and isinstance(tried := result.coverage.counts.action, Records)
    ):
        return tried.space
    return model.spaces.actions if isinstance(model, Model) and model.spaces else model.actions


def _found(policy: Labels | Records | list[Records], actions: Labels | Space) -> ActionTable:
    if isinstance(policy, np.ndarray):
        assert not isinstance(actions, Space)
        firsts, lengths = runs(stages := np.atleast_2d(policy))
        codes = _positions(actions, stages[firsts].ravel()).reshape(len(firsts), -1)
        return ActionTable(np.arange(len(firsts)).repeat(lengths), codes)
    row, distinct = _distinct(policy if isinstance(policy, list) else [policy])
    return ActionTable(row, np.stack([each.positions for each in distinct]))


def _drawn(
    policy: PolicyProbabilities, states: Labels | Records, actions: Labels | Space, shape: tuple[int, int]
) -> ActionTable:
    if isinstance(states, Records):
        state, action = states.rows_of(policy.state, ()), policy.action.positions
    else:
        state, action = _positions(states, policy.state), _positions(np.asarray(actions), policy.action)
    slot = state if policy.stage is None else policy.stage * shape[1] + state
    return ActionTable.of_entries(shape, slot, action, policy.probability)


def _given(policies: Sequence[Any], states: Labels | Records, actions: Labels | Space, terminal: Any) -> ActionTable:
    row, distinct = _distinct(policies)
    parts = [_entries(policy, states, actions) for policy in distinct]
    slot = np.concatenate([state + at * len(terminal) for at, (state, _, _) in enumerate(parts)])
    action, chance = np.concatenate([part[1] for part in parts]), np.concatenate([part[2] for part in parts])
    table = ActionTable.of_entries((len(distinct), len(terminal)), slot, action, chance)
    table.codes[[policy == "uniform" for policy in distinct]] = np.where(terminal, NO_ACTION, UNIFORM)
    return table._replace(row=row)


def _entries(policy: Any, states: Labels | Records, actions: Labels | Space) -> tuple[Integers, Integers, Floats]:
    """The state, action and chance of each choice that a caller's policy lists. A log may lack some of them."""
    if isinstance(states, Records) and isinstance(actions, Space):
        if not is_columns(policy):
            return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        state = states.rows_of(Records.read(states.space, policy["state"], ()), ())
        action = Records.read(actions, policy["action"], (), len(state)).positions
        chance = np.ones(len(state)) if policy.get("probability") is None else np.asarray(policy["probability"], float)
    else:
        states, actions = np.asarray(states), np.asarray(actions)
        listed = [
            (key, label, weight)
            for key, choice in (policy.items() if isinstance(policy, Mapping) else ())
            for label, weight in (choice.items() if isinstance(choice, dict) else [(choice, choice is not None)])
        ]
        state, action = find(states, [each[0] for each in listed]), find(actions, [each[1] for each in listed])
        chance = np.array([each[2] for each in listed], float)
    known = (state >= 0) & (action >= 0)
    return state[known], action[known], chance[known]


def _distinct(policies: Sequence[Any]) -> tuple[Integers, list[Any]]:
    """Stages often share one object. Gives each stage's position among the distinct ones, and those."""
    distinct = {id(each): each for each in policies}
    position = {key: at for at, key in enumerate(distinct)}
    return np.array([position[id(each)] for each in policies]), list(distinct.values())


def _positions(known: Labels, labels: Labels) -> Integers:
    """-1 for None."""
    if labels.dtype != object:
        return known.searchsorted(labels)
    position = {label: at for at, label in enumerate(known.tolist())}
    return np.fromiter(map(position.get, labels.tolist(), repeat(NO_ACTION)), np.int64, len(labels))
