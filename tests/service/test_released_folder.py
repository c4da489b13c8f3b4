"""A data folder that the released commit wrote opens whole. `released/make_folder.py` says what is in it."""

import json
import tarfile

import numpy as np
import pytest

from tests.server import serving
from tests.service.released.make_folder import ARCHIVE, KEYED, POINTS, submit
from tests.service.support import MACHINE_VALUES, answer, problem, result_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(path := tmp_path_factory.mktemp("released"), filter="data")
    return path


@pytest.fixture(scope="module")
def made(folder):
    return json.loads((folder / "made.json").read_text())


@pytest.fixture(scope="module")
def api(folder):
    with serving(data_dir=folder, job_workers=1) as server, server.client() as client:
        yield client


def holds(now, then):
    """Whether an answer has all that the release's had. A later release may add fields, and a list may have grown."""
    if isinstance(then, dict) and "next_cursor" in then:
        return all(any(holds(item, old) for item in now["items"]) for old in then["items"])
    return all(holds(now[name], then[name]) for name in then) if isinstance(then, dict) else now == then


def test_what_was_stored_is_listed_and_read_as_it_was(api, made):
    for path, then in made["pages"].items():
        assert holds(answer(api.get(path)), then), path


def test_models_of_each_form_have_the_same_values(api, made):
    for name in made["models"].keys() - {"queue"}:
        model = made["models"][name]
        result, then = answer(api.post("/v1/solve", json={"model": model, "horizon": 5})), made["solved"][name]
        assert result["states"] == then["states"], name
        assert result["values"] == pytest.approx(then["values"], abs=2e-6), name


def test_a_stored_queue_has_its_costs_for_each_unit_of_time(api, made):
    def cost(limit):
        shares = 0.8 ** np.arange(limit + 1)
        return np.average(range(limit + 1), weights=shares) + 10 * 0.8 * shares[-1] / shares.sum()

    body = {"model": made["models"]["queue"]}
    result = answer(api.post("/v1/solve", json=body | {"average": True}))
    assert result["start_value"] == pytest.approx(min(map(cost, range(13))), abs=1e-6)
    assert (result["states"], "steps_per_time" in result["rule"]) == (made["solved"]["queue"]["states"], False)
    problem(api.post("/v1/solve", json=body | {"horizon": 5}))


def test_logs_are_learned_from(api, made):
    for log, values in [(made["log"], list(MACHINE_VALUES.values())), (made["dated log"], [2])]:
        job = submit(api, "learn", log=log, discount=0.5, method="model_based")
        assert result_of(api, job)["values"] == pytest.approx(values, abs=1e-5)


def test_policies_of_each_kind_act(api, made):
    def act(**asked):
        return answer(api.post("/v1/policies/machine/act", json={"states": ["worn"], **asked}))["actions"]

    # With nothing to come, running a worn machine pays 1 and repairing it costs 3.
    assert [act(version=1), act(version=2), act(stage=0), act(stage=2)] == [["run"], ["repair"], ["repair"], ["run"]]
    assert answer(api.post("/v1/policies/car/act", json={"states": POINTS})) == made["car"]


def test_finished_jobs_have_their_reports_and_tables(api, made):
    for kind in ("solve", "evaluate", "learn", "log", "system"):
        report = api.get(f"/v1/jobs/{made['finished'][kind]}/report")
        assert report.status_code == 200
        assert ("Position" if kind == "system" else "worn") in report.text
    table = api.get(f"/v1/jobs/{made['finished']['evaluate']}/result", headers={"Accept": "text/csv"})
    assert table.text.splitlines()[2].startswith("worn,repair,")


@pytest.mark.parametrize("group", ["queued", "interrupted"])
def test_unfinished_jobs_run_and_save_their_policies(api, made, group):
    for kind, job in made[group].items():
        result = result_of(api, job)
        values = (result["results"][0] if kind == "batch" else result)["values"]
        assert values == pytest.approx(list(MACHINE_VALUES.values()), abs=0.5 if kind == "learn" else 1e-5), kind
        if kind != "evaluate":
            assert answer(api.get(f"/v1/policies/{group}-{kind}"))["policy"] == {"good": "run", "worn": "repair"}


def test_an_idempotency_key_is_still_known(api, made):
    assert answer(api.post("/v1/solve", **KEYED)) == made["keyed"]
    assert answer(api.get("/v1/policies/keyed"))["version"] == 1
    problem(api.post("/v1/solve", **KEYED | {"json": KEYED["json"] | {"discount": 0.9}}))
