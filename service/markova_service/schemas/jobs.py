"""A job as callers see it."""

from datetime import datetime
from typing import Literal

from pydantic import RootModel

from markova.options import Options
from markova_service.schemas.batches import BatchResult
from markova_service.schemas.comparing import CompareResult
from markova_service.schemas.learning import LearnResult, LogResult
from markova_service.schemas.pages import Page, PageQuery
from markova_service.schemas.planning import EvaluateResult, SolveResult
from markova_service.schemas.problems import Problem
from markova_service.schemas.results import IgnoredColumns

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ENDED = ("succeeded", "failed", "cancelled")


class WebhookState(Options):
    url: str
    status: Literal["pending", "delivered", "failed"] = "pending"
    """It is `pending` while the job runs, and until a call is answered with 2xx or the attempts are used up."""
    attempts: int = 0
    error: str | None = None
    """Why the last attempt failed."""
    next_attempt_at: datetime | None = None
    """Given after an attempt that failed."""


Settings = dict[str, bool | int | float | str]


class JobModel(Options):
    """A job's model or log, in brief."""

    name: str
    """A built-in model's name, a declared model's variables as in `stock → order`, `table` or `log`."""
    id: str | None
    """Of a stored one."""
    state_count: int | None
    parameters: Settings
    """The first few of the parameters or constants that the request gave, without lists."""


class Job(Options):
    id: str
    kind: str
    """The request that made it, such as `learn` or `solve`."""
    method: str | None = None
    model: JobModel | None = None
    options: Settings | None = None
    """The first few of the request's other fields, without lists or maps by state. A batch has none of these three."""
    status: Status
    progress: float
    """From 0 to 1. It never falls. For a solve, the share of the digits that its bound must gain, of its stages,
    or of its budget, whichever is most."""
    error: Problem | None
    """Why it failed."""
    cancel_requested: bool
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    webhook: WebhookState | None = None


class JobEvent(Options):
    """What a webhook is sent."""

    type: str
    timestamp: datetime
    data: Job


class AcceptedJob(Job):
    ignored_columns: IgnoredColumns = None


class JobPage(Page[Job]):
    pass


class JobQuery(PageQuery):
    status: Status | None = None
    """Lists only the jobs that have this status."""


class JobResult(RootModel[LearnResult | LogResult | SolveResult | EvaluateResult | CompareResult | BatchResult]):
    """The result of the job's kind."""
