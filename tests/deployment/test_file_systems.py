"""A disk that really fills up, and a root that is really read-only. Each is mounted for the server alone."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from platformdirs import user_cache_dir

from tests.server import SERVE, serving
from tests.service.support import ASYNC, MACHINE, created, problem, rows, solve

APART = ("unshare", "--map-root-user", "--mount")
MODEL = {"transitions": rows(MACHINE)}
LARGE = {"builtin": "garnet", "parameters": {"states": 30_000}}

# The mounts that it keeps writable come first, since they would inherit being read-only.
MOUNTING = """
mount -t tmpfs -o size=48m tmpfs "$MARKOVA_DATA_DIR"
mount --bind "$NUMBA_CACHE_DIR" "$NUMBA_CACHE_DIR"
for folder in /tmp /var/tmp; do mount --rbind $folder $folder && mount -o remount,bind,ro $folder; done
mount -o remount,bind,ro /
cd /
exec env -u TMPDIR -u XDG_CACHE_HOME -u XDG_CONFIG_HOME -u MPLCONFIGDIR -u USER -u LOGNAME HOME=/ \
    unshare --map-user=4321 --map-group=4321 "$@"
"""


@pytest.fixture(scope="module")
def confined():
    """A server with a user id that has no name and no home, and a small disk as the only place for its data."""
    if not shutil.which("unshare") or subprocess.run([*APART, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    os.makedirs(kernels := os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("markova"), exist_ok=True)
    command = [*APART, "env", f"NUMBA_CACHE_DIR={kernels}", "sh", "-ec", MOUNTING, "sh", *SERVE]
    with serving(command, job_workers=0) as server:
        yield server


@pytest.fixture
def api(confined):
    with confined.client() as client:
        yield client


def test_a_report_is_drawn(api):
    report = api.post(
        "/v1/solve", json={"model": {"builtin": "forest"}, "discount": 0.5}, headers={"Accept": "text/html"}
    )
    assert "<svg" in report.text


def test_deleting_makes_room_on_a_disk_that_the_service_filled(api):
    stored = []
    while (response := api.post("/v1/models", json=LARGE)).is_success:
        stored.append(response.headers["location"])
    assert problem(response, 503)["type"] == "/problems/disk-full"
    for _ in range(2):
        assert api.delete(stored.pop()).status_code == 204
        stored.append(api.post("/v1/models", json=LARGE).raise_for_status().headers["location"])
    assert all(api.delete(model).is_success for model in stored)


@pytest.mark.parametrize("kind", ["models", "jobs", "policies"])
def test_deleting_works_on_a_disk_that_another_program_filled(confined, api, kind):
    name = {
        "models": lambda: created(api.post("/v1/models", json=LARGE), 201),
        "jobs": lambda: created(api.post("/v1/solve", json={"model": LARGE, "discount": 0.5}, headers=ASYNC)),
        "policies": lambda: solve(api, MODEL, save_as="kept").json()["saved"]["name"],
    }[kind]()
    folder = Path(f"/proc/{confined.process.pid}/root{confined.data_dir}")
    with suppress(OSError), (filler := folder / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    assert shutil.disk_usage(folder).free == 0
    assert api.delete(f"/v1/{kind}/{name}").status_code == 204
    problem(api.get(f"/v1/{kind}/{name}"), 404)
    filler.unlink()
    created(api.post("/v1/models", json=MODEL), 201)
