"""Gathers the report data of a comparison of policies, from its result as JSON."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import isfinite, isnan, nan
from typing import Any

from markova import Declared, Model
from markova.comparing import CompareOptions
from markova.comparing.options import BASELINE, OPTIMAL, SHARED
from markova_service.reports import measures
from markova_service.reports.names import model_name
from markova_service.reports.report_data import Axis, ByScenario, ComparisonData, Decision
from markova_service.reports.settings import of_model, settings
from markova_service.reports.summaries import NOT_CONVERGED
from markova_service.reports.wording import counted, number, percent, short
from markova_service.reports.worth import Criterion

MOST_ROWS, MOST_POLICIES, MOST_PLOTS, MOST_POINTS = 500, 8, 12, 200

Row = Mapping[str, Any]


def summarise_comparison(
    result: Mapping[str, Any], options: CompareOptions, model: Model | Declared, reference: Mapping[str, Any] | None
) -> ComparisonData:
    rows, described = result["rows"], of_model(model, reference)
    criterion = Criterion(model.minimise, options.discount, options.horizon, options.average, model.is_timed)
    value_name = f"{criterion.name}{' in the worst case' * bool(options.uncertainty)}"
    warnings = list(result.get("warnings", ()))
    if reason := NOT_CONVERGED.get(result["status"]):
        warnings.insert(0, f"{reason}, and did not converge. Some figures are missing, or may not be final.")
    problems = {row["policy"]: row for row in reversed(rows) if "problem" in row}
    for row in reversed(list(problems.values())[-MOST_POLICIES:]):
        warnings.append(f"“{short(row['policy'])}” has no figures{_when(row)}. {row['problem']['detail']}")
    columns = _columns(rows, value_name, model)
    config = {
        name: getattr(options, name) or None for name in (*SHARED, "scenarios") if name in options.model_fields_set
    }
    config |= {"discount": options.discount, "model": described}
    for name, given in list(options.policies.items())[:MOST_POLICIES]:
        named = vars(given).get("policy_name")
        config[f"policy “{short(name)}”"] = (
            f"the stored policy {named}" if named else given.policy_rule or given.policy or "by stage"
        )
    return ComparisonData(
        model=model_name(described, len(model.terminal)),
        decision=_decision(rows, criterion, options),
        warnings=warnings,
        columns=list(columns),
        rows=[(_written(row["scenario"]), [cell(row) for cell in columns.values()]) for row in rows[:MOST_ROWS]],
        note=_note(rows, criterion, bool(options.scenarios)),
        by_scenario=list(_plots(rows, options, value_name, criterion, model))[:MOST_PLOTS],
        config=settings(config),
    )


def _decision(rows: list[Row], criterion: Criterion, options: CompareOptions) -> Decision:
    """What each policy gives up against the optimal one."""
    optimal = [row for row in rows if row["policy"] == OPTIMAL]
    best = {str(row["scenario"]): _figure(row, "start_value") for row in optimal}
    known, verb = [value for value in best.values() if not isnan(value)], "costs" if criterion.has_costs else "earns"
    subject = (
        "Within the limits, the" if options.constraints else "In the worst case, the" if options.uncertainty else "The"
    )
    headline = "No optimum was found"
    if known:
        headline = f"{subject} optimal policy {verb} {_range(known, number)} {criterion.unit}"
    cases = []
    for name in list(dict.fromkeys(row["policy"] for row in rows))[1:100]:
        own = [row for row in rows if row["policy"] == name]
        losses = [(_loss(row), best[str(row["scenario"])]) for row in own if not isnan(_figure(row, "loss"))]
        shares = [loss / abs(value) for loss, value in losses if value and isfinite(loss + value)]
        words = ["does as well"] * bool(losses)
        if any(loss for loss, _ in losses):
            amount = _range([loss for loss, _ in losses], partial(number, digits=3))
            words = [f"{verb} {amount} {'more' if criterion.has_costs else 'less'}"]
            words[0] += f" ({_range(shares, percent)})" if len(shares) == len(losses) else ""
        for count, fault in (
            (sum(row.get("meets_constraints") is False for row in own), "breaks a limit"),
            (sum("problem" in row for row in own), "cannot be followed"),
        ):
            words += [fault + f" in {counted(count, 'scenario')}" * (len(own) > 1)] * bool(count)
        cases.append((short(name), ", and ".join(words) or "has no loss to show"))
    depends = f", over {counted(len(optimal), 'scenario')}" * (len(optimal) > 1)
    return Decision(headline=f"{headline}{depends}.", cases=cases)


def _columns(rows: list[Row], value_name: str, model: object) -> dict[str, Callable[[Row], str]]:
    def measure(name: str) -> Callable[[Row], str]:
        return lambda row: number(
            measures.shown(name, _measure(row, name), model) if name in row.get("measures", ()) else nan, 4
        )

    def policy(row: Row) -> str:
        notes = [_written(row.get("tuned", {})), "breaks a limit" * (row.get("meets_constraints") is False)]
        notes += ["not final" * (row.get("status", "converged") != "converged"), row.get("rule", {}).get("text", "")]
        return " · ".join(map(short, filter(None, [row["policy"], *notes])))

    columns = {
        "Policy": policy,
        value_name: lambda row: number(_figure(row, "start_value")),
        "Loss": lambda row: number(_loss(row), 4),
    }
    if any("suboptimal_state_count" in row for row in rows):
        columns["States with a worse action"] = lambda row: number(row.get("suboptimal_state_count", nan))
    return columns | {name.replace("_", " ")[:100] + " " * (name in columns): measure(name) for name in _measures(rows)}


def _note(rows: list[Row], criterion: Criterion, has_scenarios: bool) -> str:
    notes = [
        f"Figures are {criterion.unit}.",
        "The loss is how much worse a policy is than the optimal one.",
    ]
    notes += [f"The {BASELINE} is the policy that is optimal for the model as given."] * has_scenarios
    notes += [f"The first {MOST_ROWS} of {len(rows):,} rows are shown. CSV has them all."] * (len(rows) > MOST_ROWS)
    return " ".join(notes)


def _plots(
    rows: list[Row], options: CompareOptions, value_name: str, criterion: Criterion, model: object
) -> Iterator[ByScenario]:
    """Along each name that varies, with the others at their first values."""
    figures: dict[str, Callable[[Row], float]] = {value_name: lambda row: _figure(row, "start_value"), "Loss": _loss}
    figures |= {name.replace("_", " ") + " ": partial(_measure, name=name) for name in _measures(rows)}
    policies = list(dict.fromkeys(row["policy"] for row in rows))
    for title, figure in figures.items():
        for name, values in options.scenarios.items():
            if len(values) < 2:
                continue
            held = {other: rows[0]["scenario"][other] for other in options.scenarios if other != name}
            line = [row for row in rows if all(row["scenario"][other] == held[other] for other in held)]
            groups = [line[at : at + len(policies)] for at in range(0, len(line), len(policies))]
            if is_numeric := all(type(value) in (int, float) for value in values):
                groups.sort(key=lambda group: group[0]["scenario"][name])
            groups = groups[:: 1 + (len(groups) - 1) // MOST_POINTS]
            settings_ = [group[0]["scenario"][name] for group in groups]
            axis = Axis(name=short(name), points=settings_ if is_numeric else list(range(len(groups))))
            axis.labels = [] if is_numeric else [_text(each) for each in settings_]
            series = {
                short(each): [_rounded(figure(group[at])) for group in groups]
                for at, each in enumerate(policies[:MOST_POLICIES])
            }
            note = f"With {_written(held)}." * bool(held)
            yield ByScenario(title=short(f"{title.strip()} by {name}"), note=note, axis=axis, values=series)


def _measures(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.get("measures", ())))[:MOST_PLOTS]


def _figure(row: Row, name: str) -> float:
    return nan if row.get(name) is None else float(row[name])


def _loss(row: Row) -> float:
    """What lies within the bounds of 0 would show as noise."""
    loss, is_final = _figure(row, "loss"), row.get("status") == "converged"
    return (
        0.0
        if is_final and loss <= max(2 * _figure(row, "error_bound"), 1e-6 * min(abs(_figure(row, "start_value")), 1))
        else loss
    )


def _measure(row: Row, name: str) -> float:
    value, error = (_figure(row.get("measures", {}).get(name, {}), field) for field in ("value", "error_bound"))
    return 0.0 if row.get("status") == "converged" and abs(value) <= error else value


def _rounded(value: float) -> float:
    """Or a figure that no scenario moves would be drawn at the scale of its noise."""
    return float(f"{value:.6g}")


def _range(values: list[float], written: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(map(written, (min(values), max(values)))))


def _text(value: Any) -> str:
    return settings({"value": value}).get("value", "none")


def _written(values: Mapping[str, Any]) -> str:
    return short(", ".join(f"{name} {_text(value)}" for name, value in values.items()))


def _when(row: Row) -> str:
    return f" with {_written(row['scenario'])}" if row["scenario"] else ""
