"""The page to work in."""

from fastapi import APIRouter, Response

from markova.errors import quote
from markova_service import page
from markova_service.errors import ServiceError

router = APIRouter(include_in_schema=False)


@router.get("/")
def get_page() -> Response:
    return get_asset("index.html")


@router.get("/page/{name}")
def get_asset(name: str) -> Response:
    if (asset := page.assets().get(name)) is None:
        raise ServiceError("not-found", f"The page has no file {quote(name)}.")
    return Response(asset.content, 200, asset.headers, asset.media_type)
