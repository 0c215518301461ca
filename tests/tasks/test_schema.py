import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from tasktree.settings import load_settings
from tasktree.tasks.schema import schemas
from tests.tasks.sites import GUID

DOCS = Path(__file__).parents[2] / "docs"


def passes(name, text):
    return Draft7Validator(schemas()[name]).is_valid(yaml.safe_load(text))


def test_the_schemas_are_sound_json():
    assert list(schemas()) == ["config", "command", "schedule"]
    for schema in json.loads(json.dumps(schemas())).values():
        Draft7Validator.check_schema(schema)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config", ""),
        ("config", "Time Zone: UTC\nWORKERS: '4'\nadmin:\nserver: 7\nhistory-days: 0.5\ncode: src"),
        ("config", "workers: ${N}\nadmin: yes\nmail: {host: a, from: a@b, security: SSL, password: 1234}"),
        (
            "config",
            "scheduling: {Agents: [{type: a.B, interval: 12:00:00, parameters: {A: [1]}}, database: web]}",
        ),
        ("config", "events: {job:ended: [a.b, {type: a.c}]}\nnotifications: {ops: [a@b]}"),
        ("schedule", "Retry on: [OSError, a.B]\nMax retry delay: 1h\nExpires: 10m\nConcurrency: 4"),
        ("schedule", "Retry on: OSError\nExpires: 00:10:00"),
        ("command", "type: a.B\nMethod:\nSubject: 5"),
        ("schedule", f"Command: {GUID}\nItems: [{GUID}, /a]\nSchedule: 12:00:00\nlast_run:\nOwn: [1]"),
        (
            "schedule",
            "async: 1\nEnabled: 'No'\nAutoRemove: on\nPriority: below_normal\nLock: None\nRetries: 2",
        ),
        ("schedule", "Notify on: failure, late\nNotify: [a@b]\nOverlap: ''\nProperties:\nHolidays: [NO]"),
    ],
)
def test_what_editors_see_of_a_valid_file_passes(name, text):
    assert passes(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config", "wrokers: 4"),
        ("config", "Workers: many"),
        ("config", "workers: 0"),
        ("config", "scheduling: {agents: [{type: a.B, intervall: 1h}]}"),
        ("command", "Type: [a]"),
        ("schedule", "async: maybe"),
        ("schedule", "catch_up: some"),
        ("schedule", "Notify on: [never]"),
    ],
)
def test_mistakes_fail(name, text):
    assert not passes(name, text)


def test_the_manual_names_every_key_and_field():
    def keys(schema):
        if isinstance(schema, dict):
            yield from schema.get("properties", ())
        if isinstance(schema, dict | list):
            for each in schema.values() if isinstance(schema, dict) else schema:
                yield from keys(each)

    for name, page in {"config": "configuration", "command": "schedules", "schedule": "schedules"}.items():
        text = (DOCS / f"{page}.md").read_text()
        assert [key for key in keys(schemas()[name]) if not re.search(rf"[`.]{key}[`.]", text)] == []


def test_the_manuals_examples_are_valid(site):
    blocks = re.findall(r"```yaml\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)
    blocks += re.findall(r"```yaml\n(.*?)```", (DOCS / "schedules.md").read_text(), re.DOTALL)
    for block in blocks:
        if match := re.match(r"# content/system/Tasks/(.*)", block):
            site.write(match[1], block)
        else:
            (site.folder / "example.yaml").write_text(block)
            assert load_settings(site.folder / "example.yaml").database_agents
            assert passes("config", block)
    schedule = site.load().find("Nightly reindex")
    assert (schedule.type, schedule.problems) == ("shop.search.Reindex", ())
