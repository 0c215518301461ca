"""A serialized item's fields as a person would write them, with the same effect."""

from __future__ import annotations

import contextlib

from tasktree.content import internals
from tasktree.content.item import Item, Value
from tasktree.content.names import field_key, parse_switch
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.importer.report import Kind
from tasktree.importer.sitecore.timespans import Polling, no_shorter_than, read_interval, timespan
from tasktree.recurrence import RecurrenceError, duration_words, format_moment, parse, parse_moment
from tasktree.recurrence.series import Position
from tasktree.settings import Settings
from tasktree.tasks.fields import COMMAND, SCHEDULE, SITECRON_JOB, Form
from tasktree.tasks.foreign import is_foreign

_BOOKKEEPING = {"__created", "__createdby", "__updated", "__updatedby", "__revision", "__owner", "__lock"}
_ORDER = ["id", "template", "type", "method", "command", "schedule", "cronexpression", "items", "lastrun"]
_SWITCHES = ("Async", "Auto remove", "Disable", "ArchiveAfterExecution")
_WHAT_RUNS = ("type", "method", "program", "shell")


def is_sitecron(item: Item) -> bool:
    has_time = "CronExpression" in item or "ExecuteExactlyAtDateTime" in item
    return "Command" not in item and (has_time or ("Type" in item and "Schedule" not in item))


class Conversion:
    """`fields` are to be written; `notes` say where they differ from the original, and why.

    Inherited fields are written into the item, so that it does not need its templates in the site.
    """

    def __init__(self, item: Item, kind: Kind) -> None:
        self.notes: list[str] = []
        self.common_notes: list[str] = []
        self._item = item
        self._fields: dict[str, tuple[str, Value]] = {}
        record = internals.record(item)
        for name, value in (("ID", item.id), ("Template", item.template)):
            if value:
                self.set(name, value)
        if kind == "item" and (record.branch_id or "").strip("{0-}"):
            self.set("BranchID", str(record.branch_id))
        form = COMMAND if kind == "command" else SITECRON_JOB if is_sitecron(item) else SCHEDULE
        spellings = {} if kind == "item" else {field_key(each.name): each.name for each in form.fields}
        by_hand = Item.from_dict(item.fields)
        for name, text in item.fields.items():
            key = field_key(name)
            if kind != "item" and key.startswith("__") and (key in _BOOKKEEPING or not text):
                continue
            new_name = spellings.get(key, name)
            mistaken = kind != "item" and _would_be_mistaken(form, by_hand, name)
            if mistaken or key in ("id", "template") or key in self._fields:
                new_name = f"Sitecore {name}"
                while new_name in item or field_key(new_name) in self._fields:
                    new_name = f"Sitecore {new_name}"
                self.notes.append(f"its field {name} is now {new_name}, as it would be taken for another.")
            self.set(new_name, text)
        if kind != "item" and (names := [name for name in record.inherited if item[name] and name[0] != "_"]):
            self.notes.append(f"from its template's standard values: {', '.join(names)}.")

    @property
    def fields(self) -> dict[str, Value]:
        def rank(key: str) -> int:
            return _ORDER.index(key) if key in _ORDER else len(_ORDER) + key.startswith("__")

        return dict(self._fields[key] for key in sorted(self._fields, key=rank))

    def set(self, name: str, value: Value) -> None:
        self._fields[field_key(name)] = name, value

    def turn_off(self, reason: str) -> None:
        self.set("Enabled", "false")
        self.notes.append(f"it has `Enabled: false`, because {reason}.")

    def as_schedule(self, settings: Settings, polling: Polling, *, keep_last_run: bool) -> None:
        item = self._item
        # Always written, so that the config's `defaults` cannot change it.
        self.set("Async", item["Async"].strip() or ("true" if is_sitecron(item) else "false"))
        for name in _SWITCHES:
            with contextlib.suppress(ValueError):
                if name in item and (name != "Async" or item[name].strip()):
                    self.set(name, "true" if parse_switch(item[name]) else "false")
        if not is_sitecron(item):  # SiteCron does not depend on Sitecore's agents.
            self._apply_polling(polling)
        text = item["Last run"].strip()
        try:
            last_run = parse_moment(text, settings.time_zone) if text and text[:8] != "00010101" else None
        except RecurrenceError:
            return  # The field stays as it is, and the schedule is reported as invalid.
        if keep_last_run:
            self.set("Last run", "" if last_run is None else format_moment(last_run))
        else:
            self._fields.pop("lastrun", None)
            if last_run is not None:
                self._start_at_next_run(last_run, settings)

    def _apply_polling(self, polling: Polling) -> None:
        if polling.off:
            self.turn_off(polling.off)
        self.common_notes += [polling.assumption] if polling.assumption else []
        *window, interval = self._item["Schedule"].split("|")
        with contextlib.suppress(RecurrenceError):  # A clock rule stays as it is, and so does a mistake.
            written, notes = read_interval(interval)
            seconds, more = no_shorter_than(written, polling.seconds)
            if more and not polling.known:
                more = [
                    f"the interval was {timespan(written)}, and is now {timespan(seconds)}: it is assumed that "
                    f"Sitecore looked for due schedules every {duration_words(seconds)}. "
                    "Importing the config settles it."
                ]
            self.notes += notes + more
            self.set("Schedule", "|".join([*window, timespan(seconds)]))

    def _start_at_next_run(self, last_run: int, settings: Settings) -> None:
        """Without a Last run an interval is due at once. A later start keeps it waiting as long as it would."""
        text = str(self._fields.get("schedule", ("", ""))[1])
        try:
            recurrence = parse(text, settings.time_zone, frequency=settings.frequency)
        except RecurrenceError:
            return
        if recurrence.interval is None:
            return
        now = int(clock.now())
        due = recurrence.next_after(Position(min(last_run, now)))
        if due is None:
            if recurrence.next_after(Position(now, fresh=True)) is not None:
                self.turn_off(f"it last ran at {format_moment(last_run)}, and ends before it is due again")
        elif due > now:
            *_, end, days, interval = ["", "", "", *text.split("|")]
            self.set("Schedule", "|".join([format_moment(due), end, days, interval]))
            self.notes.append(f"it last ran at {format_moment(last_run)}, so it starts at its next due time.")


def _would_be_mistaken(form: Form, by_hand: Item, name: str) -> bool:
    """Whether a field that is the site's own in a serialized file would be ours in a hand-written one."""
    key = field_key(name)
    field = next((each for each in form.fields if key in map(field_key, (each.name, *each.aliases))), None)
    if field is None:
        would_warn = form is not SITECRON_JOB and is_foreign(name) and bool(by_hand[name].strip())
        return key in _WHAT_RUNS or would_warn or form.mistyped(by_hand, name) is not None
    if field.in_serialized == "lenient" and by_hand[name].strip():
        try:
            field.parse(by_hand[name])
        except (ValueError, TasktreeError):
            return True
    return field.in_serialized == "unread"
