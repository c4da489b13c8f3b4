"""The `markova` command."""

import argparse
import gc
import json
import sys

from pydantic import ValidationError

from markova_service.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser("markova", description="Solves Markov decision processes over HTTP.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = commands.add_parser("serve", help="run the API", argument_default=argparse.SUPPRESS)
    command.set_defaults(run=serve)
    for name, field in Settings.model_fields.items():
        described = f"{field.description} (MARKOVA_{name.upper()}, default {field.default})"
        command.add_argument(f"--{name.replace('_', '-')}", help=described, metavar="VALUE")
    commands.add_parser("openapi", help="print the OpenAPI document").set_defaults(run=print_openapi)
    flags = vars(parser.parse_args())
    run = flags.pop("run")
    try:
        settings = Settings(**flags)
    except ValidationError as error:
        parser.error("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()))
    run(settings)


def serve(settings: Settings) -> None:
    # Imported late, so that --help answers at once.
    import uvicorn

    from markova_service.app import create_app

    # A small solve gives up the GIL at every kernel, and beside a busy thread waits this long to get it back.
    sys.setswitchinterval(0.0002)
    # Parsing makes many short-lived containers, and a full collection stalls every thread.
    gc.set_threshold(20_000)
    uvicorn.run(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )


def print_openapi(settings: Settings) -> None:
    from markova_service.app import create_app

    print(json.dumps(create_app(settings).openapi(), indent=2))
