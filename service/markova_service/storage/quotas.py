"""What each owner may have in the database."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from markova_service.problems import Refusal
from markova_service.schemas.problems import Error
from markova_service.settings import Settings
from markova_service.storage.database import take_turns
from markova_service.storage.tables import blobs, jobs

# The most of the time that goes into measuring an owner who is within the limit
MEASURING_SHARE = 0.02


@dataclass
class _Estimate:
    used: int = 0
    expiry: float = 0.0


class Quota:
    """Measuring reads all of an owner's rows, so between measurements a process counts what it adds itself."""

    def __init__(self, most: int, measure: Callable[[Connection, str], int], refusal: Callable[[int], Refusal]) -> None:
        self._most, self._measure, self._refusal = most, measure, refusal
        self._estimates: dict[str, _Estimate] = {}

    def check(self, connection: Connection, owner: str, added: int) -> None:
        """Comes last in the transaction that has added this much, and undoes it by raising."""
        estimate = self._estimates.setdefault(owner, _Estimate())
        estimate.used += added
        if not added or (estimate.used <= self._most and time.monotonic() < estimate.expiry):
            return
        take_turns(connection, f"quota {owner}")
        began = time.monotonic()
        estimate.used = used = self._measure(connection, owner)
        estimate.expiry = began + min((time.monotonic() - began) / MEASURING_SHARE, 10)
        if used > self._most:
            raise self._refusal(self._most)


def of_stored_bytes(settings: Settings) -> Quota:
    def measure(connection: Connection, owner: str) -> int:
        return connection.scalar(select(func.sum(func.length(blobs.c.data))).where(blobs.c.owner == owner)) or 0

    def refusal(most: int) -> Refusal:
        detail = (
            f"This would take your stored data over the limit of {most:,} bytes. "
            "Delete models, logs, jobs or policies, or have MARKOVA_MAX_STORED_BYTES raised."
        )
        return Refusal(413, "too-much-stored", "Too much is stored", [Error(detail=detail)])

    return Quota(settings.max_stored_bytes, measure, refusal)


def of_queued_jobs(settings: Settings) -> Quota:
    def measure(connection: Connection, owner: str) -> int:
        return connection.scalar(select(func.count()).where(jobs.c.owner == owner, jobs.c.status == "queued")) or 0

    def refusal(most: int) -> Refusal:
        detail = f"You have {most:,} jobs waiting. Let some run, cancel some, or have MARKOVA_MAX_QUEUED_JOBS raised."
        return Refusal(429, "too-many-jobs", "Too many jobs are queued", [Error(detail=detail)])

    return Quota(settings.max_queued_jobs, measure, refusal)
