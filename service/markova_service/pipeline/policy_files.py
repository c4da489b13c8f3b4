"""Reads a policy from a file, laid out as policies and results are exported."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from markova import Declared, Model
from markova.errors import Path
from markova.model import Space
from markova.model.layouts import ColumnKind
from markova.model.variables import Variable
from markova_service import files
from markova_service.errors import Place, check_limit, located, parameter
from markova_service.layouts import POLICY, Layout
from markova_service.pipeline.uploads import ParsedRequest, Upload
from markova_service.results.csv import unescaped
from markova_service.schemas.models import StoredModel
from markova_service.schemas.policies import GivenPolicyRequest, PolicyFileQuery
from markova_service.schemas.query import fields_of
from markova_service.schemas.validation import validate
from markova_service.storage.store import Account

_OWN = ("probability", "stage")


def read_policy_file(upload: Upload, account: Account) -> ParsedRequest:
    settings = account.store.settings
    with located(parameter):
        for_file, others = fields_of(upload.query, PolicyFileQuery, settings)
        query = validate(PolicyFileQuery, for_file | others, settings, strict=False)
    with located(lambda _: parameter(("model_id",))):
        form = None if query.model_id is None else StoredModel(id=query.model_id)
        spaces = _spaces(form.build(account.find_model)) if form else {}
    with located(parameter):
        file = files.read(upload.media_type, upload.body, _layout(spaces), query, settings)
    check_limit(
        settings, "max_option_bytes", sum(each.nbytes for each in file.columns.values()), "The policy's size in bytes"
    )
    policy: dict[str, Any] = {name: _cells(file.columns[name]) for name in POLICY.kinds if name in file.columns}
    if "probability" in policy:
        policy["probability"] = [1 if chance is None else chance for chance in policy["probability"]]
    for name, space in spaces.items():
        policy[name] = {header: _cells(file.columns[_headed(header)], each) for header, each in _variables(space)}

    def locate(path: Path) -> Place:
        match path:
            case ("policy", "state" | "action" | "probability" | "stage", *_, int(row)) if "stage" not in policy:
                return file.locate((row,))
            case ("model", *_):
                return parameter(("model_id",))
        return {}

    with located(locate):
        request = validate(GivenPolicyRequest, {"policy": policy, "model": form}, settings, strict=False)
    return ParsedRequest(request, locate, settings, file.ignored_columns)


def _spaces(model: Model | Declared) -> dict[str, Space]:
    spaces = (model.states, model.actions) if isinstance(model, Declared) else model.spaces or ()
    return dict(zip(("state", "action"), spaces, strict=False))


def _variables(space: Space) -> list[tuple[str, Variable]]:
    return [(header, variable) for variable in space.variables for header in variable.headers]


def _headed(header: str) -> str:
    return f"{header} (variable)" if header in _OWN else header


def _layout(spaces: dict[str, Space]) -> Layout:
    """Where the model has variables, each has a column in place of `state` and `action`."""
    if not spaces:
        return POLICY
    kinds: dict[str, ColumnKind] = {
        _headed(header): "state" if any(isinstance(value, str) for value in variable.values or ()) else "number"
        for space in spaces.values()
        for header, variable in _variables(space)
    }
    required = tuple(map(_headed, spaces["state"].headers))
    own = {name: POLICY.kinds[name] for name in _OWN}
    # As variables, the columns' labels are typed apart.
    return replace(POLICY, kinds=kinds | own, required=required, measures=tuple(kinds), variables={"": tuple(kinds)})


def _cells(column: Any, variable: Variable | None = None) -> list[Any]:
    """A column as JSON would give it. A variable's text may look like a number."""
    cells = (unescaped(column) if column.type == pa.large_string() else column).to_pylist()
    values = {str(value): value for value in (variable.values if variable else None) or ()}
    return [values.get(str(cell), cell) for cell in cells] if values else cells
