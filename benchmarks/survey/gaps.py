"""Times each piece of work and its yardstick at three sizes: small, large, and ten times that."""

import importlib
import pkgutil
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import httpx

from benchmarks import survey
from benchmarks.harness import best_time, row, table
from markova_client import Client
from tests.server import Server, serving

Resource = TypeVar("Resource")

# What to time. One that was timed elsewhere, as a peer is, gives its seconds.
Timed = Callable[[], Any] | float
Race = tuple[Timed, Timed]


@dataclass(frozen=True)
class Case:
    name: str
    yardstick: str
    sizes: tuple[int, ...]
    prepare: Callable[[int], Race]


_cases: list[Case] = []
_resources = ExitStack()


def case(name: str, yardstick: str, small: int, large: int) -> Callable[[Callable[[int], Race]], Callable[[int], Race]]:
    """Registers a function that prepares the work and its yardstick for a size."""

    def register(prepare: Callable[[int], Race]) -> Callable[[int], Race]:
        _cases.append(Case(name, yardstick, (small, large, 10 * large), prepare))
        return prepare

    return register


def kept(resource: AbstractContextManager[Resource]) -> Resource:
    """Opens it until the survey ends."""
    return _resources.enter_context(resource)


@cache
def server() -> Server:
    return kept(serving(job_workers=1))


@cache
def http() -> httpx.Client:
    return kept(server().client())


@cache
def client() -> Client:
    return kept(Client(server().url))


def run(pattern: str = "", sizes: int = 3) -> None:
    for module in pkgutil.iter_modules(survey.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{survey.__name__}.{module.name}")
    headers = ("Small", "Large", "Ten times that")[:sizes]
    table("Milliseconds, and times as long as the yardstick", "Work", "Yardstick", *headers)
    with _resources:
        for chosen in _cases:
            if re.search(pattern, chosen.name):
                row(chosen.name, chosen.yardstick, *(_gap(*chosen.prepare(size)) for size in chosen.sizes[:sizes]))


def _gap(*race: Timed) -> str:
    ours, theirs = (each if isinstance(each, float) else seconds(each) for each in race)
    return f"{float(f'{1e3 * ours:.3g}'):,g} ({ours / theirs:.1f}×)"


def seconds(work: Callable[[], Any]) -> float:
    """The first run may load kernels, so there is always a second."""
    return min(best_time(work, repeats=1)[0], best_time(work, repeats=50, patience=0.1)[0])
