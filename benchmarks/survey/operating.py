"""Jobs that are split among workers, webhooks and the page."""

import threading
from functools import cache, partial

import httpx

from benchmarks.survey.gaps import Race, case, http, kept
from benchmarks.survey.subjects import Document
from benchmarks.survey.yardsticks import over_http
from tests.server import serving
from tests.service.support import ASYNC, created, ended, until
from tests.service.test_webhooks import Receiver

SMALL = {"model": {"builtin": "forest"}, "horizon": 1}


@cache
def _receiver() -> Receiver:
    receiver = kept(Receiver())
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    return receiver


@cache
def _two_workers() -> httpx.Client:
    return kept(kept(serving(job_workers=2, webhook_hosts=_receiver().address)).client())


def _run(api: httpx.Client, path: str, request: Document) -> None:
    assert ended(api, created(api.post(path, json=request, headers=ASYNC)))["status"] == "succeeded"


def _split(path: str, request: Document) -> Race:
    return partial(_run, _two_workers(), path, request), partial(_run, http(), path, request)


@case("Operating: a batch of queues, on two workers", "One worker", 2, 20)
def _batch(size: int) -> Race:
    queues = ({"builtin": "queue", "parameters": {"arrival_rate": 0.3 + 0.5 * at / size}} for at in range(size))
    return _split("/v1/solve/batch", {"requests": [{"model": queue, "average": True} for queue in queues]})


@case("Operating: a learner's runs, on two workers", "One worker", 2, 8)
def _runs(runs: int) -> Race:
    return _split("/v1/learn", {"model": {"builtin": "river_swim"}, "discount": 0.9, "steps": 200_000, "runs": runs})


@case("Operating: webhooks, until all have arrived (jobs)", "Waiting for the jobs, and a bare call for each", 1, 2)
def _webhooks(count: int) -> Race:
    api, receiver = _two_workers(), _receiver()

    def submit(headers: dict[str, str]) -> str:
        return created(api.post("/v1/solve", json=SMALL, headers=headers))

    def work() -> None:
        receiver.calls.clear()
        for at in range(count):
            submit(receiver.hook(f"/job-{at}").headers())
        until(lambda: len(receiver.calls) == count)

    def by_waiting() -> None:
        receiver.calls.clear()
        for at, job in enumerate([submit(ASYNC) for _ in range(count)]):
            bare.post(receiver.hook(f"/job-{at}").url, json=ended(api, job))

    bare = kept(httpx.Client(trust_env=False))
    return work, by_waiting


for name, path in {"the page": "/", "the page's examples": "/page/examples.json"}.items():
    case(f"Operating: {name}, at any size", "Bytes", 1, 1)(lambda _, path=path: over_http(path))
