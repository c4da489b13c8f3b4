"""Arrow IPC streams."""

import pyarrow as pa

from markova_service.files.sheet import Sheet
from markova_service.problems import check_limit
from markova_service.settings import Settings
from markova_service.tables import check_rows


def open_sheet(body: bytearray, settings: Settings) -> Sheet:
    reader = pa.ipc.open_stream(pa.py_buffer(body))
    batches, rows, size = [], 0, 0
    for batch in reader:
        rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
        check_rows(settings, rows)
        check_limit(settings, "max_body_bytes", size, "The table's unpacked size in bytes")
        batch.validate(full=True)  # the reader trusts the stream's offsets
        batches.append(batch)
    table = pa.Table.from_batches(batches, reader.schema)
    return Sheet(table.column_names, lambda positions: table.select(positions).columns)
