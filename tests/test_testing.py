import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tasktree import JobManager, JobOptions, TasktreeError, WorkItem, WorkQueue, current_job
from tasktree.commands import RunShell, SendMail
from tasktree.testing import call, consume, isolated, item, run


class Count:
    async def execute(self, items, command, schedule):
        current_job().progress(len(items), 5)
        current_job().message(f"{command['Greeting']} {items[0]['title']} at {schedule.due:%H %Z}")
        schedule.properties["runs"] += 1
        items[0].update(Seen=True)
        return schedule.last_run

    def process_work_item(self, work_item):
        return work_item.payload["n"] * work_item.attempt


@pytest.mark.parametrize("target", [Count, Count(), Count().execute])
def test_everything_a_command_does_is_visible(target):
    home, due = item("/content/Home", Title="Home"), datetime(2027, 1, 1, 9, tzinfo=UTC)
    done = run(target, [home], command={"Greeting": "Hi"}, properties={"runs": 1}, due=due, last_run=due)
    assert (done.result, done.messages, done.processed, done.total) == (due, ["Hi Home at 09 UTC"], 1, 5)
    assert (done.properties, home["Seen"]) == ({"runs": 2}, "true")


def test_the_manuals_example_passes():
    page = (Path(__file__).parents[1] / "docs/commands.md").read_text()
    source = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(source.replace("from mysite.pages import MarkReviewed", ""), names := {})
    names["test_pages_are_marked"]()
    names["test_a_job_is_started"]()


def test_a_consumer_gets_each_work_item():
    done = consume(Count, [{"n": 2}, WorkItem(9, {"n": 2}, attempt=3)])
    assert (done.result, done.processed, done.total) == ([2, 6], 2, 2)


def test_a_one_off_method_gets_its_parameters_through_json():
    assert call(lambda a, b: [a, b], [(1, 2), 3]).result == [[1, 2], 3]
    assert call("textwrap", {"text": " a"}, method="Dedent").result == "a"


def test_get_item_finds_made_up_items():
    home = item("/content/Home")
    news = home.add_child("News")
    done = run(lambda: [current_job().get_item(path) for path in ("/content/home/news", "/x")], tree=[home])
    assert done.result == [news, None]


def test_the_real_site_is_not_touched(tmp_path, monkeypatch):
    def busy():
        WorkQueue().add("resize", {"id": 7})
        JobManager().start(JobOptions("Import", type="a.b"))
        SendMail().execute(to="ann@example.org", subject="Blå", body="Bær")

    monkeypatch.setenv("TASKTREE_STORE", str(tmp_path / "real.db"))
    monkeypatch.chdir(tmp_path)
    done = run(busy)
    assert (done.work_items, done.jobs) == ([("resize", {"id": 7})], ["Import"])
    assert (done.mail[0]["Subject"], done.mail[0].get_content()) == ("Blå", "Bær\n")
    assert not list(tmp_path.iterdir())


def test_what_would_fail_the_job_is_raised():
    with pytest.raises(ZeroDivisionError):
        run(lambda: 1 / 0)
    with pytest.raises(TasktreeError, match="properties must be JSON"):
        run(lambda: current_job().properties.update(when={1}))
    with pytest.raises(TasktreeError, match="No job is running"):
        current_job()


def test_a_step_is_given_the_results_before_it():
    def double(schedule):
        return schedule.after["extract"].result * 2

    assert run(double, after={"Extract": 21}).result == 42


def total(*numbers):
    current_job().message(f"attempt {current_job().attempt}")
    return sum(numbers)


def starts_two():
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    JobManager().start(JobOptions("Now", type=total, parameters=[1]))
    JobManager().start(JobOptions("Tomorrow", type=starts_two, start_at=tomorrow))


def test_managers_and_queues_from_before_and_during_a_test_reach_no_real_store(site, either_store):
    site.config(**either_store)
    jobs, queue = JobManager(site.config_file), WorkQueue(site.config_file)

    def view():
        queue.add("resize", 7)
        return jobs.start(JobOptions("Sum", type=total, parameters=[1, 2])).name

    done = run(view)
    assert (done.jobs, done.work_items) == (["Sum"], [("resize", 7)])
    with isolated() as test_site, ThreadPoolExecutor() as threads:
        threads.submit(view).result()
        assert run(view).jobs == ["Sum"]
        later = JobManager(site.config_file)
        later.start(JobOptions("Other", type=total, parameters={"a": 1}))
        assert [(job.name, job.parameters) for job in test_site.jobs[1:]] == [
            ("Sum", [1, 2]),
            ("Other", {"a": 1}),
        ]
        assert test_site.jobs[0].type == f"{__name__}.total"
        assert test_site.work_items == [("resize", 7)] * 2
    with jobs, queue, later:
        assert (jobs.get_jobs(), queue.add("resize")) == ([], 1)
        later.start(JobOptions("Real", type=total))
        assert [job.name for job in jobs.get_jobs()] == ["Real"]


def test_drain_runs_what_was_started_and_what_that_starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with isolated() as site:
        JobManager().start(JobOptions("First", type=starts_two))
        site.drain()
        outcomes = [(job.name, job.status.outcome) for job in site.jobs]
        assert outcomes == [("First", "succeeded"), ("Now", "succeeded"), ("Tomorrow", None)]
        assert (site.jobs[1].status.result, site.jobs[1].status.messages) == (1, ["attempt 1"])
        site.drain()
        assert [job.status.outcome for job in site.jobs] == ["succeeded"] * 4 + [None]
    assert not list(tmp_path.iterdir())


def test_drain_raises_what_a_job_raises_and_makes_one_attempt():
    with isolated() as site:
        job = JobManager().start(JobOptions("Sum", type=total, parameters=["x"], retries=1))
        for state in ("queued", "finished"):
            with pytest.raises(TypeError):
                site.drain()
            assert job.status.state == state
        assert (job.status.outcome, job.status.attempt) == ("failed", 2)


def test_waiting_for_a_job_runs_it():
    with isolated():
        good, bad = (
            JobManager().start(JobOptions("Sum", type=total, parameters=[each])) for each in (2, "x")
        )
        assert good.wait().result == 2
        assert "TypeError" in asyncio.run(bad.wait_async()).reason


def test_a_shell_line_is_given_the_times_of_its_run(capfd):
    line = 'echo "$TASKTREE_ATTEMPT ${TASKTREE_DUE%T*} [$TASKTREE_LAST_RUN] $TASKTREE_LAST_SUCCESS"'
    due, success = datetime(2027, 1, 4, 3, tzinfo=UTC), datetime(2027, 1, 2, 3, tzinfo=UTC)
    run(RunShell, command={"Shell": line}, due=due, last_success=success)
    assert capfd.readouterr().out == "1 2027-01-04 [] 2027-01-02T03:00:00+00:00\n"


def test_the_site_can_be_read_after_its_block_and_goes_with_its_last_reference():
    with isolated() as site:
        JobManager().start(total, parameters=[1])
        WorkQueue().add("resize", 7)
    assert ([job.parameters for job in site.jobs], site.work_items) == ([[1]], [("resize", 7)])
    folder = site.settings.folder
    del site
    assert not folder.exists()


def test_a_job_runs_only_if_those_before_it_succeed():
    with isolated():
        jobs = JobManager()
        good, bad = (jobs.start(total, parameters=[each]) for each in (2, "x"))
        assert jobs.start(total, after=[good]).wait(5).outcome == good.status.outcome == "succeeded"
        assert jobs.start(total, after=[bad]).wait(5).outcome == "skipped"


async def greet(name, language="en", days=0):
    return [name, language, days, current_job().attempt]


def test_an_async_test_drains_a_task_with_the_parameters_of_its_file(site):
    site.write(
        "content/system/Tasks/Schedules/Greet.yaml",
        f"Type: {__name__}.greet\nParameters: {{language: de, days: 1}}",
    )

    async def test():
        with isolated() as test_site:
            job = JobManager(site.config()).start("Greet", parameters={"name": "Ann", "days": 2})
            test_site.drain()
            return job.status.result

    assert asyncio.run(test()) == ["Ann", "de", 2, 1]
