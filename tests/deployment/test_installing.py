"""The client and the whole, installed as users install them."""

import shutil
import subprocess
import sys
import tomllib
import venv

import pytest
from uv import find_uv_bin

from tests.manual import ROOT

CLIENT = "service/markova_client"
# Enough rows to travel as Arrow, where that is installed. State s pays s for ever, so it is worth 2s.
CALLS = """
import sys
from markova_client import Client

table = [{"state": s, "action": "stay", "next_state": s, "reward": s} for s in range(2000)]
table.append({"state": 0, "action": "quit", "next_state": 0, "reward": -float("inf")})
with Client(sys.argv[1]) as client:
    for result in (client.solve(table, discount=0.5), client.start_solving(table, discount=0.5).result()):
        assert abs(result.values[1999] - 3998) < 1e-3
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the files as they are now."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("solvers", "service", "openapi/examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@markova.test", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Everything"]):
        subprocess.run([*git, *step], cwd=folder, check=True)
    return folder


@pytest.fixture
def client_url(repository):
    return f"markova-client @ git+file://localhost{repository}#subdirectory={CLIENT}"


@pytest.fixture
def python(tmp_path, monkeypatch):
    """The interpreter of an empty environment."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    venv.create(tmp_path / "empty", symlinks=True)
    return tmp_path / "empty" / "bin" / "python"


def run(*command):
    return subprocess.check_output(command, text=True)


def pip(python, *arguments):
    return run(sys.executable, "-m", "pip", "--python", python, *arguments)


def test_the_client_comes_alone_and_neither_it_nor_the_whole_harms_the_other(repository, client_url, python, server):
    pip(python, "install", client_url)
    run(python, "-c", CALLS, server.url)
    installed = {line.partition("==")[0] for line in pip(python, "list", "--format=freeze").split()}
    assert not installed & {"markova", "numpy", "pyarrow", "fastapi", "pydantic"}
    assert sum(file.stat().st_size for file in (python.parents[1] / "lib").rglob("*")) < 20 * 2**20

    typed = "import markova_client as c, pathlib; assert pathlib.Path(c.__file__).with_name('py.typed').exists()"
    whole = ("install", "--no-deps", "--no-compile", repository)
    for steps in ([whole, ("uninstall", "--yes", "markova")], [whole, ("uninstall", "--yes", "markova-client")]):
        for step in steps:
            pip(python, *step)
            run(python, "-c", typed)
    run(python, "-c", CALLS, server.url)
    (page,) = python.parents[1].glob("lib/*/site-packages/markova_service/page")
    assert all((page / name).is_file() for name in ("static/main.js", "gallery/README.md", "gallery/forest.json"))


def test_the_client_works_with_the_lowest_versions_that_it_allows(client_url, python, server):
    lowest = tomllib.loads((ROOT / CLIENT / "pyproject.toml").read_text())["project"]["dependencies"]
    run(find_uv_bin(), "pip", "install", "--python", python, "--resolution=lowest-direct", client_url, *lowest)
    run(python, "-c", CALLS, server.url)


def test_the_client_has_the_version_of_the_whole():
    projects = [tomllib.loads((folder / "pyproject.toml").read_text())["project"] for folder in (ROOT, ROOT / CLIENT)]
    assert len({(project["version"], project["requires-python"]) for project in projects}) == 1
