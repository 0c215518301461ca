"""A schedule together with all that its spec needs from the tree."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping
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

    def spec(self) -> str:
        """What a worker needs to call the schedule's command."""
        schedule, folder = self.schedule, f"{self.folder}/"
        if schedule.kind == "function":
            return specs.dump(specs.OneOffSpec(type=schedule.type))
        if schedule.item is None or schedule.command is None or not self.folder:
            return specs.dump(
                specs.AgentSpec(type=schedule.type, method=schedule.method, agent=schedule.name)
            )
        fields: dict[str, Any] = {
            "type": schedule.type,
            "method": schedule.method,
            "database": schedule.database,
            "zone": schedule.zone.key,
            "schedule": _packed(schedule.item, folder),
            "command": None if schedule.owns_command else _packed(schedule.command, folder),
            "parameters": packed(schedule.parameters),
            "own_fields": own_fields(schedule),
            "properties": schedule.properties,
            "items": schedule.items,
            "places": {name: place.removeprefix(folder) for name, place in self.places.items()},
        }
        if schedule.work_item_type:
            return specs.dump(specs.ConsumerSpec(**fields, work=type_key(schedule.work_item_type)))
        return specs.dump(specs.ScheduleSpec(**fields))

    def definition(self) -> Definition:
        schedule = self.schedule
        audience = own_audience(schedule)
        return Definition(
            self.spec(),
            identity.command_of(schedule),
            identity.likeness_of(schedule) or None,
            json.dumps(audience) if audience else None,
        )


def _packed(item: Item, folder: str) -> dict[str, Any]:
    """A snapshot, or for a large item only its place: many schedules may share one command."""
    file = internals.file_name(item).removeprefix(folder)
    if _is_large(item) and not internals.is_saved(item):
        return {"name": item.id or item.path, "file": file}
    return internals.snapshot(item) | {"file": file}


def _is_large(item: Item) -> bool:
    """Whether the item's fields are too large for a snapshot. It stops counting at the limit."""
    sizes = (len(name) + len(str(value)) for name, value in internals.record(item).fields.items())
    return any(total > _LARGEST_SNAPSHOT for total in itertools.accumulate(sizes))
