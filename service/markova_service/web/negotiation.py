"""Chooses an answer's media type by the Accept header, as RFC 9110 says, and tells caches of it."""

import re
from functools import lru_cache

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from markova_service.errors import ServiceError

_WEIGHT = re.compile(r";q=(\d+\.?\d*|\.\d+)(;|$)")


def choose(request: Request, offered: tuple[str, ...]) -> str:
    """The preferred media type. The first is the default, unless the caller refuses it."""
    request.scope["is_negotiated"] = True
    return _preferred(",".join(request.headers.getlist("accept")), offered)


@lru_cache(64)
def _preferred(accept: str, offered: tuple[str, ...]) -> str:
    ranges: dict[str, tuple[float, int]] = {}
    for place, item in enumerate("".join(accept.lower().split()).split(",")):
        ranges.setdefault(item.partition(";")[0], (float(given[1]) if (given := _WEIGHT.search(item)) else 1, place))

    # The most specific range gives a type its weight. Ties go to the more specific, and then to the one named first.
    ranks: dict[str, tuple[float, int, int]] = {}
    for media_type in offered:
        for specificity, name in enumerate(("*/*", f"{media_type.partition('/')[0]}/*", media_type)):
            if name in ranges:
                weight, place = ranges[name]
                ranks[media_type] = (weight, specificity, -place)
    if acceptable := [media_type for media_type, (weight, _, _) in ranks.items() if weight]:
        return max(acceptable, key=ranks.__getitem__)
    if offered[0] in ranks:
        raise ServiceError("not-acceptable", f"The Accept header allows none of {', '.join(offered)}.")
    return offered[0]


class VaryByAccept:
    """Middleware that adds `Vary` to whatever is answered once a media type has been chosen."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_vary(message: Message) -> None:
            if message["type"] == "http.response.start" and "is_negotiated" in scope:
                message["headers"] = [*message["headers"], (b"vary", b"Accept")]
            await send(message)

        await self._app(scope, receive, send_with_vary)
