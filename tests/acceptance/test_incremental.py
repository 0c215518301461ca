"""What a real job is told of the runs before it, on both stores."""

import pytest

from tests.harness import wait_for


def test_a_shell_line_learns_the_last_success_of_a_backfill(site, either_store):
    site.config(**either_store, time_zone="Europe/Oslo")
    line = 'echo "${TASKTREE_DUE%T*} ${TASKTREE_LAST_RUN%T*} $TASKTREE_LAST_SUCCESS" >> seen'
    line += "; [[ $TASKTREE_DUE != *-11T* ]]"
    site.item("system/Tasks/Schedules/Export", Shell=line, Schedule="daily at 02:00")
    site.cli("run", "Export", "--from", "2024-03-10", "--to", "2024-03-12", "--yes", code=1)
    assert (site.folder / "seen").read_text().splitlines() == [
        "2024-03-10 2024-03-09 2024-03-09T02:00:00+01:00",
        "2024-03-11 2024-03-10 2024-03-10T02:00:00+01:00",
        "2024-03-12 2024-03-11 2024-03-10T02:00:00+01:00",
    ]


@pytest.mark.slow
def test_a_step_finds_the_last_run_that_counts_behind_idle_ones(site, either_store):
    site.config(**either_store)
    site.schedule("Poll", "* * * * * ?", Async="true")
    site.schedule("Process", None, After="Poll", Async="true")
    site.schedule("Publish", None, After="Process", Async="true")
    site.schedule("Report", "* * * * * ?", After="Publish", Async="true")

    def dues(name, outcome, reason=""):
        records = [job for job in site.json("history", name) if job["outcome"] == outcome]
        return [job["due"] for job in records if reason in (job["reason"] or "")]

    site.start_agent()
    wait_for(lambda: dues("Publish", "succeeded"))
    site.schedule("Process", None, After="Poll", Async="true", Work_item_type="file")
    idle = wait_for(lambda: len(found := dues("Publish", "skipped", "no work items")) >= 5 and found)
    wait_for(lambda: any(due >= max(idle) for due in dues("Report", "succeeded")))
    last_runs = {row["path"].rpartition("/")[2]: row["last_run"] for row in site.json("list")}
    assert last_runs["Publish"] < last_runs["Report"]
