"""Lists that come in pages, newest first."""

from typing import Generic, TypeVar

from pydantic import Field

from markova.options import Options
from markova_service.storage import ids

Item = TypeVar("Item")


class PageQuery(Options):
    limit: int = Field(100, ge=1, le=1000)
    """The most items on the page."""
    cursor: str | None = Field(None, pattern=ids.PATTERN)
    """The `next_cursor` of the page before."""


class Page(Options, Generic[Item]):
    items: list[Item]
    """Newest first."""
    next_cursor: str | None
    """Null on the last page."""
