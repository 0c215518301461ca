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
from tasktree.importer.agents import is_below
from tasktree.importer.report import Kind
from tasktree.tasks.commands import COMMANDS
from tasktree.tasks.reading import is_schedule

SITECRON = "/sitecore/system/Modules/Sitecron"
_TASKS = "/sitecore/system/Tasks"
_TASK_TEMPLATES = ("{70244923-FA84-477C-8CBD-62F39642C42B}", "{7F2C8881-6AE4-48CF-A499-7745CC4B2EB2}")
_BY_TEMPLATE_NAME = re.compile(r"@@template(name|key)", re.IGNORECASE)


def choose(tree: Tree, is_covered: Callable[[str], bool]) -> dict[Item, Kind]:
    """In tree order. A source without tasks is content for tasks imported apart, and comes whole."""
    everything = [item for item in tree.walk() if item.file and item.parent]
    kinds: dict[Item, Kind] = {}
    for item in everything:
        among_tasks = is_below(item.path, _TASKS) or is_below(item.path, SITECRON)
        if is_below(item.path, COMMANDS) and ("Type" in item or "Method" in item):
            kinds[item] = "command"
        elif is_schedule(item) and (among_tasks or is_covered(item.path) or item.template in _TASK_TEMPLATES):
            kinds[item] = "schedule"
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
        for item in [each for found in selected for each in _lineage(found)]:
            if item.template and (template := tree.get(item.template)):
                selected.add(template)
            elif item.template and item.template_name:
                # A hand-written item has its template's GUID or name; an item of the template's gives both.
                path = f"/sitecore/templates/Imported/{item.template.strip('{}')}/{item.template_name}"
                stand_ins[item.template] = Item(tree, tree.database, path, Record(id=item.template))
    needed = {above for item in [*kinds, *selected] for above in _lineage(item)}
    chosen = {item: kinds.get(item, "item") for item in everything if item in needed}
    return chosen | dict.fromkeys(stand_ins.values(), "item")


def named_parts(value: str) -> list[str]:
    """The parts of an `Items` value that can be resolved one by one."""
    is_query = "[" in value or re.match(r"\s*(query|fast):", value, re.IGNORECASE)
    return [value] if is_query else [part.strip() for part in re.split(r"[|\n]", value) if part.strip()]


def _selected(tree: Tree, schedule: Item) -> Iterator[Item]:
    for part in named_parts(schedule["Items"]):
        with contextlib.suppress(TasktreeError):  # The schedule's notes tell of it.
            yield from select(tree, part, schedule)
        # What a predicate turns down today it may accept tomorrow, so all that it looks at comes too.
        if "[" in part:
            with contextlib.suppress(TasktreeError):
                yield from select(
                    tree, "query:" + re.sub(r"^\s*(query|fast):", "", part.partition("[")[0]), schedule
                )


def _lineage(item: Item | None) -> Iterator[Item]:
    while item is not None:
        yield item
        item = item.parent
