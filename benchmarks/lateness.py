"""How late jobs start, beside APScheduler 3: in a burst, under a steady load, and one at a time.

APScheduler has a process pool, warmed beforehand, and `misfire_grace_time=None`, so that it drops no run for
being late. It keeps `coalesce` and `max_instances=1`, which match tasktree's defaults, and logs warnings only.
Its WAL store has `synchronous=NORMAL`, which syncs no commit. Lateness is read from the jobs' own notes.
"""

import json
import statistics
import time
from functools import partial

from benchmarks.folder import WORKERS, Folder
from benchmarks.report import Row
from benchmarks.sites import Site, stamp
from tasktree import JobManager, JobOptions
from tests.faults.processes import wait_for

_PEERS = {
    "memory": "APScheduler, memory store",
    "sqlite": "APScheduler, SQLite",
    "wal": "APScheduler, SQLite in WAL mode",
}
_HOUR = 3600
_PAUSE_MS = 50
_SPARE = 2.5
"""Seconds that a scheduler must have been ready for when its first job is due."""


def burst(effort):
    """10,000 async schedules due at once."""
    count = effort.size(10_000)

    def measure(contestant):
        return {"last": max(_lateness(contestant, count, 1, _HOUR))}

    found = effort.medians({"tasktree": partial(measure, _ours)} | _peers(measure, *_PEERS))
    case = f"{count:,} schedules due at once: lateness of the last start"
    targets = {"sqlite": ("≤", 0.2), "wal": None, "memory": ("≤", 0.5)}
    return [
        Row(case, "s", found["tasktree"]["last"], _PEERS[kind], found[kind]["last"], target)
        for kind, target in targets.items()
    ]


def steady(effort, kind="memory"):
    """1,000 schedules every second for a minute."""
    count, seconds = effort.size(1000), effort.size(60, least=3)

    def measure(contestant):
        late = sorted(_lateness(contestant, count, seconds, 1))
        return {"p99": late[len(late) * 99 // 100] * 1000, "dropped": count * seconds - len(late)}

    ours, theirs = effort.medians({"tasktree": partial(measure, _ours)} | _peers(measure, kind)).values()
    case = f"{count:,} schedules every second for {seconds} s"
    return [
        Row(f"{case}: dropped", "runs", ours["dropped"], _PEERS[kind], theirs["dropped"], ("≤", 0)),
        Row(f"{case}: p99 lateness", "ms", ours["p99"], _PEERS[kind], theirs["p99"], ("≤", 0.5)),
    ]


def heavy(effort):
    """3,000 schedules every second for 20 seconds."""
    count, seconds = effort.size(3000), effort.size(20, least=3)

    def measure(contestant):
        return {"dropped": count * seconds - len(_lateness(contestant, count, seconds, 1))}

    ours, theirs = effort.medians({"tasktree": partial(measure, _ours)} | _peers(measure, "memory")).values()
    case = f"{count:,} schedules every second for {seconds} s: dropped"
    return [Row(case, "runs", ours["dropped"], _PEERS["memory"], theirs["dropped"], ("≤", 0))]


def steady_sqlite(effort):
    """The steady load beside APScheduler's SQLite store."""
    return steady(effort, "sqlite")


def single(effort):
    """One due job on an idle agent, and one started by a program."""
    seconds, count = effort.size(7, least=3), effort.size(40, least=5)

    def measure(contestant, starts):
        due = statistics.median(_lateness(contestant, 1, seconds, 1))
        return {"due": due * 1000, "start": statistics.median(_late(starts(count))) * 1000}

    ours, theirs = effort.medians(
        {
            "tasktree": partial(measure, _ours, _our_starts),
            "sqlite": partial(measure, partial(_theirs, "sqlite"), _their_starts),
        }
    ).values()
    cases = {"due": "One due job on an idle agent: lateness", "start": "`JobManager.start` to running"}
    return [
        Row(case, "ms", ours[key], _PEERS["sqlite"], theirs[key], ("≤", 2)) for key, case in cases.items()
    ]


def of_apscheduler(kind, count):
    """The lateness of each of so many jobs that are due at once."""
    return _lateness(partial(_theirs, kind), count, 1, _HOUR)


def _peers(measure, *kinds):
    return {kind: partial(measure, partial(_theirs, kind)) for kind in kinds}


def _late(notes):
    return [note.began - note.due for note in notes]


def _lateness(contestant, count, turns, every):
    """Of each run of `count` schedules, due `turns` times. Set-up is given longer until it ends in time."""
    lead = 6 + count / 1500
    while True:
        first = round(time.time() + lead)
        # A burst's schedules have a next turn, so that each must be moved on rather than expire.
        end = first + max(turns - 1, 1) * every
        if (late := contestant(count, turns, first, end, every)) is not None:
            return late
        lead *= 1.5


def _await_runs(folder, count, turns, first, every):
    if turns == 1:
        time.sleep(first - time.time())
        folder.wait_for_notes(count)
        return
    time.sleep(first + turns * every - time.time())
    while len(folder.notes()) < _notes_after_a_while(folder):
        pass


def _notes_after_a_while(folder):
    time.sleep(1)
    return len(folder.notes())


def _ours(count, turns, first, end, every):
    with Site() as site:
        site.schedules([f"{stamp(first)}|{stamp(end)}|127|{every}s"] * count)
        site.start_agent()
        if time.time() > first - _SPARE:
            return None
        _await_runs(site, count, turns, first, every)
        return _late(site.notes())


def _theirs(kind, count, turns, first, end, every):
    with Folder() as folder:
        peer = folder.start_peer("with_apscheduler", "intervals", kind, WORKERS, count, first, end, every)
        wait_for(lambda: (folder.path / "ready").exists() or peer.poll(), "APScheduler to start", 600)
        if peer.poll():
            folder.finish(peer)
        if time.time() > first - 0.5:
            return None
        _await_runs(folder, count, turns, first, every)
        (folder.path / "stop").touch()
        folder.finish(peer)
        # A job's runs never overlap, so its notes and its due times are in the same order.
        dues = {
            name: iter(times) for name, times in json.loads((folder.path / "dues.json").read_text()).items()
        }
        return [note.began - next(dues[note.name]) for note in folder.notes()]


def _our_starts(count):
    with Site() as site:
        site.start_agent()
        with JobManager(site.config) as jobs:
            for number in range(count):
                time.sleep(_PAUSE_MS / 1000)
                jobs.start(
                    JobOptions(f"j{number}", type="body", method="note", parameters=[number, time.time()])
                )
        return site.wait_for_notes(count)


def _their_starts(count):
    with Folder() as folder:
        folder.finish(folder.start_peer("with_apscheduler", "starts", "sqlite", WORKERS, count, _PAUSE_MS))
        return folder.notes()
