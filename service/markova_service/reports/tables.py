"""The tables of a page, as text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from markova_service.reports.comparing import Job, differing
from markova_service.reports.report_data import ComparisonData, ReportData, Row
from markova_service.reports.wording import counted, number, percent

MOST_COMPARED_ROWS = 200
UNKNOWN = "not kept"


class Column(NamedTuple):
    name: str
    colour: str = ""  # of a job
    is_figure: bool = False


class Line(NamedTuple):
    """A table's row. Its first cell is its heading."""

    cells: Sequence[str]
    marked: Sequence[int] = ()  # the cells that differ from the first job's


@dataclass
class Table:
    title: str
    columns: list[Column]
    lines: list[Line] = field(default_factory=list)
    lead: str = ""  # above it
    note: str = ""  # below it

    @property
    def is_wide(self) -> bool:
        """Whether its columns would not fit side by side on a phone."""
        longest = max((len(cell) for line in self.lines for cell in line.cells), default=0)
        return len(self.columns) > (2 if longest > 40 else 4)


def of_states(report: ReportData) -> Table:
    rows = report.rows[: report.shown_rows]
    has_horizon = report.config.get("horizon", "1") != "1"
    value = Column(report.value_name + " from period 1" * has_horizon, is_figure=True)
    columns: dict[Column, Sequence[str | None]] = {
        Column(report.state_name): [row.state for row in rows],
        Column(report.action_name): [row.action for row in rows],
        Column("Share of time", is_figure=True): [_share(row) for row in rows],
        value: [number(row.value, 6) for row in rows],
        Column("95% interval", is_figure=True): [
            " to ".join(number(end, 4) for end in row.interval) if row.interval and not math.isnan(row.value) else None
            for row in rows
        ],
        Column("Steps in the log", is_figure=True): [
            None if row.logged_steps is None else number(row.logged_steps) for row in rows
        ],
    }
    if "average" in report.config and len({number(row.value, 6) for row in rows}) == 1:  # the headline's figure
        del columns[value]
    kept = {column: cells for column, cells in columns.items() if any(cell is not None for cell in cells)}
    lines = [Line(["–" if cell is None else cell for cell in cells]) for cells in zip(*kept.values(), strict=True)]
    title = "Where the process spends its time" if rows[0].share is not None and "at" not in report.config else "States"
    return Table(title, list(kept), lines, note=report.rows_note)


def of_changes(jobs: Sequence[Job]) -> Table | None:
    """Each job's action in the states where one departs from the first job's, the most usual first."""
    jobs = [job for job in jobs if any(row.action is not None for row in job.report.rows)]
    kept = [{row.state: row for row in job.report.rows} for job in jobs]
    states = [state for state in kept[0] if any(state in other for other in kept[1:])] if kept else []
    if not states:
        return None

    def line(state: str) -> Line:
        actions = [(rows[state].action or "–") if state in rows else UNKNOWN for rows in kept]
        marked = [at for at, action in enumerate(actions, 1) if action not in (actions[0], UNKNOWN)]
        return Line([state, *actions, _share(kept[0][state]) or "–"], marked)

    lines = [each for each in map(line, states) if each.marked]
    changed = [kept[0][each.cells[0]] for each in lines]
    action = jobs[0].report.action_name.lower()
    is_whole = all(len(job.report.rows) == job.report.state_count for job in jobs)
    among = f"the {counted(len(states), 'state')}{' that were compared' * (not is_whole or len(states) < len(kept[0]))}"
    lead = (
        f"The {action} differs in {len(changed):,} of {among}."
        if changed
        else f"The {action} is the same in all {among}."
    )
    if changed and changed[0].share is not None:
        lead += (
            f" They take {percent(min(1, sum(row.share or 0 for row in changed)))} of the time under “{jobs[0].name}”."
        )
    notes = [f"The first {MOST_COMPARED_ROWS} are listed."] * (len(lines) > MOST_COMPARED_ROWS)
    notes += ["A job keeps its most usual states for comparing. The results as CSV have them all."] * (not is_whole)
    columns = [Column(jobs[0].report.state_name), *_columns(jobs), Column("Share of time", is_figure=True)]
    return Table("States that changed", columns, lines[:MOST_COMPARED_ROWS], lead, " ".join(notes))


def of_comparison(report: ComparisonData) -> tuple[Table, Table | None]:
    """The policies in the first scenario and, if there are more, in all."""
    columns, first = [Column(name, is_figure=at > 0) for at, name in enumerate(report.columns)], report.rows[0][0]
    lines = [Line(cells) for _, cells in takewhile(lambda row: row[0] == first, report.rows)]
    policies = Table(f"The policies, with {first}" if first else "The policies", columns, lines, note=report.note)
    every = [Line([scenario, *cells]) for scenario, cells in report.rows]
    return policies, Table("Every scenario", [Column("Scenario"), *columns], every) if len(every) > len(lines) else None


def of_differences(jobs: Sequence[Job]) -> Table:
    lines = [
        Line([name, *(job.report.config.get(name, "–") for job in jobs)])
        for name in differing([job.report for job in jobs])
    ]
    return Table("Settings that differ", [Column("Setting"), *_columns(jobs)], lines)


def of_settings(jobs: Sequence[Job]) -> Table:
    """Those that all the jobs share."""
    left_out = differing([job.report for job in jobs])
    lines = [Line(setting) for setting in jobs[0].report.config.items() if setting[0] not in left_out]
    return Table("Shared settings" if len(jobs) > 1 else "Settings", [], lines)


def of_runs(jobs: Sequence[Job]) -> Table:
    figures = [job.report.figures for job in jobs]
    names = dict.fromkeys(name for each in figures for name in each)
    lines = [Line([name, *(number(each.get(name, "–")) for each in figures)]) for name in names]
    notes = [note for name, note in _ABOUT.items() if name in names]
    notes += [
        note for name, note in _ABOUT_INFINITY.items() if any(number(each.get(name, "")) == "∞" for each in figures)
    ]
    return Table("The run", [Column(""), *_columns(jobs)] * (len(jobs) > 1), lines, note=" ".join(notes))


_ABOUT = {
    "Error bound": "No value is further than the error bound from the exact one.",
    "Policy loss bound": "In no state does the policy lose more than its bound against the best policy.",
    "Runs": "Figures and curves are means over the runs. The policy, its values and the fit are the first run's.",
    "Policy loss": "The policy loss is the most that the policy loses against the best one, from any state.",
}
_ABOUT_INFINITY = {
    "Policy loss": (
        "It is infinite because from some state, in some run, the policy goes round in circles and never ends. That "
        "may be a state that was seldom visited, while the way from the start is the best there is."
    ),
    "Value error": "The value error is infinite because some state's true value is, and no estimate can be.",
    "Error bound": "An infinite error bound means that none was proved before the run stopped.",
    "Policy loss bound": "An infinite bound on the loss means that none was proved, and not that the loss is infinite.",
}


def _columns(jobs: Sequence[Job]) -> list[Column]:
    return [Column(job.name, job.colour) for job in jobs]


def _share(row: Row) -> str | None:
    return None if row.share is None else percent(row.share)
