"""The requests that the page offers: the gallery, and those of the OpenAPI document."""

import json
import re
from pathlib import Path
from typing import Any

from markova_service.schemas import examples

# A built package has the gallery beside this file: see pyproject.toml. A checkout has it in its own place.
_BUILT = Path(__file__).with_name("gallery")
GALLERY = _BUILT if _BUILT.is_dir() else Path(__file__).parents[3] / "openapi" / "examples"
LINE_WIDTH = 76

_OF_THE_REFERENCE = {
    "solve": examples.SOLVE_EXAMPLES,
    "evaluate": examples.EVALUATE_EXAMPLES,
    "simulate": examples.SIMULATE_EXAMPLES,
    "learn": examples.LEARN_EXAMPLES | examples.LOG_LEARN_EXAMPLES,
    "compare": examples.COMPARE_EXAMPLES,
}


def as_json() -> bytes:
    """Each has its `group`, `title`, `operation` and the `text` of its request, and may have a `file` to send."""
    listed = re.findall(r"^\| \[\w+\]\((\w+\.json)\) \| (.+?) \|", _read("README.md"), re.MULTILINE)
    gallery: list[dict[str, Any]] = [{"title": title, "text": _read(name)} for name, title in listed]
    table = {"name": "machine.csv", "text": _read("machine.csv")}
    gallery.append({"title": "Repair a machine, from a CSV file", "text": '{"discount": 0.95}\n', "file": table})
    others = [
        {"group": operation.capitalize(), "operation": operation, "title": title, "text": _written(request) + "\n"}
        for operation, requests in _OF_THE_REFERENCE.items()
        for title, request in requests.items()
    ]
    return json.dumps([*({"group": "Gallery", "operation": "solve"} | each for each in gallery), *others]).encode()


def _read(name: str) -> str:
    return (GALLERY / name).read_text("utf-8")


def _written(value: Any, indent: str = "") -> str:
    """JSON in which whatever is short, and each row of a table, has one line."""
    line, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if len(indent + line) <= LINE_WIDTH or not any(isinstance(part, dict | list) for part in parts):
        return line
    keys = [f"{json.dumps(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
    items = ",\n".join(inner + key + _written(part, inner) for key, part in zip(keys, parts, strict=True))
    return f"{line[0]}\n{items}\n{indent}{line[-1]}"
