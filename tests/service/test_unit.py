import os
import re
import shutil
import subprocess
import sys

import pytest

from tasktree.errors import TasktreeError
from tasktree.service.unit import install, unit_name, unit_text
from tasktree.settings import load_settings
from tests.harness import TestSite


def verify(file):
    """The unit as systemd has read it. Fails on any complaint."""
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze: apt install systemd")
    command = ["systemd-analyze", "verify", file]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if file.name in line]) == (0, [])
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    ).stdout


def test_systemd_accepts_it_and_it_holds_no_secret(site, tmp_path):
    site.config(grace_period="5m", heartbeat_url="${PING}")
    env = {"PING": "https://example.org/s3cret", "TASKTREE_ADMIN_TOKEN": "s3cret"}
    printed = site.cli("service", "unit", env=env)
    assert "PING, TASKTREE_ADMIN_TOKEN" in printed.stderr and "s3cret" not in printed.stdout + printed.stderr
    site.cli("service", "install", "--folder", tmp_path / "units", env=env)
    file = tmp_path / "units/tasktree-site.service"
    assert file.read_text() == printed.stdout
    read = verify(file)
    for line in (
        "Type: notify",
        "KillMode: mixed",
        "Restart: on-failure",
        "WatchdogSec: 1min",
        "StopSec: 5min 30s",
    ):
        assert line in read


def test_the_unit_is_made_without_the_variables_that_sudo_drops(site):
    site.config_file.write_text(
        "# ${NAME} reads the environment.\n"
        "grace_period: 5m\n"
        "store: postgresql://tasktree:${UNSET_LOGIN}@localhost/tasks\n"
        'mail: {host: localhost, user: ann, password: "${UNSET_PASSWORD}"}\n'
    )
    printed = site.cli("service", "unit")
    assert "TimeoutStopSec=330" in printed.stdout
    assert "UNSET_LOGIN, UNSET_PASSWORD," in printed.stderr and "needs NAME" not in printed.stderr
    site.config_file.write_text("grace_period: ${UNSET_GRACE}\n")
    assert "UNSET_GRACE is not set" in site.cli("service", "unit", code=1).stderr


def test_a_users_unit_goes_to_their_folder_and_an_edited_one_is_kept(site, tmp_path):
    env = {"XDG_CONFIG_HOME": str(tmp_path / "config")}
    assert (
        "systemctl --user enable --now tasktree-site"
        in site.cli("service", "install", "--user", env=env).stdout
    )
    file = tmp_path / "config/systemd/user/tasktree-site.service"
    text = file.read_text()
    assert "WantedBy=default.target" in text and "User=" not in text
    verify(file)
    file.write_text(text + "# Mine.\n")
    assert "--force" in site.cli("service", "install", "--user", env=env, code=1).stderr
    assert file.read_text() != text
    site.cli("service", "install", "--user", "--force", env=env)
    assert file.read_text() == text


@pytest.mark.parametrize("name", ["my site", "100%h ${HOME}", 'it\'s "ø" \\', "end "])
def test_an_odd_path_reaches_the_agent_unchanged(tmp_path, monkeypatch, name):
    settings = load_settings(TestSite(tmp_path / name).config_file)
    (settings.folder / "python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(settings.folder / "python"))
    read = verify(install(unit_text(settings, "odd", user=False), "odd", user=False, folder=tmp_path))
    assert f"WorkingDirectory: {settings.folder}\n" in read
    line = next(line for line in re.findall(r"Command Line: (.*)", read) if "--config" in line)
    # systemd shows the words quoted for a shell, and turns $$ into $ only as it starts the program.
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {line}"], text=True).replace("$$", "$")
    assert words.splitlines()[-7:] == [
        sys.executable,
        "-P",
        "-m",
        "tasktree",
        "agent",
        "--config",
        str(settings.file),
    ]


def test_what_a_unit_cannot_hold_is_refused(site, tmp_path):
    settings = load_settings(site.config_file)
    with pytest.raises(TasktreeError, match="control characters"):
        unit_text(load_settings(TestSite(tmp_path / "a\nUser=root").config_file), "x", user=False)
    with pytest.raises(TasktreeError, match="not a user's name"):
        unit_text(settings, "x", user=False, run_as="a\nb")
    with pytest.raises(TasktreeError, match="cannot name a unit"):
        unit_name(settings, "../x")


def test_a_link_is_kept_as_given_also_for_a_python_in_the_release(tmp_path, monkeypatch):
    release, link = TestSite(tmp_path / "shop/releases/1").folder, tmp_path / "shop/current"
    link.symlink_to(release)
    monkeypatch.chdir(link)
    monkeypatch.setenv("PWD", str(link))
    monkeypatch.setattr(sys, "executable", f"{release}/.venv/bin/python")
    settings = load_settings()
    text = unit_text(settings, unit_name(settings), user=True)
    assert f"ExecStart={link}/.venv/bin/python" in text and f"--config {link}/sitecore" in text
    assert "releases" not in text and "tasktree-shop" in text
