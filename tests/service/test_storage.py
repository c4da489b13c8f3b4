"""The stored forms, which later releases must go on reading."""

import io
import json
import os
import sqlite3
from contextlib import closing, suppress
from dataclasses import fields

import numpy as np
import pytest
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from markova import Model, builtin, from_gymnasium, from_table, solve
from markova_service.errors import ServiceError
from markova_service.settings import Settings
from markova_service.storage import blobs, tables
from markova_service.storage.database import Database
from markova_service.storage.formats import model_format
from markova_service.storage.models import Models, encode_model
from markova_service.storage.schema import VERSION_TABLE


@pytest.fixture
def database(tmp_path, new_database):
    (folder := tmp_path / "50% odd? #name").mkdir()
    return Database(Settings(data_dir=folder, **new_database()))


def add(database, models, model, owner="ann"):
    with database.writing() as connection:
        return models.add(connection, owner, encode_model(model))["id"]


def test_the_migrations_make_the_schema_that_the_code_expects(database):
    with database.reading() as connection:
        assert (
            compare_metadata(
                MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}), tables.metadata
            )
            == []
        )


def test_a_database_of_a_later_release_is_left_alone(tmp_path, new_database):
    settings = Settings(data_dir=tmp_path, **new_database())
    with Database(settings).writing() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(ServiceError, match="later release"), Database(settings).reading():
        pass


@pytest.fixture
def shared(tmp_path, new_database):
    """The settings for an empty database, and another application's engine on it."""
    settings = Settings(data_dir=tmp_path, **new_database())
    url = settings.database_url.get_secret_value().replace("postgresql:", "postgresql+psycopg:")
    return settings, create_engine(url or f"sqlite:///{tmp_path}/markova.sqlite")


@pytest.mark.parametrize("revision", ["3f2a9c1d", "0001"])
def test_another_application_s_revision_is_neither_read_nor_changed(shared, revision):
    settings, theirs = shared
    with theirs.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE alembic_version AS SELECT '{revision}' AS version_num")
    for database in (Database(settings), Database(settings)):
        add(database, Models(database, 0), builtin("forest"))
    with theirs.connect() as connection:
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").all() == [(revision,)]


def test_another_application_s_table_with_one_of_our_names_is_named(shared):
    settings, theirs = shared
    with theirs.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE logs (line text)")
    with pytest.raises(ServiceError, match="another application's table 'logs'"):
        Database(settings).upgrade()


def test_a_database_of_the_first_release_is_upgraded_where_that_release_will_see_it(shared):
    settings, engine = shared
    with engine.begin() as connection:
        setup = config.Config(attributes={"connection": connection})
        setup.set_main_option("script_location", "markova_service.storage:migrations")
        command.upgrade(setup, "0001")
        connection.exec_driver_sql(f"ALTER TABLE {VERSION_TABLE} RENAME TO alembic_version")
    with Database(settings).reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").scalar_one() > "0001"


def test_format_1_is_read():
    """Never change this archive. Working costs 2 and, half the time, ends the episode."""
    header = {"format": 1, "minimise": True, "reward_slack": 0.0, "labels": {"actions": ["work"]}}
    indices = {"first_pair": [0, 1, 1], "action": [0], "first_outcome": [0, 2], "next_state": [0, 1]}
    np.savez(
        archive := io.BytesIO(),
        header=np.frombuffer(json.dumps(header).encode(), np.uint8),
        states=np.array([7, 9], np.int64),
        mean_reward=np.array([-2.0]),
        probability=np.array([0.5, 0.5]),
        **{name: np.array(values, np.uint32) for name, values in indices.items()},
    )
    solution = solve(model_format.decode(archive.getvalue()), discount=0.5)
    assert (solution.states.tolist(), solution.policy.tolist()) == ([7, 9], ["work", None])
    assert solution.values == pytest.approx([2 / 0.75, 0], abs=1e-6)


def mixed_labels():
    outcomes = {"state": ["né\0", "né\0", 2**62], "action": [1, 1, "go"], "next_state": [2**62, "né\0", "né\0"]}
    amounts = {"probability": [0.5, 0.5, 1], "cost": [1, 2, 3], "noise_std": [0, 1, 2]}
    return from_table(outcomes | amounts | {"terminated": [False, False, True]}, start="né\0")


@pytest.mark.parametrize("make", [mixed_labels, lambda: builtin("cliff_walking"), lambda: from_gymnasium("Taxi-v4")])
def test_a_model_comes_back_as_it_was(make):
    model = make()
    back = model_format.decode(model_format.encode(model))
    assert type(back) is type(model)
    for name in (field.name for field in fields(model) if field.init):
        np.testing.assert_array_equal(getattr(back, name), getattr(model, name), strict=True, err_msg=name)


def test_a_model_is_its_owners_alone_and_a_deletion_reaches_every_cache(database):
    here, there = Models(database, 2**20), Models(database, 2**20)
    stored = add(database, here, builtin("forest"))
    assert isinstance(model := there.find("ann", stored), Model)
    assert there.find("ann", stored) is model
    assert there.find("bob", stored) is None
    with pytest.raises(ServiceError, match="no stored model"):
        here.delete("bob", stored)
    here.delete("ann", stored)
    assert there.find("ann", stored) is None


def test_the_cache_is_bounded(database):
    models = Models(database, 2**17)
    large = add(database, models, builtin("garnet", states=1000))
    assert models.find("ann", large) is not models.find("ann", large)
    first, *others = (add(database, models, builtin("forest")) for _ in range(10))
    model = models.find("ann", first)
    assert all(models.find("ann", other) for other in others)
    assert models.find("ann", first) is not model


def test_the_bytes_of_each_owner_are_counted_as_they_come_and_go(database):
    def counted():
        with database.reading() as connection:
            return dict(connection.exec_driver_sql("SELECT owner, stored_bytes FROM usage").all())

    models, size = Models(database, 0), len(model_format.encode(builtin("forest")))
    first, _, _ = (add(database, models, builtin("forest"), owner) for owner in ("ann", "ann", "bob"))
    with suppress(KeyError), database.writing() as connection:
        blobs.add(connection, "ann", {("undone", "result"): b"never stored"})
        raise KeyError
    assert counted() == {"ann": 2 * size, "bob": size}
    models.delete("ann", first)
    for data in (bytes(blobs.PIECE_BYTES + 1), b"123"):
        with database.writing() as connection:
            blobs.replace(connection, "bob", "job", "checkpoint", data)
    assert counted() == {"ann": size, "bob": size + 3}


def test_sqlite_is_checkpointed_only_under_the_write_lock(tmp_path):
    database, path, found = Database(Settings(data_dir=tmp_path)), tmp_path / "markova.sqlite", []

    def note_lock(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    found.append("free")
                except sqlite3.OperationalError:
                    found.append("held")

    for _ in range(20):
        with database.writing() as connection:
            connection.connection.set_trace_callback(note_lock)
            blobs.replace(connection, "ann", "job", "checkpoint", os.urandom(2**20))
        assert (tmp_path / "markova.sqlite-wal").stat().st_size < 6 * 2**20
    assert set(found) == {"held"}
    for engine in (database.engine, create_engine(database.engine.url)):  # the queue migrates through its own
        with engine.connect() as connection:
            assert connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 0
