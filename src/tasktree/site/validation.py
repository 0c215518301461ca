"""Every problem of a site at once. Users' code is imported in a worker, never here."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tasktree import clock
from tasktree.content.names import path_key
from tasktree.content.selection import absences
from tasktree.dispatch.requests import Consultation
from tasktree.errors import Problem, short_path
from tasktree.recurrence import duration_words
from tasktree.scheduling.specs import setup_of
from tasktree.settings.model import SCHEDULE_ROOT
from tasktree.site.core import Site
from tasktree.site.schedules import surveyed
from tasktree.store import history, switches
from tasktree.store.records import Outcome
from tasktree.tasks.features import active_features, discover
from tasktree.tasks.fields import problem_at

_IMPORT_SECONDS = 30
_SAMPLE = 20


class _Use(NamedTuple):
    """A Type and Method, and where they are named."""

    type: str
    method: str | None
    default: str
    file: Path | None
    line: int | None
    method_line: int | None


def problems(site: Site) -> list[Problem]:
    with site.store.read() as tx:
        names = switches.load(tx).features
    found = [
        *site.catalog.problems(clock.now()),
        *discover(site.settings)[1],
        *active_features(site.settings, names)[1],
        *_missing_places(site),
        *_missing_items(site),
        *_unimportable(site),
        *_too_frequent(site),
    ]
    return sorted(dict.fromkeys(found), key=lambda problem: (str(problem.file), problem.line or 0))


def _missing_places(site: Site) -> Iterator[Problem]:
    """The usual schedule root is spared, as a new site has none yet."""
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
    """Warnings, as another job may yet create them."""
    for schedule in site.catalog.schedules.values():
        if schedule.item is not None:
            for message in absences(site.catalog.trees[schedule.database], schedule.items):
                yield problem_at(schedule.item, "Items", message, "warning")


def _uses(site: Site) -> Iterator[_Use]:
    settings = site.settings
    defaults: dict[Path | None, set[str]] = {}
    for schedule in site.catalog.schedules.values():
        if command := schedule.command:
            default = "ProcessWorkItem" if schedule.work_item_type else "Execute"
            defaults.setdefault(command.file, set()).add(default)
            if schedule.type:
                yield _Use(
                    schedule.type,
                    schedule.method,
                    default,
                    command.file,
                    command.line("Type"),
                    command.line("Method"),
                )
    for unused in site.catalog.commands():
        if unused.type and (item := unused.item).file not in defaults:
            # Which default method it needs depends on a schedule, so only its own Method is looked for.
            yield _Use(
                unused.type, unused.method, "__init__", item.file, item.line("Type"), item.line("Method")
            )
    for agent in settings.plain_agents:
        yield _Use(agent.type, agent.method, "Run", settings.file, agent.line, None)
    for handler in (
        *settings.pipeline,
        *(each for handlers in settings.events.values() for each in handlers),
    ):
        yield _Use(handler.type, handler.method, "Execute", settings.file, None, None)


def _unimportable(site: Site) -> Iterator[Problem]:
    errors: dict[tuple[str, str | None, str], str | None] = {}
    with Consultation(setup_of(site.settings, site.catalog.features)) as worker:
        for use in dict.fromkeys(_uses(site)):
            if use[:3] not in errors:
                errors[use[:3]] = worker.ask("check", *use[:3], seconds=_IMPORT_SECONDS).error
            if error := errors[use[:3]]:
                line = use.method_line if "has no method" in error else None
                message = (
                    error if error.startswith("Type ") else f"Type {use.type} cannot be imported: {error}."
                )
                yield Problem(use.file, line or use.line, message)


def _too_frequent(site: Site) -> Iterator[Problem]:
    found, _ = surveyed(site)
    with site.store.read() as tx:
        for schedule, series, *_ in found:
            interval = schedule.timing.recurrence and schedule.timing.recurrence.interval
            if interval and series:
                runs = history.finished(tx, [series], 2 * _SAMPLE)
                taken = [
                    job.ended - job.started
                    for job in runs
                    if job.outcome == Outcome.SUCCEEDED and job.ended and job.started
                ]
                if taken and (usual := statistics.median(taken[:_SAMPLE])) > interval:
                    message = (
                        f"Schedule: the interval of {duration_words(interval)} is shorter than the "
                        f"{usual:.1f} s that the job usually takes; lengthen it, or choose an Overlap that suits."
                    )
                    yield Problem(
                        schedule.file,
                        schedule.item.line("Schedule") if schedule.item else None,
                        message,
                        "warning",
                    )
