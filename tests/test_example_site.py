"""The repository's own site, run on a copy."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tasktree.site import Site
from tasktree.site.tree import validation
from tests.harness import wait_for

ROOT = Path(__file__).resolve().parents[1]
SEND_EMAIL = "content/system/Tasks/Schedules/SendEmailSchedule.yaml"


@pytest.fixture
def example(site):
    shutil.rmtree(site.folder)
    for name in ("content", "examples"):
        shutil.copytree(ROOT / name, site.folder / name, ignore=shutil.ignore_patterns("Task list"))
    for name in (".gitignore", "examples/published/.gitignore", SEND_EMAIL):
        site.write(name, re.sub(r"(?m)^Last run:.*", "Last run:", (ROOT / name).read_text()))
    site.write(
        site.config_file, (ROOT / site.config_file.name).read_text().replace("\nadmin:", "\nadmin: {port: 0}")
    )
    return site


def git(site, *arguments):
    return subprocess.run(
        ["git", *arguments], cwd=site.folder, check=True, capture_output=True, text=True
    ).stdout


@pytest.mark.slow
def test_it_works_at_once_and_changes_only_last_run(example):
    git(example, "init")
    git(example, "add", ".")
    agent = example.start_agent()
    request = [sys.executable, "examples/request_report.py", "ann@example.org"]
    answer = subprocess.run(request, cwd=example.folder, capture_output=True, text=True, timeout=60)
    assert "succeeded" in answer.stdout, answer
    wait_for(
        lambda: any(
            "Team: Editorial" in file.read_text() for file in example.folder.glob("content/*/*/Task *")
        )
    )
    example.cli("run", "NightlyPublish", "--wait")
    example.cli("run", "CountWords", "--chain", "--wait")
    agent.stop()
    mail = "".join(file.read_text() for file in example.folder.glob("outbox/*.eml"))
    assert "- Latest news (/sitecore/content/Home/News)" in mail and "Subject: Your report on Home" in mail
    assert "words on 2 pages" in mail
    assert "Latest news" in (example.folder / "examples/published/content/Home/News.yaml").read_text()
    assert {row["outcome"] for row in example.history()} <= {"succeeded", "skipped"}
    changed = git(example, "ls-files", "--modified", "--others", "--exclude-standard", "--exclude=.agent-*")
    assert changed.split() == [SEND_EMAIL]


def test_it_is_valid_and_its_feature_runs(example):
    example.cli("feature", "activate", "housekeeping")
    with Site(example.config_file) as site:
        assert validation.problems(site) == []
    for name in ("BackUpStore", "EmptyOutbox"):
        example.cli("run", name, "--wait")
    assert len(list(example.folder.glob(".tasktree/backups/*.db"))) == 1


@pytest.mark.slow
def test_its_other_feature_saves_a_schedule_that_adds_a_record_and_deletes_it(example):
    example.cli("feature", "activate", "reminders")
    example.cli("run", "AddReminder", "--wait")
    assert len(list(example.folder.glob("content/content/Task list/Reminder *"))) == 1
    example.cli("feature", "deactivate", "reminders")
    assert "saved" not in {row["source"] for row in example.json("list")}
