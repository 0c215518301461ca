"""Jobs that code starts by their task: a function, or a schedule's name."""

import asyncio
import importlib.util
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tasktree import JobManager, JobOptions, ScheduleManager, UsageError, WorkQueue, testing
from tasktree.scheduling.endings import transitions
from tasktree.scheduling.from_code import intake
from tasktree.scheduling.from_code.tasks import Tasks
from tasktree.site import Site
from tasktree.site.health import trouble
from tasktree.site.owed import retrying
from tasktree.site.runs import jobs as site_jobs
from tasktree.site.tree import switching
from tasktree.store import policy
from tasktree.store.active import parking, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.finished import history, verdicts
from tasktree.store.operating import alarms
from tasktree.store.records import Outcome, Stage, id_of
from tasktree.text import reasons
from tests.admin.pages import serve
from tests.store.making import take

CODE = """
def send(order, items=None, **more):
    note("send", order=order, items=items, more=more, after=[each.result for each in current_job().after])
    return order

def login(schedule, user, password):
    pass

def connect(user, password, host):
    pass

class Connector:
    def execute(self, user, password, port): pass
    @classmethod
    def check(cls): pass
    @staticmethod
    def ping(): pass

class SecureConnector(Connector):
    pass

def fails():
    raise ValueError("no")

def reindex(schedule, shop: int = 1, depth: int = 1):
    note("reindex", shop=shop, depth=depth, name=schedule.name)

def parent():
    from tasktree import JobManager
    note("parent", result=JobManager().start(send, parameters=[5]).wait(30).result)
"""
SEND = "site_code.send"


class Rig:
    """A site whose planner and jobs the test drives by hand."""

    def __init__(self, site, code):
        self.site, self.code = site, code
        self.jobs = JobManager(site.config_file)
        self.store = self.jobs._store

    def start(self, order=1, **options):
        return self.jobs.start(self.code.send, parameters=[order], **options)

    def policy(self, name=SEND, **fields):
        return self.site.item(f"system/Tasks/Schedules/{name}", **{"Type": SEND} | fields)

    def admit(self):
        """Returns the handles of the jobs that are then offered to the agents."""
        with Site(self.site.config_file) as opened:
            files = {key: each for key, each in opened.catalog.schedules.items() if each.kind != "function"}
            for _ in range(2):
                with self.store.write() as tx:
                    intake.admit(
                        tx, opened.settings, lambda: Tasks(opened.settings, files, opened.catalog.trees)
                    )
        with self.store.read() as tx:
            return [job.handle for job in queue.active(tx) if job.stage == Stage.READY]

    def record(self, job):
        with self.store.read() as tx:
            return history.get(tx, id_of(job.handle))

    def begin(self, job):
        take(self.store, id_of(job.handle))

    def end(self, job, outcome=Outcome.SUCCEEDED):
        self.begin(job)
        record = self.record(job)
        with self.store.write() as tx:
            cause = None if outcome is Outcome.SUCCEEDED else reasons.of(reasons.Code.ERROR, text="no")
            transitions.end_attempts(
                tx, self.jobs._settings, [Ending(record, outcome, cause, tx.now, AttemptReport())]
            )

    def verdict(self, job):
        record = self.record(job)
        with self.store.read() as tx:
            return verdicts.of(tx, [record])[0]

    def call(self, job):
        with Site(self.site.config_file) as opened:
            return site_jobs.particulars(opened, self.record(job)).overrides

    def switch(self, enabled, name=SEND):
        with Site(self.site.config_file) as opened:
            switching.switch(opened, name, enabled=enabled, who="me")

    def trouble(self):
        with Site(self.site.config_file) as opened:
            return [(each.kind, each.message) for each in trouble.current(opened) if each.kind != "no_agent"]


@pytest.fixture
def rig(site, either_store, monkeypatch):
    site.config(late_after="0s", **either_store)
    spec = importlib.util.spec_from_file_location("site_code", site.code(CODE))
    monkeypatch.setitem(sys.modules, "site_code", code := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(code)
    made = Rig(site, code)
    yield made
    made.jobs.close()


def handles(*jobs):
    return [job.handle for job in jobs]


def test_functions_and_names_run_and_every_command_knows_them_by_their_task(rig, site):
    rig.policy("Reindex", Type="site_code.reindex", Parameters={"shop": "2", "depth": "3"})
    first, second = rig.start(1, kwargs={"token": "s3cret"}), rig.start("${HOME}")
    last = rig.start(3, after=[second, first.handle])
    rig.jobs.start("reindex", parameters={"shop": "7"})
    failed = rig.jobs.start(rig.code.fails)
    site.once(code=1)
    assert {note["order"]: note["after"] for note in site.notes("send")} == {
        1: [],
        "${HOME}": [],
        3: ["${HOME}", 1],
    }
    assert [(each["shop"], each["depth"], each["name"]) for each in site.notes("reindex")] == [
        ("7", 3, "Reindex")
    ]
    rows = {row["path"].rpartition("/")[2]: row["trouble"] for row in site.json("list")}
    assert rows == {"Reindex": None, SEND: None, "site_code.fails": "failing"}
    assert {row["handle"] for row in site.history(SEND)} == set(handles(first, second, last))
    report = {row["task"]: (row["done"], row["owed"]) for row in site.json("report", code=1)}
    assert report == {"site_code.fails": (0, 1), SEND: (3, 0), "Reindex": (1, 0)}
    assert rig.call(first) == 'site_code.send(1, token="***")'

    site.code(CODE.replace('raise ValueError("no")', "pass"))
    site.cli("retry", "site_code.fails", "--yes")
    assert (failed.status.outcome, failed.status.attempt) == ("succeeded", 2)


def test_a_task_that_is_skipped_before_any_agent_knew_it_is_owed_under_its_name(rig, site):
    rig.policy("Reindex")
    rig.jobs.start("Reindex", after=rig.jobs.start(rig.code.fails))
    site.once(code=1)
    assert [row["verdict"] for row in site.json("history", "Reindex")] == ["owed"]


@pytest.mark.parametrize("either_store", ["sqlite"], indirect=True)
@pytest.mark.slow
def test_validate_diff_logs_and_the_pages_take_a_task_as_it_is(rig, site):
    rig.policy(Concurrency=4)
    job, failing = rig.start(7, kwargs={"password": "hunter2"}), rig.jobs.start(rig.code.fails)
    site.cli("validate", "--strict")
    assert "added" not in site.cli("diff", ".").stdout
    assert 'Call: site_code.send(7, password="***")' in site.cli("logs", job.handle).stderr
    site.code("def send(order): pass")
    assert "site_code.fails will fail" in site.cli("validate").stdout

    site.once(code=1)
    pages = serve(site).log_in()
    assert "site_code.fails()" in pages.get(f"jobs/{failing.handle}")
    assert "when code starts it" in pages.get("schedule", name="site_code.fails")
    for path in ("overview", "schedules", "jobs"):
        assert "site_code.fails" in pages.get(path), path


def test_a_job_that_run_starts_without_an_agent_can_wait_for_a_task(rig, site):
    rig.policy("Parent", Type="site_code.parent")
    rig.policy(Retries=1)
    site.cli("run", "Parent")
    assert site.notes("parent")[0]["result"] == 5 and site.notes("send")[0]["items"] is None


def test_an_option_wins_over_the_file_and_a_function_without_one_takes_few_defaults(rig, site, either_store):
    site.config(defaults={"Retries": 3, "Timeout": "9s", "Priority": "Lowest"}, **either_store)
    plain = rig.start()
    rig.admit()
    without_file = rig.record(plain)
    rig.policy(Retries=5, Mutex="Mail", Timeout="7s")
    filed, given = rig.start(), rig.start(retries=0, priority="normal", timeout=0, server="Web-1")
    rig.admit()
    found = [
        (policy.load(job.policy), job) for job in (without_file, *map(rig.record, (plain, filed, given)))
    ]
    assert [(p.retries, p.timeout, job.priority, job.mutex, job.pinned) for p, job in found] == [
        (0, 9, 2, None, None),
        (5, 7, 0, "mail", None),  # A job that waits follows the file.
        (5, 7, 0, "mail", None),
        (0, None, 2, "mail", "web-1"),
    ]
    assert len({job.series for _, job in found}) == 1


def test_jobs_run_side_by_side_up_to_the_concurrency(rig):
    rig.policy(Concurrency=2)
    a, b, c = rig.start(), rig.start(), rig.start()
    assert rig.admit() == handles(a, b)
    urgent = rig.start(priority="highest")
    assert rig.admit() == handles(a, b)
    rig.end(a)
    assert rig.admit() == handles(urgent, b)
    rig.end(b)
    assert rig.admit() == handles(urgent, c)


@pytest.mark.parametrize("overlap, at_once", [("skip", 1), ("allow", 2)])
def test_jobs_of_a_task_with_a_schedule_take_turns(rig, overlap, at_once):
    rig.policy(Schedule="1h", Overlap=overlap, Lock="None")
    started = [rig.start(), rig.start()]
    assert rig.admit() == handles(*started)[:at_once]


def test_disabling_holds_the_jobs_and_their_retries_and_none_is_late(rig):
    retried, offered = rig.start(retries=1, retry_delay=0), rig.start()
    rig.admit()
    rig.begin(retried)
    rig.switch(False)
    rig.end(retried, Outcome.FAILED)
    new = rig.start()
    assert rig.trouble() == [] and rig.admit() == [] and rig.trouble() == []
    rig.switch(True)
    assert set(rig.admit()) == set(handles(retried, offered, new))


def test_a_function_can_be_disabled_before_any_agent_has_seen_it_and_stays_so_when_it_gets_a_file(rig):
    rig.start()
    rig.switch(False)
    rig.policy(Retries=1)
    assert rig.admit() == []


def test_a_broken_policy_holds_the_jobs_and_is_invalid(rig):
    rig.policy(Retries="many")
    job = rig.start()
    assert rig.admit() == [] and [kind for kind, _ in rig.trouble()] == ["invalid"]
    rig.policy(Retries=2)
    assert rig.admit() == handles(job)


def test_a_job_takes_no_name_from_a_broken_line(rig):
    file = rig.policy("Reindex")
    job = rig.jobs.start("Reindex")
    file.write_text(file.read_text() + "Title: [unclosed\n")
    assert rig.admit() == [] and rig.record(job).name == "Reindex"


def test_queued_jobs_follow_deploys_that_add_rename_and_remove_their_task(rig, site):
    file = rig.policy("Reindex", Concurrency=1)
    text, started = file.read_text(), [rig.jobs.start("Reindex", parameters=[n]) for n in range(3)]
    file.unlink()  # The agents have an older release than the caller.
    site.once()
    assert site.notes() == [] and "which no agent knows" in dict(rig.trouble())["late"]
    file.write_text(text)
    assert rig.admit() == handles(started[0])
    renamed = file.rename(file.with_name("Rebuild.yaml"))
    rig.end(started[0])
    assert rig.admit() == handles(started[1]) and rig.record(started[1]).name == "Rebuild"
    renamed.unlink()
    site.once()
    assert site.notes() == [] and "whose file is gone" in dict(rig.trouble())["late"]
    rig.policy("Moved/Rebuild", Retries=1)
    site.once()
    assert sorted(note["order"] for note in site.notes()) == [1, 2]


def test_keys_follow_a_renamed_task(rig, site):
    file, later = rig.policy("Reindex"), datetime.now(UTC) + timedelta(hours=1)
    starts = {"key": "done", "unique_for": "1h"}, {"key": "waits", "start_at": later}
    site.once()
    before = [rig.jobs.start("Reindex", parameters=[1], **each) for each in starts]
    site.once()
    file.rename(file.with_name("Rebuild.yaml"))
    site.once()
    assert handles(*(rig.jobs.start("Rebuild", parameters=[2], **each) for each in starts)) == handles(
        *before
    )


def test_a_key_returns_the_job_that_has_not_begun_with_the_newer_parameters_and_the_earlier_time(rig):
    later = datetime.now(UTC) + timedelta(hours=1)
    first = rig.start(1, key="k", start_at=later)
    assert handles(rig.start(2, key="k"), rig.start(3, key="k", start_at=later)) == handles(first, first)
    other = rig.start(key="other")
    assert set(rig.admit()) == set(handles(first, other)) and rig.call(first) == "site_code.send(3)"
    assert rig.jobs.start(rig.code.fails, key="k").handle != first.handle


def test_two_of_one_key_never_run_at_once_and_a_later_success_covers_a_failure(rig, site):
    first = rig.start(key=7)
    rig.admit()
    rig.begin(first)
    second, other = rig.start(key=7), rig.start(key=8)
    assert rig.admit() == handles(other) and rig.start(key="7").handle == second.handle
    rig.end(first, Outcome.FAILED)
    rig.end(other)
    assert rig.admit() == handles(second) and rig.verdict(first) == "owed"

    rig.begin(second)
    with Site(site.config_file) as opened:
        retrying_by_hand(opened, first.handle)
    assert rig.admit() == []
    rig.end(second)
    assert rig.admit() == handles(first)
    rig.end(first, Outcome.FAILED)
    assert rig.verdict(first) == "covered"


@pytest.mark.parametrize("newer_outcome", [Outcome.SUCCEEDED, Outcome.FAILED])
@pytest.mark.parametrize("is_parked", [False, True])
def test_a_retry_is_dropped_once_a_later_job_of_its_key_has_succeeded(rig, newer_outcome, is_parked):
    older = rig.start(1, key=7, retries=2, retry_delay=60)
    rig.admit()
    rig.end(older, Outcome.FAILED)
    newer = rig.start(2, key=7)
    assert rig.admit() == handles(newer)
    rig.begin(newer)
    with rig.store.write() as tx:
        parking.advance(tx, id_of(older.handle), tx.now - 1)
    if is_parked:
        assert rig.admit() == [] and rig.record(older).stage == Stage.PARKED
    rig.end(newer, newer_outcome)
    if newer_outcome is Outcome.SUCCEEDED:
        assert rig.admit() == []
        assert (rig.record(older).outcome, rig.record(older).attempt) == ("failed", 1)
        assert rig.verdict(older) == "covered" and not rig.trouble()
        with rig.store.read() as tx:
            assert not alarms.every(tx)
    else:
        assert rig.admit() == handles(older)


def retrying_by_hand(opened, handle):
    from tasktree.site.owed import requeueing

    requeueing.carry_out(opened, retrying.of_handles(opened, [handle]), "me")


def test_unique_for_returns_a_recent_job_unless_it_failed(rig):
    failed = rig.start(key="k", unique_for="1h")
    rig.end(failed, Outcome.FAILED)
    done = rig.start(key="k", unique_for="1h")
    rig.end(done)
    assert failed.handle != done.handle == rig.start(key="k", unique_for="1h").handle
    assert rig.start(key="k", unique_for=0.000001).handle != done.handle
    assert rig.verdict(failed) == "covered"


@pytest.mark.parametrize("is_long", [False, True])
def test_a_list_treats_keys_as_single_starts_do(rig, monkeypatch, is_long):
    if is_long:
        monkeypatch.setattr("tasktree.store.active.inbox._MOST_KEYS_LOCKED", 1)
        monkeypatch.setattr("tasktree.store.active.inbox._AT_ONCE", 1)
    waiting, done = rig.start(0, key="waits"), rig.start(key="done")
    rig.end(done)
    keys = ["new", None, "waits", "new", "done"]
    started = rig.jobs.start_many(
        JobOptions(
            task=rig.code.send, parameters=[n], key=key, unique_for=key and "1h", after=done if n == 1 else ()
        )
        for n, key in enumerate(keys)
    )
    assert handles(*started[2:]) == handles(waiting, started[0], done)
    assert [rig.call(job)[-2] for job in started[:3]] == ["3", "1", "2"] and len(rig.admit()) == 3


def test_a_job_is_skipped_if_one_in_after_fails_and_follows_its_retry(rig, site):
    before = rig.jobs.start(rig.code.fails)
    job = rig.jobs.start(JobOptions("One-off", type=rig.code.send, parameters=[1], after=before))
    rig.admit()
    rig.end(before, Outcome.FAILED)
    assert (job.status.outcome, rig.verdict(job)) == (
        "skipped",
        "owed",
    ) and before.handle in job.status.reason
    site.code(CODE.replace('raise ValueError("no")', "return 9"))
    site.cli("retry", before.handle)
    assert site.notes("send")[0]["after"] == [9]


@pytest.mark.parametrize(
    "task, options, words",
    [
        ("Reindx", {}, "no task 'Reindx'. Did you mean Reindex?"),
        (None, {}, "nothing to start"),
        (lambda: 1, {}, "a lambda"),
        ("Reindex", {"retrys": 1}, "Did you mean retries?"),
        ("Reindex", {"type": "a.b"}, "task is given beside"),
        ("Reindex", {"unique_for": "1h"}, "needs a key"),
        ("Reindex", {"key": ""}, "key is ''"),
        ("Reindex", {"kwargs": {"a": 1}, "parameters": {"a": 2}}, "in both"),
        ("Reindex", {"after": ["0123456789"]}, "not in the store"),
        ("Reindex", {"after": [7]}, "give jobs"),
        ("Reindex", {"connection": object()}, "SQLite file"),
        ("Reindex", {"connection": object(), "key": 1, "unique_for": 5}, "does not go with connection"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_queues_nothing(site, task, options, words):
    site.schedule("Reindex", None)
    with JobManager(site.config_file) as jobs:
        with pytest.raises(UsageError) as caught:
            jobs.start(task, **options)
        assert words in str(caught.value) and jobs.get_jobs() == []


in_a_farm = pytest.mark.parametrize("either_store", ["postgresql"], indirect=True)


@in_a_farm
def test_a_job_commits_with_the_callers_transaction_and_holds_up_nobody_until_then(rig, site, either_store):
    import psycopg

    older = rig.start(1, key="k")
    with psycopg.connect(either_store["store"], row_factory=psycopg.rows.dict_row) as own:
        own.execute("SET search_path = nowhere")
        rig.start(0, connection=own)
        own.rollback()
        own.execute("SET search_path = nowhere")
        newer = rig.start("50% \\'", key="k", connection=own)
        follower = rig.start(3, after=newer, connection=own)
        assert rig.start(2, key="k").handle == older.handle and rig.admit() == handles(older)
    site.once()
    assert [(each["order"], each["after"]) for each in site.notes()] == [("50% \\'", []), (3, ["50% \\'"])]
    assert (older.status.outcome, follower.status.outcome) == ("cancelled", "succeeded")


@in_a_farm
def test_a_work_item_commits_with_the_callers_transaction_and_replaces_one_with_its_key(
    rig, site, either_store
):
    import sqlalchemy.orm

    site.code("def consume(work_item): note(payload=work_item.payload)")
    site.task("consume", Work_item_type="kind")
    engine = sqlalchemy.create_engine(either_store["store"].replace("postgresql", "postgresql+psycopg"))
    with WorkQueue(site.config_file) as work, sqlalchemy.orm.Session(engine) as session:
        work.add("kind", "older", key="k")
        work.add("kind", "rolled back", connection=session)
        session.rollback()
        assert work.add("kind", "50%", key="k", connection=session.connection())
        session.commit()
    engine.dispose()
    site.once()
    assert [note["payload"] for note in site.notes()] == ["50%"]


@in_a_farm
def test_an_async_connection_works_and_one_to_another_database_is_refused(rig, postgres, either_store):
    import psycopg

    async def start():
        async with await psycopg.AsyncConnection.connect(either_store["store"]) as own:
            with pytest.raises(UsageError, match="start_async"):
                rig.start(connection=own)
            return await rig.jobs.start_async(rig.code.fails, connection=own)

    job = asyncio.run(start())
    with psycopg.connect(postgres.url()) as other:
        with pytest.raises(UsageError, match="leads to the database postgres"):
            rig.start(connection=other)
        assert other.execute("SELECT 1").fetchall()  # Its transaction can go on.
    assert rig.admit() == handles(job)


@pytest.mark.parametrize("either_store", ["sqlite"], indirect=True)
def test_a_unit_test_sees_and_runs_the_tasks_that_code_starts(rig, site):
    with testing.isolated() as isolated:
        rig.start(2, after=rig.start(1, kwargs={"items": 5}, connection=object()))
        assert [(job.name, job.parameters, job.kwargs) for job in isolated.jobs] == [
            (SEND, [1], {"items": 5}),
            (SEND, [2], {}),
        ]
        isolated.drain()
    assert [note["after"] for note in site.notes()] == [[], [1]] and rig.jobs.get_jobs() == []


@pytest.mark.slow
def test_keys_and_concurrency_hold_on_two_agents_while_threads_start_jobs_and_the_task_is_switched(rig, site):
    site.code(
        CODE.replace(
            '    note("send", order',
            "    began = time.time(); time.sleep(0.01)\n    note('send', began=began, ended=time.time(), order",
        )
    )
    rig.policy(Concurrency=3)
    for server in "ab":
        site.start_agent(env={"TASKTREE_SERVER": server})

    def start_in_turn(key):
        for number in range(40):
            job = rig.start([key, number], key=key)
            if (key, number % 20) == (0, 10):
                rig.switch(number > 20)
            time.sleep(0.01)
        return job

    with ThreadPoolExecutor(5) as threads:
        last = list(threads.map(start_in_turn, range(5)))
    assert [job.wait(60).result for job in last] == [[key, 39] for key in range(5)]
    runs = site.notes()
    assert len({tuple(run["order"]) for run in runs}) == len(runs)
    for run in runs:
        beside = [other["order"][0] for other in runs if other["began"] <= run["began"] < other["ended"]]
        assert len(set(beside)) == len(beside) <= 3


@in_a_farm
@pytest.mark.slow
def test_a_job_commits_with_djangos_transaction(rig, site, either_store):
    script = """
        import os, django, psycopg, site_code
        from django.conf import settings
        from tasktree import JobManager
        parts = psycopg.conninfo.conninfo_to_dict(os.environ["TASKTREE_STORE"])
        database = {"NAME": parts.pop("dbname"), **{name.upper(): value for name, value in parts.items()}}
        settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **database}})
        from django.db import connection, transaction
        for order in ("rolled back", "100%"):
            with transaction.atomic():
                JobManager().start(site_code.send, parameters=[order], connection=connection)
                transaction.set_rollback(order == "rolled back")
    """
    environment = os.environ | {"TASKTREE_STORE": either_store["store"]}
    subprocess.run(
        [sys.executable, site.write("web.py", script)], cwd=site.folder, env=environment, check=True
    )
    assert [rig.call(job) for job in rig.jobs.get_jobs(SEND)] == ['site_code.send("100%")']


def test_tasks_of_one_name_in_different_folders_have_keys_of_their_own(rig, site):
    site.item("system/Tasks/Commands/Send", Type=SEND)
    rig.policy("Shop/Sync"), rig.policy("Blog/Sync")
    with ScheduleManager(site.config_file) as saved:
        saved.save("Tenants/7/Digest", command="Send"), saved.save("Tenants/8/Digest", command="Send")
    paths = "Shop/Sync", "Blog/Sync", "Tenants/7/Digest", "Tenants/8/Digest"
    first = [rig.jobs.start(path, key="daily") for path in paths]
    assert len(set(handles(*first))) == 4
    rig.admit()
    with JobManager(
        site.config_file
    ) as other:  # It finds the tasks in the store, and no longer in the files.
        assert handles(*(other.start(path, key="daily") for path in paths)) == handles(*first)
        assert handles(*other.get_jobs("shop/sync")) == handles(first[0])


def test_get_jobs_has_a_job_that_was_skipped_and_one_that_no_agent_knew_can_be_retried(rig):
    first = rig.start()
    second = rig.start(after=first)
    first.cancel()
    first.retry()
    rig.admit()
    rig.end(first, Outcome.FAILED)
    assert second.status.reason == f"{SEND} failed (job {first.handle})"
    assert handles(*rig.jobs.get_jobs(SEND)) == handles(*rig.jobs.get_jobs()) == handles(second, first)


@pytest.mark.slow
def test_why_and_list_tell_of_jobs_from_code_also_when_their_task_is_gone(rig, site):
    file = rig.policy("Old")
    rig.jobs.start("Old", parameters=[1])
    site.once()
    (row,) = json.loads(site.cli("list", "--json").stdout)
    assert row["last_run"] and row["last_outcome"] == "succeeded"
    assert "only when code starts it" in site.cli("why", "Old").stdout
    job = rig.jobs.start("Old", parameters=[2])
    rig.start(after=job)
    file.unlink()
    site.once()
    assert f"Job {job.handle} is queued" in site.cli("why", "Old").stdout
    assert f"waiting for Old, whose job {job.handle}" in " ".join(site.cli("why", SEND).stdout.split())


def test_a_secret_that_is_passed_by_position_is_not_shown(rig):
    values = ["ann", "hunter2", "db"]
    for options in (JobOptions(task=rig.code.connect), JobOptions("Once", type=rig.code.connect)):
        options.parameters = values
        assert rig.call(rig.jobs.start(options)) == 'site_code.connect("ann", "***", "db")'
    assert "hunter2" not in rig.call(rig.jobs.start(rig.code.login, parameters=values[:2]))
    assert "hunter2" not in rig.call(rig.start("postgresql://ann:hunter2@db"))


def test_a_secret_is_not_shown_though_the_caller_has_no_function(rig):
    rig.policy("Connect", Type="site_code.connect")
    for options, shown in (
        (JobOptions(task="Connect"), '("ann", "***", 5)'),
        (JobOptions("Class", type=rig.code.Connector), '("ann", "***", 5)'),
        (JobOptions("Elsewhere", type="not_here.connect"), '("***", "***", 5)'),
    ):
        options.parameters = ["ann", "hunter2", 5]
        assert rig.call(rig.jobs.start(options)).endswith(shown)


def test_a_method_that_a_subclass_inherits_is_refused_since_its_class_is_not_known(rig):
    with pytest.raises(UsageError, match=r"Connector\.execute, which SecureConnector inherits"):
        rig.jobs.start(rig.code.SecureConnector.execute)
    assert rig.jobs.start(rig.code.SecureConnector.check).name == "site_code.SecureConnector.check"
    assert rig.jobs.start(rig.code.SecureConnector.ping).name == "site_code.Connector.ping"


def test_unique_for_holds_between_long_lists_that_do_not_see_each_other(rig, monkeypatch):
    monkeypatch.setattr("tasktree.store.active.inbox._MOST_KEYS_LOCKED", 1)
    monkeypatch.setattr("tasktree.store.active.inbox._KNOWN_KEYS.fetch", lambda tx, keys: [])
    many = [JobOptions(task=rig.code.send, parameters=[n], key=n, unique_for="1h") for n in range(4)]
    done, running, failed, _ = rig.jobs.start_many(many)
    rig.admit()
    rig.end(done)
    rig.begin(running)
    rig.end(failed, Outcome.FAILED)
    again = rig.jobs.start_many(many)
    assert set(rig.admit()) == set(handles(*again[2:]))
    assert [job.status.outcome for job in again[:2]] == ["cancelled"] * 2


def test_a_policy_without_its_type_holds_the_jobs_and_says_what_to_write(rig, site):
    site.item(f"system/Tasks/Schedules/{SEND}", Concurrency=1)
    job = rig.start()
    assert rig.admit() == []
    ((kind, message),) = rig.trouble()
    assert kind == "invalid" and f"`Type: {SEND}`" in message
    rig.policy(Concurrency=1)
    assert rig.admit() == handles(job)
