import json
import re

import jsonschema
import pytest
import yaml


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_new_site_is_valid_and_runs_its_jobs(cli, site, tmp_path):
    cli("init", tmp_path / "new")
    site.folder = folder = tmp_path / "new"
    cli("new", "command", "Mail/Email", "--config", folder)
    cli("new", "schedule", "Mail/Email", "--when", "* * * * * ?", "--config", folder)
    assert cli("validate", "--json", "--config", folder).json == []
    written = list(folder.rglob("*.yaml"))
    assert len(written) == 5
    for file in written:
        schema = re.match(r"# yaml-language-server: \$schema=(.+)", file.read_text())[1]
        jsonschema.validate(yaml.safe_load(file.read_text()), json.loads((file.parent / schema).read_text()))
    site.once()
    assert "Hello from Email" in site.cli("run", "Email").stdout
    assert re.search(
        r"Last run: \d{8}T\d{6}Z", (folder / "content/system/Tasks/Schedules/Hello.yaml").read_text()
    )


def test_init_overwrites_nothing(cli, tmp_path):
    (tmp_path / "hello_task.py").write_text("mine")
    assert "Kept    hello_task.py" in cli("init").out
    assert (tmp_path / "hello_task.py").read_text() == "mine"
    (tmp_path / "sitecore.config.yaml").write_text("workers: 1")
    before = files(tmp_path)
    assert "nothing was changed" in cli("init").out
    assert files(tmp_path) == before


@pytest.mark.parametrize("when", ["*/5 * * * *", "@daily", "||127|00:05:00"])
def test_a_new_schedule_is_quoted_as_yaml_needs(cli, site, when):
    cli("new", "schedule", "A", "--command", "record", "--when", when)
    (row,) = cli("list", "--json").json
    assert (row["schedule"], row["problem"]) == (when, None)
    assert cli("show", "A", "--json").json[0]["fields"]["Last run"] == ""


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("schedule ../../../../../Out --command Record", "'..'"),
        ("schedule /content/Out --command Record", "not below"),
        ("schedule Link/Out --command Record", "leads out"),
        ("schedule taken --command Record", "exists already"),
        ("schedule A --command Record --when 30", "no unit"),
        ("schedule A --command Recrd", "Commands/Record"),
        ("schedule A --command Record --items {12}", "not a GUID"),
        ("command record.yaml", "exists already"),
        ("command 2fast", "--type"),
    ],
)
def test_new_refuses_and_writes_nothing(cli, site, tmp_path, line, cause):
    (tmp_path / "outside").mkdir()
    site.schedule("Taken").with_name("Link").symlink_to(tmp_path / "outside")
    before = files(tmp_path)
    assert cause in cli("new", *line.split(), code=1).err
    assert files(tmp_path) == before


def test_a_new_command_may_have_accents_in_its_name(cli, site):
    cli("new", "command", "Täglich")
    assert cli("query", "//Täglich", "--json").json[0]["fields"] == {"Type": "taglich_task.Taglich"}
    assert cli("validate", "--json").json == []


def test_schemas_need_no_site(cli, tmp_path):
    cli("schema", "--output", "out")
    written = json.loads((tmp_path / "out/schedule.schema.json").read_text())
    assert written == cli("schema", "schedule").json == cli("schema").json["schedule"]
    assert written in cli("schema", "--json").json


def test_import_has_a_dry_run(cli, site, tmp_path):
    source = tmp_path / "Agents.config"
    source.write_text(
        '<configuration><sitecore><scheduling><agent type="Acme.Sweep, Acme" method="Run" interval="01:00:00"/>'
        "</scheduling></sitecore></configuration>"
    )
    before = files(tmp_path)
    assert "Nothing was written" in cli("import", source, "--dry-run").out
    assert files(tmp_path) == before
    assert "agent" in [row["kind"] for row in cli("import", source, "--json").json]
    assert len(cli("list", "--json").json) == 1


def test_a_wrong_choice_is_told_in_plain_words(cli):
    assert "'kind': 'nope' is not one of 'config'" in cli("schema", "nope", code=2).err


def test_a_new_schedule_may_hold_its_own_command_and_follows_the_defaults(cli, tmp_path):
    cli("init", "--empty")
    cli("new", "schedule", "A", "--type", "json.dumps", "--when", "1h")
    cli("new", "schedule", "B", "--shell", 'echo "a: #1"', "--no-async")
    assert [(row["async"], row["problem"]) for row in cli("list", "--json").json] == [
        (True, None),
        (False, None),
    ]
    assert cli("show", "A", "--json").json[0]["fields"] == {
        "Type": "json.dumps",
        "Schedule": "1h",
        "Last run": "",
    }
    assert "From the config's defaults\n  Async: true" in cli("show", "A").out
    assert 'echo "a: #1"' in cli("list").out
    assert "only one" in cli("new", "schedule", "C", "--type", "a.b", "--shell", "ls", code=1).err


def test_in_a_git_work_tree_new_files_have_no_last_run(cli, tmp_path):
    (tmp_path / ".git").mkdir()
    cli("init", "site")
    cli("new", "schedule", "A", "--command", "Hello", "--config", "site")
    written = [file.read_text() for file in tmp_path.glob("site/content/system/Tasks/Schedules/*")]
    assert ["Last run" in text for text in written] == [False, False]
