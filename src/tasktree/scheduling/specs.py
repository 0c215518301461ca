"""From a schedule to its jobs, and from the settings to what every worker is told."""

from __future__ import annotations

import base64
import json
import pickle
from collections.abc import Callable, Sequence
from typing import Any

from tasktree.content.item import Item
from tasktree.content.selection import locate
from tasktree.content.tree import Tree
from tasktree.scheduling.work_types import type_key
from tasktree.settings import Settings
from tasktree.store import policy
from tasktree.store.records import SERVER_SLOT, NewJob, Source
from tasktree.tasks.features import Feature
from tasktree.tasks.schedule import Lock, Schedule

_LARGEST_SNAPSHOT = 4096
_encode = json.JSONEncoder(separators=(",", ":")).encode


def spec_of(schedule: Schedule, tree: Tree | None) -> str:
    """What a worker needs to call the schedule's command. Its paths hold on any server."""
    spec: dict[str, Any] = {"type": schedule.type, "method": schedule.method}
    if schedule.item is None or schedule.command is None or tree is None:
        spec["agent"] = (
            schedule.name
        )  # Its parameters may hold secrets, so workers take them from the config.
    else:
        folder = f"{tree.folder}/"
        spec |= {
            "database": schedule.database,
            "zone": schedule.zone.key,
            "schedule": _packed(schedule.item, folder),
            "properties": schedule.properties,
        }
        if not schedule.owns_command:
            spec["command"] = _packed(schedule.command, folder)
        if schedule.parameters:
            spec["parameters"] = schedule.parameters
        if schedule.items:
            places = locate(tree, schedule.items)
            spec |= {
                "items": schedule.items,
                "places": {k: v.removeprefix(folder) for k, v in places.items()},
            }
        if schedule.work_item_type:
            spec["work"] = type_key(schedule.work_item_type)
    return _encode(spec)


def _packed(item: Item, folder: str) -> dict[str, Any]:
    """A snapshot, or for a large item only its place: many schedules may share one command."""
    file = str(item.file).removeprefix(folder)
    if len(str(item.record.fields)) > _LARGEST_SNAPSHOT:
        return {"name": item.id or item.path, "file": file}
    return item.snapshot() | {"file": file}


def jobs_of(
    schedule: Schedule, series: str, settings: Settings, servers: Callable[[], Sequence[str]]
) -> list[NewJob]:
    """The jobs of one occurrence, yet without their times. `servers` names the live ones, for `Lock: None`."""
    rules = policy.Policy(
        timeout=schedule.timeout or None,
        retries=schedule.retries,
        retry_delay=schedule.retry_delay,
        notify=schedule.notify,
        notify_on=tuple(sorted(schedule.notify_on)) if schedule.notify else (),
        log_activity=schedule.log_activity,
    )
    job = NewJob(
        series=series,
        slot="",
        name=schedule.title,
        category=schedule.category,
        site=None,
        schedule=schedule.path,
        database=schedule.database,
        source=Source.SCHEDULE.value,
        priority=int(schedule.priority),
        sync=not schedule.is_async,
        serial=schedule.timing.overlap != "allow",
        mutex=schedule.mutex and schedule.mutex.casefold(),
        pinned=schedule.server and schedule.server.casefold(),
        policy=policy.dump(rules),
        due=None,
        previous=None,
        ready_at=0,
        spec=None,
    )
    if schedule.lock is Lock.CONTENT_DATABASE:
        return [job._replace(slot=name, database=name) for name in settings.databases]
    if schedule.lock is Lock.NONE and not schedule.server:
        return [
            job._replace(slot=SERVER_SLOT + name, pinned=name)
            for name in sorted({name.casefold() for name in servers()})
        ]
    return [job]


def setup_of(settings: Settings, features: Sequence[Feature]) -> bytes:
    """The first line that a worker is sent."""
    overlays = {settings.default_database: [str(feature.content) for feature in features]}
    setup = {
        "config": str(settings.file),
        "code": [
            str(folder) for folder in (*settings.code, *(f for feature in features for f in feature.code))
        ],
        "types": settings.types,
        "language": settings.language,
        "databases": {
            name: [str(folder), overlays.get(name, [])] for name, folder in settings.databases.items()
        },
        "default_database": settings.default_database,
        "agents": {agent.name: agent.parameters for agent in settings.plain_agents},
        "events": {
            name: [[each.type, each.method] for each in handlers]
            for name, handlers in settings.events.items()
        },
        "pipeline": [[processor.type, processor.method] for processor in settings.pipeline],
        # Few jobs need all of it, and its classes are slow to import, so it stays packed until asked for.
        "settings": base64.b64encode(pickle.dumps(settings)).decode(),
    }
    return json.dumps(setup).encode() + b"\n"
