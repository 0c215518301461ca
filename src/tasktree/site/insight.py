"""Why a schedule ran or did not, what the coming period brings, and what an edit changes in it."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from tasktree.content import internals
from tasktree.content.names import fold
from tasktree.errors import TasktreeError
from tasktree.forecast import findings as forecasting
from tasktree.forecast.findings import Forecast
from tasktree.forecast.simulation import Simulation
from tasktree.host.garbage import collector_paused
from tasktree.insight.diff import baseline
from tasktree.insight.diff import changes as diffing
from tasktree.insight.diff.changes import ScheduleChange
from tasktree.insight.why.explanation import Explanation, ExplanationKind
from tasktree.insight.why.inquiry import Inquiry
from tasktree.insight.why.moment import explain_moment
from tasktree.insight.why.present import explain_now
from tasktree.scheduling.availability import availability
from tasktree.scheduling.state.schedule_state import states_of, timed_by
from tasktree.site.core import Site
from tasktree.site.runs import jobs
from tasktree.site.tree.schedules import leading_heads, stopped_before, surveyed
from tasktree.store import saved_schedules
from tasktree.store.active import queue_heads
from tasktree.store.opening import Location, open_store
from tasktree.store.records import Stage
from tasktree.tasks import saved
from tasktree.tasks.catalog import Catalog
from tasktree.tasks.features import active_features
from tasktree.tasks.schedule import Schedule
from tasktree.text.timewords import counted, when

LONGEST_PERIOD = 3660 * 86400
_MAY_BE_THE_HEADS = (
    ExplanationKind.WAITING,
    ExplanationKind.DUE,
    ExplanationKind.MISSED,
    ExplanationKind.MANUAL,
    ExplanationKind.EXPIRED,
    ExplanationKind.NOT_LOADED,
    ExplanationKind.UNKNOWN,
)
"""The answers for a follower that may really be due to a disabled or invalid head."""


class PeriodError(TasktreeError):
    """A period or an outage that cannot be looked at."""


def why(site: Site, schedule: Schedule, at: float | None = None, span: int | None = None) -> Explanation:
    """Why it is or is not running now, or what became of its first occurrence in the `span` seconds from `at`.

    Without a span, a whole minute stands for all of its seconds.
    """
    found = _why(site, schedule, at, span)
    for head in schedule.heads if schedule.follows and found.kind in _MAY_BE_THE_HEADS else ():
        theirs = _why(site, site.catalog.schedules[head], at, span)
        if theirs.kind in (ExplanationKind.DISABLED, ExplanationKind.INVALID):
            text = f"It follows {site.catalog.schedules[head].name}, which does not run. {theirs.text}"
            return Explanation(ExplanationKind.UPSTREAM, text, None, found.due)
    return found


def why_without_file(site: Site, name: str) -> Explanation | None:
    """For a name that no schedule has, if jobs of that name wait: one-off jobs, or those of a task that is gone."""
    series = jobs.series_named(site, name)
    with site.store.read() as tx:
        for job in queue_heads.of(tx, series):
            if job.stage is not None and job.stage < Stage.CLAIMED:
                cause = availability(site.store, tx, site.settings).waits_for(job)
                return Explanation(
                    ExplanationKind.QUEUED, f"Job {job.handle} is queued, and waits for {cause}.", job.handle
                )
    return None


def _why(site: Site, schedule: Schedule, at: float | None, span: int | None) -> Explanation:
    (state,), now = surveyed(site, [schedule])
    stopped = stopped_before(site, [state], max(now, at or now)).get(schedule.key)
    held_up = None
    if stopped and stopped.key not in schedule.heads:  # `why` tells of a stopped head itself.
        cause = site.catalog.schedules[stopped.key]
        how = "invalid" if cause.error else "disabled"
        text = f"Its runs are skipped while {cause.name}, which comes before it, is {how}."
        held_up = Explanation(ExplanationKind.UPSTREAM, text)
    if head := leading_heads(site, [state]).get(schedule.key):
        state = timed_by(state, head)
    with site.store.read() as tx:
        inquiry = Inquiry(site.store, tx, site.settings, state)
        if at is None:
            return explain_now(inquiry, held_up)
        first = math.floor(at)
        found = explain_moment(inquiry, first, first + (span or (1 if first % 60 else 60)) - 1)
        return held_up._replace(due=found.due) if held_up and found.kind is ExplanationKind.WAITING else found


@collector_paused()
def forecast(
    site: Site,
    seconds: float,
    outage: tuple[int, int] | None = None,
    progress: Callable[[float], object] | None = None,
) -> Forecast:
    """The coming period, as if agents ran throughout but for the outage. `progress` gets fractions up to 1."""
    _check(seconds)
    present, settings = site.catalog.schedules, site.settings
    with site.store.read() as tx:
        if outage and not (outage[0] < min(outage[1], tx.now + seconds) and outage[1] > tx.now):
            first, last = (when(moment, settings.time_zone) for moment in outage)
            raise PeriodError(
                f"The outage from {first} to {last} covers none of the coming period; "
                "give its start and then its end, or a longer period."
            )
        states = states_of(site.store, tx, [*present.values()], present)
        simulation = Simulation(site.store, tx, settings, states)
    invalid = [schedule for schedule in present.values() if schedule.error]
    found = forecasting.make(simulation, settings, invalid, seconds, outage, progress)
    if arriving := sum(each.on_arrival and each.enabled and not each.error for each in present.values()):
        found.notes.append(
            f"Not foreseen: the jobs of {counted(arriving, 'schedule')} that start as work items arrive."
        )
    return found


@collector_paused()
def diff(site: Site, against: str, seconds: float) -> list[ScheduleChange]:
    """What the files as they are now change in the coming period, against a git ref or a folder."""
    _check(seconds)
    with tempfile.TemporaryDirectory(prefix="tasktree-diff-") as name:
        scratch = Path(name).resolve()
        catalogs = [site.read_files()]
        if settings := baseline.settings_of(against, site.settings, scratch):
            features = active_features(settings, [feature.name for feature in catalogs[0].features])[0]
            catalogs.append(Catalog(settings, features))
            catalogs[1].refresh()
        _add_saved_that_may_differ(site, catalogs)
        new, old = catalogs[0].schedules, catalogs[1].schedules if settings else {}
        with site.store.read() as tx:
            before, after = (states_of(site.store, tx, [*side.values()], side) for side in (old, new))
            sides = (settings or site.settings, before), (site.settings, after)
            has_deadline = any(each.finish_by for each in new.values())
            simulations = [Simulation(site.store, tx, *side) for side in sides if has_deadline]
        with open_store(Location(scratch / "absent.db", scratch), create=False) as empty:
            paired = diffing.pairs(empty, before, after)
    broken = {}
    if simulations:
        broken = diffing.broken_deadlines(paired, simulations[0], simulations[1], tx.now + seconds)
    return diffing.changes(paired, (settings or site.settings, site.settings), tx.now, seconds, broken)


def _add_saved_that_may_differ(site: Site, catalogs: Sequence[Catalog]) -> None:
    """Read only the saved schedules that an edit of files can affect: through a chain, a deadline or a path."""
    with site.store.read() as tx:
        rows = saved_schedules.changes(tx, None)[0]
    files = [each for catalog in catalogs for each in catalog.schedules.values()]
    if (
        rows
        and len(catalogs) == 2
        and _apart_from_schedules(catalogs[0]) == _apart_from_schedules(catalogs[1])
        and not any(each.finish_by for each in files)
        and "Finish by" not in site.settings.defaults
        and not any(saved.may_have(row, "Finish by") for row in rows)
    ):
        names = {fold(each.name) for each in files}
        has_steps = any(saved.may_have(row, "After") for row in rows)
        for catalog in catalogs:
            catalog.update_saved([row for row in rows if row.place.rpartition("/")[2] in names])
            if has_steps or any(each.after and each.error for each in catalog.schedules.values()):
                catalog.add_saved_chains(site.store)
        rows = list((catalogs[0].saved | catalogs[1].saved).values())
    for catalog in catalogs:
        catalog.update_saved(rows, whole=True)


def _apart_from_schedules(catalog: Catalog) -> object:
    """Its config, and all of its items that are no schedules."""
    own = {each.item for each in catalog.schedules.values()}
    others = (item for tree in catalog.trees.values() for item in tree.items_of_files() if item not in own)
    said = {(item.database, item.path, item.id, internals.digest(item)) for item in others}
    return catalog.settings.file.read_bytes(), said


def _check(seconds: float) -> None:
    if not 0 < seconds <= LONGEST_PERIOD:
        raise PeriodError(f"The period must be from 1 second to {LONGEST_PERIOD // 86400:,} days, as in 7d.")
