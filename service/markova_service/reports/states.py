"""Finds what a report shows of a result's states, whatever form they have."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from markova import InvalidInput, LearnResult, Model, Solution
from markova.declared import Declared
from markova.learning.logs import LogResult
from markova.model import Records
from markova.planning.listings import rows_at
from markova.simulators.visits import Visits, visits
from markova.types import Floats, Integers
from markova_service.reports import decisions, logs, maps, ranges, sampling
from markova_service.reports.policy import ShownPolicy
from markova_service.reports.report_data import Decision, Picture, Row
from markova_service.reports.wording import counted, percent

MOST_SHOWN_ROWS = 200
MOST_KEPT_ROWS = 2000  # in which jobs can be compared
MOST_KEPT_ACTIONS = 100_000  # over the rows and the stages that differ
SIMULATED = "The shares of time are estimates, from a short simulation of the policy from the start."


@dataclass
class ShownStates:
    pictures: list[Picture] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    shown_rows: int = MOST_SHOWN_ROWS
    rows_note: str = "A sample of the states."
    state_count: int | None = None
    decision: Decision | None = None
    warnings: list[str] = field(default_factory=list)


def listed(
    result: Solution | LearnResult, config: Mapping[str, Any], policy: ShownPolicy, model: Model | Declared | None
) -> ShownStates:
    """Of a result that lists its states. There is no model where its steps cannot be simulated quickly."""
    values, horizon = result.values, config.get("horizon")
    assert values is not None
    steps = None if model is None else _visits(model, policy, horizon)
    logged = logs.steps_by_state(result) if isinstance(result, LogResult) else None
    shares, source = _shares(result, steps, logged)
    most = int(np.clip(MOST_KEPT_ACTIONS // len(policy.table.codes), 20, MOST_KEPT_ROWS))
    usual = _usual(shares, len(values), most)
    shown = ShownStates(state_count=len(values), decision=decisions.of_policy(policy, usual[:MOST_SHOWN_ROWS], shares))
    if at := config.get("at"):
        wanted = rows_at(policy.states, at)
        usual = wanted[sampling.spread(len(wanted), min(most, MOST_SHOWN_ROWS))]
        shown.rows_note = f"{len(usual):,} of {counted(len(values), 'state')}, from those that the option at lists."
    else:
        # Where the states do not all fit, those that the process never reaches only get in the way.
        visited = 0 if shares is None or len(values) <= MOST_SHOWN_ROWS else int(np.count_nonzero(shares[usual]))
        shown.shown_rows = min(visited or len(usual), MOST_SHOWN_ROWS)
        shown.rows_note = _rows_note(usual[: shown.shown_rows], shares, len(values))
    shown.rows, shown.rows_note = _rows(result, policy, usual, shares, logged), f"{shown.rows_note} {source}".strip()
    shown.pictures = _pictures(result, config, policy, model, int(usual[0]))
    if shown.decision and not horizon and any(picture.cells for picture in shown.pictures) and not policy.is_random:
        shown.decision = Decision(headline="Follow the arrows in the map below.")
    if steps and not isinstance(result, LogResult):
        is_chosen = not any(config.get(name) for name in ("policy", "policy_by_stage", "policy_rule"))
        shown.warnings = ranges.of_listed(policy, steps, config["model"], is_chosen)
    return shown


def _visits(model: Model | Declared, policy: ShownPolicy, horizon: int | None) -> Visits | None:
    with suppress(InvalidInput):  # a learner's policy may lead to a state in which a formula fails
        if len((steps := visits(model, policy.table, horizon)).state):
            return steps
    return None


def _shares(result: Any, steps: Visits | None, logged: Integers | None) -> tuple[Floats | None, str]:
    """The share of the time in each state, and where it comes from."""
    if (occupancy := vars(result).get("occupancy")) is not None:
        return occupancy, "The shares of time are those of the long run."
    if steps:
        return np.bincount(steps.state, steps.share, len(result.values)).astype(float), SIMULATED
    if (counts := vars(result).get("visits") if logged is None else logged) is not None and counts.any():
        return (
            counts / counts.sum(),
            f"The shares of time are those {'while learning' if logged is None else 'in the log'}.",
        )
    return None, ""


def _usual(shares: Floats | None, count: int, most: int) -> Integers:
    """The states that take most time, and then evenly spaced others."""
    visited = np.zeros(0, np.int64) if shares is None else np.flatnonzero(shares)
    if shares is not None:
        visited = visited[np.argsort(-shares[visited], kind="stable")[:most]]
    others = sampling.spread(count, most if len(visited) else min(most, MOST_SHOWN_ROWS))
    return np.append(visited, others[~np.isin(others, visited)])[:most]


def _rows(result: Any, policy: ShownPolicy, at: Integers, shares: Floats | None, logged: Integers | None) -> list[Row]:
    columns: dict[str, Any] = {"state": policy.written_states(at), "action": policy.written_actions(at)}
    given = {"value": result.values, "share": shares, "logged_steps": logged}
    columns |= {name: column[at].tolist() for name, column in given.items() if column is not None}
    if intervals := vars(result).get("intervals"):
        columns["interval"] = zip(intervals.lower[at].tolist(), intervals.upper[at].tolist(), strict=True)
    return [Row(**dict(zip(columns, cells, strict=True))) for cells in zip(*columns.values(), strict=True)]


def _rows_note(shown: Integers, shares: Floats | None, count: int) -> str:
    if len(shown) == count:
        return ""
    picked = "evenly spaced" if shares is None else f"which take {percent(min(shares[shown].sum(), 1))} of the time"
    return f"{len(shown):,} of {count:,} states, {picked}. The result as CSV has them all."


def _pictures(result: Any, config: Mapping[str, Any], policy: ShownPolicy, model: object, anchor: int) -> list[Picture]:
    by_stage, bias = (vars(result).get(name) for name in ("values_by_stage", "bias"))
    # A gain that every state shares draws nothing, and the bias then tells them apart.
    draws_bias = bias is not None and np.ptp(result.values) <= 2 * result.tolerance
    values = (bias if draws_bias else result.values)[None] if by_stage is None else by_stage
    if isinstance(policy.states, Records):
        pictures = maps.of_stages(policy, values, anchor)
    else:
        pictures = sampling.of_states(policy, values, model)
    for picture in pictures:
        picture.value_name = "Bias" if draws_bias else ""
        if len(policy.table.is_last) and not policy.table.is_last.all():
            picture.note = f"{picture.note} Where the action is drawn at random, the likeliest is shown.".strip()
    return pictures
