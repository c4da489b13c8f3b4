"""Results as pages to look at."""

from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import Field, field_validator

from markova.options import Options
from markova_service import reports
from markova_service.errors import ServiceError
from markova_service.storage.jobs import REPORT_DATA
from markova_service.web.headers import Caller

router = APIRouter(tags=["Jobs"])

MOST_COMPARED = 7
# Plots are drawn one at a time, so reports wait here and leave the common threads free.
_drawing = CapacityLimiter(1)


class ReportQuery(Options):
    compare: list[str] = Field([], max_length=MOST_COMPARED)
    """The ids of other jobs to draw in the same plots. Repeat the parameter, or put commas between them."""

    @field_validator("compare", mode="before")
    @classmethod
    def _split(cls, given: list[str]) -> list[str]:
        return [job_id.strip() for listed in given for job_id in listed.split(",") if job_id.strip()]


@router.get(
    "/v1/jobs/{job_id}/report",
    response_class=HTMLResponse,
    response_description="A page that needs nothing else.",
)
async def get_report(job_id: str, account: Caller, query: Annotated[ReportQuery, Query()]) -> Response:
    """Shows the result of a job other than a batch, with plots. Answers 409 while there is none."""

    def report_data(job_id: str) -> reports.ReportData | reports.ComparisonData:
        if (job := account.store.jobs.get(account.owner, job_id)).kind == "batch":
            detail = "A batch has no report. Post one of its requests to /v1/solve with 'Accept: text/html'."
            raise ServiceError("unprocessable-entity", detail)
        if job.kind == "compare" and query.compare:
            detail = "A comparison's report cannot be drawn with others. Give it their policies instead."
            raise ServiceError("unprocessable-entity", detail)
        return reports.read(account.store.jobs.read(job, REPORT_DATA), job.status)

    def write() -> bytes:
        return reports.write(list(map(report_data, dict.fromkeys([job_id, *query.compare]))))

    return HTMLResponse(await to_thread.run_sync(write, limiter=_drawing), headers=reports.HEADERS)
