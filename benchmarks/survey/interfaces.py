"""One request about a subject, through the library, HTTP, a job, the client or the command."""

import json
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import markova
from benchmarks.harness import best_time
from benchmarks.survey import reports
from benchmarks.survey.commands import LIBRARIES, python, running
from benchmarks.survey.files import as_csv, read_csv
from benchmarks.survey.gaps import Race, case, client, http, kept, seconds
from benchmarks.survey.subjects import Document, Subject
from benchmarks.survey.yardsticks import by_hand, over_http
from tests.service.support import ASYNC, created, ended

Work = Callable[[], Any]
BYTES = "Bytes and the library"


class Request:
    """Each method but `work` prepares the race of one interface."""

    def __init__(self, subject: Subject, action: str = "solve", **options: Any) -> None:
        self.subject, self.action, self.options, self.path = subject, action, options, f"/v1/{action}"

    def work(self) -> Any:
        return getattr(markova, self.action)(self.subject.model, **self.options)

    @property
    def document(self) -> Document:
        return {"model": self.subject.stored, **self.options}

    def http(self) -> Race:
        return over_http(self.path, msgspec.json.encode(self.document), work=self.work)

    def table(self, media_type: str, read: Callable[[Any], pa.Table], write: Callable[[pa.Table, Any], Any]) -> Race:
        body = msgspec.json.encode(self.document)
        return as_table(over_http(self.path, body, headers={"Accept": media_type}, work=self.work), read, write)

    def parquet(self) -> Race:
        return self.table(*PARQUET)

    def csv(self) -> Race:
        return self.table(*CSV)

    def file(self) -> Race:
        query = urlencode(self.subject.query | self._written_options())
        return over_http(
            f"{self.path}?{query}", as_csv(self.subject.given), "text/csv", read=read_csv, work=self._from_the_start
        )

    def job(self) -> Race:
        def work() -> None:
            job = ended(http(), created(http().post(self.path, json=self.document, headers=ASYNC)))
            assert job["status"] == "succeeded", job

        return work, seconds(by_hand(self.path, self.document)) + least_job()

    def report(self) -> Race:
        return reports.report([self.document], self.action)

    def client(self) -> Race:
        call = partial(getattr(client(), self.action), self.subject.stored, **self.options)
        return call, by_hand(self.path, self.document)

    def command(self) -> Race:
        given = self.subject.given
        path = Path(kept(tempfile.TemporaryDirectory()), "model.json" if isinstance(given, dict) else "model.csv")
        path.write_bytes(msgspec.json.encode(given) if isinstance(given, dict) else as_csv(given))
        flags = [f"--{name}={value}" for name, value in (self.subject.query | self._written_options()).items()]
        bare = running(LIBRARIES) + seconds(self._from_the_start)  # which compiles the kernels, so one run will do
        return best_time(partial(python, "-m", "markova_service", "solve", path, *flags), repeats=1)[0], bare

    def _from_the_start(self) -> Any:
        return getattr(markova, self.action)(self.subject.build(), **self.options)

    def _written_options(self) -> dict[str, str]:
        return {name: json.dumps(value) for name, value in self.options.items()}


PARQUET = "application/vnd.apache.parquet", pq.read_table, pq.write_table
CSV = "text/csv", pa.csv.read_csv, pa.csv.write_csv

# How a case's name ends, and its yardstick
INTERFACES = {
    "http": ("over HTTP", BYTES),
    "file": ("posted as CSV", "Bytes, pyarrow and the library"),
    "parquet": ("as Parquet", "Bytes, pyarrow and the library"),
    "csv": ("as CSV", "Bytes, pyarrow and the library"),
    "job": ("as a job", "The request, and the least job"),
    "report": ("its report", "As many plain plots"),
    "client": ("by the client", "httpx and msgspec"),
    "command": ("by the command", "Importing numba, SciPy and pyarrow, and the library"),
}


def cases(
    name: str,
    sizes: tuple[int, int],
    request: Callable[[int], Request],
    yardstick: tuple[str, Callable[[int], Work | float]] | None,
    through: str = "",
) -> None:
    """Registers the library's call beside any `yardstick`, and the same `through` other interfaces."""
    if yardstick:
        case(name, yardstick[0], *sizes)(lambda n: (request(n).work, yardstick[1](n)))
    for interface in through.split():
        ending, against = INTERFACES[interface]
        case(f"{name}, {ending}", against, *sizes)(lambda n, interface=interface: getattr(request(n), interface)())


def as_table(race: Race, read: Callable[[Any], pa.Table], write: Callable[[pa.Table, Any], Any]) -> Race:
    """Adds to the yardstick what pyarrow takes to write the answer."""
    call, others = race
    table = read(pa.BufferReader(bytes(call())))
    return call, others + seconds(lambda: write(table, pa.BufferOutputStream()))


@cache
def least_job() -> float:
    request = {"model": {"builtin": "forest"}, "horizon": 1}
    return seconds(lambda: ended(http(), created(http().post("/v1/solve", json=request, headers=ASYNC))))
