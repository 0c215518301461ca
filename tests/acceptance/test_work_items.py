"""Work items are delivered at least once, oldest first, and a bad one holds up no other."""

import signal
from datetime import UTC, datetime, timedelta

import pytest

from tasktree import WorkQueue
from tests.harness import wait_for

CONSUMER = """
    class Consumer:
        def process_work_item(self, item):
            note(item.payload, attempt=item.attempt)
            if item.payload == "raises":
                raise ValueError("bad item")
            if item.payload == "kills":
                os.kill(os.getpid(), 9)
            if item.payload == "holds":
                hold()
"""


@pytest.fixture
def work(site):
    site.code(CONSUMER)
    site.command("Consumer", Type="site_code.Consumer")
    site.schedule("Consume", "1s", "Consumer", Work_item_type="Resize")
    with WorkQueue(site.config_file) as queue:
        yield queue


def seen(site):
    return [note["what"] for note in site.notes()]


def test_a_job_starts_only_when_items_wait_and_takes_them_oldest_first(site, work):
    work.add("other", "not ours")
    work.add("resize", "later", deliver_at=datetime.now(UTC) + timedelta(hours=1))
    site.start_agent()
    wait_for(lambda: any(row["count"] > 1 for row in site.history()))
    assert {row["outcome"] for row in site.history()} == {"skipped"}
    assert len(work.add_many("resize", [*range(1, 1001), 0], keys=[*range(1, 1001), 1])) == 1000
    (job,) = wait_for(lambda: [row for row in site.history() if row["outcome"] == "succeeded"])
    assert (seen(site), job["processed"], job["total"]) == (list(range(1, 1001)), 1000, 1000)


def test_bad_items_hold_up_no_other_and_are_set_aside_after_five_attempts(site, work):
    payloads = [*"abcd", "kills", "e", "raises", "f"]
    work.add_many("resize", payloads)
    site.once(code=1)
    assert seen(site) == payloads
    assert "2 work items failed" in site.history()[0]["reason"]
    site.start_agent()
    wait_for(lambda: "no work" in (site.history()[0]["reason"] or ""))
    for bad in ("kills", "raises"):
        assert [note["attempt"] for note in site.notes(bad)] == [1, 2, 3, 4, 5]
    assert len(seen(site)) == 16
    listing = site.cli("queue", "list").stdout
    assert "SIGKILL" in listing and "bad item" in listing


def test_items_survive_the_agents_death_and_finished_ones_are_not_repeated(site, work):
    work.add_many("resize", [*"abcd", "holds", "e"])
    agent = site.start_agent()
    site.wait_for_notes("holds")
    agent.stop(signal.SIGKILL)
    site.open_gate()
    site.start_agent()
    site.wait_for_notes("holds", 2)
    assert seen(site) == [*"abcd", "holds", "e", "holds"]


def test_an_item_whose_method_returns_because_it_was_asked_to_stop_comes_back(site, work):
    site.code("""
        class Consumer:
            def process_work_item(self, item):
                while item.attempt == 1 and not current_job().cancel_requested:
                    time.sleep(0.01)
                note(item.attempt)
    """)
    site.schedule("Consume", "1s", "Consumer", Work_item_type="Resize", Timeout="4s")
    work.add("resize")
    site.start_agent()
    site.wait_for_notes(2)
    assert seen(site) == [1, 2]


def test_a_job_that_became_a_consumer_while_it_waited_gives_its_items_back(site, work):
    site.schedule("A", Command="Held")
    site.schedule("Consume", "1h", "Consumer")
    work.add("resize", "holds")
    agent = site.start_agent()
    site.wait_for_notes("A")
    site.schedule("Consume", "1s", "Consumer", Work_item_type="Resize", Async="on")
    site.wait_for_notes("holds")
    agent.stop(signal.SIGKILL)
    site.start_agent()
    site.wait_for_notes("holds", 2)
