"""A slip in typing a field gives what the clean file gives, or a message that names the cause."""

import textwrap

import pytest
import yaml
from msgspec.structs import asdict

from tasktree.errors import ProblemsError
from tasktree.tasks.fields import SCHEDULE_WITH_OWN_COMMAND
from tests.tasks.sites import GUID, NOW

CONFIG = """
environment: production
environments: [production, staging]
pools: {db: 2}
mail: {host: localhost, from: a@example.org}
"""
VALUES = {
    "Type": "shop.tasks.purge",
    "Method": "purge",
    "Program": "true",
    "Shell": "true",
    "Command": "Work",
    "Schedule": "daily at 02:30",
    "Scheduler": "daily at 02:30",
    "Parameters": "{days: 7}",
    "Run as": "root",
    "ID": GUID[1:-1],
    "Template": "Schedule",
    "Items": "/content/Home",
    "Last run": "20270101T000000Z",
    "Title": "Purge",
    "IsDisabled": "true",
    "Properties": "{a: b}",
    "Work item type": "mail",
    "Concurrency": "2",
    "After": "Other",
    "Async": "true",
    "Auto remove": "true",
    "Enabled": "false",
    "Only in": "staging",
    "Category": "reports",
    "Time zone": "Asia/Tokyo",
    "Overlap": "queue",
    "Catch up": "none",
    "Holidays": "US",
    "On holiday": "next",
    "Priority": "Highest",
    "Timeout": "20m",
    "Expires": "30m",
    "Stuck after": "1h",
    "Finish by": "06:00",
    "Memory limit": "2G",
    "Retries": "3",
    "Retry delay": "1m",
    "Max retry delay": "10m",
    "Retry on": "ConnectionError",
    "Notify": "ops@example.org",
    "Notify on": "success",
    "Lock": "None",
    "Server": "web1",
    "Mutex": "db",
    "Pool": "db",
}
# Any text is a valid value of these, so a changed value is another value and no slip.
FREE = {"Type", "Method", "Program", "Shell", "Title", "Category", "Template", "Items", "Run as"}
FREE |= {"Server", "Mutex", "Work item type"}


def slips(name, value):
    yield from {
        "lower case": f"{name.lower()}: {value}",
        "as a variable": f"{name.upper().replace(' ', '_')}: {value}",
        "space before the colon": f"{name} : {value}",
        "no space after the colon": f"{name}:{value}",
        "no colon": f"{name} {value}",
        "two colons": f"{name}:: {value}",
        "equals sign": f"{name} = {value}",
        "colon and equals sign": f"{name}: = {value}" if name not in FREE else f"{name}= {value}",
        "tab": f"{name}:\t{value}",
        "no-break space": f"{name}:\xa0{value}",
        "no-break space at the end": f"{name}: {value}\xa0",
        "no-break space in the name": f"{name.replace(' ', chr(0xA0))}: {value}",
        "zero-width space": f"\u200b{name}: {value}",
        "indented": f" {name}: {value}",
        "as a list entry": f"- {name}: {value}",
        "value on the next line": f"{name}:\n  {value}",
        "value on the next line, not indented": f"{name}:\n{value}",
        "comment": f"{name}: {value} # a note",
        "quotes": f'{name}: "{value}"',
        "open quote": f'{name}: "{value}',
        "twice": f"{name}: {value}\n{name}: {value}",
    }.items()
    if len(name) > 4:
        yield "swapped letters", f"{name[0]}{name[2]}{name[1]}{name[3:]}: {value}"
        if name != "Title":  # Tile is a word of its own.
            yield "dropped letter", f"{name[:2]}{name[3:]}: {value}"
        yield "doubled letter", f"{name[:3]}{name[2:]}: {value}"
    if name not in ("Shell", "Title", "Category", "Template", "Program"):
        yield "curly quotes", f"{name}: \u201c{value}\u201d"
    if name not in FREE:
        yield "capitals", f"{name}: {value if '{' in value else value.upper()}"
        for sign in ".,;":
            yield f"final {sign}", f"{name}: {value}{sign}"
        yield "comment without a space", f"{name}: {value}# a note"
        yield "comment as in C", f"{name}: {value} // a note"


def file_with(name, line):
    others = {"Type": "shop.tasks.purge", "Schedule": "1h"}
    if name in ("Program", "Shell", "Command", "Run as"):
        others = {"Shell": "true"} if name == "Run as" else {}
    elif name == "Scheduler":
        del others["Schedule"]
    elif name == "Retry on":
        others["Retries"] = "3"
    elif name == "Concurrency":
        others["Work item type"] = "mail"
    return "".join(f"{each}: {value}\n" for each, value in others.items() if each != name) + f"{line}\n"


def meaning(schedule):
    own = ("key", "path", "name", "item", "command", "text", "after", "problems")
    found = {name: value for name, value in asdict(schedule).items() if name not in own}
    rule = schedule.timing.recurrence
    timing = repr(schedule.timing).replace(repr(rule), rule.words() if rule else "")
    title = schedule.title != schedule.name and schedule.title
    return found | {
        "items": schedule.items.strip(),
        "timing": timing,
        "title": title,
        "notify": str(schedule.notify).lower(),
        "chain": schedule.chain and [each.key for each in schedule.chain.upstream],
    }


@pytest.mark.parametrize("name", VALUES)
def test_each_slip_in_a_field_changes_nothing_or_is_named(site, name):
    site.configure(CONFIG)
    site.write("Schedules/Other.yaml", "Command: Work\nSchedule: 1h\n")
    lines = {"clean": f"{name}: {VALUES[name]}", **dict(slips(name, VALUES[name]))}
    texts = {slip: file_with(name, line) for slip, line in lines.items()}
    files = {slip: site.write(f"Schedules/{n}.yaml", text) for n, (slip, text) in enumerate(texts.items())}
    catalog = site.load()
    found = {each.file: each for each in catalog.schedules.values()}
    problems = catalog.problems(NOW)
    misread = []
    for slip, file in files.items():
        said = " ".join(each.message for each in problems if each.file == file)
        if said:
            if name not in said and f"'{VALUES[name]}'" not in said and name.split()[0][:8] not in said:
                misread.append((slip, said))
        elif file not in found or meaning(found[file]) != meaning(found[files["clean"]]):
            misread.append((slip, "no message"))
    assert not misread, "\n".join(f"{slip}: {said}" for slip, said in misread)


def test_every_field_has_a_value_here():
    assert {field.name for field in SCHEDULE_WITH_OWN_COMMAND.fields} <= VALUES.keys()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Shell:\n  mytool a\n  othertool b", "joins these lines"),
        ("Shell: cd /srv\n  ./run", "joins these lines"),
        ("Shell: >\n  touch a\n  touch b", "joins these lines"),
        ("Shell: >\n  mytool export\n  othertool upload", "joins these lines"),
        ("Shell: >\n  /opt/shop/export.py\n  /opt/shop/upload.py", "joins these lines"),
        (f"Shell: >\n  mytool {'a' * 80}\n  othertool upload", "joins these lines"),
        ("Shell: >\n  rsync -a a b\n    --delete", "does not join lines that are indented further"),
        ("Shell: ls\nEnvironment: {NO_PROXY: a,b}", "ends a value at a comma"),
        ("Type: a.b\nParameters: {mail: {text: Hello, world, to: ops}}", "ends a value at a comma"),
        ("Shell: >-\n  # Tidy up\n  mytool --all", "joins these lines"),
        ('Shell: "touch a\n  touch b"', "joins these lines"),
        ("Shell: rsync -a \\\n  --delete a b", "joins these lines"),
        ("Shell:\n  #!/usr/bin/env python3\n  print(1)", "#! line"),
        ("Shell: echo issue\\ #42", "ends a value at ` #`"),
        ("Shell: echo 'issue #42'", "ends a value at ` #`"),
        ("Shell: \"sed 's/\\bcat/dog/' a\"", "control characters"),
        ("Shell: |\n  ls\n  Timeout: 1h", "Timeout is indented"),
        ("Shell: ls\nEnvironment:\nLANG: C", "'LANG' is not indented"),
        ("Shell: ls\nEnvironment:\n  LANG: C\n  Retries: 3", "Retries is indented"),
        ("Program: post\nArguments: --to #ops", "start of a comment"),
        ("Type: a.b\nParameters:\ndays: 7", "'days' is not indented"),
        ("Type: a.b\nParameters:\ntimeout: 7s", "'timeout' is not indented"),
        ("Type: a.b\nParameters:\n  days: 7\n  Schedule: 1h", "Schedule is indented"),
        ("Type: a.b\nParameters:\n  channel: #ops", "Parameters: channel: YAML takes ` #`"),
        ("Type: a.b\nParameters:\n  text: build #42 failed", "start of a comment"),
        ("Type: a.b\nParameters:\n  password: &x7a", "anchor"),
        ("Type: a.b\nOnly in:\n  production\n  staging", "begin each with `- `"),
        ("Type: a.b\nOnly in: production staging", "put commas"),
        ("Type: a.b\nParameters:\n  to: \u201cops\u201d", "curly quotes"),
        ("Shell: ls\nEnvironment:{A: b}", "write `Environment: `"),
        ("Type: a.b\nParameters: {a: ${A}/x, b: [*.log]}", 'as: Parameters: {a: "${A}/x", b: ["*.log"]}'),
        ("Type: a.b\nParameters: {to: #ops}", 'as: Parameters: {to: "#ops"}'),
        ("Shel: ls", "Did you mean Shell?"),
        ("Tpye: a.b", "Did you mean Type?"),
    ],
)
def test_what_yaml_reads_otherwise_is_refused(site, text, cause):
    site.configure("environment: production\n")
    assert any(
        cause in each.message and each.severity == "error" for each in site.schedule(f"{text}\n").problems
    )


LONG = "pg_dump --format custom --no-owner shop > /var/backups/shop.dump && find /var/backups -mtime +7 | xargs rm -f"


@pytest.mark.parametrize(
    "text",
    [
        "Shell: ls # a note",
        "Shell: ls #a note",
        "Shell: ls\nFolder: #/srv/old",
        "Shell: echo 'a b' # it's a note",
        "Shell: rsync -a\n  --delete a b &&\n  touch done",
        "Shell: >\n  rsync -a\n  source/ target/\n\n  touch done",
        "Shell: >\n  for a in 1 2; do\n    echo $a\n  done",
        "Shell: >\n  rsync -a \\\n    --delete a b",
        "Shell: ls\nEnvironment: {A: 'a,b', B: , C: ''}",
        "Shell: echo 'one\n  touch'",
        "Shell: |\n  cat <<END\n  Title: a #1\n  END",
        "Type: a.b\nParameters: #none\nTimeout: #5m\nTitle: Issue 1",
        "Type: a.b\nParameters:\n  days: 7 #was 14\n  to: ops  #team\n  price: '$USD'\n  url: http://a/#top",
        "Type: a.b\nNotify on: failure,\n  late",
        *(yaml.safe_dump({"Shell": f"echo {'a' * shift} && {LONG}"}) for shift in range(0, 60, 6)),
        "Shell:\n"
        + textwrap.fill(LONG, 80, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False),
    ],
)
def test_what_can_mean_only_one_thing_is_no_problem(site, text):
    assert site.schedule(f"{text}\n").problems == ()


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("", "none of a schedule's fields"),
        ("Retries: 3\nKommando: Work", "none of a schedule's fields"),
        ("Type: a.b\nParameters:\n  token: $API_TOKEN", "write ${API_TOKEN}"),
        ("Shell: ls\nEnvironment:\n  PATH: $PATH:/opt/bin", "write ${PATH}"),
        (f"Shell: >\n  mytool {'a' * 68}\n  upload", "joins these lines"),
        ("Type: a.b\nParameters:\n  text: hello #ops", "start of a comment"),
        ("Type: a.b\nOnly in: production", "is not this site's environment"),
    ],
)
def test_what_is_doubtful_gets_a_warning(site, text, warning):
    site.configure("environment: production.\nenvironments: [production]\n")
    site.write("Schedules/Folder.yaml", "")
    site.write("Schedules/Folder/A.yaml", f"{text}\n")
    [problem] = site.load().problems(NOW)
    assert problem.severity == "warning" and warning in problem.message


def test_the_config_is_checked_too(site):
    site.configure(
        "environment: ci\nenvironments: live, test\ndefaults: {Only in: lvie}\nmail:\n  password: #x7a\n"
    )
    with pytest.raises(ProblemsError) as caught:
        site.settings()
    assert "Did you mean live?" in str(caught.value) and "mail.password: YAML takes ` #`" in str(caught.value)
