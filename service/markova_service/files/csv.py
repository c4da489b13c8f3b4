"""Comma-separated UTF-8. Arrow reads the cells, and Python's slower reader finds the line of a fault."""

import csv
import io
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from markova import Fault, InvalidModel
from markova.errors import Faults, Path
from markova.types import Integers
from markova_service.files.sheet import Sheet
from markova_service.problems import Place, malformed
from markova_service.settings import Settings
from markova_service.tables import check_rows

# Arrow reads this much at a time, and refuses a much longer row.
BLOCK_BYTES = 2**20


def open_sheet(body: bytearray, settings: Settings) -> Sheet:
    blocks = np.split(np.frombuffer(body, np.uint8), range(BLOCK_BYTES, len(body), BLOCK_BYTES))
    check_rows(settings, sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks) - 1)
    buffer = pa.py_buffer(body)
    header_line, headers = next(_records(buffer), (1, []))
    if not headers:
        raise malformed("The file is empty. With curl, send it as --data-binary @FILE.")

    def read(positions: list[int]) -> list[Any]:
        wanted = list(map(str, positions))
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(buffer),
                pa.csv.ReadOptions(column_names=list(map(str, range(len(headers)))), block_size=BLOCK_BYTES),
                pa.csv.ParseOptions(newlines_in_values=True),
                pa.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.large_string())),
            )
        except pa.ArrowInvalid:
            _refuse_uneven_rows(buffer, len(headers))
            raise
        return list(table.slice(1).columns)

    @cache
    def lines() -> Integers:
        return np.fromiter((line for line, _ in _records(buffer)), np.int64)[1:]

    def locate(path: Path) -> Place:
        return {"line": int(lines().take(int(path[0]), mode="clip")) if path else header_line}

    return Sheet(headers, read, locate, is_text=True)


def _records(buffer: Any) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that is not blank, with the line on which it starts."""
    text = io.TextIOWrapper(pa.BufferReader(buffer), "utf-8-sig", newline="")
    reader = csv.reader(iter(partial(text.readline, BLOCK_BYTES), ""))
    line = 1
    try:
        for cells in reader:
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise malformed(f"The row cannot be read: {error}. Is a quote left open?", line) from None


def _refuse_uneven_rows(buffer: Any, width: int) -> None:
    widths = np.fromiter((len(cells) for _, cells in _records(buffer)), np.int64)[1:]
    faults = Faults(InvalidModel)
    faults.add_where(
        widths != width, lambda row: Fault((row,), f"The row has {widths[row]} cells, but the header has {width}.")
    )
    faults.raise_any()
