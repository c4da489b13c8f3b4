"""Health checks and metrics for `markova worker`, which has no API and need not load one."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from markova_service.monitoring.worker_health import WorkerHealth


def start(host: str, port: int, health: WorkerHealth) -> None:
    """Answers from a thread, until the process ends."""
    registry = CollectorRegistry()
    registry.register(health)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(200, generate_latest(registry), CONTENT_TYPE_PLAIN_0_0_4)
            elif path in ("/healthz", "/readyz"):
                passes = path == "/healthz" or health.any_ready()
                status = health.status() if passes else "unavailable"
                self._answer(200 if passes else 503, json.dumps({"status": status}).encode(), "application/json")
            else:
                self.send_error(404)

        def _answer(self, status: int, body: bytes, media_type: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Logs nothing, since the service's log is JSON."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    threading.Thread(target=Server((host, port), Handler).serve_forever, daemon=True).start()
