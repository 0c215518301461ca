"""How good the warnings of `Finish by` are, and what watching costs: a real agent with a made-up clock and workers."""

import contextlib
import math
import random
import statistics
import time

import pytest
from sqlalchemy import select

from benchmarks.report import Row
from benchmarks.sites import Site, numbered
from tasktree.agent import trouble_watch
from tasktree.scheduling.availability import availability
from tasktree.site.health import trouble
from tasktree.store import tables
from tasktree.store.sql import counters
from tasktree.trouble import deadlines
from tasktree.trouble.schedules import ScheduleIndex
from tests.insight.simulated import World

_MONDAY = 1_799_020_800  # 2027-01-04 00:00 UTC
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_USUAL_MINUTES = {"Backup": 120, "Extract": 60, "Load": 45, "Report": 30}
_KNOWN_NIGHTS = 15


def warnings(effort):
    """Nights on which a chain of three steps waits for a backup, and usually ends 45 minutes before its deadline."""
    rows = []
    for spread in (0.15, 0.3):
        nights = _nights(effort.size(100), spread)
        late = [notice for is_late, notice in nights if is_late]
        warned = [notice for notice in late if notice]
        false = sum(bool(notice) for is_late, notice in nights if not is_late)
        case = f"{len(nights)} nights, durations varying by {spread:.0%}"
        rows += [
            Row(f"{case}: late", "nights", len(late)),
            Row(f"{case}: late with no warning", "nights", len(late) - len(warned)),
            Row(f"{case}: warned, and in time", "nights", false),
            Row(f"{case}: median notice", "min", statistics.median(warned or [0]) / _MINUTE),
        ]
    return rows


def _nights(count, spread):
    """For each, whether the report was late, and the seconds before the deadline at which that was first foretold."""
    dice, found = random.Random(1), []
    with Site() as site:
        site.schedule("Backup", "@01:00", more="Mutex: db\n")
        site.schedule("Extract", "@02:00", more="Mutex: db\n")
        site.schedule("Load", "", more="After: Extract\n")
        site.schedule("Report", "", more="After: Load\nFinish by: 06:00\n")
        with _world(site) as world:
            for night in range(_KNOWN_NIGHTS + count):
                world.seconds = {
                    name: usual * _MINUTE * dice.lognormvariate(0, spread)
                    for name, usual in _USUAL_MINUTES.items()
                }
                deadline, notice = _MONDAY + night * _DAY + 6 * _HOUR, 0
                for ahead in range(4 * _HOUR - _MINUTE, 0, -10 * _MINUTE) if night >= _KNOWN_NIGHTS else ():
                    world.run_to(deadline - ahead)
                    if "at_risk" in _kinds(world):
                        notice = ahead
                        break
                world.run_to(deadline + 1)
                found.append(("overdue" in _kinds(world), notice))
                world.run_to(deadline + 17 * _HOUR)
    return found[_KNOWN_NIGHTS:]


def watching(effort):
    """1,000 deadlines among 10,000 daily schedules, with a full history. The model is always needed."""
    count, window = effort.size(10_000, least=100), 30 * _MINUTE
    with Site() as site:
        for number in range(count):
            hour, minute = divmod(number * 1440 // count, 60)
            site.schedule(
                numbered(number), f"@{hour:02}:{minute:02}", more="" if number % 10 else "Finish by: 2h\n"
            )
        with _world(site) as world, pytest.MonkeyPatch.context() as patch:
            world.seconds = {f"s{number}": 5 * _MINUTE for number in range(0, count, 10)}
            world.run_to(_MONDAY + 20 * _MINUTE)
            _copy_history(world)
            settings, index = world.site.settings, ScheduleIndex(world.site.catalog.schedules.values())
            watch, spent, plays = deadlines.DeadlineWatch(trouble_watch._SHARE_FOR_DEADLINES), 0, []
            expected = deadlines._expected
            patch.setattr(deadlines, "_expected", lambda *given: plays.append(world.now) or expected(*given))
            for _ in range(0, window, 3):
                world.run_to(world.now + 3)
                with world.store.read() as tx:
                    up, began = availability(world.store, tx, settings), time.thread_time()
                    watch.find(world.store, tx, settings, index, up)
                    spent += time.thread_time() - began
    case = f"Watching {math.ceil(count / 10):,} deadlines among {count:,} schedules"
    return [
        Row(f"{case}: processor", "% of a core", 100 * spent / window, target=("<", 1)),
        Row(f"{case}: between two forecasts", "s", (plays[-1] - plays[0]) / max(len(plays) - 1, 1)),
    ]


def _kinds(world):
    return {each.kind for each in trouble.current(world.site)}


@contextlib.contextmanager
def _world(site):
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.closing(World(patch, site.config, _MONDAY)) as world,
    ):
        world.start()
        yield world


def _copy_history(world):
    """Give each schedule as many earlier successes as the model looks at."""
    with world.store.write() as tx:
        sample = tx.connection.execute(select(tables.jobs).where(tables.jobs.c.outcome == "succeeded"))
        sample = sample.mappings().first()
        known = tx.connection.execute(select(*tables.schedules.c["series", "name"])).all()
        for day in range(_KNOWN_NIGHTS, 0, -1):
            ids, ordinals = (counters.take(tx, name, len(known)) for name in ("job", "ordinal"))
            began = _MONDAY - day * _DAY
            rows = [
                {**sample, "id": job, "ordinal": ordinal, "series": series, "due": began, "started": began}
                | {"ended": began + world.seconds.get(name, 1)}
                for job, ordinal, (series, name) in zip(ids, ordinals, known, strict=True)
            ]
            tx.connection.execute(tables.jobs.insert(), rows)
