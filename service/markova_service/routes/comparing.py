"""Comparing policies."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from markova_service import reports
from markova_service.jobs.kinds.comparing import COMPARE
from markova_service.pipeline import comparing
from markova_service.pipeline.uploads import read
from markova_service.results import TABLE_FORMATS, ignored
from markova_service.routes import jobs
from markova_service.routes.planning import HEADERS, OTHER_TYPES
from markova_service.schemas.comparing import CompareRequest, CompareResult
from markova_service.schemas.examples import COMPARE_EXAMPLES
from markova_service.web import headers, openapi, running
from markova_service.web.headers import Caller
from markova_service.web.receiving import receive

router = APIRouter(tags=["Planning"])

_CSV = "policy,start_value,error_bound,loss\noptimal,4.4,1e-9,0\ntoday,4.9,1e-9,0.5\n"


@router.post(
    "/v1/compare",
    responses={
        200: openapi.response("A row for each scenario and policy.", CompareResult, *OTHER_TYPES, csv=_CSV),
        202: jobs.ACCEPTED,
    },
    openapi_extra=openapi.upload(CompareRequest, COMPARE_EXAMPLES, *HEADERS),
)
async def compare(request: Request, account: Caller) -> Response:
    """Sets policies beside the optimal one, tunes rules, and varies a model's figures."""
    upload = await receive(request)
    if jobs.is_wanted(request):
        return await jobs.submit_as_preferred(request, account, COMPARE, upload)
    media_type = headers.accepted(request, *OTHER_TYPES)
    sent = dict(reports.HEADERS) if media_type == reports.MEDIA_TYPE else {}

    def answer(should_stop: Callable[[], bool]) -> bytes:
        task = comparing.task_for(read(upload, CompareRequest, request.app.state.settings), account)
        if media_type in TABLE_FORMATS:
            sent.update(ignored.as_headers(task.comparer.scenarios.as_given.ignored_columns))
        return task.answer(should_stop, media_type)

    return Response(await running.in_lane(request, answer), 200, sent, media_type)
