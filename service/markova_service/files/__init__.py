"""Tables posted as files. A new format is a module with `open_sheet`, and an entry in `FORMATS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from markova import InvalidModel
from markova_service.files import arrow, csv, parquet
from markova_service.files.cells import plain_columns, typed_columns
from markova_service.files.headers import match_headers, parse_mapping
from markova_service.files.sheet import Sheet
from markova_service.problems import Locate, invalid, malformed
from markova_service.settings import Settings
from markova_service.tables import Layout, check_rows

FORMATS: dict[str, Callable[[bytearray, Settings], Sheet]] = {
    "text/csv": csv.open_sheet,
    "application/vnd.apache.parquet": parquet.open_sheet,
    "application/vnd.apache.arrow.stream": arrow.open_sheet,
}


@dataclass(frozen=True)
class File:
    """A file's known columns. `locate` takes a path that starts with a row, or an empty one for the header."""

    columns: dict[str, Any]
    locate: Locate


def read(media_type: str, body: bytearray, layout: Layout, mapping: list[str], settings: Settings) -> File:
    """`mapping` holds the items of the `columns` parameter."""
    chosen = parse_mapping(mapping, layout)
    try:
        sheet = FORMATS[media_type](body, settings)
        try:
            positions = match_headers(sheet.headers, layout, chosen)
            columns = dict(zip(positions, sheet.read(list(positions.values())), strict=True))
            check_rows(settings, max(map(len, columns.values())))
            columns = plain_columns(columns, settings)
            return File(typed_columns(columns, layout) if sheet.is_text else columns, sheet.locate)
        except InvalidModel as error:
            raise invalid(error, sheet.locate) from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise malformed(f"The body cannot be read as {media_type}: {str(error)[:200]}") from None
