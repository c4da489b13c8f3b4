"""Reads the report data that a job stored, in this version or in the released one."""

import json
import re
from typing import Any

from markova_service.reports import decisions
from markova_service.reports.names import names_of
from markova_service.reports.report_data import ComparisonData, Decision, Figure, ReportData
from markova_service.reports.sampling import PERIOD
from markova_service.reports.wording import counted
from markova_service.reports.worth import Criterion

CANCELLED = "The job was cancelled. This is what it had found by then."
OUT_OF_TIME = "The job ran out of time: it reached the service's limit on a job. This is what it had found by then."
# The released figures that say what a policy is worth
_WORTH = ("Policy's true start value", "Optimal start value", "Final policy's return", "Start value")


def read(stored: bytes, status: str) -> ReportData | ComparisonData:
    """A job with a result has `failed` only if it ran out of time."""
    fields = json.loads(stored)
    data = (
        ComparisonData.model_validate(fields)
        if "by_scenario" in fields
        else ReportData.model_validate(fields if "worth" in fields else _upgraded(fields))
    )
    data.warnings[:0] = {"cancelled": [CANCELLED], "failed": [OUT_OF_TIME]}.get(status, [])
    return data


def _upgraded(old: dict[str, Any]) -> dict[str, Any]:
    config = {name: _setting(text) for name, text in old["config"].items()}
    figures, names, horizon = old["figures"], names_of(old["model"]), int(config.get("horizon", 0))
    if "Status" in figures and "tolerance" in config:  # which was stored even where nobody had set it
        figures["Tolerance"] = config.pop("tolerance")
    discount = float(config["discount"]) if "discount" in config else None
    # A queue's amounts were per step of its own clock.
    criterion = Criterion(old["has_costs"], discount, horizon, "average" in config)
    unit = criterion.unit.replace("period", "step") if old["model"] == "queue" else criterion.unit
    worth = [
        Figure(name=name, value=figures.pop(name), unit="per episode, undiscounted" if "return" in name else unit)
        for name in _WORTH
        if name in figures
    ]
    for picture in old["pictures"]:
        picture["actions"] = list(map(names.of_action, picture["actions"]))
        if (up := picture.get("up")) and up["name"] == "Stage":
            picture["up"] = {"name": PERIOD, "points": [stage + 1 for stage in up["points"]]}
    for row in old["rows"]:
        row["action"] = row["action"] and names.of_action(row["action"]) + " in period 1" * (horizon > 1)
    decision = (rule := old.get("rule")) and (
        decisions.of_first_period(rule, horizon) if horizon else Decision(headline=rule)
    )
    count, note = old["state_count"], "A sample of the states."
    if count is not None:
        note = f"{len(old['rows'])} of {counted(count, 'state')}, evenly spaced." * (count > len(old["rows"]))
    return old | {
        "config": config,
        "worth": worth,
        "decision": decision,
        "warnings": [each for each in old.get("warnings", []) if not each.startswith("The job was cancelled.")],
        "rows_note": note,
        "state_name": names.state,
        "action_name": names.action,
        "value_name": criterion.name,
    }


def _setting(text: str) -> str:
    return re.sub(r"(?<=\d)\.0\b", "", text) + " (the rest was not kept, and may differ)" * text.endswith("…")
