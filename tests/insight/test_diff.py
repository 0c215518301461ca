"""`diff`, against real git repositories and folders."""

import shutil
import subprocess

import pytest

from tasktree.cli import insight_diff
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.site import Site, insight

NOON = 1799064000  # Monday 2027-01-04, UTC
HOUR, DAY = 3600, 86400


@pytest.fixture(autouse=True)
def _at_noon(monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: NOON + 0.5)


@pytest.fixture
def git(tmp_path):
    """The site lies in a subfolder of the repository."""

    def run(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True)

    run("init", "-q")
    return run


def commit(git):
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "-m", "A state")


def diff(site, against="HEAD", seconds=7 * DAY):
    with Site(site.config_file) as opened:
        return {change.schedule.name: change for change in insight.diff(opened, str(against), seconds)}


def summary(changes):
    return {
        name: (edit, runs.due_at_once, len(runs.added), len(runs.dropped), len(runs.moved))
        for name, (edit, _, _, runs, *_) in changes.items()
    }


def test_each_kind_of_edit_and_that_nothing_is_touched(site, git, tmp_path):
    for name in ("Moved", "Fewer", "Gone", "Off", "Broken", "Same"):
        site.schedule(name, "@02:00", Title=name)
    site.schedule("Sooner", "1d", Last_run="20270104T060000Z")
    site.write(".gitattributes", "content export-ignore\n")
    commit(git)
    site.schedule("Moved", "@13:00")
    site.schedule("Fewer", "||Mon-Fri|@02:00")
    site.schedule("Gone").unlink()
    site.schedule("Off", "@02:00", Enabled="no")
    site.schedule("Broken", "@02:60")
    site.schedule("Sooner", "5h", Last_run="20270104T060000Z")
    site.schedule("New", "0 9 * * Sat", Last_run="20200101")
    before = git("status", "--porcelain"), (tmp_path / ".git/index").read_bytes()
    changes = diff(site)
    found = summary(changes)
    assert found.pop("Sooner")[:2] == ("changed", 1)
    assert found == {
        "Moved": ("changed", 0, 1, 0, 7),
        "Fewer": ("changed", 0, 0, 2, 0),
        "Gone": ("removed", 0, 0, 7, 0),
        "Off": ("disabled", 0, 0, 7, 0),
        "Broken": ("broken", 0, 0, 7, 0),
        "New": ("added", 0, 1, 0, 0),
    }
    assert changes["Moved"].runs.moved[0] == (NOON + 14 * HOUR, NOON + 25 * HOUR)
    assert (tmp_path / ".git/index").read_bytes() == before[1]
    assert git("status", "--porcelain") == before[0]
    assert not (site.folder / ".tasktree").exists()


def test_last_run_renames_and_respellings_are_no_change(site, git):
    site.schedule("Poll", "1h", Last_run="20260101T000000Z")
    site.schedule("Never", "2h", Last_run="")
    old = site.schedule("Old", "3h")
    site.schedule("Spelled", "00:05:00")
    commit(git)
    site.schedule("Poll", "1h", Last_run="20270104T113000Z")
    site.schedule("Never", "2h", Last_run="20270104T113000Z")
    old.rename(old.with_name("Renamed.yaml"))
    site.schedule("Spelled", "5m")
    assert diff(site) == {}


def test_the_config_counts(site, git):
    site.schedule("Night", "@02:00")
    commit(git)
    site.config(time_zone="Europe/Copenhagen")
    assert {new - old for old, new in diff(site)["Night"].runs.moved} == {-HOUR}
    site.config(scheduling={"frequency": "00:00:00"})
    assert summary(diff(site)) == {"Night": ("changed", 0, 0, 7, 0)}


def test_content_beside_the_site_behind_a_link_and_outside_the_repository(
    site, git, tmp_path, tmp_path_factory
):
    site.schedule("Night", "@02:00")
    shutil.move(site.folder / "content", tmp_path / "items")
    (site.folder / "content").symlink_to("../items")
    outside = tmp_path_factory.mktemp("outside")
    shutil.copytree(tmp_path / "items", outside, dirs_exist_ok=True)
    agents = [{"database": "master"}, {"database": "web"}]
    site.config(
        databases={"master": "content", "web": f"../../{outside.name}"}, scheduling={"agents": agents}
    )
    commit(git)
    assert diff(site) == {}
    site.schedule("Night", "@03:00")
    assert summary(diff(site)) == {"Night": ("changed", 0, 0, 0, 7)}


def test_a_commit_from_before_the_site(site, git):
    git("commit", "-q", "--allow-empty", "-m", "Nothing")
    site.schedule("Poll", "1d")
    assert summary(diff(site)) == {"Poll": ("added", 1, 7, 0, 0)}


@pytest.mark.parametrize("ref", ["nope", "--all", "--git-dir", "-h", "", "HEAD..HEAD", "^HEAD", "HEAD:site"])
def test_what_is_no_commit_is_refused(site, git, ref):
    commit(git)
    with pytest.raises(TasktreeError, match="neither a folder nor a commit"):
        diff(site, ref)


def test_folders_need_no_git(site, tmp_path):
    site.schedule("Night", "@02:00")
    live = shutil.copytree(site.folder, tmp_path / "live")
    site.schedule("Night", "@03:00")
    for folder in (live, live / "content"):
        assert summary(diff(site, folder)) == {"Night": ("changed", 0, 0, 0, 7)}


def test_the_store_says_when_an_interval_last_ran(site, git, simulate):
    site.schedule("Poll", "1d")
    commit(git)
    world = simulate(NOON - 2 * HOUR)
    world.start()
    world.run_to(NOON)
    site.schedule("Poll", "1h")
    assert diff(site)["Poll"].runs.due_at_once == 1


def test_very_many_runs_are_compared_in_part(site, git, monkeypatch):
    monkeypatch.setattr("tasktree.insight.diff.changes._RUNS_IN_ALL", 1000)
    site.schedule("Tick", "1s")
    commit(git)
    site.schedule("Tick", "2s")
    runs = diff(site)["Tick"].runs
    assert (runs.cut_at, len(runs.dropped), runs.added) == (NOON + 500, 250, [])


@pytest.mark.parametrize(
    ("rule", "fields", "total"),
    [
        ("2s", {}, "Among those compared: 250 runs dropped."),
        ("1s", {"Timeout": "5s"}, "No run changes its time in the next 7 days, against HEAD."),
        ("20200101|20270109|127|00:00:01", {}, "None of those compared changes."),
    ],
)
def test_the_total_says_what_was_compared(site, git, monkeypatch, capsys, rule, fields, total):
    monkeypatch.setattr("tasktree.insight.diff.changes._RUNS_IN_ALL", 1000)
    site.schedule("Tick", "1s")
    commit(git)
    site.schedule("Tick", rule, **fields)
    insight_diff.show(list(diff(site).values()), "HEAD", 7 * DAY)
    last = capsys.readouterr().out.splitlines()[-1]
    assert last.endswith(total)
    assert last.startswith("1 schedule had too many runs to compare them all") != bool(fields)


def test_the_command_fails_only_for_a_broken_schedule(site, git):
    site.schedule("Night", "@02:00")
    commit(git)
    site.schedule("Night", "@03:00")
    assert "now  daily at 03:00" in site.cli("diff").stdout
    site.schedule("Night", "@33:00")
    (row,) = site.json("diff", code=1)
    assert (row["change"], row["before"], len(row["dropped"])) == ("broken", "@02:00", 7)


def test_a_change_to_what_runs_is_listed(site, git):
    site.command("Archive", Type="a.b", Parameters={"days": 1, "limit": 2})
    site.schedule("Pair", "@02:00", "Archive")
    site.schedule("Own", "@02:00", None, Shell="ls")
    site.schedule("Same", "@02:00", None, Shell="ls")
    commit(git)
    site.schedule("Pair", "@02:00", "Archive", Parameters={"days": 7})
    site.schedule("Own", "@02:00", None, Shell="ls -l")
    assert {name: change.fields for name, change in diff(site).items()} == {
        "Own": {"Shell": ("ls", "ls -l")},
        "Pair": {"Parameters": ('{"days": 1, "limit": 2}', '{"days": 7, "limit": 2}')},
    }


OTHER_VALUES = {
    "Type": "a.c",
    "Method": "go",
    "Parameters": {"days": "1"},
    "Items": "/content/Home",
    "After": "Other",
    "Properties": {"a": "b"},
    "Async": "on",
    "Auto remove": "on",
    "Only in": "live",
    "Time zone": "Asia/Tokyo",
    "Overlap": "queue",
    "Catch up": "all",
    "Holidays": "2020-01-01",
    "On holiday": "next",
    "Priority": "Highest",
    "Timeout": "2s",
    "Stuck after": "1h",
    "Finish by": "06:00",
    "Memory limit": "1G",
    "Retries": 3,
    "Retry delay": "1m",
    "Expires": "30m",
    "Max retry delay": "10m",
    "Retry on": "ConnectionError",
    "Pool": "db",
    "Notify": "a@example.org",
    "Notify on": "success",
    "Lock": "None",
    "Server": "web",
    "Mutex": "m",
    "Work item type": "mail",
    "Concurrency": 2,
    "A field of its own": "x",
}


def test_a_change_of_any_field_that_affects_a_run_is_listed(site, git):
    def write(changed):
        for name, value in OTHER_VALUES.items():
            fields = {"Type": "a.b", "Parameters": {"days": 1}, "Schedule": "@02:00"}
            fields |= {"Work item type": "a"} if name == "Concurrency" else {}
            site.item(f"system/Tasks/Schedules/{name}", **fields | ({name: value} if changed else {}))

    site.config(environment="live", pools={"db": 1})
    site.schedule("Other", "@02:00")
    write(changed=False)
    commit(git)
    write(changed=True)
    assert {name: list(change.fields) for name, change in diff(site).items()} == {
        each: [each] for each in OTHER_VALUES
    }


def test_defaults_and_options_count_while_labels_spellings_and_secrets_do_not_show(site, git):
    def write(retries, timeout, title, token):
        site.config(defaults={"Retries": retries})
        site.schedule("Plain", "@02:00")
        site.schedule("Same", "@02:00", Retries=0, Timeout=timeout, Title=title)
        site.command(
            "Call", Type="tasktree.commands.CallUrl", URL=f"http://a/{retries}", Headers={"Token": token}
        )
        site.schedule("Call", "@02:00", "Call", Retries=0, Notify=f"json://a/{token}")

    write(1, "2h", "Old", "hunter2")
    commit(git)
    write(2, "120m", "New", "hunter3")
    found = diff(site)
    assert found.keys() == {"Plain", "Call"} and found["Plain"].fields == {"Retries": ("1", "2")}
    assert found["Call"].fields.keys() == {"URL", "Headers", "Notify"} and "hunter" not in str(
        found["Call"].fields
    )


def test_a_plain_agent_s_parameters_show_unless_they_are_secret_or_from_a_variable(site, git, monkeypatch):
    def write(days):
        parameters = {"days": days, "hooks": ["to ${HOOK}"], "password": 123}
        site.config(scheduling={"agents": [{"type": "a.Trim", "interval": "1h", "parameters": parameters}]})

    monkeypatch.setenv("HOOK", 'hünter "2"')
    write(10)
    commit(git)
    write(5)
    [change] = diff(site).values()
    shown = '{{"days": {}, "hooks": "***", "password": "***"}}'.format
    assert change.fields == {"Parameters": (shown(10), shown(5))}


def test_a_file_that_is_moved_while_its_policy_is_edited_is_one_schedule(site, git):
    file = site.schedule("Night", "@02:00", Timeout="2h")
    commit(git)
    file.unlink()
    site.schedule("Shop/Night", "@02:00", Timeout="2s")
    [change] = diff(site).values()
    assert (change.edit, change.fields) == ("changed", {"Timeout": ("2h", "2s")})
