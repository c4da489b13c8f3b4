"""`markova serve` and `markova worker`."""

import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from joblib import cpu_count

from markova_service.access.keys import with_a_key_if_exposed
from markova_service.command import container
from markova_service.monitoring import log
from markova_service.settings import Settings
from markova_service.workers import probes
from markova_service.workers.supervisor import Supervisor


def serve(settings: Settings) -> None:
    _prepare(settings)
    settings = with_a_key_if_exposed(settings)
    with _workers(settings) as supervisor:
        # Starting takes a core, and the API keeps one to itself. The other workers start once it is ready.
        supervisor.start(max(1, cpu_count() - 1))
        _run_api(settings, supervisor)


def work(settings: Settings) -> None:
    if not settings.job_workers:
        sys.exit("markova worker needs --job-workers of at least 1.")
    _prepare(settings)
    with _workers(settings) as supervisor:
        if settings.worker_port:
            _answer_probes(settings.host, settings.worker_port, supervisor)
        supervisor.start()
        while True:
            time.sleep(3600)


def _answer_probes(host: str, port: int, supervisor: Supervisor) -> None:
    try:
        probes.start(host, port, supervisor.health)
    except OSError as error:
        sys.exit(f"Cannot listen on {host}, port {port}: {error}. Choose another with --worker-port.")


def _prepare(settings: Settings) -> None:
    log.configure()
    container.follow_cpu_quota()
    try:
        settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.data_dir).close()
        container.replace_read_only_folders(settings.data_dir)
        if settings.built_kernels:
            container.adopt_kernels(settings.built_kernels, settings.data_dir)
    except OSError as error:
        sys.exit(f"Cannot write to {settings.data_dir}: {error}. Choose another folder with --data-dir.")


@contextmanager
def _workers(settings: Settings) -> Iterator[Supervisor]:
    """Stops the job workers when the block ends, or a signal ends the process."""
    supervisor = Supervisor(settings)

    def stop(*_: object) -> None:
        supervisor.stop()
        os._exit(0)  # an orderly exit would wait for any thread that is compiling or solving

    # uvicorn takes these signals while it serves, and passes them on when it has finished.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    try:
        yield supervisor
    finally:
        supervisor.stop()


def _run_api(settings: Settings, supervisor: Supervisor) -> None:
    # Imported late, so that the workers start meanwhile.
    import uvicorn

    from markova_service.app import create_app
    from markova_service.web.protocol import ClosingStalls

    # A small solve gives up the GIL at every kernel, and beside a busy thread waits this long to get it back.
    sys.setswitchinterval(0.0002)

    class Server(uvicorn.Server):
        async def startup(self, sockets: Any = None) -> None:
            await super().startup(sockets)
            app.state.warm.add_done_callback(lambda _: supervisor.start())

        async def shutdown(self, sockets: Any = None) -> None:
            supervisor.begin_stopping()  # the workers save their jobs while the last requests end
            await super().shutdown(sockets)

    app = create_app(settings, lambda: server.should_exit, supervisor.health)
    protocol: Any = partial(ClosingStalls, stall_seconds=settings.max_wait_seconds)
    config = uvicorn.Config(
        app,
        host=settings.host,
        port=settings.port,
        access_log=False,
        log_config=None,
        proxy_headers=False,
        server_header=False,
        http=protocol,
        ws="none",
        timeout_keep_alive=settings.keep_alive_seconds,
        timeout_graceful_shutdown=3,
    )
    server: uvicorn.Server = Server(config)
    server.run()
