"""What only a store on PostgreSQL has to get right."""

import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys

import psycopg
import pytest
from sqlalchemy import text

from tasktree.store.active import claims, deliveries, offers
from tasktree.store.database import StoreError
from tasktree.store.engines.postgres_connection import driver_of
from tasktree.store.opening import Location, open_store
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRole
from tasktree.store.sql import counters
from tests.postgres import PASSWORD, PostgresServer
from tests.receivers import reserved_port
from tests.store.making import add, new_job

_RELATIONS = "SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace"


@pytest.fixture
def location(postgres_url, tmp_path):
    return Location(postgres_url, tmp_path / ".tasktree")


def at(url, location):
    return Location(url, location.state_folder)


def test_reading_an_empty_database_creates_nothing(location, postgres):
    with open_store(location, create=False) as store, store.read() as tx:
        assert counters.get(tx, "job") == 0
    assert postgres.sql(location.address, _RELATIONS) == [(0,)]


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg"])
def test_other_spellings_of_the_url_reach_the_same_store(store, location, scheme):
    add(store, new_job())
    with open_store(at(location.address.replace("postgresql", scheme), location)) as same, same.read() as tx:
        assert counters.get(tx, "job") == 1


def test_sites_in_two_schemas_share_neither_tables_nor_lock(store, location, postgres):
    other = at(f"{location.address}?options=-csearch_path%3Dother", location)
    with pytest.raises(StoreError, match="no schema"):
        open_store(other)
    postgres.sql(location.address, "CREATE SCHEMA other")
    with store.write() as tx:
        with open_store(other, patience=0) as second:
            add(second, new_job())
        assert counters.get(tx, "job") == 0


def test_another_programs_tables_are_left_alone(location, postgres):
    postgres.sql(location.address, "CREATE TABLE jobs (title text)")
    with pytest.raises(StoreError, match="another program's table jobs"):
        open_store(location)
    assert postgres.sql(location.address, _RELATIONS) == [(1,)]


def test_finding_the_next_jobs_reads_few_rows_though_the_statistics_are_old(store):
    add(
        store,
        *(
            new_job(f"s{number % 4 and number}", mutex=f"m{number % 3}" if number % 2 else None)
            for number in range(2000)
        ),
    )
    read = text("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'jobs'")
    with store.write() as tx:
        before = tx.connection.scalar(read)
        offered = [claim.job for claim in claims.ready(tx, ["here"], sync=False, most=8)]
        offers.reconsider(tx, offered + claims.first_ready(tx, ["here"]))
        assert tx.connection.scalar(read) - before < 200


def test_procrastinates_schema_follows_its_release_but_spares_running_agents(
    store, location, monkeypatch, tmp_path
):
    (before := tmp_path / "99.00.00_01_pre_add.sql").write_text("CREATE TABLE added (n int); SELECT 5 % 2")
    (after := tmp_path / "99.00.00_50_post_drop.sql").write_text("DROP TABLE added")
    known = deliveries._migrations()
    monkeypatch.setattr(deliveries, "_migrations", lambda: known | {99000001: before, 99000050: after})

    def has_table():
        with open_store(location) as opened, opened.read() as tx:
            return tx.connection.scalar(text("SELECT to_regclass('added') IS NOT NULL"))

    with store.write() as tx:
        agents.beat(tx, running := agents.new("a", AgentRole.SERVICE, tx.now))
    assert has_table()
    with store.write() as tx:
        agents.stop(tx, running.id, tx.now)
    assert not has_table()


def test_a_client_outlives_a_restart_of_the_database(store, postgres):
    add(store, new_job())
    postgres.restart()
    assert add(store, new_job()) == [2]


_FREEZE = """
import os, pathlib, signal, sys
from tasktree.store.engines.postgres_connection import driver_of
from tasktree.store.opening import Location, open_store

def rows():
    yield (1,)
    os.kill(os.getpid(), signal.SIGSTOP)

with open_store(Location(sys.argv[1], pathlib.Path(sys.argv[2]))).write() as tx:
    print(flush=True)
    if sys.argv[3] == "after a batch":
        tx.ask(("SELECT 1", None), ("SELECT 2", None))
    if sys.argv[3] == "in a batch":
        driver_of(tx.connection).cursor().executemany("SELECT %s", rows())
    list(rows())
"""


@pytest.mark.parametrize("when", ["at once", "in a batch", "after a batch"])
@pytest.mark.slow
def test_a_writer_frozen_in_its_transaction_blocks_no_other(store, location, monkeypatch, when):
    monkeypatch.setenv("TASKTREE_LEASE", "8")  # The frozen transaction is ended after a quarter of it.
    command = [sys.executable, "-c", _FREEZE, location.address, location.state_folder, when]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as frozen:
        try:
            assert frozen.stdout.readline()
            with open_store(location) as patient:
                assert add(patient, new_job()) == [1]
        finally:
            frozen.kill()


def test_a_server_that_stops_answering_is_given_up(store):
    with store.read() as tx:
        driver = driver_of(tx.connection)
    driver.longest_silence, backend = 0.3, driver.info.backend_pid
    try:
        with pytest.raises(StoreError, match="no answer"), store.read() as tx:
            os.kill(backend, signal.SIGSTOP)
            counters.get(tx, "job")
    finally:
        os.kill(backend, signal.SIGCONT)
    assert add(store, new_job()) == [1]


def test_statements_sent_together_outlast_errors_large_batches_and_many_plans(store):
    with store.read() as tx:
        driver = driver_of(tx.connection)
    before, after = ("SELECT %s::int + 1", (1,)), ("SELECT %(text)s || '%%'", {"text": "é"})
    with pytest.raises(psycopg.errors.DivisionByZero):
        driver.exchange([before, ("SELECT 1 / %s", (0,)), after])
    assert driver.exchange([before, after]) == [[(2,)], [("é%",)]]

    large = "x" * 100_000  # Together they fill the socket's buffers in both directions.
    assert driver.exchange([("SELECT %s::text", (large,))] * 200) == [[(large,)]] * 200

    for number in range(500):
        assert driver.exchange([(f"SELECT {number}", ()), before]) == [[(number,)], [(2,)]]
    assert driver.execute("SELECT count(*) FROM pg_prepared_statements").fetchone()[0] < 250

    with pytest.raises(psycopg.errors.AdminShutdown):
        driver.exchange([("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)", None), before])
    assert add(store, new_job()) == [1]


def test_no_message_holds_the_password(location):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        away = f"postgresql://me:{PASSWORD}@127.0.0.1:{unused.getsockname()[1]}/site"
        url = location.address
        for wrong in (
            away,
            f"{url}-missing",
            f"{url}?nonsense=1",
            url.replace(PASSWORD, f"{PASSWORD}%zz"),
            url.replace(PASSWORD, f"x@{PASSWORD}"),
            url.replace(PASSWORD, f"x/{PASSWORD}"),
            url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}x",
        ):
            with pytest.raises(StoreError) as caught:
                open_store(at(wrong, location))
            assert PASSWORD not in str(caught.value)


def test_a_missing_extra_is_named(location, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(StoreError, match=r"tasktree-scheduler\[postgres\]"):
        open_store(location)


def test_a_database_that_cannot_hold_all_text_is_refused(location, postgres):
    postgres.sql(postgres.url(), "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    with pytest.raises(StoreError, match="encoding LATIN1"):
        open_store(at(postgres.url("latin"), location))


@pytest.mark.slow
def test_of_several_hosts_one_that_cannot_be_written_is_passed_over(location, postgres):
    name = location.address.rpartition("/")[2]
    with PostgresServer() as standby:
        standby.sql(standby.url(), f"CREATE DATABASE {name}")
        standby.sql(standby.url(), f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        with open_store(at(location.address.replace("@", f"@127.0.0.1:{standby.port},"), location)) as store:
            assert add(store, new_job()) == [1]


def test_a_heartbeat_does_not_wait_for_other_writers(store, location):
    with open_store(location, patience=0) as own, store.write():
        with own.write_unlocked() as tx:
            agents.beat(tx, me := agents.new("here", agents.AgentRole.SERVICE, tx.now))
        with own.read() as tx:
            assert [agent.id for agent in agents.unstopped(tx)] == [me.id]


@pytest.mark.slow
def test_a_user_with_its_own_schema_shares_a_database_through_pgbouncer(site, location, postgres):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("needs PgBouncer: apt install pgbouncer")
    postgres.sql(location.address, "CREATE TABLE jobs (title text)")
    postgres.sql(
        location.address, f"CREATE USER shop PASSWORD '{PASSWORD}'; CREATE SCHEMA AUTHORIZATION shop"
    )
    with reserved_port() as free:
        port = free.getsockname()[1]
    (postgres.folder / "users").write_text(f'"shop" "{PASSWORD}"\n')
    (config := postgres.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {postgres.folder}/users\n"
    )
    site.config(store=f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/{location.address.rpartition('/')[2]}")
    site.command("BackUp", Type="tasktree.commands.BackUpStore")
    site.schedule("Nightly", Command="BackUp")
    with subprocess.Popen([program, config], stderr=subprocess.PIPE, text=True, **postgres.account) as pooler:
        try:
            assert any("process up" in line for line in pooler.stderr)
            site.once()
            site.cli("store", "restore", *(site.folder / ".tasktree/backups").iterdir())
        finally:
            pooler.kill()
    assert postgres.sql(location.address, "SELECT name FROM shop.jobs") == [("Nightly",)]
    assert postgres.sql(location.address, _RELATIONS) == [(1,)]
