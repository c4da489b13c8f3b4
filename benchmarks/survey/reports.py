"""Reports, against Matplotlib drawing as many plain plots."""

import io

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.calls import Call
from benchmarks.survey.gaps import Race, case, seconds, server
from benchmarks.survey.yardsticks import carrying
from tests.service.support import ASYNC, created, ended


def garnet(states: int) -> dict:
    return {"builtin": "garnet", "parameters": {"states": states, "actions": 2, "branching": 2}}


def lake(side: int) -> dict:
    rows = ["S" + "F" * (side - 1), *["F" * side] * (side - 2), "F" * (side - 1) + "G"]
    return {"gymnasium": "FrozenLake-v1", "parameters": {"desc": rows}}


def sweeps(count: int) -> dict:
    return {"model": garnet(10), "discount": 1 - 1e-9, "method": "value_iteration", "max_iterations": count}


def learner(steps: int, seed: int) -> dict:
    return {"model": {"builtin": "cliff_walking"}, "discount": 0.9, "steps": steps, "runs": 2, "seed": seed}


# The jobs on the page, with a small and a large size
PAGES = {
    "a table (states)": (lambda size: [{"model": garnet(size), "discount": 0.5}], 10, 100_000),
    "a horizon (states)": (lambda size: [{"model": garnet(size), "horizon": 100}], 10, 1000),
    "a grid (cells)": (lambda size: [{"model": lake(round(size**0.5)), "discount": 0.9}], 16, 400),
    "a long trace (iterations)": (lambda size: [sweeps(size)], 10, 1000),
    "eight learners (steps)": (lambda size: [learner(size, seed) for seed in range(8)], 1000, 100_000),
}


def plot() -> None:
    with rc_context({"svg.fonttype": "none"}):
        figure = Figure((7, 3.5))
        figure.add_subplot().plot(range(500))
        figure.savefig(io.StringIO(), format="svg")


def report(requests: list[dict], action: str = "solve") -> Race:
    with server().client() as api:
        paths = (("/v1/learn" if "steps" in request else f"/v1/{action}", request) for request in requests)
        first, *others = jobs = [created(api.post(path, json=request, headers=ASYNC)) for path, request in paths]
        assert all(ended(api, job)["status"] == "succeeded" for job in jobs)
    call = Call(server(), f"/v1/jobs/{first}/report?compare={','.join(others)}")
    page = call()
    return call, carrying(b"", len(page)) + page.count(b"<svg") * seconds(plot)


for name, (jobs, small, large) in PAGES.items():
    case(f"Reports: {name}", "As many plain plots", small, large)(lambda size, jobs=jobs: report(jobs(size)))
