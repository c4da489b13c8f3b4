"""The HTTP status of each kind of error, and its RFC 9457 problem document. Jobs and batches hold these too."""

from markova_service.errors import ErrorKind, ServiceError
from markova_service.schemas.problems import Error, Problem

MEDIA_TYPE = "application/problem+json"

STATUSES: dict[ErrorKind, tuple[int, str]] = {
    "malformed-body": (400, "The body cannot be parsed"),
    "unauthorized": (401, "Unauthorized"),
    "forbidden": (403, "Forbidden"),
    "not-found": (404, "Not Found"),
    "method-not-allowed": (405, "Method Not Allowed"),
    "not-acceptable": (406, "Not Acceptable"),
    "request-timeout": (408, "Request Timeout"),
    "conflict": (409, "Conflict"),
    "answer-not-kept": (410, "The first answer is no longer kept"),
    "too-large": (413, "The request is too large"),
    "too-much-stored": (413, "Too much is stored"),
    "out-of-time": (413, "The job takes too long"),
    "unsupported-media-type": (415, "The body's format is not supported"),
    "invalid-request": (422, "The request is not valid"),
    "invalid-model": (422, "The model is not valid"),
    "invalid-log": (422, "The log is not valid"),
    "not-converged": (422, "The run did not converge"),
    "diverged": (422, "The run diverged"),
    "infeasible": (422, "No policy meets the constraints"),
    "idempotency-key-reused": (422, "The idempotency key is in use"),
    "unprocessable-entity": (422, "Unprocessable Entity"),
    "too-many-jobs": (429, "Too many jobs are queued"),
    "internal-server-error": (500, "Internal Server Error"),
    "job-failed": (500, "The job failed"),
    "out-of-memory": (500, "The job is too large"),
    "worker-died": (500, "The job keeps killing its worker"),
    "overloaded": (503, "The service is busy"),
    "disk-full": (503, "The disk is full"),
    "service-unavailable": (503, "Service Unavailable"),
}


def problem_of(error: ServiceError) -> Problem:
    status, title = STATUSES[error.kind]
    errors = [Error(detail=fault.detail, **fault.place) for fault in error.faults]
    kind = f"/problems/{error.kind}"
    return Problem(type=kind, title=title, status=status, detail=str(error), error_count=error.count, errors=errors)
