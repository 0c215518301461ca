"""The store's queries for the pages, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from tasktree import JobManager, JobOptions
from tasktree.host import clock
from tasktree.site import Site
from tasktree.site.runs import job_lists
from tasktree.site.runs.activity import ActivityCounts
from tasktree.store import work
from tasktree.store.finished import statistics
from tasktree.store.operating import browsing
from tasktree.store.operating.browsing import JobFilter
from tasktree.store.records import handle_of
from tasktree.store.sql import counters
from tasktree.store.tables import jobs, schedules
from tasktree.text import reasons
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
    def add(name, outcome="succeeded", ago=0, took=2, late=0.25, **more):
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
            tx.connection.execute(
                jobs.insert(), PLAIN | times | names | numbers | {"outcome": outcome} | more
            )
        return times["ended"]

    add.store = store
    add.site = SimpleNamespace(store=store, settings=SimpleNamespace(time_zone=ZoneInfo("UTC")))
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
        tx.connection.execute(
            schedules.insert(), dict.fromkeys(("series", "key", "place", "name", "digest"), "a")
        )
    assert statistics.totals(finish.store) == first
    ended = finish("a")
    finish("a", "failed")
    assert statistics.totals(finish.store)["outcome succeeded"] == 2
    with finish.store.read() as tx:
        assert statistics.last_successes(tx, statistics.OrdinalRange(0, 100)) == {"a": ended}


def test_a_search_that_gives_up_goes_on_where_it_stopped(finish):
    for name in ["100% Ø", *"abcdef", "100% Ø", "1000 Ø", "100% Ø", "100% Ø"]:
        finish(name)
    found, before, wanted = [], None, JobFilter(job_lists.matcher(finish.site, "0% Ø"), "web-1")
    with finish.store.read() as tx:
        while not found or before:
            page, before = browsing.finished(tx, wanted, limit=1, before=before, reach=3)
            found += page
        assert [job.ordinal for job in found] == [11, 10, 8, 1]
        assert [mark.job for mark in browsing.latest_outcomes(tx, ["100% Ø"], 2)["100% Ø"]] == [10, 11]


def test_a_search_ignores_case_accents_and_order_and_finds_errors_and_days(finish):
    days = [
        clock.iso(finish(name, ago=ago))[:10] for name, ago in (("Café Søndag", 500_000), ("Straße", 250_000))
    ]
    finish(
        "Export",
        "failed",
        cause=reasons.of(reasons.Code.ERROR, text="OSError: Disque plein à Orléans").dump(),
    )

    def names(typed="", **more):
        wanted = JobFilter(job_lists.matcher(finish.site, typed), **more)
        with job_lists.snapshot(finish.site, wanted) as lists:
            return [row.job.name for row in lists.finished(size=9).rows]

    assert names("SONDAG cafe") == names("cafe\u0301") == names(days[0]) == ["Café Søndag"]
    assert names("strasse") == names(f"{days[1]} STRAßE") == names(handle_of(2)) == ["Straße"]
    assert names("orleans oserror export") == ["Export"]
    assert names("cafe export") == names("code") == names(f"{days[0]} export") == names("2027-13-45") == []
    now = int(clock.now())
    assert names(since=now - 300_000) == ["Export", "Straße"]
    assert names(since=now - 300_000, until=now - 1000) == ["Straße"]
    assert names("e", until=now - 300_000) == ["Café Søndag"]


def test_the_days_activity_covers_24_hours_and_adds_new_jobs(finish):
    for ago in (200_000, 86_400 + 90, 86_400 - 90, 7200):
        finish("a", ago=ago)
    finish("a", "timed_out")
    finish("a", "skipped")
    activity = ActivityCounts()
    activity.summary(finish.site)
    finish("a")
    hours = activity.summary(finish.site).hours
    assert (len(hours), sum(h.succeeded for h in hours), sum(h.failed for h in hours)) == (24, 3, 1)
    assert (hours[0].succeeded, hours[-1].succeeded) == (1, 1)


def test_the_last_start_is_that_of_a_job_that_started(finish):
    started = finish("ran", ago=100) - 2
    for name in ("ran", "cancelled"):
        finish(name, "cancelled", started=None)
    finish("skipped", "skipped", started=None)
    with finish.store.read() as tx:
        assert browsing.last_starts(tx, ["ran", "cancelled", "skipped"]) == {
            "ran": started,
            "cancelled": None,
        }


def test_work_items_come_a_page_at_a_time_with_short_payloads(finish):
    with finish.store.write() as tx:
        work.add(tx, "resize", [work.NewWorkItem('"abcdefgh"', None, None)] * 4)
        found = browsing.items(tx, "resize", ["suspect", "waiting"], after=1, limit=2, longest=3)
    assert [(item.id, item.payload) for item in found] == [(2, '"ab'), (3, '"ab')]


def test_a_job_that_ends_while_a_page_is_made_is_listed_once(site, either_store):
    with JobManager(site.config(**either_store)) as manager, Site(site.config_file) as opened:
        job = manager.start(JobOptions("A", type="site_code.note"))
        with job_lists.snapshot(opened, JobFilter()) as lists, ThreadPoolExecutor() as pool:
            queued = lists.active(started=False, size=9).rows
            assert pool.submit(job.cancel).result()
            assert [row.job.handle for row in queued + lists.finished(size=9).rows] == [job.handle]
