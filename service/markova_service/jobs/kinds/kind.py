"""A kind of job."""

from collections.abc import Callable
from dataclasses import dataclass

from markova import Declared, Model
from markova_service import json
from markova_service.jobs.attempt import Attempt
from markova_service.pipeline.policies import Answer, save
from markova_service.pipeline.uploads import Upload
from markova_service.reports import ComparisonData, ReportData
from markova_service.results.tables import ResultTable
from markova_service.schemas.models import ModelRequest, StoredModel
from markova_service.storage.collection import Encoded
from markova_service.storage.formats import table_format
from markova_service.storage.jobs import JobSpec
from markova_service.storage.models import encode_model
from markova_service.storage.store import Account


@dataclass(frozen=True)
class JobKind:
    name: str  # stored with each job, so it never changes
    # In the API: refuses whatever can be known to be wrong
    accept: Callable[[Upload, Account], JobSpec]
    # In a worker, again after each crash: calls `report` often, and `finish` last. A `ServiceError` fails the job.
    # To use several workers, see `spreading`.
    run: Callable[[Attempt], None]


def conclude(
    attempt: Attempt,
    answer: Answer,
    report_data: ReportData | ComparisonData,
    estimated: Encoded | None = None,
    table: ResultTable | None = None,
) -> None:
    """Ends the job and saves its policy and its model in one transaction. A cancelled job saves nothing.

    `table` is for a result whose JSON does not hold all that CSV or Parquet would.
    """
    packed = table_format.encode(*table) if table else b""
    account, written = attempt.account, report_data.model_dump_json().encode()
    with attempt.writing() as connection:
        (result,) = [answer.result] if attempt.cancelled else save(connection, account, [answer], attempt.job["id"])
        if estimated and not attempt.cancelled:
            stored = account.store.models.add(connection, account.owner, estimated)
            result = json.with_field(result, "estimated_model", {"id": stored["id"]})
        attempt.finish(connection, result, written, packed)


def model_to_keep(request: ModelRequest, model: Model | Declared) -> Encoded | str:
    form = request.model
    return form.id if isinstance(form, StoredModel) and not form.constants else encode_model(model)
