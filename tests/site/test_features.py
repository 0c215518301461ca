import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tasktree import TasktreeError
from tasktree.site import Site
from tasktree.site.tree import features, schedules
from tests.harness import wait_for

FILES = {
    "feature.yaml": "title: Digest\non_activate: {type: CODE, method: up}\non_deactivate: {type: CODE, method: down}\n",
    "content/system/Tasks/Commands/Digest.yaml": "Type: CODE\n",
    "content/system/Tasks/Schedules/Digest.yaml": "Command: Digest\nSchedule: 1s\nCatch up: all\n",
}
CODE = """
import os
from site_code import note
def up():
    assert not os.path.exists("broken"), "no database"
    note("up")
def down():
    note("down")
    assert not os.path.exists("broken"), "no database"
def execute(items, command, schedule): note("ran", due=schedule.due.timestamp())
"""


@pytest.fixture
def digest(site):
    for name, text in FILES.items():
        site.write(f"features/digest/{name}", text.replace("CODE", "digest_code"))
    site.write("features/digest/digest_code.py", CODE)
    return site


def turn(site, action, name="digest"):
    with Site(site.config_file) as opened:
        return action(opened, name, "tester")


def rows(site):
    with Site(site.config_file) as opened:
        return features.rows(opened)


@pytest.mark.slow
def test_a_running_agent_follows_and_reactivation_does_not_fire_the_past(digest):
    agent = digest.start_agent()
    assert [(row["name"], row["active"]) for row in digest.json("feature", "list")] == [("digest", False)]
    assert not digest.notes()
    assert "+ /sitecore/system/Tasks/Schedules/Digest" in digest.cli("feature", "activate", "DIGEST").stdout
    assert "already active" in digest.cli("feature", "activate", "digest").stdout
    digest.wait_for_notes("ran")
    digest.cli("feature", "deactivate", "digest")
    wait_for(lambda: any(row["outcome"] == "succeeded" for row in digest.history()))
    wait_for(lambda: time.time() > digest.notes("ran")[-1]["due"] + 4)  # The agent has let go of it.
    off, on = digest.notes("ran")[-1]["due"], time.time()
    turn(digest, features.activate)
    wait_for(lambda: digest.notes("ran")[-1]["due"] > on)
    agent.stop()
    assert not [note for note in digest.notes("ran") if off + 2 < note["due"] < int(on)]
    assert [note["what"] for note in digest.notes() if note["what"] != "ran"] == ["up", "down", "up"]
    assert not [row for row in digest.history() if "missed" in (row["reason"] or "")]


def test_a_failed_activation_leaves_it_off_and_a_failed_deactivation_too(digest):
    broken = digest.write("broken", "")
    assert "stays off" in digest.cli("feature", "activate", "digest", code=1).stderr
    assert not rows(digest)[0].active
    broken.unlink()
    turn(digest, features.activate)
    broken.touch()
    with pytest.raises(TasktreeError, match=r"is off, but .* no database"):
        turn(digest, features.deactivate)
    assert not rows(digest)[0].active


def test_two_activations_at_once_run_its_code_once(digest):
    with ThreadPoolExecutor() as pool:
        changes = list(pool.map(lambda _: turn(digest, features.activate).changed, range(2)))
    assert (sorted(changes), len(digest.notes("up"))) == ([False, True], 1)


def test_a_disabled_schedule_stays_so_through_reactivation(digest):
    turn(digest, features.activate)
    with Site(digest.config_file) as opened:
        schedules.switch(opened, "Digest", enabled=False, who="tester")
    turn(digest, features.deactivate)
    turn(digest, features.activate)
    digest.once()
    assert not digest.notes("ran")


def test_deactivation_cancels_a_waiting_retry(digest):
    digest.write("features/digest/content/system/Tasks/Commands/Digest.yaml", "Type: missing\n")
    digest.write(
        "features/digest/content/system/Tasks/Schedules/Digest.yaml",
        "{Command: Digest, Schedule: 1h, Retries: 1, Retry delay: 1h}",
    )
    turn(digest, features.activate)
    digest.once(code=None)
    turn(digest, features.deactivate)
    assert [(row["outcome"], row["attempt"]) for row in digest.history()] == [("failed", 1)]


def test_unknown_broken_and_vanished_features(digest):
    with pytest.raises(TasktreeError, match="Did you mean digest"):
        turn(digest, features.activate, "digets")
    turn(digest, features.activate)
    digest.write("features/digest/feature.yaml", "titel: x")
    assert "Did you mean title" in rows(digest)[0].problem
    (digest.folder / "features/digest").rename(digest.folder / "gone")
    assert "cannot be found" in rows(digest)[0].problem
    assert turn(digest, features.deactivate).changed and rows(digest) == []


def install_feature(tmp_path, rule="1s"):
    """Builds the feature acme-digest as a wheel and installs it. Returns the environment that finds it."""
    wheel, packages = tmp_path / "acme-1-py3-none-any.whl", tmp_path / "packages"
    files = {
        f"acme/{name}": text.replace("CODE", "acme").replace("1s", rule) for name, text in FILES.items()
    } | {
        "acme/__init__.py": CODE,
        "acme-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme\nVersion: 1\n",
        "acme-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "acme-1.dist-info/entry_points.txt": "[tasktree.features]\nacme-digest = acme\n",
        "acme-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--disable-pip-version-check"]
    subprocess.run([*install, "--target", packages, wheel], check=True, capture_output=True)
    return {"PYTHONPATH": str(packages)}


@pytest.mark.slow
def test_a_feature_installed_with_pip(site, tmp_path):
    env = install_feature(tmp_path)
    site.cli("feature", "activate", "acme-digest", env=env)
    site.cli("agent", "--once", env=env)
    assert [note["what"] for note in site.notes()] == ["up", "ran"]
