"""One crontab entry as the fields of a `Shell` schedule that does what cron did.

Our `Schedule` reads more than cron does, so the differences in the time fields are checked here.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pwd
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from tasktree.commands.shell import look_alikes
from tasktree.content.formats.slips import SHELL_QUOTED
from tasktree.content.item import Value
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.importer.changes import escape_variables
from tasktree.importer.crontab.files import CronFile, is_surely_a_command
from tasktree.importer.crontab.parsing import CronEntry, split_command
from tasktree.importer.report import assumed
from tasktree.recurrence import parse, parse_zone
from tasktree.recurrence.cron import NICKNAMES
from tasktree.recurrence.cron_fields import HOUR, MINUTE, field_values
from tasktree.recurrence.dates import MONTHS
from tasktree.recurrence.weekdays import WEEKDAYS
from tasktree.settings import Settings
from tasktree.settings.kinds import is_address
from tasktree.text.secrets import looks_secret, secrets_within

# The PATH that cron gives. Ours begins with the agent's Python, so `python3` would be another than under cron.
_CRONS_PATH = "/usr/bin:/bin"
_MACHINE_VARIABLES = (Path("/etc/environment"), Path("/etc/default/locale"))
_DIFFERENCES = [
    "a job does not start while its last run is still going (no overlap); `Overlap: allow` does as cron did.",
    "mail is sent on failure (an exit code other than 0) and other trouble, not on output, and only to those in "
    "`Notify`. Output goes to the job's log.",
    "cron still has these lines. Remove them there before the agent runs, or each job runs twice.",
]
_BOUNDS = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 6))
_NAMES = {
    name[:3].lower(): number
    for names, first in ((MONTHS, 1), (WEEKDAYS, 0))
    for number, name in enumerate(names, first)
}
_VALUE = rf"(?:\d{{1,9}}|(?:{'|'.join(_NAMES)})(?!l\b)[a-z]*)"  # But not Quartz's FRIL.
_CRON_ELEMENT = re.compile(rf"{_VALUE}|(?:\*|(?P<first>{_VALUE})-(?P<last>{_VALUE}))(?:/\d+)?", re.ASCII)
_RANDOM = re.compile(rf"({_VALUE})?~({_VALUE})?", re.ASCII)


@dataclass(slots=True)
class CronSchedule:
    shell: str
    user: str | None
    fields: dict[str, Value] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    common_notes: list[str] = field(default_factory=list)

    def turn_off(self, reason: str) -> None:
        self.fields["Enabled"] = "false"
        self.notes.append(f"it has `Enabled: false`, because {reason}.")


def convert(entry: CronEntry, file: CronFile, settings: Settings) -> CronSchedule:
    """Raises ValueError or TasktreeError, with the reason, for an entry that cannot come over."""
    times = read_times(entry.times, entry.rest)
    recurrence = parse(times.schedule, settings.time_zone)
    user, command = _user_and_command(entry.rest, file)
    shell, standard_input = split_command(command)
    if not shell.strip():
        raise ValueError("it has no command.")
    # Cron does not let a crontab change LOGNAME.
    variables = {name: value for name, value in entry.variables.items() if name != "LOGNAME"}
    variables.setdefault("PATH", _CRONS_PATH)
    variables.setdefault("SHELL", "/bin/sh")

    result = CronSchedule(shell if re.search(r"\\\s+$", shell) else shell.rstrip(" \t"), user)
    fields = result.fields
    fields["Shell"] = result.shell
    if standard_input:
        fields["Input"] = standard_input
    fields["Schedule"] = times.schedule
    if zone := variables.get("CRON_TZ"):
        fields["Time zone"] = zone
        result.common_notes.append(
            f"CRON_TZ became `Time zone: {zone:.80}`, as cronie reads it. Debian's and Ubuntu's cron ignore CRON_TZ "
            "and use the machine's zone; if the crontab ran there, remove `Time zone` to keep its times."
        )
    else:
        result.common_notes.append(assumed(f"cron ran in the site's time zone, {settings.time_zone}."))
    if user:
        fields["Run as"] = user
    else:
        result.common_notes.append(
            assumed("the agent runs as the crontab's owner; if not, add `Run as: USER`.")
        )
    fields["Folder"] = escape_variables(variables.get("HOME") or _home(result))
    fields["Environment"] = escape_variables(dict(variables))  # Cron expands nothing.
    recipients = _recipients(variables.get("MAILTO", ""), settings, result)
    if recipients or variables.get("MAILTO") == "":  # An empty Notify also overrides the config's default.
        fields["Notify"] = ", ".join(recipients)
    fields |= {"Async": "true", "Catch up": "none"}

    result.notes += times.notes + list(recurrence.rule.warnings if recurrence.rule else ())
    result.notes += _command_notes(result.shell, standard_input)
    with contextlib.suppress(TasktreeError):  # An unknown zone is reported under `Time zone`.
        result.notes += daylight_saving_notes(
            times.schedule, parse_zone(zone) if zone else settings.time_zone
        )
    result.common_notes += [
        *_variable_notes(variables),
        _machine_variables_note(),
        *_DIFFERENCES,
        *file.notes,
    ]
    for doubt in _pasting_doubts(result.shell):
        result.turn_off(doubt)
    if times.doubt:
        result.turn_off(times.doubt)
    return result


def _user_and_command(rest: str, file: CronFile) -> tuple[str | None, str]:
    if re.match(r"[*?](\s|$)", rest):
        raise ValueError("it has more than five time fields.")
    user = file.owner
    if file.user_column and rest:
        user, rest = [*re.split(r"[ \t\xa0]+", rest, maxsplit=1), ""][:2]
        if is_surely_a_command(user):
            raise ValueError(
                f"{user!r:.80} stands where a system crontab has the user's name; "
                "for a user's own crontab, add --no-user-column."
            )
    # cronie's -n mails only on failure, as we always do, and its -q only keeps the job out of syslog.
    return user, re.sub(r"^(?:-[nq][ \t]+)+", "", rest)


def _home(result: CronSchedule) -> str:
    with contextlib.suppress(KeyError):  # A user that this machine lacks is reported under `Run as`.
        if result.user and not os.path.isdir(home := pwd.getpwnam(result.user).pw_dir):
            result.notes.append(f"the home folder of {result.user}, {home}, does not exist, so it runs in /.")
            return "/"
    return "~/"  # To YAML, a ~ alone is an empty value.


def _recipients(mailto: str, settings: Settings, result: CronSchedule) -> list[str]:
    recipients = []
    for name in mailto.replace(",", " ").split():
        if (is_address(name) and "$" not in name) or name.lower() in settings.notifications:
            recipients.append(name)
        else:
            result.common_notes.append(
                f"MAILTO's {name:.80} is not a mail address, so it is not told of failures; put an address in Notify."
            )
    return recipients


def _command_notes(shell: str, standard_input: str) -> list[str]:
    notes = []
    if standard_input:
        notes.append(
            "as in cron, the first % without a backslash ends the command, and the rest is its Input."
        )
    if re.search(r"(?<![&\\])&\s*$", shell):
        notes.append("it ends in &, but what is still running when a job ends is killed; remove the &.")
    if "\\\\" in shell:
        notes.append(r"its \\ is kept, as cronie does; some versions of cron made one backslash of it.")
    return notes


def _pasting_doubts(shell: str) -> Iterator[str]:
    """Signs that the command is not what its author typed, so that running it might do harm."""
    yield from (doubt.removesuffix(".") for doubt in look_alikes(shell))
    if entity := re.search(r"&(?:amp|gt|lt|quot|nbsp|#\d+);", SHELL_QUOTED.sub("", shell)):
        yield f"it holds {entity[0]} from a web page; type the character that this stands for"
    if re.search(r"(?<!\\)\\$", shell):
        yield "it ends in \\, but in a crontab no command goes on in the next line; add the rest"


@functools.cache
def _machine_variables_note() -> str:
    """A note on the variables that cron gets through PAM. They are not copied, since they may be secret."""
    names: list[str] = []
    for file in _MACHINE_VARIABLES:
        with contextlib.suppress(OSError):
            names += re.findall(r"^[ \t]*(?:export +)?(\w+)=", file.read_text(errors="replace"), re.MULTILINE)
    here = f" (on this machine: {', '.join(dict.fromkeys(names))})" if names else ""
    return (
        f"cron also gave jobs the variables in /etc/environment and /etc/default/locale{here}, and on Ubuntu "
        "that PATH. Add those that a job needs to its `Environment`."
    )


def _variable_notes(variables: dict[str, str]) -> list[str]:
    notes = []
    for name, value in variables.items():
        if looks_secret(name) or any(secrets_within(value)):
            notes.append(
                f"{name} looks like a secret; write ${{{name}}} to take it from the agent's environment."
            )
        elif re.search(r"\$[\w{]", value):
            notes.append(f"the $ in the value of {name} is not expanded, just as in cron.")
        if re.search(r"\s#", value):
            notes.append(f"the # in the value of {name} begins no comment, just as in cron.")
    if "MAILFROM" in variables:
        notes.append("MAILFROM does not set the sender of messages; the config's `mail` section does.")
    if "RANDOM_DELAY" in variables:
        notes.append("RANDOM_DELAY delays nothing here; a Schedule can be `daily between 02:00 and 02:30`.")
    if "TZ" in variables and "CRON_TZ" not in variables:
        notes.append("TZ reaches the command but does not move its times, as in cron; `Time zone` does that.")
    return notes


@dataclass(slots=True)
class Times:
    schedule: str
    notes: list[str] = field(default_factory=list)
    doubt: str | None = None  # Why cron may not have run the line at these times.


def read_times(text: str, seed: str) -> Times:
    """`seed` chooses the value of a random range. Raises ValueError for a nickname that we cannot run."""
    if text == "@reboot":
        raise ValueError("@reboot has no schedule here; leave it in cron, or make it a systemd service.")
    if text.startswith("@"):
        if text not in NICKNAMES:
            raise ValueError(f"cron has no {text:.40}; use one of {', '.join(NICKNAMES)}.")
        return Times(text)
    times = Times("")
    fields = [
        ",".join(_element(part, bounds, times, seed) for part in typed.split(","))
        for typed, bounds in zip(text.split(" "), _BOUNDS, strict=True)
    ]
    times.schedule = " ".join(fields)
    return times


def daylight_saving_notes(schedule: str, zone: ZoneInfo) -> list[str]:
    """Notes on where daylight saving moves a run otherwise than under cron.

    Cron follows elapsed time if the minute or the hour begins with *. We do so only for a rule of every hour.
    """
    minute, hour = NICKNAMES.get(schedule, schedule).split()[:2]
    hours = field_values(hour, HOUR)
    if hour.startswith("*") or _changing_hours(zone).isdisjoint(hours):
        return []
    if len(hours) == 24:
        differs = not minute.startswith("*")
        how = "cron made up a skipped hour's runs and ran a repeated hour once; here it simply follows the clock"
    elif minute.startswith("*"):
        differs = True
        how = (
            "cron left out a skipped hour and ran a repeated one twice; "
            "here it runs once after a skipped hour, and only in the first pass of a repeated one"
        )
    else:
        differs = len(field_values(minute, MINUTE)) > 1
        how = "cron made up each run of a skipped hour; here they become one"
    return [f"when daylight saving changes the clocks, {how}."] if differs else []


@functools.cache
def _changing_hours(zone: ZoneInfo) -> frozenset[int]:
    """The hours of the day that the zone skips or repeats within the next year."""
    start = datetime.fromtimestamp(clock.now(), zone)
    moments = (start.replace(minute=0) + timedelta(minutes=30 * step) for step in range(366 * 48))
    return frozenset(each.hour for each in moments if each.utcoffset() != each.replace(fold=1).utcoffset())


def _element(text: str, bounds: tuple[int, int], times: Times, seed: str) -> str:
    if random := _RANDOM.fullmatch(text.lower()):
        low, high = (
            _number(each) if each else bound for each, bound in zip(random.groups(), bounds, strict=True)
        )
        if low > high:
            raise ValueError(f"the range {text} runs backwards.")
        value = low + zlib.crc32(f"{seed}{bounds}".encode()) % (high - low + 1)
        times.notes.append(f"cronie picks a random value for {text}; here it is always {value}.")
        return str(value)
    match = _CRON_ELEMENT.fullmatch(text.lower())
    if match is None:
        times.doubt = f"Debian's cron and cronie do not know {text:.40}, so it may never have run"
    elif match["first"] and _number(match["first"]) > _number(match["last"]):
        if bounds == _BOUNDS[4] and _number(match["last"]) == 0:
            times.notes.append(f"{text} runs through Sunday here; some versions of cron never ran it.")
        else:
            times.doubt = (
                f"the range {text} runs backwards, which cron refuses or skips, so it may never have run"
            )
    return text


def _number(text: str) -> int:
    return int(text) if text.isdigit() else _NAMES[text[:3]]
