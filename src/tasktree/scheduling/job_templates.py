"""From a schedule to its jobs, and from the settings to what every worker is told."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence

from tasktree.content.tree import Tree
from tasktree.protocol import Setup
from tasktree.scheduling.state.loaded_schedule import LoadedSchedule
from tasktree.scheduling.work_types import type_key
from tasktree.settings import Settings
from tasktree.store import policy
from tasktree.store.records import REVISED, SERVER_SLOT, JobRecord, NewJob, Source
from tasktree.tasks.features import Feature
from tasktree.tasks.schedule import Lock, Schedule

Servers = Callable[[], Mapping[str, Collection[str]]]
"""Gives the tags of each server that takes jobs, by its casefolded name."""


def spec_of(schedule: Schedule, tree: Tree | None) -> str:
    """What a worker needs to call the schedule's command."""
    return LoadedSchedule.of(schedule, tree).spec()


def jobs_of(schedule: Schedule, series: str, settings: Settings, servers: Servers) -> list[NewJob]:
    """The jobs of one occurrence, one for each slot. `NewJob.at` fills in their times."""
    rules = policy.Policy(
        step=step_rules(schedule),
        timeout=schedule.timeout or None,
        retries=schedule.retries,
        retry_delay=schedule.retry_delay,
        max_retry_delay=schedule.max_retry_delay or None,
        retry_on=schedule.retry_on,
        notify=schedule.notify,
        notify_on=tuple(sorted(schedule.notify_on)) if schedule.notify else (),
        log_activity=schedule.log_activity,
        memory_limit=schedule.memory_limit or None,
        type=schedule.type,
        method=schedule.method,
        takes_work=bool(schedule.work_item_type),
        on_arrival=schedule.on_arrival,
        concurrency=schedule.concurrency,
        most_at_once=schedule.most_at_once,
        delays_items=schedule.delays_items,
        own_work=schedule.timing.catch_up == "all",
        finish_by=schedule.finish_by and (*schedule.finish_by, schedule.zone.key),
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
        pool=schedule.pool,
        pinned=schedule.server and schedule.server.casefold(),
        policy=policy.dump(rules),
        due=None,
        previous=None,
        ready_at=0,
        spec=None,
        expires=schedule.expires or None,
    )
    if schedule.lock is Lock.CONTENT_DATABASE:
        return [job._replace(slot=name, database=name) for name in settings.databases]
    if schedule.lock is Lock.NONE and job.pinned not in (live := servers()):
        # With a tag that no server has just now, the one job waits for such a server.
        names = servers_named(job.pinned, live) if job.pinned else sorted(live)
        if names or not job.pinned:
            return [job._replace(slot=SERVER_SLOT + name, pinned=name) for name in names]
    return [job]


def step_rules(schedule: Schedule) -> policy.StepRules | None:
    if schedule.chain is None:
        return None
    work = schedule.work_item_type and type_key(schedule.work_item_type)
    return policy.StepRules(schedule.timing.overlap.value, schedule.timing.catch_up.value, work)


def revised(job: JobRecord, schedule: Schedule, settings: Settings) -> JobRecord:
    """The job as its schedule would make it now. A `Lock: None` job stays pinned to its server."""
    new = jobs_of(schedule, job.series, settings, lambda: {"": ()})[0]
    if job.slot.startswith(SERVER_SLOT) or new.slot.startswith(SERVER_SLOT):
        new = new._replace(pinned=job.pinned if job.slot else None)
    return job._replace(**{name: getattr(new, name) for name in REVISED})


def servers_named(name: str, servers: Mapping[str, Collection[str]]) -> list[str]:
    """The servers that have this name or tag."""
    return sorted(server for server, tags in servers.items() if name == server or name in tags)


def setup_of(settings: Settings, features: Sequence[Feature]) -> Setup:
    code = *settings.code, *(folder for feature in features for folder in feature.code)
    return Setup(
        pickle.dumps(settings),
        list(map(os.fsencode, code)),
        [os.fsencode(feature.content) for feature in features],
        has_preloads=bool(settings.preload or settings.django),
    )
