"""Items that are stored under an id, each as a row with its summary and a blob. Models and logs are kept so."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, RowMapping, Table, select

from markova_service.errors import ServiceError, not_stored
from markova_service.storage import blobs, ids
from markova_service.storage.database import Database, despite_a_full_disk
from markova_service.storage.tables import now


class Encoded(NamedTuple):
    """An item that is ready to store. Encoding takes time, so it comes before the transaction."""

    data: bytes
    summary: dict[str, Any]


class Collection:
    def __init__(self, database: Database, table: Table, name: str, *is_visible: ColumnElement[bool]) -> None:
        """A collection whose items and blobs are called `name`. Callers see only the rows that meet `is_visible`."""
        self.name, self._database, self._table = name, database, table
        self._one = select(table).where(ids.is_owned(table), *is_visible)
        self._all = ids.PagedQuery(select(table).where(*is_visible), table.c.owner, table.c.id)

    def add(self, connection: Connection, owner: str, item: Encoded, **columns: Any) -> dict[str, Any]:
        row: dict[str, Any] = {"id": ids.new_id(), "owner": owner, "created_at": now(), "summary": item.summary}
        connection.execute(self._table.insert(), row | columns)
        blobs.add(connection, owner, {(row["id"], self.name): item.data})
        return row

    def row(self, owner: str, item_id: str) -> RowMapping | None:
        with self._database.reading() as connection:
            return connection.execute(self._one, ids.owned(owner, item_id)).mappings().first()

    def existing_row(self, owner: str, item_id: str) -> RowMapping:
        if row := self.row(owner, item_id):
            return row
        raise ServiceError("not-found", not_stored(self.name, item_id))

    def page(self, owner: str, limit: int, cursor: str | None) -> ids.RowPage:
        with self._database.reading() as connection:
            return self._all.page(connection, owner, limit, cursor)

    def read(self, owner: str, item_id: str) -> bytes | None:
        with self._database.reading() as connection:
            is_there = connection.scalar(self._one, ids.owned(owner, item_id))
            return blobs.read(connection, item_id, self.name) if is_there else None

    @despite_a_full_disk
    def delete(self, owner: str, item_id: str) -> None:
        with self._database.writing() as connection:
            if not connection.scalar(self._one.with_for_update(), ids.owned(owner, item_id)):
                raise ServiceError("not-found", not_stored(self.name, item_id))
            self._remove(connection, item_id)

    def _remove(self, connection: Connection, item_id: str) -> None:
        connection.execute(self._table.delete().filter_by(id=item_id))
        blobs.delete(connection, item_id)
