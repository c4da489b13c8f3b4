"""Idle connections stay open, and stalled ones are closed."""

import socket
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import pytest

from tests.server import serving

GET = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST /v1/solve HTTP/1.1\r\nHost: localhost\r\nContent-Type: %b\r\nContent-Length: 10\r\n\r\n"
READ, REFUSED = POST % b"application/json", POST % b"unheard/of"


@pytest.fixture(scope="module")
def connect():
    with serving(job_workers=0, max_wait_seconds=1) as server, ExitStack() as opened:

        def connect(sent):
            connection = opened.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=20))
            connection.sendall(sent)
            return connection

        yield connect


def status(connection):
    (response := HTTPResponse(connection)).begin()
    response.read()
    return response.status


def test_a_request_is_closed_wherever_it_stalls_and_an_idle_connection_is_not(connect):
    idle, idle_after_refusal, stalled_after_refusal, again = map(connect, [GET, REFUSED, REFUSED, GET])
    assert list(map(status, [idle, idle_after_refusal, stalled_after_refusal, again])) == [200, 415, 415, 200]
    began = time.monotonic()
    idle_after_refusal.sendall(bytes(10))
    stalled_after_refusal.sendall(b"{")
    again.sendall(GET[:20])
    answered = {408: connect(READ + b"{"), 415: connect(REFUSED), 200: connect(GET + GET[:20])}
    unanswered = [connect(b""), connect(GET[:20]), stalled_after_refusal, again]

    assert list(map(status, answered.values())) == list(answered)
    for connection in (*answered.values(), *unanswered):
        assert connection.recv(1) == b""
    time.sleep(max(0, began + 5.5 - time.monotonic()))  # past uvicorn's default
    for connection in (idle, idle_after_refusal):
        connection.sendall(GET)
        assert status(connection) == 200


def test_a_head_may_not_trickle_for_ever_but_a_body_may_be_slow(connect):
    head, body = connect(GET[:-2] + b"X-Slow: "), connect(READ)
    for byte in b"{        }":
        time.sleep(0.2)
        body.sendall(bytes([byte]))
        with suppress(ConnectionError):
            head.sendall(b"x")
    assert status(body) == 422
    head.setblocking(False)
    with suppress(ConnectionError):
        assert head.recv(1) == b""
