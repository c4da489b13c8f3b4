"""Comma-separated UTF-8. Arrow reads the cells, and Python's slower reader finds the line of a fault."""

import csv
import io
from collections.abc import Iterator
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.csv

from markova import Fault, InvalidModel
from markova.errors import Faults, Path
from markova_service.files.sheet import Sheet
from markova_service.problems import Place, malformed
from markova_service.settings import Settings


def open_sheet(body: bytearray, _settings: Settings) -> Sheet:
    buffer = pa.py_buffer(body)
    header_line, headers = next(_records(buffer), (1, []))
    if not headers:
        raise malformed("The file is empty. With curl, send it as --data-binary @FILE.")

    def read(positions: list[int]) -> list[Any]:
        wanted = list(map(str, positions))
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(buffer),
                pa.csv.ReadOptions(column_names=list(map(str, range(len(headers))))),
                pa.csv.ParseOptions(newlines_in_values=True),
                pa.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.large_string())),
            )
        except pa.ArrowInvalid:
            _refuse_uneven_rows(buffer, len(headers))
            raise
        return list(table.slice(1).columns)

    @cache
    def lines() -> list[int]:
        return [line for line, _ in _records(buffer)][1:]

    def locate(path: Path) -> Place:
        return {"line": lines()[int(path[0])] if path else header_line}

    return Sheet(headers, read, locate, is_text=True)


def _records(buffer: Any) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that is not blank, with the line on which it starts."""
    reader = csv.reader(io.TextIOWrapper(pa.BufferReader(buffer), "utf-8-sig", newline=""))
    line = 1
    try:
        for cells in reader:
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise malformed(f"The row cannot be read: {error}. Is a quote left open?", line) from None


def _refuse_uneven_rows(buffer: Any, width: int) -> None:
    faults = Faults(InvalidModel)
    faults.add_each(
        [(row, len(cells)) for row, (_, cells) in enumerate(_records(buffer), -1) if len(cells) != width],
        lambda found: Fault(found[:1], f"The row has {found[1]} cells, but the header has {width}."),
    )
    faults.raise_any()
