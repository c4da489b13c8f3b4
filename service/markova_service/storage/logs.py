"""Stored logs. A job takes a copy of its own, so one can be deleted at any time."""

from typing import Any

from sqlalchemy import Connection, RowMapping, select

from markova_service.storage import blobs, ids
from markova_service.storage.tables import logs, now


def add(connection: Connection, owner: str, data: bytes, summary: dict[str, Any]) -> RowMapping:
    row = {"id": ids.new_id(), "owner": owner, "created_at": now(), "summary": summary}
    added = connection.execute(logs.insert().returning(logs), row).mappings().one()
    blobs.write(connection, owner, added["id"], "log", data)
    return added


def describe(connection: Connection, owner: str, log_id: str) -> RowMapping | None:
    return connection.execute(select(logs).where(ids.owned(logs, owner, log_id))).mappings().first()


def read(connection: Connection, owner: str, log_id: str) -> bytes | None:
    return blobs.read(connection, log_id, "log") if describe(connection, owner, log_id) else None


def delete(connection: Connection, owner: str, log_id: str) -> bool:
    if found := connection.execute(logs.delete().where(ids.owned(logs, owner, log_id))).rowcount > 0:
        blobs.delete(connection, log_id)
    return found
