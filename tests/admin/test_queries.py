"""The store's queries for the pages, on both databases."""

import pytest

from tasktree.site.activity import Activity
from tasktree.store import browsing, counters, statistics, work
from tasktree.store.browsing import JobFilter
from tasktree.store.tables import jobs
from tests.store.conftest import location, store  # noqa: F401 (fixtures)

PLAIN = {
    "slot": "",
    "category": "c",
    "priority": 2,
    "sync": False,
    "serial": False,
    "policy": "{}",
    "attempt": 1,
}


@pytest.fixture
def finish(store):  # noqa: F811
    def add(name, outcome="succeeded", ago=0, took=2, late=0.25):
        with store.write() as tx:
            due = int(tx.now - ago - took - 1)
            times = {
                "due": due,
                "created": due,
                "ready_at": due,
                "started": due + late,
                "ended": due + late + took,
            }
            names = {"series": name, "name": name, "schedule": name, "source": "schedule", "server": "Web-1"}
            numbers = {"id": counters.take(tx, "job")[0], "ordinal": counters.take(tx, "ordinal")[0]}
            tx.connection.execute(jobs.insert(), PLAIN | times | names | numbers | {"outcome": outcome})
        return times["ended"]

    add.store = store
    return add


def test_totals_count_each_job_once_and_outlast_pruning(finish):
    finish("a")
    finish("a", "failed", took=20_000)
    first = statistics.totals(finish.store)
    assert [first[name] for name in ("outcome succeeded", "outcome failed", "duration 3", "duration 10")] == [
        1
    ] * 4
    assert (first["duration ms"], first["lateness ms"], first["lateness 3"]) == (20_002_000, 500, 2)
    with finish.store.write() as tx:
        tx.connection.execute(jobs.delete())
    assert statistics.totals(finish.store) == first
    ended = finish("a")
    finish("a", "failed")
    assert statistics.totals(finish.store)["outcome succeeded"] == 2
    with finish.store.read() as tx:
        assert statistics.last_successes(tx, statistics.since(tx, 0)) == {"a": ended}


def test_a_search_that_gives_up_goes_on_where_it_stopped(finish):
    for name in ["100% Ø", *"abcdef", "100% Ø", "1000 Ø", "100% Ø", "100% Ø"]:
        finish(name)
    found, before = [], None
    with finish.store.read() as tx:
        while before := (
            page := browsing.finished(tx, JobFilter("0% Ø", "web-1"), limit=1, before=before, reach=3)
        ).older:
            found += page.jobs
        assert [job.ordinal for job in found + page.jobs] == [11, 10, 8, 1]
        assert [mark.job for mark in browsing.latest_outcomes(tx, ["100% Ø"], 2)["100% Ø"]] == [10, 11]


def test_the_days_activity_leaves_out_older_jobs_and_adds_new_ones(finish):
    for ago in (200_000, 100_000, 7200):
        finish("a", ago=ago)
    finish("a", "timed_out")
    finish("a", "skipped")
    activity = Activity()
    activity.hours(finish.store)
    finish("a")
    hours = activity.hours(finish.store)
    assert (len(hours), sum(h.succeeded for h in hours), sum(h.failed for h in hours)) == (24, 2, 1)


def test_work_items_come_a_page_at_a_time_with_short_payloads(finish):
    with finish.store.write() as tx:
        work.add(tx, "resize", [work.NewItem('"abcdefgh"', None, None)] * 4)
        found = browsing.items(tx, "resize", ["suspect", "waiting"], after=1, limit=2, longest=3)
    assert [(item.id, item.payload) for item in found] == [(2, '"ab'), (3, '"ab')]
