"""FastAPI's exception handlers, which answer every error with a problem document."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from markova import Fault, InvalidInput
from markova.errors import LISTED_FAULTS, quote
from markova_service.errors import ServiceError, invalid, parameter
from markova_service.problems import MEDIA_TYPE, problem_of
from markova_service.storage.database import UNAVAILABLE, cause_of, outage_of

_RETRY = {"Retry-After": "2"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: _RETRY, 503: _RETRY}


def response_to(error: ServiceError, headers: Mapping[str, str] | None = None) -> Response:
    problem = problem_of(error)
    return Response(problem.model_dump_json(), problem.status, headers or _HEADERS.get(problem.status), MEDIA_TYPE)


async def _service_error(_request: Request, error: ServiceError) -> Response:
    return response_to(error)


async def _no_route(request: Request, error: HTTPException) -> Response:
    path, sent, query = request.scope["path"], request.scope["raw_path"], request.scope["query_string"]
    detail = f"There is no {request.method} {quote(path)}. /docs lists what there is."
    if error.status_code == 405:
        allowed = _methods_at(request, path) or ["GET", "HEAD"]  # a static file
        return response_to(ServiceError("method-not-allowed", detail), {"Allow": ", ".join(allowed)})
    if sent.endswith(b"/") and _methods_at(request, path.rstrip("/")):
        # The location has no scheme or host, since behind a proxy only the caller knows them.
        return RedirectResponse((sent.rstrip(b"/") + (query and b"?" + query)).decode("latin-1"))
    return response_to(ServiceError("not-found", detail))


def _methods_at(request: Request, path: str) -> list[str]:
    """The methods of all the routes for a path. The router would name only those of the first."""
    routes = [route for route in iter_route_contexts(request.app.routes) if route.methods]
    methods = {method for route in routes if route.path_regex.match(path) for method in route.methods or ()}
    return sorted(methods | {"HEAD"} if "GET" in methods else methods)


async def _invalid_query(_request: Request, error: RequestValidationError) -> Response:
    def describe(name: str, fault: Mapping[str, Any]) -> Fault:
        expected = "There is no such parameter" if fault["type"] == "extra_forbidden" else fault["msg"]
        return Fault((name,), f"{name} is {quote(fault['input'])}. {expected}.")

    faults = [describe(fault["loc"][-1], fault) for fault in error.errors()]
    return response_to(invalid(InvalidInput(*faults[:LISTED_FAULTS], count=len(faults)), parameter))


async def _database_failed(_request: Request, error: Exception) -> Response:
    logging.getLogger(__name__).error("The database failed: %s", cause_of(error))
    return response_to(outage_of(error))


async def _out_of_memory(_request: Request, _error: MemoryError) -> Response:
    return response_to(ServiceError("service-unavailable", "The service has too little free memory for this request."))


async def _disconnected(_request: Request, _error: ClientDisconnect) -> Response:
    return Response(status_code=499)  # nobody is left to read it


HANDLERS: dict[Any, Any] = {
    ServiceError: _service_error,
    HTTPException: _no_route,
    RequestValidationError: _invalid_query,
    **dict.fromkeys(UNAVAILABLE, _database_failed),
    MemoryError: _out_of_memory,
    ClientDisconnect: _disconnected,
}
