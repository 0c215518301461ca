"""What is not being worked on costs nothing: each operation does the same work beside ten times the backlog."""

import contextlib

import pytest
from sqlalchemy import text

from tasktree.scheduling.endings import judging
from tasktree.store import tables, work
from tasktree.store.active import claims, inbox, offers, parking, queue, queue_heads
from tasktree.store.finished import (
    covering,
    history,
    history_search,
    periods,
    recent_runs,
    statistics,
    verdicts,
)
from tasktree.store.operating import browsing, trouble_queries
from tasktree.store.records import FAILURES, Outcome, Stage
from tests.store.making import add, finish, new_job, ready, take

_ENTRIES_READ = text(
    "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace"
)


@contextlib.contextmanager
def counting(tx, costs, name):
    """Notes the steps of SQLite's machine, or the rows and index entries that PostgreSQL reads."""
    if tx.connection.dialect.name == "sqlite":
        steps, driver = [], tx.connection.connection.dbapi_connection
        driver.set_progress_handler(lambda: steps.append(1), 10)
        yield
        driver.set_progress_handler(None, 0)
        costs[name] = len(steps)
    else:
        before = tx.connection.scalar(_ENTRIES_READ)
        yield
        costs[name] = int(tx.connection.scalar(_ENTRIES_READ) - before)


def grow(store, count):
    add(store, *[new_job("0a", schedule="/a", source="backfill")] * count)
    add(store, *(new_job(f"job:{number}", serial=False) for number in range(count)))
    finish(store, *add(store, *[new_job("0c", schedule="/c", serial=False)] * count))
    finish(store, *add(store, *[new_job("0k", serial=False, key="often")] * count))
    parked = add(store, *(new_job("0p", key=f"{count} {number}", ready_at=4e9) for number in range(count)))
    with store.write() as tx:
        offers.set_stages(tx, dict.fromkeys(parked, Stage.PARKED))
        tx.connection.execute(text("UPDATE jobs SET started = ended - 1 WHERE started IS NULL"))
        tx.connection.execute(tables.work_items.delete())
        for name in ("a", "b", "c"):
            work.add(tx, name, [work.NewWorkItem("{}", None, None)] * count)


OPERATIONS = {
    "a start with a key": lambda tx: inbox._add_keyed(
        tx, [inbox.StartRequest(new_job(key="often"), unique_for=1e-6)]
    ),
    "the tasks with parked jobs": lambda tx: parking.series(tx),
    "the next parked jobs": lambda tx: parking.first(tx, "0p", 2),
    "the admitted jobs of a task": lambda tx: parking.admitted(tx, ["0p"]),
    "the jobs of a key": lambda tx: parking.with_keys(tx, ["often"]),
    "the jobs of a series": lambda tx: queue_heads.occupancy(tx, ["0a", "0b"]),
    "the jobs of every schedule": lambda tx: queue_heads.occupancy(tx, None),
    "the latest job": lambda tx: recent_runs.latest(tx, ["0a"]),
    "the running jobs": lambda tx: browsing.active(tx, browsing.JobFilter(), started=True, limit=5),
    "the history of a name": lambda tx: history.finished(tx, ["0c", "job:c"], 5),
    "the history of a quiet schedule": lambda tx: history.finished(tx, ["0d", "job:d"], 5),
    "the history": lambda tx: history.finished(tx, None, 5),
    "the successes": lambda tx: history.finished(tx, None, 5, [Outcome.SUCCEEDED]),
    "the latest minutes": lambda tx: statistics.by_minute(tx, statistics.OrdinalRange(10, 20)),
    "the failures": lambda tx: history.finished(tx, None, 5, FAILURES),
    "a page of failures": lambda tx: browsing.finished(tx, browsing.JobFilter(outcomes=["failed"]), limit=5),
    "the usual durations": lambda tx: history_search.durations(tx, ["0a", "0c", "0d"], 5),
    "the last successes": lambda tx: statistics.last_successes(tx, statistics.OrdinalRange(0, 10**6)),
    "the latest outcomes": lambda tx: browsing.latest_outcomes(tx, ["0a", "0c", "0d"], 5),
    "the last starts": lambda tx: browsing.last_starts(tx, ["0a", "0c", "0d"]),
    "the jobs that are late": lambda tx: trouble_queries.first_waiting(tx, -1, []),
    "what is owed": verdicts.owed_groups,
    "the tasks that owe": lambda tx: verdicts.owing(tx, ["0a", "0c", "0d"]),
    "what a chain owes": lambda tx: verdicts.owed_runs(tx, ["0c", "0d"]),
    "what there is to retry": lambda tx: periods.undone(tx, periods.Scope(("0c",)), periods.Period()),
    "the successes that cover": lambda tx: covering.latest_successes(tx, ["0c", "0d"], ""),
    "covering": lambda tx: covering.cover(tx, [covering.OwedBefore("0c", "", "schedule", 4e9)]),
    "the next work item": lambda tx: work.next_due(tx, ["b", "c"]),
    "adding a work item": lambda tx: work.add(tx, "b", [work.NewWorkItem("{}", "key", None)]),
    "a list of work items": lambda tx: work.listing(tx, "c", limit=2),
    "a page of work items": lambda tx: browsing.items(tx, "c", ["waiting"], after=0, limit=2, longest=9),
    "the items that are set aside": lambda tx: work.count_in(tx, "a", ["set_aside"], None),
}


@pytest.mark.parametrize("analysed", [False, True])
@pytest.mark.slow
def test_no_operation_grows_with_the_backlog_or_the_history(store, analysed):
    def costs():
        found = {}
        if analysed and store.is_farm:
            with store.write() as tx:
                tx.connection.execute(text("ANALYZE jobs, work_items"))
        with store.write() as tx:
            for name, operation in OPERATIONS.items():
                operation(tx)  # PostgreSQL passes the index entries of changed rows once more.
                with counting(tx, found, name):
                    operation(tx)
        return found

    with store.write() as tx:
        names = [
            dict.fromkeys(("series", "key", "place", "name", "digest"), each) for each in ("0a", "0c", "0d")
        ]
        tx.connection.execute(tables.schedules.insert(), names)
    finish(store, *add(store, new_job("0d", schedule="/d")), outcome=Outcome.FAILED)
    with store.write() as tx:
        judging.judge_undone(tx, [job.id for job in history.finished(tx)])
    grow(store, 100)
    small = costs()
    grow(store, 900)
    assert {
        name: (small[name], cost) for name, cost in costs().items() if cost > small[name] * 1.2 + 30
    } == {}


@pytest.mark.parametrize("limits", [{"pool": "p"}, {"mutex": "m"}, {"pool": "p", "mutex": "m"}])
def test_handing_on_a_mutex_or_a_pool_costs_no_more_behind_a_long_line(store, limits):
    costs = {}
    for count in (100, 900):
        add(store, *(new_job(f"job:{count} {number}", **limits) for number in range(count)))
        take(store, holder := ready(store)[0])
        with store.write() as tx:
            job = history.get(tx, holder)
            offers.reconsider(tx, [job])
            with counting(tx, costs, count):
                claims.finish(
                    tx, [claims.Ending(job, Outcome.SUCCEEDED, None, tx.now, claims.AttemptReport())]
                )
    assert costs[900] < costs[100] * 1.2 + 30


def test_the_first_job_of_every_slot_and_stage_is_found(store):
    running, blocked, _, other = add(
        store, *[new_job("0a", schedule="/a")] * 3, new_job("0a", slot="x", schedule="/a")
    )
    later, _ = add(store, *[new_job("0b", schedule="/b", ready_at=4e9)] * 2)
    take(store, running)
    expected = {
        "0a": {"": {Stage.RUNNING: running, Stage.BLOCKED: blocked}, "x": {Stage.READY: other}},
        "0b": {"": {Stage.DELAYED: later}},
    }
    with store.read() as tx:
        assert queue_heads.occupancy(tx, ["0a", "0b", "0c"]) == queue_heads.occupancy(tx, None) == expected
        assert [job.id for job in queue_heads.of(tx, ["0b", "0a"])] == [running, other, blocked, later]


@pytest.mark.parametrize("edit", [{}, {"priority": 4, "mutex": "m"}])
def test_an_edit_reaches_a_long_line_without_reading_it(store, edit):
    first, *_ = add(store, *[new_job("0a", schedule="/a")] * 300)
    read = []
    with store.write() as tx:
        queue.revise(tx, ["0a"], lambda job: read.append(job) or job._replace(**edit))
        jobs = queue.active(tx)
    assert len(read) == 2
    assert {(job.priority, job.mutex) for job in jobs} == {(edit.get("priority", 2), edit.get("mutex"))}
    assert [job.id for job in jobs if job.stage != Stage.BLOCKED] == [first]
