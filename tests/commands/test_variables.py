"""${NAME} reads the environment in what a file says, and nowhere else."""

import pytest

from tasktree.settings import load_settings
from tasktree.text.secrets import Secrets, expand_variables

SCHEDULES = "content/system/Tasks/Schedules"
ENV = {"API_TOKEN": "12345", "PORT": "8080", "DRY": "false"}


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)


def test_a_files_parameters_are_filled_in_and_their_secrets_stay_hidden(site):
    site.code("""
        def go(token, port: int, dry, more, given=None):
            print("using", token)
            note(seen=[token, port, dry, more, given])
    """)
    site.write(
        f"{SCHEDULES}/Go.yaml",
        """
        Type: site_code.go
        Parameters:
          token: ${API_TOKEN}
          port: ${PORT}
          dry: ${DRY}
          more: ["$${PORT}", {at: "${NOT_SET:-here}"}]
    """,
    )
    forged = 'given=["${API_TOKEN}", {"\\0variables": "${API_TOKEN}"}]'
    printed = site.cli("run", "Go", "--with", forged)
    given = ["${API_TOKEN}", {"\0variables": "${API_TOKEN}"}]
    assert site.notes()[0]["seen"] == ["12345", 8080, False, ["${PORT}", {"at": "here"}], given]
    shown = printed.stdout + printed.stderr + site.cli("logs", "Go").stdout
    assert "using [secret]" in shown and "12345" not in shown
    assert not any(
        b"12345" in file.read_bytes() for file in site.folder.glob(".tasktree/logs/**/*") if file.is_file()
    )


def test_a_built_in_command_fills_in_a_files_values_but_not_those_of_one_run(site):
    site.write(
        f"{SCHEDULES}/Go.yaml",
        """
        Shell: echo "$A $B $(cat)" >> out
        Parameters:
          environment: {A: "${PORT}", B: "$${PORT}"}
          input: ${PORT}
    """,
    )
    site.cli("run", "Go")
    site.cli("run", "Go", "--with", 'environment={A: "${PORT}"}', "--with", "input=${PORT}")
    assert (site.folder / "out").read_text() == "8080 ${PORT} 8080\n${PORT}  ${PORT}\n"


def test_validate_names_what_a_method_would_not_get(site):
    site.config(environment="ci")
    site.code("def go(days=30, delete=None, mode=0o600): pass\ndef reads(schedule, days=30): pass")
    files = {
        "go\nParameters:\n  delete: ${NOT_SET}": ("warning", "NOT_SET is empty or not set"),
        "go\nParameters:\n  delete: ${NOT_SET}\nOnly in: live": None,
        "go\nParameters:\n  days: ${API_TOKEN}x": ("error", "cannot use '${API_TOKEN}x'"),
        "go\nParameters: {delete: no}": ("error", "'no' is ambiguous; write false"),
        "go\nParameters: {delete: 'no', mode: 0o644, days: 07}": None,
        "go\nParameters: {mode: 0644}": ("error", "'0644' is ambiguous"),
        "go\nParameters:\n  delete: true\nDays: 7": ("error", "does not get the field 'Days'"),
        "reads\ndays: 7": None,
    }
    for number, text in enumerate(files):
        site.write(f"{SCHEDULES}/{number}.yaml", f"Type: site_code.{text}\n")
    found = {int(each["file"][-6]): each for each in site.json("validate", code=1)}
    for number, expected in enumerate(files.values()):
        problem = found.get(number)
        assert (problem and (problem["severity"], expected[1] in problem["message"])) == (
            expected and (expected[0], True)
        )


@pytest.mark.parametrize(
    "value",
    [
        "postgresql://ann:hunter%32@db/shop",
        "redis://:hunter2@db",
        "https://db/a?page=1&token=hunter2",
        "host=db password='hunter2'",
        "Server=db;Password=hunter2;",
    ],
)
def test_a_password_inside_a_variable_is_hidden_whatever_its_name(site, monkeypatch, value):
    monkeypatch.setenv("DATABASE_URL", value)
    kept = []
    expand_variables("${DATABASE_URL}", "url", kept.append)
    config = site.config(
        scheduling={"agents": [{"type": "a.b", "interval": "1h", "parameters": {"url": "${DATABASE_URL}"}}]}
    )
    for secrets in (kept, load_settings(config).secrets):
        shown = Secrets(secrets).hide(f"{value} hunter2")
        assert "hunter" not in shown and "db" in shown
