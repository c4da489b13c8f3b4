"""What the bytes of a request cost, with no work done on them."""

import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cache
from typing import Any

import msgspec

from benchmarks.calls import Call
from benchmarks.survey.gaps import Race, http, kept, seconds, server
from tests.server import Server, serving

JSON = "application/json"


def over_http(
    path: str,
    body: bytes = b"",
    media_type: str = JSON,
    headers: Mapping[str, str] | None = None,
    *,
    read: Callable[[bytes], Any] = msgspec.json.decode,
    work: Callable[[], Any] | None = None,
) -> Race:
    """A request, against carrying its bytes both ways, `read` on the body, any `work`, and writing the JSON answer."""
    call = Call(server(), path, body, media_type, headers)
    answer = call()
    call.close()
    parts = [carrying(body, len(answer)), seconds(lambda: read(body)) if body else 0, seconds(work) if work else 0]
    if answer[:1] in (b"{", b"["):
        document = msgspec.json.decode(answer)
        parts.append(seconds(lambda: msgspec.json.encode(document)))
    return call, sum(parts)


def by_hand(path: str, document: dict[str, Any]) -> Callable[[], Any]:
    """The request with httpx and the fastest JSON library."""
    headers = {"Content-Type": JSON}
    return lambda: msgspec.json.decode(
        http().post(path, content=msgspec.json.encode(document), headers=headers).content
    )


def carrying(body: bytes, answer_size: int) -> float:
    """The seconds that a bare FastAPI route takes to receive and send so many bytes."""
    with closing(Call(_bare_server(), f"/bytes/{answer_size}", body)) as call:
        return seconds(call)


@cache
def _bare_server() -> Server:
    flags = "--log-level=warning", "--timeout-keep-alive=3600"
    return kept(serving((sys.executable, "-m", "uvicorn", "benchmarks.peers.bare_service:app", *flags)))
