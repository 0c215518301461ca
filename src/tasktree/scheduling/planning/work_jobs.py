"""Jobs for the work items that wait: how many share them, and starting them for `Schedule: on arrival`."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

from msgspec.structs import replace

from tasktree.planner import Cursor
from tasktree.scheduling.job_templates import Servers, jobs_of
from tasktree.scheduling.planning.agenda import RegisteredSchedule
from tasktree.scheduling.work_types import type_key
from tasktree.settings import Settings
from tasktree.store import policy, schedules, work
from tasktree.store.active import queue
from tasktree.store.database import Transaction
from tasktree.store.finished import history
from tasktree.store.records import JobRecord, NewJob, Outcome, Stage
from tasktree.tasks.schedule import Schedule

_LOOK_AGAIN = 0.02
_LONGEST_PAUSE = 600.0
_ONE_PASS = 60.0
_FRUITLESS = Outcome.FAILED, Outcome.TIMED_OUT, Outcome.SKIPPED


def further_jobs(tx: Transaction, schedule: Schedule, active: Sequence[JobRecord]) -> int:
    """How many jobs to add to a slot's active ones. Each job that is still starting is counted as taking one item."""
    room = schedule.concurrency - len(active)
    if room <= 0 or any(job.stage == Stage.BLOCKED for job in active):  # A run by hand waits for the others.
        return 0
    starting = sum(job.total is None for job in active)
    return max(work.count_due(tx, type_of(schedule), most=room + starting) - starting, 0)


def type_of(schedule: Schedule) -> str:
    return type_key(schedule.work_item_type or "")


def paused_until(tx: Transaction, series: str, slot: str | None = None) -> tuple[float, JobRecord] | None:
    """If the latest job failed without taking an item: when the next may start, and that job."""

    def is_fruitless(job: JobRecord) -> bool:
        return job.outcome in _FRUITLESS and not job.processed and job.skips is None

    if not any(map(is_fruitless, history.finished(tx, [series], 1))):
        return None
    latest = history.finished(tx, [series], 1024)
    failed = list(itertools.takewhile(is_fruitless, (job for job in latest if slot in (None, job.slot))))
    if not failed:
        return None
    rules = policy.load(failed[0].policy)
    rounds = len({job.created for job in failed})  # Jobs that started together count once.
    pause = min(rules.delay_after(rounds), max(rules.retry_delay, _LONGEST_PAUSE))
    ended = failed[0].ended or 0
    return (ended + max(pause, 1), failed[0]) if ended <= tx.now else None


class ArrivalWatch:
    """Starts jobs for the enabled `on arrival` schedules. It reads the store anew after every change.

    Whatever makes an item wait wakes the agents, and so does the end of a consumer's job. So an item that comes just as
    a job ends is seen by one or the other.
    """

    def __init__(self, *, once: bool) -> None:
        """With `once`, it starts jobs for the items of its first minute, and waits for none."""
        self.look_at = math.inf
        self._once = once
        self._entries: dict[str, tuple[RegisteredSchedule, float]] = {}
        self._first_look = math.inf
        self._newest = 0

    def add(self, entries: Sequence[RegisteredSchedule], now: float) -> None:
        """Watch those of the schedules that run on arrival. They have just been planned, so each has a cursor."""
        for entry in entries:
            if entry.schedule.on_arrival and entry.situation.enabled:
                self._entries[entry.schedule.key] = entry, now

    def discard(self, key: str) -> None:
        self._entries.pop(key, None)

    def look_soon(self) -> None:
        self.look_at = -math.inf if self._entries else math.inf

    def step(self, tx: Transaction, settings: Settings, servers: Servers) -> None:
        if not self._entries:
            return
        due = work.next_due(tx, {type_of(entry.schedule) for entry, _ in self._entries.values()})
        times = [moment for moment in due.values() if moment > tx.now]
        types = self._within_pass(tx, {kind for kind, moment in due.items() if moment <= tx.now})
        wanted = [each for each in self._entries.values() if type_of(each[0].schedule) in types]
        active: dict[tuple[str, str], list[JobRecord]] = {}
        for job in queue.active_in(tx, [entry.series for entry, _ in wanted]):
            active.setdefault((job.series, job.slot), []).append(job)
        new: list[NewJob] = []
        servers = functools.cache(servers)
        for entry, since in wanted:
            for template in jobs_of(entry.schedule, entry.series, settings, servers):
                others = active.get((entry.series, template.slot), [])
                count = further_jobs(tx, entry.schedule, others)
                if count and (pause := paused_until(tx, entry.series, template.slot)):
                    until, failed = pause
                    # After a failure, start a single job to see whether it works again.
                    count = 0 if others else 1
                    # Do not pause if the schedule was edited or the agent restarted since the failure: that may have
                    # mended it.
                    if until > tx.now and (failed.ended or 0) >= since:
                        times.append(until)
                        continue
                new += [template._replace(serial=entry.schedule.concurrency == 1)] * count
                if count and entry.schedule.concurrency > len(others) + count:
                    # Only the first waiting item wakes the agent, so look again for more.
                    times.append(tx.now + _LOOK_AGAIN)
        _start(tx, new, {job.series for job in new} - {series for series, _ in active})
        look_at = math.inf if self._once else min(times, default=math.inf)
        tx.afterwards.append(lambda: setattr(self, "look_at", look_at))

    def _within_pass(self, tx: Transaction, types: set[str]) -> set[str]:
        """The types that may still start jobs: `agent --once` leaves out items that came after its first minute."""
        if not self._once:
            return types
        self._first_look = min(self._first_look, tx.now)
        if tx.now < (end := self._first_look + _ONE_PASS):
            self._newest = work.newest(tx)
            return types
        return {kind for kind in types if work.any_left_from(tx, kind, end, self._newest)}


def _start(tx: Transaction, templates: Sequence[NewJob], idle: set[str]) -> None:
    """Queue the jobs, and make this their schedules' last run."""
    due = int(tx.now)
    old = schedules.positions(tx, {job.series for job in templates})
    cursors = {series: Cursor.load(position.cursor) for series, position in old.items()}
    previous = {series: cursor.last_run for series, cursor in cursors.items()}
    queue.add(tx, [job.at(due, previous.get(job.series), tx.now) for job in templates], idle=idle)
    new = {
        series: old[series]._replace(cursor=replace(cursor, last_run=due).dump())
        for series, cursor in cursors.items()
    }
    schedules.move(tx, old, new)
