"""The morning after an incident, from the command line, on both stores."""

import importlib.util
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tasktree import JobManager


@pytest.mark.slow
def test_missed_and_failed_runs_are_reported_retried_and_dismissed(site, either_store):
    site.config(**either_store)
    site.code("def Bad(): raise ValueError('no disk')")
    site.task("Bad")
    last_run = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(days=3, hours=1)
    rule = f"daily at {last_run:%H:%M}"
    site.schedule("Extract", rule, Catch_up="none", Last_run=f"{last_run:%Y%m%dT%H%M%SZ}")
    site.schedule("Load", None, After="Extract")
    site.cli("agent", "--once", code=None)

    def owed():
        return {each["kind"]: each["count"] for each in site.json("status", code=1) if each["count"]}

    assert owed() == {"failing": 1, "owed": 3}
    report = site.cli("report", "--since", "4d", code=1)
    assert "3 owed: missed" in report.stdout and "Owed: 7 runs" in report.stderr
    site.cli("dismiss", "Bad")
    assert len(site.json("retry", "--dry-run")) == 2
    retried = site.cli("retry", "--all", "--yes")
    dues = [(last_run + timedelta(days=day)).timestamp() for day in (1, 2, 3)]
    assert [[note["due"] for note in site.notes(name)] for name in ("Extract", "Load")] == [dues, dues]
    assert not owed(), retried.stderr


def test_a_retry_of_a_function_keeps_its_parameters_and_takes_the_latest_of_each_key(site, monkeypatch):
    site.code(
        """
        def send(order):
            if not os.path.exists("mended"): raise OSError("down")
            note("sent", order=order)
        def with_file(order): send(order)
        """
    )
    site.item("system/Tasks/Schedules/site_code.with_file", Type="site_code.with_file", Timeout="1h")
    site.start_agent()
    spec = importlib.util.spec_from_file_location("site_code", site.folder / "site_code.py")
    spec.loader.exec_module(code := importlib.util.module_from_spec(spec))
    monkeypatch.setitem(sys.modules, "site_code", code)
    with JobManager(site.config_file) as jobs:
        for task, order, key in (
            ("send", 1, "a"),
            ("send", 2, "a"),
            ("send", 3, "b"),
            ("with_file", 4, None),
        ):
            assert jobs.start(getattr(code, task), parameters=[order], key=key).wait(30).outcome == "failed"
    assert sorted(each["count"] for each in site.json("status", code=1)) == [1, 3]
    site.open_gate("mended")
    site.cli("retry", "site_code.send", "--yes", "--wait")
    site.cli("retry", "site_code.with_file", "--wait")
    assert sorted(note["order"] for note in site.notes("sent")) == [2, 3, 4]
    assert site.json("status") == []
