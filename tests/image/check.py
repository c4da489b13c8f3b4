"""Runs in the image, with a read-only root. The service listens on loopback only."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.server import serving

DATA, BUILT = Path(os.environ["MARKOVA_DATA_DIR"]), Path(os.environ["MARKOVA_BUILT_KERNELS"])
IMAGE = json.loads(Path("image.json").read_text())["Docker"]["config"]
HEALTH_CHECK = IMAGE["Healthcheck"]["Test"][1:]
TABLE = "state,action,next_state,reward\nhome,rest,home,1\nhome,work,home,2\n"
CSV = {"Content-Type": "text/csv"}


def kernels(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.nbc")}


def is_healthy(server):
    return (
        subprocess.run(
            HEALTH_CHECK, env=os.environ | {"MARKOVA_PORT": str(server.port)}, capture_output=True
        ).returncode
        == 0
    )


assert os.getuid() != 0
assert not any(map(shutil.which, ["cc", "gcc", "clang"]))
assert os.statvfs("/").f_flag & os.ST_RDONLY
assert not any(os.access(folder, os.W_OK) for folder in ["/", "/tmp", "/var/tmp", sys.prefix, BUILT])
assert str(DATA) in IMAGE["Volumes"]

began = time.monotonic()
with serving(IMAGE["Cmd"], data_dir=DATA, built_kernels=BUILT, api_keys="ann:secret", job_workers=1) as server:
    print(f"User {os.getuid()}: ready in {time.monotonic() - began:.1f} s.")
    with server.client("secret") as api:
        result = api.post("/v1/solve?discount=0.9", content=TABLE, headers=CSV).raise_for_status().json()
        assert result["policy"] == ["work"]
        assert abs(result["values"][0] - 2 / (1 - 0.9)) <= 1e-6
        job = api.post("/v1/learn?discount=0.9&steps=10000", content=TABLE, headers=CSV).headers["location"]
        assert api.get(job, headers={"Prefer": "wait=55"}).json()["status"] == "succeeded"
        assert "<svg" in api.get(f"{job}/report").raise_for_status().text
        api.get("/docs/assets/swagger-ui.css").raise_for_status()
    assert is_healthy(server)
assert server.process.returncode == 0
assert not is_healthy(server)
assert kernels(DATA / "kernels") == kernels(BUILT), kernels(DATA / "kernels") ^ kernels(BUILT)

# On another processor, what was built is of no use and the kernels are compiled again.
if "--another-processor" in sys.argv:
    (DATA / "table.csv").write_text(TABLE)
    elsewhere = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(DATA / "kernels")}
    solved = subprocess.check_output(["markova", "solve", DATA / "table.csv", "--discount", "0.9"], env=elsewhere)
    assert b"work" in solved
    assert kernels(DATA / "kernels") > kernels(BUILT)
