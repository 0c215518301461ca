import contextlib
import json
import os
import pwd
import sys

import pytest

from tasktree import TasktreeError
from tasktree.commands import RunProgram, RunShell, shell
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


@pytest.mark.parametrize(
    ("text", "printed", "failure"),
    [
        ("echo {1..3}", "1 2 3\n", None),
        ("false; echo on", "on\n", None),
        ("false | cat", "", r"code 1\. A pipeline fails .* `set \+o pipefail;`"),
        ("set +o pipefail; false | cat", "", None),
        ("echo 'a|b' || true; exit 2", "a|b\n", r"code 2\.$"),
        ("echo one\nfalse\necho two\n", "one\n", "stops at the first line that fails"),
        ("false || true\necho two\n", "two\n", None),
        ("cd /nosuch && echo one\necho two\n", "", "stops at the first line that fails"),
        ("true && echo one\n(exit 3) &&\n  echo two\n\n# Then\necho three", "one\n", r"code 3\."),
        ("false && echo one || true\n[ -f nosuch ] && echo two\necho three\n", "three\n", None),
        ("set +e\nfalse && echo one\necho $?\n", "1\n", None),
        ("cat <<E\na && b\nE\necho 'c && d\ne'\n", "a && b\nc && d\ne\n", None),
        ("if false && true\nthen echo one\nfi\necho two\n", "two\n", None),
        ("#!/bin/bash\nfalse | cat\nfalse\ncat\n", "input", None),
        ("#!/bin/sh -e\nfalse | false\necho two\n", "", r"code 1\.$"),
        ("\n#!/usr/bin/env python3\nprint(input())\n", "input\n", None),
        ("#!/bin/nosuch\n", "", "'/bin/nosuch' cannot be run"),
    ],
)
def test_a_text_runs_in_bash_and_fails_with_any_part_unless_it_names_its_program(
    text, printed, failure, capfd
):
    with pytest.raises(TasktreeError, match=failure) if failure else contextlib.nullcontext():
        run(RunShell, command={"Shell": text, "Input": "input"})
    assert capfd.readouterr().out == printed


def test_a_named_shell_gets_no_options(capfd):
    run(RunShell, command={"Shell": "false\necho on; false | cat", "Environment": {"SHELL": "/bin/bash"}})
    assert capfd.readouterr().out == "on\n"


def test_without_bash_lines_still_stop_and_a_pipeline_gets_a_warning(monkeypatch, capfd):
    monkeypatch.setattr(shell, "_bash", lambda: None)
    with pytest.raises(TasktreeError, match="It stops at the first"):
        run(RunShell, command={"Shell": "false | echo $0\nfalse\necho two"})
    assert capfd.readouterr().out == "/bin/sh\n"
    assert "no bash" in next(shell.script_of("a | b", None).doubts())
    assert not [*shell.script_of("a || b", None).doubts(), *shell.script_of("a | b", "/bin/sh").doubts()]


def test_another_user_can_read_its_script(capfd):
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    run(RunShell, command={"Shell": "#!/bin/sh\nid -u; echo $0", "Run as": user.pw_name, "Folder": "/"})
    uid, file = capfd.readouterr().out.split()
    assert int(uid) == user.pw_uid and not os.path.exists(file)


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
