"""200 jobs on each database, while the service's processes are killed at random and PostgreSQL crashes."""

import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.harness import row, table
from tests.postgres import Postgres, postgres
from tests.server import SERVE, WORKER, Server, free_port, running, serving

JOBS, ROUNDS, PATIENCE = 200, 12, 600
METHODS = ("q_learning", "sarsa", "expected_sarsa", "double_q_learning")
REQUESTS = [
    {"model": {"builtin": "cliff_walking"}, "discount": 0.99, "method": METHODS[seed % 4], "seed": seed}
    | {"steps": 10_000_000 if seed % 10 == 0 else 500_000}
    for seed in range(JOBS)
]
SETTINGS = {"checkpoint_seconds": 0.05, "worker_timeout_seconds": 3, "log_requests": False}


def run() -> None:
    with serving(job_workers=2) as server, server.client() as api:
        expected = [result_of(api, job) for job in [submit(api, seed) for seed in range(JOBS)]]
    faults = ("Workers killed", "APIs killed", "Database crashes")
    table(f"{JOBS} jobs among faults", "Database", *faults, "Jobs on record", "Results equal", "Seconds")
    disturb(expected, None)
    with postgres() as database:
        disturb(expected, database)


class Cluster:
    """An API and two workers, each a command of its own, and the faults that have struck them."""

    def __init__(self, stack: ExitStack, database: Postgres | None) -> None:
        self._stack, self._database, self._port = stack, database, free_port()
        self._folder = stack.enter_context(tempfile.TemporaryDirectory())
        self._settings = SETTINGS | (database.new_database() if database else {})
        self.name, self.faults = "PostgreSQL" if database else "SQLite", Counter()
        self._front = self._start("api", SERVE, port=self._port, job_workers=0)
        self.supervisors = [self._start(name, WORKER, job_workers=1) for name in ("one", "two")]
        self.server = Server(self._port, self._front, Path(self._folder), self._settings.get("database_url"))
        self.api = stack.enter_context(self.server.client())

    def _start(self, name: str, command: tuple[str, ...], **own: int) -> psutil.Process:
        """On PostgreSQL, no two commands share a folder."""
        data_dir = f"{self._folder}/{name}" if self._database else self._folder
        process = self._stack.enter_context(running(command, data_dir=data_dir, **self._settings, **own))
        return psutil.Process(process.pid)

    def kill_api(self) -> None:
        self._front.kill()
        self._front = self._start("api", SERVE, port=self._port, job_workers=0)
        self.faults["api"] += 1

    def kill_worker(self, supervisor: psutil.Process) -> None:
        for worker in supervisor.children():
            worker.kill()
            self.faults["worker"] += 1

    def crash_database(self, seconds: float) -> None:
        if self._database:
            self._database.stop("immediate")
            time.sleep(seconds)
            self._database.start()
            self.faults["database"] += 1


def disturb(expected: list[dict], database: Postgres | None) -> None:
    draw, began = random.Random(0), time.monotonic()
    with ExitStack() as stack:
        cluster = Cluster(stack, database)
        api, faults, jobs = cluster.api, cluster.faults, list[str]()
        for turn in range(ROUNDS):
            jobs += [submit(api, seed) for seed in range(len(jobs), (turn + 1) * JOBS // ROUNDS)]
            # Every fault strikes while these are under way.
            answer(api, "GET", jobs[-draw.randrange(8, 14)], headers={"Prefer": "wait=55"})
            time.sleep(draw.uniform(0, 0.2))
            if turn % 3 == 2:
                cluster.kill_api()
            cluster.kill_worker(draw.choice(cluster.supervisors))
            if turn % 4 == 1:
                cluster.crash_database(draw.uniform(0, 2))
        equal = sum(result_of(api, job) == result for job, result in zip(jobs, expected, strict=True))
        recorded = len(answer(api, "GET", "/v1/jobs?limit=1000").json()["items"])
    row(cluster.name, faults["worker"], faults["api"], faults["database"], recorded, equal, time.monotonic() - began)
    assert recorded == equal == JOBS


def submit(api: httpx.Client, seed: int) -> str:
    return answer(api, "POST", "/v1/learn", json=REQUESTS[seed], headers={"Idempotency-Key": str(seed)}).headers[
        "location"
    ]


def result_of(api: httpx.Client, job: str) -> dict:
    answer(api, "GET", job, headers={"Prefer": "wait=55"})
    return answer(api, "GET", f"{job}/result").json()


def answer(api: httpx.Client, method: str, path: str, **request: object) -> httpx.Response:
    """Tries again as a caller would."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if (response := api.request(method, path, **request)).status_code not in (409, 503):
                return response.raise_for_status()
        time.sleep(0.2)
    raise TimeoutError(f"{method} {path} was never answered.")
