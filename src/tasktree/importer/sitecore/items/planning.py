"""Which of a source's items come over into one database of the site, and the files that they become.

Those are the tasks, and whatever the tasks need in order to run as before.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from tasktree.content import internals
from tasktree.content.edit import locations
from tasktree.content.edit.items import render_item
from tasktree.content.formats.record import Record, record_of
from tasktree.content.item import Item
from tasktree.content.names import parse_guid, parse_switch, path_key
from tasktree.content.selection import select
from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError, short_path
from tasktree.importer.changes import SiteChanges, as_comment, is_below, problem_notes
from tasktree.importer.report import Kind, ReportEntry, assumed
from tasktree.importer.sitecore.config.model import ConfigTask
from tasktree.importer.sitecore.config.sitecron import SITECRON_ROOT, SITECRON_TEMPLATE
from tasktree.importer.sitecore.items.converting import Conversion, is_sitecron
from tasktree.importer.sitecore.skeletons import Skeletons
from tasktree.importer.sitecore.timespans import DatabaseAgents, Polling, read_interval, timespan
from tasktree.recurrence import RecurrenceError, duration_words
from tasktree.settings.kinds import METHOD, TYPE
from tasktree.settings.model import SCHEDULE_ROOT
from tasktree.site.tree.scaffold import wants_last_run
from tasktree.tasks.commands import COMMANDS, Commands, Reference, read_command
from tasktree.tasks.reading import is_schedule, read_schedule
from tasktree.tasks.values import SharedReadings
from tasktree.text.timewords import counted

# A running agent reads each file as it appears, so a schedule is written after all that it needs.
_WRITING_ORDER = {"item": 0, "command": 1, "schedule": 2}
# The comment that the earlier import wrote at the top of the file.
_ORIGINAL_INTERVAL = re.compile(r"^# The interval was ([\d.:]+),", re.MULTILINE)
_TASKS = "/sitecore/system/Tasks"
_TASK_TEMPLATES = ("{70244923-FA84-477C-8CBD-62F39642C42B}", SITECRON_TEMPLATE)
_BY_TEMPLATE_NAME = re.compile(r"@@template(?!id)", re.IGNORECASE)


class ItemPlanner:
    """New items go into the changes. Those that are present or cannot come go straight into the report."""

    def __init__(
        self,
        source: Tree,
        database: str,
        changes: SiteChanges,
        skeletons: Skeletons,
        agents: DatabaseAgents,
        config_jobs: Mapping[str | None, ConfigTask],
    ) -> None:
        """`config_jobs` are the SiteCron jobs among the source's items that came from its config, by ID."""
        self._source, self._database, self._changes = source, database, changes
        self._skeletons, self._agents, self._config_jobs = skeletons, agents, config_jobs
        self._settings, self._report = changes.settings, changes.report
        self._site = Tree(database, self._settings.databases[database], self._settings.language)
        self._site.refresh()
        self._commands = Commands(self._site)
        for item in self._site.walk():
            self._commands.notice(item, path_key(item.path), present=True)
        self._keep_last_run = wants_last_run(self._site.folder, self._settings.write_last_run)
        self._paths: dict[Item, str] = {}  # Where the source's items are, or will be, in the site.
        self._taken: set[str] = set()
        self._by_id: dict[str | None, Item] = {}
        self._folders: dict[str, Path] = {}

    def plan(self) -> None:
        chosen = _choose(self._source, self._is_below_a_root)
        for item, kind in sorted(chosen.items(), key=lambda pair: _WRITING_ORDER[pair[1]]):
            try:
                self._plan(item, kind)
            except TasktreeError as error:
                self._report.skip(kind, item.path, str(error), source=self._origin(item, kind))
        if rest := sum(item.file is not None and item not in chosen for item in self._source.walk()):
            self._report.skip(
                "item",
                f"{counted(rest, 'other item')} of {self._source.database}",
                "no schedule needs them. A folder that holds no tasks is imported whole.",
            )
        for item in self._site.walk():
            if item.id not in self._by_id and (notes := self._missed_changes(item)):
                self._report.add(ReportEntry("schedule", item.path, "present", item.file, notes))

    def _is_below_a_root(self, path: str) -> bool:
        in_source = self._agents.root_of(self._database, path) is not None
        return in_source or self._changes.has_agent_for(self._database, path)

    def _missed_changes(self, item: Item) -> list[str]:
        if "Schedule" not in item or not self._is_below_a_root(item.path):
            return []
        return _missed_changes(item, self._agents.polling(self._database, item.path))

    def _origin(self, item: Item, kind: Kind) -> str | None:
        if job := self._config_jobs.get(item.id):
            return job.source
        return short_path(item.file) if item.file and kind != "item" else None

    def _plan(self, item: Item, kind: Kind) -> None:
        if item.id and (first := self._by_id.setdefault(item.id, item)) is not item:
            files = " and ".join(short_path(each.file) for each in (first, item) if each.file)
            raise TasktreeError(f"{files} have the same ID, {item.id}; only the first counts.")
        if present := self._site.get(item.id or ""):
            self._paths[item] = present.path
            self._taken.add(path_key(present.path))
            notes, origin = self._missed_changes(present), self._origin(item, kind)
            self._report.add(ReportEntry(kind, present.path, "present", present.file, notes, origin))
            if internals.record(present).serialized:  # It is used in place, and may lack its Python.
                self._provide_for(present, kind)
            return

        conversion = Conversion(item, kind)
        parent = self._paths.get(item.parent or item, item.path.rpartition("/")[0])
        name = item.name
        if path_key(f"{parent}/{name}") in self._taken:
            name = f"{name} ({str(item.id)[1:9]})"
            conversion.notes.append(f"it shared its name with a sibling, and is now {name}.")
        path = f"{parent}/{name}"
        file = self._file(parent, name)
        if kind == "schedule":
            self._convert_schedule(item, conversion)
        data = render_item(conversion.fields, file, as_comment(conversion.notes))
        self._paths[item] = path
        self._taken.add(path_key(path))
        converted = Item(self._source, self._database, path, record_of(conversion.fields, {}, file), file)
        self._provide_for(converted, kind)
        job = self._config_jobs.get(item.id)
        notes = conversion.notes + (job.notes if job else []) + self._faults(item, converted, kind)
        common_notes = conversion.common_notes + (job.common_notes if job else [])
        entry = ReportEntry(kind, path, "imported", file, notes, self._origin(item, kind), common_notes)
        self._changes.items.append((entry, data))

    def _file(self, parent: str, name: str) -> Path:
        locations.check_name(name)
        if path_key(parent) not in self._folders:
            above, _, last = parent.rpartition("/")
            known = self._folders.get(path_key(above)) if above else None
            folder = locations.folder_for(self._site.folder, parent)
            # Paths ignore case, so a folder that does not exist yet keeps the spelling it was first given.
            self._folders[path_key(parent)] = known / last if known and not known.exists() else folder
        file = self._folders[path_key(parent)] / f"{name}.yaml"
        other = self._site.get(f"{parent}/{name}")
        if in_the_way := (other and other.file) or (file if os.path.lexists(file) else None):
            raise TasktreeError(
                f"{short_path(in_the_way)} is another item with this path; nothing is overwritten."
            )
        return file

    def _convert_schedule(self, item: Item, conversion: Conversion) -> None:
        polling = self._agents.polling(self._database, item.path)
        conversion.as_schedule(self._settings, polling, keep_last_run=self._keep_last_run)
        if (job := self._config_jobs.get(item.id)) and job.doubt:
            conversion.turn_off(job.doubt)
        if parse_guid(item["Command"]) and (command := self._source.get(item["Command"])) in self._paths:
            conversion.set("Command", self._paths[command])

    def _provide_for(self, item: Item, kind: Kind) -> None:
        """Plan the Python that a task names, and a database agent for the place where it lies."""
        if kind == "command" or (kind == "schedule" and is_sitecron(item)):
            with contextlib.suppress(ValueError):  # `_faults` reports a bad Type or Method.
                method = METHOD.parse(item["Method"].strip() or "Execute")
                self._skeletons.need(TYPE.parse(item["Type"].strip()), method)
        if kind == "schedule" and not self._changes.has_agent_for(self._database, item.path):
            roots = (SITECRON_ROOT, SCHEDULE_ROOT, self._agents.root_of(self._database, item.path))
            if root := next((each for each in roots if each and is_below(item.path, each)), None):
                self._changes.require_root(self._database, root)

    def _faults(self, original: Item, item: Item, kind: Kind) -> list[str]:
        """Why it will not run as it stands."""
        if kind == "item":
            return []
        if kind == "command":
            return [problem.message for problem in read_command(item).problems]
        schedule = read_schedule(
            item, item.path, self._database, SharedReadings(self._settings), self._reference
        )
        faults = problem_notes(schedule.problems)
        if not self._changes.has_agent_for(self._database, item.path):
            faults.append("it lies outside every schedule root, so it does not run; move it or add an agent.")
        for part in _named_parts(item["Items"]):
            found = _found(self._source, part, original)
            if not found and not _found(self._site, part, original):
                faults.append(
                    f"Items: {part:.200} selects nothing in the source or the site; import what it needs."
                )
            elif re.search(r"(?<!@)@(?!@)", part) and any(map(self._lacks_template, found)):
                faults.append(
                    assumed(
                        "the items that its query selects inherit no value for the fields that it tests. "
                        "The source lacks their templates, so check this before it changes or deletes them."
                    )
                )
        return faults

    def _lacks_template(self, item: Item) -> bool:
        return bool(
            item.template and not (self._source.get(item.template) or self._source.inheritance_of(item))
        )

    def _reference(self, text: str) -> Reference:
        coming = self._source.get(text)
        if coming in self._paths and coming is not None:
            return Reference(read_command(coming))
        return self._commands.resolve(text, str(self._settings.file))


def _found(tree: Tree, part: str, context: Item) -> list[Item]:
    """What one part of an `Items` value selects. Nothing, if it is faulty."""
    try:
        return select(tree, part, context)
    except TasktreeError:
        return []


def _missed_changes(item: Item, polling: Polling) -> list[str]:
    """What a config would have changed in a schedule that an earlier import brought without it.

    Each note says what to edit. Schedules that were written by hand here have no template, and get none.
    """
    from_sitecore = item.id and item.template and item.file
    if not (polling.known and from_sitecore and is_schedule(item)) or is_sitecron(item):
        return []
    notes = []
    with contextlib.suppress(ValueError):
        if polling.off and parse_switch(str(item["Enabled"])) is not False:
            notes.append(f"with this config it would have `Enabled: false`, because {polling.off}.")
    with contextlib.suppress(RecurrenceError):
        current = read_interval(str(item["Schedule"]).rpartition("|")[2])[0]
        wanted = max(_original_interval(item) or current, polling.seconds)
        if not polling.off and wanted != current:
            notes.append(
                f"with this config its interval would be {timespan(wanted)} instead of {timespan(current)}, "
                f"because Sitecore looked for due schedules every {duration_words(polling.seconds)}."
            )
    return notes


def _original_interval(item: Item) -> int | None:
    if item.file is None or internals.record(item).serialized:
        return None
    match = _ORIGINAL_INTERVAL.search(item.file.read_text("utf-8", "replace"))
    return max(read_interval(match[1])[0], 1) if match else None


def tasks_of(tree: Tree, is_below_a_root: Callable[[str], bool]) -> dict[Item, Kind]:
    """The commands, schedules and SiteCron jobs."""
    kinds: dict[Item, Kind] = {}
    for item in tree.walk():
        if not item.file or not item.parent:
            continue
        if is_below(item.path, COMMANDS) and ("Type" in item or "Method" in item):
            kinds[item] = "command"
        elif is_schedule(item) and (is_below_a_root(item.path) or _is_surely_a_task(item)):
            kinds[item] = "schedule"
    return kinds


def _is_surely_a_task(item: Item) -> bool:
    """Ordinary content may have a field named Schedule or Command too."""
    return (
        is_below(item.path, _TASKS)
        or is_below(item.path, SITECRON_ROOT)
        or item.template in _TASK_TEMPLATES
        or ("Command" in item and "|" in item["Schedule"])
        or ("Type" in item and "CronExpression" in item)
    )


def _choose(tree: Tree, is_below_a_root: Callable[[str], bool]) -> dict[Item, Kind]:
    """In tree order. A source without tasks is taken whole, as content for tasks that are imported separately."""
    everything = [item for item in tree.walk() if item.file and item.parent]
    kinds = tasks_of(tree, is_below_a_root)
    if not kinds:
        return dict.fromkeys(everything, "item")
    schedules = [item for item, kind in kinds.items() if kind == "schedule"]
    for schedule in schedules:
        if (command := tree.get(schedule["Command"])) and "Type" in command:
            kinds.setdefault(command, "command")

    # A command may look at its items' children and parents, and so may a query's predicates.
    selected = {item for schedule in schedules for item in _selected(tree, schedule)}
    for item in tree.walk():
        if item in selected or item.parent in selected:
            selected.add(item)
    stand_ins: dict[str, Item] = {}
    if any(_BY_TEMPLATE_NAME.search(schedule["Items"]) for schedule in schedules):
        for item in [each for found in selected for each in _with_ancestors(found)]:
            if item.template and (template := tree.get(item.template)):
                selected.add(template)
            elif item.template and item.template_name:
                # A hand-written item holds only its template's GUID. This item gives that GUID a name.
                path = f"/sitecore/templates/Imported/{item.template.strip('{}')}/{item.template_name}"
                stand_ins[item.template] = Item(tree, tree.database, path, Record(id=item.template))
    needed = {above for item in [*kinds, *selected] for above in _with_ancestors(item)}
    chosen = {item: kinds.get(item, "item") for item in everything if item in needed}
    return chosen | dict.fromkeys(stand_ins.values(), "item")


def _named_parts(value: str) -> list[str]:
    """The parts of an `Items` value that can be resolved one by one."""
    is_query = "[" in value or re.match(r"\s*(query|fast):", value, re.IGNORECASE)
    return [value] if is_query else [part.strip() for part in re.split(r"[|\n]", value) if part.strip()]


def _selected(tree: Tree, schedule: Item) -> Iterator[Item]:
    for part in _named_parts(schedule["Items"]):
        yield from _found(tree, part, schedule)
        # An item that the predicate rejects today may match later, so bring all the candidates.
        if "[" in part:
            candidates = "query:" + re.sub(r"^\s*(query|fast):", "", part.partition("[")[0])
            yield from _found(tree, candidates, schedule)


def _with_ancestors(item: Item | None) -> Iterator[Item]:
    while item is not None:
        yield item
        item = item.parent
