"""What a call can raise."""

from typing import Any

PLACES = ("pointer", "parameter", "line", "row")


class MarkovaError(Exception):
    """The base of the client's errors."""


class Unreachable(MarkovaError):
    """No answer came, in any of the attempts. A write may or may not have happened."""


class Problem(MarkovaError):
    """The service's problem document. Each of `errors` has a `detail`, and where it has a place, one of `PLACES`."""

    def __init__(self, document: dict[str, Any]) -> None:
        super().__init__(document)
        self.type: str = document.get("type", "about:blank")
        self.title: str = document.get("title", "")
        self.status: int = document["status"]
        self.errors: list[dict[str, Any]] = document.get("errors", [])
        self.error_count: int = document.get("error_count", len(self.errors))

    def __str__(self) -> str:
        lines = [f"{self.title} ({self.status})", *map(_describe, self.errors)]
        unlisted = self.error_count - len(self.errors)
        return "\n  ".join([*lines, f"and {unlisted} more"] if unlisted else lines)


class JobFailed(Problem):
    """A job was accepted, and then failed."""


def _describe(error: dict[str, Any]) -> str:
    places = [error[name] if name == "pointer" else f"{name} {error[name]}" for name in PLACES if error.get(name)]
    return ": ".join([*places, error["detail"]])
