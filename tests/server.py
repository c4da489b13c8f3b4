"""A real server in a process of its own, for tests, benchmarks and CI.

`python -m tests.server COMMAND...` runs a command with MARKOVA_URL set to one.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

SERVE = (sys.executable, "-m", "markova_service", "serve")
WORKER = (sys.executable, "-m", "markova_service", "worker")


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen
    data_dir: Path

    def client(self):
        return httpx.Client(base_url=self.url, timeout=60, trust_env=False)


@contextmanager
def serving(command=SERVE, **settings):
    """Runs `command --port N` with these settings, from when it is ready until the block ends."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as data_dir:
        settings = {"data_dir": data_dir, **settings}
        with running([*command, "--port", str(port)], **settings) as process:
            server = Server(f"http://127.0.0.1:{port}", process, Path(settings["data_dir"]))
            _wait_until_ready(server)
            yield server


@contextmanager
def running(command, **settings):
    """Runs a command with these settings and no others, until the block ends."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MARKOVA_")}
    environment |= {f"MARKOVA_{name.upper()}": str(value) for name, value in settings.items()}
    with subprocess.Popen(command, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()


def _wait_until_ready(server, seconds=600):
    deadline = time.monotonic() + seconds
    with server.client() as client:
        while server.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if (response := client.get("/readyz")).status_code != 503:
                    response.raise_for_status()
                    return
            time.sleep(0.05)
    raise RuntimeError("The server did not become ready.")


if __name__ == "__main__":
    with serving() as served:
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | {"MARKOVA_URL": served.url}).returncode)
