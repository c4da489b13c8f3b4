"""Names the results on a page, by what sets them apart."""

from collections.abc import Sequence
from typing import NamedTuple

from markova_service.reports.plots.canvas import colour
from markova_service.reports.report_data import ReportData
from markova_service.reports.wording import short, told_apart

# Any other method is written as its name reads.
METHOD_NAMES = {
    "q_learning": "Q-learning",
    "double_q_learning": "double Q-learning",
    "sarsa": "SARSA",
    "expected_sarsa": "expected SARSA",
    "td": "TD",
    "monte_carlo": "Monte Carlo",
    "actor_critic": "actor-critic",
    "reinforce": "REINFORCE",
    "lstd": "LSTD",
    "lstd_q": "LSTD-Q",
    "lspi": "LSPI",
    "fitted_q": "fitted Q-iteration",
    "q_iteration": "Q-iteration",
    "model_based": "model-based learning",
}

POLICIES = ("policy", "policy_by_stage", "policy_rule", "policy_name", "policy_version")
# What is asked, as against how it is worked out
_PROBLEM = ("model", "log", "discount", "horizon", "average", "final_values", "constraints", "uncertainty", *POLICIES)
_INCIDENTAL = ("seed", "save_as", "model.id", "log.id")
MOST_NAMED, LONGEST_NAMED = 3, 28  # settings in a name, and characters of each


class Job(NamedTuple):
    """A result's place on the page."""

    name: str
    colour: str
    report: ReportData


def jobs_of(reports: Sequence[ReportData]) -> list[Job]:
    return [
        Job(name, colour(at), report) for at, (name, report) in enumerate(zip(_names(reports), reports, strict=True))
    ]


def title(reports: Sequence[ReportData]) -> str:
    methods = " against ".join(dict.fromkeys(map(_method, reports)))
    models = " and ".join(dict.fromkeys(report.model for report in reports)).replace("_", " ")
    link = {"auto": "for", "simulation": "of"}.get(reports[-1].method, "on")
    compared = f": {len(reports)} jobs compared" * (len(reports) > len(set(map(_method, reports))))
    return f"{methods[0].upper()}{methods[1:]} {link} {models}{compared}"


def differing(reports: Sequence[ReportData]) -> list[str]:
    """The settings that are not the same in all."""
    names = dict.fromkeys(name for report in reports for name in report.config)
    return [name for name in names if len({report.config.get(name) for report in reports}) > 1]


def is_given(report: ReportData) -> bool:
    """Whether the caller gave the policy."""
    return any(name in report.config for name in POLICIES)


def _method(report: ReportData) -> str:
    if report.method == "auto":
        return (
            "a given policy"
            if is_given(report)
            else "the best policy"
            if report.figures["Status"] == "converged"
            else "an unfinished policy"
        )
    return METHOD_NAMES.get(report.method, report.method.replace("_", " "))


def _names(reports: Sequence[ReportData]) -> list[str]:
    """Defaults follow from the problem, so other settings are named only if its own do not tell the results apart."""
    methods = list(map(_method, reports))
    parts = [[method] * (len(set(methods)) > 1) for method in methods]
    if len({report.model for report in reports}) > 1:
        parts = [[*each, report.model.replace("_", " ")] for each, report in zip(parts, reports, strict=True)]
    for rank in range(3):
        for alike in {tuple(each) for each in parts}:
            group = [at for at, each in enumerate(parts) if tuple(each) == alike]
            named = [name for name in differing([reports[at] for at in group]) if _rank(name) == rank]
            for name in named[:MOST_NAMED]:
                texts = [reports[at].config.get(name, "") for at in group]
                texts = told_apart(
                    [text.rpartition(" ")[2] if name.endswith(".table") else text for text in texts], LONGEST_NAMED
                )
                for at, text in zip(group, texts, strict=True):
                    setting = short(name.removeprefix("model.").replace("_", " "))
                    parts[at].append(f"{setting} {text}" if text else f"no {setting}")
    names = [", ".join(each) or method for each, method in zip(parts, methods, strict=True)]
    return [f"{name} ({at})" if names.count(name) > 1 else name for at, name in enumerate(names, 1)]


def _rank(setting: str) -> int:
    return 2 if setting in _INCIDENTAL else 0 if setting.partition(".")[0] in _PROBLEM else 1
