"""Which workers are alive. One without a row in the table of workers holds no job, and can write to none."""

import logging
from collections import Counter
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import select

from markova_service.storage import parts
from markova_service.storage.store import Store
from markova_service.storage.tables import jobs, workers

# A worker is taken for dead when another has beaten this often and it has not. Counting beats needs no common clock,
# and time in which the database was out of reach counts against nobody.
MISSED_BEATS = 15

log = logging.getLogger(__name__)


class Heartbeats:
    def __init__(self, store: Store) -> None:
        self._store, self.worker_id = store, store.database.client_id
        self._seen: Counter[tuple[str, int]] = Counter()

    def join(self) -> None:
        """Takes a free slot in the data folder. Whoever had it last is surely dead, so nobody need wait to find out."""
        self._slot = self._free_slot()
        holder = Path(f"{self._slot.lock_file}.holder")
        if holder.exists():
            self.remove(holder.read_text(), crashed=True)
        holder.write_text(self.worker_id)
        with self._store.database.writing() as connection:
            connection.execute(workers.insert(), {"id": self.worker_id, "beats": 0})

    def beat(self) -> bool:
        """Removes the workers that have gone silent. False if this one has been removed."""
        with self._store.database.writing() as connection:
            beat = workers.update().filter_by(id=self.worker_id).values(beats=workers.c.beats + 1)
            if not connection.execute(beat).rowcount:
                return False
            latest = [(worker.id, worker.beats) for worker in connection.execute(select(workers))]
        self._seen = Counter({beats: self._seen[beats] + 1 for beats in latest})
        for (worker_id, _), times in self._seen.items():
            if times > MISSED_BEATS:
                log.warning("Worker %s has gone silent. Its job goes back to the queue.", worker_id)
                self.remove(worker_id, crashed=True)
        return True

    def requeue(self) -> bool:
        """Gives the queue back the jobs of workers that have been removed. Tells whether this worker has taken any."""
        queue = self._store.jobs.queue()
        holders = queue.holders()  # read first, since a worker joins before it takes a job
        with self._store.database.reading() as connection:
            absent = holders - set(connection.scalars(select(workers.c.id)))
        if absent:
            queue.take_back(absent)
        return self.worker_id in holders

    def remove(self, worker_id: str, *, crashed: bool) -> None:
        if worker_id != self.worker_id:
            self._store.database.disconnect(worker_id)  # it may have been paused with its job's row locked
        with self._store.database.writing() as connection:
            connection.execute(select(workers).filter_by(id=worker_id).with_for_update())  # waits for a claim
            released = {"status": "queued", "worker_id": None, "crashes": jobs.c.crashes + int(crashed)}
            connection.execute(jobs.update().filter_by(worker_id=worker_id).values(released))
            parts.take_back(connection, worker_id, crashed=crashed)
            connection.execute(workers.delete().filter_by(id=worker_id))

    def _free_slot(self) -> FileLock:
        slots = (self._store.database.lock(f"worker-{number}") for number in count())
        return next(slot for slot in slots if _take(slot))


def _take(slot: FileLock) -> bool:
    try:
        slot.acquire(blocking=False)
    except Timeout:
        return False
    return True
