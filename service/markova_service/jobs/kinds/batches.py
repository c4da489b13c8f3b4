"""A batch as a job. Its items spread over the workers, and it saves all its policies as it ends."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from markova import Declared, Model
from markova_service.batches import items
from markova_service.errors import ServiceError
from markova_service.jobs.attempt import Attempt
from markova_service.jobs.kinds.kind import JobKind
from markova_service.jobs.spreading import ShouldStop, map_items
from markova_service.pipeline.policies import Answer, save
from markova_service.pipeline.uploads import Upload
from markova_service.storage.formats import model_format
from markova_service.storage.jobs import JobSpec
from markova_service.storage.store import Account


def accept(upload: Upload, account: Account) -> JobSpec:
    """A batch's job, with copies of the stored models that it names. Items are checked as they are solved."""
    texts = items.split(upload, account.store.settings)
    attachments = {"items": b"".join(texts) + b"\n"}  # an empty one would not be stored
    for model_id in items.stored_models(texts):
        if data := account.store.models.read(account.owner, model_id):
            attachments[f"model {model_id}"] = data
    return JobSpec({"lengths": list(map(len, texts)), "attached": list(attachments)}, None, attachments)


def run(attempt: Attempt) -> None:
    request, text = attempt.request(), attempt.attachment("items")
    spans = list(pairwise(np.cumsum([0, *request["lengths"]]).tolist()))
    settings = attempt.store.settings.for_jobs()

    @lru_cache(1)
    def find(model_id: str) -> Model | Declared | None:
        name = f"model {model_id}"
        return model_format.decode(attempt.attachment(name)) if name in request["attached"] else None

    def answer(number: int, should_stop: ShouldStop) -> Answer:
        return items.answer(number, text[slice(*spans[number])], settings, find, should_stop)

    unsolved = items.refused(ServiceError("conflict", "The job was cancelled or out of time before this request."))
    answers = [found or unsolved for found in map_items(attempt, len(spans), answer, Answer, lambda a: len(a.result))]
    with attempt.writing() as connection:
        if attempt.cancelled:
            results = [answer.result for answer in answers]
        else:
            results = save(connection, attempt.account, answers, attempt.job["id"])
        attempt.finish(connection, items.join(results))


BATCH = JobKind("batch", accept, run)
