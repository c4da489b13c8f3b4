"""Jobs that split, and other long ones, each struck while it runs: a worker is killed, and PostgreSQL crashes."""

import time
from contextlib import ExitStack
from typing import Any

import httpx

from benchmarks.harness import row, table
from benchmarks.suites.faults import PATIENCE, Cluster, answer, result_of
from benchmarks.suites.jobs import LAKE
from tests.postgres import Postgres, postgres
from tests.server import serving

SHOP = {
    "constants": {"penalty": 9},
    "state": {"stock": {"max": 8000}},
    "action": {"order": {"max": 40}},
    "random": {"demand": "poisson(12)"},
    "next": {"stock": "clip(stock + order - demand, 0, 8000)"},
    "cost": "0.1 * stock + 20 * (order > 0) + penalty * max(demand - stock - order, 0)",
    "measures": {"orders": "order > 0"},
}
GARNETS = [{"builtin": "garnet", "parameters": {"states": 1000, "seed": seed}} for seed in range(600)]
# Each job's path and request, and how many workers have it when the fault strikes
JOBS = {
    "A batch that saves": (
        "/v1/solve/batch",
        {"requests": [{"model": model, "discount": 0.99, "save_as": "garnet"} for model in GARNETS]},
        2,
    ),
    "Runs": ("/v1/learn", LAKE | {"steps": 25_000_000, "runs": 5, "save_as": "lake"}, 2),
    "A comparison": (
        "/v1/compare",
        {
            "model": SHOP,
            "discount": 0.99,
            "policies": {"base stock": {"policy_rule": {"order": "clip(20 - stock, 0, 40)"}}},
            "scenarios": {"penalty": [2, 4, 6, 8, 10, 12]},
        },
        2,
    ),
    "A constrained solve": (
        "/v1/solve",
        {"model": SHOP, "discount": 0.999, "constraints": [{"measure": "orders", "at_most": 10}], "save_as": "shop"},
        1,
    ),
}
HOLDERS = "SELECT worker_id FROM jobs WHERE worker_id > '' UNION SELECT worker_id FROM parts WHERE worker_id > ''"


def run() -> None:
    with serving(job_workers=1) as server, server.client() as api:
        expected = {name: untimed(result_of(api, submit(api, name))) for name in JOBS}
    table("Long jobs among faults", "Database", "Job", "Equal to one worker's, undisturbed", "Seconds")
    disturb(expected, None)
    with postgres() as database:
        disturb(expected, database)


def disturb(expected: dict[str, Any], database: Postgres | None) -> None:
    with ExitStack() as stack:
        cluster = Cluster(stack, database)
        answer(cluster.api, "GET", "/v1/jobs")  # there are tables by now
        for turn, (name, (_, _, holders)) in enumerate(JOBS.items()):
            until_two_workers_beat(cluster)
            began, job = time.monotonic(), submit(cluster.api, name)
            while len(cluster.server.query(HOLDERS)) < holders:
                assert cluster.api.get(job).json()["ended_at"] is None, f"{name} ended before the fault."
                time.sleep(0.02)
            for supervisor in cluster.supervisors if holders == 1 else [cluster.supervisors[turn % 2]]:
                cluster.kill_worker(supervisor)
            cluster.crash_database(0.5)
            is_equal = agree(untimed(result_of(cluster.api, job)), expected[name])
            row(cluster.name, name, "yes" if is_equal else "no", time.monotonic() - began)
            assert is_equal


def until_two_workers_beat(cluster: Cluster) -> None:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        before = dict(cluster.server.query("SELECT id, beats FROM workers"))
        time.sleep(0.5)
        after = cluster.server.query("SELECT id, beats FROM workers")
        if [beats > before.get(worker, beats) for worker, beats in after] == [True, True]:
            return
    raise TimeoutError("The workers never came back.")


def submit(api: httpx.Client, name: str) -> str:
    path, request, _ = JOBS[name]
    headers = {"Prefer": "respond-async", "Idempotency-Key": name}
    return answer(api, "POST", path, json=request, headers=headers).headers["location"]


def agree(found: dict, expected: dict) -> bool:
    """Exactly, or for a comparison within its bounds, since each of its solves starts from its worker's last."""
    if "rows" not in expected:
        return found == expected
    exact = ("scenario", "policy", "status", "suboptimal_state_count")
    return found["status"] == expected["status"] and all(
        [one[name] for name in exact] == [other[name] for name in exact]
        and abs(one["start_value"] - other["start_value"]) <= one["error_bound"] + other["error_bound"]
        for one, other in zip(found["rows"], expected["rows"], strict=True)
    )


def untimed(result: Any) -> Any:
    if isinstance(result, dict):
        return {name: untimed(value) for name, value in result.items() if name != "seconds"}
    return list(map(untimed, result)) if isinstance(result, list) else result
