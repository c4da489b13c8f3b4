"""Lays out the report data of one or more results as a page."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from markova_service.reports import charts, comparing, tables
from markova_service.reports.plots.canvas import SCALE
from markova_service.reports.report_data import ComparisonData, ReportData
from markova_service.reports.wording import number

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters["number"] = number


def fill(template: str, title: str, security_policy: str, **content: Any) -> str:
    """A page from a template that extends `page.html`, and may use the macros of `parts.html`."""
    return _templates.get_template(template).render(
        title=title, security_policy=security_policy, scale=SCALE, **content
    )


def render(reports: Sequence[ReportData], security_policy: str) -> str:
    jobs = comparing.jobs_of(reports)
    return fill(
        "report.html",
        comparing.title(reports),
        security_policy,
        jobs=jobs,
        is_given=comparing.is_given,
        differences=tables.of_differences(jobs),
        changes=tables.of_changes(jobs),
        policies=list(charts.of_policies(jobs)),
        periods=list(charts.of_periods(jobs)),
        states=[(tables.of_states(job.report), job) for job in jobs if job.report.rows],
        settings=tables.of_settings(jobs),
        runs=tables.of_runs(jobs),
        progress=list(charts.of_progress(jobs)),
    )


def render_comparison(report: ComparisonData, security_policy: str) -> str:
    policies, scenarios = tables.of_comparison(report)
    return fill(
        "comparison.html",
        f"{report.model[:1].upper()}{report.model[1:]}: policies compared",
        security_policy,
        report=report,
        policies=policies,
        scenarios=scenarios,
        plots=list(charts.of_scenarios(report)),
        settings=tables.Table("Settings", [], list(map(tables.Line, report.config.items()))),
    )
