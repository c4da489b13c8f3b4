"""What can go wrong, and where in an upload it lies. `problems` gives each kind of error its HTTP status."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from markova import Infeasible, InvalidInput, InvalidLog, InvalidModel
from markova.errors import Path, quote
from markova_service.settings import Settings

ErrorKind = Literal[
    "invalid-request",
    "invalid-model",
    "invalid-log",
    "malformed-body",
    "too-large",
    "unprocessable-entity",
    "not-found",
    "conflict",
    "not-acceptable",
    "not-converged",
    "diverged",
    "infeasible",
    "too-many-jobs",
    "too-much-stored",
    "idempotency-key-reused",
    "answer-not-kept",
    "disk-full",
    "out-of-time",
    "out-of-memory",
    "worker-died",
    "job-failed",
    "internal-server-error",
    "unauthorized",
    "forbidden",
    "method-not-allowed",
    "unsupported-media-type",
    "request-timeout",
    "overloaded",
    "service-unavailable",
]
Subject = Literal["request", "model", "log"]

# Where a fault lies in what the caller sent: its `pointer`, `parameter`, `line` or `row`
Place = dict[str, Any]
Locate = Callable[[Path], Place]


class PlacedFault(NamedTuple):
    detail: str
    place: Place


class ServiceError(Exception):
    """A request that cannot be answered. It holds the first few `faults`, and the `count` of them all."""

    def __init__(self, kind: ErrorKind, *faults: str | PlacedFault, count: int = 0) -> None:
        self.kind, self.count = kind, count or len(faults)
        self.faults = [PlacedFault(fault, {}) if isinstance(fault, str) else fault for fault in faults]
        super().__init__(self.faults[0].detail)


def invalid(error: InvalidInput, locate: Locate, subject: Subject | None = None) -> ServiceError:
    """The library's error, with the path of each fault turned into its place in the upload."""
    named = subject or {InvalidModel: "model", InvalidLog: "log"}.get(type(error), "request")
    kind: Any = "infeasible" if isinstance(error, Infeasible) else f"invalid-{named}"
    faults = [PlacedFault(fault.detail, locate(fault.path)) for fault in error.faults]
    return ServiceError(kind, *faults, count=error.count)


@contextmanager
def located(locate: Locate, subject: Subject | None = None) -> Iterator[None]:
    """Raises the library's errors in the block as `invalid`."""
    try:
        yield
    except InvalidInput as error:
        raise invalid(error, locate, subject) from None


def pointer(path: Path) -> Place:
    """The place in a JSON body, as an RFC 6901 pointer."""
    return {"pointer": "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)}


def parameter(path: Path) -> Place:
    """The place in a query."""
    return {"parameter": str(path[0])} if path else {}


def check_limit(settings: Settings, limit: str, size: int, what: str) -> None:
    """Refuses a size past the setting called `limit`."""
    if size > (most := getattr(settings, limit)):
        detail = f"{what} is over the limit of {most:,}. Ask for less, or have MARKOVA_{limit.upper()} raised."
        raise ServiceError("too-large", detail)


def not_stored(name: str, given_id: str) -> str:
    """The message for an unknown id of a model or a log."""
    return f"There is no stored {name} {quote(given_id)}. GET /v1/{name}s lists them."
