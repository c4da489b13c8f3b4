"""Turns every error into an RFC 9457 problem document."""

import logging
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy import exc
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from markova import InvalidInput, InvalidLog, InvalidModel
from markova.errors import LISTED_FAULTS, Path, quote
from markova_service.schemas.problems import Error, Problem
from markova_service.settings import Settings

MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = 2

# Where a fault lies in what the caller sent, as fields of `Error`
Place = dict[str, Any]
Locate = Callable[[Path], Place]


class Refusal(Exception):
    """A request that gets a problem document for an answer."""

    def __init__(self, status: int, kind: str, title: str, errors: list[Error], count: int = 0) -> None:
        super().__init__(status, kind, title, errors, count)
        self.problem = Problem(
            type=f"/problems/{kind}",
            title=title,
            status=status,
            detail=errors[0].detail,
            error_count=count or len(errors),
            errors=errors,
        )

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        if self.problem.status in (429, 503):
            headers = {"Retry-After": str(RETRY_SECONDS), **(headers or {})}
        return Response(self.problem.model_dump_json(exclude_none=True), self.problem.status, headers, MEDIA_TYPE)


def invalid(error: InvalidInput, locate: Locate, subject: str | None = None) -> Refusal:
    kind = subject or {InvalidModel: "model", InvalidLog: "log"}.get(type(error), "request")
    errors = [Error(detail=fault.detail, **locate(fault.path)) for fault in error.faults]
    return Refusal(422, f"invalid-{kind}", f"The {kind} is not valid", errors, error.count)


def malformed(detail: str, line: int | None = None) -> Refusal:
    return Refusal(400, "malformed-body", "The body cannot be parsed", [Error(detail=detail, line=line)])


def unsupported(detail: str) -> Refusal:
    return Refusal(415, "unsupported-media-type", "The body's format is not supported", [Error(detail=detail)])


def check_limit(settings: Settings, limit: str, size: int, what: str) -> None:
    """Refuses a size past the setting called `limit`."""
    if size > (most := getattr(settings, limit)):
        detail = f"{what} is over the limit of {most:,}. Ask for less, or have MARKOVA_{limit.upper()} raised."
        raise Refusal(413, "too-large", "The request is too large", [Error(detail=detail)])


def pointer(path: Path) -> Place:
    """An RFC 6901 JSON pointer."""
    return {"pointer": "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)}


def plain(status: int, detail: str) -> Refusal:
    """A problem that its status describes well enough."""
    title = HTTPStatus(status).phrase
    return Refusal(status, title.lower().replace(" ", "-"), title, [Error(detail=detail)])


def cause(error: Exception) -> str:
    """Why the database cannot be used, for the log. The statement and its parameters are left out."""
    return str(error.problem.detail if isinstance(error, Refusal) else getattr(error, "orig", error))


async def _refused(_request: Request, refusal: Refusal) -> Response:
    return refusal.response()


async def _unrouted(request: Request, error: HTTPException) -> Response:
    detail = f"There is no {request.method} {quote(request.scope['path'])}. /docs lists what there is."
    return plain(error.status_code, detail).response(error.headers)


async def _misasked(_request: Request, error: RequestValidationError) -> Response:
    def describe(name: str, fault: Mapping[str, Any]) -> Error:
        expected = "There is no such parameter" if fault["type"] == "extra_forbidden" else fault["msg"]
        return Error(parameter=name, detail=f"{name} is {quote(fault['input'])}. {expected}.")

    errors = [describe(fault["loc"][-1], fault) for fault in error.errors()]
    return Refusal(422, "invalid-request", "The request is not valid", errors[:LISTED_FAULTS], len(errors)).response()


async def _unstored(_request: Request, error: Exception) -> Response:
    logging.getLogger(__name__).error("The database failed: %s", cause(error))
    driver = getattr(error, "orig", None)
    code = getattr(driver, "sqlite_errorname", None) or getattr(driver, "sqlstate", None)
    if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"):
        detail = "The database's disk is full, or takes no more. Nothing was stored. Try again when there is space."
        return Refusal(503, "disk-full", "The disk is full", [Error(detail=detail)]).response()
    return plain(503, "The database is out of reach. The service's log has the cause. Try again later.").response()


async def _exhausted(_request: Request, _error: MemoryError) -> Response:
    return plain(503, "The service has too little free memory for this request.").response()


async def _hung_up(_request: Request, _error: ClientDisconnect) -> Response:
    return Response(status_code=499)  # nobody is left to read it


HANDLERS: dict[Any, Any] = {
    Refusal: _refused,
    HTTPException: _unrouted,
    RequestValidationError: _misasked,
    exc.OperationalError: _unstored,
    exc.TimeoutError: _unstored,
    MemoryError: _exhausted,
    ClientDisconnect: _hung_up,
}
