"""A store that cannot be written for a while."""

import contextlib
import shutil
import sqlite3
import time

from tests.database_proxy import DatabaseProxy, is_commit
from tests.faults import disks
from tests.faults.processes import wait_for


def full_disk(rig):
    """The disk of the site and of the store fills up."""
    folders = [rig.site]
    mounted = disks.mount_small_disk(rig.stack, rig.site)
    rig.prepare()
    if mounted and rig.postgres:
        folders.append(_move_tables_to_a_small_disk(rig))
    rig.start()
    rig.allowed.outage = True
    if mounted:
        with disks.filled(*folders) as fill_again:
            wait_for(lambda: fill_again() or rig.noted("refused"), "the full disk to be felt")
            ends = time.monotonic() + rig.pick(15, 2)
            wait_for(lambda: fill_again() or time.monotonic() > ends, "the fault to end")
        rig.caused["full disks"] += 1
    else:
        with disks.writes_refused(rig.agents["a"].pid):
            time.sleep(rig.pick(15, 3))
        rig.caused["limits on the agent's file size"] += 1


def locked(rig):
    """Another process holds the store's lock for longer than any writer waits."""
    rig.prepare()
    rig.start()
    rig.allowed.outage = True
    time.sleep(rig.random.random())
    with contextlib.closing(_lock(rig)):
        _await_complaint(rig, rig.pick(40, 2))
    rig.caused["locks"] += 1


def away(rig):
    """The database crashes, and is back a minute later."""
    rig.prepare(servers=2)
    rig.shorten_lease()
    rig.start()
    rig.allowed.outage = True
    time.sleep(rig.random.random())
    rig.postgres.stop(crash=True)
    try:
        _await_complaint(rig, rig.pick(60, rig.lease * 1.25))
    finally:
        rig.postgres.start()
    rig.caused["outages"] += 1


def flaky_link(rig):
    """The link to the database is slow, drops its connections, and loses the answers to commits."""
    rig.prepare(servers=2)
    link = rig.stack.enter_context(DatabaseProxy(rig.settings().store))
    rig.launcher = ["env", f"TASKTREE_STORE={link.url}"]
    rig.start()
    rig.allowed.outage = True

    def loses_the_answer(state, request):
        is_lost = is_commit(request) and rig.random.random() < 0.05
        rig.caused["lost answers"] += is_lost
        return is_lost

    link.breaks = loses_the_answer
    for _ in range(rig.pick(60, 4)):
        link.delay = rig.random.choice([0, 0.005, 0.02])
        time.sleep(rig.random.uniform(0, 2))
        link.cut()
        rig.caused["cuts"] += 1
    link.delay, link.breaks = 0, lambda state, request: False


def _await_complaint(rig, seconds):
    time.sleep(seconds)
    wait_for(lambda: "cannot be used" in rig.log(), "the agent to report its store")


def _lock(rig):
    if rig.postgres:
        import psycopg

        connection = psycopg.connect(rig.settings().store)
        connection.execute("LOCK TABLE jobs")
    else:
        connection = sqlite3.connect(rig.settings().store, timeout=30, isolation_level=None)
        connection.execute("BEGIN IMMEDIATE")
    return connection


def _move_tables_to_a_small_disk(rig):
    folder = rig.folder / "tables"
    disks.mount_small_disk(rig.stack, folder)
    owner = rig.postgres.folder.stat()
    shutil.chown(folder, owner.st_uid, owner.st_gid)
    url = rig.settings().store
    rig.postgres.sql(url, f"CREATE TABLESPACE small LOCATION '{folder}'")
    rig.postgres.sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET default_tablespace = small")
    return folder
