"""Rewrites of a refused rule, closest first. They are only ever shown; the parser keeps the first that works."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator

from tasktree.recurrence.cron import NICKNAMES
from tasktree.recurrence.cron_fields import nearest_fields
from tasktree.recurrence.dates import MONTHS, ORDINALS
from tasktree.recurrence.durations import UNITS
from tasktree.recurrence.phrases import DAY_PATTERN, DAYS_PATTERN, EXAMPLES
from tasktree.recurrence.weekdays import WEEKDAYS

_LONGEST = 200
_NAMES = (*WEEKDAYS, *MONTHS)
_VOCABULARY = {
    word.lower(): word
    for word in (
        *(*EXAMPLES, *ORDINALS, *UNITS, *NICKNAMES, *_NAMES, *(name[:3] for name in _NAMES)),
        *("weekdays", "weekends", "weekday", "weekend", "month", "year", "between", "and", "from", "to"),
        *("at", "on", "of", "the", "each", "until", "through"),
        *("noon", "midnight", "am", "pm", "nightly", "night"),
    )
}
_SHORT_UNITS = {1: "s", 60: "m", 3600: "h", 86_400: "d", 604_800: "w"}
_TIME = r"\d\d?:\d\d(?::\d\d)?"


def _spelled(match: re.Match[str]) -> str:
    word = match[0].lower()
    close = [word] if word in _VOCABULARY else difflib.get_close_matches(word, _VOCABULARY, n=1, cutoff=0.75)
    return _VOCABULARY[close[0]] if close else match[0]


def _twelve_hour(match: re.Match[str]) -> str:
    return f"{int(match[1]) % 12 + 12 * (match[3].lower() == 'p'):02}:{match[2] or '00'}"


def _valid_time(match: re.Match[str]) -> str:
    return f"{int(match[1]) % 24:02}:{min(int(match[2] or 0), 59):02}"


def _period(match: re.Match[str]) -> str:
    """A phrase if one has this period, else an interval."""
    count, size = int(match[1] or 1), UNITS.get(match[2].lower())
    if size is None:
        return match[0]
    seconds = max(count, 1) * size
    for unit, length, limit in (("second", 1, 60), ("minute", 60, 3600), ("hour", 3600, 86_400)):
        if seconds % length == 0 and seconds < limit and limit % seconds == 0:
            return f"every {unit}" if seconds == length else f"every {seconds // length} {unit}s"
    return f"{count}{_SHORT_UNITS[size]}"


def _decimal(match: re.Match[str]) -> str:
    seconds = round(float(match[1]) * UNITS.get(match[2].lower(), 0))
    return (f"{seconds}s" if seconds % 60 else f"{seconds // 60}m") if seconds else match[0]


def _one_for_each_time(match: re.Match[str]) -> str:
    return "; ".join(f"{match[1]} {time}{match[3]}" for time in re.findall(_TIME, match[2]))


# Each applies to the result of those before it.
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"^[\"'\u2018\u201c]+|[\"'\u2019\u201d.,]+$", ""),
    (r"^(?:cron|rate)\((.+)\)$", r"\1"),
    (r"^@?(?:each|every) ?(?=\d|day|week)|^each ", "every "),
    (r"@?[a-z]{3,}", _spelled),
    (r"^(?=(?:noon|midnight)$)", "daily at "),
    (r"^(?:every hour|hourly) at 60$", "hourly at 0"),
    (r"^every (\d+) hours at :?(\d\d?)$", r"\2 */\1 * * *"),
    (r"\bnoon\b", "12:00"),
    (r"(?<!@)\bmidnight\b", "00:00"),
    (r"\b(\d\d?)(?:[:.](\d\d))? ?([ap])\.?m\b\.?", _twelve_hour),
    (r"(?:(?<=at )|(?<=@)|(?<=from )|(?<=to ))(\d\d?)[.h]?(\d\d)?(?=$|,| to | on )", _valid_time),
    (r"(?<![\d:|-])(\d\d?):(\d\d?)(?!\d)", _valid_time),
    (r"\b(\d\d?)(?:st|nd|rd|th)\b", r"\1"),
    (r"\bthe | of (?:the|every|each) month", ""),
    (r"\b(weekday|weekend)\b", r"\1s"),
    (rf"({DAY_PATTERN}) (?:to|through) ({DAY_PATTERN})", r"\1-\2"),
    (rf"({DAY_PATTERN}),? and (?={DAY_PATTERN})", r"\1,"),
    (r"\b((?:mon|tues|wednes|thurs|fri|satur|sun)day)s\b", r"\1"),
    (rf"^(?:at )?({_TIME}) (.+)$", r"\2 at \1"),
    (rf"^(?:(?:every|on|weekly on) )+(?={DAY_PATTERN})", ""),
    (r"^(?:every (?:1 )?day|nightly|every night)\b", "daily"),
    (r"^every (week|month|year)\b", r"\1ly"),
    (rf"^at (?={_TIME})", "daily at "),
    (rf"^(daily|{DAYS_PATTERN}),? (?={_TIME})", r"\1 at "),
    (rf"^(daily|every .+?) on ({DAYS_PATTERN}) ((?:at|from|between) .+)$", r"\1 \3 on \2"),
    (rf"^(weekly|monthly|yearly) (?:on |at )?(?:day )?(.+?)(?: day)? (?:at )?({_TIME})$", r"\1 at \2 \3"),
    (rf"^((?:first|second|third|fourth|last) \w+?|\d\d?|last)(?: day)? at ({_TIME})$", r"monthly at \1 \2"),
    (r"^monthly at last day ", "monthly at last "),
    (r"^monthly at fifth ", "monthly at last "),
    (r"^monthly at (?:3[2-9]|[4-9]\d) ", "monthly at 31 "),
    (r"^(yearly at (?:(Feb)|\w+)\w*) 3\d ", lambda match: f"{match[1]} {29 if match[2] else 30} "),
    (r"^(?:once (?:on )?|at )?(\d{4}-\d\d-\d\d) (?:at )?(?=\d)", r"once at \1 "),
    (rf"^(.+? at(?: \w+){{0,2}}?) ({_TIME}(?:(?:, ?| and ){_TIME})+)(.*)$", _one_for_each_time),
    (rf"(?<=\d) ({DAYS_PATTERN})$", r" on \1"),
    (rf"^({DAYS_PATTERN}),? (every .+)$", r"\2 on \1"),
    (r" from 00:00 to 00:00", ""),
    (r"^hourly(?= from)", "every hour"),
    (rf"^(every .+?),? (?:between |from )?({_TIME})(?: and | until | ?- ?)({_TIME})", r"\1 from \2 to \3"),
    (r"^(?:every hour|hourly) at (?:minute |:|00:)?(\d+)(?::00)?\b", r"hourly at \1"),
    (r"^hourly$", "every hour"),
    (r"^daily$", "daily at 00:00"),
    (r"^weekly(?: at (\S+))?$", lambda match: f"weekly at Mon {match[1] or '00:00'}"),
    (r"^monthly(?: at (\S+))?$", lambda match: f"monthly at 1 {match[1] or '00:00'}"),
    (r"^yearly$", "yearly at Jan 1 00:00"),
    (rf"^({DAYS_PATTERN})$", r"\1 at 00:00"),
    (r"^(?:every )?(\d+\.\d+) ?([a-z]+)$", _decimal),
    (r"^every(?: (\d+))? ?([a-z]+)(?=$|,| on | from )", _period),
    (r"^every (?=\d)(?!.* (?:from|on) )|^-(?=\d)", ""),
    (rf"^([^|]+?)(?:,? on |, )({DAYS_PATTERN})$", r"||\2|\1"),
]


def rewrites(when: str) -> Iterator[str]:
    if len(when) > _LONGEST:
        return
    for pattern, replacement in _REWRITES:
        rewritten = re.sub(pattern, replacement, when, flags=re.IGNORECASE)
        if rewritten != when:
            yield (when := rewritten)
    yield from nearest_fields(when.split())
