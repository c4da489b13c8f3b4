"""Learning as a job."""

from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

from markova import InvalidInput, LearnResult, Model
from markova.learning import Diverged, LearnOptions, Run
from markova_service import json, uploads
from markova_service.jobs.attempt import Attempt
from markova_service.jobs.kinds.kind import Kind, conclude, model_to_keep
from markova_service.jobs.records import Order
from markova_service.policies import Function, Policy, Table
from markova_service.problems import Refusal, invalid, pointer
from markova_service.saving import Outcome, with_named_policy
from markova_service.schemas.learning import LearnRequest
from markova_service.schemas.models import ModelRequest
from markova_service.schemas.naming import NamesPolicy
from markova_service.schemas.problems import Error
from markova_service.storage.policies import Draft
from markova_service.store import Account
from markova_service.uploads import Upload


def accept(upload: Upload, account: Account) -> Order:
    posted = with_named_policy(uploads.read(upload, LearnRequest, account.store.settings), account)
    request, model = posted.request, posted.simulator(account.find_model)
    try:
        options = Run(model, request).config
    except InvalidInput as error:
        raise invalid(error, posted.locate) from None
    # A simulator is made again from its name.
    kept = model_to_keep(request, model) if isinstance(model, Model) else None
    names = request.model_dump(include={"save_as", *NamesPolicy.model_fields}, exclude_none=True)
    return Order({"options": options, "model": request.model.reference(), "names": names}, kept)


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
        result = learning.result()
    except InvalidInput as error:
        raise invalid(error, pointer) from None
    except Diverged as error:
        raise Refusal(422, "diverged", "The run diverged", [Error(detail=str(error))]) from None
    learned, names = _plain(replace(result, learned_policy=None)), request["names"]
    learned["config"] |= names
    if "policy_name" in names:
        del learned["config"]["policy"]
    if request["model"]:
        learned["config"] = {"model": request["model"], **learned["config"]}
    draft = _draft(result, names["save_as"]) if "save_as" in names else None
    conclude(attempt, Outcome(json.write(learned, attempt.store.settings), draft))


def _draft(result: LearnResult, name: str) -> Draft | None:
    if result.states is not None and result.policy is not None:
        policy: Policy = Table.of(result.states, result.policy)
    elif result.learned_policy is not None:
        policy = Function(result.learned_policy)
    else:
        return None
    discount = result.config["discount"]
    origin = {"method": result.method, "criterion": "discounted" if discount < 1 else "total", "discount": discount}
    return Draft.of(name, policy, **origin)


def _plain(value: Any) -> Any:
    """In a learner's result, NaN stands for null, and None for a field that does not apply."""
    if is_dataclass(value):
        return {name: _plain(field) for name, field in vars(value).items() if field is not None}
    if isinstance(value, np.ndarray):
        return (np.where(np.isnan(value), np.array(None), value) if value.dtype.kind == "f" else value).tolist()
    return None if isinstance(value, float) and np.isnan(value) else value


LEARN = Kind("learn", accept, run)
