"""The ways in which operators give Markova a PostgreSQL."""

import time

import psycopg
import pytest
from alembic import command, config
from sqlalchemy import NullPool, create_engine

from markova_service.storage.schema import VERSION_TABLE
from markova_service.storage.tables import jobs, now
from markova_service.workers.worker import CONNECTIONS
from tests.manual import ROOT
from tests.server import serving
from tests.service.support import MACHINE, answer, created, learn, result_of, rows

MODEL = {"transitions": rows(MACHINE)}
BUSIEST = "SELECT count(*) FROM pg_stat_activity JOIN workers ON application_name = 'markova ' || workers.id"


@pytest.fixture
def url(new_database):
    return new_database().get("database_url") or pytest.skip("needs --postgresql")


def test_a_url_with_no_database_name_means_what_it_does_to_libpq(url, monkeypatch):
    address, _, name = url.rpartition("/")
    monkeypatch.setenv("PGDATABASE", name)
    with serving(database_url=address, job_workers=1) as server, server.client() as api:
        result_of(api, created(learn(api, MODEL)))
        assert server.query("SELECT current_database(), count(*) FROM jobs") == [(name, 1)]
        assert ("None",) not in server.query("SELECT datname FROM pg_database")


def test_a_schema_keeps_it_apart_and_a_worker_keeps_to_the_manual_s_connections(url):
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE jobs (theirs text); CREATE SCHEMA ours")
    with serving(database_url=f"{url}?options=-csearch_path=ours", job_workers=1) as server, server.client() as api:
        jobs, held = [created(learn(api, MODEL)) for _ in range(10)], []
        for job in jobs:
            result_of(api, job)
            held += server.query(BUSIEST)[0]
        time.sleep(2)
        held += server.query(BUSIEST)[0]
        assert server.query("SELECT * FROM public.jobs") == []
    assert 0 < max(held) <= CONNECTIONS
    assert f"{CONNECTIONS} connections for each worker" in (ROOT / "docs" / "deploying.md").read_text()


def test_an_earlier_schema_is_migrated_with_its_jobs(url):
    setup = config.Config()
    setup.set_main_option("script_location", "markova_service.storage:migrations")
    with create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool).begin() as connection:
        setup.attributes["connection"] = connection
        command.upgrade(setup, "0001")
        connection.exec_driver_sql(f"ALTER TABLE {VERSION_TABLE} RENAME TO alembic_version")  # as it was released
        old = {"id": "1" * 32, "owner": "default", "kind": "solve", "status": "cancelled", "created_at": now()}
        connection.execute(
            jobs.insert(), old | {"progress": 0, "cancel_requested": True, "crashes": 0, "ended_at": now()}
        )
    with serving(database_url=url, job_workers=1) as server, server.client() as api:
        new = created(learn(api, {"builtin": "forest"}))
        assert result_of(api, new)["method"] == "q_learning"
        listed = answer(api.get("/v1/jobs"))["items"]
    assert {job["id"]: job["method"] for job in listed} == {new: "q_learning", old["id"]: None}
