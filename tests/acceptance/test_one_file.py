"""Tasks in one file, from `validate` to the job."""

import os

import pytest

SCHEDULES = "content/system/Tasks/Schedules"


def test_functions_shell_lines_and_programs_run_with_their_arguments(site):
    site.code("""
        def archive(days=14, limit=200, delete=False):
            note("archive", given=[days, limit, delete])

        async def tag(code, names: list[str], *, schedule, command):
            note("tag", given=[code, names, schedule.name, command.name])

        def resize(picture, width: int):
            note("resize", given=[picture.payload, width])
    """)
    site.command("Archive", Type="site_code.archive", Parameters={"days": 1, "limit": 2})
    files = {
        "Pair": "Command: Archive\nParameters: {limit: 3}",
        "Own": "Type: site_code.archive\nParameters: {delete: yes}",
        "Tag": 'Type: site_code\nMethod: tag\nParameters: ["7", [1.10, 2]]',
        "Resize": "Type: site_code.resize\nParameters: [640]\nWork item type: picture",
        "Shell": "Shell: cat > \"$NAME.txt\"; echo '${NAME} $items' >> $NAME.txt\n"
        "Environment: {NAME: out}\nInput: ' hi '",
        "Program": "Program: touch\nArguments: \"'a b'\"\nFolder: content",
    }
    for name, text in files.items():
        site.write(f"{SCHEDULES}/{name}.yaml", f"{text}\nSchedule: 1h\n")
    assert site.json("validate", "--strict") == []
    site.cli("queue", "add", "picture", "--payload", '"cat.png"')
    site.once()
    assert sorted((note["what"], note["given"]) for note in site.notes()) == [
        ("archive", [1, 3, False]),
        ("archive", [14, 200, True]),
        ("resize", ["cat.png", 640]),
        ("tag", ["7", ["1.10", "2"], "Tag", "Tag"]),
    ]
    assert (site.folder / "out.txt").read_text() == " hi ${NAME} $items\n"
    assert (site.folder / "content/a b").exists()


def test_validate_finds_what_would_fail_at_run_time(site):
    site.config(environment="production", notifications={"ops": ["slak://a/b"]})
    site.code("""
        def archive(days=14, since=None): ...
        def needs(path): ...
        def load(schedule, mode='quick'): ...

        class Report:
            def __init__(self): raise SystemExit("validate must not create it")
            def execute(self, month: int): ...

        class Client:
            def __init__(self, url): ...
            def execute(self): ...
    """)
    cases = {
        "Type: site_code.archive\nParameters: {dayz: 1}": (2, "error", "did you mean days"),
        "Type: site_code.archive\nParameters: {since: None}": (2, "warning", "gets None as text"),
        "Type: site_code.archive\nParameters: {days: 0.5}": (2, "error", "annotate it, as `days: float`"),
        "Type: site_code.load\nParameters: [full]": (2, "warning", "a value to schedule, and none to mode"),
        "Type: site_code.py": (1, "error", "`Shell: python site_code.py`"),
        "Command: python manage.py check": (1, "error", "name the field Shell"),
        "task: site_code.archive\ncron: 0 2 * * *": (1, "warning", "none of a schedule's fields"),
        "Type: site_code.needs\nSchedule: 1h": (1, "error", "needs a value for path"),
        "Type: site_code.Report\nParameters: [May]": (2, "error", "write a whole number"),
        "Type: site_code.Client": (1, "error", "needs url to be created"),
        "Type: site_code.Report\nMethod: Send": (2, "error", "has no method Send"),
        "Type: tasktree.commands.RunProgram": (1, "error", "Program: is missing"),
        "Program: no-such-program": (1, "error", "not on the PATH"),
        "Program: no-such-program\nOnly in: staging": None,
        "Program: ls\nArguments: -l 2>/dev/null": (2, "error", "no shell reads 2>/dev/null"),
        "Program: ls\nArguments: $HOME": (2, "warning", "no shell reads $HOME"),
        "Program: ls\nArguments: \"'|' $items a=1&b=2\"": None,
        "Program: ls\nFolder: nowhere": (2, "warning", "is not a folder"),
        'Shell: echo "order #1"': (1, "error", "YAML ends a value at ` #`"),
        "Shell: ls\nParameters: {days: 1}": (2, "error", "is no option"),
        "Shell: ls\nEnvironment:\n  A: ${NOT_SET_ANYWHERE}": (2, "warning", "NOT_SET_ANYWHERE"),
        "Shell: ls\nNotify: https://example.org/hook": (2, "error", "use json://"),
        "Type: tasktree.commands.CallUrl\nURL: example.org": (2, "error", "must begin with http"),
        "Type: tasktree.commands.SendMail\nTo: ann": (2, "error", "no mail address"),
        "Type: tasktree.commands.Publish\nTarget: web": (2, "error", "no database 'web'"),
        "Type: tasktree.commands.BackUpStore\nKeep: 0": (2, "error", "from 1 up"),
    }
    expected = {"sitecore.config.yaml": (None, "error", "Did you mean slack://")}
    for number, (text, finding) in enumerate(cases.items()):
        site.write(f"{SCHEDULES}/{number}.yaml", text)
        expected |= {f"{number}.yaml": finding} if finding else {}
    site.write("content/system/Tasks/Commands/Misplaced.yaml", "Shell: ls\nSchedule: 1h")
    expected["Misplaced.yaml"] = (2, "warning", "move the file")

    found = site.json("validate", code=1)
    assert sorted(each["file"].rpartition("/")[2] for each in found) == sorted(expected)
    for each in found:
        line, severity, words = expected[each["file"].rpartition("/")[2]]
        assert (each["line"], each["severity"], words in each["message"]) == (line, severity, True), each


@pytest.mark.slow
def test_with_overrides_a_parameter_for_one_run(site):
    site.code("def archive(days=14, limit=200): note(given=[days, limit])")
    site.write(f"{SCHEDULES}/Archive.yaml", "Type: site_code.archive\nParameters: {days: 1, limit: 2}")
    site.write(f"{SCHEDULES}/Say.yaml", "Shell: cat\nParameters: {Input: old}")
    assert "did you mean days" in site.cli("run", "Archive", "--with", "dayz=7", code=1).stderr
    assert "no option" in site.cli("run", "Say", "--with", "days=7", code=1).stderr
    assert site.history() == []
    site.cli("run", "Archive", "--with", "days=7")
    site.cli("run", "Archive", "--here", "--with", "limit=3")
    assert [note["given"] for note in site.notes()] == [[7, 2], [1, 3]]
    assert site.cli("run", "Say", "--with", "input=new").stdout.strip() == "new"


def test_a_shell_line_runs_in_the_bare_environment_of_a_service(site, monkeypatch):
    monkeypatch.delenv("LOGNAME", raising=False)
    site.write(
        f"{SCHEDULES}/Say.yaml", "Shell: echo blå $SIGN ${LOGNAME:+named} > out\nEnvironment: {SIGN: €}"
    )
    site.cli("run", "Say", env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert (site.folder / "out").read_text("utf-8") == "blå € named\n"


@pytest.mark.slow
def test_a_secret_from_the_environment_stays_out_of_the_log(site):
    site.write(f"{SCHEDULES}/Say.yaml", "Shell: echo $KEY $PLACE\nEnvironment:\n  KEY: ${A}\n  PLACE: ${B}")
    variables = {"A": "made-up-123", "B": "Copenhagen"}
    site.cli("validate", "--strict", env=variables)
    assert site.cli("run", "Say", env=variables).stdout.strip() == "[secret] Copenhagen"


def test_a_line_that_runs_as_another_user_can_open_its_own_output(site):
    user = "nobody" if os.geteuid() == 0 else os.geteuid()  # Only root can become another user.
    site.write(f"{SCHEDULES}/Say.yaml", f"Shell: echo hello > /dev/stderr\nRun as: {user}\nFolder: /")
    assert site.cli("run", "Say").stdout.strip() == "hello"
