"""Lets a request in, and puts its `owner` in the scope."""

from hashlib import sha256
from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from markova_service.access.keys import EVERYONE, is_loopback
from markova_service.errors import ServiceError
from markova_service.settings import Settings
from markova_service.web.handlers import response_to

# These need no key. They hold nothing of any caller's.
PUBLIC = ("/healthz", "/readyz", "/openapi.json", "/docs", "/")
PUBLIC_FOLDERS = ("/docs/assets/", "/page/")


class Authentication:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._is_open = app, settings.open_access
        # Digests are all of one length, so comparing them does not give away a secret's.
        self._keys = [(name, sha256(secret.encode()).digest()) for name, secret in settings.named_keys()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] == "http":
                scope["owner"] = self._owner(scope)
        except ServiceError as error:
            await response_to(error)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _owner(self, scope: Scope) -> str | None:
        headers = dict(scope["headers"])
        if self._keys:
            is_public = scope["path"] in PUBLIC or scope["path"].startswith(PUBLIC_FOLDERS)
            return None if is_public else self._holder(headers.get(b"authorization", b""))
        if not self._is_open:
            _refuse_web_pages(headers.get(b"host", b"localhost"), headers.get(b"origin"))
        return EVERYONE

    def _holder(self, authorization: bytes) -> str:
        scheme, _, secret = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise ServiceError(
                "unauthorized", "This service needs an API key. Send it as 'Authorization: Bearer SECRET'."
            )
        digest = sha256(secret.strip()).digest()
        if names := [name for name, known in self._keys if compare_digest(digest, known)]:
            return names[0]
        raise ServiceError("unauthorized", "The API key is not known. Send the secret alone, without its name.")


def _refuse_web_pages(host: bytes, origin: bytes | None) -> None:
    """Refuses a web page from elsewhere, which shows in `Origin`, or in `Host` if its name points at this machine."""
    try:
        is_local = is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        is_local = False
    advice = "Set MARKOVA_API_KEYS or, behind a gateway that checks callers, MARKOVA_OPEN_ACCESS=true."
    if not is_local:
        raise ServiceError("forbidden", f"With no API keys, the Host must be localhost or a loopback address. {advice}")
    if origin is not None and origin not in (b"http://" + host, b"https://" + host):
        raise ServiceError(
            "forbidden", f"With no API keys, web pages of another Origin may not call the service. {advice}"
        )
