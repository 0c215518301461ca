"""What an import brought over, and what it did not and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tasktree.errors import short_path
from tasktree.text.timewords import counted

Kind = Literal["schedule", "command", "agent", "type", "setting", "item", "file"]
EntryStatus = Literal["imported", "present", "skipped"]

_MOST_ITEMS_LISTED = 20
_ASSUMED = "assumed: "


def assumed(text: str) -> str:
    """A note about something that the source does not say."""
    return _ASSUMED + text


@dataclass(slots=True)
class ReportEntry:
    """One thing in the source. The notes of a skipped one say why it was left behind."""

    kind: Kind
    name: str
    status: EntryStatus
    file: Path | None = None  # Where it is in the site.
    notes: Sequence[str] = ()
    source: str | None = None  # The file that it came from.
    common_notes: Sequence[str] = ()  # True of many entries, so the text report prints each only once.
    group: str | None = None  # The text report lists all entries of a group in one line, after this text.

    def __post_init__(self) -> None:
        self.notes = tuple(dict.fromkeys(self.notes))


@dataclass(slots=True)
class ImportReport:
    """After a dry run, `imported` means that it would be. Names and notes hold the source's text, unescaped."""

    dry_run: bool
    entries: list[ReportEntry] = field(default_factory=list)

    def add(self, entry: ReportEntry) -> None:
        self.entries.append(entry)

    def skip(self, kind: Kind, name: str, *reasons: str, source: str | None = None) -> None:
        self.add(ReportEntry(kind, name, "skipped", None, reasons, source))

    def having(self, status: EntryStatus) -> list[ReportEntry]:
        return [entry for entry in self.entries if entry.status == status]

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {
                "kind": entry.kind,
                "name": entry.name,
                "status": entry.status,
                "file": entry.file and str(entry.file),
                "source": entry.source,
                "notes": [*entry.notes, *entry.common_notes],
            }
            for entry in self.entries
        ]

    def lines(self) -> list[str]:
        """The report as plain text."""
        headings: dict[EntryStatus, str] = {
            "imported": "Would import" if self.dry_run else "Imported",
            "present": "Already in the site, and left as it is",
            "skipped": "Not imported",
        }
        sections = {heading: _entry_lines(self.having(status)) for status, heading in headings.items()}
        common = dict.fromkeys(note for entry in self.having("imported") for note in entry.common_notes)
        sections["Assumed, because the source does not say"] = [
            f"  - {note.removeprefix(_ASSUMED)}" for note in common if note.startswith(_ASSUMED)
        ]
        sections["What differs"] = [f"  - {note}" for note in common if not note.startswith(_ASSUMED)]
        lines = [line for heading, body in sections.items() if body for line in (f"{heading}:", *body)]
        return [*lines, self.summary()]

    def summary(self) -> str:
        counts = Counter(entry.kind for entry in self.having("imported"))
        parts = [counted(count, kind) for kind, count in counts.items()]
        verb = "Nothing was written. It would import" if self.dry_run else "Imported"
        text = f"{verb} {', '.join(parts) or 'nothing new'}."
        if left := sum(entry.kind in ("schedule", "agent") for entry in self.having("skipped")):
            text += f" Left behind: {counted(left, 'task')}."
        return text + (" Each type's jobs fail until its Python file is filled in." if counts["type"] else "")


def _entry_lines(entries: list[ReportEntry]) -> list[str]:
    """Ordinary items are only counted if there are many of them."""
    ordinary = sum(entry.kind == "item" and not entry.notes for entry in entries)
    group_lines: dict[str, int] = {}
    lines: list[str] = []
    for entry in entries:
        if entry.group in group_lines:
            lines[group_lines[entry.group]] += f", {entry.name}"
        elif entry.group:
            group_lines[entry.group] = len(lines)
            lines.append(f"  {entry.kind:<8}  {entry.group}: {entry.name}")
        elif entry.kind != "item" or entry.notes or ordinary <= _MOST_ITEMS_LISTED:
            where = f" -> {short_path(entry.file)}" if entry.kind == "type" and entry.file else ""
            source = f"  (from {entry.source})" if entry.source else ""
            lines.append(f"  {entry.kind:<8}  {entry.name}{where}{source}")
            lines += [f"{'':12}- {note}" for note in entry.notes]
    if ordinary > _MOST_ITEMS_LISTED:
        lines.append(f"  {'item':<8}  {ordinary:,} further items")
    return lines
