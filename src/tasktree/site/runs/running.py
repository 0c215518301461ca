"""Running a schedule by hand: now, or for a range of the past."""

from __future__ import annotations

import dataclasses
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

from tasktree.content.formats.literals import packed
from tasktree.errors import ProblemsError, TasktreeError
from tasktree.planner import Cursor, Situation, occurrence_before, upcoming
from tasktree.scheduling.job_templates import jobs_of, servers_named, spec_of, step_rules
from tasktree.scheduling.planning.occurrences import previous_run
from tasktree.scheduling.state import identity
from tasktree.site.access.audit import schedule_target
from tasktree.site.core import Site
from tasktree.site.runs import chain_runs
from tasktree.store import policy, schedules
from tasktree.store.active import inbox, links, queue
from tasktree.store.database import Transaction
from tasktree.store.operating import audit
from tasktree.store.records import JobRecord, NewJob, Source
from tasktree.store.servers import agents, drains
from tasktree.store.servers.agents import AgentRole
from tasktree.tasks.parameters import overrides_in_words
from tasktree.tasks.schedule import Schedule
from tasktree.text.timewords import counted, when

LARGEST_BACKFILL = 10_000
MOST_JOBS = 50_000


def start(
    site: Site,
    schedule: Schedule,
    who: str,
    dues: Sequence[int] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    chain: bool = False,
) -> list[JobRecord]:
    """Queue a run, or with `dues` one for each of those times, in order. `Last run` does not move.

    `overrides` are values of its parameters for this run alone. With `chain`, the steps behind it that have no
    Schedule of their own follow it.
    """
    store, here = site.writable_store(), _this_server(site)
    followers = chain_runs.followers_of(site, schedule) if chain else []
    series = _series_of(site, [schedule, *followers])
    with store.write_unlocked() as tx:
        live = agents.tags_by_server(
            each for each in agents.responsive(store, tx) if each.role == AgentRole.SERVICE
        )
        if schedule.server and not live and not servers_named(schedule.server.casefold(), here):
            raise TasktreeError(
                f"{schedule.name} runs only on {schedule.server}, where no agent is up; try --here."
            )
        drained = drains.drained(tx)
        servers = {name: tags for name, tags in live.items() if name not in drained} or live or here
        new = _jobs(site, tx, schedule, series[schedule.key], servers, dues, overrides)
        started = links.listed(tx, inbox.add(tx, new))
        chain_runs.link_to_latest(site, tx, schedule, started)
        if followers:
            if len(followers) * len(started) > MOST_JOBS:
                raise TasktreeError(
                    f"That makes more jobs than the limit of {MOST_JOBS:,}; take the range in parts."
                )
            steps = [
                (step, job)
                for step in followers
                for job in _jobs(site, tx, step, series[step.key], servers, dues, None)
            ]
            started += links.listed(tx, chain_runs.add_followers(site, tx, schedule, started, steps))
        target = schedule_target(site, schedule)
        if dues:
            first, last = when(dues[0], schedule.zone), when(dues[-1], schedule.zone)
            target += f": {counted(len(dues), 'run')}, due {first} to {last}"
        if chain:
            target += ", and its chain"
        if overrides:
            target += f", with {overrides_in_words(overrides)}"
        audit.add(tx, who, "run" if dues is None else "backfill", target)
        return started


def times_between(schedule: Schedule, first: int, last: int) -> list[int]:
    """The occurrences of a range, both ends included. An interval is counted from the start of the range."""
    if schedule.error:
        raise ProblemsError([schedule.error])
    timing = dataclasses.replace(schedule.timing, file_last_run=None)
    times = itertools.takewhile(lambda due: due <= last, upcoming(timing, None, first, Situation()))
    found = list(itertools.islice(times, LARGEST_BACKFILL + 1))
    if len(found) > LARGEST_BACKFILL:
        raise TasktreeError(
            f"That range has more runs than the limit of {LARGEST_BACKFILL:,}; take it in parts."
        )
    return found


def add_for_here(
    site: Site, schedule: Schedule, who: str, overrides: Mapping[str, Any] | None, tx: Transaction
) -> JobRecord:
    """Queue the job of `run --here`, which has no timeout, retry or messages, and waits for no sync job."""
    series = identity.register(tx, [schedule], site.catalog.schedules)[schedule.key].series
    new = _jobs(site, tx, schedule, series, _this_server(site), None, overrides)[0]
    plain = policy.Policy(type=schedule.type, method=schedule.method, step=step_rules(schedule))
    plain = plain._replace(own_work=policy.load(new.policy).own_work)
    (job,) = links.listed(
        tx, queue.add(tx, [new._replace(sync=False, pinned=None, policy=policy.dump(plain))])
    )
    chain_runs.link_to_latest(site, tx, schedule, [job])
    audit.add(tx, who, "run", schedule_target(site, schedule))
    return job


def _series_of(site: Site, some: Sequence[Schedule]) -> dict[str, str]:
    """The series of each schedule, by key. It takes the site's lock only for one that no agent has seen yet."""
    if errors := [schedule.error for schedule in some if schedule.error]:
        raise ProblemsError(errors)
    store = site.writable_store()
    with store.read() as tx:
        known = {each.key: each for each in schedules.identities_by(tx, "key", [each.key for each in some])}
    if len(known) < len(some):
        with store.write() as tx:
            known = identity.register(tx, some, site.catalog.schedules)
    return {key: each.series for key, each in known.items()}


def _this_server(site: Site) -> dict[str, tuple[str, ...]]:
    return {site.settings.server.casefold(): site.settings.server_tags}


def _jobs(
    site: Site,
    tx: Transaction,
    schedule: Schedule,
    series: str,
    servers: Mapping[str, tuple[str, ...]],
    dues: Sequence[int] | None,
    overrides: Mapping[str, Any] | None,
) -> list[NewJob]:
    if schedule.error:
        raise ProblemsError([schedule.error])
    spec = spec_of(schedule, site.catalog.trees.get(schedule.database))
    templates = [
        job._replace(
            spec=spec, ready_at=tx.now, overrides=json.dumps(packed(overrides)) if overrides else None
        )
        for job in jobs_of(schedule, series, site.settings, lambda: servers)
    ]
    if dues is None:
        position = schedules.positions(tx, [series]).get(series)
        previous = previous_run(schedule, position and Cursor.load(position.cursor), tx.now)
        return [job._replace(source=Source.MANUAL.value, previous=previous) for job in templates]
    return [
        job._replace(source=Source.BACKFILL.value, serial=True, due=due, previous=previous)
        for previous, due in zip([occurrence_before(schedule.timing, dues[0]), *dues], dues, strict=False)
        for job in templates
    ]
