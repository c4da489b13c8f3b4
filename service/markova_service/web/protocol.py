"""HTTP/1.1 as uvicorn speaks it, but for offers to upgrade and for callers who stall."""

from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class DecliningUpgrades(HttpToolsProtocol):
    """Parses a request again without its Upgrade header, which RFC 9110 lets a server ignore.

    Java's HttpClient offers HTTP/2 by default, and httptools would take all that follows such a request's head for
    the new protocol, its body included.
    """

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as upgrade:
                if self._offers_upgrade():
                    data = self._plain_head() + data[upgrade.args[0] :]
                    self.parser = httptools.HttpRequestParser(self)
                    self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
                    continue
            return

    def on_headers_complete(self) -> None:
        if not self._offers_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self._offers_upgrade():
            super().on_message_complete()

    def _offers_upgrade(self) -> bool:
        return self.parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers)

    def _plain_head(self) -> bytes:
        line = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join(
            [line, *(b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"), b"\r\n"]
        )


class ClosingStalls(DecliningUpgrades):
    """Closes a connection whose request stalls while no route is reading it. uvicorn times only idle connections.

    A head has `stall_seconds` in all. The rest of a body that has been answered already may pause for as long.
    """

    def __init__(self, *arguments: Any, stall_seconds: float, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._stall_seconds, self._is_in_body = stall_seconds, False
        self._head_due: float | None = self.loop.time() + stall_seconds

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._set_timer()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._set_timer()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_due = self.loop.time() + self._stall_seconds

    def on_headers_complete(self) -> None:
        self._head_due, self._is_in_body = None, True
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._is_in_body = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self._head_due:  # reading may have been paused for this response
            self._head_due = self.loop.time() + self._stall_seconds
        if self._head_due or self._is_in_body:
            self._set_timer()

    def _set_timer(self) -> None:
        if self.transport.is_closing() or (self.cycle and not self.cycle.response_complete):
            return
        pause = self._stall_seconds if self._is_in_body else self.timeout_keep_alive
        self._unset_keepalive_if_required()
        due = self._head_due or self.loop.time() + pause
        self.timeout_keep_alive_task = self.loop.call_at(due, self.timeout_keep_alive_handler)
