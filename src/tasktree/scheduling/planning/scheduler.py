"""Keeps the site's schedules registered in the store, and plans each when its time comes."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from tasktree.errors import Problem
from tasktree.planner import Plan, Situation
from tasktree.scheduling.endings import transitions
from tasktree.scheduling.from_code.tasks import Tasks
from tasktree.scheduling.job_templates import Servers, revised, servers_named
from tasktree.scheduling.planning.agenda import Agenda, PlanningGroups, RegisteredSchedule
from tasktree.scheduling.planning.occurrences import Occurrences
from tasktree.scheduling.planning.work_jobs import ArrivalWatch
from tasktree.scheduling.state import identity
from tasktree.scheduling.state.loaded_schedule import LoadedSchedule, definitions_of
from tasktree.settings import Settings
from tasktree.store import saved_schedules, schedules
from tasktree.store.active import parking, queue, queue_heads
from tasktree.store.database import Transaction
from tasktree.store.finished import earlier_runs
from tasktree.store.operating.switches import Switches, load, turn
from tasktree.store.records import FUNCTION, Stage
from tasktree.store.schedules import Identity
from tasktree.tasks.schedule import Schedule
from tasktree.text import reasons
from tasktree.text.reasons import Code

_REGISTER_AT_ONCE = 1000
_REGISTER_IN_NEW_STORE = 5000
"""A new store registers more at once: each commit rewrites most index pages, and no due job waits for it."""
_PLAN_AT_ONCE = 500
_CHECK_AT_ONCE = 2500
"""After a start or a deploy every schedule is planned, but few get a job, so more fit in one commit."""
_COPY_WAITS = 5.0
"""Seconds before a copy of a schedule counts as new. A move by `rsync` or `cp` deletes the original only later."""
_STARTS_DISABLED = (
    "%s starts disabled, as it has the name and command of a schedule that was disabled; "
    "`tasktree enable` turns it on."
)

log = logging.getLogger("tasktree")


class FileKeeper(Protocol):
    def write_last_run(self, runs: Sequence[tuple[Schedule, int]]) -> None: ...

    def recycle(self, expired: Sequence[Schedule]) -> None: ...

    def unreadable_at(self, place: str) -> Problem | None: ...


class Scheduler:
    """Works only in the transactions that it is given, and takes the time from them."""

    def __init__(self, settings: Settings, files: FileKeeper, *, once: bool = False) -> None:
        """With `once`, no schedule is planned a second time."""
        self.settings = settings
        self._files = files
        self._entries: dict[str, RegisteredSchedule] = {}
        self._groups = PlanningGroups(self._entries, once=once)
        self._present: set[str] = set()
        self._arrivals: dict[str, LoadedSchedule] = {}
        self._departures: set[str] = set()
        self._copies: dict[str, LoadedSchedule] = {}
        self._copies_until = math.inf
        self._sweep = False
        self._new_store: bool | None = None
        self._find_moves = True
        """False while a store that was empty has only the present files, so that none can have been moved."""
        self._switches = Switches()
        self._agenda = Agenda()
        self._due: dict[str, int] = {}
        """The moment of each key that has left the agenda and is not planned yet. It is 0 after a change."""
        self._unwritten: set[str] = set()
        """The keys of the steps whose files get a new `Last run` once their jobs have begun."""
        self._expired: set[str] = set()
        self._once = once
        self._waits_for_files = False
        """Whether a change to a file may be among the arrivals and departures. Planning then waits for them."""
        self._has_just_planned = False
        self._tasks: Tasks | None = None
        self.is_starting = True
        """True until every schedule of the first reading has been registered in the store."""
        self._work = ArrivalWatch(once=once)

    def load(
        self,
        arrivals: Mapping[str, LoadedSchedule],
        removed: Iterable[str],
        *,
        whole: bool,
        only_saved: bool = False,
    ) -> None:
        """Take note of changes to the files. With `whole`, any schedule not among `arrivals` is gone."""
        self._sweep, self._tasks = self._sweep or whole, None
        was_waiting = self._waits_for_files and bool(self._arrivals or self._departures)
        self._waits_for_files = was_waiting or bool(self._copies) or not only_saved
        # Look at the copies again: if an original has gone, its copy was a move.
        self._arrivals |= self._copies
        self._copies = {}
        for key in (self._present if whole else set(removed)) - arrivals.keys():
            self._present.discard(key)
            self._departures.add(key)
            self._find_moves = True
            self._arrivals.pop(key, None)
            self._entries.pop(key, None)
            self._groups.forget(key)
            self._withdraw(key)
        self._present.update(arrivals)  # With a dict's keys, `|=` would copy the whole set.
        self._departures.difference_update(arrivals)
        self._arrivals |= arrivals

    def tasks(self) -> Tasks | None:
        """The tasks that code can start. None until every change to the files has been registered in the store."""
        if self._sweep or (self._waits_for_files and (self._arrivals or self._departures)):
            return None
        if self._tasks is None:
            self._tasks = Tasks(self.settings, {key: entry.schedule for key, entry in self._entries.items()})
        return self._tasks

    def replan(self) -> None:
        """Look at every schedule again, as after the clock was set back."""
        for key, entry in self._entries.items():
            if entry.schedule.error is None:
                self._agenda.put(key, 0)

    def wants_store_at(self) -> tuple[float, int]:
        """The moment at which `step` should next be called, and about how many jobs it will then make."""
        if self._arrivals or self._departures or self._sweep or self._due:
            return -math.inf, 0
        enabled_at = math.inf if self._once else self._switches.next_end
        return min(self._agenda.first(), (self._work.look_at, 0), (min(enabled_at, self._copies_until), 0))

    def step(
        self, tx: Transaction, switches: Switches, servers: Servers, unread: Collection[str] = ()
    ) -> None:
        """Do a bounded part of what is waiting. `unread` has the keys of schedules whose saves are not loaded yet."""
        self._work.look_soon()
        # Registering and planning take turns, so that a program that saves schedules nonstop holds up no due job.
        plans_first = not (self._has_just_planned or self._waits_for_files or self._sweep) and (
            bool(self._due) or self._agenda.first()[0] <= tx.now
        )
        self._has_just_planned = False
        if (switches.revision, switches.next_end) != (self._switches.revision, self._switches.next_end):
            self._switch(tx, switches)
        elif (self._arrivals and not plans_first) or self._copies_until <= tx.now:
            self._register(tx)
        elif (self._departures and not plans_first) or self._sweep:
            self._note_departures(tx, servers)
        else:
            self._has_just_planned = True
            self._plan(tx, servers, unread)
            self._work.step(tx, self.settings, servers)

    def tend_files(self, tx: Transaction) -> None:
        """Write steps' `Last run`, and recycle the expired schedules that ask for it and have no job left."""
        if self._unwritten:
            self._write_last_runs_of_steps(tx)
        if self._expired:
            entries = [self._entries[key] for key in self._expired]
            # Removing a schedule would end the waits of the steps that follow it.
            chains = [[entry, *self._groups.sharing_heads(entry.schedule)] for entry in entries]
            occupied = queue_heads.occupancy(tx, {each.series for chain in chains for each in chain})
            idle = [chain[0].schedule for chain in chains if all(e.series not in occupied for e in chain)]
            self._files.recycle([each for each in idle if not each.saved])
            saved_schedules.delete_unchanged(tx, [each.saved for each in idle if each.saved])

    def _write_last_runs_of_steps(self, tx: Transaction) -> None:
        """A step's job is made long before it begins, and may be skipped, so its file is written afterwards."""
        entries = [self._entries[key] for key in self._unwritten if key in self._entries]
        begun = earlier_runs.latest_begun(tx, [entry.series for entry in entries])
        active = queue_heads.occupancy(tx, [entry.series for entry in entries])
        runs = [(each.schedule, begun[each.series]) for each in entries if each.series in begun]
        if runs := [(schedule, due) for schedule, due in runs if schedule.lags(due)]:
            self._files.write_last_run(runs)
        self._unwritten = {each.schedule.key for each in entries if each.series in active}

    def _withdraw(self, key: str, *, plan_anew: bool = False) -> None:
        self._agenda.put(key, 0 if plan_anew else None)
        self._due.pop(key, None)
        self._expired.discard(key)
        self._work.discard(key)

    def _register(self, tx: Transaction) -> None:
        if self._new_store is None:
            self._new_store = schedules.is_new(tx)
            self._find_moves = not self._new_store or bool(schedules.identities(tx))
        most = _REGISTER_IN_NEW_STORE if self._new_store else _REGISTER_AT_ONCE
        arrivals = self._without_copies(tx, list(itertools.islice(self._arrivals.values(), most)))
        arrived = [loaded.schedule for loaded in arrivals]
        found = identity.identify(tx, arrived, self._present, find_moves=self._find_moves)
        known = found | identity.assign_series(tx, arrived, found)
        turned = self._keep_namesakes_off(tx, arrived, known)
        # An invalid schedule keeps its stored spec, so a job that is already queued runs as the last valid file said.
        definitions = {known[key].series: each for key, each in definitions_of(arrivals).items()}
        before = schedules.definitions(tx, [each.series for each in found.values() if each.status_record])
        entries, new, redefined, status_records = [], [], {}, {}
        for schedule in arrived:
            stored = known[schedule.key]
            series, definition = stored.series, definitions.get(stored.series)
            situation = identity.switched(schedule, series, turned)
            situation = identity.arriving(schedule, situation, stored, tx.now, self._new_store)
            entries.append(RegisteredSchedule(schedule, series, situation))
            status_record = identity.status_record_of(schedule, situation.enabled)
            if schedule.key not in found:
                new.append(stored._replace(status_record=status_record))
                continue
            if definition and (definition != before.get(series) or schedule.digest != stored.digest):
                redefined[series] = definition
            if status_record != stored.status_record:
                status_records[series] = status_record
        schedules.add(tx, new, definitions)
        schedules.define(tx, redefined)
        schedules.note_changes(tx, status_records)
        # A new series has no jobs, unless it is a function's: code can start that before the store knows it.
        functions = {each.series for each in new if each.series.startswith(FUNCTION)}
        old = [each for each in entries if each.schedule.key in found or each.series in functions]
        valid = {each.series: each.schedule for each in old if each.schedule.error is None}
        off = [each.series for each in old if each.series in valid and not each.situation.enabled]
        transitions.cancel_disabled(tx, self.settings, off)
        parking.take_back(tx, functions.union(redefined, status_records))
        self._tasks, tx.wake_planner = None, True  # Parked jobs may wait for these.
        queue.revise(tx, valid, lambda job: revised(job, valid[job.series], self.settings))

        def registered() -> None:
            for entry in entries:
                key = entry.schedule.key
                del self._arrivals[key]
                self._entries[key] = entry
                self._groups.note(entry.schedule)
                self._withdraw(key, plan_anew=entry.schedule.error is None)
            if not self._arrivals:
                self._new_store, self._find_moves = False, True

        tx.afterwards.append(registered)

    def _without_copies(self, tx: Transaction, arrivals: list[LoadedSchedule]) -> list[LoadedSchedule]:
        """The arrivals without those that look like copies of other schedules, which wait for `_COPY_WAITS`."""
        is_over = self._copies_until <= tx.now
        copies: set[str] = set()
        if not (is_over or self._sweep or self._once):
            copies = identity.copies(tx, [loaded.schedule for loaded in arrivals], self._present)

        def sorted_out() -> None:
            if copies:
                self._copies |= {key: self._arrivals.pop(key) for key in copies}
                self._copies_until = min(self._copies_until, tx.now + _COPY_WAITS)
            elif is_over and (self._copies or self._arrivals):
                self._arrivals |= self._copies
                self._copies = {}
            elif is_over:
                self._copies_until = math.inf

        tx.afterwards.append(sorted_out)
        return [loaded for loaded in arrivals if loaded.schedule.key not in copies]

    def _keep_namesakes_off(
        self, tx: Transaction, arrivals: Sequence[Schedule], known: Mapping[str, Identity]
    ) -> Switches:
        """Disable each new schedule that has the name and command of a disabled one. Returns the new switches."""
        namesakes = identity.disabled_namesakes(tx, arrivals, known, self._switches)
        for schedule in arrivals:
            if namesake := namesakes.get(schedule.key):
                turn(tx, [known[schedule.key].series], enabled=False, until=namesake.until)
                tx.afterwards.append(functools.partial(log.warning, _STARTS_DISABLED, schedule.path))
        return load(tx, self._switches) if namesakes else self._switches

    def _note_departures(self, tx: Transaction, servers: Servers) -> None:
        keys = schedules.keys_unless(tx, identity.REMOVED) if self._sweep else self._departures
        absent = [key for key in keys if key not in self._present and not key.startswith(FUNCTION)]
        known = schedules.identities_by(tx, "key", absent)
        gone, unseen = [], {}
        for each in (each for each in known if each.status_record != identity.REMOVED):
            # A schedule in an unreadable folder counts as invalid, not as removed, so the runs that it misses are owed.
            if not (problem := self._files.unreadable_at(each.place)):
                gone.append(each.series)
            elif (status_record := identity.invalid_status_record(problem)) != each.status_record:
                unseen[each.series] = status_record
        schedules.note_changes(tx, unseen)
        schedules.update(tx, {series: {"removed": tx.now} for series in gone})
        schedules.note_changes(tx, dict.fromkeys(gone, identity.REMOVED))
        parking.take_back(tx, [*gone, *unseen])
        tx.wake_planner = True
        waiting = (job for job in queue.active_in(tx, gone) if (job.stage or 0) < Stage.CLAIMED)
        if pinned := [job for job in waiting if job.pinned and not job.options]:
            live = servers()
            stranded = [job for job in pinned if not servers_named(job.pinned or "", live)]
            transitions.cancel(tx, self.settings, stranded, reasons.of(Code.SCHEDULE_REMOVED))

        def noted() -> None:
            self._departures.clear()
            self._sweep = self.is_starting = False

        tx.afterwards.append(noted)

    def _switch(self, tx: Transaction, switches: Switches) -> None:
        changed: list[tuple[RegisteredSchedule, Situation]] = []
        for entry in self._entries.values():
            situation = identity.switched(entry.schedule, entry.series, switches)
            if situation != identity.switched(entry.schedule, entry.series, self._switches):
                was = entry.situation
                changed.append(
                    (entry, dataclasses.replace(situation, new_store=was.new_store, saved=was.saved))
                )
        status_records = {
            entry.series: identity.status_record_of(entry.schedule, now.enabled)
            for entry, now in changed
            if now.enabled != entry.situation.enabled and entry.schedule.error is None
        }
        schedules.note_changes(tx, status_records)
        off = [entry.series for entry, now in changed if not now.enabled]
        transitions.cancel_disabled(tx, self.settings, off)

        def switched() -> None:
            self._switches = switches
            for entry, situation in changed:
                entry.situation = situation
                self._withdraw(entry.schedule.key, plan_anew=entry.schedule.error is None)

        tx.afterwards.append(switched)

    def _plan(self, tx: Transaction, servers: Servers, unread: Collection[str]) -> None:
        if due := self._agenda.take(tx.now):
            # Jobs get their ids in this order, and the id decides between jobs that are otherwise equal.
            due.sort(key=lambda each: (each[0], self._entries[each[1]].turn()))
            self._due |= {key: moment for moment, key in due}
        for key in (self._due.keys() & self._arrivals.keys()) | (self._due.keys() & unread):
            del self._due[key]
            # Registering the schedule usually puts it back on the agenda sooner.
            self._agenda.put(key, int(tx.now) + 1)
        most = _PLAN_AT_ONCE if next(iter(self._due.values()), 0) else _CHECK_AT_ONCE
        if entries := self._groups.first(self._due, most):
            plans = Occurrences(tx, self.settings, servers, entries, self._entries).run()
            tx.afterwards.append(lambda: self._planned(entries, plans))
            self._work.add(entries, tx.now)

    def _planned(
        self, entries: Sequence[RegisteredSchedule], plans: Sequence[tuple[RegisteredSchedule, Plan]]
    ) -> None:
        for entry in entries:
            self._due.pop(entry.schedule.key, None)
        runs = []
        for entry, step in plans:
            schedule, last_run = entry.schedule, step.cursor.last_run
            self._agenda.put(schedule.key, None if self._once else step.wake)
            for note in step.notes:
                log.warning("%s: %s", schedule.path, note)
            if step.expired and schedule.auto_remove and entry.situation.enabled:
                self._expired.add(schedule.key)
            else:
                self._expired.discard(schedule.key)
            if schedule.writes_last_run and last_run is not None and (step.runs or schedule.lags(last_run)):
                if schedule.chain:
                    self._unwritten.add(schedule.key)
                else:
                    runs.append((schedule, last_run))
        if runs:
            self._files.write_last_run(runs)
