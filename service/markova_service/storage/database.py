"""Opens the database, SQLite or PostgreSQL, and brings its schema up to date."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec

from filelock import FileLock
from sqlalchemy import Connection, Engine, create_engine, event, exc, func, make_url, select, text
from sqlalchemy.engine import ExceptionContext

from markova_service.errors import ServiceError
from markova_service.settings import Settings
from markova_service.storage import ids, sqlite, usage

# How long a writer waits for another, which may be storing a large model
LOCK_SECONDS = 120
# PostgreSQL ends the transaction of a process that has been frozen for this long, and so frees its locks.
FROZEN_SECONDS = 60
# The most that a process opens to PostgreSQL, unless it says otherwise
CONNECTIONS = 20

Parameters = ParamSpec("Parameters")

_SCHEMA_LOCK = int.from_bytes(b"markova")

# The database is out of reach, or out of space. Trying again later may work.
UNAVAILABLE = (exc.OperationalError, exc.TimeoutError)


class Database:
    """The database. It connects at first use, so that what needs none never waits for one."""

    def __init__(self, settings: Settings, connections: int = CONNECTIONS) -> None:
        self.client_id = ids.new_id()
        self._folder, self._is_current = settings.data_dir, False
        self._is_sqlite = not (url := settings.database_url.get_secret_value())
        if self._is_sqlite:
            self._engine = self._reader = sqlite.open_engine(self._folder, LOCK_SECONDS)
        else:
            self._engine = _postgresql(url, self.client_id, connections)
            self._reader = self._engine.execution_options(isolation_level="AUTOCOMMIT")

    @property
    def engine(self) -> Engine:
        self.upgrade()
        return self._engine

    def upgrade(self) -> None:
        if not self._is_current:
            with self._making_room(), self.changing_schema():
                if not self._is_current:
                    _migrate(self._engine)
                self._is_current = True

    def lock(self, name: str) -> FileLock:
        """A lock that excludes other threads, and the other processes that share the data folder."""
        return FileLock(self._folder / "locks" / name)

    @contextmanager
    def changing_schema(self) -> Iterator[None]:
        """Holds the lock on changing the schema, against every process on any machine."""
        if self._is_sqlite:
            with self.lock("schema"):
                yield
            return
        with self._reader.connect() as connection:
            connection.detach()  # so that it closes, and the lock goes with it
            # Polls, because building an index concurrently would wait for a statement that waits for the lock.
            while not connection.scalar(select(func.pg_try_advisory_lock(_SCHEMA_LOCK))):
                time.sleep(0.05)
            yield

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        self.upgrade()
        with self._reader.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction, which is on disk when the block ends. SQLite runs one at a time, so keep it short."""
        self.upgrade()
        with self._making_room(), self._engine.begin() as connection:
            _take_write_lock(connection)
            usage.begin(connection)
            yield connection
            usage.settle(connection)
            if self._is_sqlite and usage.has_grown(connection):
                sqlite.require_room(connection, self._folder)

    @contextmanager
    def _making_room(self) -> Iterator[None]:
        """Frees what can be freed if the block finds the disk full, so that a small write may then succeed."""
        try:
            yield
        except exc.OperationalError as error:
            if self._is_sqlite and _is_disk_full(error):
                sqlite.make_room(self._folder)
            raise

    def disconnect(self, client_id: str) -> None:
        """Ends another process's transactions. SQLite cannot."""
        if not self._is_sqlite:
            theirs = "application_name = :name AND usename = current_user"
            ending = text(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {theirs}")
            with self.reading() as connection:
                connection.execute(ending, {"name": f"markova {client_id}"})


def despite_a_full_disk(delete: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """Tries a deletion again if the disk was full, since its failure has made room."""

    @wraps(delete)
    def twice(*arguments: Parameters.args, **named: Parameters.kwargs) -> None:
        try:
            delete(*arguments, **named)
        except exc.OperationalError as error:
            if not _is_disk_full(error):
                raise
            delete(*arguments, **named)

    return twice


def cause_of(error: Exception) -> str:
    """Why the database cannot be used, for the log. The statement and its parameters are left out."""
    return str(getattr(error, "orig", error))


def outage_of(error: Exception) -> ServiceError:
    """What a caller is told of one of the `UNAVAILABLE` errors."""
    if _is_disk_full(error):
        detail = "The database's disk is full, or takes no more. Nothing was stored. Delete something, or try later."
        return ServiceError("disk-full", detail)
    detail = "The database is out of reach. The service's log has the cause. Try again later."
    return ServiceError("service-unavailable", detail)


def _is_disk_full(error: Exception) -> bool:
    driver = getattr(error, "orig", None)
    code = getattr(driver, "sqlite_errorname", None) or getattr(driver, "sqlstate", None)
    return code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100")


def _postgresql(given: str, client_id: str, connections: int) -> Engine:
    url = make_url(given).set(drivername="postgresql+psycopg")
    # A server that has vanished is noticed in seconds. The URL may say otherwise.
    patience = {"connect_timeout": "3", "tcp_user_timeout": "15000", "keepalives_idle": "5", "keepalives_interval": "2"}
    engine = create_engine(
        url.set(query={**patience, **url.query, "application_name": f"markova {client_id}", "client_encoding": "utf8"}),
        pool_size=5,
        max_overflow=connections - 5,
        pool_timeout=10,
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.execute(f"SET lock_timeout = '{LOCK_SECONDS}s'")
        connection.execute(f"SET idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s'")
        connection.commit()

    @event.listens_for(engine, "handle_error")
    def classify(context: ExceptionContext) -> None:
        """Counts as an outage the other ways to lose the server, such as its having become a standby."""
        is_read_only = getattr(context.original_exception, "sqlstate", None) == "25006"
        if (context.is_disconnect or is_read_only) and not context.is_pre_ping:
            context.is_disconnect = True
            raise exc.OperationalError(None, None, context.original_exception)

    return engine


def _take_write_lock(connection: Connection) -> None:
    """Begins SQLite's transaction, outside which its driver would leave reads and schema changes."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _migrate(engine: Engine) -> None:
    from markova_service.storage import schema  # slow to import, and not needed to start solving

    with engine.begin() as connection:
        _take_write_lock(connection)
        schema.upgrade(connection)
        if connection.dialect.name == "postgresql":
            # libpq has defaults for the database's name, but the queue needs it in the URL.
            engine.url = engine.url.set(database=connection.connection.dbapi_connection.info.dbname)  # type: ignore[union-attr]
