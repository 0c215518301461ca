"""How the schedules stand, and switching them on and off."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tasktree import clock
from tasktree.content import internals
from tasktree.content.names import path_key
from tasktree.errors import Problem, ProblemsError, TasktreeError
from tasktree.planner import outlook
from tasktree.scheduling import identity, transitions
from tasktree.scheduling.schedule_state import ScheduleState, states_of
from tasktree.site.audit import schedule_target
from tasktree.site.core import Site
from tasktree.store import audit, switches
from tasktree.tasks.catalog import UnknownScheduleError
from tasktree.tasks.fields import problem_at
from tasktree.tasks.schedule import Schedule

if TYPE_CHECKING:
    from tasktree.content.edit.recycle import Entry


class Status(enum.StrEnum):
    """A schedule has the first that fits."""

    INVALID = "invalid"
    DISABLED = "disabled"
    RUNNING = "running"
    EXPIRED = "expired"
    MANUAL = "manual"
    DUE = "due"
    WAITING = "waiting"


class ScheduleRow(NamedTuple):
    schedule: Schedule
    series: str | None
    status: Status
    last_run: int | None
    next_run: int | None
    enabled: bool
    """Given apart from `status`, since an invalid schedule can be disabled too."""

    def as_json(self) -> dict[str, object]:
        schedule = self.schedule
        return {
            "path": schedule.path,
            "id": schedule.id,
            "schedule": schedule.text,
            "command": schedule.command.path if schedule.command else None,
            "async": schedule.is_async,
            "auto_remove": schedule.auto_remove,
            "status": self.status.value,
            "last_run": clock.iso(self.last_run),
            "next_run": clock.iso(self.next_run),
            "problem": str(schedule.error) if schedule.error else None,
        }


def surveyed(site: Site, wanted: Sequence[Schedule] | None = None) -> tuple[list[ScheduleState], float]:
    """Those wanted, or all in order of path, and the store's time."""
    present = site.catalog.schedules
    if wanted is None:
        wanted = sorted(present.values(), key=lambda schedule: (path_key(schedule.path), schedule.key))
    with site.store.read() as tx:
        return states_of(site.store, tx, wanted, present), tx.now


def rows(site: Site, at: float | None = None, wanted: Sequence[Schedule] | None = None) -> list[ScheduleRow]:
    found, now = surveyed(site, wanted)
    return [_row(each, now if at is None else at) for each in found]


def _row(surveyed: ScheduleState, at: float) -> ScheduleRow:
    schedule, series, cursor, situation = surveyed
    if schedule.error:
        runs = cursor and cursor.last_run, schedule.timing.file_last_run
        last_run = max((run for run in runs if run is not None), default=None)
        return ScheduleRow(schedule, series, Status.INVALID, last_run, None, situation.enabled)
    seen = outlook(schedule.timing, cursor, at, situation)
    if not situation.enabled:
        status = Status.DISABLED
    elif situation.running:
        status = Status.RUNNING
    elif seen.expired:
        status = Status.EXPIRED
    elif schedule.timing.recurrence is None:
        status = Status.MANUAL
    else:
        status = Status.DUE if seen.due else Status.WAITING
    return ScheduleRow(schedule, series, status, seen.last_run, seen.next_run, situation.enabled)


def switch(site: Site, name: str, *, enabled: bool, who: str) -> list[Schedule]:
    """Turn on or off a schedule, or a folder with all that is or will be below it. Returns those concerned.

    A schedule whose own file says `Enabled: false` stays off; naming it alone is refused.
    """
    catalog = site.catalog
    try:
        named: Schedule | None = catalog.find(name)
    except UnknownScheduleError:
        named = None
        if not catalog.below(name):
            raise
    concerned = (catalog.below(named.path) if named and named.item else None) or (
        [named] if named else catalog.below(name)
    )
    if named:  # Not its namesakes in other databases, nor a sibling of the same name.
        concerned = [
            each for each in concerned if each is named or path_key(each.path) != path_key(named.path)
        ]
    if enabled and len(concerned) == 1 and not concerned[0].enabled:
        raise ProblemsError([_off_in_file(concerned[0])])
    with site.writable_store().write() as tx:
        # Each is also switched under its own identity, which follows it when its file is moved.
        turned = switches.load(tx)
        known = identity.register(tx, concerned, catalog.schedules)
        # Switching on what is on already would count the occurrences that it is owed as disabled.
        before = {
            known[each.key].series: turned.of(known[each.key].series, path_key(each.path))
            for each in concerned
        }
        targets = [series for series, was in before.items() if not enabled or (was and not was.enabled)]
        folder = None if named or ":" in name.partition("/")[0] else _folder_named(name, concerned[0])
        if folder and not enabled:
            targets.append(folder)
        switches.turn(tx, targets, enabled=enabled)
        if folder and enabled:
            switches.open_folder(tx, folder)
        if not enabled:
            transitions.cancel_disabled(tx, site.settings, before)
        above = "/".join(concerned[0].path.split("/")[: folder.count("/") + 1]) if folder else name
        target = schedule_target(site, named) if named else f"folder {above}"
        audit.add(tx, who, "enable" if enabled else "disable", target)
    return concerned


def _folder_named(name: str, below: Schedule) -> str | None:
    ending = (
        path_key(name)
        if name.strip().startswith("/")
        else path_key(f"/sitecore/x/{name}")[len("/sitecore/x") :]
    )
    above, found, _ = f"{path_key(below.path)}/".partition(f"{ending.rstrip('/')}/")
    return (above + found).rstrip("/") if found else None


def _off_in_file(schedule: Schedule) -> Problem:
    item = schedule.item
    if item is not None and schedule.for_other_environment:
        message = (
            f"enables {schedule.name} only in {', '.join(schedule.only_in)}; add this site's environment."
        )
        return problem_at(item, "Only in", message)
    lines = (internals.line(item, name) for name in ("Enabled", "Disable", "IsDisabled")) if item else ()
    if item is not None and not any(name in item for name in ("Enabled", "Disable", "IsDisabled")):
        return problem_at(
            item, "Enabled", "is off by the config's defaults; add `Enabled: true` to this file."
        )
    message = f"{schedule.name} is turned off in this file; turn it on there."
    return Problem(schedule.file, next(filter(None, lines), None), message)


def restore(site: Site, name: str, who: str) -> Entry:
    """Bring a file back from the recycle bin, by its entry's id or its item's path, GUID or name. It is disabled."""
    from tasktree.scheduling.recycling import recycle_bin

    wanted = name.strip().casefold()
    recycled = recycle_bin(site.settings)
    entries = [
        entry
        for entry in recycled.entries()
        if wanted in (entry.id, entry.path.rpartition("/")[2].casefold())
        or wanted.strip("{}") == (entry.item_id or "/").casefold().strip("{}")
        or path_key(name) == path_key(entry.path)
    ]
    if not entries:
        raise TasktreeError(
            f"The recycle bin holds no {name!r}; `tasktree recycle list` shows what it holds."
        )
    if len({path_key(entry.path) for entry in entries}) > 1:
        choices = ", ".join(f"{entry.id} ({entry.path})" for entry in entries)
        raise TasktreeError(f"{name!r} fits several entries; name one by its id: {choices}.")
    entry, catalog = entries[0], site.catalog
    # Inside the transaction, so that no agent can plan it, and remove it again, before it is off.
    with site.writable_store().write() as tx:
        recycled.restore(entry)
        catalog.refresh([entry.file])
        restored = [schedule for schedule in catalog.schedules.values() if schedule.file == entry.file]
        switches.turn(
            tx,
            [known.series for known in identity.register(tx, restored, catalog.schedules).values()],
            enabled=False,
        )
        audit.add(tx, who, "restore", entry.path)
    return entry
