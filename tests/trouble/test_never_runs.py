"""What can never run is trouble, or a warning of `validate`."""

import os

import pytest

from tasktree import JobManager, JobOptions, WorkQueue
from tasktree.site import Site
from tasktree.site.health import trouble
from tasktree.site.tree import validation
from tests.harness import wait_for

START, HOUR = 1_799_020_800, 3600
EXPIRED = "20200101|20210101||1m"


def messages(site, kind):
    with Site(site.config_file) as opened:
        return [each.message for each in trouble.current(opened) if each.kind == kind]


def warnings(site):
    with Site(site.config_file) as opened:
        return [each.message for each in validation.problems(opened)]


@pytest.fixture
def denied(monkeypatch):
    """The folders that this process cannot list. Permissions would not stop a test that runs as root."""
    folders, scandir = set(), os.scandir

    def scan(path="."):
        if str(path) in folders:
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan)
    return folders


@pytest.mark.parametrize(
    "folder, count",
    [("system", 1), ("system/Tasks/Schedules", 1), ("system/Tasks/Schedules/Night", 1), ("home", 0)],
)
def test_an_unreadable_folder_is_invalid_if_it_may_hold_schedules(site, denied, folder, count):
    site.schedule("Night/Backup")
    site.item("home/Page", Title="Page")
    denied.add(str(site.folder / "content" / folder))
    assert [f"{folder} runs" in each for each in messages(site, "invalid")] == [True] * count


@pytest.mark.parametrize("restarts", [False, True])
def test_a_run_that_falls_due_while_its_folder_is_unreadable_is_made_up(site, simulate, denied, restarts):
    folder = site.schedule("Invoice", "daily at 02:00").parent
    world = simulate(START)

    def read_files():
        world.agent.planning._deliver(world.agent.planning.files._reader.read(None))
        world.settle()

    world.start()
    read_files()
    denied.add(str(folder))
    if restarts:
        world.crash()
        world.start(reads=False)
    read_files()
    world.run_to(START + 5 * HOUR)
    assert world.records() == []
    denied.clear()
    read_files()
    assert [job.due for job in world.records() if not job.skips] == [START + 2 * HOUR]


def test_an_agent_reports_an_unreadable_root_and_reads_it_again_unasked(site, denied, monkeypatch):
    from tasktree.agent import files

    monkeypatch.setattr(files, "_TRY_UNREADABLE_AGAIN", 0.05)
    monkeypatch.setattr(files.FileThread, "_watch", lambda self: None)
    denied.add(str(site.schedule("Tick").parent))
    updates = []
    with Site(site.config_file) as opened:
        thread = files.FileThread(opened.settings, (), updates.append, follow=True)
    thread.start()
    try:
        assert "Permission denied" in wait_for(lambda: thread.problem)
        denied.clear()
        wait_for(lambda: any(update.changed for update in updates) and not thread.problem)
    finally:
        thread.stop()


@pytest.mark.parametrize(
    "first, consumer, cause",
    [
        ({}, {"when": "1h"}, None),
        ({}, {"when": "on arrival"}, None),
        ({}, {"when": None, "After": "First"}, None),
        ({}, {"when": None}, "has no Schedule"),
        ({}, {"when": EXPIRED}, "has expired"),
        ({"Enabled": False}, {"when": None, "After": "First"}, "runs after First, which is disabled"),
        ({"when": None}, {"when": "1h", "After": "First"}, "runs after First, which has no Schedule"),
    ],
)
def test_items_are_unconsumed_if_their_consumer_will_never_be_due(site, first, consumer, cause):
    site.schedule("First", **first)
    site.schedule("Charge", Work_item_type="charge", **consumer)
    with WorkQueue(site.config_file) as queue:
        queue.add("charge", 1)
    assert [each.partition("that type, ")[2] for each in messages(site, "unconsumed")] == [
        f"{cause}."
    ] * bool(cause)


@pytest.mark.parametrize("own_rule", ["daily at 06:00", None])
@pytest.mark.parametrize(
    "first, words", [({"Enabled": False}, "is off in its file"), ({"when": EXPIRED}, "has expired")]
)
def test_a_step_behind_one_that_never_runs_is_warned_of_unless_it_is_off_too(site, first, words, own_rule):
    site.schedule("Fetch", **first)
    site.schedule("Report", own_rule, After="Fetch")
    site.schedule("Off", own_rule, After="Fetch", Enabled=False)
    with Site(site.config_file) as opened:
        found = [each for each in opened.catalog.problems(START) if each.message.startswith("After")]
    assert [(each.file.stem, each.severity, words in each.message) for each in found] == [
        ("Report", "warning", True)
    ]


def test_a_queued_job_whose_function_is_gone_is_warned_of(site):
    with JobManager(site.config_file) as jobs:
        for name in ("note", "renamed", "renamed"):
            jobs.start(JobOptions("Export", type=f"site_code.{name}"))
    (found,) = warnings(site)
    assert "The queued job Export will fail" in found and "renamed" in found
