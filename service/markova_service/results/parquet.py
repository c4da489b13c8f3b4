"""Writes a result or a policy as Parquet."""

import io
from collections.abc import Callable
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from markova_service.errors import check_limit
from markova_service.results.comparison import ComparisonTable
from markova_service.results.tables import ResultTable
from markova_service.settings import Settings

MEDIA_TYPE = "application/vnd.apache.parquet"
GROUP_ROWS = 2**18


def write(table: ResultTable | ComparisonTable, settings: Settings, poll: Callable[[], object] | None = None) -> bytes:
    """The table as Parquet. `poll` raises if it is no longer wanted."""
    sink, pieces = (
        io.BytesIO(),
        table.pieces(GROUP_ROWS, lambda cells, _: cells, lambda values: pa.array(values, mask=np.isnan(values)), poll),
    )
    first = next(pieces)
    with pq.ParquetWriter(sink, first.schema, compression="zstd") as writer:
        for piece in chain([first], pieces):
            writer.write_table(piece)
            check_limit(settings, "max_result_bytes", sink.tell(), "The result's size in bytes")
    return sink.getvalue()
