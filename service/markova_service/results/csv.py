"""Writes a result or a policy as CSV, for a spreadsheet."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from markova.types import Floats
from markova_service.errors import check_limit
from markova_service.results.comparison import ComparisonTable
from markova_service.results.tables import ResultTable
from markova_service.settings import Settings

MEDIA_TYPE = "text/csv"
PIECE_ROWS = 2**16  # other threads get their turn between pieces

_FORMULA = r"^([\t\r]|[\s\pZ\v\x1c-\x1f\x85]*[=+\-@＝＋－＠])"


def write(table: ResultTable | ComparisonTable, settings: Settings, poll: Callable[[], object] | None = None) -> bytes:
    """The table as CSV. `poll` raises if it is no longer wanted."""
    sink = io.BytesIO()
    for piece in table.pieces(PIECE_ROWS, _as_text, _number_cells, poll):
        if not sink.tell():
            sink.write(
                _lines(pa.table([_as_text(pa.array([name])) for name in piece.column_names], piece.column_names))
            )
        sink.write(_lines(piece))
        check_limit(settings, "max_result_bytes", sink.tell(), "The result's size in bytes")
    return sink.getvalue()


def _lines(table: Any) -> Any:
    def write(quoting: str) -> Any:
        options = pa.csv.WriteOptions(include_header=False, quoting_style=quoting)
        pa.csv.write_csv(table, sink := pa.BufferOutputStream(), options)
        return sink.getvalue()

    try:
        return write("none")
    except pa.ArrowInvalid:  # some text needs quotes, and Arrow puts them round all or none
        return write("needed")


def _as_text(cells: Any, texts: Any = None) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading quote. `texts` leaves out any integers."""
    texts = cells if texts is None else texts
    if pa.types.is_string(texts.type) and pc.any(is_formula := pc.match_substring_regex(texts, _FORMULA)).as_py():
        return pc.if_else(is_formula.fill_null(False), pc.binary_join_element_wise("'", cells, ""), cells)
    return cells


def unescaped(cells: Any) -> Any:
    """Text without the leading quote that `write` adds."""
    return pc.replace_substring_regex(cells, f"^'{_FORMULA[1:]}", r"\1")


def _number_cells(values: Floats) -> Any:
    cells = pa.array(values, mask=np.isnan(values))
    return pc.replace_substring(cells.cast(pa.string()), "inf", "Infinity") if np.isinf(values).any() else cells
