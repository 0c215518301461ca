"""Listing features, and turning them on and off. Their code runs in a worker, never here."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tasktree.content.edit.safe_files import try_lock
from tasktree.content.names import path_key
from tasktree.dispatch.processes.pending_requests import Answer, WorkerClient
from tasktree.errors import Problem, ProblemsError, TasktreeError, short_path
from tasktree.protocol import CallHook
from tasktree.scheduling.endings import transitions
from tasktree.scheduling.job_templates import setup_of
from tasktree.scheduling.state import identity
from tasktree.settings import Handler
from tasktree.settings.kinds import shown, suggestion
from tasktree.site.core import Site
from tasktree.store.active import queue
from tasktree.store.operating import audit, switches
from tasktree.tasks.catalog import Catalog
from tasktree.tasks.features import Feature, active_features, discover, states_of
from tasktree.tasks.schedule import Schedule
from tasktree.text import reasons
from tasktree.text.secrets import Secrets

_HOOK_SECONDS = 600
_MISSING = "It is active but cannot be found; install it, or deactivate it."


class FeatureRow(NamedTuple):
    name: str
    title: str
    description: str
    active: bool
    folder: str | None
    problem: str | None

    def as_json(self) -> dict[str, Any]:
        return self._asdict()


class FeatureChange(NamedTuple):
    name: str
    changed: bool
    """False if it was already in that state, in which case none of its code ran."""
    schedules: Sequence[Schedule] = ()
    """Those that came or went."""
    output: str = ""
    """What its activation or deactivation code printed."""


def rows(site: Site) -> list[FeatureRow]:
    """By name. A broken feature is listed with its problem, and so is an active one that is gone."""
    active = _active(site)
    found = {name: FeatureRow(name, name, "", True, None, _MISSING) for name in active}
    for name, each in states_of(site.settings)[0].items():
        if isinstance(each, Feature):
            folder = str(each.content.parent)
            found[name] = FeatureRow(name, each.title, each.description, name in active, folder, None)
        else:
            found[name] = FeatureRow(name, name, "", name in active, None, str(each[0]))
    return sorted(found.values(), key=lambda row: row.name.casefold())


def schedules(site: Site) -> dict[str, list[Schedule]]:
    """By the name of each feature that can be read: the schedules that it brings, or would if it were active."""
    found = discover(site.settings)[0]
    catalog = site.catalog
    if found.keys() - {feature.name for feature in catalog.features}:
        catalog = _catalog_with(site, found.values())
    return {
        name: sorted(_schedules_of(catalog, feature), key=lambda each: path_key(each.path))
        for name, feature in found.items()
    }


def activate(site: Site, name: str, who: str) -> FeatureChange:
    """Run its activation code, then turn it on. Raises TasktreeError, and leaves it off, if that fails."""
    name, feature = _find(site, name)
    if not isinstance(feature, Feature):
        raise ProblemsError(feature)
    with _locked(feature):
        if name in _active(site):
            return FeatureChange(name, False)
        catalog = _catalog_with(site, [feature])
        error, output, *_ = _call(catalog, feature.on_activate)
        if error:
            raise TasktreeError(f"{output}The feature {name} stays off: its on_activate failed: {error}")
        catalog.refresh()  # Its code may have written items.
        schedules = _schedules_of(catalog, feature)
        with site.writable_store().write() as tx:
            # Switch them on, so that the time in which the feature was off counts as disabled and is not caught up.
            turned, known = switches.load(tx), identity.identify(tx, schedules, catalog.schedules)
            before = {
                known[each.key].series: turned.of(known[each.key].series, path_key(each.path))
                for each in schedules
                if each.key in known
            }
            switches.turn(tx, [each for each, was in before.items() if not was or was.enabled], enabled=True)
            switches.turn_feature(tx, name, active=True)
            audit.add(tx, who, "activate", f"feature {name}")
    return FeatureChange(name, True, schedules, output)


def deactivate(site: Site, name: str, who: str) -> FeatureChange:
    """Turn it off, then run its deactivation code. If that fails it is off all the same, and this raises."""
    name, found = _find(site, name)
    feature = found if isinstance(found, Feature) else None
    with _locked(feature) if feature else contextlib.nullcontext():
        if name not in _active(site):
            return FeatureChange(name, False)
        catalog = feature and _catalog_with(site, [feature])
        schedules = _schedules_of(catalog, feature) if catalog and feature else []
        with site.writable_store().write() as tx:
            known = identity.identify(tx, schedules, catalog.schedules if catalog else ())
            active = queue.active_in(tx, [each.series for each in known.values()])
            transitions.cancel(tx, site.settings, active, reasons.of(reasons.Code.FEATURE_OFF, feature=name))
            switches.turn_feature(tx, name, active=False)
            audit.add(tx, who, "deactivate", f"feature {name}")
        error, output, *_ = _call(catalog, feature.on_deactivate) if catalog and feature else Answer(None, "")
    if error:
        raise TasktreeError(f"{output}The feature {name} is off, but its on_deactivate failed: {error}")
    return FeatureChange(name, True, schedules, output)


def _active(site: Site) -> frozenset[str]:
    with site.store.read() as tx:
        return switches.active_features(tx)


def _find(site: Site, typed: str) -> tuple[str, Feature | tuple[Problem, ...]]:
    site.writable_store()
    known: dict[str, Feature | tuple[Problem, ...]] = {
        name: (Problem(None, None, f"{name}: {_MISSING}"),) for name in _active(site)
    }
    known |= states_of(site.settings)[0]
    for name in sorted(known, key=lambda name: name != typed):
        if name.casefold() == typed.strip().casefold():
            return name, known[name]
    raise TasktreeError(
        f"There is no feature {shown(typed)}; put its folder in {short_path(site.settings.features)}, "
        f"or install its package.{suggestion(typed, known)}"
    )


@contextlib.contextmanager
def _locked(feature: Feature) -> Iterator[None]:
    """Lock the feature, so that two people who activate it at once do not both run its code."""
    fd = os.open(feature.content.parent, os.O_RDONLY)
    try:
        while not try_lock(fd):
            time.sleep(0.05)
        yield
    finally:
        os.close(fd)


def _catalog_with(site: Site, more: Iterable[Feature]) -> Catalog:
    """The files with these features besides the active ones."""
    found = {each.name: each for each in (*active_features(site.settings, _active(site))[0], *more)}
    catalog = Catalog(site.settings, [found[name] for name in sorted(found)])
    catalog.refresh()
    return catalog


def _schedules_of(catalog: Catalog, feature: Feature) -> list[Schedule]:
    return [
        each for each in catalog.schedules.values() if each.file and each.file.is_relative_to(feature.content)
    ]


def _call(catalog: Catalog, hook: Handler | None) -> Answer:
    if hook is None:
        return Answer(None, "")
    with WorkerClient(setup_of(catalog.settings, catalog.features)) as worker:
        error, output, *_ = worker.ask(CallHook(hook.type, hook.method), seconds=_HOOK_SECONDS)
    secrets = Secrets(catalog.settings.secrets)
    return Answer(error and secrets.hide(error), secrets.hide(output))
