"""The page at `/`: static files that call the public API, and the examples that it offers."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import NamedTuple

from markova_service import reports
from markova_service.page import examples

SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
# A report has inline styles. It is put into a frame with the reports' own policy, so that the page's need allow none.
_POLICIES = {"frame.html": f"{reports.SECURITY_POLICY}; frame-ancestors 'self'"}
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}


class Asset(NamedTuple):
    content: bytes
    media_type: str
    headers: dict[str, str]


@cache
def assets() -> dict[str, Asset]:
    """Every file of the page, by name."""
    found = {file.name: file.read_bytes() for file in files(__name__).joinpath("static").iterdir()}
    found["examples.json"] = examples.as_json()
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
    return {
        name: Asset(content, media_type, headers | {"Content-Security-Policy": _POLICIES.get(name, SECURITY_POLICY)})
        for name, content in found.items()
        if (media_type := _MEDIA_TYPES.get(PurePath(name).suffix))
    }
