"""A serialized item's fields as a person would write them, with the same effect."""

from __future__ import annotations

import contextlib
from zoneinfo import ZoneInfo

from tasktree.content.item import Item, Value
from tasktree.content.names import field_key, parse_switch
from tasktree.importer.report import Kind
from tasktree.importer.timespans import no_shorter_than, read_interval, timespan
from tasktree.recurrence import RecurrenceError, format_moment, parse_moment
from tasktree.tasks.fields import COMMAND, SCHEDULE, SITECRON_JOB

_BOOKKEEPING = {"__created", "__createdby", "__updated", "__updatedby", "__revision", "__owner", "__lock"}
_ORDER = ["id", "template", "type", "method", "command", "schedule", "cronexpression", "items", "lastrun"]
_SWITCHES = ("Async", "Auto remove", "Disable", "ArchiveAfterExecution")


def is_sitecron(item: Item) -> bool:
    return "Type" in item and "Command" not in item and "Schedule" not in item


class Conversion:
    """`fields` are to be written; `notes` say where they differ from the original, and why."""

    def __init__(self, item: Item, kind: Kind) -> None:
        self.notes: list[str] = []
        self._item = item
        self._fields: dict[str, tuple[str, Value]] = {}
        for name, value in (("ID", item.id), ("Template", item.template)):
            if value:
                self.set(name, value)
        form = COMMAND if kind == "command" else SITECRON_JOB if is_sitecron(item) else SCHEDULE
        spellings = {} if kind == "item" else {field_key(each.name): each.name for each in form.fields}
        by_hand = Item.from_dict(item.fields)
        for name, text in item.fields.items():
            key = field_key(name)
            if kind != "item" and key.startswith("__") and (key in _BOOKKEEPING or not text):
                continue
            new_name = spellings.get(key, name)
            mistaken = kind != "item" and key not in spellings and form.mistyped(by_hand, name)
            if mistaken or key in ("id", "template") or key in self._fields:
                while field_key(new_name := f"Sitecore {new_name}") in self._fields:
                    pass
                self.notes.append(f"its field {name} is now {new_name}, as it would be taken for another.")
            self.set(new_name, text)

    @property
    def fields(self) -> dict[str, Value]:
        def rank(key: str) -> int:
            return _ORDER.index(key) if key in _ORDER else len(_ORDER) + key.startswith("__")

        return dict(self._fields[key] for key in sorted(self._fields, key=rank))

    def set(self, name: str, value: Value) -> None:
        self._fields[field_key(name)] = name, value

    def as_schedule(self, zone: ZoneInfo, polling: int) -> None:
        """`polling` is how often Sitecore looked for due tasks; zero if it never did."""
        item = self._item
        last_run = item["Last run"].strip()
        with contextlib.suppress(RecurrenceError):
            never = not last_run or last_run.startswith("00010101")
            last_run = "" if never else format_moment(parse_moment(last_run, zone))
        self.set("Last run", last_run)
        for name in _SWITCHES:
            with contextlib.suppress(ValueError):
                if name in item:
                    self.set(name, "true" if parse_switch(item[name]) else "false")
        if is_sitecron(item):  # SiteCron has a clock of its own.
            return
        if not polling:
            self.set("Enabled", "false")
            self.notes.append("Sitecore's agent for it was turned off, so it has `Enabled: false`.")
        *window, interval = item["Schedule"].split("|")
        with contextlib.suppress(RecurrenceError):  # A clock rule stays, and so does a mistake.
            written, notes = read_interval(interval)
            seconds, more = no_shorter_than(written, polling)
            self.notes += notes + more
            self.set("Schedule", "|".join([*window, timespan(seconds)]))
