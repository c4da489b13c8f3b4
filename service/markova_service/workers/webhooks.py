"""Calls the webhooks that are due, on threads of their own, so that no job waits for a receiver."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from markova_service.jobs import webhooks as calls
from markova_service.monitoring.log import context
from markova_service.storage import webhooks
from markova_service.storage.database import UNAVAILABLE, cause_of
from markova_service.storage.store import Store
from markova_service.storage.tables import now
from markova_service.storage.webhooks import Call

POLL_SECONDS = 1
# At once in a worker. Each name has its own, so that its slow receiver holds up no other's.
CALLS_A_NAME = 8
# After this long, a call whose worker has died is made again.
LEASE = timedelta(seconds=2 * calls.CALL_SECONDS)

log = logging.getLogger(__name__)


class WebhookCaller:
    def __init__(self, store: Store) -> None:
        self._store, self._woken = store, threading.Event()
        self._under_way: set[Call] = set()

    def start(self) -> None:
        threading.Thread(target=self._keep_calling, daemon=True).start()

    def wake(self) -> None:
        """Looks for calls that are due now, and not at the next poll."""
        self._woken.set()

    def _keep_calling(self) -> None:
        while True:
            self._woken.wait(POLL_SECONDS)
            self._woken.clear()
            with _logging_failure():
                while call := webhooks.claim(self._store.database, now() + LEASE, self._busy_owners()):
                    self._under_way.add(call)
                    threading.Thread(target=self._call, args=(call,), daemon=True).start()

    def _busy_owners(self) -> list[str]:
        counts = Counter(call.owner for call in self._under_way.copy())
        return [owner for owner, count in counts.items() if count >= CALLS_A_NAME]

    def _call(self, call: Call) -> None:
        context.set({"job_id": call.job_id})
        with _logging_failure():
            state = calls.make(call, self._store.settings)
            log.info("The webhook is %s after attempt %d. %s", state.status, state.attempts, state.error or "")
            webhooks.record(self._store.database, call.job_id, state)
        self._under_way.remove(call)
        self.wake()


@contextmanager
def _logging_failure() -> Iterator[None]:
    """A call that is not recorded falls due again."""
    try:
        yield
    except UNAVAILABLE as error:
        log.warning("Webhooks are waiting for the database: %s", cause_of(error))
    except Exception:
        log.exception("A webhook could not be called.")
