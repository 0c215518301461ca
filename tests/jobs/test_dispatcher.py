from tasktree import JobManager, JobOptions, Priority, clock
from tasktree.agent.service import Agent
from tasktree.jobs.policy import Policy
from tasktree.settings import load_settings
from tasktree.store.agents import Role


def test_a_sync_job_that_has_run_for_an_hour_no_longer_holds_up_the_rest(site, monkeypatch, caplog):
    site.code("def B(): open('go', 'w').close()")
    site.schedule("A", Command="Held")
    site.task("B")
    real = clock.monotonic
    monkeypatch.setattr(clock, "monotonic", lambda: real() + (3601 if site.notes("A") else 0))
    assert Agent(load_settings(site.config_file), Role.ONCE).run()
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
