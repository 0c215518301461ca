"""What a config would have changed in a schedule that an earlier import brought without it."""

from __future__ import annotations

import contextlib
import re

from tasktree.content import internals
from tasktree.content.item import Item
from tasktree.content.names import parse_switch
from tasktree.importer.sitecore.config.polling import Polling
from tasktree.importer.sitecore.items.converting import is_sitecron
from tasktree.importer.sitecore.timespans import read_interval, timespan
from tasktree.recurrence import RecurrenceError, duration_words
from tasktree.tasks.reading import is_schedule

# The comment that the earlier import wrote at the top of the file.
_ORIGINAL_INTERVAL = re.compile(r"^# The interval was ([\d.:]+),", re.MULTILINE)


def missed_changes(item: Item, polling: Polling) -> list[str]:
    """Notes that say what to edit. Schedules that were written by hand here have no template, and get none."""
    from_sitecore = item.id and item.template and item.file
    if not (polling.known and from_sitecore and is_schedule(item)) or is_sitecron(item):
        return []
    notes = []
    with contextlib.suppress(ValueError):
        if polling.off and parse_switch(str(item["Enabled"])) is not False:
            notes.append(f"with this config it would have `Enabled: false`, because {polling.off}.")
    with contextlib.suppress(RecurrenceError):
        current = read_interval(str(item["Schedule"]).rpartition("|")[2])[0]
        wanted = max(_original_interval(item) or current, polling.seconds)
        if not polling.off and wanted != current:
            notes.append(
                f"with this config its interval would be {timespan(wanted)} instead of {timespan(current)}, "
                f"because Sitecore looked for due schedules every {duration_words(polling.seconds)}."
            )
    return notes


def _original_interval(item: Item) -> int | None:
    if item.file is None or internals.record(item).serialized:
        return None
    match = _ORIGINAL_INTERVAL.search(item.file.read_text("utf-8", "replace"))
    return max(read_interval(match[1])[0], 1) if match else None
