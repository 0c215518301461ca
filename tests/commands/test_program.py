import json
import os
import pwd
import sys

import pytest

from tasktree import TasktreeError
from tasktree.commands import RunProgram, RunShell
from tasktree.testing import item, run

ECHO = "import sys, os, json; print(json.dumps([sys.argv[1:], os.getcwd(), os.environ.get('KEY')]))"


def test_arguments_and_items_reach_the_program_as_they_are(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("TOKEN", "abc")
    command = {"Program": sys.executable, "Folder": "nowhere", "Environment": {"KEY": "${TOKEN}"}}
    schedule = {"Arguments": ["-c", ECHO, "a b", "$items", "${TOKEN} $items"], "Folder": str(tmp_path)}
    run(RunProgram, [item("/content/$(touch x); y")], command=command, schedule=schedule)
    arguments = ["a b", "/sitecore/content/$(touch x); y", "${TOKEN} $items"]
    assert json.loads(capfd.readouterr().out) == [arguments, str(tmp_path), "abc"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"Program": "sh", "Arguments": "-c 'exit 3'"}, "exited with code 3"),
        ({"Program": "sh", "Arguments": "-c 'kill $$'"}, "signal 15"),
        ({"Program": "echo hi"}, "put its arguments in Arguments"),
        ({"Program": "echo", "Arguments": "a > b"}, "no shell reads >"),
        ({"Program": "echo", "Arguments": "it's"}, "Arguments: No closing quotation"),
        ({"Program": "echo", "Arguments": [{"a": "b"}]}, "must be text"),
        ({"Program": "echo", "Argumnets": "a"}, "Did you mean Arguments"),
        ({}, "Program: is missing"),
    ],
)
def test_failures_are_explained(fields, words):
    with pytest.raises(TasktreeError, match=words):
        run(RunProgram, command=fields)


def test_a_plain_agent_runs_it(site):
    agent = {"type": "tasktree.commands.RunProgram", "interval": "1h"}
    site.config(scheduling={"agents": [agent | {"parameters": {"program": "touch", "arguments": ["made"]}}]})
    site.once()
    assert (site.folder / "made").exists()


def test_a_schedules_environment_adds_to_the_commands_and_may_choose_the_shell(capfd):
    command = {"Shell": "echo $A $B $0", "Environment": {"A": "one", "B": "old"}}
    run(RunShell, command=command, schedule={"Environment": {"B": "two", "SHELL": "sh"}})
    assert capfd.readouterr().out == "one two sh\n"


def test_run_as_takes_the_users_identity_and_keeps_the_agents_variables_from_others(capfd, monkeypatch):
    """Only root can become another user. Anyone else names themselves."""
    monkeypatch.setenv("PRIVATE", "x")
    is_root = os.geteuid() == 0
    user = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.geteuid())
    line = "echo $(id -u) $HOME $LOGNAME ${PRIVATE:-hidden}"
    run(RunShell, command={"Shell": line, "Run as": user.pw_name, "Folder": "/"})
    expected = [str(user.pw_uid), user.pw_dir, user.pw_name, "hidden" if is_root else "x"]
    assert capfd.readouterr().out.split() == expected


def test_a_lone_tilde_is_the_home_folder(capfd, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    run(RunShell, command={"Shell": "pwd; cat", "Folder": "~", "Input": "~"})
    assert capfd.readouterr().out == f"{tmp_path.resolve()}\n~"
