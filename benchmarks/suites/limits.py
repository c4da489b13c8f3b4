"""Each limit just past its value, sent to a server that may take only a little more memory than it has. Linux only."""

import gzip
import io
import json
import time
from collections.abc import Iterator
from typing import Any

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import row, table
from markova_service.settings import Settings
from tests.server import serving
from tests.service.support import JSON, NAMES, PARQUET, loops, rows

HEADROOM, SECONDS = 2**29, 20
# Reaching these defaults is itself the cost that they bound, so they are lowered.
LOWERED = {"max_states": 100_000, "max_result_bytes": 10**6, "max_queued_jobs": 5, "max_stored_bytes": 10**6}
LIMITS = Settings.model_construct(**LOWERED)
ONE = {"model": {"transitions": rows(loops(1))}, "discount": 0.5}


def run() -> None:
    with serving(job_workers=0, **LOWERED) as server, server.client() as api:
        for _ in range(LIMITS.max_queued_jobs):
            api.post("/v1/learn", json=ONE | {"steps": 1}).raise_for_status()
        service = psutil.Process(server.process.pid)
        service.rlimit(psutil.RLIMIT_DATA, (service.memory_info().data + HEADROOM,) * 2)
        table(f"Just past each limit, with {HEADROOM >> 20} MiB to spare", "Limit", "Status", "Milliseconds")
        for name, mention, path, request in cases():
            prepared = api.build_request("POST", path, timeout=SECONDS, **request)
            began = time.perf_counter()
            response: httpx.Response = api.send(prepared)
            row(name, response.status_code, 1e3 * (time.perf_counter() - began))
            assert response.is_client_error, response.text[:500]
            assert mention in response.text, response.text
            api.post("/v1/solve", json=ONE).raise_for_status()


def cases() -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    def solve(model: dict = ONE["model"], **options: Any) -> tuple[str, dict[str, Any]]:
        return "/v1/solve", {"json": ONE | {"model": model, **options}}

    def learn(model: dict = ONE["model"], **options: Any) -> tuple[str, dict[str, Any]]:
        return "/v1/learn", {"json": ONE | {"model": model, "steps": 1, **options}}

    def builtin(name: str, **parameters: Any) -> dict[str, Any]:
        return {"builtin": name, "parameters": parameters}

    megabytes, megabyte = LIMITS.max_body_bytes >> 20, b" " * 2**20
    declared = JSON | {"Content-Length": str(LIMITS.max_body_bytes + 1)}
    yield "Body", "MAX_BODY_BYTES", "/v1/solve", {"content": iter([megabyte] * megabytes + [b" "]), "headers": declared}
    packed = gzip.compress(megabyte) * megabytes + gzip.compress(b" ")
    yield (
        "Body, gzipped",
        "MAX_BODY_BYTES",
        "/v1/solve",
        {"content": packed, "headers": JSON | {"Content-Encoding": "gzip"}},
    )
    as_file = "/v1/solve?discount=0.5"
    yield "Body, as Parquet", "MAX_BODY_BYTES", as_file, parquet(LIMITS.max_body_bytes // 1000 + 1, "s" * 1000)
    yield "Transitions", "MAX_TRANSITIONS", as_file, parquet(LIMITS.max_transitions + 1, 0)
    yield "Nesting", "deep", "/v1/solve", {"content": "[" * 33 + "]" * 33, "headers": JSON}
    options = json.dumps(ONE | {"method": "m" * (LIMITS.max_option_bytes + 1)})
    yield "JSON beside the model", "MAX_OPTION_BYTES", "/v1/solve", {"content": options, "headers": JSON}
    label = "s" * (LIMITS.max_label_length + 1)
    yield "Label", "MAX_LABEL_LENGTH", *solve({"transitions": rows(loops(1, lambda _: label))})
    yield "States (lowered)", "MAX_STATES", *solve(builtin("forest", states=LIMITS.max_states + 1))
    yield "Horizon times states", "MAX_STAGE_VALUES", *solve(horizon=LIMITS.max_stage_values + 1)
    yield "Result (lowered)", "MAX_RESULT_BYTES", *solve(builtin("forest", states=LIMITS.max_states))
    yield "Template", "too large", *solve(builtin("inventory", capacity=int((3 * LIMITS.max_template_outcomes) ** 0.5)))
    tiles = {"kind": "tiles", "tilings": 1, "tiles": int((LIMITS.max_approximation_weights / 3) ** 0.5)}
    yield "Approximation", "features", *learn({"gymnasium": "MountainCar-v0"}, approximation=tiles)
    yield "Memory of runs", "fit in memory", *learn(builtin("forest", states=27_000), runs=1000)
    batch = {"requests": [{}] * (LIMITS.max_batch_requests + 1)}
    yield "Batch", "MAX_BATCH_REQUESTS", "/v1/solve/batch", {"json": batch}
    yield "Job steps", "MAX_JOB_STEPS", *learn(steps=LIMITS.max_job_steps + 1)
    yield "Queued jobs (lowered)", "MAX_QUEUED_JOBS", *learn()
    yield "Stored bytes (lowered)", "MAX_STORED_BYTES", "/v1/models", {"json": builtin("garnet", states=6000)}


def parquet(count: int, state: object) -> dict[str, Any]:
    """The same row many times, which packs to almost nothing."""
    zeros = pa.array(np.zeros(min(count, 2**20), np.int8))
    states = pa.DictionaryArray.from_arrays(zeros, [state]) if isinstance(state, str) else zeros
    piece, sink = pa.table(dict.fromkeys(NAMES, zeros) | {"state": states}), io.BytesIO()
    with pq.ParquetWriter(sink, piece.schema, store_schema=False) as writer:
        for first in range(0, count, len(piece)):
            writer.write_table(piece.slice(0, count - first))
    return {"content": sink.getvalue(), "headers": {"Content-Type": PARQUET}}
