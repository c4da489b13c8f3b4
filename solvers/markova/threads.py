"""Runs kernels on all the cores that the process is allowed.

numba's own `parallel=True` aborts when two threads call it at once, as a server's do.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
from joblib import cpu_count

from markova.types import Indices

Result = TypeVar("Result")

# Below this many entries, waking a thread takes longer than the work it would do.
GRAIN = 100_000


@cache
def cores() -> int:
    """Follows the CPU affinity and a container's quota."""
    return int(cpu_count())


def in_parallel(task: Callable[..., Result], offsets: Indices, *arguments: Any, work: int = 0) -> list[Result]:
    """Calls `task(start, stop, *arguments)` on ranges of the items that `offsets` delimits, of about equal size.

    `work` counts the entries that the task reads, where that is not the last offset.
    """
    items = len(offsets) - 1
    parts = min(cores(), (work or offsets.item(items)) // GRAIN)
    if parts < 2:
        return [task(0, items, *arguments)]
    shares = (np.arange(parts) * offsets.item(items) // parts).astype(offsets.dtype)
    edges = [*offsets.searchsorted(shares).tolist(), items]
    others = [_pool().submit(task, edges[part], edges[part + 1], *arguments) for part in range(1, parts)]
    return [task(0, edges[1], *arguments), *(other.result() for other in others)]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "markova")


# A forked child inherits the pool but not its threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
