"""Opens SQLite in WAL mode, checkpoints it safely, and keeps room on its disk for deleting.

Up to 3.51.2, a checkpoint that starts as another connection commits can lose that commit (sqlite.org/wal.html,
"The WAL-Reset Bug"). So no connection checkpoints by itself, and every checkpoint here holds the write lock.
"""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc

FILE_NAME = "markova.sqlite"
# The size past which the WAL is checkpointed, and to which it then shrinks
WAL_BYTES = 2**22
# A file that is given up when the disk is full. It covers a checkpoint, and the WAL that a deletion writes.
RESERVE_NAME, RESERVE_BYTES = "reserve", 2 * WAL_BYTES

_PRAGMAS = {
    "journal_mode": "WAL",
    "synchronous": "FULL",
    "foreign_keys": "ON",
    "journal_size_limit": WAL_BYTES,
    "wal_autocheckpoint": 0,
    "secure_delete": "FAST",  # some builds would otherwise write zeros over every deleted checkpoint
}


def open_engine(folder: Path, lock_seconds: float) -> Engine:
    path = folder / FILE_NAME
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": lock_seconds, "isolation_level": "IMMEDIATE"},
        max_overflow=-1,  # so that readers never queue behind waiting writers
        hide_parameters=True,
    )

    event.listen(engine, "connect", _configure)

    @event.listens_for(engine, "checkin")
    def checkpoint_after_writing(connection: sqlite3.Connection | None, record: Any) -> None:
        if connection and connection.total_changes != record.info.get("total_changes", 0):
            record.info["total_changes"] = connection.total_changes
            _checkpoint_if_due(connection, path)

    return engine


def require_room(connection: Connection, folder: Path) -> None:
    """Undoes a transaction that fits in the WAL but not in the database's file as well.

    No checkpoint could then empty the WAL, so no later write would find room, whatever was deleted.
    """
    size = connection.exec_driver_sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").scalar()
    growth = (size or 0) - (folder / FILE_NAME).stat().st_size
    if not _keep_reserve(folder, leaving=max(growth, 0)) and growth > 0:
        full = sqlite3.OperationalError("database or disk is full")
        full.sqlite_errorname = "SQLITE_FULL"
        raise exc.OperationalError(None, None, full)


def make_room(folder: Path) -> None:
    """Gives up the reserve and empties the WAL, which a failed write may have left as large as the disk allowed."""
    (folder / RESERVE_NAME).unlink(missing_ok=True)
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path := folder / FILE_NAME)) as connection:
        _configure(connection)
        _checkpoint(connection, path, patience=5)
        # The first write after a checkpoint starts the WAL afresh, and shrinks it. Nothing reads this number.
        connection.execute("PRAGMA user_version=0")
    _keep_reserve(folder, leaving=RESERVE_BYTES)


def _keep_reserve(folder: Path, leaving: int) -> bool:
    """Whether this many bytes are free beside the reserve, which is then made if it is missing."""
    reserve, (total, _, free) = folder / RESERVE_NAME, shutil.disk_usage(folder)
    missing = 0 if reserve.exists() else min(RESERVE_BYTES, total // 8)
    if free < leaving + missing:
        return False
    if missing:
        with suppress(OSError):
            reserve.write_bytes(os.urandom(missing))  # zeros would take no room on a disk that compresses
    return True


def _configure(connection: sqlite3.Connection, _record: Any = None) -> None:
    for name, value in _PRAGMAS.items():
        connection.execute(f"PRAGMA {name}={value}")


# For every engine, since DBOS makes its own to migrate its tables.
@event.listens_for(Engine, "connect")
def _stop_automatic_checkpoints(connection: Any, _record: Any) -> None:
    if isinstance(connection, sqlite3.Connection):
        _, _, file = connection.execute("PRAGMA database_list").fetchone()
        if Path(file).name == FILE_NAME:
            connection.execute("PRAGMA wal_autocheckpoint=0")


def _checkpoint_if_due(connection: sqlite3.Connection, path: Path) -> None:
    """Checkpoints a large WAL, unless another writer has the lock and will do so itself."""
    with suppress(OSError, sqlite3.OperationalError):
        if Path(f"{path.resolve()}-wal").stat().st_size > WAL_BYTES:
            _checkpoint(connection, path, patience=0)


def _checkpoint(connection: sqlite3.Connection, path: Path, patience: float) -> None:
    """A second connection holds the lock, because a FULL checkpoint that cannot get it goes ahead without."""
    with closing(sqlite3.connect(path, timeout=patience)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
