"""Searching as people type: in any case, with or without accents, and with the words in any order."""

from __future__ import annotations

import functools
import re
import unicodedata
from zoneinfo import ZoneInfo

from tasktree.errors import TasktreeError
from tasktree.recurrence import RecurrenceError, read_moment
from tasktree.tasks.schedule import Schedule

_MOST_WORDS = 50
_DAY = re.compile(r"\d{4}-\d\d-\d\d|today|yesterday")
# Unicode has no decomposition for these, yet people leave their strokes out as they do accents.
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
_ACCENTS = re.compile("[\u0300-\u036f]")


class SearchError(TasktreeError):
    pass


def _plain(text: str) -> str:
    return text.lower() if text.isascii() else _without_accents(text)


@functools.lru_cache(maxsize=1024)
def _without_accents(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_LETTERS)


class Search:
    def __init__(self, typed: str) -> None:
        self.words = list(dict.fromkeys(_plain(typed).split()))
        if len(self.words) > _MOST_WORDS:
            raise SearchError(f"The search has {len(self.words):,} words; use {_MOST_WORDS} at most.")

    def missing_from(self, *texts: str | None) -> list[str]:
        """The words that none of the texts contains."""
        text = "\n".join([_plain(each) for each in texts if each])
        return [word for word in self.words if word not in text]

    def finds_schedule(self, schedule: Schedule) -> bool:
        return not (self.words and self.missing_from(schedule.path, schedule.title, schedule.category))

    def days(self, zone: ZoneInfo, now: float) -> dict[str, range]:
        """The words that name a day, each with the seconds of that day."""
        found = {}
        for word in filter(_DAY.fullmatch, self.words):
            try:
                found[word] = range(read_moment(word, zone, now), read_moment(word, zone, now, end=True) + 1)
            except RecurrenceError:
                continue  # It only looks like a date, and is searched for as text.
        return found
