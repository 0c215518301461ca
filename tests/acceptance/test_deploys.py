"""Real deploys under a running agent."""

import shutil
import subprocess

import pytest

from tasktree import JobManager, JobOptions, WorkQueue
from tests.harness import TestSite, wait_for

CODE = """
HOME = {home!r}
def Daily(): note("daily")
def Tick(): note("tick", code={number}, data=int(open("number.txt").read()))
"""


def write_release(folder, number, home):
    release = TestSite(folder)
    release.code(CODE.format(home=str(home), number=number))
    release.write("number.txt", str(number))
    release.write(".gitignore", "__pycache__\n.agent-*\n")
    release.task("Daily", "1d")
    release.task("Tick", "1s")
    release.schedule(f"New{number}", f"{number}d")
    return release


@pytest.fixture
def home(tmp_path):
    """Where the jobs of every release write their notes."""
    made = TestSite(tmp_path / "home")
    made.config_file.unlink()
    yield made
    made.close()


def run(*command, cwd):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}: apt install {command[0]}")
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def check_deploy(home, folder, deploy):
    """The agent goes over to release 2, and forgets nothing."""
    config = folder / "sitecore.config.yaml"
    agent = home.start_agent(env={"TASKTREE_CONFIG": str(config)})
    for what in ("daily", "tick", "New1"):
        home.wait_for_notes(what)
    with JobManager(config) as jobs, WorkQueue(config) as queue:
        queue.add("mail", 1)
        deploy()
        home.wait_for_notes("New2")
        wait_for(lambda: any((note["code"], note["data"]) == (2, 2) for note in home.notes("tick")))
        jobs.start(JobOptions("Once", type="site_code", method="note", parameters=["once"]))
        home.wait_for_notes("once")
    assert agent.stop() == 0
    assert len(home.notes("daily")) == 1
    with WorkQueue(config) as queue:
        assert queue.add("mail", 2) == 2


def test_a_link_swap_with_the_old_release_deleted(home, tmp_path):
    link, releases = tmp_path / "current", tmp_path / "releases"
    write_release(releases / "1", 1, home.folder)
    link.symlink_to("releases/1")

    def deploy():
        write_release(releases / "2", 2, home.folder)
        run("ln", "-sfn", "releases/2", "current", cwd=tmp_path)
        shutil.rmtree(releases / "1", ignore_errors=True)
        wait_for((releases / "2/.tasktree/tasktree.db").exists)

    check_deploy(home, link, deploy)


@pytest.mark.slow
def test_git_pull(home, tmp_path):
    origin, clone = tmp_path / "origin", tmp_path / "clone"

    def commit(number):
        write_release(origin, number, home.folder)
        run("git", "init", cwd=origin)
        run("git", "add", ".", cwd=origin)
        run(
            "git",
            "-c",
            "user.name=A",
            "-c",
            "user.email=a@example.org",
            "commit",
            "-m",
            "Release",
            cwd=origin,
        )

    commit(1)
    run("git", "clone", "origin", "clone", cwd=tmp_path)
    check_deploy(home, clone, lambda: (commit(2), run("git", "pull", cwd=clone)))
    assert run("git", "status", "--porcelain", cwd=clone) == ""


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.slow
def test_rsync_delete(home, tmp_path, linked):
    """Behind a link, the store is out of rsync's reach even without the exclusion."""
    live = write_release(tmp_path / "live", 1, home.folder).folder
    write_release(tmp_path / "build", 2, home.folder)
    if linked:
        (live := tmp_path / "current").symlink_to("live")
    options = "-a", "--checksum", "--delete", *([] if linked else ["--exclude=.tasktree"])
    check_deploy(home, live, lambda: run("rsync", *options, "build/", f"{live}/", cwd=tmp_path))


def test_rsync_that_deletes_the_store_stops_the_agent_and_the_store_can_be_had_back(site, tmp_path):
    shutil.copytree(site.folder, tmp_path / "build")
    agent = site.start_agent()
    with WorkQueue(site.config_file) as queue:
        queue.add("mail", 1)
    run("rsync", "-a", "--delete", "--exclude=.agent-*", "build/", "site/", cwd=tmp_path)
    assert agent.process.wait(30) == 1
    assert "The next agent goes on from it" in agent.log
    site.once()
    with WorkQueue(site.config_file) as queue:
        assert queue.add("mail", 2) == 2


@pytest.mark.slow
def test_logs_are_held_to_their_space_while_the_agent_runs(site):
    site.config(log_space="1M")
    site.code("def noisy(): os.write(1, b'x' * 400_000)")
    site.start_agent()
    with JobManager(site.config_file) as jobs:
        started = [jobs.start(JobOptions("Noisy", type="site_code", method="noisy")) for _ in range(4)]
        started[-1].wait()
    wait_for(lambda: "log_space" in site.cli("logs", started[1].handle).stdout)
    assert site.cli("logs", started[-1].handle).stdout.count("x") >= 400_000
