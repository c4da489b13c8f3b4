"""Finds what a report shows of a learner's approximation, whose states are continuous or too many to list."""

from contextlib import suppress
from typing import Any

import numpy as np

from markova import InvalidInput, simulate
from markova.declared.evaluation import evaluate
from markova.learning import Experiment, LearnedPolicy
from markova.model import Records
from markova.simulators import System
from markova.simulators.declared.system import DeclaredSystem
from markova.types import Floats, Integers
from markova_service.reports import maps, ranges, sampling
from markova_service.reports.names import Names
from markova_service.reports.policy import written, written_action
from markova_service.reports.report_data import Decision, Row
from markova_service.reports.states import SIMULATED, ShownStates
from markova_service.reports.wording import number, short

EPISODES, EPISODE_STEPS, ROWS = 20, 200, 20


def shown(system: System, run: Experiment, policy: LearnedPolicy | None, names: Names, is_log: bool) -> ShownStates:
    """Maps of the approximation, and the states that its policy passes through, which a log cannot simulate."""
    steps = _simulated(system, policy) if policy and not is_log else None
    if isinstance(system, DeclaredSystem):
        found = _of_declared(system, run, policy)
    else:
        found = ShownStates(*sampling.of_points(system, run.values_at, policy, names))
    if policy and found.pictures:
        found.decision = Decision(headline="The action depends on the state, as the map below shows.")
    if steps is None:
        return found
    stage, points, action, share = steps
    _, first, same = np.unique(points, axis=0, return_index=True, return_inverse=True)
    usual = np.bincount(same.ravel(), share)
    recurs = isinstance(system, DeclaredSystem) and not system.declared.states.continuous
    order = np.argsort(-usual, kind="stable")[:ROWS]
    rows = first[order] if recurs else sampling.spread(len(points), ROWS)
    shares = usual[order].tolist() if recurs else [None] * len(rows)
    if isinstance(system, DeclaredSystem):
        states = [written(each, 5) for each in system.declared.states.objects(points[rows].T)]
        actions = [written_action(each) or None for each in Records(system.declared.actions, action[rows]).objects()]
        found.warnings = ranges.of_points(system.declared, stage, points.T, action, share)
    else:
        states = [short(", ".join(number(part, 3) for part in point)) for point in points[rows].tolist()]
        actions = [names.of_action(label) for label in action[rows].tolist()]
    cells = zip(states, actions, run.values_at(np.ascontiguousarray(points[rows])).tolist(), shares, strict=True)
    found.rows = [Row(state=state, action=taken, value=value, share=share) for state, taken, value, share in cells]
    found.rows_note = f"The most usual states. {SIMULATED}" if recurs else "Some states that the policy passes through."
    return found


def _simulated(system: System, policy: Any) -> tuple[Integers, Floats, Any, Floats] | None:
    """The stage, the point, the action and the share of the time of each step."""
    length = min(EPISODE_STEPS, system.time_limit or EPISODE_STEPS)
    count = EPISODES if system.compiled else 2
    try:
        steps = simulate(system, policy, episodes=count, max_episode_steps=length, seed=0, include=["steps"]).steps
    except InvalidInput:  # a formula may fail in a state that the run never met
        return None
    if steps is None or not len(steps.time):
        return None
    time = np.ones(len(steps.time)) if steps.duration is None else steps.duration.clip(max=1e100)
    if isinstance(system, DeclaredSystem):
        points = system.declared.states.read_columns(steps.state, ()).T
        return steps.time, points, steps.action.positions, time / time.sum()
    return steps.time, steps.state, steps.action, time / time.sum()


def _of_declared(system: DeclaredSystem, run: Experiment, policy: Any) -> ShownStates:
    """A slice through a state that an episode starts in."""
    declared = system.declared

    def look_up(coordinates: Floats) -> tuple[Floats, Records | None]:
        given = dict(zip(declared.parsed.state, coordinates, strict=True))
        values, actions = np.full(coordinates.shape[1], np.nan), np.full(coordinates.shape[1], -1)
        valid = np.broadcast_to(evaluate([declared.parsed.valid], given)[0] == 1, len(values))
        with suppress(InvalidInput):
            points = np.ascontiguousarray(coordinates.T[valid])
            values[valid], actions[valid] = run.values_at(points), policy.choose(points) if policy else -1
        return values, Records(declared.actions, actions)

    return ShownStates(*maps.of_function(declared.states, system.starts(1, 1)[0][0], look_up))
