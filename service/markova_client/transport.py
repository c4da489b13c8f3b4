"""Sends requests, and repeats those that may have been lost."""

import random
import time
import uuid
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import quote

import httpx
from pydantic_core import from_json

from markova_client.bodies import FILE_TYPES, Body
from markova_client.errors import Problem, Unreachable
from markova_client.results import Document
from markova_client.webhooks import Webhook

TRANSIENT_STATUSES = (429, 502, 503, 504)
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 60
LONGEST_PAGE = 1000
CHUNK_BYTES = 2**20


class Transport:
    def __init__(self, http: httpx.Client, retries: int) -> None:
        self.http, self._retries = http, retries

    def get(self, path: str, **query: Any) -> Document:
        return _document(self.send("GET", path, query=query))

    def pages(self, path: str, **query: Any) -> Iterator[Document]:
        while True:
            page = self.get(path, limit=LONGEST_PAGE, **query)
            yield from page["items"]
            if not (cursor := page["next_cursor"]):
                return
            query["cursor"] = cursor

    def post(
        self,
        path: str,
        body: Body,
        *,
        writes: bool = False,
        key: str | None = None,
        prefer: str = "",
        webhook: Webhook | None = None,
    ) -> Document:
        """Posts a body. Every attempt at a write has the same idempotency key, so the service does it once."""
        headers = _headers(body, writes, key, prefer) | (webhook.headers() if webhook else {})
        return _document(self.send("POST", path, headers, body.query, body.content))

    def table(
        self, path: str, body: Body | None = None, *, writes: bool = False, key: str | None = None, **query: Any
    ) -> Any:
        """Gets, or posts the body, and gives the answer as a `pyarrow.Table`."""
        import pyarrow as pa  # slow to import
        import pyarrow.parquet as pq

        accept = {"Accept": FILE_TYPES[".parquet"]}
        if body is None:
            response = self.send("GET", path, accept, query)
        else:
            response = self.send("POST", path, accept | _headers(body, writes, key), body.query, body.content)
        return pq.ParquetFile(pa.BufferReader(response.content)).read()

    def send(
        self,
        method: str,
        path: str,
        headers: dict[str, str] | None = None,
        query: dict[str, Any] | None = None,
        content: bytes | None = None,
        stream: bool = False,
    ) -> httpx.Response:
        """Sends a request, with retries. With `stream`, a success has its body unread, and the caller closes it."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        body: Any = content
        if content and len(content) > CHUNK_BYTES:
            # After each send, httpx copies all that is left of its chunk: one large chunk takes quadratic time.
            body = [content[at : at + CHUNK_BYTES] for at in range(0, len(content), CHUNK_BYTES)]
            headers = {**(headers or {}), "Content-Length": str(len(content))}
        for attempt in count():
            pause = FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1)
            try:
                request = self.http.build_request(method, path, headers=headers, params=given, content=body)
                response = self.http.send(request, stream=stream)
                if not response.is_success:
                    response.read()
            except httpx.TransportError as error:
                if attempt >= self._retries:
                    raise Unreachable(f"No answer from {self.http.base_url}: {error!r}") from error
            else:
                if response.status_code not in TRANSIENT_STATUSES or attempt >= self._retries:
                    break
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    pause = int(asked)
            time.sleep(min(pause, LONGEST_PAUSE))
        was_deleted_before = attempt and (method, response.status_code) == ("DELETE", 404)
        if not (response.is_success or was_deleted_before):
            raise problem_of(response)
        return response


def _headers(body: Body, writes: bool, key: str | None, prefer: str = "") -> dict[str, str]:
    headers = {"Content-Type": body.media_type}
    headers |= {"Idempotency-Key": key or str(uuid.uuid4())} if writes or key else {}
    return headers | ({"Prefer": prefer} if prefer else {})


def _document(response: httpx.Response) -> Document:
    return dict(from_json(response.content))


def problem_of(response: httpx.Response) -> Problem:
    """The error for a response. A proxy on the way may answer with something other than a problem document."""
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        return Problem({"status": response.status_code} | response.json())
    errors = [{"detail": response.text[:500]}] if response.text else []
    return Problem({"status": response.status_code, "title": response.reason_phrase, "errors": errors})


def segment(name: str) -> str:
    """A name as one step of a path, whatever it holds."""
    if not name:
        raise ValueError("A name or an id cannot be empty.")
    return quote(name, safe="").replace(".", "%2E")
