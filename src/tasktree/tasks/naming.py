"""Which schedule a name means, on the command line and in `After`."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Iterator

from tasktree.content.names import ending_key, fold, parse_guid, path_key
from tasktree.errors import TasktreeError, short_path
from tasktree.settings.kinds import shown
from tasktree.tasks.schedule import Schedule


class UnknownScheduleError(TasktreeError):
    """A name that fits no schedule, or several."""


def matching(name: str, among: Iterable[Schedule], databases: Collection[str]) -> list[Schedule]:
    """The schedules that a path, GUID, name or end of a path fits. `database:` may stand before it."""
    return next(filter(None, _matches(*in_database(name.strip(), among, databases))), [])


def in_database(
    name: str, among: Iterable[Schedule], databases: Collection[str]
) -> tuple[list[Schedule], str]:
    """Apply any `database:` before the name. Returns the schedules of that database, and the rest of the name."""
    prefix, colon, rest = name.partition(":")
    for database in databases if colon else ():
        if prefix.casefold() == database.casefold():
            return [each for each in among if each.database == database], rest
    return list(among), name


def index_word(name: str) -> str:
    """The word under which to look a name up. Every schedule that it may mean has it among its `index_words`."""
    return index_words(name)[-1]


def index_words(path: str) -> list[str]:
    """The words to index a path under: its last name alone, with one folder, and with two.

    The folders are needed because thousands of saved schedules may have the same name.
    """
    names = map(str.strip, fold(path).rpartition(":")[2].split("/")[::-1])
    words: list[str] = []
    for name in names:
        if name and name != "sitecore":
            words.append(f"{name}/{words[-1]}" if words else name)
            if len(words) == 3:
                break
    if words and len(words[0]) >= 32 and (guid := parse_guid(words[0])):
        return [guid]
    return words or [""]


def unknown_message(name: str, among: Iterable[Schedule]) -> str:
    paths = {schedule.name.casefold(): schedule.path for schedule in among}
    close = difflib.get_close_matches(name[-200:].rpartition("/")[2].casefold(), paths)
    advice = f"Did you mean {' or '.join(paths[each] for each in close)}?" if close else ""
    return f"There is no schedule {shown(name)}. {advice or '`tasktree list` shows them all.'}"


def ambiguous_message(name: str, matches: list[Schedule], separator: str = "\n  ") -> str:
    def label(schedule: Schedule) -> str:
        if schedule.item is None or schedule.file is None:
            return schedule.path
        return f"{schedule.database}:{schedule.id or schedule.path} ({short_path(schedule.file)})"

    listed = "".join(separator + each for each in sorted(map(label, matches))[:10])
    return f"{shown(name)} fits {len(matches)} schedules; name one of them in full:{listed}"


def _matches(among: list[Schedule], name: str) -> Iterator[list[Schedule]]:
    """The schedules that fit, by each way of naming one in turn."""
    if guid := parse_guid(name):
        yield [each for each in among if each.id == guid]
    keyed = [(path_key(each.path), each) for each in among]
    wanted = path_key(name)
    yield [each for key, each in keyed if key == wanted and ("/" in name or each.item is None)]
    ending = ending_key(name)
    yield [each for key, each in keyed if key.endswith(ending) or each.name.casefold() == name.casefold()]
