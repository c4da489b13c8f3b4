"""A batch of inventory models against a QuantEcon loop, how fast a stored policy answers, and what it keeps."""

import json
import subprocess
import time
from contextlib import closing

import numpy as np

from benchmarks.calls import Call
from benchmarks.declarations import perishable
from benchmarks.harness import ROOT, Peer, best_time, row, table
from benchmarks.suites.http import rate, table_body, timed
from tests.server import Server, serving

PEER = Peer("quantecon", ("quantecon>=0.13",))
DISCOUNT = 0.95
# Long enough for the batch's helper processes to load
SETTLE_SECONDS = 5


def run() -> None:
    with serving(job_workers=1) as server:
        batch(server)
        nightly(server)
        acting(server)
        saving(server)


def products(count: int) -> list[dict]:
    """Lost sales, with stocks of 0 to 99."""
    rng = np.random.default_rng(0)
    ranges = {"fixed_cost": (10, 100), "unit_cost": (0, 3), "holding_cost": (0.3, 2), "shortage_cost": (6, 20)}
    return [
        {"demand": {"mean": rng.uniform(5, 25)}, "capacity": 99, "unmet_demand": "lost"}
        | {name: rng.uniform(*ends) for name, ends in ranges.items()}
        for _ in range(count)
    ]


def request_for(figures: dict) -> dict:
    return {"model": {"builtin": "inventory", "parameters": figures}, "discount": DISCOUNT}


def batch(server: Server) -> None:
    models = products(1000)
    command, given = PEER.command("benchmarks.peers.quantecon_inventories"), {"models": models, "discount": DISCOUNT}
    peer = json.loads(subprocess.check_output(command, input=json.dumps(given).encode(), cwd=ROOT))
    body = json.dumps({"requests": list(map(request_for, models))}).encode()
    table("1,000 inventory models of 100 states: seconds", "Batch", f"QuantEcon ({peer['way']})", "Markova", "Ratio")
    with closing(Call(server, "/v1/solve/batch", body)) as call:
        first = best_time(call, 1)
    time.sleep(SETTLE_SECONDS)
    later = timed(server, "/v1/solve/batch", body)
    for name, (seconds, answer) in {"The server's first": first, "Later ones": later}.items():
        values = [result["values"] for result in json.loads(answer)["results"]]
        np.testing.assert_allclose(values, peer["values"], rtol=0, atol=1e-5)
        row(name, peer["seconds"], seconds, peer["seconds"] / seconds)


def nightly(server: Server) -> None:
    requests = [request_for(figures) | {"save_as": f"sku-{at}"} for at, figures in enumerate(products(5000))]
    with server.client() as api:

        def refresh() -> list[dict]:
            job = api.post("/v1/solve/batch", json={"requests": requests}, headers={"Prefer": "respond-async"})
            api.get(job.headers["location"], headers={"Prefer": "wait=55"})
            return api.get(f"{job.headers['location']}/result").json()["results"]

        seconds, results = best_time(refresh, 1)
    table("A batch as a job, saving every policy", "Policies saved", "Seconds")
    row(sum("saved" in result for result in results), seconds)


def acting(server: Server, count: int = 100_000) -> None:
    one = ("/v1/policies/sku-0/act", b'{"states": [17]}')
    # Taking turns spreads the machine's noise over both.
    health, act = np.max([[rate(server, "/healthz", b"", 1000), rate(server, *one, 1000)] for _ in range(5)], axis=0)
    table("act for one state: requests a second", "/healthz", "act", "Ratio")
    row(float(health), float(act), float(act / health))

    table(f"act for {count:,} states: milliseconds", "Labels", "To parse and write the JSON", "act", "Ratio")
    for name, label in [("integers", int), ("text", "state {}".format)]:
        states = list(map(label, range(count)))
        loops = {"state": states, "action": [label(at % 50) for at in range(count)], "next_state": states}
        timed(server, "/v1/solve", table_body(loops | {"reward": [0] * count}, save_as=name), repeats=1)
        asked = np.random.default_rng(0).integers(count, size=count).tolist()
        body = json.dumps({"states": list(map(label, asked))}).encode()
        seconds, answer = timed(server, f"/v1/policies/{name}/act", body, repeats=15)
        parsed = json.loads(answer)
        assert parsed["actions"] == [label(at % 50) for at in asked]
        floor, _ = best_time(lambda body=body, parsed=parsed: (json.loads(body), json.dumps(parsed)), 15)
        row(name, 1e3 * floor, 1e3 * seconds, seconds / floor)


def saving(server: Server) -> None:
    def kept_bytes() -> int:
        return server.query("SELECT coalesce(sum(size), 0) FROM blobs")[0][0]

    garnet = {"builtin": "garnet", "parameters": {"states": 50_000}}
    inventory = request_for(products(1)[0])
    cases = {
        "A Garnet of 50,000 states": ({"model": garnet, "discount": DISCOUNT}, 0),
        "An inventory of 100 states, for 200 stages": (inventory | {"horizon": 200}, 0),
        "Perishable stock of 161,051 states": ({"model": perishable(5), "discount": 0.99}, {"stock": [0] * 5}),
    }
    table("Keeping each action's value", "Model", "Solve, ms", "With save_as", "Stored, kB", "To explain a state, ms")
    for name, (request, state) in cases.items():
        alone, _ = timed(server, "/v1/solve", json.dumps(request).encode())
        before, body = kept_bytes(), json.dumps(request | {"save_as": "explained"}).encode()
        saved, _ = timed(server, "/v1/solve", body)
        with server.client() as api:
            body = json.dumps({"states": [state], "include": ["q_values"]}).encode()
            explained, _ = timed(server, "/v1/policies/explained/act", body)
            versions = len(api.get("/v1/policies/explained/versions").json()["items"])
            size = (kept_bytes() - before) / versions
            api.delete("/v1/policies/explained")
        row(name, 1e3 * alone, 1e3 * saved, size / 1e3, 1e3 * explained)
