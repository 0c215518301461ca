"""A throwaway PostgreSQL server on loopback, for tests, benchmarks and the fault suite.

    with PostgresServer() as server:
        url = server.new_database()

A test gets the same from the fixtures `postgres` and `postgres_url`, or with the tables made from `store_url`.
"""

import contextlib
import importlib.util
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

PASSWORD = "farm-s3cret"

# A commit still outlasts a crash of the server, though not one of the machine.
_QUICK_SETTINGS = {"fsync": "off", "full_page_writes": "off", "wal_level": "minimal", "max_wal_senders": 0}


def programs():
    """The folder of the newest installed server, or None."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda file: float(file.parts[-3]))
    initdb = found[-1] if found else shutil.which("initdb")
    return initdb and Path(initdb).resolve().parent


def _account():
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


class PostgresServer:
    def __init__(self, *, durable=False):
        """`durable` keeps PostgreSQL's defaults, such as syncing each commit, as a benchmark must."""
        self._programs = programs()
        if self._programs is None:
            raise RuntimeError(
                "PostgreSQL's initdb was not found; install the server (apt install postgresql)."
            )
        self.account = _account()
        self._durable = durable
        self._numbers = itertools.count(1)
        self._process = None
        self.folder = Path(tempfile.mkdtemp(prefix="tasktree-postgres-"))
        if self.account:
            os.chown(self.folder, self.account["user"], self.account["group"])
        (self.folder / "password").write_text(PASSWORD)
        login = "scram-sha-256" if durable else "md5"  # SCRAM makes each connection slow on purpose.
        options = f"-D data -U tasktree -A {login} --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [self._programs / "initdb", *options.split()],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            check=True,
            **self.account,
        )
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://tasktree:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, template="template1"):
        """The URL of a copy of the template, which by default is empty."""
        name = f"site{next(self._numbers)}"
        # From version 15 it would copy page by page, which takes twice as long.
        how = "STRATEGY FILE_COPY" if int((self.folder / "data/PG_VERSION").read_text()) >= 15 else ""
        self.sql(self.url(), f"CREATE DATABASE {name} TEMPLATE {template} {how}")
        return self.url(name)

    def sql(self, url, statement):
        """Run one statement, and return its rows if it has any."""
        import psycopg

        with psycopg.connect(url, autocommit=True, connect_timeout=10) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        import psycopg

        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            **({} if self._durable else _QUICK_SETTINGS),
        }
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                [self._programs / "postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.account,
            )
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(psycopg.OperationalError):
                self.sql(self.url(), "SELECT 1")
                return
            time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start:\n{(self.folder / 'log').read_text()[-2000:]}")

    def stop(self, *, crash=False):
        """Its data stays, for `start`."""
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait(60)

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def with_long_lease(open_store, where):
    """A store on which a test may keep a transaction open while it does other things.

    PostgreSQL ends a transaction that is idle for a quarter of the lease, which a busy machine soon reaches.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TASKTREE_LEASE", "600")
        return open_store(where)


@pytest.fixture(scope="session")
def postgres():
    if not (programs() and importlib.util.find_spec("procrastinate")):
        pytest.skip("needs PostgreSQL: apt install postgresql, and pip install -e '.[postgres]'")
    with PostgresServer() as server:
        # Otherwise it visits each of the databases that earlier tests have left, once a minute.
        server.sql(server.url(), "ALTER SYSTEM SET autovacuum = off")
        server.sql(server.url(), "SELECT pg_reload_conf()")
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    return postgres.new_database()


@pytest.fixture(scope="session")
def store_template(postgres, tmp_path_factory):
    from tasktree.store.opening import Location, open_store

    url = postgres.new_database()
    open_store(Location(url, tmp_path_factory.mktemp("template") / ".tasktree")).close()
    return url.rpartition("/")[2]


@pytest.fixture
def store_url(postgres, store_template):
    """A database that holds a new store. Copying one is several times quicker than running the migrations."""
    return postgres.new_database(store_template)
