"""One job, with one worker and with two. Each worker is held to a core of its own, as if that were its machine."""

import os
import time
from contextlib import ExitStack

import httpx

from benchmarks.harness import row, table
from benchmarks.suites.jobs import LAKE
from tests.postgres import postgres
from tests.server import WORKER, running, serving

ASYNC = {"Prefer": "respond-async"}


def batch(size: int) -> dict:
    garnets = ({"builtin": "garnet", "parameters": {"states": 1000, "seed": seed}} for seed in range(size))
    return {"requests": [{"model": model, "discount": 0.99} for model in garnets]}


def inventories(size: int) -> dict:
    costs = {"holding_cost": 1, "shortage_cost": 9}
    products = (costs | {"demand": {"mean": 15 + at % 40}, "fixed_cost": 64 + at % 7} for at in range(size))
    models = ({"builtin": "inventory", "parameters": parameters} for parameters in products)
    return {"requests": [{"model": model, "average": True, "save_as": f"p{at}"} for at, model in enumerate(models)]}


JOBS = {
    "A batch of 2,000 inventories, each saved": ("/v1/solve/batch", inventories(2000)),
    "A batch of 3,000 Garnets of 1,000 states": ("/v1/solve/batch", batch(3000)),
    "8 runs of 50 million steps": ("/v1/learn", LAKE | {"steps": 50_000_000, "runs": 8}),
}


def run() -> None:
    table("One job: seconds", "Database", "Job", "One worker", "Two workers", "Ratio", "Target")
    with postgres() as database:
        for name, new_database in (("SQLite", dict), ("PostgreSQL", database.new_database)):
            for job, one, two in zip(JOBS, *measure(new_database()), strict=True):
                row(name, job, one, two, one / two, "at least 1.7")


def measure(settings: dict) -> list[list[float]]:
    """Each job's time, after each further worker has started."""
    times = []
    with serving(job_workers=0, **settings) as server, server.client() as api, ExitStack() as workers:
        api.get("/v1/jobs").raise_for_status()  # waits for the tables
        for count, core in enumerate(sorted(os.sched_getaffinity(0))[:2], 1):
            command = ("taskset", "--cpu-list", str(core), *WORKER)
            workers.enter_context(running(command, data_dir=server.data_dir, job_workers=1, **settings))
            while len(server.query("SELECT id FROM workers WHERE beats > 0")) < count:
                time.sleep(0.1)
            for path, request in (("/v1/solve/batch", batch(100)), ("/v1/learn", LAKE | {"steps": 10**7, "runs": 2})):
                timed(api, path, request)  # loads what a worker imports late
            times.append([timed(api, *job) for job in JOBS.values()])
    return times


def timed(api: httpx.Client, path: str, request: dict) -> float:
    """From submission to the job's end."""
    began = time.perf_counter()
    job = api.post(path, json=request, headers=ASYNC).raise_for_status().headers["location"]
    assert api.get(job, headers={"Prefer": "wait=55"}).json()["status"] == "succeeded"
    return time.perf_counter() - began
