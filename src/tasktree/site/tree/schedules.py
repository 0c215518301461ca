"""The status of each schedule, and bringing one back from the recycle bin."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tasktree.content.names import path_key
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.host.garbage import collector_paused
from tasktree.planner import Cursor, Outlook, Situation, Timing, idle_until, outlook, upcoming
from tasktree.scheduling.state import identity
from tasktree.scheduling.state.schedule_state import ScheduleState, states_of
from tasktree.site.core import Site
from tasktree.site.health import trouble
from tasktree.site.tree.switching import switch
from tasktree.store.active import claims
from tasktree.store.database import Transaction
from tasktree.store.finished import earlier_runs
from tasktree.store.operating import audit, switches, trouble_queries
from tasktree.store.schedules import cursors_by_key
from tasktree.tasks import cycles
from tasktree.tasks.schedule import Schedule
from tasktree.trouble.model import TroubleKind

if TYPE_CHECKING:
    from tasktree.content.edit.recycle import RecycledFile

__all__ = ["ScheduleRow", "ScheduleStatus", "restore", "rows", "surveyed", "switch"]


class ScheduleStatus(enum.StrEnum):
    """A schedule's status is the first of these that fits."""

    INVALID = "invalid"
    DISABLED = "disabled"
    RUNNING = "running"
    EXPIRED = "expired"
    MANUAL = "manual"
    DUE = "due"
    WAITING = "waiting"


class StoppedUpstream(NamedTuple):
    """A schedule that is disabled or invalid, and so holds up the steps behind it."""

    until: float
    key: str


_NOT_STOPPED = StoppedUpstream(0, "")


class ScheduleRow(NamedTuple):
    schedule: Schedule
    series: str | None
    status: ScheduleStatus
    last_run: int | None
    next_run: int | None
    enabled: bool
    """Given apart from `status`, since an invalid schedule can be disabled too."""
    disabled_until: float | None
    trouble: TroubleKind | None
    last_outcome: str | None
    """The outcome of its latest job.

    Skipped occurrences do not count, but a step that was skipped after its wait does.
    """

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
            "trouble": self.trouble and self.trouble.value,
            "last_outcome": self.last_outcome,
            "source": schedule.source,
        }


def surveyed(site: Site, wanted: Sequence[Schedule] | None = None) -> tuple[list[ScheduleState], float]:
    """The states of the wanted schedules, or of all in order of path, and the store's time."""
    present = site.catalog.schedules
    if wanted is None:
        wanted = sorted(present.values(), key=lambda schedule: (path_key(schedule.path), schedule.key))
    with site.store.read() as tx:
        return states_of(site.store, tx, wanted, present), tx.now


@collector_paused()
def rows(
    site: Site,
    at: float | None = None,
    wanted: Sequence[Schedule] | None = None,
    kinds: Mapping[str, TroubleKind] | None = None,
) -> list[ScheduleRow]:
    """`trouble` and `last_outcome` are as they are now, whatever `at` is. `kinds` is the trouble by key, if known."""
    found, now = surveyed(site, wanted)
    if kinds is None:
        kinds = {each.schedule.key: each.kind for each in reversed(trouble.current(site)) if each.schedule}
    with site.store.read() as tx:
        outcomes = trouble_queries.last_outcomes(tx, [each.series for each in found if each.series])
        begun = earlier_runs.latest_begun(
            tx, [each.series for each in found if each.series and each.schedule.chain]
        )
        timeless = [
            each.series for each in found if each.series and not (each.schedule.text or each.schedule.after)
        ]
        begun |= earlier_runs.latest_from_code(tx, timeless)
    heads = leading_heads(site, found)
    held_up = stopped_before(site, found, now if at is None else at)
    return [
        ScheduleRow(
            each.schedule,
            each.series,
            *_status_and_runs(
                each,
                heads.get(each.schedule.key),
                now if at is None else at,
                site.catalog.schedules,
                begun.get(each.series or ""),
                held_up.get(each.schedule.key, _NOT_STOPPED).until,
            ),
            each.situation.disabled_until,
            TroubleKind.INVALID if _is_invalid_saved(each) else kinds.get(each.schedule.key),
            outcomes.get(each.series or ""),
        )
        for each in found
    ]


def with_status(site: Site, some: Sequence[Schedule], status: str) -> list[Schedule]:
    """Those of the schedules that have the status. It plans only the ones that a quicker test cannot rule out."""
    waiting: set[str] = set()
    with site.store.read() as tx:
        if status == ScheduleStatus.RUNNING:
            running = _running(site, tx)
            unsure = [each for each in some if each.key in running]
        elif status == ScheduleStatus.DISABLED:
            unsure = _may_be_off(site, tx, some)
        elif status == ScheduleStatus.MANUAL:
            unsure = [each for each in some if each.timing.recurrence is None]
        elif status == ScheduleStatus.EXPIRED:
            unsure = [each for each in some if each.follows or each.has_expired(tx.now)]
        else:
            waiting = (
                _idle(tx, some) - _running(site, tx) - {each.key for each in _may_be_off(site, tx, some)}
            )
            unsure = [each for each in some if each.key not in waiting]
    keys = {row.schedule.key for row in rows(site, wanted=unsure) if row.status == status}
    keys |= waiting if status == ScheduleStatus.WAITING else set()
    return [each for each in some if each.key in keys]


def _running(site: Site, tx: Transaction) -> set[str]:
    running = site.listing.index.by_series(tx, {job.series for job in claims.held(tx)})
    return {each.key for each in running.values()}


def _may_be_off(site: Site, tx: Transaction, some: Sequence[Schedule]) -> list[Schedule]:
    turned = switches.load(tx)
    keys = {each.key for each in site.listing.index.by_series(tx, turned.targets).values()}
    folders = tuple(f"{each}/" for each in turned.targets if each.startswith("/"))
    return [
        each
        for each in some
        if not (each.saved and each.enabled)
        or each.key in keys
        or (folders and f"{path_key(each.path)}/".startswith(folders))
    ]


def _idle(tx: Transaction, some: Sequence[Schedule]) -> set[str]:
    """The keys of saved schedules whose next run is still to come. Many share a rule and a cursor."""

    @functools.cache
    def planned_at(timing: Timing, stored: str) -> float:
        cursor = Cursor.load(stored)
        return cursor.seen if idle_until(timing, cursor, tx.now, Situation()) else -math.inf

    cursors = cursors_by_key(tx) if any(each.saved for each in some) else {}
    return {
        each.key
        for each in some
        if each.saved
        and not (each.chain or each.problems)
        and each.key in cursors
        # An older cursor is left from a deleted schedule.
        and planned_at(each.timing, cursors[each.key]) + 1 > each.saved.created
    }


def _is_invalid_saved(state: ScheduleState) -> bool:
    """Invalid saved schedules share one entry of trouble, which names only the first of them."""
    return bool(state.schedule.saved and state.schedule.error and state.situation.enabled)


def leading_heads(site: Site, states: Sequence[ScheduleState]) -> dict[str, ScheduleState]:
    """For each follower among the states, by key, the first of its heads that is valid and enabled."""
    known = {state.schedule.key: state for state in states}
    followers = [state.schedule for state in states if state.schedule.follows]
    if missing := {key for each in followers for key in each.heads} - known.keys():
        more = surveyed(site, [site.catalog.schedules[key] for key in missing])[0]
        known |= {state.schedule.key: state for state in more}
    return {
        each.key: head
        for each in followers
        for head in (known[key] for key in reversed(each.heads))
        if head.situation.enabled and not head.schedule.error
    }


def stopped_before(site: Site, states: Sequence[ScheduleState], at: float) -> dict[str, StoppedUpstream]:
    """For each step after a disabled or invalid schedule, by key: which schedule stops it, and until when."""
    present, known = site.catalog.schedules, {state.schedule.key: state for state in states}

    def runs_after(key: str) -> list[str]:
        return [] if present[key].error else present[key].upstream_keys

    steps = [key for key, state in known.items() if state.schedule.chain]
    before = {key: runs_after(key) for key in cycles.reached(steps, runs_after)}
    if missing := before.keys() - known.keys():
        known |= {each.schedule.key: each for each in surveyed(site, [present[key] for key in missing])[0]}
    found: dict[str, StoppedUpstream] = {}
    for key in cycles.in_order(before):
        for named in before[key]:
            schedule, situation = known[named].schedule, known[named].situation.at(at)
            own = 0 if situation.enabled else situation.disabled_until or math.inf
            causes = (
                found.get(key),
                found.get(named),
                StoppedUpstream(math.inf if schedule.error else own, named),
            )
            if (longest := max(filter(None, causes))).until:
                found[key] = longest
    return found


def _status_and_runs(
    state: ScheduleState,
    head: ScheduleState | None,
    at: float,
    present: Mapping[str, Schedule],
    begun: int | None,
    held_until: float,
) -> tuple[ScheduleStatus, int | None, int | None, bool]:
    """Its status, its last and next run, and whether it is enabled.

    For a step, `begun` is the due time of its latest job that began, and `held_until` when those before it run again.
    For a task without times, `begun` is when its latest job from code began.
    """
    schedule, _, cursor, situation = state
    runs = begun, None if schedule.chain else cursor and cursor.last_run, schedule.timing.file_last_run
    last_run = max(filter(None, runs), default=None)
    if schedule.error:
        return ScheduleStatus.INVALID, last_run, None, situation.enabled
    situation = situation.at(at)
    if not schedule.follows:
        seen = outlook(schedule.timing, cursor, at, situation)
    elif head and (situation.enabled or situation.disabled_until):
        held_until = max(held_until, situation.disabled_until or 0)
        seen = outlook(head.schedule.timing, head.cursor, at, head.situation.at(at))._replace(
            last_run=last_run
        )
    else:
        seen = Outlook(last_run, None, due=False, expired=False)
    if schedule.chain or begun:
        seen = seen._replace(last_run=last_run)
    if seen.next_run is not None and seen.next_run < held_until:
        timed = head or state
        off = Situation(enabled=False, disabled_until=held_until)
        later = upcoming(timed.schedule.timing, timed.cursor, at, off) if held_until < math.inf else iter(())
        seen = seen._replace(next_run=next(later, None), due=False)
    if not situation.enabled:
        status = ScheduleStatus.DISABLED
    elif situation.running:
        status = ScheduleStatus.RUNNING
    elif seen.expired:
        status = ScheduleStatus.EXPIRED
    elif schedule.on_arrival:
        status = ScheduleStatus.DUE if situation.has_work else ScheduleStatus.WAITING
    elif schedule.timing.recurrence is None:
        # A step behind a broken schedule has no rule to go by, but runs again when that one is mended.
        is_held_up = any(present[key].error for key in schedule.heads)
        status = ScheduleStatus.WAITING if is_held_up else ScheduleStatus.MANUAL
    else:
        status = ScheduleStatus.DUE if seen.due else ScheduleStatus.WAITING
    return status, seen.last_run, seen.next_run, situation.enabled


def restore(site: Site, name: str, who: str) -> RecycledFile:
    """Bring a file back from the recycle bin, by its entry's id or its item's path, GUID or name. It is disabled."""
    from tasktree.scheduling.state.recycling import recycle_bin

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
    # Restore it inside the transaction, or an agent could find it expired and remove it again before it is disabled.
    with site.writable_store().write() as tx:
        recycled.restore(entry)
        catalog.refresh([entry.file])
        restored = [schedule for schedule in catalog.schedules.values() if schedule.file == entry.file]
        known = identity.register(tx, restored, catalog.schedules)
        switches.turn(tx, [each.series for each in known.values()], enabled=False)
        audit.add(tx, who, "restore", entry.path)
    return entry
