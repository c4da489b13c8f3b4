"""The service's own log, in the form that uvicorn gives to its lines."""

import logging


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(levelname)s:     %(message)s"))
    log = logging.getLogger("markova_service")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
