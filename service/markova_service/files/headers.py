"""Finds a file's header row, and the known columns in it."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal, NamedTuple

from markova import Fault, InvalidModel
from markova.errors import Faults, quote, quote_some
from markova.model.columns import PANDAS_INDEX
from markova.model.layouts import AMOUNTS, INTERVAL, TIMED_AMOUNTS, WITH_VARIABLES
from markova_service.files.options import FileOptions
from markova_service.files.variables import with_variables
from markova_service.layouts import Layout

MAX_COLUMNS = 16_384  # a spreadsheet's own limit
TOP_ROWS = 100  # the header is among these
_SEARCHED_COLUMNS = 256  # enough to know a header by
# The words that tell the two ends of a transition apart
_ENDS = {
    "next_state": {"to", "next", "new", "prime", "successor", "destination", "target", "after"},
    "state": {"from", "current", "old", "source", "origin", "before"},
}

# What a column's type or first rows show. Flags may be the numbers 0 and 1.
Content = Literal["numbers", "flags", "text", "nothing", "unknown"]


class FileColumn(NamedTuple):
    position: int
    header: str
    holds: Content

    @property
    def name(self) -> str:
        return self.header[:200].strip() or f"column {self.position + 1}"

    @property
    def may_hold_numbers(self) -> bool:
        return self.holds not in ("text", "nothing")

    @property
    def is_index(self) -> bool:
        """Whether the column holds row numbers, as pandas and R write them."""
        return self.position == 0 and self.header.strip() in ("", "Unnamed: 0")


class Match(NamedTuple):
    positions: dict[str, int]  # of the layout's columns
    others: list[FileColumn]
    dropped: list[FileColumn]  # at the caller's wish


class Headers:
    """What a layout's columns may be called, given the caller's choices, such as `state:from`."""

    def __init__(self, layout: Layout, options: FileOptions) -> None:
        layout, chosen = with_variables(layout, _parse_mapping(options.columns, layout))
        self.layout, self._chosen = layout, chosen
        self._ignore, self._has_header = options.ignore_columns, options.header
        usual = {**{name: name for name in layout.kinds}, **layout.aliases}
        self._meaning = {_plain(header): name for header, name in usual.items() if name not in chosen}
        self._meaning |= {_plain(header): name for name, header in chosen.items()}

    def find(self, rows: Iterable[list[str]]) -> int:
        """Which row is the header: the first that is complete, else the first with the most known names and cells."""
        scores = []
        for position, row in enumerate(row[:_SEARCHED_COLUMNS] for row in rows):
            if self.are_complete(row):
                return position
            filled = sum(bool(cell.strip()) for cell in row)
            # The header of a matrix has an empty corner, and a title may be a single known word.
            width = filled + (filled > 1 and not row[0].strip())
            scores.append((len(self._known(row)) if filled > 1 else 0, width))
        return scores.index(max(scores))

    def are_complete(self, row: list[str]) -> bool:
        return self._known(row).issuperset(self.layout.required)

    def may_top_matrix(self, row: list[str]) -> bool:
        return self.may_list_states(self._known(row))

    def may_list_states(self, known: Iterable[str]) -> bool:
        """Whether a file with these known columns may have its next states along the top."""
        names = set(known)
        is_open = "next_state" in self.layout.required and "next_state" not in {*names, *self._chosen}
        is_open &= not self.layout.variables
        return is_open and self._has_header and {"state", "action"} <= names and self._has_amount(names)

    def _has_amount(self, names: set[str]) -> bool:
        return self.layout.has_formula or not names.isdisjoint(AMOUNTS)

    def _known(self, row: list[str]) -> set[str]:
        return {self._meaning[header] for header in map(_plain, row[:MAX_COLUMNS]) if header in self._meaning}

    def match(self, headers: list[str], contents: Iterable[Content]) -> Match:
        if len(headers) > MAX_COLUMNS:
            raise InvalidModel(Fault((), f"The file has more than {MAX_COLUMNS:,} columns. {self.layout.shape}"))
        faults, match = Faults(InvalidModel), Match({}, [], [])
        ignore, met = {_plain(header): header for header in self._ignore}, {""}
        for column in map(FileColumn, range(len(headers)), headers, contents):
            # A query splits a list at its commas, and so a header that has one.
            key, parts = _plain(column.header) or _plain(column.name), set(map(_plain, column.name.split(",")))
            if key in ignore or parts <= ignore.keys():
                match.dropped.append(column)
                met |= {key, *parts}
            elif (name := self._meaning.get(key)) is None:
                is_void = column.holds in ("nothing", "unknown") and not column.header.strip()
                match.others.extend([] if is_void or PANDAS_INDEX.fullmatch(column.header) else [column])
            elif match.positions.setdefault(name, column.position) != column.position:
                both = f"{quote(headers[match.positions[name]])} and {quote(column.header)}"
                faults.add((), f"The headers {both} both give the {name}. Keep one.")
        for key in ignore.keys() - met:
            faults.add((), f"There is no header {quote(ignore[key])} to ignore. {_listing(headers)}")
        faults.raise_any()
        return match

    def check_absent(
        self, headers: list[str], first_rows: list[list[str]], read: Iterable[str], others: list[FileColumn]
    ) -> None:
        """Refuses a file that lacks a required column, or has what looks like a slip for an absent one."""
        present, names = set(read), [column.name for column in others]
        if self._has_header and not present.issuperset(self.layout.required):
            _check_shape(headers, [column.header for column in others], first_rows, self.layout)
        faults, there = Faults(InvalidModel), _listing(headers)
        absent = [name for name in self.layout.kinds if name not in present]
        for name, header in self._chosen.items():
            if name in absent:
                absent.remove(name)
                faults.add((), f"There is no header {quote(header)} to take the {name.split()[0]} from. {there}")
        # Many words are near `count` and `rate`, such as country. `unread` knows their true variants.
        unlikely = {"count", "rate", *(() if "rate" in present else TIMED_AMOUNTS)}
        unlikely.update(INTERVAL if present.isdisjoint(INTERVAL) else ())
        for header in names:
            if near := _nearest(header, [name for name in absent if name not in unlikely]):
                absent.remove(near)
                advice = f"Rename it, or add columns={near}:{header} or else ignore_columns={header} to the query."
                faults.add((), f"The header {quote(header)} looks like '{near}', which is absent. {advice}")
        example = "HEADER" if self._has_header else "POSITION"
        hint = f" {self.layout.shape}" * (self.layout.subject == "request" and "state" in absent)
        for name in absent:
            if name in (*self.layout.required, *self.layout.measures):
                advice = f"Name it with columns={name}:{example}.{hint * (name == 'state')}"
                faults.add((), f"The column '{name}' is missing. {there} {advice}")
        if not self._has_amount(self.layout.kinds.keys() - absent):
            one, other = ("cost_rate", "event_cost") if "rate" in present else ("reward", "cost")
            advice = f"Name it with columns={one}:{example} or columns={other}:{example}."
            faults.add((), f"The column '{one}' or '{other}' is missing. {there} {advice}")
        faults.raise_any()


def positions(width: int) -> list[str]:
    """What stands for the header of a file without one."""
    return list(map(str, range(1, width + 1)))


def words(header: str) -> list[str]:
    """A header's words in lower case, whether they were joined by spaces, marks or capitals."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold())


def _listing(headers: list[str]) -> str:
    return f"The headers are {quote_some(headers, 20)}."


def _parse_mapping(items: list[str], layout: Layout) -> dict[str, list[str]]:
    faults, taken = Faults(), set()
    chosen: dict[str, list[str]] = {}
    for item in items:
        name, _, header = map(str.strip, item.partition(":"))
        if name not in layout.kinds or not _plain(header):
            names = ", ".join(layout.kinds)
            faults.add(("columns",), f"{quote(item)} must be a column, a colon and a header. The columns are {names}.")
        elif (name in chosen and name not in WITH_VARIABLES) or _plain(header) in taken:
            advice = "Name each once. Only state, next_state and action may have several headers."
            faults.add(("columns",), f"{quote(item)} repeats a column or a header. {advice}")
        else:
            chosen.setdefault(name, []).append(header)
            taken.add(_plain(header))
    faults.raise_any()
    return chosen


def _plain(header: str) -> str:
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", header[:1000].casefold())


def _nearest(header: str, names: list[str]) -> str | None:
    """The name that this header misspells, abbreviates, or follows with a remark in brackets."""
    own = set(words(header))
    for name, marks in _ENDS.items():
        if own & marks and own - marks <= {"state", "s"}:
            return name if name in names else None
    word = "_".join(re.split(r"[(\[]", header[:80].casefold())[0].split())
    if re.fullmatch(r"s(tate)?_?['’′2]", word):
        return "next_state" if "next_state" in names else None
    abbreviated = [name for name in names if len(word) >= 4 and name.startswith(word)]
    return next(iter(abbreviated or get_close_matches(word, names, 1, cutoff=0.76)), None)


def _check_shape(headers: list[str], unknown: list[str], rows: list[list[str]], layout: Layout) -> None:
    """Refuses unknown headers that are numbers, or the labels that start the rows, or top a grid of numbers."""
    across = [header.strip() for header in unknown[:TOP_ROWS] if header.strip()]
    down = {cell.strip() for row in rows for cell in row[:3]}
    is_grid = len(unknown) >= len(headers) - 1 and all(_is_numeric(cell) for row in rows for cell in row[1:TOP_ROWS])
    is_grid &= any(row and not _is_numeric(row[0]) for row in rows)
    labelled = sum(header in down or _is_numeric(header) for header in across)
    if len(across) >= 2 and (is_grid or 2 * labelled > len(across)):
        advice = "For a file without one, add header=false and the positions, as in columns=state:1,action:2."
        found = f"The file looks like a matrix, or has no header. {_listing(headers)}"
        raise InvalidModel(Fault((), f"{found} {layout.shape} {advice}"))


def _is_numeric(cell: str) -> bool:
    return re.fullmatch(r"[\d\s.,%+-]*", cell) is not None
