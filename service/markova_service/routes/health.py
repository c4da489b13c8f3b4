"""The service itself: liveness, readiness and metrics."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, ConfigDict

from markova_service.errors import ServiceError

router = APIRouter(tags=["Health"])


class Health(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    status: Literal["ok", "degraded"]
    """`degraded` while a worker of this process keeps crashing."""


@router.get("/healthz")
async def health(request: Request) -> Health:
    """Answers 200 while the process is alive."""
    return Health(status=request.app.state.workers.status())


@router.get("/readyz")
async def readiness(request: Request) -> Health:
    """Answers 200 once the solvers are compiled. It is 503 until then, and while its workers cannot start."""
    warm, workers = request.app.state.warm, request.app.state.workers
    if not warm.done():
        raise ServiceError("service-unavailable", "The solvers are being compiled. Requests sent now wait for them.")
    warm.result()
    if workers.cannot_start():
        raise ServiceError("service-unavailable", "The workers keep crashing as they start. The log has the cause.")
    return Health(status=workers.status())


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> PlainTextResponse:
    """Gives Prometheus this process's requests, and the jobs of the whole database."""
    return PlainTextResponse(request.app.state.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
