"""Says what a policy does, in as few words as are true of the whole of it."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from markova.model import Records
from markova.types import Floats, Integers
from markova_service.reports.policy import ShownPolicy
from markova_service.reports.report_data import Decision
from markova_service.reports.sampling import spread
from markova_service.reports.wording import counted, number, percent, periods

MOST_CASES, USUAL_CASES, MOST_RULES = 8, 5, 60
MOST_BANDED_STATES, MOST_LINES = 2000, 14
EVERY_STATE = "In every state"
BY_PERIOD = "The action depends on the period: no single rule holds throughout."
AT_RANDOM = "Where the action is at random, draw it afresh each time."


def of_rules(rules: Sequence[Mapping[str, Any] | None], horizon: int | None) -> Decision | None:
    """From a template's rule for each stage. A run that was cut short has only the first."""
    texts = [rule and rule["text"] for rule in rules]
    if not any(texts):
        return None
    if not horizon:
        return Decision(headline=str(texts[0]))
    if len(texts) < horizon:
        return of_first_period(str(texts[0]), horizon)
    cases, first = [], 0
    for text, run in groupby(texts):
        count = len(list(run))
        cases.append(
            (periods(first, first + count - 1).capitalize(), str(text or "No simple rule: see the map below."))
        )
        first += count
    if len(cases) == 1:
        return Decision(headline=cases[0][1], note=f"The same rule holds in all {horizon:,} periods." * (horizon > 1))
    note = f"These are {MOST_RULES} of the {len(cases):,} rules. The result's rule_by_stage has them all."
    return Decision(
        headline=f"The rule changes over the {horizon:,} periods. Follow each period's own.",
        cases=[cases[at] for at in spread(len(cases), MOST_RULES)],
        note=note * (len(cases) > MOST_RULES),
    )


def of_first_period(rule: str, horizon: int) -> Decision:
    if horizon == 1:
        return Decision(headline=rule)
    note = "Later periods have rules of their own, so do not keep to this one throughout."
    return Decision(headline=f"In period 1 of {horizon:,} only: {rule}", note=note)


def of_policy(policy: ShownPolicy, usual: Integers, shares: Floats | None) -> Decision | None:
    """The whole policy if it is short, and else its actions in the most `usual` states, or only in the first period."""
    decision = _of_states(policy, usual, shares)
    if decision and policy.changes_by_stage:
        decision.headline = BY_PERIOD
        is_long = sum(1 + action.count("\n") for _, action in decision.cases) > MOST_LINES
        if is_long and (first := _of_states(policy.in_first_stage(), usual, shares)):
            headline = f"The action depends on the period. In period 1 of {len(policy.table.row):,} only:"
            note = f"{first.note} The table below has the later periods.".strip()
            return Decision(headline=headline, cases=first.cases, note=note)
    elif decision and decision.cases[0][0] == EVERY_STATE:
        return Decision(headline=f"The same in every state: {decision.cases[0][1]}.")
    return decision


def _of_states(policy: ShownPolicy, usual: Integers, shares: Floats | None) -> Decision | None:
    acting = [each for each in zip(usual.tolist(), policy.written_actions(usual), strict=True) if each[1]]
    if not acting:
        return None
    notes = [AT_RANDOM] * policy.is_random
    if cases := _all_cases(policy):
        return Decision(headline="What to do in each state", cases=cases, note=" ".join(notes))
    # The few states in which a constrained policy draws are easily missed.
    shown = acting[:USUAL_CASES] + [each for each in acting[USUAL_CASES:] if "at random" in str(each[1])][:3]
    rows = np.array([row for row, _ in shown])
    share = 0 if shares is None else shares[rows].sum()
    taking = f", and take {percent(share)} of the time" * bool(share)
    notes.insert(
        0, f"These are {len(rows)} of {counted(len(policy.terminal), 'state')}{taking}. More are listed below."
    )
    cases = [
        (_with_name(policy, state), _with_action_name(policy, str(action)))
        for state, (_, action) in zip(policy.written_states(rows), shown, strict=True)
    ]
    return Decision(headline="The action depends on the state.", cases=cases, note=" ".join(notes))


def _all_cases(policy: ShownPolicy) -> list[tuple[str, str]] | None:
    """Numbered states that lie together and have one action are one case."""
    rows = np.flatnonzero(~policy.terminal)
    if len(rows) * len(policy.table.codes) > 10 * MOST_BANDED_STATES or len(rows) > MOST_BANDED_STATES:
        return None
    actions = [
        _with_action_name(policy, action) if action else "no action known" for action in policy.written_actions(rows)
    ]
    if len(set(actions)) == 1:
        return [(EVERY_STATE, actions[0])]
    if len(set(actions)) > MOST_CASES:
        return None
    if (scale := _scale(policy)) is None:
        if len(rows) > MOST_CASES:
            return None
        return list(zip(policy.written_states(rows), actions, strict=True))
    cases, (name, numbers) = [], scale
    for action, run in groupby(zip(actions, numbers[rows].tolist(), strict=True), lambda each: each[0]):
        first, *rest = (number(state) for _, state in run)
        cases.append((f"{name} {first} to {rest[-1]}" if rest else f"{name} {first}", action))
    return cases if len(cases) <= MOST_CASES else None


def _scale(policy: ShownPolicy) -> tuple[str, Any] | None:
    """The name and the numbers of states that are one whole number."""
    if not isinstance(states := policy.states, Records):
        return None if states.dtype == object else (policy.names.state, states)
    if states.space.width != 1 or any(variable.values for variable in states.space.variables):
        return None
    return f"{states.space.headers[0]} =", states.space.coordinates(states.positions)[0].astype(np.int64)


def _with_name(policy: ShownPolicy, state: str) -> str:
    is_number = not isinstance(policy.states, Records) and policy.states.dtype != object
    return f"{policy.names.state} {state}" if is_number else state


def _with_action_name(policy: ShownPolicy, action: str) -> str:
    is_number = action[0].isdigit() or action[0] == "-"
    return f"{policy.names.action.lower()} {action}" if is_number else action
