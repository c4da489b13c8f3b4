"""Stored policies. A version never changes, so each process keeps the ones it uses in memory."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, PoolProxiedConnection, RowMapping, bindparam, select, text

from markova.errors import quote
from markova.solving.action_values import ActionValues
from markova_service.errors import ServiceError
from markova_service.schemas.naming import NAME
from markova_service.storage import blobs, ids
from markova_service.storage.cache import BlobCache, Room
from markova_service.storage.database import Database, despite_a_full_disk
from markova_service.storage.formats import action_values_format, policy_format
from markova_service.storage.formats.policy_format import StoredPolicy
from markova_service.storage.tables import now, policies, policy_names

# SQLite and PostgreSQL write this alike. It locks the name until the transaction ends.
_NEXT_VERSION = text(
    "INSERT INTO policy_names (owner, name, last_version, latest_id) VALUES (:owner, :name, 1, :id) "
    "ON CONFLICT (owner, name) DO UPDATE SET last_version = policy_names.last_version + 1, latest_id = :id "
    "RETURNING last_version"
)
_NAMED = select(policies).filter_by(owner=bindparam("owner"), name=bindparam("name"))
_LATEST = _NAMED.order_by(policies.c.version.desc()).limit(1)
_PINNED = _NAMED.filter_by(version=bindparam("version"))
_BEFORE = _LATEST.where(policies.c.version < bindparam("version"))
# For SQLite's own driver
_LATEST_ID = (
    "SELECT id, version FROM policies WHERE owner = ? AND name = ? AND version BETWEEN ? AND ? "
    "ORDER BY version DESC LIMIT 1"
)

_VERSIONS = ids.PagedByVersion(select(policies).filter_by(name=bindparam("name")), policies.c.owner, policies.c.version)
_LATEST_OF_EACH = ids.PagedQuery(
    select(policies).join(policy_names, policy_names.c.latest_id == policies.c.id),
    policy_names.c.owner,
    policy_names.c.latest_id,
)


@dataclass(frozen=True)
class PolicyDraft:
    """A policy that is ready to store. Encoding takes time, so it comes before the transaction."""

    name: str
    data: bytes
    summary: dict[str, Any]
    action_values: bytes = b""  # a blob of their own, which acting never loads

    @classmethod
    def of(cls, name: str, policy: StoredPolicy, values: ActionValues | None = None, **origin: Any) -> "PolicyDraft":
        summary = {"has_q_values": values is not None} | policy_format.summary(policy) | origin
        return cls(name, policy_format.encode(policy), summary, action_values_format.encode(values) if values else b"")


class Policies:
    def __init__(self, database: Database, cache_bytes: int) -> None:
        self._database, self._room = database, Room(cache_bytes)
        self._cache = BlobCache(database, "policy", policy_format.decode, self._room)
        self.action_values = BlobCache(database, "action values", action_values_format.decode, self._room)

    def add(
        self, connection: Connection, owner: str, drafts: Sequence[PolicyDraft], job_id: str | None = None
    ) -> list[dict[str, Any]]:
        """Stores each draft as its name's next version, and gives their rows."""
        rows: list[dict[str, Any]] = [{} for _ in drafts]
        # In the order of the names, so that two transactions never wait for each other
        for row, draft in sorted(zip(rows, drafts, strict=True), key=lambda pair: pair[1].name):
            row |= {"id": ids.new_id(), "owner": owner, "name": draft.name}
            row["version"] = connection.scalar(_NEXT_VERSION, row)
            row |= {"created_at": now(), "summary": draft.summary | {"job_id": job_id}}
        if rows:
            connection.execute(policies.insert(), rows)
            held = {
                (row["id"], name): data
                for row, draft in zip(rows, drafts, strict=True)
                for name, data in (("policy", draft.data), ("action values", draft.action_values))
            }
            blobs.add(connection, owner, held)
        return rows

    def row(self, owner: str, name: str, version: int | None) -> RowMapping:
        """A version's row, by default the latest. It is never cached, since other processes save and delete too."""
        query, wanted = _LATEST if version is None else _PINNED, {"owner": owner, "name": name, "version": version}
        with self._database.reading() as connection:
            if NAME.fullmatch(name) and (row := connection.execute(query, wanted).mappings().first()):
                return row
        raise _not_found(name, version)

    def load(self, owner: str, name: str, version: int | None) -> tuple[RowMapping, StoredPolicy]:
        for _ in range(2):  # the latest may be deleted just now, which uncovers another
            row = self.row(owner, name, version)
            if policy := self._cache.load(row["id"]):
                return row, policy
        raise _not_found(name, version)

    def at_hand(self, owner: str, name: str, version: int | None) -> tuple[int, StoredPolicy] | None:
        """A version's number and its policy, if that is in memory and the database is SQLite. Else use `load`.

        It suits the event loop, since a reader of SQLite's log never waits for a writer. SQLAlchemy's pool and
        its work on the query would take several times as long as the query.
        """
        # With anything in memory, the schema is known to be current.
        if not (self._room.items and self._quick_reader and NAME.fullmatch(name)):
            return None
        wanted = owner, name, version or 1, version or 2**63 - 1
        with suppress(sqlite3.Error):
            for policy_id, number in self._quick_reader.execute(_LATEST_ID, wanted).fetchall():
                return (number, policy) if (policy := self._cache.cached(policy_id)) else None
        return None

    @cached_property
    def _quick_reader(self) -> PoolProxiedConnection | None:
        engine = self._database.engine
        return engine.raw_connection() if engine.name == "sqlite" else None

    def version_before(self, owner: str, name: str, version: int) -> int | None:
        with self._database.reading() as connection:
            row = connection.execute(_BEFORE, {"owner": owner, "name": name, "version": version}).mappings().first()
        return row["version"] if row else None

    def page(self, owner: str, name: str | None, limit: int, cursor: str | None) -> ids.RowPage:
        """One name's versions, or without a name the latest version of each."""
        with self._database.reading() as connection:
            return (_LATEST_OF_EACH if name is None else _VERSIONS).page(connection, owner, limit, cursor, name=name)

    @despite_a_full_disk
    def delete(self, owner: str, name: str, version: int | None) -> None:
        """Deletes one version, or all. The name keeps its count, so that no number is ever used again."""
        self.row(owner, name, version)
        named = {"owner": owner, "name": name}
        wanted = named if version is None else named | {"version": version}
        with self._database.writing() as connection:
            connection.execute(select(policy_names).filter_by(**named).with_for_update())
            deleted = connection.scalars(policies.delete().filter_by(**wanted).returning(policies.c.id)).all()
            for policy_id in deleted:
                blobs.delete(connection, policy_id)
            latest_id = connection.scalar(_LATEST, named)
            connection.execute(policy_names.update().filter_by(**named).values(latest_id=latest_id))
        self._cache.forget(*deleted)
        self.action_values.forget(*deleted)


def _not_found(name: str, version: int | None) -> ServiceError:
    if version is None:
        return ServiceError("not-found", f"There is no stored policy {quote(name)}. GET /v1/policies lists them.")
    detail = f"There is no version {version} of a policy {quote(name)}. GET /v1/policies/{{name}}/versions lists them."
    return ServiceError("not-found", detail)
