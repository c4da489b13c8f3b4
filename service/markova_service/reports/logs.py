"""What a report says of a log: the lift over the logged practice, and how much data lies behind it."""

import numpy as np

from markova.learning.logs import LogResult
from markova.learning.logs.result import Interval
from markova.learning.model_based.evidence import FEW_STEPS
from markova.model import Records
from markova.model.labels import find
from markova.types import Integers
from markova_service.reports.report_data import Figure
from markova_service.reports.wording import counted, number, percent
from markova_service.reports.worth import Criterion

COVERAGE = "What the log covers"
NO_LIFT = "For the lift over the logged practice and its interval, use the method model_based with resamples."


def worth(result: LogResult, criterion: Criterion) -> list[Figure]:
    if (intervals := result.intervals) is None:
        note = "An estimate, from where the log's episodes start." + f" {NO_LIFT}" * (result.coverage is not None)
        return [Figure(name=criterion.name, value=result.start_value, unit=criterion.unit, note=note)]

    def figure(name: str, interval: Interval, verdict: str = "") -> Figure:
        ends = f"{intervals.confidence:.0%} interval: {number(interval.lower, 4)} to {number(interval.upper, 4)}."
        note = "The log does not show where this policy leads." if np.isnan(interval.estimate) else f"{ends} {verdict}"
        return Figure(name=name, value=interval.estimate, unit=criterion.unit, note=note.strip())

    gain = intervals.gain
    verdict = "The log cannot tell whether this policy is better."
    if gain.lower > 0 or gain.upper < 0:
        verdict = f"The log is evidence that this policy is {'better' if gain.lower > 0 else 'worse'}."
    return [
        figure(f"{'Saving' if criterion.has_costs else 'Lift'} over the logged practice", gain, verdict),
        figure(f"{criterion.name} of this policy", intervals.start_value),
        figure(f"{criterion.name} of the logged practice", intervals.logged_start_value),
    ]


def coverage(result: LogResult) -> list[Figure]:
    log, covered, evidence = result.log, result.coverage, result.evidence
    figures = [Figure(name="Steps", value=log.step_count, unit=f"in {counted(log.episode_count, 'episode')}")]
    if covered:
        tried, untried = len(covered.counts.count), covered.untried_states
        unit, note = "pairs of a state and an action", "A policy that is learned picks only among these."
        figures.append(
            Figure(name="Tried", value=f"{tried:,} of {tried + covered.untried_pair_count:,}", unit=unit, note=note)
        )
        if count := untried.count if isinstance(untried, Records) else len(untried):
            figures.append(Figure(name="Never acted in", value=f"{count:,} of {log.state_count:,}", unit="states"))
    if evidence:
        thin = f"of the policy's steps are in pairs tried fewer than {FEW_STEPS} times"
        missed = f"{number(100 * evidence.missed_event_chance, 2 + (evidence.missed_event_chance > 0.1))}%"
        figures += [
            Figure(name="Thin evidence", value=percent(evidence.thin_share), unit=thin),
            Figure(
                name="Unseen risks", value=missed, unit="per step: an event up to this likely may not show in the log"
            ),
        ]
    return figures


def steps_by_state(result: LogResult) -> Integers | None:
    if result.coverage is None or result.values is None:
        return None
    state = (counts := result.coverage.counts).state
    rows = state.positions if isinstance(state, Records) else find(np.asarray(result.states), state.tolist())
    return np.bincount(rows, counts.count, len(result.values)).astype(np.int64)
