import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tasktree import JobManager, JobOptions, TasktreeError, WorkItem, WorkQueue, current_job
from tasktree.commands import SendMail
from tasktree.testing import call, consume, item, run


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
