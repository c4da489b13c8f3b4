"""Learning as a job."""

from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

from markova import InvalidInput, Model
from markova.learning import Diverged, LearnOptions, Run
from markova_service import json, uploads
from markova_service.jobs.attempt import Attempt
from markova_service.jobs.kinds.kind import Kind, model_to_keep
from markova_service.jobs.records import Order
from markova_service.problems import Refusal, invalid, pointer
from markova_service.schemas.learning import LearnRequest
from markova_service.schemas.models import ModelRequest
from markova_service.schemas.problems import Error
from markova_service.store import Account
from markova_service.uploads import Upload


def accept(upload: Upload, account: Account) -> Order:
    posted = uploads.read(upload, LearnRequest, account.store.settings)
    request, model = posted.request, posted.simulator(account.find_model)
    try:
        options = Run(model, request).config
    except InvalidInput as error:
        raise invalid(error, posted.locate) from None
    # A simulator is made again from its name.
    kept = model_to_keep(request, model) if isinstance(model, Model) else None
    return Order({"options": options, "model": request.model.reference()}, kept)


def run(attempt: Attempt) -> None:
    request = attempt.request()
    try:
        system = None if attempt.job["model_id"] else ModelRequest(model=request["model"]).model.system()
        learning = Run(system or attempt.model(), LearnOptions.model_validate(request["options"]))
        if checkpoint := attempt.checkpoint():
            learning.restore(checkpoint)
        while not (learning.done or attempt.cancelled):
            learning.advance()
            if not learning.done:
                attempt.report(learning.progress, learning.checkpoint)
        learned = _plain(replace(learning.result(), learned_policy=None))
    except InvalidInput as error:
        raise invalid(error, pointer) from None
    except Diverged as error:
        raise Refusal(422, "diverged", "The run diverged", [Error(detail=str(error))]) from None
    if request["model"]:
        learned["config"] = {"model": request["model"], **learned["config"]}
    result = json.write(learned, attempt.store.settings)
    with attempt.writing() as connection:
        attempt.finish(connection, result)


def _plain(value: Any) -> Any:
    """In a learner's result, NaN stands for null, and None for a field that does not apply."""
    if is_dataclass(value):
        return {name: _plain(field) for name, field in vars(value).items() if field is not None}
    if isinstance(value, np.ndarray):
        return (np.where(np.isnan(value), np.array(None), value) if value.dtype.kind == "f" else value).tolist()
    return None if isinstance(value, float) and np.isnan(value) else value


LEARN = Kind("learn", accept, run)
