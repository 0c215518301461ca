"""`Retry on`, `Max retry delay`, `Retry` and `status.error`."""

import smtplib
from datetime import date

import pytest

from tasktree import JobManager, JobOptions, Retry, UsageError, WorkQueue, current_job, testing
from tasktree.protocol import Raised
from tasktree.scheduling.endings.transitions import error_reason, will_retry
from tasktree.store import policy, work
from tasktree.store.records import JobRecord, Outcome
from tasktree.text import reasons
from tasktree.worker.failures import describe

CODE = """
import smtplib
from tasktree import Retry

def fail(kind):
    note(kind)
    if kind == "ask":
        raise Retry(after=0 if current_job().status.attempt == 1 else "1h", reason="not yet")
    raise {"mail": smtplib.SMTPServerDisconnected, "value": ValueError}[kind]("no")
"""


def test_only_listed_exceptions_are_retried_and_the_error_can_be_read(site, either_store):
    site.config(**either_store)
    site.code(CODE)
    fields = {"Retries": 1, "Retry_delay": "1h", "Max_retry_delay": "1s"}
    site.item(
        "system/Tasks/Schedules/Fail", Type="site_code.fail", Retry_on="smtplib.SMTPException", **fields
    )
    with JobManager(site.config_file) as jobs:
        mail, value = (
            jobs.start("Fail", parameters=[kind], max_retry_delay=0.01) for kind in ("mail", "value")
        )
        own = jobs.start(
            "Fail", parameters=["value"], retry_on=[smtplib.SMTPException, ValueError], retry_delay=0
        )
        asking = jobs.start("Fail", parameters=["ask"])
        site.start_agent()
        statuses = [job.wait(60) for job in (mail, value, own, asking)]
    assert [each.attempt for each in statuses] == [2, 1, 2, 2]
    error = statuses[0].error
    assert (error.type, error.message) == ("smtplib.SMTPServerDisconnected", "no")
    assert "in fail" in error.traceback and statuses[1].error.type == "builtins.ValueError"
    assert statuses[3].reason == "it asked for a further attempt in 3600 s: not yet; attempt 2 was its last"


def retried(outcome, cause, **rules):
    """The attempts after which there is another."""
    job = JobRecord._make([None] * len(JobRecord._fields))._replace(
        policy=policy.dump(policy.Policy(**rules))
    )
    return sum(will_retry(job._replace(attempt=attempt), outcome, cause) for attempt in range(1, 20))


def test_what_is_retried_and_how_often():
    asked = error_reason("later", Raised("tasktree.Retry", "", asks_for_retry=True))
    listed = {"retries": 3, "retry_on": ("OSError",)}
    assert (retried(Outcome.FAILED, asked), retried(Outcome.FAILED, asked, **listed)) == (10, 3)
    assert retried(Outcome.TIMED_OUT, reasons.of(reasons.Code.TIMEOUT, seconds=1), **listed) == 3
    assert retried(Outcome.INTERRUPTED, reasons.of(reasons.Code.AGENT_STOPPED), **listed) == 3
    assert retried(Outcome.FAILED, reasons.of(reasons.Code.WORKER_DIED, how="died"), **listed) == 0


def test_the_delay_doubles_up_to_its_limit():
    assert [policy.Policy(max_retry_delay=30).delay_after(n) for n in (1, 2, 3, 999)] == [10, 20, 30, 30]
    assert policy.Policy(max_retry_delay=5).delay_after(1) == 5
    assert policy.Policy(max_retry_delay=10**6).delay_after(99) == 10**6


def test_bad_options_are_refused(site):
    class LocalError(Exception):
        pass

    with JobManager(site.config_file) as jobs:
        for bad, words in (
            (LocalError, "cannot import"),
            ("ConectionError", "ConnectionError"),
            (int, "classes"),
        ):
            with pytest.raises(UsageError, match=words):
                jobs.start(JobOptions("x", type="a.b", retry_on=bad))
    with pytest.raises(UsageError, match="after"):
        Retry(after="soon")


def ask_once(day):
    if current_job().status.attempt == 1:
        raise Retry(after="5m")
    raise KeyError(day.year)


def test_unit_tests_see_the_same():
    with testing.isolated() as site:
        job = JobManager().start(ask_once, parameters=[date(2027, 1, 2)])
        site.drain()
        assert site.jobs[0].parameters == [date(2027, 1, 2)] and job.status.error is None
        with pytest.raises(KeyError):
            site.drain()
        assert (
            job.status.error[:2] == ("builtins.KeyError", "2027") and "ask_once" in job.status.error.traceback
        )
    assert testing.call(lambda day: {1: day}, [date(2027, 1, 2)]).result == {1: date(2027, 1, 2)}


def test_validate_names_an_exception_that_does_not_exist(site):
    site.code(CODE)
    site.item(
        "system/Tasks/Schedules/Fail", Type="site_code.fail", Retries=1, Retry_on="smtplib.SMTPExeption"
    )
    said = site.cli("validate", code=1)
    assert (
        "Fail.yaml:3: error: Retry on: smtplib.SMTPExeption cannot be imported" in said.stdout + said.stderr
    )


def test_a_group_of_exceptions_is_retried_if_each_of_them_would_be():
    def group(*errors):
        return describe(ExceptionGroup("tasks", [ExceptionGroup("inner", errors)]), ["ConnectionError"])

    assert group(ConnectionResetError(), Retry()).is_listed
    assert not group(ConnectionResetError(), ValueError()).is_listed
    assert not group(Retry(), ValueError()).asks_for_retry
    asking = group(Retry(5), Retry(), Retry("1m"))
    assert (asking.asks_for_retry, asking.retry_after) == (True, 60)


def test_a_work_item_that_asks_for_a_retry_waits_so_long_and_fails_its_job_only_at_its_last_attempt(site):
    site.config()
    site.code(
        "from tasktree import Retry\n\ndef item(work_item):\n    raise Retry(after=work_item.payload)\n"
    )
    site.item("system/Tasks/Schedules/Items", Type="site_code.item", Work_item_type="kind")
    with JobManager(site.config_file) as jobs, WorkQueue(site.config_file) as items:
        items.add_many("kind", ["1h", 0])
        started = [jobs.start("Items", mutex="one at a time") for _ in range(work.MOST_ATTEMPTS)]
        site.once(code=1)
        assert [job.status.outcome for job in started] == ["succeeded"] * 4 + ["failed"]
        with jobs._store.read() as tx:
            set_aside, waiting = work.listing(tx)
        assert (set_aside.state, waiting.attempts) == ("set_aside", 1)
        assert 3500 < waiting.deliver_at - tx.now <= 3600
        jobs.start("Items")
        site.once()
        assert not started[-1].dismiss()  # A consumer's later success has covered it.
