import contextlib
import json
import signal
import subprocess

import pytest

from tests.harness import COMMAND, wait_for

KEYS = (
    "handle name category schedule database server priority state outcome verdict reason attempt count due started "
    "ended processed total cpu_seconds peak_memory"
)


@contextlib.contextmanager
def started(site, *arguments):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [COMMAND, *arguments], cwd=site.folder, stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_run_by_itself_shows_the_output_as_text(cli, site):
    site.code("def talk():\n    print('[bold]a\\x1b[2Jb', end='')\n    raise ValueError('\\x1b]0;x')")
    site.task("talk")
    site.schedule("Other")
    done = site.cli("run", "talk", code=1)
    assert "[bold]a\\x1b[2Jb" in done.stdout
    assert "failed" in done.stderr
    (row,) = cli("history", "--json").json
    assert list(row) == KEYS.split()
    assert cli("logs", row["handle"]).out == done.stdout
    assert "a\x1b[2Jb" in cli("logs", row["handle"], "--json").json[0]["log"]
    assert "\x1b" not in done.stdout + done.stderr + cli("history").out + cli("jobs").out
    assert "already finished" in cli("cancel", row["handle"], code=1).err
    assert [row["last_run"] for row in cli("list", "--json").json] == [None, None]


def test_a_job_handed_to_the_agent_is_watched_followed_and_cancelled(cli, site):
    site.code("def work():\n    current_job().progress(5, total=10)\n    print('begun')\n    hold()")
    site.task("work", None)
    site.start_agent()
    (row,) = cli("run", "work", "--json").json
    with started(site, "logs", row["handle"], "--follow") as logs, started(site, "jobs", "--watch") as watch:
        assert logs.stdout.readline() == "begun\n"
        assert any("######------ 5/10" in line for line in watch.stdout)
        assert "Asked work" in cli("cancel", row["handle"]).out
        assert logs.wait(30) == 0
        assert "cancelled" in logs.stderr.read()
        watch.send_signal(signal.SIGINT)
        assert (watch.wait(30), watch.stderr.read()) == (0, "")


@pytest.mark.slow
def test_wait_takes_over_when_the_agent_goes_away(cli, site):
    site.config(workers=1)
    site.schedule("Busy", Command="Held")
    site.schedule("Mine", None)
    agent = site.start_agent()
    site.wait_for_notes("Busy")
    with started(site, "run", "Mine", "--wait", "--json") as waiting:
        wait_for(lambda: any(row["state"] == "queued" for row in cli("jobs", "--json").json))
        agent.stop(signal.SIGKILL)
        out, err = waiting.communicate(timeout=60)
    assert [row["outcome"] for row in json.loads(out)] == ["succeeded"], err
    assert len(site.notes("Mine")) == 1


def test_a_backfill_shows_the_count_and_asks(site):
    site.schedule("Daily", "@02:00")
    line = ("run", "Daily", "--from", "2024-03-01", "--to", "2024-03-03")
    refused = site.cli(*line, "--json", code=1)
    assert "3 runs" in refused.stderr
    assert "--yes" in refused.stderr
    assert (refused.stdout, site.notes()) == ("", [])
    done = site.cli(*line, "--json", input="y\n")
    assert [row["due"] for row in json.loads(done.stdout)] == [f"2024-03-0{day}T02:00:00Z" for day in "123"]


def test_ctrl_c_leaves_no_job_of_a_backfill_behind(cli, site):
    site.schedule("Daily", "@02:00", Command="Held")
    with started(site, "run", "Daily", "--from", "2024-03-01", "--to", "2024-03-03", "--yes") as running:
        site.wait_for_notes("Daily")
        running.send_signal(signal.SIGINT)
        _, err = running.communicate(timeout=60)
    assert running.returncode == 130, err
    assert [row["outcome"] for row in cli("jobs", "--json").json] == ["cancelled"] * 3


def test_here_opens_the_debugger_where_it_failed(site):
    site.code("def broken():\n    answer = 6 * 7\n    raise KeyError")
    site.task("broken")
    done = site.cli("run", "broken", "--here", "--pdb", input="p answer\nq\n", code=1)
    assert "(Pdb) 42" in done.stdout
    assert [row["outcome"] for row in site.history()] == ["failed"]


def test_a_wrong_handle_is_named_and_makes_no_store(cli, site):
    for command in ("logs", "cancel"):
        assert "'nope'" in cli(command, "nope", code=1).err
    assert not (site.folder / ".tasktree").exists()
