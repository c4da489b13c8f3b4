"""Spreads a job over the workers that have nothing else to do.

A kind of job whose work is a list of independent items needs only this in its `run`:

    request = attempt.request()
    results = map_items(attempt, count, answer, bytes, len)   # answer(number, should_stop) gives one item's result
    ...                                                       # join the results, and `finish`

Every worker that helps calls `run` from the top, so what comes before `map_items` must be quick and write nothing.
Work that items share belongs in a cached function, which each worker then calls at most once. `map_items` returns in
one worker alone, the last to finish, so what comes after it is the join. In the others it raises `Dropped`. Call it
once in a job. Work whose items can be saved half done, such as a learner's runs, is a `Work`, and calls `spread`.

A job starts whole, on one worker. While workers are idle and enough is left, it splits its remaining items into parts,
and goes on the queue once more for each. So do the parts. A small job therefore never splits, and nor does any job on
a lone worker. A worker that finishes a part takes the next that is free, or leaves: none waits for another. When other
jobs are waiting, all but one of a job's workers put their parts down and leave, so splitting delays nobody.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Generic, TypeVar

import msgspec
import numpy as np

from markova_service.batches.items import check_size
from markova_service.jobs.attempt import Attempt, Piece
from markova_service.settings import Settings
from markova_service.storage import parts
from markova_service.storage.database import UNAVAILABLE
from markova_service.storage.formats.archives import Arrays
from markova_service.storage.parts import Part

# The least work for which a part is made, beyond the time that it takes to hand over and to load
PART_SECONDS = 0.15
# The transactions that a part costs. Where the database is slow, parts are therefore larger.
PART_WRITES = 6
# Where parts outnumber workers they take turns of this length, so that a cancelled learner's runs are about as far on.
TURN_SECONDS = 5
# The most of a turn that goes into loading its part
LOADING_SHARE = 0.02

Result = TypeVar("Result")
ShouldStop = Callable[[], bool]


class Work(ABC):
    """Items, numbered from 0, that can be worked on in any order and by any worker."""

    count: int

    @abstractmethod
    def first_unfinished(self, items: range) -> int:
        """Or `items.stop`, if all are finished."""

    @abstractmethod
    def progress(self, items: range) -> float:
        """How many of the items are finished, with fractions."""

    @abstractmethod
    def advance(self, items: range, should_stop: ShouldStop) -> None:
        """Takes a short step, or a long one on the first unfinished item alone that calls `should_stop` often."""

    @abstractmethod
    def checkpoint(self, items: range) -> Arrays: ...

    @abstractmethod
    def restore(self, items: range, checkpoint: Arrays) -> None: ...


def spread(attempt: Attempt, work: Work) -> None:
    """Returns, in one worker, when `work` holds every item: finished, unless `attempt.cancelled`."""
    finished: set[range] = set()
    while True:
        held = [attempt.part] if attempt.part else attempt.joined
        for items in [part.items for part in held] or [range(work.count)]:
            if items not in finished and (checkpoint := attempt.checkpoint(items.start)):
                work.restore(items, checkpoint)
        # After a join, nothing is left to do but what an upgrade has made useless.
        (turn := _Turn(attempt, work)).run()
        if not attempt.part:
            return
        if turn.put_down() == "done":
            finished.add(turn.items)
        attempt.take()
        attempt.check_crashes()


def map_items(
    attempt: Attempt,
    count: int,
    answer: Callable[[int, ShouldStop], Result],
    result_type: type[Result],
    size_of: Callable[[Result], int],
) -> list[Result | None]:
    """Each item's result, in order, or None for one that a cancelled job did not reach.

    `answer` must call `should_stop` often, give what it has if that says so, and let its exceptions pass. msgspec must
    be able to store a `result_type`. The job fails if the results' sizes add up to more than a response may have.
    """
    spread(attempt, work := _Items(count, answer, result_type, size_of, attempt.store.settings))
    return [work.results.get(number) for number in range(count)]


class _Items(Work, Generic[Result]):
    """Items that are answered one after another, each in one go."""

    def __init__(
        self,
        count: int,
        answer: Callable[[int, ShouldStop], Result],
        result_type: type[Result],
        size_of: Callable[[Result], int],
        settings: Settings,
    ) -> None:
        self.count, self._answer, self._size_of, self._settings = count, answer, size_of, settings
        self._decoder = msgspec.msgpack.Decoder(list[result_type])  # type: ignore[valid-type]
        self.results: dict[int, Result] = {}
        self._size, self._reached = 0, dict[int, int]()  # by a part's start

    def first_unfinished(self, items: range) -> int:
        number = self._reached.get(items.start, items.start)
        while number in self.results:
            self._reached[items.start] = number = number + 1
        return min(number, items.stop)

    def progress(self, items: range) -> float:
        return self.first_unfinished(items) - items.start

    def advance(self, items: range, should_stop: ShouldStop) -> None:
        number = self.first_unfinished(items)
        self._keep(number, self._answer(number, should_stop))

    def checkpoint(self, items: range) -> Arrays:
        results = [self.results[number] for number in range(items.start, self.first_unfinished(items))]
        return {"outcomes": np.frombuffer(msgspec.msgpack.encode(results), np.uint8), "timed": np.ones(1)}

    def restore(self, items: range, checkpoint: Arrays) -> None:
        if "timed" not in checkpoint:
            return  # it may hold queues' values per step, so its items are answered again
        for number, result in enumerate(self._decoder.decode(checkpoint["outcomes"].data), items.start):
            self._keep(number, result)

    def _keep(self, number: int, result: Result) -> None:
        if number not in self.results:
            self.results[number] = result
            self._size += self._size_of(result)
            check_size(self._settings, self._size)


class _Turn:
    """A worker's time with one part, or with the whole job."""

    def __init__(self, attempt: Attempt, work: Work) -> None:
        self._attempt, self._work = attempt, work
        self._first_progress = work.progress(self.items)
        self._began = self._looked = self._polled = time.monotonic()
        self._loading = self._began - attempt.taken_at
        self._is_unsaved = self._is_over = False
        self._working = 0.0  # seconds, which leave out the reports

    @property
    def items(self) -> range:
        return self._attempt.part.items if self._attempt.part else range(self._work.count)

    @property
    def _left(self) -> range:
        return range(self._work.first_unfinished(self.items), self.items.stop)

    def run(self) -> None:
        while self._left and not (self._attempt.cancelled or self._is_over):
            self._work.advance(self.items, self._poll)
            self._is_unsaved = True
            if self._left:
                self._poll()

    def put_down(self) -> parts.Status:
        status: parts.Status = "paused" if self._left else "done"
        self._attempt.put_down(self._piece(self.items), status, has_advanced=self._is_unsaved)
        return status

    def _poll(self) -> bool:
        self._working += time.monotonic() - self._polled
        attempt, share = self._attempt, self._work.progress(self.items) / self._work.count
        should_stop = attempt.report(share, self._checkpoint if self._is_unsaved else None)
        # Only after a report has been stored, and so not while the database is away
        is_due = attempt.recorded_at > self._looked + PART_SECONDS and self._working > PART_SECONDS
        if is_due and not should_stop and (attempt.part or len(self._left) > 1):
            self._looked = attempt.recorded_at
            self._adapt()
        self._polled = time.monotonic()
        return should_stop

    def _checkpoint(self) -> Arrays:
        self._is_unsaved = False
        return self._work.checkpoint(self.items)

    def _piece(self, items: range) -> Piece:
        return Piece(items, self._work.progress(items) / self._work.count, self._work.checkpoint(items))

    def _adapt(self) -> None:
        """Makes way for jobs that wait, or finds work for idle workers."""
        attempt, seen = self._attempt, None
        with suppress(*UNAVAILABLE), attempt.store.database.reading() as connection:
            seen = parts.demand(connection), parts.of(connection, attempt.job["id"], unfinished=True)
        if not seen:
            return
        demand, unfinished = seen
        if attempt.part and _must_leave(attempt.part, unfinished, demand.missing_workers):
            attempt.leave(self._piece(self.items), has_advanced=self._is_unsaved)
        elif demand.spare_workers > 0 and any(part.status == "paused" for part in unfinished):
            attempt.offer_paused_parts()
        elif demand.spare_workers > 0:
            self._split(demand.spare_workers)
        elif time.monotonic() - self._began > max(TURN_SECONDS, self._loading / LOADING_SHARE):
            own = self._work.progress(self.items) / self._work.count / len(self.items)
            self._is_over = any(part.is_free and part.mean_progress < own for part in unfinished)

    def _split(self, spare_workers: int) -> None:
        items, left, progress = self.items, self._left, self._work.progress(self.items)
        # A first item that is still under way takes at least as long as it has so far.
        seconds_each = self._working / (progress - self._first_progress or 1)
        least = PART_SECONDS + self._loading + PART_WRITES * self._attempt.recording_seconds
        worthwhile = int(seconds_each * (len(items) - progress) / least)
        if (count := min(spare_workers + 1, len(left), worthwhile)) > 1:
            edges = [items.start, *(left.start + len(left) * n // count for n in range(1, count)), items.stop]
            pieces = [self._piece(range(*ends)) for ends in pairwise(edges)]
            if self._attempt.split(pieces, has_advanced=self._is_unsaved):
                self._first_progress -= sum(self._work.progress(piece.items) for piece in pieces[1:])


def _must_leave(own: Part, unfinished: list[Part], missing_workers: int) -> bool:
    """Those that came last leave, since they lose least. The first never does, so a long item is sure to finish."""
    turns = [part.turn for part in unfinished if part.status == "running"]
    return own.turn > min(turns, default=own.turn) and sum(turn > own.turn for turn in turns) < missing_workers
