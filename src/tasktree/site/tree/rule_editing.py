"""Trying another rule on a schedule, and writing it to the schedule's file or to the store."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tasktree.content import internals
from tasktree.content.edit import splice
from tasktree.content.edit.writing import ConflictError, change_fields, file_version
from tasktree.content.item import Value
from tasktree.content.names import field_key
from tasktree.errors import TasktreeError, short_path
from tasktree.host import clock
from tasktree.planner import upcoming
from tasktree.recurrence import Recurrence, RecurrenceError, parse
from tasktree.site.access.audit import schedule_target
from tasktree.site.core import Site
from tasktree.site.tree import saving, schedules
from tasktree.store.operating import audit
from tasktree.tasks.reading import when_field
from tasktree.tasks.schedule import Schedule

__all__ = ["ConflictError"]

_RUNS_SHOWN = 5
_COMMENT = re.compile(rb"\s#")


class Effect(NamedTuple):
    """What an edit does to a step of a chain."""

    schedule: Schedule
    words: str
    """The rest of a sentence that begins with the schedule's name."""
    breaks: bool = False


class Preview(NamedTuple):
    words: str
    runs: list[int]
    warnings: list[str]
    valid: bool = True
    effects: Sequence[Effect] = ()


class RuleEditor:
    def __init__(self, site: Site, name: str) -> None:
        """Reads the file again, so that `schedule` is at least as new as `version`."""
        self._site = site
        found = site.catalog.find(name)
        self.version = ""
        """Changes with every edit of the file but the agent's own, of `Last run`."""
        if found.item and found.file:
            with contextlib.suppress(OSError, TasktreeError):
                self.version = self._version_of(found.file)
            site.catalog.refresh([found.file])
        if found.saved:
            site.refresh_saved()
        self.schedule: Schedule = site.catalog.find(found.key)
        if self.schedule.saved:
            self.version = self.schedule.digest

    @property
    def obstacle(self) -> str | None:
        """Why the rule cannot be edited, if it cannot."""
        item = self.schedule.item
        if self.schedule.kind == "function":
            return "It has no file. A schedule of this name would give it a policy."
        if item is None:
            return "A plain agent's interval is set in the config."
        if self.schedule.source == "feature":
            return "It comes from a feature, whose files are read-only."
        if not self.version:
            return "Its file cannot be read; mend that first."
        if when_field(item) == "ExecuteExactlyAtDateTime":
            return "A SiteCron job without a CronExpression is edited in its file."
        return None

    def preview(self, text: str) -> Preview:
        """What would run from now on, were it enabled, and what that does to the steps of its chain."""
        try:
            recurrence = self._parse(text)
        except RecurrenceError as error:
            return Preview(str(error), [], [], valid=False)
        effects = sorted(self._effects(text.strip(), recurrence), key=lambda each: not each.breaks)
        return self._runs(text, recurrence)._replace(effects=effects)

    def _effects(self, text: str, recurrence: Recurrence | None) -> Iterator[Effect]:
        schedule, catalog, now = self.schedule, self._site.catalog, clock.now()
        if schedule.item is None or text == (schedule.text or ""):
            return
        of_rule_or_chain = f"{when_field(schedule.item)}:", "After:"
        tried = catalog.chains.with_edit(
            schedule.key,
            now,
            text=text or None,
            timing=dataclasses.replace(schedule.timing, recurrence=recurrence),
            on_arrival=bool(text) and recurrence is None,
            problems=tuple(
                each for each in schedule.problems if not each.message.startswith(of_rule_or_chain)
            ),
        )
        invalid = {new.key for new, _ in tried if new.error}
        for new, warnings in tried:
            old = catalog.schedules[new.key]
            if new.error:
                if not old.error:
                    yield Effect(new, f"becomes invalid, and will not run. {new.error.message}", breaks=True)
            elif fresh := [each for each in warnings if each not in catalog.chains.warnings(old, now)]:
                yield Effect(new, f"gets a warning. {fresh[0].message}")
            elif new.key == schedule.key:
                continue
            elif old.error:
                yield Effect(new, "becomes valid again.")
            elif invalid.intersection(new.heads):
                yield Effect(new, "will not run either, as it follows a schedule that is invalid.")
            elif new.timing.recurrence != old.timing.recurrence:
                times = new.timing.recurrence.words() if new.timing.recurrence else "only by hand"
                yield Effect(new, f"follows it, and so also runs {times}.")

    def _runs(self, text: str, recurrence: Recurrence | None) -> Preview:
        if recurrence is None and self.schedule.after and not text.strip():
            return Preview(f"each time after {' and '.join(self.schedule.after)}", [], [])
        if self.schedule.kind == "function":
            return Preview("when code starts it", [], [])
        if recurrence is None:
            return Preview("as work items arrive" if text.strip() else "only by hand", [], [])
        ((_, _, cursor, situation),), now = schedules.surveyed(self._site, [self.schedule])
        if not situation.enabled:
            situation = dataclasses.replace(situation, enabled=True, enabled_at=now)
        runs = upcoming(
            dataclasses.replace(self.schedule.timing, recurrence=recurrence), cursor, now, situation
        )
        return Preview(
            recurrence.words(), list(itertools.islice(runs, _RUNS_SHOWN)), recurrence.warnings(now)
        )

    def save(self, text: str, version: str, who: str) -> None:
        """Raises RecurrenceError for a bad rule, and ConflictError if the file is no longer that version."""
        item, file, text = self.schedule.item, self.schedule.file, " ".join(text.split())
        if self.obstacle or item is None:
            raise TasktreeError(self.obstacle)
        self._parse(text)
        is_new = text != (self.schedule.text or "")
        if file is not None:
            try:
                exact = file_version(file)
                if self._version_of(file) != version:
                    raise self._conflict(short_path(file))
                if is_new:
                    fields = self._fields_for(file, when_field(item), text)
                    change_fields(
                        file, lambda _: fields, expected=exact, language=self._site.settings.language
                    )
            except OSError as error:
                raise TasktreeError(f"{short_path(file)} cannot be written: {error.strerror}.") from None
        elif self.version != version or (is_new and not saving.set_rule(self._site, self.schedule, text)):
            raise self._conflict(self.schedule.path)
        if not is_new:
            return
        with self._site.writable_store().write() as tx:
            change = f"{self.schedule.text or '(none)'} → {text or '(none)'}"
            audit.add(tx, who, "edit rule", f"{schedule_target(self._site, self.schedule)}: {change}")

    def _conflict(self, place: str) -> ConflictError:
        return ConflictError(
            f"{place} was changed meanwhile, so nothing was saved. "
            f"Its rule is now {self.schedule.text or 'empty'}; save again to replace that."
        )

    def _fields_for(self, file: Path, name: str, text: str) -> dict[str, Value]:
        """A list of rules stays a list. Raises TasktreeError if the comments within it would be lost."""
        data, language = file.read_bytes(), self._site.settings.language
        record = splice.read(data, file, language)
        if not any(
            field_key(key) == field_key(name) and isinstance(old, list) for key, old in record.fields.items()
        ):
            return {name: text}
        fields: dict[str, Value] = {name: [rule.strip() for rule in text.split(";")] if ";" in text else text}
        after = splice.spliced(data, file, record, fields, language)
        if len(_COMMENT.findall(after)) < len(_COMMENT.findall(data)):
            raise TasktreeError(
                f"Nothing was saved: the list of rules in {short_path(file)} has comments, which would be lost. "
                "Keep the same number of rules, or edit the file."
            )
        return fields

    def _parse(self, text: str) -> Recurrence | None:
        schedule, frequency = self.schedule, self._site.settings.frequency
        if not text.strip() or (schedule.work_item_type and field_key(text) == "onarrival"):
            return None
        serialized = bool(schedule.item and internals.is_serialized(schedule.item))
        return parse(text, schedule.zone, frequency=frequency, serialized=serialized, identity=schedule.key)

    def _version_of(self, file: Path) -> str:
        data, language = file.read_bytes(), self._site.settings.language
        record = splice.read(data, file, language)
        if any(field_key(name) == "lastrun" for name in record.fields):
            with contextlib.suppress(splice.SpliceError):  # Then the agent cannot write it either.
                data = splice.spliced(data, file, record, {"Last run": "20000101T000000Z"}, language)
        return hashlib.sha256(data).hexdigest()
