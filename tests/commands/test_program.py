import json
import sys

import pytest

from tasktree import TasktreeError
from tasktree.commands import RunProgram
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
