"""The `markova` command."""

import argparse
import gc
import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from markova_service import logs
from markova_service.settings import Settings
from markova_service.workers.supervisor import Supervisor


def main() -> None:
    if sys.argv[1:2] == ["solve"]:
        from markova_service import solve_command  # its flags are the solvers' options, which are slow to import

        solve_command.main(sys.argv[2:])
    parser = argparse.ArgumentParser("markova", description="Solves Markov decision processes over HTTP.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for title, action, purpose in [
        ("serve", serve, "run the API and its job workers"),
        ("worker", work, "run job workers alone"),
    ]:
        command = commands.add_parser(title, help=purpose, argument_default=argparse.SUPPRESS)
        command.set_defaults(run=action)
        for name, field in Settings.model_fields.items():
            described = f"{field.description} (MARKOVA_{name.upper()}, default {field.default})".replace("%", "%%")
            command.add_argument(f"--{name.replace('_', '-')}", help=described, metavar="VALUE")
    commands.add_parser("solve", help="solve the model in a file, without a server")
    commands.add_parser("openapi", help="print the OpenAPI document").set_defaults(run=print_openapi)
    flags = vars(parser.parse_args())
    run = flags.pop("run")
    try:
        settings = Settings(**flags)
    except ValidationError as error:
        parser.error("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()))
    run(settings)


def serve(settings: Settings) -> None:
    with _workers(settings):
        _run_api(settings)


def work(settings: Settings) -> None:
    if not settings.job_workers:
        sys.exit("markova worker needs --job-workers of at least 1.")
    with _workers(settings):
        while True:
            time.sleep(3600)


@contextmanager
def _workers(settings: Settings) -> Iterator[None]:
    """Runs the job workers until the block ends, or a signal ends the process."""
    try:
        settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.data_dir).close()
    except OSError as error:
        sys.exit(f"Cannot write to {settings.data_dir}: {error.strerror}. Choose another folder with --data-dir.")
    logs.configure()
    supervisor = Supervisor(settings)

    def stop(*_: object) -> None:
        supervisor.stop()
        os._exit(0)  # an orderly exit would wait for any thread that is compiling or solving

    # uvicorn takes these signals while it serves, and passes them on when it has finished.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    try:
        yield
    finally:
        supervisor.stop()


def _run_api(settings: Settings) -> None:
    # Importing and parsing make many containers, and a full collection stalls every thread.
    gc.set_threshold(20_000)
    # Imported late, so that --help answers at once.
    import uvicorn

    from markova_service.app import create_app

    # A small solve gives up the GIL at every kernel, and beside a busy thread waits this long to get it back.
    sys.setswitchinterval(0.0002)
    config = uvicorn.Config(
        create_app(settings, lambda: server.should_exit),
        host=settings.host,
        port=settings.port,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    server: uvicorn.Server = uvicorn.Server(config)
    server.run()


def print_openapi(settings: Settings) -> None:
    from markova_service.app import create_app

    print(json.dumps(create_app(settings).openapi(), indent=2))
