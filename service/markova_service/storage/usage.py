"""How many bytes each owner has stored. A transaction notes its changes, and settles them as it ends."""

from collections import Counter

from sqlalchemy import Connection, bindparam, select, text

from markova_service.errors import ServiceError
from markova_service.storage.tables import usage

_USED = select(usage.c.stored_bytes).where(usage.c.owner == bindparam("owner"))
# SQLite and PostgreSQL write this alike.
_SETTLE = text(
    "INSERT INTO usage (owner, stored_bytes) VALUES (:owner, :change) "
    "ON CONFLICT (owner) DO UPDATE SET stored_bytes = usage.stored_bytes + :change"
)


def begin(connection: Connection) -> None:
    connection.info["changes"] = Counter[str]()


def note(connection: Connection, owner: str, change: int) -> None:
    connection.info["changes"][owner] += change


def has_grown(connection: Connection) -> bool:
    return any(change > 0 for change in connection.info["changes"].values())


def check(connection: Connection, owner: str, most: int) -> None:
    """Undoes a transaction that takes the owner past the limit."""
    added = connection.info["changes"][owner]
    if added > 0 and added + (connection.scalar(_USED, {"owner": owner}) or 0) > most:
        detail = (
            f"This would take your stored data over the limit of {most:,} bytes. "
            "Delete models, logs, jobs or policies, or have MARKOVA_MAX_STORED_BYTES raised. "
            "Answers to requests with an Idempotency-Key count too, for a day."
        )
        raise ServiceError("too-much-stored", detail)


def settle(connection: Connection) -> None:
    """Writes the changes in usage. Owners' rows are locked last, so briefly, and no two transactions deadlock."""
    for owner, change in sorted(connection.info["changes"].items()):
        if change:
            connection.execute(_SETTLE, {"owner": owner, "change": change})
