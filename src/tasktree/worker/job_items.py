"""The items that a schedule's job is given: its schedule, its command, and those that `Items` selects."""

from __future__ import annotations

import os
from typing import Any, TypeVar

from tasktree.api.current import ScheduleItem
from tasktree.content import internals
from tasktree.content.item import SAVED, Item
from tasktree.host import clock
from tasktree.protocol import JobOrder
from tasktree.protocol.specs import ScheduleSpec
from tasktree.recurrence import load_zone
from tasktree.worker.workplace import Workplace

_Kind = TypeVar("_Kind", bound=Item)


class JobItems:
    def __init__(self, workplace: Workplace, spec: ScheduleSpec) -> None:
        self._workplace = workplace
        self._spec = spec

    def schedule(self, order: JobOrder, properties: dict[str, Any]) -> ScheduleItem:
        job, zone = order.job, load_zone(self._spec.zone)
        schedule = self._restored(self._spec.schedule, ScheduleItem)
        schedule.database = job.database or schedule.database
        schedule.due = clock.to_datetime(int(job.created) if job.due is None else job.due, zone)
        schedule.last_run, schedule.last_success = (
            None if due is None else clock.to_datetime(due, zone)
            for due in (job.previous, order.last_success)
        )
        schedule.properties = properties
        return schedule

    def command(self) -> Item:
        return self._restored(self._spec.command or self._spec.schedule, Item)

    def selected(self, schedule: ScheduleItem) -> list[Item]:
        if not self._spec.items:
            return []
        folder = self._workplace.folder(schedule.database)
        places = {name: os.path.join(folder, place) for name, place in self._spec.places.items()}
        at_home = schedule.database == self._spec.database
        return self._workplace.view(schedule.database).select(
            self._spec.items, schedule, places if at_home else None
        )

    def _restored(self, packed: dict[str, Any], kind: type[_Kind]) -> _Kind:
        view = self._workplace.view(self._spec.database)
        file = packed["file"]  # A feature's files are outside the database's folder, and have whole paths.
        file = (
            file if file.startswith(("/", SAVED)) else f"{self._workplace.folder(self._spec.database)}/{file}"
        )
        if "fields" not in packed:  # It was too large to carry.
            packed = internals.snapshot(view.select([packed["name"]], None, {packed["name"]: file})[0])
        return view.restore(packed | {"file": file}, kind)
