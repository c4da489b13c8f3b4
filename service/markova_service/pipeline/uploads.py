"""From the bytes that a caller sent to a validated request."""

from dataclasses import dataclass, replace
from typing import Any

from markova import Declared, Fault, InvalidInput, Model
from markova.errors import Path
from markova.model.layouts import AMOUNTS
from markova.model.roles import check_measures
from markova.options import Options
from markova.policy_columns import has_labels, is_columns
from markova.simulators import System
from markova_service import files, json
from markova_service.errors import Locate, Place, check_limit, invalid, located, parameter, pointer
from markova_service.layouts import TRANSITIONS
from markova_service.results import JSON
from markova_service.schemas.models import FindModel, TableModel, TableOptions
from markova_service.schemas.query import FileQuery, fields_of, split_states
from markova_service.schemas.validation import validate
from markova_service.settings import Settings


@dataclass(frozen=True)
class Upload:
    """A request as plain data, which can be answered away from its connection."""

    media_type: str
    body: bytearray
    query: str = ""


@dataclass(frozen=True)
class ParsedRequest:
    """A validated request, and the way back from a fault's path to its place in the upload."""

    request: Any
    locate: Locate
    settings: Settings
    ignored_columns: tuple[str, ...] = ()

    def model(self, find: FindModel) -> Model | Declared:
        with located(lambda path: self.locate(("model", *path))):
            model: Model | Declared = self.request.model.build(find)
        if isinstance(model, Declared):  # which can be stored and simulated at any size
            return model
        check_limit(self.settings, "max_states", model.n_states, "The number of states")
        return replace(model, ignored_columns=self.ignored_columns) if self.ignored_columns else model

    def simulator(self, find: FindModel) -> Model | Declared | System:
        """The model, which need not be one that can be solved."""
        with located(lambda path: self.locate(("model", *path))):
            system: System | None = self.request.model.system()
        return system or self.model(find)


def read(upload: Upload, schema: type[Options], settings: Settings, field: str | None = None) -> ParsedRequest:
    """Reads a file with its query, or JSON. That is the whole request, or else the request's one `field`."""
    if upload.media_type != JSON:
        return _read_file(upload, schema, settings)
    given = parse(upload, settings)
    if field:
        return read_parsed({field: given}, schema, settings, lambda path: pointer(path[1:]))
    return read_parsed(given, schema, settings, pointer)


def parse(upload: Upload, settings: Settings) -> Any:
    if upload.query:
        detail = "With a JSON body, every field goes in the body. Query parameters go with a file."
        raise invalid(InvalidInput(Fault((upload.query.partition("=")[0],), detail)), parameter)
    return json.parse(upload.body, settings)


def read_parsed(given: Any, schema: type[Options], settings: Settings, place: Locate) -> ParsedRequest:
    def in_policy(path: Path) -> Place:
        """A policy's columns may have been read as maps or as stages, whose paths the caller never wrote."""
        if path[:1] not in (("policy",), ("policy_by_stage",)) or not is_columns(columns := given.get("policy")):
            return place(path)
        is_written = path[0] == "policy" and not (has_labels(columns) and path[1:2] and path[1] not in columns)
        return place(path if is_written else ("policy",))

    def locate(path: Path) -> Place:
        match path:
            case (field, "transitions", int(row), *column) if type(table := given[field]["transitions"]) is dict:
                whole_row = "probability" if table.get("probability") else "state"
                return place((field, "transitions", *(column or [whole_row]), row))
        return in_policy(path)

    with located(in_policy):
        return ParsedRequest(validate(schema, given, settings, strict=True), locate, settings)


def _read_file(upload: Upload, schema: type[Options], settings: Settings) -> ParsedRequest:
    with located(parameter):
        for_file, for_request = fields_of(upload.query, schema, settings)
        query = validate(FileQuery, for_file, settings, strict=False)
        # The table comes last, so that a mistake in the query is refused before a large file is read.
        model: dict[str, Any] = {"transitions": None, **query.model_dump(include=set(TableOptions.model_fields))}
        request = validate(schema, for_request | {"model": TableModel.model_construct(**model)}, settings, strict=False)
        ends = [part.strip() for text in map(str, query.terminal_states) for part in (text, *text.split(","))]
        ends += query.terminal_values or ()
        check_measures(query.measures, query.measure_rates)
        has_formula = any(model[name] is not None for name in AMOUNTS)
        layout = TRANSITIONS.with_measures([*query.measures, *query.measure_rates], has_formula)
        file = files.read(upload.media_type, upload.body, layout, query, settings, ends)
    model |= {"transitions": file.columns, "terminal_states": split_states(query.terminal_states, file.columns)}

    def locate(path: Path) -> Place:
        match path:
            case ("model", "transitions", *cell):
                return file.locate(tuple(cell))
            case ("model", *field):
                return parameter(tuple(field))
        return parameter(path)

    at = {"at": split_states(given, file.columns)} if (given := getattr(request, "at", None)) else {}
    request = request.model_copy(update={"model": TableModel.model_construct(**model), **at})
    return ParsedRequest(request, locate, settings, file.ignored_columns)
