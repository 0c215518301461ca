"""The site's chains, with how the latest run of each schedule went."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from tasktree.api.status import state_of
from tasktree.content.names import path_key
from tasktree.host import clock
from tasktree.scheduling.state import identity
from tasktree.site.core import Site
from tasktree.site.runs.chain_runs import job_to_retry
from tasktree.store.finished import recent_runs, verdicts
from tasktree.store.finished.verdicts import Verdict
from tasktree.store.records import JobRecord
from tasktree.tasks import cycles
from tasktree.tasks.schedule import Schedule


class ChainNode(NamedTuple):
    schedule: Schedule
    after: tuple[str, ...]
    """The keys of the schedules that it runs after."""
    depth: int
    """The length of the longest chain that leads to it. 0 in a cycle."""
    latest: JobRecord | None
    """Its job that is furthest along, or else its last record."""
    verdict: Verdict | None
    """The verdict on `latest`."""
    owed: int
    """How many of its runs are owed."""
    retry: str | None
    """The handle of the failed job, its own or an upstream one, whose retry would continue the chain."""

    @property
    def state(self) -> str | None:
        """The latest job's outcome, or `queued` or `running`."""
        return self.latest and (self.latest.outcome or state_of(self.latest).value)

    def as_json(self, schedules: dict[str, Schedule]) -> dict[str, object]:
        schedule, job = self.schedule, self.latest
        return {
            "path": schedule.path,
            "schedule": schedule.text,
            "after": [schedules[key].path for key in self.after],
            "state": job and state_of(job).value,
            "outcome": job and job.outcome,
            "verdict": self.verdict and self.verdict.value,
            "owed": self.owed,
            "job": job and job.handle,
            "due": job and clock.iso(job.last_due or job.due),
            "reason": job and job.reason,
            "problem": str(schedule.error) if schedule.error else None,
        }


def graph(site: Site) -> list[ChainNode]:
    """Every schedule that has `After` or is named in one, each after those that it runs after."""
    return _nodes(site, _neighbours(site))


def chain_of(site: Site, schedule: Schedule) -> list[ChainNode]:
    """As `graph`, for the schedules that are connected with this one. Empty if it is in no chain."""
    neighbours = _neighbours(site)
    if schedule.key not in neighbours:
        return []
    return _nodes(site, cycles.reached([schedule.key], neighbours.__getitem__))


def _neighbours(site: Site) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for step in site.catalog.schedules.values():
        if step.chain:
            found.setdefault(step.key, []).extend(step.upstream_keys)
            for key in step.upstream_keys:
                found.setdefault(key, []).append(step.key)
    return found


def _nodes(site: Site, keys: Collection[str]) -> list[ChainNode]:
    if not keys:
        return []
    present = site.catalog.schedules
    schedules = sorted((present[key] for key in keys), key=lambda each: (path_key(each.path), each.key))
    after = {each.key: tuple(dict.fromkeys(each.upstream_keys)) for each in schedules}
    in_cycles = cycles.cycles(after)
    depths: dict[str, int] = {}
    for key in cycles.in_order({key: () if key in in_cycles else before for key, before in after.items()}):
        depths[key] = 0 if key in in_cycles else max((depths[each] + 1 for each in after[key]), default=0)
    with site.store.read() as tx:
        series = {key: known.series for key, known in identity.identify(tx, schedules, present).items()}
        latest = recent_runs.latest(tx, list(series.values()))
        judged = dict(zip(latest, verdicts.of(tx, list(latest.values())), strict=True))
        owed = verdicts.owed_runs(tx, series.values())
        failed = {
            name: job_to_retry(tx, job)
            for name, job in latest.items()
            if judged[name] is Verdict.OWED or not job.judgement
        }
    nodes = []
    for schedule in sorted(schedules, key=lambda each: depths[each.key]):
        key, name = schedule.key, series.get(schedule.key, "")
        job, verdict = latest.get(name), judged.get(name)
        retry = cause.handle if (cause := failed.get(name)) else None
        nodes.append(ChainNode(schedule, after[key], depths[key], job, verdict, owed[name], retry))
    return nodes
