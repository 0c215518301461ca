"""Recognising a schedule in the store after a rename or a move, and working out whether it is enabled."""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from tasktree.content import internals
from tasktree.content.item import SAVED
from tasktree.content.names import path_key
from tasktree.errors import Problem
from tasktree.planner import SavedTimes, Situation
from tasktree.store import schedules as stored
from tasktree.store.active import parking
from tasktree.store.database import Transaction
from tasktree.store.operating import switches
from tasktree.store.operating.switches import DisabledSchedule, Switches
from tasktree.store.records import FUNCTION
from tasktree.store.schedules import Identity
from tasktree.store.sql.text import storable_key
from tasktree.tasks.schedule import Schedule

BRIEF_ABSENCE = 3600
"""A file that comes back, or turns up elsewhere, within this many seconds was only being saved or moved."""

_EDITED_MOVE = 60
"""The same limit for a file that was both moved and edited, which only `likeness_of` can recognise."""

_FEW = 100
"""Up to this many schedules are looked up by their keys, even if they are all that the site has."""

REMOVED = '{"status":"removed"}'

_ON, _OFF = Situation(), Situation(enabled=False)
_sorted_json = json.JSONEncoder(sort_keys=True).encode


def identify(
    tx: Transaction, wanted: Sequence[Schedule], present: Collection[str], *, find_moves: bool = True
) -> dict[str, Identity]:
    """What the store knows of these schedules, by key. `present` holds the keys of all that the site now has.

    A schedule with a new key takes over the series of one that is gone if both have the same place (it was given an
    ID), the same fields (it was moved), or the same `likeness_of` and no other has (it was moved and edited).
    """
    keys = dict.fromkeys(each.key for each in wanted)
    whole = len(keys) == len(present) > _FEW
    fetched = stored.identities(tx) if whole else stored.identities_by(tx, "key", keys)
    found = {known.key: known for known in fetched if known.key in keys}
    new = [each for each in wanted if each.key not in found and not each.saved]
    # No schedule is new, or none is gone.
    if not new or (whole and all(known.key in present for known in fetched)):
        return found
    taken: set[str] = set()

    def gone(candidates: Iterable[Identity]) -> list[Identity]:
        return [known for known in candidates if known.key not in present and known.series not in taken]

    def adopt(schedule: Schedule, candidates: list[Identity] | None) -> None:
        while candidates and schedule.key not in found:
            if (known := candidates.pop()).series not in taken:
                taken.add(known.series)
                found[schedule.key] = known

    # A function keeps its history and its switch when a file of its name comes or goes.
    functions = {FUNCTION + each.name: each for each in new if "." in each.name}
    for known in gone(stored.identities_by(tx, "series", functions)):
        adopt(functions[known.series], [known])
    if not find_moves:
        return found

    by_place: dict[str, list[Identity]] = {}
    for known in gone(stored.identities_by(tx, "place", {place_of(each) for each in new})):
        by_place.setdefault(known.place, []).append(known)
    for schedule in new:
        adopt(schedule, by_place.get(place_of(schedule)))

    new = [each for each in new if not (each.item and internals.record(each.item).problems)]
    alike: dict[tuple[str, str, str | None], list[Identity]] = {}
    for known in gone(stored.identities_by(tx, "digest", {each.digest for each in new})):
        if _may_have_moved(known, tx.now):
            for name in (known.name, None):
                alike.setdefault((known.place.partition(":")[0], known.digest, name), []).append(known)
    # Match by name first: a folder of files with equal fields may have moved as a whole.
    for same_name in (True, False):
        for each in new:
            adopt(each, alike.get((each.database, each.digest, each.name if same_name else None)))

    appeared: dict[str, list[Schedule]] = {}
    for schedule in new:
        if schedule.key not in found:
            appeared.setdefault(likeness_of(schedule), []).append(schedule)
    went: dict[str | None, list[Identity]] = {}
    for known in gone(stored.identities_by(tx, "likeness", appeared)):
        if known.removed is None or tx.now - known.removed <= _EDITED_MOVE:
            went.setdefault(known.likeness, []).append(known)
    for likeness, (schedule, *others) in appeared.items():
        if not others and len(old := went.get(likeness, [])) == 1 and not _has_other_id(schedule, old[0]):
            adopt(schedule, old)
    return found


def _has_other_id(schedule: Schedule, known: Identity) -> bool:
    return schedule.id is not None and known.key != known.place


def likeness_of(schedule: Schedule) -> str:
    """A digest of a schedule's name and of what it runs, which a move or an edit of its timing leaves unchanged."""
    if schedule.saved:  # A saved schedule is known by its path alone, so none is taken for a moved file.
        return ""
    given = schedule.parameters, schedule.items
    what = command_of(schedule), any(given) and _sorted_json(given)
    return _digest((schedule.database, schedule.name.casefold(), *what))


def copies(tx: Transaction, some: Sequence[Schedule], present: Collection[str]) -> set[str]:
    """The keys of the new schedules that have the same `likeness_of` as a schedule whose file is still there."""
    some = [each for each in some if not each.saved]
    known = identify(tx, some, present)
    new = [(each, likeness_of(each)) for each in some if each.key not in known and not each.error]
    alike = stored.identities_by(tx, "likeness", [likeness for _, likeness in new])
    originals = {each.likeness: each for each in alike if each.key in present}
    return {
        each.key
        for each, likeness in new
        if likeness in originals and not _has_other_id(each, originals[likeness])
    }


def schedules_of(
    tx: Transaction, series: Iterable[str], present: Mapping[str, Schedule]
) -> dict[str, Schedule]:
    """The schedules of these series, by series, also if their files have moved since the store last saw them.

    `present` holds all of the site's schedules, by key. Those that are gone are left out.
    """
    stored_ones = stored.identities_by(tx, "series", series)
    found = {known.series: schedule for known in stored_ones if (schedule := present.get(known.key))}
    lost = [known for known in stored_ones if known.series not in found and _may_have_moved(known, tx.now)]
    if lost:
        wanted = {known.series for known in lost}
        places, digests = {known.place for known in lost}, {known.digest for known in lost}
        names = {known.name.casefold() for known in lost}
        now = dict(present)  # Another thread may be changing it.
        alike = [
            each
            for each in now.values()
            if each.digest in digests or place_of(each) in places or each.name.casefold() in names
        ]
        moved = identify(tx, alike, now)
        found |= {known.series: now[key] for key, known in moved.items() if known.series in wanted}
    return found


def _may_have_moved(known: Identity, now: float) -> bool:
    if known.digest.startswith(SAVED) or known.key.startswith(FUNCTION):
        return False
    return known.removed is None or now - known.removed < BRIEF_ABSENCE


def register(tx: Transaction, wanted: Sequence[Schedule], present: Collection[str]) -> dict[str, Identity]:
    """As `identify`, but a new schedule gets a series, and the store learns each present key and place.

    The status and `removed` in the answer are those from before this call.
    """
    found = identify(tx, wanted, present)
    new = assign_series(tx, wanted, found)
    stored.add(tx, list(new.values()))
    return found | new


def assign_series(
    tx: Transaction, wanted: Sequence[Schedule], found: Mapping[str, Identity]
) -> dict[str, Identity]:
    """Store the moves of the schedules that were `found`. Returns identities for the others, which the caller adds."""
    functions = {each.key: function_series_of(each) for each in wanted if each.key not in found}
    taken = {known.series for known in stored.identities_by(tx, "series", filter(None, functions.values()))}
    # Consecutive numbers lie together in the store's indexes, so that adding many writes few pages.
    numbers = itertools.count(int.from_bytes(os.urandom(6)))
    new, changed, renamed = {}, {}, []
    for schedule in wanted:
        facts = schedule.key, place_of(schedule), schedule.name, schedule.digest
        if (known := found.get(schedule.key)) is None:
            series = functions[schedule.key]
            series = series if series and series not in taken else f"{next(numbers):012x}"
            taken.add(series)
            new[schedule.key] = Identity(series, *facts, None, None)
        elif (known.key, known.place, known.name, known.digest) != facts:
            changed[known.series] = dict(zip(("key", "place", "name", "digest"), facts, strict=True))
            if known.name != schedule.name and not known.series.startswith(FUNCTION):
                renamed.append((known.series, known.name, schedule.name))
    stored.update(tx, changed)
    parking.rename_keys(tx, renamed)
    return new


def function_series_of(schedule: Schedule) -> str | None:
    """The series of a function, or of the file with its policy. Callers make it from the name, without the store."""
    is_function = schedule.type.replace(":", ".") == schedule.name or (schedule.error and not schedule.type)
    return FUNCTION + schedule.name if is_function and "." in schedule.name else None


def command_of(schedule: Schedule) -> str:
    """A digest of which command it runs, whatever its options."""
    command = schedule.command
    said: tuple[object, ...] = schedule.type, schedule.method
    if schedule.saved:  # A saved schedule's digest is unique, so that no file is taken for a copy of it.
        said = (schedule.key,)
    elif command is not None and command is schedule.item:
        said += tuple(internals.record(command).setting(field) for field in ("Shell", "Program"))
    elif command is not None:
        return _named_command(command.id, command.path)
    return _digest(said)


@functools.lru_cache(maxsize=256)
def _named_command(guid: str | None, path: str) -> str:
    return _digest((guid or path_key(path),))


def _digest(said: tuple[object, ...]) -> str:
    return hashlib.blake2b(ascii(said).encode(), digest_size=8).hexdigest()


def disabled_namesakes(
    tx: Transaction, some: Iterable[Schedule], known: Mapping[str, Identity], turned: Switches
) -> dict[str, DisabledSchedule]:
    """For each new schedule, by key, a disabled one in its database that has the same name and command.

    A file that is copied and then deleted, or moved and edited, looks like a new schedule. It must not start to run.
    """
    if not turned.targets:
        return {}
    new = [each for each in some if _has_just_appeared(each, known.get(each.key), turned)]
    off = {
        (each.place.partition(":")[0], each.name.casefold(), each.command): each
        for each in (switches.disabled(tx) if new else ())
    }
    names = {name for _, name, _ in off}
    return {
        each.key: namesake
        for each in new
        if (name := each.name.casefold()) in names
        and (namesake := off.get((each.database, name, command_of(each))))
    }


def _has_just_appeared(schedule: Schedule, known: Identity | None, turned: Switches) -> bool:
    """Whether the store has never seen the schedule valid, and nobody has enabled or disabled it."""
    if known and (known.command is not None or known.series in turned.targets):
        return False
    if known and known.status_record and json.loads(known.status_record)["status"] != "invalid":
        return False
    return not (schedule.error or schedule.saved or turned.is_off(turned.of(None, path_key(schedule.path))))


def place_of(schedule: Schedule) -> str:
    return storable_key(f"{schedule.database}:{path_key(schedule.path)}")


def switched(schedule: Schedule, series: str | None, turned: Switches) -> Situation:
    """A schedule's `Situation` as far as switches go. It is enabled only if its file and the store both say so."""
    switch = turned.of(series, path_key(schedule.path)) if turned.targets else None
    if switch is None:
        return _ON if schedule.enabled else _OFF
    earlier = switch.earlier if schedule.enabled else ()
    if switch.enabled:
        return Situation(schedule.enabled, switch.at, disabled_at=switch.off_since, earlier_off=earlier)
    until = switch.until if schedule.enabled else None
    return Situation(enabled=False, disabled_until=until, disabled_at=switch.off_since, earlier_off=earlier)


def arriving(
    schedule: Schedule, situation: Situation, known: Identity | None, now: float, new_store: bool
) -> Situation:
    """The situation of a schedule whose file has just been read."""
    if row := schedule.saved:  # A saved schedule's times are known, so the guesses below are not needed.
        return replace(situation, saved=SavedTimes(row.created, row.timed))
    if new_store:
        return _in_new_store(situation)
    if known and known.removed is not None and now - known.removed > BRIEF_ABSENCE:
        # It was gone so long that it counts as newly added, and owes no runs.
        return replace(situation, enabled_at=now, disabled_at=None, earlier_off=())
    return situation


@functools.lru_cache(maxsize=16)
def _in_new_store(situation: Situation) -> Situation:
    return replace(situation, new_store=True)


def status_record_of(schedule: Schedule, enabled: bool) -> str:
    """The JSON of a schedule's status and rule, stored at each change so that `why` can explain the past."""
    if error := schedule.error:
        return invalid_status_record(error)
    timing = schedule.timing
    status, text = "active" if enabled else "disabled", timing.recurrence and timing.recurrence.text
    calendar = _calendar(schedule.zone.key, timing.holidays and timing.holidays.entries, timing.on_holiday)
    return f'{{"status":"{status}","schedule":{json.dumps(text)},{calendar}}}'


def invalid_status_record(problem: Problem) -> str:
    return json.dumps({"status": "invalid", "problem": str(problem)})


@functools.lru_cache(maxsize=1024)
def _calendar(zone: str, holidays: object, on_holiday: str) -> str:
    """The zone and holidays of a status record, as JSON without braces. Most schedules share them."""
    facts = {"zone": zone, "holidays": holidays, "on_holiday": on_holiday}
    return json.dumps(facts, separators=(",", ":"))[1:-1]
