"""`enable` and `disable`, for a schedule or a folder."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tasktree.content import internals
from tasktree.content.names import ending_key, path_key
from tasktree.errors import Problem, ProblemsError, TasktreeError
from tasktree.host import clock
from tasktree.host.garbage import collector_paused
from tasktree.recurrence import read_moment
from tasktree.scheduling.state import identity
from tasktree.site.access.audit import schedule_target
from tasktree.site.core import Site
from tasktree.store import schedules
from tasktree.store.database import Transaction
from tasktree.store.operating import audit, switches
from tasktree.store.operating.switches import Switches
from tasktree.tasks.fields import problem_at
from tasktree.tasks.naming import UnknownScheduleError
from tasktree.tasks.schedule import Schedule
from tasktree.text.timewords import when

_TIME_OF_DAY = re.compile(r"\d{1,2}(:\d\d){1,2}")


class SwitchedSchedule(NamedTuple):
    schedule: Schedule
    is_off: bool
    """How it is switched now, whatever its file says."""
    until: float | None


@collector_paused()
def switch(
    site: Site, name: str, *, enabled: bool, who: str, until: float | None = None
) -> list[SwitchedSchedule]:
    """Turn on or off a schedule, or a folder with all that is or will be below it. Returns those concerned.

    With `until`, disabling ends by itself. A schedule's switch does not reach its children. Enabling a folder leaves
    off what was disabled by itself. A schedule whose own file says `Enabled: false` stays off; naming it is refused.
    """
    from tasktree.scheduling.endings import transitions  # Commands that only read need not import it.

    named, concerned = _find(site, name)
    if enabled and named and not named.enabled:
        raise ProblemsError([_off_in_file(named)])
    zone = site.settings.time_zone
    with site.writable_store().write() as tx:
        # Switch each by its series, so that the switch follows a file that is moved.
        members = _register(site, tx, concerned)
        if named:
            target = schedule_target(site, named)
            if not enabled or _off_among(switches.load(tx), members):
                switches.turn(tx, list(members), enabled=enabled, until=until)
        else:
            database, _, path = name.rpartition(":") if ":" in name.partition("/")[0] else ("", "", name)
            folder = _folder_named(path, concerned[0]) or ""
            target = f"folder {name if database else '/'.join(concerned[0].path.split('/')[: folder.count('/') + 1])}"
            # A folder's own switch is for all databases.
            own_switch = [] if database or not folder else [folder]
            if enabled:
                _enable_folder(tx, members, folder, own_switch)
            else:
                turned = switches.load(tx)
                targets = [series for series in members if not _is_off_by_itself(turned, series)]
                switches.turn(tx, [*targets, *own_switch], enabled=False, until=until, by_folder=True)
        if not enabled:
            transitions.cancel_disabled(tx, site.settings, members)
        target += "" if until is None else f", until {when(until, zone)}"
        audit.add(tx, who, "enable" if enabled else "disable", target)
        turned = switches.load(tx)
    now = [(each, turned.of(series, path_key(each.path))) for series, each in members.items()]
    return [SwitchedSchedule(each, turned.is_off(state), state and state.until) for each, state in now]


def folders_off(site: Site) -> dict[str, float | None]:
    """The path key of each disabled folder, with the time at which it comes on by itself, if it does."""
    with site.store.read() as tx:
        turned = switches.load(tx)
    folders = ((path, state) for path, state in turned.targets.items() if path.startswith("/"))
    return {path: state.until for path, state in folders if turned.is_off(state)}


def read_until(site: Site, text: str) -> int:
    """A moment to come, as a person types it. A bare time of day that has passed today is tomorrow's."""
    zone, now = site.settings.time_zone, clock.now()
    moment = read_moment(text, zone, now)
    if moment <= now and _TIME_OF_DAY.fullmatch(text.strip()):
        moment = read_moment(f"tomorrow {text.strip()}", zone, now)
    if moment <= now:
        raise TasktreeError(f"{when(moment, zone)} has passed; give a time to come, such as 'in 2h'.")
    return moment


def _find(site: Site, name: str) -> tuple[Schedule | None, list[Schedule]]:
    # A final slash names the folder, where a schedule with children has the same path.
    if name.endswith("/") and (below := site.catalog.below(name)):
        return None, below
    try:
        named = site.catalog.find(name)
    except UnknownScheduleError:
        if below := site.catalog.below(name):
            return None, below
        raise
    return named, [named]


def _register(site: Site, tx: Transaction, concerned: Sequence[Schedule]) -> dict[str, Schedule]:
    """Register the schedules, and return them by series. Others of the same names are registered too.

    An unregistered one would later be taken for a copy of a disabled schedule, and be disabled itself.
    """
    present, names = site.catalog.schedules, {each.name.casefold() for each in concerned if not each.saved}
    # Saved schedules are never disabled for their name, and thousands may share one, so only files are searched.
    files = [each for each in present.values() if not each.saved and each.name.casefold() in names]
    known = identity.register(tx, [*(each for each in concerned if each.saved), *files], present)
    for key, namesake in identity.disabled_namesakes(tx, files, known, switches.load(tx)).items():
        switches.turn(tx, [known[key].series], enabled=False, until=namesake.until)
    valid = (each for each in files if not each.error)
    schedules.update(tx, {known[each.key].series: {"command": identity.command_of(each)} for each in valid})
    return {known[each.key].series: each for each in concerned}


def _off_among(turned: Switches, members: Mapping[str, Schedule]) -> list[str]:
    """The series that are switched off. Enabling any other would make its missed runs count as disabled."""
    return [
        series for series, each in members.items() if turned.is_off(turned.of(series, path_key(each.path)))
    ]


def _is_off_by_itself(turned: Switches, series: str) -> bool:
    own = turned.targets.get(series)
    return own is not None and turned.is_off(own) and not own.by_folder


def _enable_folder(
    tx: Transaction, members: Mapping[str, Schedule], folder: str, own_switch: Sequence[str]
) -> None:
    turned = switches.load(tx)
    freed, left_to_inner_folder = [], []
    has_inner = any(target.startswith(f"{folder}/") for target in turned.targets)
    for series in _off_among(turned, members):
        if not _is_off_by_itself(turned, series):
            above = turned.folders_above(path_key(members[series].path)) if has_inner else ()
            inner = [state for path, state in above if len(path) > len(folder) and turned.is_off(state)]
            if not inner:
                freed.append(series)
            elif all(state.until for state in inner):  # It comes on when that folder does.
                left_to_inner_folder.append(series)
    switches.turn(tx, freed, enabled=True)
    switches.remove(tx, [*own_switch, *left_to_inner_folder])


def _folder_named(name: str, below: Schedule) -> str | None:
    ending = path_key(name) if name.strip().startswith("/") else ending_key(name)
    above, found, _ = f"{path_key(below.path)}/".partition(f"{ending.rstrip('/')}/")
    return (above + found).rstrip("/") if found else None


def _off_in_file(schedule: Schedule) -> Problem:
    item = schedule.item
    if schedule.saved and not schedule.for_other_environment:
        return Problem(None, None, f"{schedule.path} is off as it was saved; save it with `enabled=True`.")
    if item is not None and schedule.for_other_environment:
        message = (
            f"enables {schedule.name} only in {', '.join(schedule.only_in)}; add this site's environment."
        )
        return problem_at(item, "Only in", message)
    names = "Enabled", "Disable", "IsDisabled"
    lines = (internals.line(item, name) for name in names) if item else ()
    if item is not None and not any(name in item for name in names):
        message = "is off by the config's defaults; add `Enabled: true` to this file."
        return problem_at(item, "Enabled", message)
    message = f"{schedule.name} is turned off in this file; turn it on there."
    return Problem(schedule.file, next(filter(None, lines), None), message)
