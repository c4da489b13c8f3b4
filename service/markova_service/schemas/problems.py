"""The form of every error."""

from markova.options import Options


class Error(Options):
    """One fault, with its place where it has one."""

    pointer: str | None = None
    """A JSON pointer into the body."""
    parameter: str | None = None
    """A query parameter's name."""
    line: int | None = None
    """A line of a text body, counted from 1."""
    row: int | None = None
    """A row of a binary table, counted from 1."""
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
