"""Schedules that hold their own command, and the fields and config keys that came with them."""

import os

import pytest

from tasktree.content import internals
from tests.tasks.sites import serialized

SCHEDULE_TEMPLATE = "70244923-fa84-477c-8cbd-62f39642c42b"


def said(schedule):
    return [(each.severity, each.message) for each in schedule.problems]


@pytest.mark.parametrize(
    ("line", "type_name"),
    [
        ("Type: shop.archive", "shop.archive"),
        ("Shell: ls", "tasktree.commands.RunShell"),
        ("Command:\nProgram: ls", "tasktree.commands.RunProgram"),
    ],
)
def test_one_field_makes_a_schedule(site, line, type_name):
    schedule = site.schedule(line)
    assert (schedule.type, schedule.command, schedule.problems) == (type_name, schedule.item, ())


def test_only_unquoted_values_that_print_back_are_not_text(site):
    values = '[14, -1.5, true, null, "14", \'true\', 010, 1.10, 1e3, no, ~, &a "7", *a, {"1": 2}]'
    expected = [14, -1.5, True, None, "14", "true", "010", "1.10", "1e3", "no", "~", "7", "7", {"1": 2}]
    assert repr(site.schedule(f"Type: a.b\nParameters: {values}").parameters) == repr((expected,))


def test_adding_quotes_is_an_edit(site):
    bare, quoted = (site.schedule(f"Type: a.b\nParameters: [{each}]").item for each in ("7", '"7"'))
    assert bare != quoted
    assert internals.digest(bare) != internals.digest(quoted)


def test_a_plain_agents_parameters_follow_the_same_rule(site, monkeypatch):
    monkeypatch.setenv("N", "1234")
    lines = ("a: 1", 'b: "1"', "c: null", "d:", "token: ${N}", 'f: "${N}"')
    agent = "  - type: a.b\n    interval: 1h\n    parameters:" + "".join(f"\n      {each}" for each in lines)
    site.configure(f"scheduling:\n  agents:\n{agent}")
    settings = site.settings()
    assert settings.plain_agents[0].parameters == {
        "a": 1,
        "b": "1",
        "c": None,
        "d": "",
        "token": 1234,
        "f": "1234",
    }
    assert settings.secrets == ("1234",)


@pytest.mark.parametrize(
    ("text", "severity", "words"),
    [
        ("Shell: ls\nProgram: ls", "error", "beside Program"),
        ("Shell: ls\nType: a.b", "error", "beside Type"),
        ("Shell: ls\nCommand: Work", "error", "Command says what runs"),
        ("Type: a.b\nCommand: Work", "warning", "Command says what runs"),
        ("Shel: ls\nSchedule: 1h", "error", "Did you mean Shell"),
        ("Type: a.b\nParameters: days=3", "error", "must be a map"),
        ("Type: a.b\nParameters: {days:3}", "error", "space after the colon"),
        ("Type: a.b\nUser: ann", "warning", "Run as"),
        ("Type: a.b\nArguments: [1]", "warning", "field is Parameters"),
        ("Command: Work\nDepends on: Other", "warning", "field is After"),
        ("Shell: ls\nUser: ann", "error", "field is Run as"),
        ("Program: ls\nArgs: -l", "error", "field is Arguments"),
        ("Shell: ls\nCron: '@daily'", "error", "name the field Schedule"),
        ("Shell: ls\nWork item type: a", "error", "no built-in command"),
        ("Type: a.b\nRun as: root", "error", "only for a Shell or a Program"),
        ("Shell: ls\nRun as: no-such-user", "error", "has no user"),
        ("Type: a.b\nPool: db", "error", "no pool 'db'"),
        ("Type: a.b\nOnly in: staging", "error", "has no environment"),
        ("Type: a.b\nEnabled: true\nIsDisabled: true", "warning", "the schedule is off"),
    ],
)
def test_a_field_that_would_do_nothing_is_named(site, text, severity, words):
    [(found, message)] = said(site.schedule(text))
    assert (found, words in message) == (severity, True), message


def test_run_as_needs_root_unless_it_runs_elsewhere(site, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    assert "only root" in site.schedule("Shell: ls\nRun as: root").error.message
    assert site.schedule("Shell: ls\nRun as: root\nServer: another").problems == ()


def test_other_products_spellings_are_understood(site):
    text = "Scheduler: 5m\nIsDisabled: true\nLockType: SPJobLockType.None\nPriority: ThreadPriority.Lowest"
    s = site.schedule(f"Command: Work\n{text}")
    assert (s.text, s.enabled, s.lock, s.priority, s.problems) == ("5m", False, "None", 0, ())
    assert site.schedule("Command: Work\nSchedule: 1h\nScheduler: Ann").text == "1h"


def test_defaults_fill_only_what_is_left_out(site):
    site.configure("defaults: {Async: true, Timeout: 1h, Retries: 2, Lock: None}")
    s = site.schedule("Type: a.b\nTimeout:\nRetries: 1\nLockType: Job")
    assert (s.is_async, s.timeout, s.retries, s.lock) == (True, None, 1, "Job")


def test_only_in_follows_the_environment(site, monkeypatch):
    site.configure("environment: production")
    assert not site.schedule("Type: a.b\nOnly in: [Staging, test]").enabled
    for name, warnings in {"prod": 1, "prodution": 1, "staging": 0, "production2": 0}.items():
        assert [each for each, _ in said(site.schedule(f"Type: a.b\nOnly in: {name}"))] == [
            "warning"
        ] * warnings
    monkeypatch.setenv("TASKTREE_ENVIRONMENT", "staging")
    assert site.schedule("Type: a.b\nOnly in: [Staging, test]").enabled


def test_a_serialized_file_keeps_its_own_fields(site):
    site.configure("defaults: {Async: true, Timeout: 1h}")
    own = {"Parameters": "a=1", "Shell": "x", "Run as": "x", "Pool": "x", "User": "x", "Priority": "5"}
    own |= {"Only in": "production", "After": ""}
    path = "/sitecore/system/Tasks/Schedules/S"
    site.write("S.yml", serialized(path, SCHEDULE_TEMPLATE, {"Command": "Work", **own}))
    [s] = site.load().schedules.values()
    assert (s.type, s.parameters, s.is_async, s.timeout) == ("shop.Work", (), False, 3600)
    assert [(severity, message[:9]) for severity, message in said(s)] == [
        ("warning", "Priority:"),
        ("warning", "Only in: "),
    ]
