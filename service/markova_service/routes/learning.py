"""Learning."""

from fastapi import APIRouter, Request, Response

from markova_service.jobs.kinds.learning import LEARN
from markova_service.routes import jobs
from markova_service.schemas.examples import LEARN_EXAMPLES, LOG_LEARN_EXAMPLES
from markova_service.schemas.learning import LearnBody, LearnFile, LearnRequest
from markova_service.schemas.query import FileQuery
from markova_service.web import headers, openapi
from markova_service.web.receiving import receive

router = APIRouter(tags=["Learning"])


@router.post(
    "/v1/learn",
    status_code=202,
    responses={202: jobs.ACCEPTED},
    openapi_extra=openapi.upload(
        LearnBody, LEARN_EXAMPLES | LOG_LEARN_EXAMPLES, *jobs.HEADERS, query=[LearnFile, LearnRequest, FileQuery]
    ),
)
async def learn(request: Request, account: headers.Caller) -> Response:
    """Starts a job that learns from samples of a model, without reading its probabilities, or from a log."""
    return await jobs.submit(request, account, LEARN, await receive(request))
