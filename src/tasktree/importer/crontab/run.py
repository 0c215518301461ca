"""Plans one schedule file for each entry of the crontabs, and gives it a name."""

from __future__ import annotations

import json
import os
import re
import shlex
import uuid
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from tasktree.content.edit import locations
from tasktree.content.edit.items import render_item
from tasktree.content.formats.record import record_of
from tasktree.content.item import Item
from tasktree.content.names import fold
from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError
from tasktree.importer.changes import SiteChanges, as_comment, problem_notes
from tasktree.importer.crontab.converting import CronSchedule, convert
from tasktree.importer.crontab.files import CronFile
from tasktree.importer.crontab.parsing import CronEntry, is_entry
from tasktree.importer.report import ReportEntry
from tasktree.settings.model import SCHEDULE_ROOT
from tasktree.site.tree.scaffold import wants_last_run
from tasktree.tasks.commands import Reference
from tasktree.tasks.reading import read_schedule
from tasktree.tasks.values import SharedReadings

# IDs are made from this and the entry, so that a second import recognizes a schedule wherever it has moved.
_ID_NAMESPACE = uuid.UUID("6f0c1b0e-5d0a-4c57-9a53-7c2f4be1a9d4")
_ORIGIN = "from the crontab {}, line "
_MOST_COMMENT_LINES = 10
_LONGEST_NAME = 60
_NOT_A_DESCRIPTION = re.compile(
    r"[\W_]*$|\w+\s*=|[|.+*│┌└]|(m|min|minute)\s+(h|hr|hour)s?\s|/etc/cron|.*\b(dow|wday)\s+(user\s+)?command",
    re.IGNORECASE,
)
_PREPARATION = re.compile(r"cd|test|\[\[?|command|which|type|\.|source|export|sleep|umask|set")
_SHELL_WORDS = {"if", "then", "else", "fi", "do", "done", "for", "while", "!", "{", "}"}
# These only start the program that follows them.
_LAUNCHERS = re.compile(
    r"nice|ionice|nohup|timeout|time|env|exec|sudo|chronic|cronic|flock|run-one|uv|poetry|pipenv|bundle|run"
    r"|(ba|da|z)?sh|(python|php|perl|ruby|node)[\d.]*"
)
# These say little without their first argument.
_DISPATCHERS = {"manage", "django-admin", "flask", "artisan", "console", "rake", "rails", "make", "run-parts"}


class CrontabPlanner:
    def __init__(self, changes: SiteChanges) -> None:
        self._changes, self._report, self._settings = changes, changes.report, changes.settings
        agents = self._settings.database_agents
        self._database = self._settings.default_database
        roots = [agent.schedule_root for agent in agents if agent.database == self._database]
        usual = not roots or changes.has_agent_for(self._database, SCHEDULE_ROOT)
        self._root = SCHEDULE_ROOT if usual else roots[0]
        self._site = Tree(self._database, self._settings.databases[self._database], self._settings.language)
        self._site.refresh()
        self._keep_last_run = wants_last_run(self._site.folder, self._settings.write_last_run)
        self._folder = locations.folder_for(self._site.folder, self._root)
        self._names = {fold(item.name) for item in self._site.walk(self._root)}
        self._name_numbers: Counter[str] = Counter()
        self._copies: Counter[str] = Counter()

    def plan(self, files: Sequence[CronFile]) -> None:
        converted = [each for file in files for each in self._convert(file)]
        ids = {guid for *_, guid in converted}
        # Schedules from an earlier import whose lines are no longer in the crontab as they were.
        outdated: dict[str, list[Item]] = {}
        for item in self._site.walk(self._root):
            if item.id and item.id not in ids and isinstance(item.get("Shell"), str):
                outdated.setdefault(item["Shell"], []).append(item)
        for file, entry, schedule, guid in converted:
            source = f"{file.crontab.name}:{entry.line}"
            if present := self._site.get(guid):
                self._report.add(
                    ReportEntry("schedule", present.path, "present", present.file, source=source)
                )
                continue
            origin = _ORIGIN.format(Path(file.crontab.name).name)
            for old in outdated.get(schedule.shell, ()):
                if old["Run as"] == (schedule.user or "") and _begins_with(old, as_comment([origin])[:-1]):
                    schedule.turn_off(
                        f"{old.name} came from an older version of this line; keep one of the two"
                    )
                    break
            try:
                self._add(entry, schedule, guid, source, f"{origin}{entry.line}.")
            except TasktreeError as error:
                self._skip(file, entry.line, f"{entry.times} {entry.rest}", str(error))
        if self._changes.items and not self._changes.has_agent_for(self._database, self._root):
            self._changes.require_root(self._database, self._root)

    def _convert(self, file: CronFile) -> list[tuple[CronFile, CronEntry, CronSchedule, str]]:
        converted = []
        refused = list(file.crontab.bad_lines)
        for entry in file.crontab.entries:
            try:
                schedule = convert(entry, file, self._settings)
            except (ValueError, TasktreeError) as error:
                refused.append((entry.line, f"{entry.times} {entry.rest}", str(error)))
            else:
                converted.append((file, entry, schedule, self._id(entry, schedule)))
        for line, text, reason in sorted(refused):
            self._skip(file, line, text, reason)
        return converted

    def _skip(self, file: CronFile, line: int, text: str, reason: str) -> None:
        shown = " ".join(text.encode(errors="replace").decode().split())
        name = f"line {line}: {shown[:70]}{'...' * (len(shown) > 70)}"
        self._report.skip("schedule", name, reason, source=f"{file.crontab.name}:{line}")

    def _id(self, entry: CronEntry, schedule: CronSchedule) -> str:
        facts = [entry.times, schedule.user, schedule.shell, schedule.fields.get("Input"), entry.variables]
        key = json.dumps(facts, sort_keys=True)
        self._copies[key] += 1  # Cron runs a line that is there twice two times.
        return f"{{{str(uuid.uuid5(_ID_NAMESPACE, f'{key}{self._copies[key]}')).upper()}}}"

    def _add(self, entry: CronEntry, schedule: CronSchedule, guid: str, source: str, origin: str) -> None:
        name = self._free_name(name_for(entry.comments, schedule.shell))
        path, file = f"{self._root}/{name}", self._folder / f"{name}.yaml"
        fields = schedule.fields | ({"Last run": ""} if self._keep_last_run else {}) | {"ID": guid}
        comments = [each for each in entry.comments if each and each.isprintable()]
        # So long a comment is the file's own header.
        comments = comments if len(comments) <= _MOST_COMMENT_LINES else []
        header = as_comment([origin, *schedule.notes]) + "".join(f"# {each}\n" for each in comments)
        data = render_item(fields, file, header)

        item = Item(self._site, self._database, path, record_of(fields, {}, file), file)
        read = read_schedule(item, path, self._database, SharedReadings(self._settings), _no_command)
        notes = schedule.notes + problem_notes(each for each in read.problems if each.severity == "error")
        warnings = problem_notes(each for each in read.problems if each.severity != "error")
        added = ReportEntry(
            "schedule", path, "imported", file, notes, source, warnings + schedule.common_notes
        )
        self._changes.items.append((added, data))

    def _free_name(self, wanted: str) -> str:
        while True:
            self._name_numbers[wanted] += 1
            number = self._name_numbers[wanted]
            name = wanted if number == 1 else f"{wanted} {number}"
            if fold(name) not in self._names and not os.path.lexists(self._folder / f"{name}.yaml"):
                locations.check_name(name)
                self._names.add(fold(name))
                return name


def _begins_with(item: Item, text: str) -> bool:
    return item.file is not None and item.file.read_text("utf-8-sig", "replace").startswith(text)


def _no_command(name: str) -> Reference:
    raise AssertionError(f"A Shell schedule has no Command, but {name!r} was looked up.")


def name_for(comments: list[str], shell_line: str) -> str:
    """A name for an entry's schedule, from its comment or else from its program."""
    descriptions = [each for each in comments if not _NOT_A_DESCRIPTION.match(each) and not is_entry(each)]
    # A comment above a line that is commented out belongs to that line.
    if len(descriptions) != 1 or any(map(is_entry, comments[comments.index(descriptions[0]) :])):
        descriptions = re.findall(r"""\s#\s*([^"'#]+)$""", shell_line[-200:])
    for description in descriptions:
        if (name := _clean(description.removeprefix("Ansible:"))) and len(name) <= _LONGEST_NAME:
            return name
    return _clean(_program(shell_line))[:_LONGEST_NAME].strip(" .") or "Job"


def _program(shell_line: str, depth: int = 0) -> str:
    """The first command in the line that does the work, and is not a test or a `cd`."""
    lexer = shlex.shlex(
        re.sub(r"\$\([^()]*\)|`[^`]*`", "", shell_line[:2000]), posix=True, punctuation_chars=True
    )
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = shell_line.split()
    programs: list[str] = []
    for is_separator, group in groupby(words, lambda word: not word.strip(";&|()")):
        command = [word for word in group if word not in _SHELL_WORDS and not re.match(r"\w+=", word)]
        if is_separator or not command or _PREPARATION.fullmatch(command[0]):
            continue
        programs += filter(None, [_after_launchers(command, depth)])
    programs = programs or [word.rpartition("/")[2] for word in words[:1]]
    return min(programs, key=lambda name: name in ("echo", "printf", "date"), default="")


def _after_launchers(command: list[str], depth: int) -> str:
    while command:
        word, *command = command
        base = word.rpartition("/")[2]
        if word in ("-c", "-lc") and command and depth < 2:
            return _program(command[0], depth + 1)
        if word.startswith(("<", ">")) or word == "-e":
            break
        if word == "-u":  # A user's name comes next.
            command = command[1:]
            continue
        if base == "flock" and command:  # Its options and the lock file come next.
            command = command[next((n + 1 for n, each in enumerate(command) if "/" in each), 0) :]
            continue
        is_variable = base.startswith("$") and command and not command[0].startswith((">", "--"))
        if not (_LAUNCHERS.fullmatch(base) or re.match(r"-|\d+[smhd]?$", word) or is_variable):
            stem = re.sub(r"\.(sh|py|pl|rb|php|js)$", "", base)
            argument = next((each for each in command if not each.startswith("-")), "").rpartition("/")[2]
            return f"{stem} {argument}" if stem in _DISPATCHERS else stem
    return ""


def _clean(text: str) -> str:
    """Without the characters that mean something in a path, a query or a list of names."""
    text = re.sub(r"(?<=\d):(?=\d)", ".", re.sub("['\u2019]", "", text))
    return " ".join(re.sub(r"[^\w.+&()@-]", " ", text).split()).strip(" .-_")
