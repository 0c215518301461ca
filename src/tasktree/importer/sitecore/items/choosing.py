"""Which of a source's items come over: the tasks, and whatever they need in order to run as before."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator

from tasktree.content.formats.record import Record
from tasktree.content.item import Item
from tasktree.content.selection import select
from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError
from tasktree.importer.changes import is_below
from tasktree.importer.report import Kind
from tasktree.importer.sitecore.config.sitecron import SITECRON_ROOT, SITECRON_TEMPLATE
from tasktree.tasks.commands import COMMANDS
from tasktree.tasks.reading import is_schedule

_TASKS = "/sitecore/system/Tasks"
_TASK_TEMPLATES = ("{70244923-FA84-477C-8CBD-62F39642C42B}", SITECRON_TEMPLATE)
_BY_TEMPLATE_NAME = re.compile(r"@@template(?!id)", re.IGNORECASE)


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


def choose(tree: Tree, is_below_a_root: Callable[[str], bool]) -> dict[Item, Kind]:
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


def named_parts(value: str) -> list[str]:
    """The parts of an `Items` value that can be resolved one by one."""
    is_query = "[" in value or re.match(r"\s*(query|fast):", value, re.IGNORECASE)
    return [value] if is_query else [part.strip() for part in re.split(r"[|\n]", value) if part.strip()]


def _selected(tree: Tree, schedule: Item) -> Iterator[Item]:
    for part in named_parts(schedule["Items"]):
        with contextlib.suppress(TasktreeError):  # The planner reports this in the schedule's notes.
            yield from select(tree, part, schedule)
        # An item that the predicate rejects today may match later, so bring all the candidates.
        if "[" in part:
            with contextlib.suppress(TasktreeError):
                yield from select(
                    tree, "query:" + re.sub(r"^\s*(query|fast):", "", part.partition("[")[0]), schedule
                )


def _with_ancestors(item: Item | None) -> Iterator[Item]:
    while item is not None:
        yield item
        item = item.parent
