import json
import socket
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasktree.errors import ProblemsError, TasktreeError
from tasktree.settings import Admin, DatabaseAgent, Handler, Mail, PlainAgent, find_config, load_settings


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "sitecore.config.yaml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "sitecore.config.yaml")

    return load


@pytest.fixture
def refused(load):
    def refused(text):
        with pytest.raises(ProblemsError) as caught:
            load(text)
        return [(problem.line, problem.message) for problem in caught.value.problems]

    return refused


@pytest.mark.parametrize("text", ["", "# nothing\n", "scheduling:\n  agents:\nworkers:\ndatabases:\n"])
def test_an_empty_config_has_the_defaults(load, tmp_path, text):
    settings = load(text)
    assert settings.database_agents == (DatabaseAgent("master", "/sitecore/system/Tasks/Schedules", True),)
    assert settings.databases == {"master": tmp_path / "content"}
    assert (settings.frequency, settings.workers, settings.code) == (300, 8, (tmp_path,))
    assert (settings.store, settings.server) == (tmp_path / ".tasktree/tasktree.db", socket.gethostname())
    assert settings.events == {"job:starting": (), "job:started": (), "job:ended": ()}
    assert (settings.admin, settings.mail, settings.secrets) == (None, None, ())


FULL = """\
Scheduling:
  FREQUENCY: 1m
  agents:
    - {Database: WEB, Schedule Root: /system/Tasks/Web, log-activity: no}
    - type: shop.upkeep.Trim, Shop
      interval: 12:00:00
      parameters: {Days_To-keep: 010, dry: no, tags: [1, é]}
databases: {master: content, Web: sub\\web}
TimeZone: europe/copenhagen
code: src
types: {Old.My_Type: new.Type}
history days: 0.5
events:
  job:ended: [{type: shop.audit}]
pipelines: {job: shop.Transaction}
notifications: {Ops: ops@example.org}
admin: {port: 9000, prefix: tasks/}
"""


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_keys_take_any_spelling_and_values_stay_text(load, tmp_path, encoding, end):
    settings = load(FULL.replace("\n", end), encoding)
    parameters = {"Days_To-keep": "010", "dry": "no", "tags": [1, "é"]}
    assert settings.database_agents == (DatabaseAgent("Web", "/sitecore/system/Tasks/Web", False),)
    assert settings.plain_agents == (PlainAgent("Trim", "shop.upkeep.Trim, Shop", "Run", 43200, parameters),)
    assert settings.plain_agents[0].line == 5
    assert (settings.frequency, settings.history_days) == (60, 0.5)
    assert settings.time_zone == ZoneInfo("Europe/Copenhagen")
    assert (settings.databases["Web"], settings.code) == (tmp_path / "sub/web", (tmp_path / "src",))
    assert settings.types == {"Old.My_Type": "new.Type"}
    assert settings.events["job:ended"] == (Handler("shop.audit", "Execute"),)
    assert settings.pipeline == (Handler("shop.Transaction", "process"),)
    assert settings.notifications == {"ops": ("ops@example.org",)}
    assert settings.admin == Admin(port=9000, prefix="/tasks")


def test_a_comment_changes_nothing(load):
    assert load(FULL) == load("# A note.\n" + FULL)


@pytest.mark.parametrize(
    ("text", "databases"),
    [
        ("databases: {web: a, core: b}", ["web"]),
        ("databases: {web: a, Master: b}", ["Master"]),
        ("scheduling: {agents: [{schedule_root: /x}]}", ["master"]),
        ("scheduling: {agents: [{type: a.B, interval: 1h}]}", []),
        ("scheduling: {agents: []}", []),
    ],
)
def test_which_databases_get_an_agent(load, text, databases):
    assert [agent.database for agent in load(text).database_agents] == databases


def test_every_problem_comes_at_once_in_order(refused):
    problems = refused(
        "wrokers: 4\nworkers: many\nscheduling:\n  frequency: 5\n  agents:\n    - database: web\n"
    )
    assert [line for line, _ in problems] == [1, 2, 4, 6]
    assert "Did you mean workers?" in problems[0][1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("workers: 0", "'0'; write a whole number from 1"),
        ("workers: [1]", "is a list"),
        ("frequency: 5m", "belongs below scheduling"),
        ("databases: content", "such as {master: content}"),
        ("databases: {master: }", "has no value"),
        ("time_zone: Mars/Base", "Mars/Base"),
        ("types: {A.B: my/file.py}", "'my/file.py'"),
        ("events: {job:end: [a.b]}", "Did you mean job:ended?"),
        ("scheduling: {agents: [{name: A, interval: 1h}]}", "type: is missing"),
        ("scheduling: {agents: [{type: a.B}]}", "interval: is missing"),
        ("scheduling: {agents: [{database: master, interval: 1h}]}", "scheduling.frequency"),
        ("scheduling: {agents: [{type: a.B, interval: 1h}, {type: c.b, interval: 1h}]}", "own name"),
        ("scheduling: {agents: [master]}", "must be a map"),
        ("mail: {user: a}", "host: is missing"),
        ("server: ${TASKTREE_ABSENT}", "TASKTREE_ABSENT is not set"),
        ("server: a${b", "$${"),
        ("store: mysql://host/db", "postgresql://"),
        ("time_zone: UTC\nTime Zone: UTC", "twice"),
    ],
)
def test_a_mistake_is_named_once_with_its_remedy(refused, text, words):
    [(_, message)] = refused(text)
    assert words in message


def test_the_environment_fills_values_in_once(load, monkeypatch):
    monkeypatch.setenv("PART", "${PART}")
    assert load("server: a-${PART}-$${PART}-${TASKTREE_ABSENT:-b}-$5").server == "a-${PART}-${PART}-b-$5"


def test_the_environment_overrides_even_a_value_that_could_not_be_read(load, monkeypatch):
    monkeypatch.setenv("TASKTREE_STORE", "postgres://u:p${x}@db/tasks")
    monkeypatch.setenv("TASKTREE_SERVER", "web-2")
    settings = load("Store: ${TASKTREE_ABSENT}\nserver: web-1")
    assert (settings.store, settings.server) == ("postgresql://u:p${x}@db/tasks", "web-2")


def test_a_bad_override_is_named(refused, monkeypatch):
    monkeypatch.setenv("TASKTREE_STORE", "mysql://db/tasks")
    assert "comes from $TASKTREE_STORE" in refused("")[0][1]


def test_a_name_may_hold_any_script(load):
    assert load("server: 研究\xa0👩\u200d🔬").server == "研究\xa0👩\u200d🔬"


def test_a_line_without_secrets_is_shown_as_it_should_be_typed(refused):
    assert refused("scheduling:\n\tfrequency: 5m")[0][1].endswith("  frequency: 5m")
    assert "a no-break space" in refused("environment:\xa0prod\nworkers: 2")[0][1]


def test_an_empty_variable_does_not_fall_back_to_a_local_store(refused, monkeypatch):
    monkeypatch.setenv("DB", "")
    assert "DB is empty" in refused("store: ${DB}")[0][1]


@pytest.mark.parametrize(
    "text",
    [
        "store: mysql://u:hunter2@db/x",
        "store: postgresql://u:hunter2/x@db/x",
        "store: host=db password=hunter2",
        "stoer: postgresql://u:hunter2@db/x",
        "workers: ${HIDDEN}",
        "time_zone: postgresql://u:hunter2@db/x",
        "heartbeat_url: example.org/hunter2",
        "notifications: [slack://hunter2]",
        "notifications: {ops: hunter2}",
        "notifications: {slack://hunter2}",
        "notifications:\n  ops: @hunter2",
        "mail: {host: a, password:hunter2}",
        "mail: {host: a, password hunter2}",
        "mail: {host: a, password: x,hunter2}",
        "mail: {host: 'u:hunter2@a'}",
        "mail:\n  password: @hunter2",
        "mail:\n  password: *hunter2",
        "mail:\n  password: !hunter2\n",
        "mail:\n  password: 'hunter2",
        "mail:\n\tpassword: hunter2",
        "mail:\n  password: {hunter2}",
        "mail:\n  host: a\n  password:hunter2\n  user: b",
    ],
)
def test_no_message_holds_a_secret(refused, monkeypatch, text):
    monkeypatch.setenv("HIDDEN", "hunter2")
    assert "hunter2" not in str(refused(text))


def test_secrets_are_listed_and_never_shown(load):
    settings = load(
        "store: postgresql://u:s3cret%21@db/tasks\nheartbeat_url: https://example.org/ping/0a1b2c3d4e\n"
        "mail: {host: a, password: hunter2}\nnotifications: {ops: ['slack://T0AAAAAA1/B0BBBBBB2', a@b.org]}\n"
        "scheduling: {agents: [{type: a.B, interval: 1h, parameters: {api_key: opensesame, days: 1000}}]}"
    )
    secrets = {"s3cret%21", "s3cret!", "0a1b2c3d4e", "hunter2", "B0BBBBBB2", "opensesame"}
    assert secrets <= set(settings.secrets)
    assert not {"a@b.org", "example.org", "tasks", "1000"} & set(settings.secrets)
    assert not [secret for secret in secrets if secret in repr(settings)]


@pytest.mark.parametrize(
    ("text", "mail"),
    [
        ("{host: smtp.a.org, user: me@a.org}", Mail("smtp.a.org", 587, "me@a.org", "starttls", "me@a.org")),
        ("{host: smtp.a.org, port: 465, from: x@a.org}", Mail("smtp.a.org", 465, "x@a.org", "ssl")),
        ("{host: localhost}", Mail("localhost", 25, "tasktree@web", "none")),
    ],
)
def test_mail_is_encrypted_unless_it_stays_on_the_machine(load, text, mail):
    assert load(f"server: web\nmail: {text}").mail == mail


@pytest.mark.parametrize(("value", "admin"), [("", Admin()), ("{}", Admin()), ("on", Admin()), ("no", None)])
def test_an_empty_admin_section_turns_the_pages_on(load, value, admin):
    assert load(f"admin: {value}").admin == admin


def test_the_config_is_found_by_option_then_environment_then_upwards(tmp_path, monkeypatch):
    near, other = tmp_path / "sitecore.config.yaml", tmp_path / "other.yaml"
    (tmp_path / "a/b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a/b")
    with pytest.raises(TasktreeError, match="tasktree init"):
        find_config()
    near.touch()
    assert find_config() == near
    monkeypatch.setenv("TASKTREE_CONFIG", str(other))
    with pytest.raises(TasktreeError, match="TASKTREE_CONFIG"):
        find_config()
    other.symlink_to(near)
    assert find_config() == other
    assert find_config(Path("../..")) == near


KEYS = st.sampled_from(
    "scheduling agents frequency database schedule_root type name interval parameters databases store mail "  # noqa: SIM905
    "host port admin events job:ended notifications code time_zone heartbeat_url types workers".split()
)
TEXTS = st.sampled_from(["", "a.B", "1h", "1", "~x", "\0", "${", "postgresql://[", "http://[", "/", "a@b"])
VALUES = st.recursive(
    TEXTS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3)
)


@given(document=st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_document_gives_settings_or_problems(tmp_path_factory, document):
    file = tmp_path_factory.mktemp("site") / "sitecore.config.yaml"
    file.write_text(json.dumps(document))
    try:
        assert load_settings(file).databases
    except ProblemsError as error:
        assert all(problem.file == file for problem in error.problems)
