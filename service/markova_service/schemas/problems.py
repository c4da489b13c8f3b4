"""The form of every error."""

from typing import Any

from pydantic import Field

from markova.options import Options


def _absent() -> Any:
    return Field(None, exclude_if=lambda value: value is None)


class Error(Options):
    """One fault, with its place where it has one."""

    pointer: str | None = _absent()
    """A JSON pointer into the body."""
    parameter: str | None = _absent()
    """A query parameter's name."""
    line: int | None = _absent()
    """A line of a text body, counted from 1."""
    row: int | None = _absent()
    """A row of a workbook or a binary table, counted from 1."""
    detail: str


class Problem(Options):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    detail: str
    """The first fault."""
    error_count: int
    """All the faults found, listed or not."""
    errors: list[Error]
