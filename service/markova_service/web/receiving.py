"""Takes in a body, within the limits on its size and its pace."""

import asyncio
import re
from functools import partial

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from markova.errors import quote
from markova_service import files
from markova_service.errors import ServiceError, check_limit
from markova_service.files.gzipped import gunzip
from markova_service.pipeline.uploads import Upload
from markova_service.results import JSON
from markova_service.settings import Settings
from markova_service.web.load import LIGHT_BYTES


async def receive(request: Request) -> Upload:
    """Takes in JSON or a file, and returns once the solvers are ready for it."""
    upload = await _upload(request)
    await asyncio.shield(request.app.state.warm)
    return upload


async def receive_json(request: Request) -> Upload:
    """Takes in the body of a request that no file can stand for."""
    if request.headers.get("content-type", "").lower().partition(";")[0].strip() != JSON:
        raise ServiceError("unsupported-media-type", f"This request is JSON. Send it with Content-Type: {JSON}.")
    return await _upload(request)


async def _upload(request: Request) -> Upload:
    headers, settings = request.headers, request.app.state.settings
    media_type, _, parameters = headers.get("content-type", "").lower().partition(";")
    if (media_type := media_type.strip()) != JSON and media_type not in files.FORMATS:
        known = ", ".join([JSON, *files.FORMATS])
        raise ServiceError(
            "unsupported-media-type",
            f"The Content-Type is {quote(media_type) if media_type else 'missing'}. Use one of {known}.",
        )
    encoding = headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise ServiceError(
            "unsupported-media-type",
            f"The Content-Encoding is {quote(encoding)}. Send the body as gzip, or uncompressed.",
        )
    load, scope = request.app.state.load, request.scope
    check_limit(settings, "max_body_bytes", size := int(headers.get("content-length", 0)), "The body's size in bytes")
    load.check(scope, size)
    body = await _body(request, settings, size)
    if encoding.endswith("gzip"):
        body = await run_in_threadpool(gunzip, body, settings, partial(load.hold, scope))
    query = request.scope["query_string"].decode(errors="replace")
    if media_type.startswith("text/") and (charset := re.search(r'charset\s*=\s*"?([\w.:-]+)', parameters)):
        query += f"&charset={charset[1]}"
    return Upload(media_type, body, query)


async def _body(request: Request, settings: Settings, size: int) -> bytearray:
    """An upload that has stalled must keep neither its connection nor its share of the memory."""
    body, seconds = bytearray(), settings.max_wait_seconds
    try:
        async with asyncio.timeout(seconds) as patience:
            async for chunk in request.stream():
                body += chunk
                check_limit(settings, "max_body_bytes", len(body), "The body's size in bytes")
                if len(body) > LIGHT_BYTES:
                    request.app.state.load.hold(request.scope, len(body))
                if len(body) != size:  # most bodies come whole, and a timer costs as much as reading one
                    patience.reschedule(asyncio.get_running_loop().time() + seconds)
    except TimeoutError:
        raise ServiceError("request-timeout", f"No more of the body came for {seconds:g} s. Send it again.") from None
    return body
