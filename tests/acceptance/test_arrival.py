"""`Schedule: on arrival` and `Concurrency`, on both stores. On PostgreSQL, agents are servers of a farm."""

import itertools
import signal
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from tasktree import WorkQueue
from tasktree.agent import store_access
from tasktree.agent.lifetimes import Once
from tasktree.agent.service import Agent
from tasktree.dispatch.batches import work_feed
from tasktree.settings import load_settings
from tasktree.site import Site
from tasktree.site.runs import work_items
from tasktree.store.active import queue
from tasktree.store.database import Access, StoreError
from tasktree.store.finished import history
from tasktree.store.operating import alarms
from tests.harness import wait_for

CODE = """
EDITION = 1

def consume(item):
    note(item.payload, attempt=item.attempt, job=current_job().handle, at=time.time(), edition=EDITION)
    word = str(item.payload)
    if word == "raises":
        raise ValueError("bad item")
    if word == "kills" and item.attempt == 1:
        os.kill(os.getpid(), 9)
    if word.startswith("holds") and item.attempt == 1:
        hold()
    if word.startswith("slow"):
        time.sleep(0.1)
    if word == "forks":
        if os.fork() == 0:
            sys.exit(0)
        os.wait()

class Transaction:
    def process(self, job, proceed):
        proceed()
        if os.path.exists("no-commit"):
            os.remove("no-commit")
            raise OSError("the commit failed")
"""


@pytest.fixture
def work(site, either_store):
    site.config(**either_store)
    site.code(CODE)
    site.command("Consume", Type="site_code", Method="consume")
    with WorkQueue(site.config_file) as opened:
        yield opened


def consumer(site, when="on arrival", name="Take", **fields):
    site.schedule(name, when, "Consume", Work_item_type=name, **fields)


def start(site, server="a"):
    return site.start_agent(env={"TASKTREE_SERVER": server})


def seen(site):
    return [note["what"] for note in site.notes()]


def items(site):
    with Site(site.config_file) as opened:
        return work_items.listing(opened, None, set_aside=False, limit=None)


def active(site):
    with Site(site.config_file) as opened, opened.store.read() as tx:
        return queue.active(tx)


@pytest.fixture
def patient_agent(site, work, monkeypatch):
    """An agent in this process whose jobs wait long for a further item, so that a busy machine does not end them."""
    monkeypatch.setattr(work_feed, "_LONGEST_IDLE", 60)
    consumer(site, Timeout="3s")
    agent = Agent(load_settings(site.config_file))
    (thread := threading.Thread(target=agent.run)).start()
    yield
    agent.stop()
    thread.join()


@pytest.mark.slow
def test_a_trickle_shares_a_job_that_follows_edits_and_switches(site, work, patient_agent):
    soon = datetime.now(UTC) + timedelta(seconds=0.5)
    work.add("take", "soon", deliver_at=soon)
    assert site.wait_for_notes("soon")[0]["at"] >= soon.timestamp()
    for number in range(6):  # For longer than the timeout.
        work.add("take", number)
        site.wait_for_notes(number)
        time.sleep(0.6)
    site.code(CODE.replace("EDITION = 1", "EDITION = 2"))
    work.add("take", "edited")
    assert [(note["edition"], note["attempt"]) for note in site.wait_for_notes("edited")] == [(2, 1)]
    site.cli("disable", "Take")
    wait_for(lambda: not active(site))
    work.add("take", "off")
    assert [(row["outcome"], row["processed"]) for row in site.history()] == [
        ("succeeded", 1),
        ("succeeded", 7),
    ]
    assert not site.notes("off")
    site.cli("enable", "Take")
    site.wait_for_notes("off")


def test_items_that_wait_for_a_retry_hold_up_nothing(site, work):
    consumer(site, Retry_delay="1h")
    work.add_many("take", ["raises", "kills", "forks", "fine"])
    start(site)
    site.wait_for_notes("fine")
    assert seen(site) == ["raises", "kills", "forks", "fine"]


def test_failures_wait_ever_longer(site, work):
    consumer(site, Retry_delay="1s", Retries=3)
    site.command("Broken", Type="site_code", Method="missing")
    site.schedule("Broken", "on arrival", "Broken", Work_item_type="broken", Retry_delay="1s")
    work.add("broken")
    work.add_many("take", ["raises", "kills", "forks", "fine"])
    start(site)
    times = [note["at"] for note in site.wait_for_notes("raises", 3)]
    assert times[1] - times[0] >= 1 and times[2] - times[1] >= 2
    site.wait_for_notes("kills", 2), site.wait_for_notes("fine")
    first_tries = [note["what"] for note in site.notes() if note["attempt"] == 1]
    assert first_tries == ["raises", "kills", "forks", "fine"]
    assert [len(site.notes(what)) for what in ("kills", "forks", "fine")] == [2, 1, 1]
    broken = wait_for(lambda: len(rows := site.history("Broken")) >= 3 and rows)
    starts = [datetime.fromisoformat(row["due"]).timestamp() for row in reversed(broken)]
    assert starts[1] - starts[0] >= 1 and starts[2] - starts[1] >= 2
    assert [item.attempts for item in items(site) if item.type == "broken"] == [0]


@pytest.mark.parametrize("when", ["on arrival", "1h"])
@pytest.mark.slow
def test_slow_items_behind_quick_ones_spread_over_as_many_jobs_as_allowed(site, either_store, work, when):
    site.config(**either_store, workers=2)
    consumer(site, when, Concurrency=3, Enabled=False)
    payloads = [*range(300), *(f"holds {number}" for number in range(5))]
    work.add_many("take", payloads)
    start(site, "a"), start(site, "b")
    consumer(site, when, Concurrency=3)
    site.wait_for_notes(count=303)
    # Servers take items at the same time, so it is not certain which two are left.
    left = sorted(f'"{payload}"' for payload in set(payloads) - set(seen(site)))
    wait_for(lambda: [item.payload for item in items(site) if item.state == "waiting"] == left)
    assert len(left) == 2
    assert (
        len({note["job"] for note in site.notes() if "holds" in str(note["what"])}) == len(active(site)) == 3
    )
    site.open_gate()
    wait_for(lambda: not items(site))
    assert sorted(seen(site), key=str) == sorted(payloads, key=str)


def test_one_pass_takes_what_waits_and_an_item_stays_until_its_pipeline_returns(site, either_store, work):
    site.config(**either_store, pipelines={"job": [{"type": "site_code.Transaction"}]})
    consumer(site)
    site.write("no-commit", "")
    work.add_many("take", [*range(50), "raises", *range(50, 100)])
    site.once(code=1)
    assert seen(site) == [*range(50), "raises", *range(50, 100)]
    assert [(item.payload, item.attempts) for item in items(site)] == [("0", 1), ('"raises"', 1)]
    assert len(site.history("Take")) == 1


def test_jobs_that_share_an_occurrence_try_a_failing_item_once(site, either_store, work):
    site.config(**either_store, workers=1)
    consumer(site, "1h", Concurrency=3)
    work.add_many("take", ["raises", 1, 2])
    site.once(code=1)
    assert (seen(site), len(site.history())) == (["raises", 1, 2], 3)
    with Site(site.config_file) as opened, opened.store.read() as tx:
        series = history.finished(tx)[0].series
        assert len(alarms.of_series(tx, [series])) == 1  # The two jobs that found nothing are no recovery.


def test_an_agent_that_dies_in_a_batch_loses_no_item_and_one_that_stops_takes_no_more(site, work):
    consumer(site, Retry_delay="1h")
    work.add_many("take", [*range(20), "raises", "holds", "after"])
    agent = start(site)
    site.wait_for_notes("holds")
    agent.stop(signal.SIGKILL)
    agent = start(site)
    wait_for(lambda: [item.payload for item in items(site)] == ['"raises"'])
    assert [note["attempt"] for note in site.notes("holds")] == [1, 2] and len(site.notes("after")) == 1
    work.add_many("take", ["holds again", "left"])
    site.wait_for_notes("holds again")
    agent.process.terminate()
    agent.wait_for_log("Stopping")
    site.open_gate()
    agent.process.wait(30)
    assert [(item.payload, item.attempts) for item in items(site)][1:] == [('"left"', 0)]


def test_an_endless_stream_lets_other_sync_jobs_run(site, work):
    consumer(site)
    site.schedule("Other", None)
    start(site)
    work.add("take", "first")
    site.wait_for_notes("first")
    site.cli("run", "Other")
    numbers = itertools.count()
    wait_for(lambda: work.add("take", next(numbers)) and site.notes("Other"))
    wait_for(lambda: not items(site))
    assert [what for what in seen(site) if isinstance(what, int)] == list(range(next(numbers)))


def test_commits_whose_answers_are_lost_neither_lose_nor_repeat_an_item(site, work, monkeypatch):
    consumer(site, Concurrency=3, Retry_delay="1h")
    # The quick items alone may be done in three commits.
    payloads = [*range(100), "raises", "kills", *range(100, 200), *(f"slow {each}" for each in range(45))]
    work.add_many("take", payloads)
    agent = Agent(load_settings(site.config_file), Once())
    store, commits = agent._access.store, itertools.count()
    commit = store._commit

    def lose_every_other_answer(tx, access):
        commit(tx, access)
        if access is Access.WRITE and site.notes() and items(site)[2:] and next(commits) % 2:
            raise StoreError("the connection was lost")

    monkeypatch.setattr(store, "_commit", lose_every_other_answer)
    monkeypatch.setattr(store_access, "_RETRY_AFTER", 0)
    agent.run()
    assert next(commits) > 4
    assert sorted(seen(site), key=str) == sorted(payloads, key=str)
    assert [(item.payload, item.attempts) for item in items(site)] == [('"raises"', 1), ('"kills"', 1)]


def test_the_commands_that_explain_describe_it(site):
    site.code(CODE)
    site.command("Consume", Type="site_code", Method="consume")
    consumer(site)
    assert [(row["status"], row["next_run"]) for row in site.json("list")] == [("waiting", None)]
    assert "whenever a work item of the type Take waits" in site.cli("next", "Take").stdout
    assert "No work item of the type Take waits" in site.cli("why", "Take").stdout
    assert "no due times" in site.cli("why", "Take", "--at", "in 1h").stdout
    assert "as work items arrive" in site.json("forecast")["notes"][-1]
    site.cli("queue", "add", "take")
    assert "Work items wait, but no agent" in site.cli("why", "Take").stdout
    assert [row["schedule"] for row in site.json("due")] == ["on arrival"]


def test_a_pool_limits_its_jobs_and_a_drained_server_takes_no_items(site, either_store, work):
    site.config(**either_store, pools={"db": 2})
    consumer(site, Concurrency=4, Pool="db")
    start(site, "a")
    work.add_many("take", [f"holds {number}" for number in range(4)])
    site.wait_for_notes(count=2)
    site.cli("servers", "drain", "a")
    site.open_gate()
    wait_for(lambda: len(site.history()) == 2)
    assert [item.state for item in items(site)] == ["waiting", "waiting"]
    start(site, "b")
    wait_for(lambda: not items(site))
    assert len(seen(site)) == 4
