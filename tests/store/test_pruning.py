import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from tasktree.scheduling.endings import judging
from tasktree.store import logs, schedules, tables
from tasktree.store.finished import history, verdicts
from tasktree.store.finished.history import SkipRange
from tasktree.store.maintenance import pruning
from tasktree.store.maintenance.pruning import prune, trim_logs
from tasktree.store.opening import Location, open_store
from tasktree.store.operating import switches
from tasktree.store.records import Outcome
from tasktree.store.sql import counters
from tasktree.text import reasons
from tests.store.making import add, finish, new_job

DAY = 86400


def kept(store):
    list(prune(store, 30))
    with store.read() as tx:
        return {job.id for job in history.finished(tx)}


def test_old_jobs_go_but_for_each_schedules_latest_ten(store):
    busy = add(store, *[new_job("busy", schedule="/busy", serial=False)] * 700)
    rare = add(store, *[new_job("rare", schedule="/rare", serial=False)] * 3)
    old_one_off, recent_one_off = add(store, new_job("job:a"), new_job("job:b"))
    finish(store, *busy, *rare, old_one_off, ago=31 * DAY)
    finish(store, recent_one_off, ago=29 * DAY)
    with store.write() as tx:
        skips = history.add_skip_ranges(
            tx,
            [(new_job("busy", schedule="/busy"), SkipRange(reasons.of(reasons.Code.HOLIDAY), 1, 2, 2))] * 10,
        )
        logs.append(tx, busy[0], "old")
    assert kept(store) == {*busy[-10:], *rare, recent_one_off, *skips}
    with store.read() as tx:
        assert logs.length(tx, busy[0]) == 0


def test_each_leap_of_the_clock_costs_no_history_unless_it_lasts(store):
    for days in (3650, 60, 2):
        (job,) = add(store, new_job())
        finish(store, job, ago=(days + 29) * DAY)
        with store.write() as tx:
            counters.put(tx, "pruned", int(tx.now - days * DAY))
        assert kept(store) == kept(store) == {job}
        with store.write() as tx:
            counters.put(tx, "clock leap", int(tx.now - 8 * DAY))
        assert kept(store) == set()


def test_a_leap_before_the_first_pruning_costs_no_history(store):
    (job,) = add(store, new_job())
    finish(store, job, ago=3650 * DAY)
    with store.write() as tx:
        tx.connection.execute(tables.jobs.update().values(created=tx.now - 3650 * DAY))
    assert kept(store) == kept(store) == {job}


def test_a_schedule_that_is_long_gone_is_forgotten(store):
    gone = {"long": 31, "lately": 29, "queued": 31, "present": None}
    done = add(store, *[new_job(name, schedule=f"/{name}") for name in gone])
    finish(store, *done, ago=40 * DAY)
    add(store, new_job("queued", schedule="/queued"))
    with store.write() as tx:
        known = [
            schedules.Identity(*[name] * 5, None, days and tx.now - days * DAY) for name, days in gone.items()
        ]
        schedules.add(tx, known)
        schedules.move(tx, {}, dict.fromkeys(gone, schedules.StoredCursor("{}", None)))
        schedules.note_changes(tx, dict.fromkeys(gone, "{}"))
        switches.turn(tx, list(gone), enabled=False)
    assert kept(store) == {done[1], done[3]}
    with store.read() as tx:
        for column in (
            tables.schedules.c.series,
            tables.cursors.c.series,
            tables.changes.c.series,
            tables.switches.c.target,
        ):
            assert set(tx.connection.scalars(select(column))) == {"lately", "queued", "present"}


def test_the_oldest_logs_go_first_and_their_jobs_say_so(store):
    active, *done = add(store, *[new_job(str(number)) for number in range(11)])
    finish(store, *done)
    with store.write() as tx:
        for job in (active, *done):
            logs.append(tx, job, "x" * 1000)
    list(trim_logs(store, 5000))
    with store.read() as tx:
        texts = [logs.read(tx, job)[0] for job in (active, *done)]
        assert logs.size(tx) == logs.size_at_most(tx) == 4000
    assert [b"log_space" in text for text in texts] == [False] + [True] * 7 + [False] * 3
    with store.write() as tx:
        logs.append(tx, done[0], "a further attempt")
        assert logs.read(tx, done[0])[0].endswith(b"left out ...]\na further attempt")
        assert logs.size(tx) == logs.size_at_most(tx)


@pytest.mark.parametrize("first_release", [False, True])
def test_pruning_goes_in_small_steps_and_the_file_shrinks(tmp_path, first_release):
    file = tmp_path / "tasktree.db"
    if first_release:  # Its files were made without auto_vacuum.
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
    with open_store(Location(file, tmp_path / ".tasktree")) as store:
        done = add(store, *[new_job(str(number)) for number in range(20)])
        finish(store, *done, ago=31 * DAY)
        with store.write() as tx:
            for job in done:
                logs.append(tx, job, "x" * logs.KEPT)
        sizes = [20 * logs.KEPT]
        for _ in prune(store, 30):
            with store.read() as tx:
                sizes.append(logs.size(tx))
        assert sizes[:6] == [count * logs.KEPT for count in (20, 16, 12, 8, 4, 0)]
        assert file.stat().st_size < 2 * logs.KEPT


def test_what_is_owed_is_kept_up_to_a_limit_and_the_rest_is_counted(store, monkeypatch):
    monkeypatch.setattr(pruning, "KEPT_OWED", 20)
    monkeypatch.setattr(pruning, "_ROWS_PER_STEP", 7)
    for total in (50, 100):
        failed = add(store, *[new_job("job:a", serial=False, policy='{"type":"shop.charge"}')] * 50)
        finish(store, *failed, outcome=Outcome.FAILED, ago=31 * DAY)
        with store.write() as tx:
            judging.judge_undone(tx, failed)
        (count,) = kept(store) - set(failed[-20:])
        with store.read() as tx:
            assert history.get(tx, count).skips == total - 20
            assert verdicts.owed_runs(tx, ["type:shop.charge"]) == {"type:shop.charge": total}
    with store.write() as tx:
        judging.dismiss(tx, history.finished(tx))
    assert kept(store) == set()
