"""What a list says of a job, so that it can be told from others. It is small, whatever the request."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from markova import Declared, Log, Model
from markova.options import Options
from markova.simulators.templates.template import TemplateParameters
from markova_service.schemas.jobs import JobModel

MOST_SETTINGS, LONGEST_TEXT = 12, 80
# These have fields of their own, or are by state and say nothing at a glance.
_LEFT_OUT = (
    "model",
    "log",
    "method",
    "policy",
    "behavior_policy",
    "initial_policy",
    "initial_values",
    "final_values",
    "policies",
    "scenarios",
    "constraints",
)


def about(request: Any, subject: object, method: str) -> dict[str, Any]:
    """The job's `method`, `model` and `options`. `subject` is the model, system or log that the request gave."""
    form = vars(request.log if isinstance(subject, Log) else request.model)
    if form.get("id") and isinstance(stored := getattr(subject, "parameters", None), TemplateParameters):
        form = form | {"builtin": stored.name, "parameters": stored.model_dump(exclude_defaults=True)}
    parameters = _settings(form.get("parameters") or form.get("constants") or {})
    name = form.get("builtin") or form.get("gymnasium") or _name(subject)
    model = JobModel(name=_cut(name), id=form.get("id"), state_count=_state_count(subject), parameters=parameters)
    given = (field for field in type(request).model_fields if field in request.model_fields_set)
    options = {field.removesuffix("_"): getattr(request, field) for field in given if field not in _LEFT_OUT}
    return {"method": method, "model": model.model_dump(), "options": _settings(options | _lists(vars(request)))}


def _lists(request: Mapping[str, Any]) -> dict[str, Any]:
    """A request's constraints, scenarios and policies, each in a few words."""

    def joined(items: Any) -> str:
        return ", ".join(map(str, islice(items, LONGEST_TEXT)))

    listed: dict[str, Any] = {
        f"{each.measure}.{each.side}": joined(each.limit) if isinstance(each.limit, list) else each.limit
        for each in request.get("constraints") or ()
    }
    listed["scenarios"] = {name: joined(values) for name, values in request.get("scenarios", {}).items()}
    return listed | {"policies": joined(request.get("policies", ())) or None}


def _name(subject: object) -> str:
    if isinstance(subject, Declared):
        return f"{', '.join(subject.declaration.state)} → {', '.join(subject.declaration.action)}".removesuffix(" → ")
    return "log" if isinstance(subject, Log) else "table"


def _state_count(subject: object) -> int | None:
    if isinstance(subject, Declared):
        return subject.size.states
    return subject.n_states if isinstance(subject, Model) else None


def _settings(given: Mapping[str, Any]) -> dict[str, Any]:
    return dict(islice(_scalars(given), MOST_SETTINGS))


def _scalars(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each number, flag and text by its path, such as `demand.mean`."""
    for name, value in islice(given.items(), 10 * MOST_SETTINGS):
        value = value.model_dump(exclude_unset=True) if isinstance(value, Options) else value
        if isinstance(value, Mapping) and not prefix:
            yield from _scalars(value, f"{name}.")
        elif isinstance(value, str | int | float):
            yield _cut(f"{prefix}{name}"), _cut(value) if isinstance(value, str) else value


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…"
