"""Stored policies."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import Connection

from markova.policies import ListedPolicy
from markova_service import json
from markova_service.errors import ServiceError
from markova_service.pipeline import serving
from markova_service.results import JSON, TABLE_FORMATS, ignored, tables
from markova_service.schemas.pages import PageQuery
from markova_service.schemas.policies import (
    ActRequest,
    ActResult,
    ChangesQuery,
    GivenPolicyRequest,
    GivenPolicySummary,
    PolicyChanges,
    PolicyExport,
    PolicyFileQuery,
    PolicyPage,
    PolicySummary,
    VersionQuery,
)
from markova_service.storage.formats import policy_format
from markova_service.storage.idempotency import SavedResponse, Transaction
from markova_service.storage.store import Account
from markova_service.web import headers, openapi, running
from markova_service.web.headers import Caller
from markova_service.web.receiving import receive, receive_json

router = APIRouter(tags=["Policies"])

# The states in a body up to this size are looked up in less time than it takes to hand them to a thread.
SMALL_BODY = 2**12

# As an argument of `act`, FastAPI would spend a tenth of the request's time on it.
NAME_IN_PATH = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}

GIVEN_EXAMPLES = {
    "a map": {"policy": {"good": "run", "worn": "repair"}},
    "a rule": {"model": {"builtin": "forest"}, "policy_rule": {"action": "'cut' if state >= 2 else 'wait'"}},
}
EXAMPLE_CSV = "state,action\ngood,run\nworn,repair\n"


@router.post(
    "/v1/policies/{name}/act",
    responses={200: openapi.response("The policy's actions.", ActResult)},
    openapi_extra=openapi.json_body(ActRequest, {"two states": {"states": ["good", "worn"]}}, NAME_IN_PATH),
)
async def act(request: Request) -> Response:
    """Says what a stored policy does in each of some states, and if asked, what each action is worth there."""
    name, account, upload = request.path_params["name"], headers.account_of(request), await receive_json(request)
    read_request = partial(serving.read_act, upload, account)
    is_small = len(upload.body) <= SMALL_BODY
    asked = read_request() if is_small else await asyncio.to_thread(read_request)
    if asked.include:  # which may take a backup of the whole model
        await asyncio.shield(request.app.state.warm)
        answer = await running.in_lane(request, lambda _: serving.act(account, name, asked))
    else:
        at_once = serving.act_at_once(account, name, asked) if is_small else None
        answer = at_once or await asyncio.to_thread(serving.act, account, name, asked)
    return Response(answer, media_type=JSON)


@router.post(
    "/v1/policies/{name}/versions",
    status_code=201,
    responses={201: openapi.response("The policy is stored. `Location` is its address.", GivenPolicySummary)},
    openapi_extra=openapi.upload(
        GivenPolicyRequest, GIVEN_EXAMPLES, headers.KEY_HEADER, query=[PolicyFileQuery], csv=EXAMPLE_CSV
    ),
)
async def store_policy(name: str, request: Request, account: Caller) -> Response:
    """Stores a policy or a rule of your own as this name's next version. A file has the columns of an export."""
    upload = await receive(request)

    def prepare() -> Transaction:
        draft, unread = serving.given_draft(account, name, upload)

        def add(connection: Connection) -> SavedResponse:
            (row,) = account.store.policies.add(connection, account.owner, [draft])
            body = ignored.in_json(PolicySummary.of(row).model_dump_json().encode(), unread)
            return SavedResponse(201, body, f"/v1/policies/{name}?version={row['version']}")

        return add

    return await headers.write(request, f"store the policy {name}", upload, prepare)


@router.get("/v1/policies/{name}/changes", responses={200: openapi.response("What changed.", PolicyChanges)})
def list_policy_changes(name: str, account: Caller, query: Annotated[ChangesQuery, Query()]) -> Response:
    """Lists the states in which a version acts differently from another, by default the latest from the one before."""
    return Response(serving.changed(account, name, query), media_type=JSON)


@router.get("/v1/policies")
def list_policies(account: Caller, query: Annotated[PageQuery, Query()]) -> PolicyPage:
    """Lists the latest version of each policy, newest first."""
    return _page(account, None, query)


@router.get("/v1/policies/{name}/versions")
def list_policy_versions(name: str, account: Caller, query: Annotated[PageQuery, Query()]) -> PolicyPage:
    """Lists a policy's versions, newest first."""
    account.store.policies.row(account.owner, name, None)  # refuses an unknown name
    return _page(account, name, query)


@router.get(
    "/v1/policies/{name}",
    responses={200: openapi.response("The policy.", PolicyExport, *TABLE_FORMATS, csv=EXAMPLE_CSV)},
)
def get_policy(name: str, request: Request, account: Caller, query: Annotated[VersionQuery, Query()]) -> Response:
    """Exports a policy's latest version, or the given one."""
    settings, media_type = account.store.settings, headers.accepted(request, *TABLE_FORMATS)
    row, policy = account.store.policies.load(account.owner, name, query.version)
    if media_type == JSON:
        body = json.write(PolicySummary.of(row).model_dump() | policy_format.export(policy), settings)
    elif isinstance(policy, ListedPolicy):
        body = TABLE_FORMATS[media_type](tables.of_policy(policy), settings)
    else:
        detail = "A policy over continuous states has no table to write. Ask for JSON."
        raise ServiceError("not-acceptable", detail)
    return Response(body, media_type=media_type)


@router.delete("/v1/policies/{name}", status_code=204)
def delete_policy(name: str, account: Caller, query: Annotated[VersionQuery, Query()]) -> None:
    """Deletes the given version, or without one every version. Their numbers are never used again."""
    account.store.policies.delete(account.owner, name, query.version)


def _page(account: Account, name: str | None, query: PageQuery) -> PolicyPage:
    rows, cursor = account.store.policies.page(account.owner, name, query.limit, query.cursor)
    return PolicyPage(items=list(map(PolicySummary.of, rows)), next_cursor=cursor)
