"""Opens the database, and brings its schema up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event

from markova_service.settings import Settings

# How long a writer waits for another, which may be storing a large model
LOCK_SECONDS = 120


class Database:
    """Connects at first use, so that what needs no database never waits for one."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.data_dir
        self._engine = _sqlite(self._folder / "markova.sqlite")
        self._is_current = False

    @property
    def engine(self) -> Engine:
        if not self._is_current:
            with self.lock("schema"):
                _migrate(self._engine)
            self._is_current = True
        return self._engine

    @property
    def reads_at_once(self) -> bool:
        """Whether a read waits for neither a network nor a writer, so that the event loop may do a small one."""
        return self._is_current and self._engine.dialect.name == "sqlite"

    def lock(self, name: str) -> FileLock:
        """Excludes the other processes that share the data folder, and other threads."""
        return FileLock(self._folder / "locks" / name)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction, which is on disk when the block ends. SQLite runs one at a time, so keep it short."""
        with self.engine.begin() as connection:
            _take_write_lock(connection)
            yield connection


def _sqlite(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": LOCK_SECONDS, "isolation_level": "IMMEDIATE"},
        max_overflow=-1,  # so that readers never queue behind waiting writers
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={2**26}"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _take_write_lock(connection: Connection) -> None:
    """SQLite's driver would leave reads and schema changes outside the transaction."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _migrate(engine: Engine) -> None:
    from alembic import command, config  # slow to import, and not needed to start solving

    with engine.begin() as connection:
        _take_write_lock(connection)
        setup = config.Config(attributes={"connection": connection})
        setup.set_main_option("script_location", "markova_service.storage:migrations")
        command.upgrade(setup, "head")
