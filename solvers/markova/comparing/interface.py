"""Runs a comparison on all the cores."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import inf
from typing import Any

from markova.comparing.comparer import Comparer, Part, Run
from markova.comparing.options import CompareOptions
from markova.comparing.result import Comparison
from markova.comparing.scenarios import Source
from markova.signatures import takes_options
from markova.threads import cores

# A quicker scenario is mostly Python, in which threads only take turns.
THREADS_FROM_SECONDS = 0.01
# The most states that are solved for at once, in all threads
STATES_AT_ONCE = 10_000_000


@takes_options(CompareOptions)
def compare(model: Source, **options: Any) -> Comparison:
    """Policies beside the optimum, in each scenario.

    In place of a model, a function may make one from a scenario's values as keywords, and from none the baseline's.
    """
    return run_all(Comparer(model, CompareOptions(**options)))


def run_all(comparer: Comparer, should_stop: Callable[[], bool] | None = None) -> Comparison:
    """Once `should_stop()`, which any thread may call, the rows that are left get no figures."""
    began, failed = time.perf_counter(), threading.Event()
    deadline, count = began + (comparer.options.max_seconds or inf), len(comparer.in_turn)

    def interrupted() -> bool:
        return time.perf_counter() > deadline or failed.is_set() or bool(should_stop and should_stop())

    comparer.shared(interrupted)
    threads = min(cores(), count, max(STATES_AT_ONCE // len(comparer.scenarios.as_given.terminal), 1))
    threads = threads if time.perf_counter() - began > THREADS_FROM_SECONDS else 1
    parts, taken = dict[int, Part](), dict[int, int]()

    def work(thread: int) -> None:
        """Forwards through its own share, and then backwards through what the one before has left."""
        run, first = Run(comparer), count * thread // threads
        try:
            for turns in (range(first, count), range(first - 1, first - 1 - count, -1)):
                for turn in turns:
                    if taken.setdefault(turn % count, thread) != thread or turn % count in parts:
                        break
                    parts[turn % count] = run.answer(turn % count, interrupted)
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(threads, "markova-compare") as pool:
        others = [pool.submit(work, thread) for thread in range(1, threads)]
        work(0)
        for other in others:
            other.result()
    rows = comparer.in_order([parts[turn].rows for turn in range(count)])
    warnings = (warning for turn in range(count) for warning in parts[turn].warnings)
    return comparer.joined(rows, (row.status for row in rows), warnings)
