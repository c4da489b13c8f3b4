"""Answers requests about a stored policy: to act, to store one of the caller's own, and to compare two versions."""

from typing import Any

import msgspec

from markova import Declared, Fault, InvalidInput, Model
from markova.errors import quote
from markova.learning import LearnedPolicy
from markova.policies import ListedPolicy, SpacePolicy, TablePolicy, changes
from markova.simulators.declared.rules import checked_policy
from markova.solving.explaining import NOT_KNOWN, Explanation, explanation
from markova_service import json
from markova_service.errors import ServiceError, check_limit, invalid, located, parameter, pointer
from markova_service.pipeline.planning import STAGE_STATES
from markova_service.pipeline.policy_files import read_policy_file
from markova_service.pipeline.uploads import Upload, read
from markova_service.results import JSON
from markova_service.schemas.naming import check_name
from markova_service.schemas.policies import Acted, ActRequest, ChangesQuery, GivenPolicyRequest
from markova_service.storage.formats.policy_format import StoredPolicy
from markova_service.storage.policies import PolicyDraft
from markova_service.storage.store import Account


def read_act(upload: Upload, account: Account) -> ActRequest:
    asked: ActRequest = read(upload, ActRequest, account.store.settings).request
    return asked


def act(account: Account, name: str, asked: ActRequest) -> bytes:
    row, policy = account.store.policies.load(account.owner, name, asked.version)
    acted = _acted(row["version"], policy, asked)
    if asked.include:
        with located(pointer):
            explained = _explained(account, row["id"], policy, asked)
        vars(acted).update({field: vars(explained)[field] for field in asked.include})
    return json.write(acted, account.store.settings)


def act_at_once(account: Account, name: str, asked: ActRequest) -> bytes | None:
    """The answer, if it takes nothing that could keep the event loop waiting."""
    version, policy = account.store.policies.at_hand(account.owner, name, asked.version) or (0, None)
    if isinstance(policy, TablePolicy | SpacePolicy) and policy.has_acted:
        acted = _acted(version, policy, asked)
        actions = acted.actions if isinstance(acted.actions, list) else acted.actions.tolist()
        stage = b"" if acted.stage is None else b',"stage":%d' % acted.stage
        return b'{"actions":%b,"version":%d%b}' % (msgspec.json.encode(actions), version, stage)
    return None


def _acted(version: int, policy: StoredPolicy, asked: ActRequest) -> Acted:
    with located(pointer):
        actions: Any = policy.act(asked.states, asked.stage, asked.seed)
    return Acted(actions, version, asked.stage or 0 if policy.horizon else None)


def _explained(account: Account, policy_id: str, policy: StoredPolicy, asked: ActRequest) -> Explanation:
    if isinstance(policy, LearnedPolicy):
        return policy.explain(asked.states)
    if not isinstance(policy, ListedPolicy):
        raise InvalidInput(Fault(("include",), NOT_KNOWN))
    return explanation(policy, account.store.policies.action_values.load(policy_id), asked.states, asked.stage)


def given_draft(account: Account, name: str, upload: Upload) -> tuple[PolicyDraft, tuple[str, ...]]:
    """The policy in an upload, and the columns that were not read if that is a file."""
    with located(lambda _: parameter(("name",))):
        check_name(name)
    settings = account.store.settings
    is_file = upload.media_type != JSON
    parsed = read_policy_file(upload, account) if is_file else read(upload, GivenPolicyRequest, settings)
    request = parsed.request
    model = request.model and parsed.model(account.find_model)
    if isinstance(model, Declared):
        n_states = model.states.count if model.enumerable else 0
        check_limit(settings, "max_states", n_states, "The number of states")
    else:
        n_states = model.n_states if isinstance(model, Model) else len(request.policy or ())
    size = (request.stages or 0) * max(n_states, STAGE_STATES)
    check_limit(settings, "max_stage_values", size, "The horizon times the states")
    with located(parsed.locate):
        draft = PolicyDraft.of(name, checked_policy(model, request), method="given", criterion=None, discount=None)
    return draft, parsed.ignored_columns


def changed(account: Account, name: str, query: ChangesQuery) -> bytes:
    policies, owner = account.store.policies, account.owner
    row, after = policies.load(owner, name, query.version)
    if (since := query.since or policies.version_before(owner, name, row["version"])) is None:
        raise ServiceError("not-found", f"{quote(name)} has no version before {row['version']} to compare it with.")
    _, before = policies.load(owner, name, since)
    if not (isinstance(before, ListedPolicy) and isinstance(after, ListedPolicy)):
        detail = "One of these versions lists no states. Ask both to act in the states that matter, and compare."
        raise invalid(
            InvalidInput(Fault(("since" if isinstance(after, ListedPolicy) else "version",), detail)), parameter
        )
    with located(lambda _: parameter(("since",))):
        found = changes(before, after, query.limit)
    # A null action is written, where any other field that is None is left out.
    listed = [{k: v for k, v in vars(each).items() if k != "stage" or v is not None} for each in found.changes]
    fields = {name: value for name, value in vars(found).items() if value is not None} | {"changes": listed}
    return json.write({"version": row["version"], "since": since} | fields, account.store.settings)
