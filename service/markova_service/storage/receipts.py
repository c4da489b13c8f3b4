"""Makes a write happen once, however often its request is sent with the same `Idempotency-Key`."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection, select
from sqlalchemy.exc import IntegrityError

from markova_service.problems import Refusal
from markova_service.schemas.problems import Error
from markova_service.storage.database import Database
from markova_service.storage.tables import now, receipts


@dataclass(frozen=True)
class Receipt:
    """The answer to a write."""

    status: int
    body: bytes
    location: str | None = None


# A write comes in two parts. Calling the first does the checks and the slow work, and gives the transaction.
Transaction = Callable[[Connection], Receipt]
Write = Callable[[], Transaction]


def always(database: Database, write: Write) -> Receipt:
    transaction = write()
    with database.writing() as connection:
        return transaction(connection)


def once(database: Database, owner: str, key: str, digest: str, write: Write) -> Receipt:
    """The receipt is stored by the write's own transaction. A refused request leaves none, so its key stays free."""
    if earlier := _earlier(database, owner, key, digest):
        return earlier
    transaction = write()
    try:
        with database.writing() as connection:
            receipt = transaction(connection)
            row = {"owner": owner, "key": key, "digest": digest, "created_at": now(), **vars(receipt)}
            connection.execute(receipts.insert(), row)
    except IntegrityError:
        if earlier := _earlier(database, owner, key, digest):
            return earlier  # a repeat overtook this request
        raise
    return receipt


def _earlier(database: Database, owner: str, key: str, digest: str) -> Receipt | None:
    with database.reading() as connection:
        row = connection.execute(select(receipts).filter_by(owner=owner, key=key)).first()
    if row and row.digest != digest:
        detail = "This Idempotency-Key was used for a different request. Use a new key for each new request."
        raise Refusal(422, "idempotency-key-reused", "The idempotency key is in use", [Error(detail=detail)])
    return Receipt(row.status, row.body, row.location) if row else None
