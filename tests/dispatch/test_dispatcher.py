import pytest

from tasktree import JobManager, JobOptions, Priority
from tasktree.agent.lifetimes import Once
from tasktree.agent.service import Agent
from tasktree.host import clock
from tasktree.scheduling.site_store import store_of
from tasktree.settings import load_settings
from tasktree.store import logs
from tasktree.store.finished import history
from tasktree.store.policy import Policy


def test_a_sync_job_that_has_run_for_an_hour_no_longer_holds_up_the_rest(site, monkeypatch, caplog):
    site.code("def B(): open('go', 'w').close()")
    site.schedule("A", Command="Held")
    site.task("B")
    real = clock.monotonic
    monkeypatch.setattr(clock, "monotonic", lambda: real() + (3601 if site.notes("A") else 0))
    assert Agent(load_settings(site.config_file), Once()).run()
    assert [row["outcome"] for row in site.history()] == ["succeeded", "succeeded"]
    assert "has run for an hour" in caplog.text


def test_an_urgent_job_overtakes_those_claimed_ahead(site):
    site.config(workers=1)
    site.code("def job(what):\n    note(what)\n    what == 150 and hold()")
    jobs = JobManager(site.config_file)
    for number in range(300):
        jobs.start(JobOptions(f"n{number}", type="site_code", method="job", parameters=[number]))
    site.start_agent()
    site.wait_for_notes(150)
    jobs.start(
        JobOptions("urgent", type="site_code", method="job", parameters=["!"], priority=Priority.HIGHEST)
    )
    jobs.get_jobs("n151")[0].cancel()
    assert jobs.get_jobs("n151")[0].wait(30).started is None
    site.open_gate()
    assert [note["what"] for note in site.wait_for_notes(count=300)] == [*range(151), "!", *range(152, 300)]


def test_the_delay_before_a_retry_doubles_up_to_a_day():
    assert [Policy().delay_after(attempt) for attempt in (1, 2, 3, 5000)] == [10, 20, 40, 86400]


@pytest.mark.slow
def test_in_a_burst_each_job_runs_once_with_its_own_log_and_outcome(site):
    site.config(workers=3)
    site.code("""
        def job(number):
            note(number)
            if number % 97 == 0:
                print(number)
            if number % 211 == 0:
                time.sleep(0.1)
            if number % 499 == 0:
                os.kill(os.getpid(), 9)
            assert number % 89
            return number
    """)
    numbers = range(1, 2001)
    with store_of(settings := load_settings(site.config_file)) as store:
        options = [JobOptions(f"n{n}", type="site_code", method="job", parameters=[n]) for n in numbers]
        JobManager(settings).start_many(options)
        site.once(code=1)
        assert sorted(note["what"] for note in site.notes()) == list(numbers)
        with store.read() as tx:
            for number in numbers:
                job, log = history.get(tx, number), logs.read(tx, number)[0].decode()
                fails = not (number % 499 and number % 89)
                assert job.outcome == ("failed" if fails else "succeeded")
                assert history.details(tx, number).result == (None if fails else str(number))
                assert job.started <= job.ended
                assert (
                    ("AssertionError" in log)
                    if number % 89 == 0
                    else log == f"{number}\n" * (number % 97 == 0)
                )
