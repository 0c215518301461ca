"""Reads `start|end|days|when`, a `when` alone, or a list of those with semicolons between them."""

from __future__ import annotations

import contextlib
import re
import zlib
from collections.abc import Iterable
from functools import lru_cache, reduce
from operator import or_
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from tasktree.recurrence.cron import NICKNAMES, parse_cron
from tasktree.recurrence.dates import DAILY, ClockRule
from tasktree.recurrence.durations import dotnet_days, parse_duration, read_duration
from tasktree.recurrence.model import Recurrence
from tasktree.recurrence.moments import has_seven_digits, parse_stamp, parse_time, time_words
from tasktree.recurrence.phrases import DAYS_PATTERN, is_phrase, parse_phrase, split_days
from tasktree.recurrence.series import next_in_calendar
from tasktree.recurrence.text import RecurrenceError, clean
from tasktree.recurrence.weekdays import EVERY_DAY, days_words, parse_days
from tasktree.recurrence.zones import DAY, LAST_MOMENT
from tasktree.text.timewords import duration_words

_DEFAULT_FREQUENCY = 300
_FRAGMENT = re.compile(rf"{DAYS_PATTERN}|[\d*][\d*?/ -]*", re.ASCII | re.IGNORECASE)
_CHOICES = "an interval such as 00:05:00, or a clock rule such as @02:00, 0 2 * * * or daily at 02:00"
_SPLIT_BY_YAML = " Inside [...] YAML splits at every comma, so put a rule that has one in quotes."


def parse(
    text: str, zone: ZoneInfo, *, frequency: int = 300, serialized: bool = False, identity: str = ""
) -> Recurrence:
    """The meaning of a schedule string.

    `frequency` stands in for an interval of zero and, in a file that Sitecore `serialized`, for any
    shorter one. `identity` chooses the moment within a `between` range.
    """
    identity = identity if "between" in (text if text.isascii() else clean(text)).lower() else ""
    return _parse(text, zone, frequency or _DEFAULT_FREQUENCY, serialized, identity)


def join_rules(rules: Iterable[str]) -> str:
    """A list of clock rules as the one string that `parse` reads."""
    return "; ".join(rules)


def clear_caches() -> None:
    """Empty the large caches, which otherwise fill with the rules and times of schedules that are long gone."""
    for cached in (_parse, _rule_and_days, next_in_calendar):
        cached.cache_clear()


@lru_cache(maxsize=16_384)  # Schedules with the same string share one Recurrence.
def _parse(text: str, zone: ZoneInfo, frequency: int, serialized: bool, identity: str) -> Recurrence:
    entries = _entries(text)
    members = []
    for entry in entries:
        try:
            members.append(_parse_entry(entry, zone, frequency, serialized, identity))
        except RecurrenceError as error:
            place = f"in {entry!r}, " if len(entries) > 1 and repr(entry) not in str(error) else ""
            advice = _SPLIT_BY_YAML if len(entries) > 1 and _is_fragment(entry) else _suggestion(entry, zone)
            raise RecurrenceError(f"{place}{error}{advice}") from None
    return members[0] if len(members) == 1 else _as_list(text, members)


def _entries(text: str) -> list[str]:
    entries = [entry.strip() for entry in clean(text).split(";")] if ";" in text else []
    return [entry for entry in entries if entry] or [text]


def _is_fragment(entry: str) -> bool:
    """Whether an entry looks like half of a rule that was split at a comma: days alone, or too few cron fields."""
    return len(entry.split()) < 5 and _FRAGMENT.fullmatch(entry) is not None


def _as_list(text: str, members: list[Recurrence]) -> Recurrence:
    for member in members:
        if member.interval:
            raise RecurrenceError(
                f"{member.text} is an interval, but a list takes only clock rules, such as every 15 minutes "
                "or daily at 02:00."
            )
    starts = [member.start for member in members if member.start is not None]
    ends = [member.end for member in members if member.end is not None]
    return replace(
        members[0],
        text=text,
        start=min(starts) if len(starts) == len(members) else None,
        end=max(ends) if len(ends) == len(members) else None,
        days=reduce(or_, (member.days for member in members)),
        rule=None,
        members=tuple(members),
        # Sorted, so that changing only the order of the rules is no edit.
        signature=zlib.crc32(str(sorted({member.signature for member in members})).encode()),
        spread=sum(member.spread for member in members),
        notes=(),
    )


def _suggestion(text: str, zone: ZoneInfo) -> str:
    """A sentence with the nearest string that works, if the fault is in its `when` and there is one."""
    from tasktree.recurrence.suggestions import rewrites

    window, bar, when = clean(text).rpartition("|")
    for rewritten in rewrites(when.strip()):
        with contextlib.suppress(RecurrenceError):
            entries = [window + bar + entry for entry in _entries(rewritten)]
            members = [_parse_entry(entry, zone, _DEFAULT_FREQUENCY, False, "") for entry in entries]
            nearest, words = join_rules(entries), join_rules(member.words() for member in members)
            meaning = "" if words.lower() == nearest.lower() else f" ({words})"
            return f" The nearest rule that works is `{nearest}`{meaning}."
    return ""


def _parse_entry(text: str, zone: ZoneInfo, frequency: int, serialized: bool, identity: str) -> Recurrence:
    start_text, end_text, days_text, when = _split(clean(text))
    notes: list[str] = []
    start = _start(start_text, zone, notes)
    end = _end(end_text, zone)
    # Only `once` depends on the zone, so schedules in different zones share every other rule.
    zone_of_once = zone if when[:4].lower() == "once" else None
    rule, mask = _rule_and_days(when, zone_of_once, identity, parse_days(days_text))
    interval = None if rule else _interval(when, frequency, serialized, notes)
    # The signature is stored with each schedule, so another formula would make every schedule look edited.
    signature = zlib.crc32(f"{start}|{end}|{mask}|{when.lower()}|{zone}".encode(errors="replace"))
    spread = rule.spread if rule else 0
    return Recurrence(zone, start, end, mask, interval, rule, (), text, signature, spread, tuple(notes))


def _split(text: str) -> list[str]:
    parts = [part.strip() for part in text.split("|")]
    if len(parts) == 1:
        parts = ["", "", "", *parts]
    if len(parts) != 4:
        missing = {2: "the days and the interval are missing", 3: "one is missing, perhaps the interval"}
        raise RecurrenceError(
            f"{text!r} has {len(parts)} parts of 4: {missing.get(len(parts), 'that is too many')}; "
            "write start|end|days|interval, as in 20190903|99990101|127|00:05:00."
        )
    if not parts[3]:
        raise RecurrenceError(f"the interval is missing from {text!r}; end it with {_CHOICES}.")
    return parts


def _start(text: str, zone: ZoneInfo, notes: list[str]) -> int | None:
    if text < "2" and has_seven_digits(text):
        notes.append(
            f"the start {text} has seven digits and counts as no start; write eight, or leave it empty."
        )
        return None
    return parse_stamp(text).moment(zone) if text else None


@lru_cache(maxsize=256)
def _end(text: str, zone: ZoneInfo) -> int | None:
    if not text:
        return None
    stamp = parse_stamp(text)
    if stamp.has_time:
        return stamp.moment(zone)
    midnight = stamp.moment(zone, later=DAY)
    return midnight if midnight == LAST_MOMENT else midnight - 1


@lru_cache(maxsize=8192)  # Strings that differ in their windows alone share one rule.
def _rule_and_days(
    when: str, zone: ZoneInfo | None, identity: str, mask: int
) -> tuple[ClockRule | None, int]:
    """The clock rule, if it is one, and the days that both `mask` and the end of a phrase allow."""
    rule_text, own_days = split_days(when)
    rule = _clock_rule(rule_text, zone, identity, mask & own_days)
    if rule and not rule.fires_on(EVERY_DAY):
        raise RecurrenceError(f"{when!r} never fires: no such date exists; check its day and month.")
    if rule and not rule.fires_on(mask & own_days):
        allowed = days_words(own_days if mask == EVERY_DAY else mask)
        raise RecurrenceError(
            f"{when!r} never fires on the allowed days ({allowed}); change the days or the rule."
        )
    return rule, mask & own_days


def _clock_rule(when: str, zone: ZoneInfo | None, identity: str, mask: int) -> ClockRule | None:
    """None for what is, or was meant to be, an interval."""
    lower = when.lower()
    words = lower.split()
    if lower in NICKNAMES:
        return parse_cron(NICKNAMES[lower])
    if when.startswith("@"):
        if when[1:2].isalpha():
            raise RecurrenceError(
                f"{when!r} is not a rule; use a time such as @02:00, or {', '.join(NICKNAMES)}."
            )
        time = parse_time(when[1:].strip())
        return ClockRule((time,), DAILY, f"daily at {time_words(time)}")
    if is_phrase(when):
        return parse_phrase(when, zone, identity, mask)
    if read_duration(when) is not None:
        return None
    if when[0].isalpha():
        raise RecurrenceError(f"{when!r} is not a schedule; use {_CHOICES}.")
    return parse_cron(when) if len(words) > 2 or "*" in when else None


def _interval(text: str, frequency: int, serialized: bool, notes: list[str]) -> int:
    interval = parse_duration(text)
    if days := dotnet_days(text):
        notes.append(
            f"{text} is read as {days} hours, where .NET would read {days} days; "
            f"write {days}h or {days}d to leave no doubt."
        )
    if interval == 0:
        notes.append(f"the interval {text} counts as the frequency, {duration_words(frequency)}.")
    elif serialized and interval < frequency:
        notes.append(
            f"the interval {text} counts as the frequency, {duration_words(frequency)}, because that is "
            "how often Sitecore ran it; lower the frequency to run it more often."
        )
    else:
        return interval
    return frequency
