"""Reads a file's table: its `formats` give a sheet, `headers` finds the known columns, and `cells` types them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from markova import InvalidModel
from markova.errors import Faults, Path, quote
from markova.model.layouts import ColumnKind
from markova_service.errors import Locate, Place, ServiceError, located
from markova_service.files import unread
from markova_service.files.cells import plain_columns, typed_columns, without_empty_rows, without_missing_states
from markova_service.files.formats import FORMATS, SUFFIXES
from markova_service.files.headers import FileColumn, Headers, positions
from markova_service.files.matrices import state_columns
from markova_service.files.options import FileOptions
from markova_service.files.sheet import Sheet, Source, Wanted
from markova_service.files.variables import joined
from markova_service.layouts import Layout, check_rows
from markova_service.settings import Settings

__all__ = ["FORMATS", "SUFFIXES", "File", "FileOptions", "read"]


@dataclass(frozen=True)
class File:
    """A file's known columns. `locate` takes a path that starts with a row, or an empty one for the header."""

    columns: dict[str, Any]
    locate: Locate
    ignored_columns: tuple[str, ...]


def read(
    media_type: str,
    body: bytearray,
    layout: Layout,
    options: FileOptions,
    settings: Settings,
    terminal: Collection[str] = (),
) -> File:
    """Reads a file's known columns.

    It raises `InvalidInput` for a fault in the options, and `ServiceError` for one in the file.
    `terminal` names states that may head a column of a matrix without having rows.
    """
    form, source = FORMATS[media_type], Source(body, Headers(layout, options), options, settings)
    try:
        return _Reader(form.open(source), source, terminal).read()
    except MemoryError:
        raise  # Arrow's too, which is no fault of the file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ServiceError("malformed-body", f"The body cannot be read as {form.name}: {str(error)[:200]}") from None


class _Reader:
    def __init__(self, sheet: Sheet, source: Source, terminal: Collection[str]) -> None:
        self._sheet, self._source, self._terminal, self._layout = sheet, source, terminal, source.headers.layout
        self._headers = sheet.headers if source.options.header else positions(len(sheet.headers))
        self._numbers: Any = None  # each row's, as the caller sees them

    def read(self) -> File:
        with located(self._locate, self._layout.subject):
            known, others, dropped = self._source.headers.match(self._headers, self._sheet.contents)
            if self._source.headers.may_list_states(known):
                columns, others = self._matrix(known, others)
            else:
                self._check(known, others)
                columns = self._table(known, others)
        return File(columns, self._locate, tuple(column.name for column in sorted(others + dropped)))

    def _locate(self, path: Path) -> Place:
        if not path:
            return self._sheet.place(self._sheet.header_number)
        row = int(path[0])
        return self._sheet.place(row + 1 if self._numbers is None else int(self._numbers[row]))

    def _check(self, read: Collection[str], others: list[FileColumn]) -> None:
        self._source.headers.check_absent(self._headers, self._sheet.first_rows, read, others)
        unread.check_names(others, read, self._layout, faults := Faults(InvalidModel))
        faults.raise_any()

    def _table(self, known: dict[str, int], others: list[FileColumn]) -> dict[str, Any]:
        headers = {name: self._headers[at].strip() for name, at in known.items()}
        unread.check_weights(headers, faults := Faults(InvalidModel))
        faults.raise_any()
        cells = self._cells(known, [])
        columns = self._typed({name: cells[position] for name, position in known.items()}, self._layout)
        columns = joined(columns, self._layout, headers)
        if self._layout.subject == "model" and any(column.may_hold_numbers for column in others):
            unread.check_numbers(others, columns, faults)
            faults.raise_any()
        return columns

    def _matrix(self, known: dict[str, int], others: list[FileColumn]) -> tuple[dict[str, Any], list[FileColumn]]:
        """The columns, with one for each next state, and those that are left unread."""
        cells = self._cells(known, others)
        states = plain_columns({"state": cells[known["state"]]}, self._layout, self._source.settings)["state"]
        across = state_columns(others, states, self._terminal)
        others = sorted(set(others) - set(across.values()))
        self._check([*known, "next_state", "probability"] if across else known, others)
        unread.check_strays(others, faults := Faults(InvalidModel))
        faults.raise_any()
        # Messages then name each column by what it holds.
        labels = {f"probability of {quote(label, len(label) * 10 + 2)}": label for label in across}
        kinds: dict[str, ColumnKind] = {**self._layout.kinds, **dict.fromkeys(labels, "probability")}
        places = known | {name: across[label].position for name, label in labels.items()}
        columns = self._typed({name: cells[at] for name, at in places.items()}, replace(self._layout, kinds=kinds))
        return {labels.get(name, name): column for name, column in columns.items()}, others

    def _cells(self, known: dict[str, int], across: list[FileColumn]) -> dict[int, Any]:
        settings = self._source.settings
        check_rows(settings, self._sheet.known_rows * len(across))
        wanted: Wanted = {position: self._layout.kinds[name] for name, position in known.items()}
        wanted |= {column.position: "probability" for column in across}
        cells, self._numbers = self._sheet.read(wanted)
        check_rows(settings, len(cells[0]) * max(len(across), 1))
        return dict(zip(wanted, cells, strict=True))

    def _typed(self, cells: dict[str, Any], layout: Layout) -> dict[str, Any]:
        sheet, columns = self._sheet, plain_columns(cells, layout, self._source.settings)
        if sheet.is_text:
            columns, self._numbers = without_empty_rows(columns, self._numbers)
        if "next_state" not in layout.required:
            for ends in layout.ends():
                columns = without_missing_states(columns, *ends)
        return typed_columns(columns, layout, self._source.options, sheet.usual_decimal) if sheet.is_text else columns
