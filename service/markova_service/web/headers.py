"""What a request says besides its body: who sent it, what they prefer, and whether it is a repeat."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from markova_service.errors import ServiceError
from markova_service.pipeline.uploads import Upload
from markova_service.results import JSON
from markova_service.storage import idempotency
from markova_service.storage.store import Account
from markova_service.web import negotiation

LONGEST_KEY = 255
# JSON up to this size counts as the same request however it is spaced or ordered.
SMALL_BODY = 2**16
# A string of RFC 9651, which is how the draft standard writes an Idempotency-Key
_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])*)"')

KEY_HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with this key gets the first answer, and writes nothing.",
    "schema": {"type": "string", "minLength": 1, "maxLength": LONGEST_KEY},
}


def prefer_header(description: str) -> dict[str, object]:
    return {"name": "Prefer", "in": "header", "description": description, "schema": {"type": "string"}}


def account_of(request: Request) -> Account:
    return Account(request.app.state.store, request.scope["owner"])


async def _account(request: Request) -> Account:
    return account_of(request)


# Solving a dependency takes a tenth of a small solve's time, so the busiest routes call `account_of` themselves.
Caller = Annotated[Account, Depends(_account)]


def preferences(request: Request) -> dict[str, str]:
    """The `Prefer` headers of RFC 7240, by name."""
    listed = (item.partition(";")[0] for header in request.headers.getlist("prefer") for item in header.split(","))
    return {name.strip().lower(): value.strip(' "') for name, _, value in (item.partition("=") for item in listed)}


def accepted(request: Request, *offered: str) -> str:
    """The media type that the caller prefers, of JSON and those offered. One who names none of them gets JSON."""
    return negotiation.choose(request, (JSON, *offered))


async def write(request: Request, operation: str, upload: Upload | None, work: idempotency.Write) -> Response:
    """Does a POST's writing in a thread, and only once for each `Idempotency-Key`."""
    run = request.app.state.load.writing.run if upload else run_in_threadpool
    response: Response = await run(lambda: write_in_this_thread(request, operation, upload, work))
    return response


def write_in_this_thread(request: Request, operation: str, upload: Upload | None, work: idempotency.Write) -> Response:
    """Does a POST's writing in the calling thread, and only once for each `Idempotency-Key`."""
    account, sent = account_of(request), request.headers.get("idempotency-key")
    key = re.sub(r"\\(.)", r"\1", quoted[1]) if sent and (quoted := _QUOTED.fullmatch(sent)) else sent
    if key is not None and not 0 < len(key) <= LONGEST_KEY:
        raise ServiceError("unprocessable-entity", f"An Idempotency-Key has 1 to {LONGEST_KEY} characters. Use a UUID.")
    if key:
        saved = idempotency.write_once(account, key, _digest(operation, upload), work, as_sent=sent)
    else:
        saved = idempotency.write_within_quota(account, work)
    return Response(saved.body, saved.status, {"Location": saved.location} if saved.location else None, JSON)


def _digest(operation: str, upload: Upload | None) -> str:
    upload = upload or Upload("", bytearray())
    body: bytes | bytearray = upload.body
    if upload.media_type == JSON and len(body) <= SMALL_BODY:
        with suppress(ValueError, RecursionError):
            body = json.dumps(json.loads(body), sort_keys=True).encode()
    digest = hashlib.sha256(json.dumps([operation, upload.media_type, upload.query]).encode())
    digest.update(body)
    return digest.hexdigest()
