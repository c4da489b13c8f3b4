"""Finds the known columns among a file's headers."""

from difflib import get_close_matches

from markova import Fault, InvalidModel
from markova.errors import Faults, quote, quote_some
from markova_service.tables import Layout

MAX_COLUMNS = 16_384  # a spreadsheet's own limit


def parse_mapping(items: list[str], layout: Layout) -> dict[str, str]:
    """The header that the caller chose for each column, from items such as `state:from`."""
    faults = Faults()
    chosen: dict[str, str] = {}
    for item in items:
        name, _, header = map(str.strip, item.partition(":"))
        if name not in layout.kinds or not header:
            names = ", ".join(layout.kinds)
            faults.add(("columns",), f"{quote(item)} must be a column, a colon and a header. The columns are {names}.")
        elif name in chosen or _plain(header) in map(_plain, chosen.values()):
            faults.add(("columns",), f"{quote(item)} repeats a column or a header. Name each once.")
        else:
            chosen[name] = header
    faults.raise_any()
    return chosen


def match_headers(headers: list[str], layout: Layout, chosen: dict[str, str]) -> dict[str, int]:
    """The position of each known column that is there. Others are ignored, unless they look like typing mistakes."""
    if len(headers) > MAX_COLUMNS:
        raise InvalidModel(Fault((), f"The file has more than {MAX_COLUMNS:,} columns. Give one row for each outcome."))
    faults = Faults(InvalidModel)
    usual = {**{name: name for name in layout.kinds}, **layout.aliases}
    meaning = {header: name for header, name in usual.items() if name not in chosen}
    meaning |= {_plain(header): name for name, header in chosen.items()}
    positions: dict[str, int] = {}
    others = []
    for position, header in enumerate(headers):
        if (name := meaning.get(_plain(header))) is None:
            others.append(header)
        elif positions.setdefault(name, position) != position:
            faults.add((), f"The headers {quote(headers[positions[name]])} and {quote(header)} both give the {name}.")

    there = f"The headers are {quote_some(headers)}."
    for name, header in chosen.items():
        if name not in positions:
            faults.add((), f"There is no header {quote(header)} to take the {name} from. {there}")
    absent = [name for name in layout.kinds if name not in positions and name not in chosen]
    for header in others:
        if name := _nearest(_plain(header), absent):
            absent.remove(name)
            advice = f"Rename it, or add columns={name}:{header[:80].strip()} to the query."
            faults.add((), f"The header {quote(header)} looks like '{name}', which is absent. {advice}")
    for name in absent:
        if name in layout.required:
            faults.add((), f"The column '{name}' is missing. {there} Name its header with columns={name}:HEADER.")
    faults.raise_any()
    return positions


def _plain(header: str) -> str:
    return "_".join(header.casefold().split())


def _nearest(header: str, names: list[str]) -> str | None:
    """The name that this header misspells or abbreviates."""
    abbreviated = [name for name in names if len(header) >= 4 and name.startswith(header)]
    return next(iter(abbreviated or get_close_matches(header[:80], names, 1, cutoff=0.76)), None)
