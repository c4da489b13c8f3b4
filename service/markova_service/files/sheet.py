"""What every file format provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from markova.errors import Path
from markova_service.problems import Locate, Place


def row_number(path: Path) -> Place:
    return {"row": int(path[0]) + 1} if path else {}


@dataclass(frozen=True)
class Sheet:
    headers: list[str]
    read: Callable[[list[int]], list[Any]]  # the Arrow columns at these positions
    locate: Locate = row_number  # the place of a path that starts with a row, or of the header for an empty one
    is_text: bool = False  # the cells are strings, still to be typed
