"""Schemathesis over the whole OpenAPI document, and damaged files: no 500, no crash, no hang."""

import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.harness import row, table
from markova_service.schemas.examples import MACHINE_CSV
from tests.server import Server, serving
from tests.service.support import ARROW, EXCEL, MACHINE, NAMES, PARQUET, columns, encode, post_file
from tests.service.test_saved_files import damaged, damaged_workbook, workbook

# A request that is valid may still ask for hours of work. With no workers, jobs are only accepted.
SETTINGS = {"job_workers": 0, "max_request_seconds": 1, "max_stage_values": 100_000}


def run(examples: int = 100, files: int = 2000) -> None:
    with serving(**SETTINGS) as server:
        damage_files(server, files)
        generate_requests(server, examples)
        assert server.process.poll() is None


def generate_requests(server: Server, examples: int) -> None:
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--seed=1"]
    command += ["--checks=not_a_server_error,content_type_conformance,response_schema_conformance"]
    command += [f"--max-examples={examples}", "--phases=examples,fuzzing", "--request-timeout=120", "--no-shrink"]
    command += ["--suppress-health-check=all", "--generation-database=none", "--warnings=off"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command, check=True, cwd=folder, timeout=1200)


def damage_files(server: Server, count: int) -> None:
    draw = random.Random(0)
    forms = {
        "CSV": ("text/csv", MACHINE_CSV.encode(), damaged),
        "Parquet": (PARQUET, encode(PARQUET, columns(MACHINE)), damaged),
        "Arrow": (ARROW, encode(ARROW, columns(MACHINE)), damaged),
        "Excel": (EXCEL, workbook(machine=[NAMES, *MACHINE]), damaged_workbook),
    }
    table(f"{count:,} damaged files of each format", "Format", "Statuses")
    with server.client() as api:
        for name, (media_type, whole, damage) in forms.items():
            statuses = Counter(post_file(api, bytes(damage(whole, draw)), media_type).status_code for _ in range(count))
            row(name, dict(sorted(statuses.items())))
            assert max(statuses) < 500
