"""Ids that sort by age, and the pages that follow from them."""

import re
import secrets
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, Table, false, select

PATTERN = r"^[0-9a-f]{32}$"


def new_id() -> str:
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


def owned(table: Table, owner: str, given_id: str) -> ColumnElement[bool]:
    """Picks a row by an id that a caller sent, which may be text that a database would refuse."""
    return (table.c.id == given_id) & (table.c.owner == owner) if re.fullmatch(PATTERN, given_id) else false()


def page(
    connection: Connection, table: Table, owner: str, limit: int, cursor: str | None, **equal: Any
) -> tuple[Sequence[RowMapping], str | None]:
    """The newest rows that are older than the cursor, and the next cursor if there are more."""
    query = select(table).filter_by(owner=owner, **equal).order_by(table.c.id.desc()).limit(limit + 1)
    rows = connection.execute(query.where(table.c.id < cursor) if cursor else query).mappings().all()
    return rows[:limit], rows[limit - 1]["id"] if len(rows) > limit else None
