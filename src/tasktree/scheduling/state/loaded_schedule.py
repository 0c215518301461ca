"""A schedule together with all that its spec needs from the tree."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tasktree.content import internals
from tasktree.content.formats.literals import packed
from tasktree.content.item import Item
from tasktree.content.selection import locate
from tasktree.content.tree import Tree
from tasktree.protocol import specs
from tasktree.scheduling.state import identity
from tasktree.scheduling.work_types import type_key
from tasktree.store.schedules import Definition
from tasktree.tasks.policy import own_audience
from tasktree.tasks.schedule import Schedule
from tasktree.tasks.what_runs import own_fields

_LARGEST_SNAPSHOT = 4096
_NO_PLACES: Mapping[str, str] = {}


def packed_item(item: Item, folder: str) -> dict[str, Any]:
    """A snapshot, or for a large item only its place: many schedules may share one command."""
    file, fields = internals.file_name(item).removeprefix(folder), internals.record(item).fields
    size = sum(map(len, fields)) + sum(map(len, map(str, fields.values())))
    if size > _LARGEST_SNAPSHOT and not internals.is_saved(item):
        return {"name": item.id or item.path, "file": file}
    return internals.snapshot(item) | {"file": file}


class LoadedSchedule(NamedTuple):
    """It does not refer to the tree, so it may be used from any thread."""

    schedule: Schedule
    folder: str
    """Its database's folder. Empty if the site has no such database."""
    places: Mapping[str, str]
    """Where the items that `Items` names are."""

    @staticmethod
    def of(schedule: Schedule, tree: Tree | None) -> LoadedSchedule:
        if tree is None:
            return LoadedSchedule(schedule, "", _NO_PLACES)
        places = locate(tree, schedule.items) if schedule.items and not schedule.error else _NO_PLACES
        return LoadedSchedule(schedule, str(tree.folder), places)

    def spec(self, pack_command: Callable[[Item, str], dict[str, Any]] = packed_item) -> str:
        """What a worker needs to call the schedule's command."""
        schedule, folder = self.schedule, f"{self.folder}/"
        if schedule.kind == "function":
            return specs.dump(specs.OneOffSpec(type=schedule.type))
        if schedule.item is None or schedule.command is None or not self.folder:
            agent = specs.AgentSpec(type=schedule.type, method=schedule.method, agent=schedule.name)
            return specs.dump(agent)
        fields: dict[str, Any] = {
            "type": schedule.type,
            "method": schedule.method,
            "database": schedule.database,
            "zone": schedule.zone.key,
            "schedule": packed_item(schedule.item, folder),
            "command": None if schedule.owns_command else pack_command(schedule.command, folder),
            "parameters": packed(schedule.parameters),
            "own_fields": own_fields(schedule),
            "properties": schedule.properties,
            "items": schedule.items,
            "places": {name: place.removeprefix(folder) for name, place in self.places.items()},
        }
        if schedule.work_item_type:
            return specs.dump(specs.ConsumerSpec(**fields, work=type_key(schedule.work_item_type)))
        return specs.dump(specs.ScheduleSpec(**fields))


def definitions_of(some: Iterable[LoadedSchedule]) -> dict[str, Definition]:
    """The definition of each valid schedule, by key."""
    found, pack_command = {}, functools.cache(packed_item)
    for loaded in some:
        if (schedule := loaded.schedule).error is None:
            audience = own_audience(schedule)
            found[schedule.key] = Definition(
                loaded.spec(pack_command),
                identity.command_of(schedule),
                identity.likeness_of(schedule) or None,
                json.dumps(audience) if audience else None,
            )
    return found
