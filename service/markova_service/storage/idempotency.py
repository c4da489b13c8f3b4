"""A caller's write: within its quota, and only once however often it is sent with the same `Idempotency-Key`.

Workers do not come this way, so an accepted job always keeps its result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, literal, select
from sqlalchemy.exc import IntegrityError

from markova_service.errors import ServiceError
from markova_service.storage import blobs, tables, usage
from markova_service.storage.store import Account
from markova_service.storage.tables import idempotency_keys as keys
from markova_service.storage.tables import now

# After this long, an answer gives way to any write that needs its room. Its key stays used.
ANSWERS_KEPT = timedelta(days=1)
# What is stored in place of the status of such an answer
_DROPPED = 410

# An answer's body is a blob. Its holder is this and the owner, and its name is the key.
_KEYS_OF = "keys of "
_HOLDER = literal(_KEYS_OF) + keys.c.owner
_ADD = keys.insert()
# In one statement, so that a key is never seen without its answer
_ONE = (
    select(keys, tables.blobs.c.data)
    .where(keys.c.owner == bindparam("owner"), keys.c.key == bindparam("key"))
    .outerjoin(tables.blobs, (tables.blobs.c.holder == _HOLDER) & (tables.blobs.c.name == keys.c.key))
    .order_by(tables.blobs.c.position)
)


@dataclass(frozen=True)
class SavedResponse:
    """The answer to a write."""

    status: int
    body: bytes
    location: str | None = None


# A write comes in two parts. Calling the first does the checks and the slow work, and gives the transaction.
Transaction = Callable[[Connection], SavedResponse]
Write = Callable[[], Transaction]


def write_within_quota(account: Account, write: Write) -> SavedResponse:
    transaction = write()
    with account.store.database.writing() as connection:
        response = transaction(connection)
        try:
            usage.check(connection, account.owner, account.store.settings.max_stored_bytes)
        except ServiceError:
            _drop_old_answers(connection, account.owner)
            usage.check(connection, account.owner, account.store.settings.max_stored_bytes)
    return response


def write_once(account: Account, key: str, digest: str, write: Write, as_sent: str | None = None) -> SavedResponse:
    """Does a write once, and stores its response in the same transaction. A refused one leaves its key free."""
    if earlier := _earlier(account, key, digest):
        return earlier
    # The first release stored a quoted key with its quotes.
    if as_sent and as_sent != key and (earlier := _earlier(account, as_sent, digest)):
        return earlier
    transaction = write()

    def with_key(connection: Connection) -> SavedResponse:
        response = transaction(connection)
        row = {"owner": account.owner, "key": key, "digest": digest, "created_at": now()}
        connection.execute(_ADD, row | {"status": response.status, "location": response.location})
        blobs.add(connection, account.owner, {(_KEYS_OF + account.owner, key): response.body})
        return response

    try:
        return write_within_quota(account, lambda: with_key)
    except (IntegrityError, ServiceError):
        if earlier := _earlier(account, key, digest):
            return earlier  # a repeat overtook this request
        raise


def forget(connection: Connection, before: datetime) -> None:
    """Frees everyone's keys from before this time."""
    is_old = keys.c.created_at < before
    blobs.delete_listed(connection, select(_HOLDER, keys.c.key).where(is_old))
    connection.execute(keys.delete().where(is_old))


def _drop_old_answers(connection: Connection, owner: str) -> None:
    is_old = (keys.c.owner == owner) & (keys.c.created_at < now() - ANSWERS_KEPT) & (keys.c.status != _DROPPED)
    blobs.delete_listed(connection, select(_HOLDER, keys.c.key).where(is_old))
    connection.execute(keys.update().where(is_old).values(status=_DROPPED))


def _earlier(account: Account, key: str, digest: str) -> SavedResponse | None:
    with account.store.database.reading() as connection:
        pieces = connection.execute(_ONE, {"owner": account.owner, "key": key}).all()
    if not pieces:
        return None
    if (row := pieces[0]).digest != digest:
        detail = "This Idempotency-Key was used for a different request. Use a new key for each new request."
        raise ServiceError("idempotency-key-reused", detail)
    if row.status == _DROPPED:
        detail = (
            f"This request was carried out on {row.created_at:%Y-%m-%d}, and its answer has since made room for other "
            f"data. {f'It made {row.location}. ' if row.location else ''}To carry it out again, use a new key."
        )
        raise ServiceError("answer-not-kept", detail)
    return SavedResponse(row.status, b"".join(piece.data or b"" for piece in pieces), row.location)
