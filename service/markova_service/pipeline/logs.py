"""From what a caller sent to a validated log."""

from dataclasses import asdict

from markova import Log
from markova.errors import Path
from markova_service import files
from markova_service.errors import Place, located, parameter
from markova_service.layouts import STEPS
from markova_service.pipeline.uploads import ParsedRequest, Upload, read
from markova_service.results import JSON
from markova_service.schemas.logs import LogFileQuery, LogRequest, ReadingOptions, TableLog
from markova_service.schemas.query import fields_of, split_states
from markova_service.schemas.validation import validate
from markova_service.settings import Settings
from markova_service.storage.collection import Encoded
from markova_service.storage.formats import log_format
from markova_service.storage.store import Account


def log_of(parsed: ParsedRequest, account: Account) -> Log:
    with located(lambda path: parsed.locate(("log", *path))):
        log: Log = parsed.request.log.build(account.find_log)
    return log


def encode_log(upload: Upload, account: Account) -> Encoded:
    """Reads a body that is a log alone, to store it."""
    settings = account.store.settings
    if upload.media_type == JSON:
        log, ignored = log_of(read(upload, LogRequest, settings, "log"), account), []
    else:
        parsed = read_log_file(upload, LogRequest, settings)
        log, ignored = log_of(parsed, account), list(parsed.ignored_columns)
    return Encoded(log_format.encode(log), asdict(log.summary()) | {"ignored_columns": ignored})


def read_log_file(upload: Upload, schema: type[LogRequest], settings: Settings) -> ParsedRequest:
    """A request whose `log` is the file, and whose other fields are in the query."""
    with located(parameter):
        for_file, others = fields_of(upload.query, schema, settings)
        fields = for_file | others
        reading = {name: fields.pop(name) for name in LogFileQuery.model_fields if name in fields}
        query = validate(LogFileQuery, reading, settings, strict=False)
        request = validate(schema, fields | {"log": TableLog.model_construct(transitions=None)}, settings, strict=False)
        file = files.read(upload.media_type, upload.body, STEPS, query, settings)
    log = TableLog.model_construct(
        transitions=file.columns,
        terminal_states=split_states(query.terminal_states, file.columns),
        **query.model_dump(include=ReadingOptions.model_fields.keys() - {"terminal_states"}),
    )

    def locate(path: Path) -> Place:
        if path[:2] == ("log", "transitions"):
            return file.locate(path[2:])
        return parameter(path[1:] if path[:1] == ("log",) else path)

    return ParsedRequest(request.model_copy(update={"log": log}), locate, settings, file.ignored_columns)
