"""Every problem of a site at once."""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterator

from tasktree.content import internals
from tasktree.content.names import path_key
from tasktree.content.selection import absences
from tasktree.dispatch.processes.pending_requests import WorkerClient
from tasktree.errors import Problem, short_path
from tasktree.forecast.durations import UsualDurations
from tasktree.host import clock
from tasktree.recurrence import duration_words
from tasktree.scheduling.job_templates import setup_of
from tasktree.scheduling.state import identity
from tasktree.settings.kinds import is_url, shown, suggestion
from tasktree.settings.model import SCHEDULE_ROOT
from tasktree.settings.policies import entries_of
from tasktree.site.core import Site
from tasktree.site.tree.checking import schedules_among_commands, unusable_code, unusable_options
from tasktree.store.operating import switches
from tasktree.tasks.features import active_features, discover
from tasktree.tasks.fields import misfit_at, problem_at
from tasktree.tasks.saved import label
from tasktree.tasks.schedule import Schedule


def problems(site: Site) -> list[Problem]:
    with site.store.read() as tx:
        features, unusable_features = active_features(site.settings, switches.active_features(tx))
    with WorkerClient(setup_of(site.settings, features)) as worker:
        worker.start()  # It starts up while the site is read.
        site.read_saved_on_demand(but=_interval_of)
        found = [
            *site.catalog.problems(clock.now()),
            *discover(site.settings)[1],
            *unusable_features,
            *_missing_places(site),
            *_missing_items(site),
            *schedules_among_commands(site),
            *unusable_code(site, worker),
            *unusable_options(site),
            *_unusable_addresses(site),
            *_too_frequent(site),
        ]
    return sorted(dict.fromkeys(found), key=lambda problem: (str(problem.file), problem.line or 0))


def _missing_places(site: Site) -> Iterator[Problem]:
    """Warnings for missing schedule roots and code folders. The default root may be missing, as on a new site."""
    settings = site.settings
    for agent in settings.database_agents:
        root, tree = agent.schedule_root, site.catalog.trees[agent.database]
        if path_key(root) != path_key(SCHEDULE_ROOT) and not tree.get(root):
            message = f"schedule_root: there is no item {root} in {agent.database}; create or correct it."
            yield Problem(settings.file, None, message, "warning")
    for folder in settings.code:
        if not folder.exists():
            message = f"code: the folder {short_path(folder)} does not exist; create or correct it."
            yield Problem(settings.file, None, message, "warning")


def _missing_items(site: Site) -> Iterator[Problem]:
    """Warnings for missing `Items`. They are no errors, as another job may yet create them."""
    for schedule in site.catalog.schedules.values():
        if schedule.item is not None and schedule.items:
            for message in absences(site.catalog.trees[schedule.database], schedule.items):
                yield problem_at(schedule.item, "Items", message, "warning")


def _unusable_addresses(site: Site) -> Iterator[Problem]:
    """Apprise URLs that Apprise would refuse when the first message is sent."""
    settings = site.settings
    named = [(f"notifications.{name}", url) for name, urls in settings.notifications.items() for url in urls]
    defaults = entries_of(settings.defaults.get("Notify", ""), "text")
    for key, url in [*named, *(("defaults.Notify", url) for url in defaults)]:
        if fault := _url_fault(url):
            yield Problem(settings.file, None, f"{key}: {fault}")
    for schedule in site.catalog.schedules.values():
        if schedule.item is not None and "Notify" in schedule.item:
            for fault in filter(None, map(_url_fault, schedule.notify)):
                yield misfit_at(schedule.item, "Notify", fault)


@functools.lru_cache(maxsize=256)
def _url_fault(url: str) -> str | None:
    if not is_url(url):
        return None
    import apprise  # Slow to import, and most sites have no such URL.

    logging.getLogger("apprise").disabled = True  # It would print the URL.
    if apprise.Apprise.instantiate(url) is not None:
        return None
    scheme, known = url.partition("://")[0].lower(), apprise.plugins.N_MGR.schemas()  # type: ignore[no-untyped-call]
    if scheme in known:
        return f"Apprise cannot use {shown(url)}; compare it with Apprise's page for {scheme}."
    advice = "for a webhook, use json:// or jsons://." if scheme.startswith("http") else "correct it."
    close = "" if scheme.startswith("http") else suggestion(scheme, known, "{}://".format)
    return f"Apprise has no service {shown(url)}; {advice}{close}"


def _interval_of(schedule: Schedule) -> int | None:
    return schedule.timing.recurrence.interval if schedule.timing.recurrence else None


def _too_frequent(site: Site) -> Iterator[Problem]:
    present = site.catalog.schedules
    intervals = {key: interval for key, each in present.items() if (interval := _interval_of(each))}
    with site.store.read() as tx:
        known = identity.identify(tx, [present[key] for key in intervals], present)
        usual = UsualDurations().of(tx, {each.series for each in known.values()})
    saved: dict[str, list[str]] = {}  # They have no file to name, so each message gets their paths.
    for key, each in known.items():
        if (seconds := usual.get(each.series, 0)) > intervals[key]:
            message = (
                f"Schedule: the interval of {duration_words(intervals[key])} is shorter than the "
                f"{seconds:.1f} s that the job usually takes; lengthen it, or choose an Overlap that suits."
            )
            schedule = present[key]
            if schedule.saved:
                saved.setdefault(message, []).append(schedule.path)
            else:
                line = internals.line(schedule.item, "Schedule") if schedule.item else None
                yield Problem(schedule.file, line, message, "warning")
    for message, paths in saved.items():
        yield Problem(None, None, f"{label(paths)}: {message}", "warning")
