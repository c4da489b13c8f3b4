"""Saves the policies that requests find, and loads those that they name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from markova import Fault, InvalidInput
from markova.errors import quote
from markova.learning import LearnedPolicy
from markova.policies import ListedPolicy
from markova.simulators.declared.rules import RulePolicy
from markova_service import json
from markova_service.errors import ServiceError, invalid
from markova_service.pipeline.uploads import ParsedRequest
from markova_service.schemas.naming import to_name
from markova_service.storage.policies import PolicyDraft
from markova_service.storage.store import Account


@dataclass(frozen=True)
class Answer:
    """A written result, and the policy to save with it. Batches' checkpoints hold these fields by name."""

    result: bytes
    draft: PolicyDraft | None = None


def save(connection: Connection, account: Account, answers: Sequence[Answer], job: str | None = None) -> list[bytes]:
    """Stores the drafts, and gives the JSON results with `saved` added."""
    drafts = [answer.draft for answer in answers if answer.draft]
    versions = (row["version"] for row in account.store.policies.add(connection, account.owner, drafts, job))
    return [
        json.with_field(answer.result, "saved", {"name": answer.draft.name, "version": next(versions)})
        if answer.draft
        else answer.result
        for answer in answers
    ]


def with_named_policy(
    parsed: ParsedRequest, account: Account, *, takes_functions: bool = False
) -> tuple[ParsedRequest, LearnedPolicy | RulePolicy | None]:
    """The request with the table that it names written out. A policy over continuous states comes beside it."""
    request = parsed.request
    if (name := getattr(request, "policy_name", None)) is None:
        return parsed, None

    def error(detail: str) -> ServiceError:
        return invalid(InvalidInput(Fault(("policy_name",), detail)), parsed.locate)

    try:
        row, policy = account.store.policies.load(account.owner, name, request.policy_version)
    except ServiceError as failure:
        raise error(str(failure)) if failure.kind == "not-found" else failure from None
    named = replace(parsed, locate=lambda path: parsed.locate(to_name(path)))
    if not (isinstance(policy, ListedPolicy) or takes_functions):
        raise error(f"{quote(name)} is over continuous states, and this needs one that lists its states. Simulate it.")
    if policy.horizon and not hasattr(request, "policy_by_stage"):
        raise error(f"{quote(name)} changes from stage to stage, and this needs a policy that does not.")
    stages = getattr(request, "stages", None)  # 0 in a simulation that leaves the horizon to the policy
    if policy.horizon and stages != 0 and request.horizon != policy.horizon:
        raise error(f"{quote(name)} has {policy.horizon} stages, so the horizon must be {policy.horizon}.")
    if getattr(request, "final_values", None) is not None and not policy.horizon and stages == 0:
        raise error(f"{quote(name)} has no last stage, so final_values does not apply.")
    if not isinstance(policy, ListedPolicy):
        return replace(named, request=request.model_copy(update={"horizon": policy.horizon or request.horizon})), policy
    written_out = request.model_copy(update=policy.as_options() | {"policy_version": row["version"]})
    return replace(named, request=written_out), None
