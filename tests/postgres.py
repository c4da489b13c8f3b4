"""A PostgreSQL server of our own, on a free loopback port, in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from tests.server import free_port

# PostgreSQL refuses to run as root.
USER = "postgres" if os.geteuid() == 0 else None


class Postgres:
    def __init__(self, folder):
        self.port, self._folder, self._numbers = free_port(), folder, count()
        self._run("initdb", "--no-sync", "--auth=trust", "--username=markova", "--encoding=UTF8")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "--options", options, "--log", self._folder / "log")

    def stop(self, mode="fast"):
        """The mode `immediate` is a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def new_database(self):
        """The setting that selects an empty database."""
        server, name = f"postgresql://markova@127.0.0.1:{self.port}", f"markova_{next(self._numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return {"database_url": f"{server}/{name}"}

    def _run(self, program, *arguments):
        debian = max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"), default=None)
        command = [debian or program, "--pgdata", self._folder / "data", *arguments]
        subprocess.run(command, check=True, user=USER, cwd=self._folder, stdout=subprocess.DEVNULL)


@contextmanager
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            if Path(folder, "data", "postmaster.pid").exists():
                server.stop("immediate")
