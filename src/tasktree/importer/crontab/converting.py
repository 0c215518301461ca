"""One crontab entry as the fields of a `Shell` schedule that does what cron did."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
from dataclasses import dataclass, field

from tasktree.content.item import Value
from tasktree.importer.crontab.files import CronFile
from tasktree.importer.crontab.parsing import CronEntry, split_command
from tasktree.importer.crontab.times import read_times
from tasktree.importer.crontab.users import USER_NAME
from tasktree.importer.report import assumed
from tasktree.recurrence import parse
from tasktree.settings import Settings
from tasktree.settings.kinds import is_address

# Without it a job's PATH would begin with the agent's Python, and `python3` would be another one than under cron.
_CRONS_PATH = "/usr/bin:/bin"
_SECRET = re.compile(r"passw|secret|token|api_?key|pwd$|://[^/\s:]*:[^/\s@]+@", re.IGNORECASE)
_DIFFERENCES = [
    "a job does not start while its last run is still going (no overlap); `Overlap: allow` does as cron did.",
    "mail is sent on failure (an exit code other than 0) and other trouble, not on output, and only to those in "
    "`Notify`. Output goes to the job's log.",
    "cron still has these lines. Remove them there before the agent runs, or each job runs twice.",
]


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
    else:
        result.common_notes.append(assumed(f"cron ran in the site's time zone, {settings.time_zone}."))
    if user:
        fields["Run as"] = user
    else:
        result.common_notes.append(
            assumed("the agent runs as the crontab's owner; if not, add `Run as: USER`.")
        )
    fields["Folder"] = _literal(variables.get("HOME") or _home(result))
    fields["Environment"] = {name: _literal(value) for name, value in variables.items()}
    recipients = _recipients(variables.get("MAILTO", ""), settings, result)
    if recipients or variables.get("MAILTO") == "":  # An empty Notify also overrides the config's default.
        fields["Notify"] = ", ".join(recipients)
    fields |= {"Async": "true", "Catch up": "none"}

    result.notes += times.notes + list(recurrence.rule.warnings if recurrence.rule else ())
    result.notes += _command_notes(result.shell, standard_input)
    result.common_notes += _variable_notes(variables) + _DIFFERENCES
    result.common_notes += [file.assumption] if file.assumption else []
    if times.doubt:
        result.turn_off(times.doubt)
    return result


def _user_and_command(rest: str, file: CronFile) -> tuple[str | None, str]:
    if re.match(r"[*?](\s|$)", rest):
        raise ValueError("it has more than five time fields.")
    user = file.owner
    if file.user_column and rest:
        user, rest = [*re.split(r"[ \t]+", rest, maxsplit=1), ""][:2]
        if not USER_NAME.fullmatch(user):
            raise ValueError(f"{user!r:.80} stands where a system crontab has the user's name.")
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


def _variable_notes(variables: dict[str, str]) -> list[str]:
    notes = []
    for name, value in variables.items():
        if _SECRET.search(name) or ("://" in value and _SECRET.search(value)):
            notes.append(
                f"{name} looks like a secret; write ${{{name}}} to take it from the agent's environment."
            )
        elif re.search(r"\$[\w{]", value):
            notes.append(f"the $ in the value of {name} is not expanded, just as in cron.")
    if "RANDOM_DELAY" in variables:
        notes.append("RANDOM_DELAY delays nothing here; a Schedule can be `daily between 02:00 and 02:30`.")
    if "TZ" in variables and "CRON_TZ" not in variables:
        notes.append("TZ reaches the command but does not move its times, as in cron; `Time zone` does that.")
    return notes


def _literal(text: str) -> str:
    """Escape ${NAME}, which we would take from the agent's environment. Cron expands nothing."""
    return text.replace("${", "$${")
