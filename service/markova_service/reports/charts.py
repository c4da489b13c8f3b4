"""Chooses the plots of one or more results. An action, or a shade, means the same in all of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from markova.types import Flags
from markova_service.reports.comparing import Job
from markova_service.reports.plots import curves, pictures
from markova_service.reports.plots.canvas import GREY, Plot, colour, is_drawable
from markova_service.reports.report_data import Axis, ComparisonData, Picture
from markova_service.reports.sampling import ANY_OTHER, PERIOD
from markova_service.reports.wording import as_number, in_order

# A plot, and the job that it is of unless it is of all
Drawn = tuple[Plot, Job | None]
Alike = list[tuple[Job, Picture]]  # pictures over the same variables


class Chart(NamedTuple):
    title: str
    note: str
    logarithmic: bool = False
    fewest_points: int = 2  # a large model is graded only at the end, which the figures show


CHARTS = {
    "error_bound": Chart(
        "Convergence", "No value is further than this from the exact one.", logarithmic=True, fewest_points=1
    ),
    "mean_return": Chart("Return while learning", "The mean of the latest episodes, undiscounted."),
    "value_error": Chart("Error against the exact values", "The largest over the states.", logarithmic=True),
    "msve": Chart("Mean squared error", "Weighted by the policy's time in each state.", logarithmic=True),
    "policy_loss": Chart("Loss against the optimal policy", "The largest over the states."),
    "start_value": Chart("Start value", "The learner's own estimate."),
    "change": Chart("Convergence of the fit", "The largest change of a value.", logarithmic=True),
}


def of_progress(jobs: Sequence[Job]) -> Iterator[Plot]:
    for column, chart in CHARTS.items():
        drawn = [
            (job, curve)
            for job in jobs
            if (curve := job.report.curves.get(column)) and is_drawable(curve.mean, chart.fewest_points)
        ]
        if drawn:
            banded = any(curve.interval for _, curve in drawn)
            plot = Plot(chart.title, chart.note + " Bands are 95% confidence intervals over the runs." * banded)
            plot.legend = [(job.name, job.colour) for job, _ in drawn if len(jobs) > 1]
            yield curves.draw(plot, [(curve, job.colour) for job, curve in drawn], logarithmic=chart.logarithmic)


def of_periods(jobs: Sequence[Job]) -> Iterator[Plot]:
    for title in dict.fromkeys(each.title for job in jobs for each in job.report.by_period):
        drawn = [(job, each) for job in jobs for each in job.report.by_period if each.title == title]
        limits = [(each.periods, each.limits, GREY) for _, each in drawn if each.limits]
        plot = Plot(title, drawn[0][1].note)
        plot.legend = [(job.name, job.colour) for job, _ in drawn if len(jobs) > 1] + [("limit", GREY)] * bool(limits)
        lines = [(each.periods, each.values, job.colour) for job, each in drawn]
        yield pictures.lines(plot, drawn[0][1].periods, limits + lines, steps=False, from_zero=True)


def of_scenarios(report: ComparisonData) -> Iterator[Plot]:
    for each in report.by_scenario:
        drawn = [(name, line, colour(at)) for at, (name, line) in enumerate(each.values.items()) if is_drawable(line)]
        if drawn and is_drawable(each.axis.points, len(each.axis.points)):
            plot = Plot(each.title, each.note, legend=[(name, shade) for name, _, shade in drawn])
            lines = [(each.axis, line, shade) for _, line, shade in drawn]
            yield pictures.lines(plot, each.axis, lines, steps=False)


def of_policies(jobs: Sequence[Job]) -> Iterator[Drawn]:
    """With a horizon, the maps of every period come before the lines of the first."""
    actions = {action for job in jobs for picture in job.report.pictures for action in picture.actions}
    colours = {action: colour(at) for at, action in enumerate(sorted(actions - {ANY_OTHER}, key=in_order))}
    groups: dict[tuple[bool, str, str, str, bool], Alike] = defaultdict(list)
    for job in jobs:
        for picture in job.report.pictures:
            up = picture.up.name if picture.up else ""
            groups[up != PERIOD, picture.across.name, up, picture.action_name, bool(picture.cells)].append(
                (job, picture)
            )
    for _, alike in sorted(groups.items(), key=lambda group: group[0][0]):
        if alike[0][1].cells:
            yield from _grids(alike)
        else:
            yield from _actions(alike, colours | {ANY_OTHER: GREY}, len(jobs) > 1)
            yield from _values(alike, len(jobs) > 1)


def _grids(alike: Alike) -> Iterator[Drawn]:
    scale = pictures.scale_of([value for _, picture in alike for value in picture.values])
    for job, picture in alike:
        changed, note = _changed(picture, *alike[0])
        yield pictures.grid(Plot(f"Policy and values{_when(job, picture)}", note, scale=scale), picture, changed), job


def _actions(alike: Alike, colours: dict[str, str], is_comparison: bool) -> Iterator[Drawn]:
    alike = [(job, picture) for job, picture in alike if is_drawable(picture.choices)]
    scale = pictures.scale_of([choice for _, picture in alike if not picture.actions for choice in picture.choices])
    lines = [(job, picture) for job, picture in alike if not (picture.actions or picture.up)]
    yield from _lines(lines, lambda _, picture: picture.action_name, is_comparison, steps=True)
    for job, picture in alike:
        changed, note = _changed(picture, *alike[0])
        plot = Plot(_title(picture.action_name, job, picture), f"{picture.note} {note}")
        if picture.actions:
            yield pictures.choices(plot, picture, colours, changed), job
        elif picture.up:
            plot.scale = scale
            yield pictures.heat_map(plot, picture, picture.choices, changed, written=True), job


def _values(alike: Alike, is_comparison: bool) -> Iterator[Drawn]:
    alike = [(job, picture) for job, picture in alike if is_drawable(picture.values)]
    yield from _lines([each for each in alike if not each[1].up], _value_name, is_comparison, steps=False)
    for job, picture in alike:
        if picture.up:
            name = _value_name(job, picture)
            scale = pictures.scale_of(
                [value for each in alike if _value_name(*each) == name for value in each[1].values]
            )
            plot = Plot(_title(name, job, picture), f"{picture.note} {_about(job, picture)}", scale=scale)
            yield pictures.heat_map(plot, picture, picture.values), job


def _lines(alike: Alike, name: Callable[[Job, Picture], str], is_comparison: bool, *, steps: bool) -> Iterator[Drawn]:
    """Lines that measure the same thing along the same axis share a plot."""
    shared: dict[tuple[str, ...], Alike] = defaultdict(list)
    for job, picture in alike:
        shared[_title(name(job, picture), job, picture), *picture.across.labels].append((job, picture))
    for (title, *_), group in shared.items():
        notes = [note for each in group for note in (each[1].note, "" if steps else _about(*each))]
        plot = Plot(title, " ".join(dict.fromkeys(notes)))
        plot.legend = [(job.name, job.colour) for job, _ in group if is_comparison]
        drawn = [(picture.across, picture.choices if steps else picture.values, job.colour) for job, picture in group]
        yield pictures.lines(plot, group[0][1].across, drawn, steps=steps), None


def _changed(picture: Picture, first_job: Job, first: Picture) -> tuple[Flags | None, str]:
    """Where the action differs from the first job's, among the points that both have, and a note that says so."""
    if picture is first or picture.note != first.note:
        return None, ""
    theirs, ours = _actions_at(first), _actions_at(picture)
    changed = np.array([None not in (ours[at], theirs.get(at)) and ours[at] != theirs[at] for at in ours], bool)
    return changed, f"A dark mark shows where the action differs from “{first_job.name}”." * bool(changed.any())


def _actions_at(picture: Picture) -> dict[tuple[object, object], object]:
    def points(axis: Axis | None) -> Sequence[object]:
        return [None] if axis is None else axis.labels or axis.points

    def action(choice: float) -> object:
        if np.isnan(choice) or not picture.actions:
            return None if np.isnan(choice) else choice
        named = picture.actions[int(choice)]
        return None if named == ANY_OTHER else named if (number := as_number(named)) is None else number

    return dict(zip(product(points(picture.up), points(picture.across)), map(action, picture.choices), strict=True))


def _value_name(job: Job, picture: Picture) -> str:
    if picture.value_name:
        return f"Relative {'cost' if job.report.has_costs else 'reward'}"
    return job.report.value_name


def _about(job: Job, picture: Picture) -> str:
    if picture.value_name:
        return "Every state has the same long-run average. This, the bias, is how much a start there adds in total."
    return "From that period to the end." if picture.up and picture.up.name == PERIOD else ""


def _title(subject: str, job: Job, picture: Picture) -> str:
    names = [axis.name for axis in (picture.across, picture.up) if axis]
    place = " and ".join(name if picture.has_variables and name != PERIOD else name.lower() for name in names)
    return f"{subject} by {place}{_when(job, picture)}"


def _when(job: Job, picture: Picture) -> str:
    is_first_only = job.report.config.get("horizon", "1") != "1" and not (picture.up and picture.up.name == PERIOD)
    return ", in period 1" * is_first_only
