"""A real server in a process of its own, for tests, benchmarks and CI.

`python -m tests.server COMMAND...` runs a command with MARKOVA_URL set to one.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from sqlalchemy import NullPool, create_engine, text

SERVE = (sys.executable, "-m", "markova_service", "serve")
WORKER = (sys.executable, "-m", "markova_service", "worker")


@dataclass(frozen=True)
class Server:
    port: int
    process: subprocess.Popen
    data_dir: Path
    database_url: str | None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else None
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def query(self, statement, **parameters):
        """Looks into its database."""
        url = self.database_url or f"sqlite:///{self.data_dir}/markova.sqlite"
        url = url.replace("postgresql:", "postgresql+psycopg:")  # not the default before SQLAlchemy 2.1
        with create_engine(url, poolclass=NullPool).connect() as connection:
            return connection.execute(text(statement), parameters).all()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command=SERVE, **settings):
    """Runs `command --port N` with these settings, from when it is ready until the block ends."""
    port = free_port()
    with nullcontext(settings["data_dir"]) if "data_dir" in settings else tempfile.TemporaryDirectory() as data_dir:
        settings = {"data_dir": data_dir, **settings}
        with running([*command, "--port", str(port)], **settings) as process:
            server = Server(port, process, Path(settings["data_dir"]), settings.get("database_url"))
            _wait_until_ready(server)
            yield server


@contextmanager
def running(command, output=None, **settings):
    """Runs a command with these settings and no others, until the block ends. `output` is a file for all it says."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MARKOVA_")}
    environment |= {f"MARKOVA_{name.upper()}": str(value) for name, value in settings.items()}
    streams = {"stdout": output or subprocess.DEVNULL, "stderr": output}
    # In the caller's session, a paused worker would be hung up on whenever the caller's shell ended.
    with subprocess.Popen(command, env=environment, start_new_session=True, **streams) as process:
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
